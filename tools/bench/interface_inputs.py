"""The small and the large inputs of interfaces.py. Each size has a folder that holds:

table/, other/     data directories of LibriSpeech's clips and transcripts, repeated under new speakers
first/ second/ third/   decode directories for table/, with made-up errors
corpus/, corpus.csv, corpus.tar   LibriSpeech's clips, copied; `audio/` is their data directory
sentences, dict/, lang/, wer_lines, sample.csv, exp/
train/, dev/       yesno, repeated
speech/            AN4's test set, or a tenth of it
clip.wav, long.wav the AN4 test clip nearest to 3 s, or 30 s of them; and all of speech/ joined
"""

import random
import shutil
import tarfile
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from timing import timed

from asrkit.core.text import write_lines
from asrkit.data.audio import read_file
from asrkit.data.directory import DataDir
from asrkit.data.importing import read_corpus
from asrkit.data.selection import evenly
from asrkit.data.tables import write_table

Clip = tuple[Path, str]  # and its text


class Size(NamedTuple):
    rows: int  # of a table
    files: int  # of LibriSpeech
    training: int  # of yesno
    utterances: int  # of AN4


SIZES = {"small": Size(500, 20, 10, 13), "large": Size(50_000, 1000, 100, 130)}


def make_inputs(corpora: Path, size: Size, folder: Path) -> None:
    read = [(own.audio, own.text or "") for part in read_corpus(corpora / "LibriSpeech").values() for own in part]
    _tables(read, size.rows, folder)
    _corpus(read, size.files, folder)
    digits = sorted((corpora / "waves_yesno").glob("*.wav"))
    yesno = [(file, " ".join("YES" if bit == "1" else "NO" for bit in file.stem.split("_"))) for file in digits]
    _data(folder / "train", yesno[:50], size.training, 5)
    _data(folder / "dev", yesno[50:], size.training // 5, 2, "dev")
    _speech(corpora / "an4", size.utterances, folder)
    (folder / "gmm.yaml").write_text("system: gmm\n")
    timed("asrkit", "lang", "dict", "table", "dict", "--lm-text", "sentences", cwd=folder)
    timed("asrkit", "lang", "build", "gmm.yaml", "table", "dict", "lang", "--lm-text", "sentences", cwd=folder)
    for name in ("first", "second"):
        timed("asrkit", "score", "table", shutil.copytree(folder / name, folder / "exp" / name / "decode"), cwd=folder)


def _data(folder: Path, clips: list[Clip], count: int, each: int, prefix: str = "s") -> DataDir:
    """`count` utterances, `each` to a speaker."""
    keyed = {f"{prefix}{n // each:06}-{n:07}": clip for n, clip in enumerate(islice(cycle(clips), count))}
    tables = {
        "wav.scp": {key: str(file) for key, (file, _) in keyed.items()},
        "text": {key: text for key, (_, text) in keyed.items()},
        "utt2spk": {key: key.partition("-")[0] for key in keyed},
    }
    (data := DataDir(folder, tables)).write(folder, Path("/"))
    return data


def _tables(read: list[Clip], rows: int, folder: Path) -> None:
    generator, said = random.Random(0), _data(folder / "table", read, rows, 20).transcripts()
    _data(folder / "other", read, rows, 20, "t")
    words = [word for _, text in read for word in text.split()]
    for name in ("first", "second", "third"):
        heard = {
            key: " ".join(generator.choice(words) if generator.random() < 0.15 else word for word in own[:-1])
            for key, own in said.items()
        }
        write_table(folder / name / "text", heard)
    compounds = [generator.choice(words) + generator.choice(words) for _ in range(rows // 2)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(compounds) + 1)))
    write_lines(
        folder / "sentences", (" ".join(generator.choices(compounds, cum_weights=zipf, k=12)) for _ in range(rows))
    )
    write_lines(folder / "sample.csv", ["fname,label", *(f"{key}.wav,silence" for key in said)])
    write_lines(
        folder / "wer_lines", (f"exp/{n}:%WER {n % 97 + 2}.00 [ 1 / 9, 0 ins, 0 del, 1 sub ]" for n in range(rows))
    )


def _corpus(read: list[Clip], files: int, folder: Path) -> None:
    copies = []
    for number, (file, text) in enumerate(islice(cycle(read), files)):
        copy = folder / f"corpus/speaker{number // 5}/{number}.wav"
        write_lines(copy.with_suffix(".txt"), [text])
        soundfile.write(copy, *soundfile.read(file, dtype="int16"))
        copies.append((copy, text))
    write_lines(folder / "corpus.csv", ["path,speaker,text", *(f"{f},{f.parent.name},{text}" for f, text in copies)])
    _data(folder / "audio", copies, files, 5)
    with tarfile.open(folder / "corpus.tar", "w") as archive:
        archive.add(folder / "corpus", "corpus")
    write_lines(folder / "corpus.yaml", ["{archive: none, mirrors: [], checksum: none, landmark: speaker0}"])


def _speech(an4: Path, utterances: int, folder: Path) -> None:
    test = [(own.audio, own.text or "") for own in read_corpus(an4)["test"]]
    _data(folder / "speech", test, utterances, 13)
    sounds = [read_file(str(file)) for file, _ in islice(cycle(test), utterances)]
    joined, rate = np.concatenate([np.pad(own.mono(), (0, own.rate // 2)) for own in sounds]), sounds[0].rate
    nearest = min((read_file(str(file)) for file, _ in evenly(test, 40)), key=lambda own: abs(own.seconds - 3))
    soundfile.write(folder / "long.wav", joined, rate)
    soundfile.write(folder / "clip.wav", nearest.mono() if utterances < len(test) else joined[: 30 * rate], rate)
