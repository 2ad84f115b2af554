"""Unlabelled clip_*.wav, anywhere under a folder, to the data directory `eval`: prepare_eval.py CLIPS DATA"""

import sys
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.data.corpus import Corpus, Utterance


def main(root: Path, data: Path) -> None:
    corpus = Corpus(root, data, __file__)
    paths = (corpus.root / name for name in corpus.files)
    clips = [path for path in paths if path.name.startswith("clip_") and path.suffix.lower() == ".wav"]
    if not clips:
        raise AsrkitError(f"--eval-dir {root}: holds no clip_*.wav.")
    # Who speaks is not known, so each clip is a speaker of its own.
    corpus.write_sets({"eval": [Utterance(clip.stem.removeprefix("clip_"), clip.stem, clip, None) for clip in clips]})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
