"""train-clean-5, and dev-clean or else dev-clean-2, to data directories: prepare_data.py CORPUS DATA"""

import sys
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.data.corpus import Corpus, Utterance
from asrkit.data.importing.listings import read_librispeech


def read_part(folder: Path) -> list[Utterance]:
    return [utterance for path in sorted(folder.glob("*/*/[!.]*.trans.txt")) for utterance in read_librispeech(path)]


def main(root: Path, data: Path) -> None:
    corpus = Corpus(root, data, __file__)
    if not (held_out := read_part(corpus.root / "dev-clean") or read_part(corpus.root / "dev-clean-2")):
        raise AsrkitError(f"{root}: has no dev-clean or dev-clean-2.", "Unpack one of them beside train-clean-5.")
    dev_speakers = set(sorted({utterance.speaker for utterance in held_out})[::2])
    corpus.write_sets(
        {
            "train": read_part(corpus.root / "train-clean-5"),
            "dev": [utterance for utterance in held_out if utterance.speaker in dev_speakers],
            "test": [utterance for utterance in held_out if utterance.speaker not in dev_speakers],
        }
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
