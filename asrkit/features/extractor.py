"""MFCC, log mel filterbank and log spectrogram features."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.data.audio import resample
from asrkit.features.config import FeatureConfig
from asrkit.features.mel import kaldi_filters, slaney_filters

_INT16_SCALE = 32768.0  # Kaldi's features are of samples on this scale
_FLOOR = np.finfo(np.float32).eps
_LOG_MEL_FLOOR = np.float32(1e-10)
_BLOCK_FRAMES = 256  # small enough to stay in the processor's cache
_LEVEL_FRAMES = 10  # over which loudness is averaged to tell steady sound from speech
_WINDOWS = {
    "povey": lambda length: np.hanning(length) ** 0.85,
    "hamming": np.hamming,
    "hann": np.hanning,
    "blackman": np.blackman,
    "bartlett": np.bartlett,
}


class Extractor:
    """Turns samples into (frames, dim) float32. Only whole frames count, as in Kaldi.

    The spectrogram is DeepSpeech 2's log(1 + |STFT|), with no dither, pre-emphasis or padding. `logmel` is
    ESPnet's: no dither or pre-emphasis, a periodic window, and frames centred by mirroring the ends. `waveform` is the
    samples themselves, a frame shift to a row.
    """

    most_seconds = np.inf  # of an utterance

    def __init__(self, config: FeatureConfig) -> None:
        assert config.sample_rate is not None
        self.config = config
        self.rate = config.sample_rate
        whole = round if config.type == "logmel" else int
        self.length = whole(self.rate * config.frame_length_ms / 1000)
        self.shift = whole(self.rate * config.frame_shift_ms / 1000)
        self.frame_seconds = self.shift / self.rate
        self._fft_size = config.fft_size or 1 << (self.length - 1).bit_length()
        self.dim = config.num_ceps if config.type == "mfcc" else config.num_mel_bins
        window = _WINDOWS[config.window](self.length)
        if config.type == "waveform":
            self.length = self.dim = self.shift
        elif config.type == "spectrogram":
            self._fft_size, self.dim = self.length, self.length // 2 + 1
        elif config.type == "logmel":
            if (spare := self._fft_size - self.length) < 0:
                raise AsrkitError(f"features.fft_size: {self._fft_size} is less than a frame's {self.length} samples.")
            window = np.pad(_WINDOWS[config.window](self.length + 1)[:-1], (spare // 2, spare - spare // 2))
            self.length, self._filters = self._fft_size, slaney_filters(config, self._fft_size)
        else:
            self._filters = kaldi_filters(config, self._fft_size)
            self._dct = liftered_dct(config) if config.type == "mfcc" else None
            window = window * _INT16_SCALE
        # numpy's FFT stays in float32, five times as fast, only if asked to scale; the window undoes that.
        self._window = (window * self._fft_size).astype(np.float32)

    def __call__(self, samples: np.ndarray, rate: float) -> np.ndarray:
        samples = np.ascontiguousarray(resample(samples, rate, self.rate))
        if self.config.type == "logmel" and len(samples) > self.length // 2:
            samples = np.pad(samples, self.length // 2, "reflect")
        count = max(0, 1 + (len(samples) - self.length) // self.shift)
        others = {"spectrogram": self._spectrogram, "logmel": self._log_mel, "waveform": self._frames}
        compute = others.get(self.config.type, self._mel)
        features = np.empty((count, self.dim), np.float32)
        for first in range(0, count, _BLOCK_FRAMES):
            start = first * self.shift
            block = samples[start : start + (_BLOCK_FRAMES - 1) * self.shift + self.length]
            features[first : first + _BLOCK_FRAMES] = compute(block)
        return features

    def loaded(self) -> "Extractor":
        return self

    def many(self, clips: Sequence[tuple[np.ndarray, float]]) -> list[np.ndarray]:
        return [self(*clip) for clip in clips]

    def fbank_of(self, features: np.ndarray) -> np.ndarray:
        assert self.config.type == "fbank"
        return features

    def loudness(self, features: np.ndarray) -> np.ndarray:
        """Each frame's mean level over frequency in dB, from an arbitrary zero."""
        if self.config.type == "mfcc":
            return features[:, 0] * (10 / np.log(10) / np.sqrt(self.config.num_mel_bins))
        if self.config.type in ("fbank", "logmel"):
            return features.mean(axis=1) * (10 / np.log(10))
        if self.config.type == "waveform":
            return 10 * np.log10(features.var(axis=1) + _LOG_MEL_FLOOR)
        return 20 * np.log10(np.expm1(features).mean(axis=1) + _FLOOR)

    def without_steady(self, utterances: Sequence[np.ndarray], least_range_db: float) -> list[np.ndarray]:
        """With no frames for those too brief or too even in level to hold speech.

        Once normalised, steady noise and silence look like average speech, so they are caught before that.
        """

        def is_steady(features: np.ndarray) -> bool:
            if len(features) <= _LEVEL_FRAMES:
                return True
            running = np.cumsum(self.loudness(features), dtype=np.float64)
            return bool(np.ptp(running[_LEVEL_FRAMES:] - running[:-_LEVEL_FRAMES]) < least_range_db * _LEVEL_FRAMES)

        return [features[:0] if is_steady(features) else features for features in utterances]

    def _frames(self, samples: np.ndarray) -> np.ndarray:
        count = 1 + (len(samples) - self.length) // self.shift
        return np.ndarray((count, self.length), np.float32, samples, strides=(4 * self.shift, 4))

    def _spectrogram(self, samples: np.ndarray) -> np.ndarray:
        return np.log1p(np.abs(np.fft.rfft(self._frames(samples) * self._window, norm="forward")))

    def _mel(self, samples: np.ndarray) -> np.ndarray:
        config = self.config
        if config.dither:
            samples = samples + _dither(config.dither, _BLOCK_FRAMES * self.shift + self.length)[: len(samples)]
        # Kaldi removes each frame's mean and then pre-emphasises it. Both are linear, so the
        # pre-emphasis is done once on the signal, not on every one of the overlapping frames.
        emphasised = samples.copy()
        emphasised[1:] -= np.float32(config.preemphasis) * samples[:-1]
        frames = self._frames(samples)
        offsets = np.einsum("ij->i", frames) * np.float32((1 - config.preemphasis) / self.length)
        padded = np.zeros((len(frames), self._fft_size), np.float32)
        centred = self._frames(emphasised) - offsets[:, None]
        if self._window[0]:
            centred[:, 0] = frames[:, 0] * (1 - config.preemphasis) - offsets
        np.multiply(centred, self._window, out=padded[:, : self.length])
        energies = self._log_energies(padded, _FLOOR)
        return energies if self._dct is None else energies @ self._dct

    def _log_mel(self, samples: np.ndarray) -> np.ndarray:
        return self._log_energies(self._frames(samples) * self._window, _LOG_MEL_FLOOR)

    def _log_energies(self, windowed: np.ndarray, floor: np.float32) -> np.ndarray:
        squares = np.fft.rfft(windowed, norm="forward").view(np.float32).ravel()
        squares *= squares
        power = (squares[::2] + squares[1::2]).reshape(len(windowed), -1)
        return np.log(np.maximum(power @ self._filters, floor))


def liftered_dct(config: FeatureConfig) -> np.ndarray:
    """(bins, ceps): the orthonormal DCT-II, with the higher cepstra scaled up."""
    bins, orders = config.num_mel_bins, np.arange(config.num_ceps)
    dct = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, orders))
    dct[:, 0] /= np.sqrt(2)
    lifter = 1 + config.cepstral_lifter / 2 * np.sin(np.pi * orders / config.cepstral_lifter)
    return (dct * lifter).astype(np.float32)


@cache
def _dither(deviation: float, length: int) -> np.ndarray:
    """The same noise for every block, so that a clip has the same features under any name."""
    return (np.random.RandomState(0).standard_normal(length) * deviation / _INT16_SCALE).astype(np.float32)
