"""CTC's probability that the transcript begins with a hypothesis, as a scorer of the joint search.

A hypothesis keeps, for each count of frames, the probability of having emitted just it, ending in a blank or not.
These are divided by its prefix probability. They then need no logarithms, and a token's score is a dot product.
"""

import numpy as np
import torch

from asrkit.core.jit import kernel

_LEAST_LOG_POSTERIOR = -87.0  # float32 holds nothing less probable
_BLANK, _EITHER = 0, 1


class CtcPrefixScorer:
    partial, may_rise = True, False

    def __init__(self, log_posteriors: torch.Tensor, lengths: torch.Tensor) -> None:
        """`log_posteriors` is (utterances, frames, tokens), where the last token is <sos/eos>."""
        by_token = log_posteriors.mT.float().clamp(min=_LEAST_LOG_POSTERIOR).exp_()
        self._posteriors, self._lengths = by_token.contiguous().cpu().numpy(), lengths.cpu().numpy()
        count, _, frames = self._posteriors.shape
        self._utterances, self._last = np.arange(count), np.zeros((count, 1), np.int64)
        self._forward = np.ones((count, 1, 2, frames + 1))
        self._forward[:, 0, :, 1:] = self._posteriors[:, :1].cumprod(axis=2, dtype=np.float64)

    def score(self, candidates: np.ndarray | None) -> torch.Tensor:
        assert candidates is not None
        gains = _gains(self._posteriors, self._lengths, self._utterances, self._forward, self._last, candidates)
        return torch.from_numpy(gains).log_()

    def advance(self, utterances: np.ndarray, parents: np.ndarray, tokens: np.ndarray) -> None:
        self._utterances = self._utterances[utterances]
        repeats = self._last[utterances[:, None], parents] == tokens
        entering = self._forward[utterances[:, None], parents, np.where(repeats, _BLANK, _EITHER)]
        self._forward = _extend(self._posteriors, self._lengths, self._utterances, entering, tokens)
        self._last = tokens


@kernel
def _gains(
    posteriors: np.ndarray,
    lengths: np.ndarray,
    utterances: np.ndarray,
    forward: np.ndarray,
    last: np.ndarray,
    candidates: np.ndarray,
) -> np.ndarray:
    gains = np.zeros(candidates.shape)
    for row, utterance in enumerate(utterances):
        frames = lengths[utterance]
        for place in range(candidates.shape[1]):
            for index, token in enumerate(candidates[row, place]):
                if token == posteriors.shape[1] - 1:
                    gains[row, place, index] = forward[row, place, _EITHER, frames]
                elif token:
                    entering = forward[row, place, _BLANK if token == last[row, place] else _EITHER]
                    emitting, total = posteriors[utterance, token], 0.0
                    for time in range(frames):
                        total += entering[time] * emitting[time]
                    gains[row, place, index] = total
    return gains


@kernel
def _extend(
    posteriors: np.ndarray, lengths: np.ndarray, utterances: np.ndarray, entering: np.ndarray, tokens: np.ndarray
) -> np.ndarray:
    """`entering` is the parent's probability, by count of frames, of being where the new token may start."""
    forward = np.zeros((*tokens.shape, 2, entering.shape[2]))
    for row, utterance in enumerate(utterances):
        for place, token in enumerate(tokens[row]):
            own, before = forward[row, place], entering[row, place]
            emitting, blanks = posteriors[utterance, token], posteriors[utterance, 0]
            prefix = 0.0
            for time in range(lengths[utterance]):
                prefix += before[time] * emitting[time]
            scale, blank, nonblank = 1 / max(prefix, 1e-300), 0.0, 0.0
            for time in range(lengths[utterance]):
                blank, nonblank = (blank + nonblank) * blanks[time], (nonblank + before[time] * scale) * emitting[time]
                own[_BLANK, time + 1], own[_EITHER, time + 1] = blank, blank + nonblank
    return forward
