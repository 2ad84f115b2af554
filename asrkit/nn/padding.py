"""Keeping a batch's padding away from an utterance's own frames."""

import numpy as np
import torch
from torch import Tensor, nn

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch, frames): true on an utterance's own frames."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def unpadded(matrices: Tensor, lengths: Tensor) -> list[np.ndarray]:
    """(batch, frames, size) to each utterance's own frames."""
    return [matrix[:length].copy() for matrix, length in zip(matrices.float().cpu().numpy(), lengths.tolist())]


class Reversal:
    """Turns each utterance of (frames, batch, size) back to front, so that padding still comes last.

    A recurrent layer's backward direction runs forward on that. Packing the batch would do the same, but leaves the
    fused CPU kernels unused.
    """

    def __init__(self, lengths: Tensor, frames: int) -> None:
        times, batch = torch.arange(frames, device=lengths.device), len(lengths)
        sources = torch.where(frame_mask(lengths, frames), lengths[:, None] - 1 - times, times).T
        self._order = (sources * batch + torch.arange(batch, device=lengths.device)).flatten()

    def __call__(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self._order).view(values.shape)
