"""Statistics for cepstral mean and variance normalisation."""

import numpy as np


def cmvn_statistics(features: np.ndarray) -> np.ndarray:
    """Kaldi's (2, dim + 1) layout: sums then the count; sums of squares then zero."""
    wide = features.astype(np.float64)
    statistics = np.zeros((2, features.shape[1] + 1))
    np.einsum("ij->j", wide, out=statistics[0, :-1])
    np.einsum("ij,ij->j", wide, wide, out=statistics[1, :-1])
    statistics[0, -1] = len(features)
    return statistics
