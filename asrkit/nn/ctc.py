"""The CTC objective. Token 0 is the blank."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor


def min_ctc_frames(labels: Sequence[int]) -> int:
    """Fewest frames that can emit `labels`; a repeated label needs a blank in between."""
    return len(labels) + sum(a == b for a, b in pairwise(labels))


def ctc_loss(log_posteriors: Tensor, lengths: Tensor, labels: Sequence[Sequence[int]]) -> Tensor:
    """The sum over a batch (frames, batch, tokens). Labels that do not fit their frames add nothing."""
    if log_posteriors.device.type == "mps":  # which has no CTC kernel
        log_posteriors = log_posteriors.cpu()
    targets = torch.tensor([label for own in labels for label in own], dtype=torch.long, device=log_posteriors.device)
    sizes = torch.tensor([len(own) for own in labels])
    losses = torch.nn.functional.ctc_loss(
        log_posteriors, targets, lengths.cpu(), sizes, reduction="none", zero_infinity=True
    )
    return losses.sum()
