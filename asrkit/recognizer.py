"""The Python interface to a trained model."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import single_threaded_blas
from asrkit.data import audio as sound
from asrkit.features.extractor import Extractor
from asrkit.systems.base import Hypothesis, Posteriors
from asrkit.systems.store import StoredModel

AudioInput = str | os.PathLike[str] | bytes | np.ndarray | tuple[np.ndarray, int]


@dataclass
class Result(Hypothesis):
    """The best hypothesis, and all of them."""

    nbest: list[Hypothesis] = field(default_factory=list)


class Recognizer:
    """Recognises clips one at a time. One instance may serve many threads."""

    def __init__(self, stored: StoredModel, lang: Path | None = None) -> None:
        self.config = stored.config
        self.synthetic = stored.manifest.synthetic
        self._model = stored.load(lang)
        search = self._model.describe_search()
        self.meta = {
            "acoustic_model": {"name": str(stored.path), "description": stored.manifest.description},
            "language_model": {"name": str(lang or stored.path) if search["lm"] else None},
            "decoder": search,
        }
        self._extractor = Extractor(self.config.features)

    @classmethod
    def load(
        cls, model: str | os.PathLike[str], lang: str | os.PathLike[str] | None = None, **decode: Any
    ) -> "Recognizer":
        """Open a model directory or zip. Keywords such as `lm_weight=12` change its `decode` settings."""
        stored = StoredModel.open(Path(model)).with_decoding(decode, "Recognizer.load")
        return cls(stored, Path(lang) if lang else None)

    def __call__(self, audio: AudioInput, sample_rate: int | None = None, nbest: int = 1) -> Result:
        """`audio` is a path, a file's bytes, samples with `sample_rate`, or a pair of samples and rate."""
        if nbest < 1:
            raise AsrkitError(f"nbest must be at least 1, not {nbest}.")
        with single_threaded_blas():
            [hypotheses] = self._model.recognise([[self._features(audio, sample_rate)]], nbest)
        return Result(**vars(hypotheses[0]), nbest=hypotheses)

    def posteriors(self, audio: AudioInput, sample_rate: int | None = None) -> Posteriors | None:
        """The network's log-posteriors; None for a GMM."""
        return self._model.posteriors([[self._features(audio, sample_rate)]])

    def _features(self, audio: AudioInput, sample_rate: int | None) -> np.ndarray:
        clip = _read(audio, sample_rate)
        return self._extractor(clip.mono(), clip.rate)


def _read(audio: AudioInput, sample_rate: int | None) -> sound.Audio:
    if isinstance(audio, str | os.PathLike):
        return sound.read_file(os.fspath(audio))
    if isinstance(audio, bytes | bytearray):
        return sound.decode(bytes(audio), "the audio bytes")
    if isinstance(audio, tuple):
        return sound.from_samples(*audio)
    if sample_rate is None:
        raise AsrkitError("Samples need their rate.", "Call recognizer(samples, sample_rate).")
    return sound.from_samples(audio, sample_rate)
