"""Hypotheses of a whole recording, from those of its pieces."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

from asrkit.systems.base import Hypothesis

TimedList = tuple[float, list[Hypothesis]]  # a piece: its start in seconds, and its n-best list
# The score lost, and each piece that is not at its best, with its rank.
Choice = tuple[float, tuple[tuple[int, int], ...]]


def join_pieces(pieces: Sequence[TimedList], nbest: int, frame_seconds: float) -> list[Hypothesis]:
    """Scores add up, so the best sums are the recording's list."""
    choices: list[Choice] = [(0.0, ())]
    for index, (_, ranked) in enumerate(pieces):
        rivals = (_with(choices, index, rank, ranked[0].score - own.score) for rank, own in enumerate(ranked) if rank)
        choices = list(islice(heapq.merge(choices, *rivals), nbest))
    results = []
    for ranks in (dict(changes) for _, changes in choices):
        whole = Hypothesis()
        for index, (start, ranked) in enumerate(pieces):
            _extend(whole, ranked[ranks.get(index, 0)], start, frame_seconds)
        results.append(whole)
    return results


def _with(choices: list[Choice], index: int, rank: int, loss: float) -> Iterator[Choice]:
    return ((lost + loss, (*changes, (index, rank))) for lost, changes in choices)


def _extend(whole: Hypothesis, part: Hypothesis, start: float, frame_seconds: float) -> None:
    whole.words += part.words
    whole.score += part.score
    whole.token_ids += part.token_ids
    whole.token_times += [token.shifted(start) for token in part.token_times]
    whole.word_times += [word.shifted(start) for word in part.word_times]
    whole.offsets += [offset + round(start / frame_seconds) for offset in part.offsets]
