"""Speech Commands (v0.01, v0.02 or Kaggle's train/audio) to data directories: prepare_data.py CORPUS DATA"""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

from asrkit.core.text import read_lines
from asrkit.data.corpus import Corpus, Utterance

NOISE = "_background_noise_"
SILENCE_SHARE = 0.05  # one-second stretches of noise for each training clip
NOISE_USED = 0.8  # of each noise file; its end is left for trying models on
LISTS = {"dev": "validation_list.txt", "test": "testing_list.txt"}


def set_by_hash(name: str) -> str:
    """The corpus's own rule. It hashes the speaker, so no speaker is in two sets."""
    speaker = name.rpartition("/")[2].partition("_nohash_")[0]
    percent = int(hashlib.sha1(speaker.encode()).hexdigest(), 16) % 2**27 * 100 / (2**27 - 1)
    return "dev" if percent < 10 else "test" if percent < 20 else "train"


def set_chooser(root: Path) -> Callable[[str], str]:
    for folder in (root, root.parent) if root.name == "audio" else (root,):  # Kaggle's lists lie beside audio/
        if all((folder / name).is_file() for name in LISTS.values()):
            listed = {line.strip(): part for part, name in LISTS.items() for line in read_lines(folder / name)}
            return lambda name: listed.get(name, "train")
    return set_by_hash


def noise_files(corpus: Corpus) -> list[str]:
    return [name for name in corpus.files if name.startswith(f"{NOISE}/") and name.lower().endswith(".wav")]


def silence(corpus: Corpus, count: int) -> list[Utterance]:
    """Stretches of the noise files at random levels, with empty transcripts. Each is a speaker of its own."""
    noises = noise_files(corpus)
    names = [f"{index:05}" for index in range(count if noises else 0)]

    def cut(directory: Path) -> None:
        import numpy as np
        import soundfile

        from asrkit.data.audio import read_file

        random = np.random.RandomState(0)
        recordings = [read_file(str(corpus.root / name)) for name in noises]
        for index, name in enumerate(names):
            recording = recordings[index % len(recordings)]
            start = random.randint(max(int(NOISE_USED * len(recording.samples)) - recording.rate, 1))
            stretch = recording.mono()[start : start + recording.rate] * 10 ** random.uniform(-2, 0)
            soundfile.write(directory / f"{name}.wav", stretch, recording.rate, "PCM_16")

    folder = corpus.derive("silence", cut)
    return [Utterance(f"noise{name}", "silence", folder / f"{name}.wav", "") for name in names]


def main(root: Path, data: Path) -> None:
    corpus = Corpus(root, data, __file__)
    set_of = set_chooser(corpus.root)
    sets: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": []}
    for name in corpus.files:
        word, _, file = name.partition("/")
        speaker, marker, take = file[:-4].partition("_nohash_")
        if marker and file.lower().endswith(".wav") and "/" not in file and not word.startswith("_"):
            sets[set_of(name)].append(Utterance(speaker, f"{word}-{take}", corpus.root / name, word))
    sets["train"] += silence(corpus, round(SILENCE_SHARE * len(sets["train"])))
    corpus.write_sets(sets)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
