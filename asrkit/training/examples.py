"""Utterances for a network: read from disk a batch at a time, augmented, normalised and padded."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from asrkit.core.errors import AsrkitError
from asrkit.data import audio
from asrkit.data.clips import read_clip
from asrkit.features import augment
from asrkit.features.normalisation import Normalise
from asrkit.features.reader import FeatureReader
from asrkit.training.config import AugmentConfig
from asrkit.training.spec_augment import spec_augment
from asrkit.training.splicing import WordSplicer

_LENGTH_JITTER = 0.1  # so that an utterance meets new neighbours in every epoch
_LEAST_FRAMES = 32  # batch norm needs more than one frame after subsampling


class Batch(NamedTuple):
    transcripts: Sequence[Sequence[str]]
    features: torch.Tensor  # (batch, frames, dim), padded with zeros
    lengths: torch.Tensor  # (batch,)
    utterances: Sequence[str] = ()

    @classmethod
    def of(cls, transcripts: Sequence[Sequence[str]], matrices: Sequence[np.ndarray]) -> "Batch":
        lengths = [len(matrix) for matrix in matrices]
        padded = np.zeros((len(matrices), max(*lengths, _LEAST_FRAMES), matrices[0].shape[1]), np.float32)
        for row, matrix in zip(padded, matrices):
            row[: len(matrix)] = matrix
        return cls(transcripts, torch.from_numpy(padded), torch.tensor(lengths))

    def to(self, device: torch.device, dtype: torch.dtype = torch.float32) -> "Batch":
        return self._replace(features=self.features.to(device, dtype), lengths=self.lengths.to(device))


def bucketed(frames: dict[str, int], size: int, random: np.random.Generator | None = None) -> list[list[str]]:
    """Batches of utterances of about one length; with `random`, in random order."""
    names, lengths = list(frames), np.array(list(frames.values()), float)
    if random:
        lengths *= random.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(lengths))
    batches = np.array_split(np.argsort(lengths, kind="stable"), -(-len(names) // size))
    order = random.permutation(len(batches)) if random else range(len(batches))
    return [[names[index] for index in batches[number]] for number in order]


class Examples:
    """Augmentation depends on the seed, the epoch and the utterance's id alone."""

    def __init__(
        self,
        reader: FeatureReader,
        frames: dict[str, int],
        normalise: Normalise,
        config: AugmentConfig,
        seed: int,
        word_times: Path | None = None,
    ) -> None:
        """`frames` lists the utterances to use, with their lengths. Splicing needs `word_times`."""
        self.reader, self.frames, self.normalise, self.config, self.seed = reader, frames, normalise, config, seed
        self._noises = [(path, audio.duration(path)) for path in config.noise_files()]
        self.transcripts, self.reads_audio = reader.data.transcripts(), config.needs_audio
        self._splicer = WordSplicer(reader.data, word_times, reader.frontend.rate) if word_times else None
        if config.needs_audio and reader.config.encoder:
            raise AsrkitError(
                "augment: a frozen encoder's features are made once, so the audio cannot change.",
                "Use augment.stretch and the masks.",
            )
        if config.needs_audio and "wav.scp" not in reader.data.tables:
            raise AsrkitError(
                f"{reader.data.path}: has no wav.scp, which splicing, tempo, speed, shift, gain and noise need.",
                "Use augment.speed in place of features.speeds, or switch these off.",
            )

    def load(self, utterances: Sequence[str], epoch: int) -> Batch:
        randoms = [np.random.default_rng([self.seed, epoch, zlib.crc32(name.encode())]) for name in utterances]
        if self.reads_audio:
            examples = [self._from_audio(name, random) for name, random in zip(utterances, randoms)]
        else:
            examples = [(self.transcripts[name], raw) for name, raw in zip(utterances, self.reader.read(utterances))]
        matrices = [
            spec_augment(self.normalise(raw), self.config, random) for (_, raw), random in zip(examples, randoms)
        ]
        return Batch.of([words for words, _ in examples], matrices)._replace(utterances=utterances)

    def _from_audio(self, utterance: str, random: np.random.Generator) -> tuple[list[str], np.ndarray]:
        config, rate = self.config, self.reader.frontend.rate
        splicer = self._splicer if random.random() < config.splice_probability else None
        if splicer and (spliced := splicer.splice(utterance, random)):
            (samples, words), own_rate = spliced, rate
        else:
            (samples, own_rate), words = read_clip(self.reader.data, utterance), self.transcripts[utterance]
        speed = random.uniform(*config.speed) if config.speed else 1
        samples = audio.resample(samples, round(own_rate * speed), rate)
        if config.tempo:
            samples = augment.change_tempo(samples, rate, random.uniform(*config.tempo))
        if config.shift_seconds:
            samples = augment.shift(samples, round(rate * config.shift_seconds * random.uniform(-1, 1)))
        if config.gain_db:
            samples = np.clip(samples * np.float32(10 ** (random.uniform(*config.gain_db) / 20)), -1, 1)
        if self._noises and random.random() < config.noise_probability:
            path, seconds = self._noises[random.integers(len(self._noises))]
            start = random.uniform(0, max(seconds - len(samples) / rate, 0))
            noise = audio.read_span(path, start, start + len(samples) / rate)
            noise_samples = audio.resample(noise.mono(), noise.rate, rate)
            samples = augment.add_noise(samples, noise_samples, random.uniform(*config.noise_level))
        return words, self.reader.frontend(samples, rate)
