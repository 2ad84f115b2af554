"""A lexicon of the words that the language model will see: prepare_lexicon.py CMUDICT TRAIN OUTPUT [LM_TEXT]

Stress is dropped. A word that CMUdict lacks is spelled: most consonants' letters are its names for their sounds, and
the other letters become phones of their own.
"""

import sys
from pathlib import Path

from asrkit.core.stamps import Step, digest_files
from asrkit.core.text import read_lines, words_of, write_lines
from asrkit.data.tables import read_table
from asrkit.lang.lexicon import read_pronunciations


def main(cmudict: Path, train: Path, output: Path, *lm_text: Path) -> None:
    step = Step(output, "lexicon", digest_files([Path(__file__), cmudict, train / "text", *lm_text]))
    if step.is_current():
        return
    known = {word.upper(): variants for word, variants in read_pronunciations(cmudict).items()}
    spoken = {word for line in read_table(train / "text").values() for word in words_of(line)}
    written = {word for path in lm_text for line in read_lines(path) for word in words_of(line.upper())}
    letters = {letter for word in spoken for letter in word if letter.isalpha()}
    entries = []
    for word in sorted(spoken | written):
        for phones in known.get(word.upper()) or [[letter for letter in word if letter in letters]]:
            entries += [" ".join([word, *(phone.rstrip("012") for phone in phones)])] if phones else []
    with step.writing() as staging:
        write_lines(staging / "lexicon.txt", entries)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
