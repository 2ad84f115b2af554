"""What keyword spotting adds to the data directories: prepare_keywords.py CORPUS DATA

`local/noise` is for augmentation. `test_12class` follows the corpus's protocol: the test set's commands, with a
tenth as many other words, and as much silence. As in that protocol, nothing says who speaks.
"""

import sys
from pathlib import Path

from prepare_data import NOISE_USED, noise_files

from asrkit.data.corpus import Corpus, Utterance
from asrkit.data.directory import DataDir
from asrkit.data.selection import evenly

COMMANDS = {"yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"}


def cut_noise(corpus: Corpus, silences: int) -> list[Path]:
    """Writes the noise to train with, and returns the clips of silence to test with."""
    noises = noise_files(corpus)
    names = [f"{index:05}.wav" for index in range(silences if noises else 0)]

    def cut(directory: Path, testing: bool) -> None:
        import numpy as np
        import soundfile

        from asrkit.data.audio import read_file

        random = np.random.RandomState(0)
        for index, name in enumerate(noises):
            noise = read_file(str(corpus.root / name))
            used, rest = np.split(noise.mono(), [int(NOISE_USED * len(noise.samples))])
            if not testing:
                soundfile.write(directory / Path(name).name, used, noise.rate, "PCM_16")
            for clip in names[index :: len(noises)] if testing else ():
                start = random.randint(max(len(rest) - noise.rate, 1))
                soundfile.write(directory / clip, rest[start:][: noise.rate] * random.uniform(), noise.rate, "PCM_16")

    corpus.derive("noise", lambda directory: cut(directory, testing=False))
    folder = corpus.derive("test_silence", lambda directory: cut(directory, testing=True))
    return [folder / name for name in names]


def main(root: Path, data: Path) -> None:
    corpus, clips = Corpus(root, data, __file__, data / "test/text", Path(__file__).with_name("prepare_data.py")), []
    if (data / "test/text").is_file():
        test = DataDir.load(data / "test").tables
        clips = [Utterance(key, "alone", Path(test["wav.scp"][key]), word) for key, word in test["text"].items()]
    commands = [clip for clip in clips if clip.text in COMMANDS]
    others, tenth = {clip.speaker: clip for clip in clips if clip.text not in COMMANDS}, -(-len(commands) // 10)
    unknown = [others[key] for key in evenly(sorted(others), min(tenth, len(others)))] if others and tenth else []
    silence = [Utterance(f"noise{path.stem}", "silence", path, "") for path in cut_noise(corpus, tenth)]
    corpus.write_sets({"test_12class": commands + unknown + silence})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
