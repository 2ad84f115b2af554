"""yesno, whose files are named like 0_0_1_0_1_0_1_1.wav, to data directories: prepare_data.py CORPUS DATA"""

import sys
from pathlib import Path

from asrkit.data.corpus import Corpus, Utterance

WORDS = {"0": "NO", "1": "YES"}


def main(root: Path, data: Path) -> None:
    corpus = Corpus(root, data, __file__)
    files = sorted(corpus.root.glob("[01]_[01]_*.wav"))
    clips = [Utterance("global", file.stem, file, " ".join(map(WORDS.get, file.stem.split("_")))) for file in files]
    half = len(clips) // 2
    corpus.write_sets({"train": clips[:half], "test": clips[half:]}, speakers_apart=False)  # one man says them all


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
