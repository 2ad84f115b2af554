"""Features that look at neighbouring frames. Utterances lie end to end; `bounds` holds their edges."""

import numpy as np


def splice(frames: np.ndarray, bounds: np.ndarray, context: int) -> np.ndarray:
    """(frames, dim) to (frames, (2 * context + 1) * dim), repeating each utterance's first and last frame."""
    lengths = np.diff(bounds)
    first, last = np.repeat(bounds[:-1], lengths), np.repeat(bounds[1:] - 1, lengths)
    neighbours = np.arange(len(frames))[:, None] + np.arange(-context, context + 1)
    neighbours = np.clip(neighbours, first[:, None], last[:, None])
    return frames.take(neighbours, axis=0).reshape(len(frames), (2 * context + 1) * frames.shape[1])


def delta_matrix(dim: int) -> np.ndarray:
    """(3 * dim, 9 * dim): Kaldi's deltas and delta-deltas as a projection of nine spliced frames."""
    slope = np.arange(-2, 3) / 10
    taps = np.stack([np.eye(9)[4], np.pad(slope, 2), np.convolve(slope, slope)])
    return np.kron(taps, np.eye(dim)).astype(np.float32)
