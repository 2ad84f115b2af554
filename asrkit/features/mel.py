"""Mel filterbanks, (fft_size // 2 + 1, bins)."""

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.features.config import FeatureConfig

_SLANEY_KNEE = 1000.0  # in hertz; the scale is linear below it and logarithmic above
_SLANEY_STEP = 15 * np.log(6.4) / 27  # the rise of log hertz for as many mels as lie below the knee


def kaldi_filters(config: FeatureConfig, fft_size: int) -> np.ndarray:
    """Triangles of height one, straight and evenly spaced on the mel scale."""
    edges = _edges(_htk_mel(_band(config)), config)
    distances = np.abs(_htk_mel(_frequencies(config, fft_size))[:, None] - edges[1:-1])
    return np.maximum(0, 1 - distances / (edges[1] - edges[0])).astype(np.float32)


def slaney_filters(config: FeatureConfig, fft_size: int) -> np.ndarray:
    """librosa's and ESPnet's: triangles of area one, straight in hertz."""
    band = _band(config)
    if config.mel_scale == "htk":
        edges = 700 * np.expm1(_edges(_htk_mel(band), config) / 1127)
    else:
        ratios = band / _SLANEY_KNEE
        mels = _edges(np.minimum(ratios, 1) + np.log(np.maximum(ratios, 1)) / _SLANEY_STEP, config)
        edges = _SLANEY_KNEE * np.minimum(mels, 1) * np.exp(np.maximum(mels - 1, 0) * _SLANEY_STEP)
    hertz = _frequencies(config, fft_size)
    triangles = [np.interp(hertz, corners, (0, 2 / np.ptp(corners), 0)) for corners in zip(edges, edges[1:], edges[2:])]
    return np.stack(triangles, axis=1).astype(np.float32)


def _edges(ends: np.ndarray, config: FeatureConfig) -> np.ndarray:
    return np.linspace(ends[0], ends[1], config.num_mel_bins + 2)


def _htk_mel(hertz: np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)


def _frequencies(config: FeatureConfig, fft_size: int) -> np.ndarray:
    assert config.sample_rate is not None
    return np.arange(fft_size // 2 + 1) * (config.sample_rate / fft_size)


def _band(config: FeatureConfig) -> np.ndarray:
    assert config.sample_rate is not None
    nyquist = config.sample_rate / 2
    high = config.high_freq if config.high_freq > 0 else nyquist + config.high_freq
    # ESPnet allows filters above half the rate, which then stay empty.
    if not config.low_freq < high <= (np.inf if config.type == "logmel" else nyquist):
        raise AsrkitError(
            f"features: the band from {config.low_freq:g} to {high:g} Hz does not fit audio at {2 * nyquist:g} Hz.",
            "Correct features.low_freq and features.high_freq.",
        )
    return np.array([config.low_freq, high])
