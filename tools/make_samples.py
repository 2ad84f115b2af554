"""Make each recipe's sample/: a miniature corpus in the real one's layout, spoken by espeak-ng.

    python tools/make_samples.py [--output EGS]

A speaker is one of espeak-ng's voice variants, so no test voice is a training voice. The files are
4-bit ADPCM WAV, which fits four times as much speech into the 3 MB that a sample may take.
"""

import argparse
import hashlib
import runpy
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import soundfile

from asrkit.core.text import write_lines
from asrkit.data import audio
from asrkit.data.corpus import SYNTHETIC_MARKER
from asrkit.lang.arpa import write_arpa
from asrkit.lang.estimation import kneser_ney

EGS = Path(__file__).parents[1] / "egs"
RATE = 16000
VARIANTS = (  # noqa: SIM905
    "m1 f1 m2 f2 m3 f3 m4 f4 m5 f5 m6 m7 m8 Andy Annie Denis Gene Hugo Lee Mario Michael Mike adam anika "
    "antonio aunty belinda david ed edward grandma iven john linda max michel norbert paul quincy rob steph travis"
).split()

AN4_LEXICON = {
    "ZERO": "Z IY R OW",
    "ONE": "W AH N",
    "TWO": "T UW",
    "THREE": "TH R IY",
    "FOUR": "F AO R",
    "FIVE": "F AY V",
    "SIX": "S IH K S",
    "SEVEN": "S EH V AH N",
    "EIGHT": "EY T",
    "NINE": "N AY N",
    "TEN": "T EH N",
    "TWENTY": "T W EH N T IY",
    "FIFTY": "F IH F T IY",
    "SIXTY": "S IH K S T IY",
    "C": "S IY",
    "F": "EH F",
    "G": "JH IY",
    "H": "EY CH",
    "K": "K EY",
    "L": "EH L",
    "M": "EH M",
    "O": "OW",
    "R": "AA R",
    "S": "EH S",
    "T": "T IY",
    "U": "Y UW",
    "X": "EH K S",
    "Y": "W AY",
    "ENTER": "EH N T ER",
    "ERASE": "IH R EY S",
    "REPEAT": "R IH P IY T",
    "HELP": "HH EH L P",
    "START": "S T AA R T",
    "STOP": "S T AA P",
    "YES": "Y EH S",
    "NO": "N OW",
    "GO": "G OW",
}
AN4_VARIANTS = ["ZERO(2) Z IH R OW", "TWENTY(2) T W EH N IY"]
COMMANDS = ["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"]
OTHER_WORDS = ["bed", "cat", "happy", "one", "seven"]


@dataclass
class Voice:
    variant: str
    random: np.random.RandomState

    def say(self, text: str, path: Path, margin_seconds: float) -> None:
        write_wav(path, self.samples(text, margin_seconds))

    def samples(self, text: str, margin_seconds: float) -> np.ndarray:
        pitch, speed = self.random.randint(35, 65), self.random.randint(160, 200)
        command = ["espeak-ng", "--stdout", "-z", "-v", f"en-us+{self.variant}", "-p", str(pitch), "-s", str(speed)]
        spoken = audio.decode(subprocess.run([*command, text], capture_output=True, check=True).stdout, "espeak-ng")
        samples = audio.resample(spoken.mono(), spoken.rate, RATE)
        loud = np.flatnonzero(np.abs(samples) > 0.01 * np.abs(samples).max())
        samples = samples[loud[0] : loud[-1]] * self.random.uniform(0.2, 0.6) / np.abs(samples).max()
        padded = np.pad(samples, (self.random.uniform(0.5, 1.5, 2) * margin_seconds * RATE).astype(int))
        return padded + self.random.normal(0, self.random.uniform(0.0005, 0.002), len(padded))


def write_wav(path: Path, samples: np.ndarray, rate: int = RATE) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio.resample(samples, RATE, rate), rate, "IMA_ADPCM")


def make_an4(root: Path, random: np.random.RandomState) -> None:
    words = list(AN4_LEXICON)
    numbers, letters, commands = words[:14], words[14:28], words[28:]
    dev = sorted(runpy.run_path(str(EGS / "an4/local/prepare_data.py"))["DEV_SPEAKERS"])[:4]
    speakers = [f"syn{index:02}" for index in range(26)]
    variants = iter(VARIANTS)
    for part, folder, members in (
        ("train", "an4_clstk", speakers[:22] + dev),
        ("test", "an4test_clstk", speakers[22:]),
    ):
        files, lines = [], []
        for speaker in members:
            voice = Voice(next(variants), random)
            for number in range(1, 6):
                said = [*random.choice(commands, 1), *random.choice(letters, 2), *random.choice(numbers, 2)]
                text, name = " ".join(said[random.randint(2) :]), f"an{number}-{speaker}-b"
                voice.say(text.lower(), root / f"wav/{folder}/{speaker}/{name}.wav", 0.15)
                files.append(f"{folder}/{speaker}/{name}")
                lines.append(f"<s> {text} </s> ({name})" if part == "train" else f"{text} ({name})")
        write_lines(root / f"etc/an4_{part}.fileids", files)
        write_lines(root / f"etc/an4_{part}.transcription", lines)
    write_lines(root / "etc/an4.dic", sorted([*map(" ".join, AN4_LEXICON.items()), *AN4_VARIANTS]))
    write_lines(root / "etc/an4.phone", sorted({"SIL", *" ".join(AN4_LEXICON.values()).split()}))
    write_arpa(root / "etc/an4.lm", kneser_ney([], words, 1))


def make_speech_commands(root: Path, random: np.random.RandomState) -> None:
    set_by_hash = runpy.run_path(str(EGS / "speech_commands/local/prepare_data.py"))["set_by_hash"]

    def speakers(part: str) -> Iterator[str]:
        """Names on which the lists and the hash rule agree."""
        names = (hashlib.sha1(str(number).encode()).hexdigest()[:8] for number in count())
        return (name for name in names if set_by_hash(name) == part)

    variants = iter(VARIANTS)
    for part, size, listing in (("train", 17, ""), ("dev", 3, "validation_list.txt"), ("test", 3, "testing_list.txt")):
        files = []
        for _, speaker in zip(range(size), speakers(part)):
            voice = Voice(next(variants), random)
            for word in COMMANDS + OTHER_WORDS:
                files.append(f"{word}/{speaker}_nohash_0.wav")
                voice.say(word, root / files[-1], 0.12)
        if listing:
            write_lines(root / listing, sorted(files))
    white = random.normal(0, 0.1, 4 * RATE)
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(1 + np.arange(2 * RATE + 1) / 200))
    write_wav(root / "_background_noise_/white_noise.wav", white)
    write_wav(root / "_background_noise_/pink_noise.wav", 0.1 * pink / pink.std())


def make_yesno(root: Path, random: np.random.RandomState) -> None:
    voice = Voice(VARIANTS[0], random)
    for number in random.choice(2**5, 20, replace=False):
        digits = f"{number:05b}"
        words = [voice.samples(("lo", "ken")[int(digit)], 0.1) for digit in digits]
        write_wav(root / f"{'_'.join(digits)}.wav", np.concatenate(words), 8000)


def make_mini_librispeech(root: Path, random: np.random.RandomState) -> None:
    words = [word for word in AN4_LEXICON if len(word) > 1][8:]
    for speaker, variant in enumerate(VARIANTS[:14], 1):
        folder, voice = (
            root / ("train-clean-5" if speaker <= 10 else "dev-clean-2") / f"{speaker}/1",
            Voice(variant, random),
        )
        texts = {f"{speaker}-1-{number:04}": " ".join(random.choice(words, 4)) for number in range(4)}
        for name, text in texts.items():
            voice.say(text.lower(), folder / f"{name}.wav", 0.15)
        write_lines(folder / f"{speaker}-1.trans.txt", map(" ".join, texts.items()))
    write_lines(root / "cmudict.dict", (f"{word.lower()} {AN4_LEXICON[word]}" for word in sorted(words[1:])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=EGS)
    output = parser.parse_args().output
    for recipe, make in {
        "an4": make_an4,
        "speech_commands": make_speech_commands,
        "yesno": make_yesno,
        "mini_librispeech": make_mini_librispeech,
    }.items():
        root = output / recipe / "sample"
        if (root / SYNTHETIC_MARKER).is_file():
            shutil.rmtree(root)
        root.mkdir(parents=True)
        write_lines(root / SYNTHETIC_MARKER, ["Spoken by espeak-ng, not by people. Made by tools/make_samples.py."])
        make(root, np.random.RandomState(0))


if __name__ == "__main__":
    main()
