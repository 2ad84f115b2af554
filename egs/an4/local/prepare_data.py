"""AN4, as RIFF, SPHERE or big-endian raw, to data directories: prepare_data.py CORPUS DATA"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from asrkit.data.corpus import Corpus, Utterance
from asrkit.data.importing.listings import read_sphinx

DEV_SPEAKERS = {"flrp", "mbmg", "meht", "mkdb", "mrcb", "mtos"}


def find_audio(corpus: Corpus) -> dict[str, Path]:
    def convert(directory: Path) -> None:
        import soundfile

        for path in raw:
            samples, rate = soundfile.read(
                path, dtype="int16", samplerate=16000, channels=1, format="RAW", subtype="PCM_16", endian="BIG"
            )
            soundfile.write(directory / f"{path.stem}.wav", samples, rate)

    paths = [corpus.root / name for name in corpus.files]
    audio = {path.stem: path for path in paths if path.suffix.lower() in (".wav", ".sph")}
    if raw := [path for path in paths if path.suffix.lower() == ".raw" and path.stem not in audio]:
        converted = corpus.derive("wav", convert)  # raw files have no header, which wav.scp needs
        audio |= {path.stem: converted / f"{path.stem}.wav" for path in raw}
    return audio


def read_part(transcription: Path, audio: dict[str, Path]) -> Iterator[Utterance]:
    for utterance in read_sphinx(transcription, audio):
        sentence, speaker, microphone = utterance.audio.stem.split("-")  # an251-fash-b
        yield utterance._replace(speaker=speaker, name=f"{sentence}-{microphone}")


def main(root: Path, data: Path) -> None:
    def copy_language(directory: Path) -> None:
        shutil.copyfile(root / "etc/an4.dic", directory / "an4.dic")
        for flat in sorted(root.glob("etc/an4*.lm"))[:1]:  # for run.sh --lm
            shutil.copyfile(flat, directory / "flat.arpa")

    corpus = Corpus(root, data, __file__)
    audio = find_audio(corpus)
    train, test = (list(read_part(root / f"etc/an4_{part}.transcription", audio)) for part in ("train", "test"))
    corpus.write_sets(
        {
            "train": [utterance for utterance in train if utterance.speaker not in DEV_SPEAKERS],
            "dev": [utterance for utterance in train if utterance.speaker in DEV_SPEAKERS],
            "test": test,
        }
    )
    corpus.derive("corpus", copy_language)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
