"""Bringing features to about mean zero and deviation one, for a network."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asrkit.core.arrays import load_arrays, save_arrays
from asrkit.features.cmvn import cmvn_statistics
from asrkit.features.config import NormalisationConfig

Normalise = Callable[[np.ndarray], np.ndarray]  # (frames, dim) to a new array of that shape
FILE = "normalisation.safetensors"
_LEAST_DEVIATION = 1e-10


def standardise(features: np.ndarray, kind: str) -> np.ndarray:
    """To mean zero, overall or for the kind `bins` bin by bin, and one deviation of one."""
    if not len(features):
        return features
    centred = features - features.mean(axis=0 if kind == "bins" else None)
    return centred / (centred.std() + np.float32(1e-5))


@dataclass(frozen=True)
class Normaliser:
    """Each bin by itself. `mean` and `deviation` are the training set's."""

    config: NormalisationConfig
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def estimate(cls, config: NormalisationConfig, matrices: Iterable[np.ndarray]) -> "Normaliser":
        statistics = np.asarray(sum(cmvn_statistics(_levelled(own, config)) for own in matrices))
        mean, square = statistics[:, :-1] / max(statistics[0, -1], 1)
        return cls(config, mean.astype(np.float32), np.sqrt(np.maximum(square - mean**2, 1e-6)).astype(np.float32))

    @classmethod
    def load(cls, config: NormalisationConfig, content: bytes) -> "Normaliser":
        return cls(config, **load_arrays(content))

    def save(self, directory: Path) -> None:
        save_arrays(directory / FILE, {"mean": self.mean, "deviation": self.deviation})

    def __call__(self, features: np.ndarray) -> np.ndarray:
        config, mean, deviation = self.config, self.mean, self.deviation
        features = _levelled(features, config)
        if config.over == "utterance" and len(features):
            mean, deviation = features.mean(axis=0), np.maximum(features.std(axis=0), _LEAST_DEVIATION)
        centred = features - mean if config.means else features.copy()
        return centred / deviation if config.variances else centred


def _levelled(features: np.ndarray, config: NormalisationConfig) -> np.ndarray:
    return features - features.mean(axis=1).max() if config.level and len(features) else features
