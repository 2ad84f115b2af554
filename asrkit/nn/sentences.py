"""The objectives of networks that predict tokens. `edge` is the token that both starts and ends a sentence."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.padding import frame_mask
from asrkit.nn.state import State

Labels = Sequence[Sequence[int]]
_IGNORED = -100


def padded(labels: Labels, filler: int, device: torch.device) -> Tensor:
    """(sentences, the longest length or 1)."""
    width = max(1, *map(len, labels))
    return torch.tensor([[*own, *[filler] * (width - len(own))] for own in labels], device=device)


def sentence_losses(network: nn.Module, labels: Labels, edge: int, state: State, smoothing: float = 0.0) -> Tensor:
    """(sentences,): the cost of predicting each token, and the end, from those before it."""
    device = next(network.parameters()).device
    logits = network(padded([[edge, *own] for own in labels], edge, device), state)
    return _losses(logits, padded([[*own, edge] for own in labels], _IGNORED, device), smoothing)


def masked_losses(
    network: nn.Module, labels: Labels, mask_token: int, state: State, smoothing: float, random: torch.Generator | None
) -> Tensor:
    """(sentences,): the cost of restoring masked tokens. From one to all of a sentence's are masked."""
    tokens, lengths = padded(labels, 0, torch.device("cpu")), torch.tensor([len(own) for own in labels])
    own = frame_mask(lengths, tokens.shape[1])
    ranks = torch.rand(tokens.shape, generator=random).where(own, 2).argsort(dim=1).argsort(dim=1)
    masked = own & (ranks <= torch.rand(len(labels), 1, generator=random) * lengths[:, None])
    visible, device = frame_mask(lengths.clamp(min=1), tokens.shape[1]), state.memory.device
    logits = network(tokens.masked_fill(masked, mask_token).to(device), state, visible.to(device))
    return _losses(logits, tokens.where(masked, _IGNORED).to(device), smoothing)


def _losses(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    each = functional.cross_entropy(
        logits.flatten(0, 1), targets.flatten(), reduction="none", label_smoothing=smoothing
    )
    return each.view_as(targets).sum(dim=1)
