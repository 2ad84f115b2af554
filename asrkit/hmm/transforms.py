"""Linear feature transforms: LDA, MLLT and fMLLR (Gales 1998, 1999)."""

import numpy as np

from asrkit.core.jit import inner_kernel, kernel
from asrkit.hmm.gmm import Gmm

_BLOCK_FRAMES = 512
_MLLT_SWEEPS = 100
_FMLLR_SWEEPS = 20


def lda(counts: np.ndarray, sums: np.ndarray, scatter: np.ndarray, dim: int) -> np.ndarray:
    """(dim, n): the directions that best tell classes apart, scaled to unit variance within a class.

    `counts` (classes,) and `sums` (classes, n) are by class; `scatter` (n, n) is over all frames.
    """
    counts, sums = counts[counts > 0], sums[counts > 0]
    mean = sums.sum(axis=0) / counts.sum()
    class_scatter = sums.T @ (sums / counts[:, None]) / counts.sum()
    within, between = scatter / counts.sum() - class_scatter, class_scatter - np.outer(mean, mean)
    whiten = np.linalg.inv(np.linalg.cholesky(_regularised(within)))
    _, directions = np.linalg.eigh(whiten @ between @ whiten.T)
    return directions[:, ::-1][:, :dim].T @ whiten


def mllt_statistics(gmm: Gmm, frames: np.ndarray, gaussians: np.ndarray) -> np.ndarray:
    """(dim, dim, dim): the scatter of frames about their Gaussians' means, weighted by each precision."""
    return _weighted_scatters(frames - gmm.means[gaussians], 1 / gmm.variances[gaussians])


def mllt(scatters: np.ndarray, count: float) -> np.ndarray:
    """(dim, dim): the rotation under which diagonal covariances fit best."""
    dim = len(scatters)
    return _maximise_rows(np.linalg.inv(_regularised(scatters)), np.zeros((dim, dim)), float(count), _MLLT_SWEEPS)


class Fmllr:
    """Estimates affine transforms that make a speaker's frames fit `gmm`.

    Each estimate also sees `prior_frames` drawn from the model itself, whose own best transform is the
    identity. So little speech gives little change, where a plain estimate would be wild.
    """

    def __init__(self, gmm: Gmm, is_speech: np.ndarray, prior_frames: float) -> None:
        """`is_speech` is by pdf. Silence is left out: it would be most of the frames and says little."""
        self.gmm, self.is_speech, self.prior_frames = gmm, is_speech, prior_frames
        shares = (gmm.weights * (gmm.occupancies * is_speech + 1e-9)[gmm.pdfs])[:, None]
        self._precisions, self._pulls = 1 / gmm.variances, gmm.means / gmm.variances
        shares = shares * (prior_frames / shares.sum())
        means, diagonal = _with_ones(gmm.means), np.arange(gmm.dim)
        self._prior_scatters = _weighted_scatters(means, shares * self._precisions)
        self._prior_scatters[:, diagonal, diagonal] += (shares * self._precisions).T @ gmm.variances
        self._prior_linear = (shares * self._pulls).T @ means

    def adapt(self, frames: np.ndarray, adapted: np.ndarray, pdfs: np.ndarray, least_frames: int) -> np.ndarray | None:
        """One speaker's `frames` transformed, or None if fewer than `least_frames` are aligned to speech.

        `adapted` is the best version of them so far, by which each frame's Gaussian is chosen.
        """
        used = np.flatnonzero((pdfs >= 0) & self.is_speech[pdfs])
        if len(used) < max(least_frames, 1):
            return None
        gaussians, inputs = self.gmm.best_gaussians(adapted[used], pdfs[used]), _with_ones(frames[used])
        scatters = self._prior_scatters + _weighted_scatters(inputs, self._precisions[gaussians])
        linear = self._prior_linear + self._pulls[gaussians].T @ inputs
        count = float(len(used) + self.prior_frames)
        transform = _maximise_rows(np.linalg.inv(_regularised(scatters)), linear, count, _FMLLR_SWEEPS)
        return frames @ transform[:, :-1].T.astype(np.float32) + transform[:, -1].astype(np.float32)


def _with_ones(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([rows, np.ones(len(rows))])


def _regularised(matrices: np.ndarray) -> np.ndarray:
    size = matrices.shape[-1]
    return matrices + (1e-7 * np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] / size + 1e-9) * np.eye(size)


def _weighted_scatters(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """result[i] = sum over t of weights[t, i] * outer(vectors[t], vectors[t]), as matrix products."""
    size = vectors.shape[1]
    vectors, weights = np.ascontiguousarray(vectors, np.float32), weights.astype(np.float32)
    packed = np.zeros((weights.shape[1], size * (size + 1) // 2))
    for start in range(0, len(vectors), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        packed += weights[block].T @ _lower_products(vectors[block])
    rows, columns = np.indices((size, size))
    larger = np.maximum(rows, columns)
    return np.ascontiguousarray(packed[:, larger * (larger + 1) // 2 + np.minimum(rows, columns)])


@kernel
def _lower_products(vectors: np.ndarray) -> np.ndarray:
    count, size = vectors.shape
    products = np.empty((count, size * (size + 1) // 2), np.float32)
    for frame in range(count):
        for row in range(size):
            packed, value = products[frame, row * (row + 1) // 2 :], vectors[frame, row]
            for column in range(row + 1):
                packed[column] = value * vectors[frame, column]
    return products


@kernel
def _maximise_rows(inverses: np.ndarray, linear: np.ndarray, count: float, sweeps: int) -> np.ndarray:
    """Maximise count * log|det A| + sum over rows w of (w . linear[i] - w G[i] w / 2), one row at a time.

    A is the square part of the result, which starts as the identity. `inverses` holds each G's inverse.
    """
    dim, width = linear.shape
    transform, cofactors = np.zeros((dim, width)), np.zeros((dim, dim))  # cofactors: A's inverse, transposed
    resting, direction = np.zeros((dim, width)), np.zeros(width)
    for row in range(dim):
        transform[row, row] = cofactors[row, row] = 1
        for column in range(width):
            resting[row, column] = _dot(inverses[row, column], linear[row])
    for _ in range(sweeps):
        for row in range(dim):
            for column in range(width):
                direction[column] = _dot(cofactors[row], inverses[row, column])
            a, b = _dot(cofactors[row], direction), _dot(cofactors[row], resting[row])
            step = (np.sqrt(b * b + 4 * a * count) - b) / (2 * a)
            for column in range(width):
                transform[row, column] = resting[row, column] + step * direction[column]
            # Sherman-Morrison: one new row changes the inverse by rank one.
            ratio = step * a + b
            for column in range(dim):
                cofactors[row, column] /= ratio
            for other in range(dim):
                if other != row:
                    overlap = _dot(cofactors[other], transform[row])
                    for column in range(dim):
                        cofactors[other, column] -= overlap * cofactors[row, column]
    return transform


@inner_kernel
def _dot(short: np.ndarray, long: np.ndarray) -> float:
    total = 0.0
    for index in range(len(short)):
        total += short[index] * long[index]
    return total
