"""Mask-CTC (Higuchi et al., 2020): greedy CTC, whose doubtful tokens a masked language model then fills in."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from asrkit.nn.padding import frame_mask
from asrkit.nn.sentences import padded
from asrkit.nn.state import State

log = logging.getLogger(__name__)


def masked_greedy(log_posteriors: np.ndarray, threshold: float, mask: int) -> list[int]:
    """Greedy CTC's tokens, with `mask` for those that no frame gives a probability of `threshold`."""
    best = log_posteriors.argmax(axis=1)
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    confidences = np.exp(np.maximum.reduceat(log_posteriors.max(axis=1), starts)).astype(np.float64)
    return np.where(confidences < threshold, mask, best[starts])[best[starts] != 0].tolist()


def fill_masks(
    decoder: torch.nn.Module, state: State, sentences: Sequence[list[int]], iterations: int, names: Sequence[str]
) -> list[list[int]]:
    """Fill the surest masks first, in up to `iterations` passes. The mask is the token after the last of `names`."""
    mask, device = len(names), state.memory.device
    tokens, lengths = padded(sentences, 0, device), torch.tensor([len(own) for own in sentences], device=device)
    masks = (tokens == mask).sum(dim=1)
    passes = masks.clamp(max=iterations) if iterations > 0 else masks
    shares, active = masks // passes.clamp(min=1), torch.arange(len(sentences), device=device)
    _log_pass(0, tokens, lengths, active, names)
    for number in range(1, int(passes.max()) + 1):
        if len(going_on := (passes[active] >= number).nonzero()[:, 0]) < len(active):
            active = active[going_on]
            state.keep_utterances(going_on)
        width = int(lengths[active].max())
        own = tokens[active, :width]
        # Ranked by raw logits, as ESPnet does.
        logits, guesses = decoder(own, state, frame_mask(lengths[active], width)).max(dim=2)
        ranks = logits.where(own == mask, -np.inf).argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        filled = (own == mask) & ((ranks < shares[active, None]) | (passes[active, None] == number))
        tokens[active, :width] = guesses.where(filled, own)
        _log_pass(number, tokens, lengths, active, names)
    return [row[:length] for row, length in zip(tokens.tolist(), lengths.tolist())]


def _log_pass(
    number: int, tokens: torch.Tensor, lengths: torch.Tensor, rows: torch.Tensor, names: Sequence[str]
) -> None:
    if log.isEnabledFor(logging.DEBUG):
        for row in rows.tolist():
            shown = (names[token] if token < len(names) else "_" for token in tokens[row, : lengths[row]].tolist())
            log.debug("Mask-CTC, utterance %d of its batch, pass %d: %s", row + 1, number, " ".join(shown))
