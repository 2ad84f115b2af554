"""Beam search, a token at a time, over weighted scorers (Watanabe et al., 2017), for many utterances at once.

Pruning and stopping are ESPnet's, so that its models give its hypotheses.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import torch

Ranked = list[tuple[list[int], float]]  # token sequences and their scores, best first
_PRE_BEAM_RATIO = 1.5
_END_MARGIN = 10.0
_END_LENGTHS = 3
_MIN_RATIO_STEP = 0.1


class Scorer(Protocol):
    """Scores the next token of each hypothesis. It starts with one empty hypothesis an utterance."""

    partial: bool  # it is costly by the token, and is asked only for candidates
    may_rise: bool  # some of its scores are above zero

    def score(self, candidates: np.ndarray | None) -> torch.Tensor:
        """(utterances, hypotheses, tokens); if partial, the shape of `candidates`."""

    def advance(self, utterances: np.ndarray, parents: np.ndarray, tokens: np.ndarray) -> None:
        """Keep `utterances`. Their hypotheses are now their `parents` plus `tokens`, both (utterances, hypotheses)."""


class JointBeam(NamedTuple):
    size: int
    vocabulary: int  # the last token is <sos/eos>
    nbest: int = 1
    max_ratio: float = 0.0  # tokens a frame. Below zero, a count; at zero, one a frame, and the end is detected
    min_ratio: float = 0.0  # the same for the fewest tokens
    pre_beam: bool = True  # whether the full scorers choose candidates for the partial ones
    always_end: bool = True  # whether <eos> is a candidate even if they did not choose it


Weighted = Sequence[tuple[float, Scorer]]


def joint_search(scorers_for: Callable[[list[int]], Weighted], frames: Sequence[int], beam: JointBeam) -> list[Ranked]:
    """`scorers_for` makes fresh scorers for some of the utterances. A list is empty if no hypothesis could end."""
    results: list[Ranked] = [[] for _ in frames]
    while rows := [row for row, ranked in enumerate(results) if not ranked]:
        for row, ranked in zip(rows, _search(scorers_for(rows), np.array(frames)[rows], beam)):
            results[row] = ranked
        if beam.min_ratio < _MIN_RATIO_STEP:
            break
        beam = beam._replace(min_ratio=beam.min_ratio - _MIN_RATIO_STEP)
    return results


def without_special(ranked: Ranked, edge: int) -> Ranked:
    """Without the blank, <sos/eos> and the mask."""
    return [([token for token in tokens if 0 < token < edge], score) for tokens, score in ranked]


class _Ended:
    """One utterance's finished hypotheses."""

    def __init__(self, nbest: int) -> None:
        self.nbest = nbest
        self.ranked: Ranked = []
        self._best_by_step: dict[int, float] = {}

    def add(self, step: int, tokens: np.ndarray, score: float) -> None:
        """A step's hypotheses come best first."""
        self._best_by_step.setdefault(step, score)
        if score > self.bar:
            self.ranked = sorted([*self.ranked, (tokens.tolist(), score)], key=lambda pair: -pair[1])[: self.nbest]

    @property
    def bar(self) -> float:
        return self.ranked[-1][1] if len(self.ranked) == self.nbest else -np.inf

    def is_past_its_end(self, step: int) -> bool:
        """Whether the last few lengths all ended far below the best. ESPnet counts <sos> and <eos>, so it lags two."""
        recent = (self._best_by_step.get(step - 2 - back, np.inf) for back in range(_END_LENGTHS))
        return bool(self.ranked) and max(recent) < self.ranked[0][1] - _END_MARGIN


def _search(scorers: Weighted, frames: np.ndarray, beam: JointBeam) -> list[Ranked]:
    edge, ended = beam.vocabulary - 1, [_Ended(beam.nbest) for _ in frames]
    longest = np.maximum(_lengths(beam.max_ratio or 1, frames), 1)
    shortest = _lengths(beam.min_ratio, frames)
    may_rise = any(scorer.may_rise for _, scorer in scorers)
    active, scores, history = np.arange(len(frames)), np.zeros((len(frames), 1)), np.zeros((len(frames), 1, 0), int)
    for step in count():
        parents, tokens, scores = _best_extensions(scorers, scores, beam)
        history = np.concatenate([history[np.arange(len(active))[:, None], parents], tokens[:, :, None]], axis=2)
        ends = (tokens == edge) | (step == longest[active] - 1)[:, None]  # an end that is forced is not scored
        for row, place in np.argwhere(ends & np.isfinite(scores) & (step >= shortest[active])[:, None]).tolist():
            ended[active[row]].add(step, history[row, place], float(scores[row, place]))
        scores[ends] = -np.inf
        # Where scores only fall, a hypothesis below the n-best will never enter it.
        going_on = np.flatnonzero(
            [
                best > (-np.inf if may_rise else own.bar) and not (beam.max_ratio == 0 and own.is_past_its_end(step))
                for best, own in zip(scores.max(axis=1).tolist(), (ended[index] for index in active))
            ]
        )
        if not len(going_on):
            break
        active, scores, history = active[going_on], scores[going_on], history[going_on]
        for _, scorer in scorers:
            scorer.advance(going_on, parents[going_on], tokens[going_on])
    return [without_special(own.ranked, edge) for own in ended]


def _best_extensions(scorers: Weighted, scores: np.ndarray, beam: JointBeam) -> tuple[np.ndarray, ...]:
    """Their parents, tokens and scores: each (utterances, at most the beam's size), best first."""
    full = [weight * scorer.score(None) for weight, scorer in scorers if not scorer.partial]
    gains = sum(full[1:], full[0]) if full else torch.zeros(*scores.shape, beam.vocabulary)
    candidates = torch.arange(beam.vocabulary).expand(gains.shape)
    if full and beam.pre_beam and (size := int(_PRE_BEAM_RATIO * beam.size)) < beam.vocabulary:
        end_gains, (gains, candidates) = gains[:, :, -1:], gains.topk(size, sorted=False)
        if beam.always_end:
            chosen = (candidates == beam.vocabulary - 1).any(dim=2, keepdim=True)
            gains = torch.cat([gains, end_gains.masked_fill(chosen, -np.inf)], dim=2)
            candidates = torch.nn.functional.pad(candidates, (0, 1), value=beam.vocabulary - 1)
    tokens = candidates.contiguous().cpu().numpy()
    totals = gains.cpu().double() + torch.from_numpy(scores)[:, :, None]
    for weight, scorer in scorers:
        if scorer.partial:
            totals.add_(scorer.score(tokens), alpha=weight)
    best = totals.nan_to_num_(-np.inf, -np.inf, -np.inf).flatten(1).topk(min(beam.size, totals[0].numel()))
    places = best.indices.numpy()
    chosen_tokens = np.take_along_axis(tokens.reshape(len(tokens), -1), places, axis=1)
    return places // tokens.shape[2], chosen_tokens, best.values.numpy()


def _lengths(ratio: float, frames: np.ndarray) -> np.ndarray:
    return np.full(len(frames), -int(ratio)) if ratio < 0 else (ratio * frames).astype(int)
