"""Lattice-free MMI (Povey et al., 2016), with a bigram over pdfs as its graph (Xiong et al., 2016).

The numerator is the same graph, held to the pdfs that the alignment has nearby, so boundaries may move.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from asrkit.core.jit import inner_kernel, kernel
from asrkit.nn.padding import frame_mask

LEAK = 1e-4  # of jumping to any pdf, so that some path always gets through
_LEAST_SCORE = -25.0  # below a frame's best; any lower would bring denormal numbers


class Bigram(NamedTuple):
    """Where a pdf leads when it is left. Staying has weight one too, as in the decoding graph."""

    sources: np.ndarray
    targets: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, alignments: Iterable[np.ndarray], pdfs: int) -> "Bigram":
        pairs = [(own[:-1].astype(np.int64) * pdfs + own[1:])[own[:-1] != own[1:]] for own in alignments]
        keys, counts = np.unique(np.concatenate(pairs), return_counts=True)
        never_left = np.setdiff1d(np.arange(pdfs), keys // pdfs)
        sources, targets = np.divmod(np.append(keys, never_left * (pdfs + 1)), pdfs)
        counts = np.append(counts, np.ones(len(never_left)))
        return cls(sources, targets, (counts / np.bincount(sources, counts)[sources]).astype(np.float32))


def mmi_loss(scores: Tensor, lengths: Tensor, labels: Tensor, graph: Bigram, tolerance: int) -> Tensor:
    """The sum over a batch. A row of `scores` (batch, rows, pdfs) serves the frames of `labels` (batch, rows, frames).

    `tolerance` is in rows.
    """
    batch, rows, _ = scores.shape
    padding = ~frame_mask(lengths, rows)[:, :, None]
    with torch.no_grad():
        times = torch.arange(rows, device=scores.device)[:, None] + torch.arange(-tolerance, tolerance + 1).to(lengths)
        nearby = labels[:, times.clamp(0, rows - 1)].flatten(2)
        # In the padding every pdf scores one. Each is left with the same total weight, so that changes nothing.
        everything = (scores - scores.amax(dim=2, keepdim=True)).float().clamp_(min=_LEAST_SCORE).exp_()
        allowed = torch.zeros_like(everything).scatter_(2, nearby, everything.gather(2, nearby))
        emissions = torch.cat([own.masked_fill_(padding, 1) for own in (everything, allowed)]).permute(1, 2, 0)
        totals, occupancies = _forward_backward(emissions.contiguous().cpu().numpy(), labels.shape[2], graph)
        difference = torch.from_numpy(occupancies[:, :, :batch] - occupancies[:, :, batch:]).to(scores.device)
    linear = (scores * difference.permute(2, 0, 1).masked_fill(padding, 0)).sum()  # has the loss's gradient
    return linear - linear.detach() + float(totals[:batch].sum() - totals[batch:].sum())


@kernel
def _forward_backward(emissions: np.ndarray, repeat: int, graph: Bigram) -> tuple[np.ndarray, np.ndarray]:
    """`emissions` is (rows, pdfs, lanes): utterances lie side by side, so that every loop over them vectorises."""
    rows, pdfs, lanes = emissions.shape
    forward, totals = np.empty((rows * repeat, pdfs, lanes), np.float32), np.zeros(lanes)
    before, sums = np.ones((pdfs, lanes), np.float32), np.empty(lanes, np.float32)
    _normalise(before, sums)
    for time in range(rows * repeat):
        _spread(before, forward[time], graph.sources, graph.targets, graph.probabilities)
        before = forward[time]
        _multiply(before, emissions[time // repeat], before)
        _normalise(before, sums)
        totals += np.log(sums)
    occupancies, backward, both = np.zeros_like(emissions), np.ones_like(before), np.empty_like(before)
    for time in range(rows * repeat - 1, -1, -1):
        _multiply(forward[time], backward, both)
        _normalise(both, sums)
        row, own = occupancies[time // repeat].ravel(), both.ravel()
        for index in range(len(row)):
            row[index] += own[index]
        _multiply(backward, emissions[time // repeat], both)
        _normalise(both, sums)
        _spread(both, backward, graph.targets, graph.sources, graph.probabilities)
    return totals, occupancies


@inner_kernel
def _spread(old: np.ndarray, new: np.ndarray, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    """One step of the graph, from `old`, whose lanes each sum to one."""
    leak, flat_old, flat_new = np.float32(LEAK / len(old)), old.ravel(), new.ravel()
    for index in range(len(flat_old)):
        flat_new[index] = flat_old[index] + leak
    for arc in range(len(weights)):
        source, target, weight = sources[arc], targets[arc], weights[arc]
        for lane in range(old.shape[1]):
            new[target, lane] += weight * old[source, lane]


@inner_kernel
def _multiply(first: np.ndarray, second: np.ndarray, product: np.ndarray) -> None:
    for pdf in range(len(first)):
        for lane in range(first.shape[1]):
            product[pdf, lane] = first[pdf, lane] * second[pdf, lane]


@inner_kernel
def _normalise(values: np.ndarray, sums: np.ndarray) -> None:
    sums[:] = 0
    for pdf in range(len(values)):
        for lane in range(len(sums)):
            sums[lane] += values[pdf, lane]
    scales = np.float32(1) / sums
    for pdf in range(len(values)):
        for lane in range(len(sums)):
            values[pdf, lane] *= scales[lane]
