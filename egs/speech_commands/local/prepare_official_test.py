"""The official test archive, a folder a class, to `official_12class`: prepare_official_test.py ARCHIVE_FOLDER DATA"""

import sys
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.data.corpus import Corpus, Utterance
from asrkit.data.tables import read_table


def main(root: Path, data: Path) -> None:
    corpus = Corpus(root, data, __file__)
    paths = [Path(name) for name in corpus.files if name.lower().endswith(".wav") and name.count("/") == 1]
    speakers = {path.stem.partition("_nohash_")[0].rpartition("_")[2] for path in paths if "_nohash_" in path.stem}
    trained = read_table(data / "train/spk2utt") if (data / "train/spk2utt").is_file() else {}
    if shared := sorted(speakers & trained.keys()):
        raise AsrkitError(
            f"{root}: shares speakers with {data / 'train'}: {some(shared)}.", "Train on the official split."
        )
    # As in the corpus's protocol, nothing says who speaks.
    clips = [(f"{path.parent.name.strip('_')}-{path.stem}", path, path.parent.name) for path in paths]
    utterances = [
        Utterance(key, "alone", corpus.root / path, "" if word == "_silence_" else word) for key, path, word in clips
    ]
    corpus.write_sets({"official_12class": utterances})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
