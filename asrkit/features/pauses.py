"""Cutting a long recording at its pauses, a minute at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LONGEST_SECONDS = 30  # of a piece; a clip that is no longer is left whole

# In frames of 10 ms:
_WINDOW = 6000
_SMOOTHING = 5
_NEIGHBOURHOOD = 300  # on each side, from which the noise floor and the peak are taken
_LONG_PAUSE = 50  # always cut at, and perhaps another speaker follows
_LEAST_PAUSE = 20  # cut at, longest first, while a piece is longer than...
_USUAL_PIECE = 500  # ...this: a model trained on short utterances loses its way in long ones
_MARGIN = 40  # of a pause, kept on each side of the speech

_QUIET_SHARE = 0.3  # of the way from the floor to the peak, in decibels
_MOST_QUIET_DB = 15  # above the floor; so that a soft voice beside a loud one is not taken for a pause


Span = tuple[int, int, bool]  # a piece in frames


class Piece(NamedTuple):
    start: float  # in seconds
    samples: np.ndarray
    goes_on: bool  # from the piece before it, after no more than a breath


def cut_at_pauses(blocks: Iterable[np.ndarray], rate: int) -> Iterator[list[Piece]]:
    """The pieces of each window of the recording. They do not depend on the sizes of `blocks`."""
    hop = max(int(rate) // 100, 1)
    size, held, offset = _WINDOW * hop, np.zeros(0, np.float32), 0

    def pieces(spans: list[Span]) -> list[Piece]:
        found = []
        for start, end, goes_on in spans:
            # Editors and noise gates leave digital silence, which no microphone gives and no model has heard.
            if len(sounding := np.flatnonzero(held[start * hop : end * hop])):
                first, last = (start * hop + int(index) for index in sounding[[0, -1]])
                found.append(Piece((offset + first) / rate, held[first : last + 1], goes_on))
        return found

    for block in blocks:
        held = np.concatenate([held, block]) if len(held) else block
        while len(held) > size:
            *whole, (resume, _, _) = _spans(held[:size], hop, False)
            yield pieces(whole)
            held, offset = held[resume * hop :], offset + resume * hop
    if len(held) >= hop:
        yield pieces(_spans(held, hop, True))


def _spans(samples: np.ndarray, hop: int, is_last: bool) -> list[Span]:
    """The last reaches the end, where the next window may go on with it."""
    level, quiet = _levels(samples[: len(samples) // hop * hop].reshape(-1, hop))
    runs = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2)
    cuts = [(0, 0), (len(level), len(level))]
    for start, end in sorted(runs.tolist(), key=lambda run: run[0] - run[1]):
        at = bisect_left(cuts, (start, end))
        is_wanted = end - start >= _LEAST_PAUSE and cuts[at][0] - cuts[at - 1][1] > _USUAL_PIECE
        if end - start >= _LONG_PAUSE or is_wanted:
            cuts.insert(at, (start, end))
    edges, brief = [0], [False]
    for start, end in cuts[1:-1]:
        follows_speech, precedes_speech = start > 0, end < len(level) or not is_last
        margin = min(_MARGIN, (end - start) // max(follows_speech + precedes_speech, 1))
        edges += [start + margin * follows_speech, end - margin * precedes_speech]
        brief.append(follows_speech and end - start < _LONG_PAUSE)
    spans = zip(edges[::2], [*edges[1::2], len(level) + 1], brief)
    return [
        (first, last, goes_on or first > start)
        for start, end, goes_on in spans
        for first, last in pairwise(_within_limit(level, start, end))
        if not quiet[first:last].all() or last > len(level)
    ]


def _levels(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's level in decibels, and whether it is quiet for its neighbourhood."""
    power = frames.var(axis=1)
    level = 10 * np.log10(_around(power, _SMOOTHING // 2).mean(axis=1) + 1e-12)
    sounding = _around(power, _SMOOTHING // 2 + 1).min(axis=1) > 0
    peak = _around(level, _NEIGHBOURHOOD).max(axis=1)
    floor = _around(np.where(sounding, level, peak), _NEIGHBOURHOOD).min(axis=1)
    return level, (power == 0) | (level < floor + np.minimum(_QUIET_SHARE * (peak - floor), _MOST_QUIET_DB))


def _within_limit(level: np.ndarray, start: int, end: int) -> Iterator[int]:
    """The edges of a span's parts. Speech that never pauses is cut where it is quietest."""
    most = 100 * LONGEST_SECONDS
    yield start
    while end - start > most:
        stretch = level[start + most // 2 : min(start + most, end - most // 10)]
        start += most // 2 + int(_around(stretch, 2 * _SMOOTHING).mean(axis=1).argmin())
        yield start
    yield end


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)
