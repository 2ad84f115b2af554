"""Whatever turns samples into features: signal processing, or a frozen pretrained encoder."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from asrkit.core.errors import AsrkitError
from asrkit.data.audio import resample
from asrkit.features.batching import MOST_ATTENDED_FRAMES
from asrkit.features.config import ENCODER_DESCRIPTION, ENCODER_SHIFT_MS, ENCODER_WEIGHTS, FeatureConfig, public_name
from asrkit.features.extractor import Extractor

if TYPE_CHECKING:
    from asrkit.features.wav2vec2.frozen import FrozenEncoder

ReadFile = Callable[[str], bytes]
_BRIEF_SECONDS = 0.11  # of frames: too little to hold a word


class EncoderFrontend:
    """The encoder is loaded only when it is needed: from a model's files, or else by its name."""

    def __init__(self, config: FeatureConfig, read: ReadFile | None = None, device: str = "auto") -> None:
        assert config.encoder
        self._wanted, self._read, self._device = config.encoder, read, device
        if not config.encoder.size:
            network, name = self.encoder.network, public_name(config.encoder.name)
            encoder = replace(config.encoder, name=name, size=network.size, digest=network.digest())
            shift_ms = 1000 * network.stride / network.rate
            config = replace(config, encoder=encoder, sample_rate=network.rate, frame_shift_ms=shift_ms)
        assert config.encoder and config.encoder.size and config.sample_rate
        self.config, self.dim, self.rate = config, config.encoder.size, config.sample_rate
        self.frame_seconds = config.frame_shift_ms / 1000
        self._fbank = Extractor(filterbank) if (filterbank := config.filterbank()) else None
        if self._fbank:
            if config.frame_shift_ms != ENCODER_SHIFT_MS:
                raise AsrkitError(
                    f"features.encoder.with_fbank: needs an encoder with frames of {ENCODER_SHIFT_MS:g} ms."
                )
            self.dim += 2 * self._fbank.dim
        self.most_seconds = MOST_ATTENDED_FRAMES * self.frame_seconds

    def __getstate__(self) -> dict[str, object]:
        """A worker loads the encoder for itself, on its own device."""
        return {name: value for name, value in vars(self).items() if name != "encoder"}

    @cached_property
    def encoder(self) -> "FrozenEncoder":
        from asrkit.features.wav2vec2.frozen import FrozenEncoder
        from asrkit.features.wav2vec2.loading import load_encoder

        if self._read:
            return FrozenEncoder.stored(self._read(ENCODER_DESCRIPTION), self._read(ENCODER_WEIGHTS), self._device)
        return FrozenEncoder(load_encoder(self._wanted.name, self._wanted.layer)[0], self._device)

    def loaded(self) -> "EncoderFrontend":
        """With its encoder, and no longer holding on to the files that it came from."""
        self.encoder, self._read = self.encoder, None
        return self

    def __call__(self, samples: np.ndarray, rate: float) -> np.ndarray:
        return self.many([(samples, rate)])[0]

    def many(self, clips: Sequence[tuple[np.ndarray, float]]) -> list[np.ndarray]:
        resampled = [np.ascontiguousarray(resample(*clip, self.rate)) for clip in clips]
        return [self._with_fbank(*pair) for pair in zip(self.encoder(resampled), resampled)]

    def fbank_of(self, features: np.ndarray) -> np.ndarray:
        assert self._fbank
        return features[:, -2 * self._fbank.dim :].reshape(-1, self._fbank.dim)

    def without_steady(self, utterances: Sequence[np.ndarray], least_range_db: float) -> list[np.ndarray]:
        """The encoder's features do not show the level. Digital silence has no frames already."""
        if not self._fbank:
            return [own if len(own) * self.frame_seconds > _BRIEF_SECONDS else own[:0] for own in utterances]
        audible = self._fbank.without_steady([self.fbank_of(own) for own in utterances], least_range_db)
        return [own if len(kept) else own[:0] for own, kept in zip(utterances, audible)]

    def _with_fbank(self, encoded: np.ndarray, samples: np.ndarray) -> np.ndarray:
        if not self._fbank:
            return encoded
        fbank = self._fbank(samples, self.rate)
        if not (len(encoded) and len(fbank)):
            return np.zeros((0, self.dim), np.float32)
        return np.hstack([encoded, fbank.take(np.arange(2 * len(encoded)), 0, mode="clip").reshape(len(encoded), -1)])


Frontend = Extractor | EncoderFrontend


def make_frontend(config: FeatureConfig, read: ReadFile | None = None, device: str = "auto") -> Frontend:
    return EncoderFrontend(config, read, device) if config.encoder else Extractor(config)


def save_encoder(wanted: FeatureConfig, made: FeatureConfig, directory: Path) -> None:
    """Copy into a model the encoder that `wanted` names, so that it needs nothing from outside."""
    assert wanted.encoder and made.encoder
    encoder = EncoderFrontend(wanted).encoder
    if encoder.network.digest() != made.encoder.digest:
        raise AsrkitError(f"{wanted.encoder.name}: has changed since the features were made.", "Delete them first.")
    (directory / ENCODER_DESCRIPTION).write_bytes(encoder.network.description())
    (directory / ENCODER_WEIGHTS).write_bytes(encoder.weights())
