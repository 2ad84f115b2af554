"""Diagonal Gaussian mixtures, one for each tied HMM state (a pdf, in Kaldi's word)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asrkit.core.jit import inner_kernel, kernel
from asrkit.wfst.search import Mixtures

_LEAST_POSTERIOR = 1e-3
_LEAST_LOG = -80.0  # float32 holds nothing less probable
_LEAST_COUNT = 3.0  # a Gaussian with fewer frames is dropped
_VARIANCE_FLOOR = 0.01  # of the mean variance
_OCCUPANCY_POWER = 0.25  # a pdf's share of the Gaussians grows this slowly with its frames
_SPLIT_DEVIATIONS = 0.2
_BLOCK_FRAMES = 128  # whose scores under every Gaussian stay in the processor's cache


def with_squares(frames: np.ndarray) -> np.ndarray:
    """(n, dim) to (n, about 2 * dim): values, squares, then zeros up to a width that vectorises well.

    A diagonal Gaussian's log-likelihood is linear in these, and their sums are its statistics.
    """
    return _with_squares(np.require(frames, np.float32, ["C", "W"]), _padded_width(frames.shape[1]))


def _padded_width(dim: int) -> int:
    return -(-2 * dim // 16) * 16


@dataclass(frozen=True)
class Gmm:
    """Pdf n owns the Gaussians `offsets[n]` to `offsets[n + 1]`."""

    offsets: np.ndarray  # (pdfs + 1,)
    weights: np.ndarray  # (gaussians,)
    means: np.ndarray  # (gaussians, dim)
    variances: np.ndarray  # (gaussians, dim)
    occupancies: np.ndarray  # (pdfs,) training frames

    @classmethod
    def single_gaussians(cls, counts: np.ndarray, sums: np.ndarray, dim: int, smoothing: float) -> "Gmm":
        """From each pdf's statistics. One with none gets the Gaussian of all the data."""
        mean, square = np.split(sums.sum(axis=0)[: 2 * dim] / counts.sum(), 2)
        means, variances = np.tile(mean, (len(counts), 1)), np.tile(square - mean**2 + 1e-6, (len(counts), 1))
        flat = cls(np.arange(len(counts) + 1, dtype=np.int32), np.ones(len(counts)), means, variances, counts)
        return flat.reestimated(counts, sums, smoothing)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    def has_shape(self, pdfs: int, dim: int) -> bool:
        size = len(self.weights)
        rising = self.offsets.shape == (pdfs + 1,) and (np.diff(self.offsets) > 0).all()
        spanned = rising and (self.offsets[0], self.offsets[-1]) == (0, size)
        return bool(spanned) and self.means.shape == self.variances.shape == (size, dim)

    @cached_property
    def pdfs(self) -> np.ndarray:
        """(gaussians,) the owner of each."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def mixtures(self) -> Mixtures:
        """The form that scores frames from `with_squares`."""
        linear = np.zeros((len(self.weights), _padded_width(self.dim)), np.float32)
        linear[:, : self.dim] = self.means / self.variances
        linear[:, self.dim : 2 * self.dim] = -0.5 / self.variances
        constants = (np.log(2 * np.pi * self.variances) + self.means**2 / self.variances).sum(axis=1)
        biases = (np.log(self.weights) - constants / 2).astype(np.float32)
        return Mixtures(self.offsets.astype(np.int32), linear, biases)

    def log_likelihoods(self, frames: np.ndarray) -> np.ndarray:
        """(frames, pdfs)."""
        offsets, weights, biases = self.mixtures
        squared, result = with_squares(frames), np.empty((len(frames), len(offsets) - 1), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            scores = weights @ squared[start : start + _BLOCK_FRAMES].T + biases[:, None]
            best = scores.max(axis=0)
            scores -= best
            sums = np.add.reduceat(np.exp(np.maximum(scores, _LEAST_LOG, out=scores), out=scores), offsets[:-1])
            result[start : start + _BLOCK_FRAMES] = (np.log(sums) + best).T
        return result

    def statistics(self, squared: np.ndarray, pdfs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """Each Gaussian's count and sums, and the log-likelihood, of frames aligned to `pdfs` (-1 to skip)."""
        return _statistics(squared, pdfs, self.mixtures)

    def best_gaussians(self, frames: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
        return _best_gaussians(with_squares(frames), pdfs, self.mixtures)

    def reestimated(self, counts: np.ndarray, sums: np.ndarray, smoothing: float) -> "Gmm":
        """One EM update. Variances are drawn towards the mean variance as if by `smoothing` frames of it."""
        starts = self.offsets[:-1]
        enough = counts >= _LEAST_COUNT
        safe = np.maximum(counts, _LEAST_COUNT)[:, None]
        means = sums[:, : self.dim] / safe
        scatters = np.maximum(sums[:, self.dim : 2 * self.dim] - safe * means**2, 0)
        typical = (scatters[enough].sum(axis=0) + 1e-6) / max(counts[enough].sum(), 1e-6)
        variances = np.maximum((scatters + smoothing * typical) / (safe + smoothing), _VARIANCE_FLOOR * typical)
        means[~enough], variances[~enough] = self.means[~enough], self.variances[~enough]

        starved = np.add.reduceat(enough, starts) == 0  # such a pdf stays as it was
        kept = enough | starved[self.pdfs]
        weights = np.where(enough, counts, self.weights) * kept
        weights /= np.add.reduceat(weights, starts)[self.pdfs]
        offsets = np.append(0, np.cumsum(kept))[self.offsets]
        return Gmm(offsets, weights[kept], means[kept], variances[kept], np.add.reduceat(counts, starts))

    def split(self, total: int, least_frames: float, random: np.random.RandomState) -> "Gmm":
        """Grow towards `total` Gaussians by halving the heaviest, at most doubling each mixture."""
        shares, most = self.occupancies**_OCCUPANCY_POWER, np.maximum(self.occupancies // least_frames, 1)
        low, high = 0.0, float(total)
        for _ in range(30):  # what capped pdfs cannot use goes to the others
            scale = (low + high) / 2
            wanted = np.clip(np.round(scale * shares), 1, most)
            low, high = (scale, high) if wanted.sum() < total else (low, scale)
        ranks = np.empty(len(self.weights), np.int64)
        ranks[np.lexsort((-self.weights, self.pdfs))] = np.arange(len(ranks)) - self.offsets[self.pdfs]
        copies = 1 + (ranks < (wanted - np.diff(self.offsets))[self.pdfs])

        ends = np.cumsum(copies)
        means, variances = np.repeat(self.means, copies, axis=0), np.repeat(self.variances, copies, axis=0)
        twins = ends[copies == 2] - 1
        nudges = _SPLIT_DEVIATIONS * np.sqrt(variances[twins]) * random.standard_normal((len(twins), self.dim))
        means[twins] += nudges
        means[twins - 1] -= nudges
        weights = np.repeat(self.weights / copies, copies)
        return Gmm(np.append(0, ends)[self.offsets], weights, means, variances, self.occupancies)


def shortfall(mixtures: Mixtures, squared: np.ndarray, pdfs: np.ndarray) -> np.ndarray:
    """(frames,) how far the best Gaussian of each frame's pdf scores below the best of all."""
    own, result = _best_gaussians(squared, pdfs, mixtures), np.empty(len(pdfs), np.float32)
    for start in range(0, len(pdfs), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        scores = squared[block] @ mixtures.weights.T
        scores += mixtures.biases
        result[block] = scores.max(axis=1) - scores[np.arange(len(scores)), own[block]]
    return result


@kernel
def sum_by_class(rows: np.ndarray, classes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """How many rows each class has, and their sum. Rows of class -1 are skipped."""
    counts, sums = np.zeros(count), np.zeros((count, rows.shape[1]))
    for row, owner in enumerate(classes):
        if owner >= 0:
            counts[owner] += 1
            for column in range(rows.shape[1]):
                sums[owner, column] += rows[row, column]
    return counts, sums


@kernel
def _with_squares(frames: np.ndarray, width: int) -> np.ndarray:
    count, dim = frames.shape
    squared = np.zeros((count, width), np.float32)
    for frame in range(count):
        values, squares = squared[frame, :dim], squared[frame, dim:]
        for column in range(dim):
            values[column], squares[column] = (frames[frame, column], frames[frame, column] * frames[frame, column])
    return squared


@inner_kernel
def _score_gaussians(squared: np.ndarray, frame: int, mixtures: Mixtures, pdf: int, scores: np.ndarray) -> int:
    """Fill in the scores of the pdf's Gaussians, and return the best one."""
    offsets, weights, biases = mixtures
    best = offsets[pdf]
    for gaussian in range(offsets[pdf], offsets[pdf + 1]):
        score = np.float32(0)
        for column in range(squared.shape[1]):
            score += weights[gaussian, column] * squared[frame, column]
        scores[gaussian] = score + biases[gaussian]
        if scores[gaussian] > scores[best]:
            best = gaussian
    return best


@kernel
def _best_gaussians(squared: np.ndarray, pdfs: np.ndarray, mixtures: Mixtures) -> np.ndarray:
    scores, best = np.empty(len(mixtures.biases), np.float32), np.empty(len(pdfs), np.int64)
    for frame, pdf in enumerate(pdfs):
        best[frame] = _score_gaussians(squared, frame, mixtures, pdf, scores)
    return best


@kernel
def _statistics(squared: np.ndarray, pdfs: np.ndarray, mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray, float]:
    size = len(mixtures.biases)
    counts, sums, scores = np.zeros(size), np.zeros((size, squared.shape[1])), np.empty(size, np.float32)
    log_likelihood, negligible = 0.0, np.float32(np.log(_LEAST_POSTERIOR))
    for frame, pdf in enumerate(pdfs):
        if pdf < 0:
            continue
        top = scores[_score_gaussians(squared, frame, mixtures, pdf, scores)]
        total = 0.0
        for gaussian in range(mixtures.offsets[pdf], mixtures.offsets[pdf + 1]):
            scores[gaussian] = np.exp(scores[gaussian] - top) if scores[gaussian] - top > negligible else 0
            total += scores[gaussian]
        log_likelihood += top + np.log(total)
        for gaussian in range(mixtures.offsets[pdf], mixtures.offsets[pdf + 1]):
            if scores[gaussian]:
                posterior = scores[gaussian] / total
                counts[gaussian] += posterior
                for column in range(squared.shape[1]):
                    sums[gaussian, column] += posterior * squared[frame, column]
    return counts, sums, log_likelihood
