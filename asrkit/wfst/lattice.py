"""Reading word sequences off a lattice, the array of links that the search returns."""

import heapq
from itertools import pairwise

import numpy as np

from asrkit.core.jit import kernel

Words = tuple[int, ...]


def rescore(lattice: np.ndarray, acoustic_factors: np.ndarray, penalties: np.ndarray) -> list[Words]:
    """The best words for each pair of a factor on the acoustic costs and a further cost a word."""
    return _unpack(*_rescore(lattice, acoustic_factors.astype(np.float64), penalties.astype(np.float64)))


def nbest(lattice: np.ndarray, count: int) -> list[tuple[Words, float]]:
    """Up to `count` different word sequences with their costs, best first."""
    best = float(lattice["cost"][-1])
    if count == 1 and (lattice["rival"] < 0).all():
        return [(tuple(word for word in lattice["word"].tolist() if word), best)]
    words, bounds, extra_costs = _nbest(lattice, count)
    return [(sequence, best + extra) for sequence, extra in zip(_unpack(words, bounds), extra_costs)]


def _unpack(reversed_words: list[int], bounds: list[int]) -> list[Words]:
    return [tuple(reversed_words[start:end][::-1]) for start, end in pairwise(bounds)]


@kernel
def _rescore(lattice: np.ndarray, factors: np.ndarray, penalties: np.ndarray) -> tuple[list[int], list[int]]:
    # The cost of the best path into each link under the new weights, less that of the search's own path.
    gains = np.zeros(len(lattice))
    came_from = np.zeros(len(lattice), np.int32)
    words, bounds = [0], [1]
    for factor, penalty in zip(factors, penalties):
        for index in range(1, len(lattice)):
            link = lattice[index]
            gains[index], came_from[index] = (gains[link.previous] + (penalty if link.word else 0.0), link.previous)
            if link.rival >= 0:
                extra = factor * (link.extra_cost - link.extra_graph_cost) + link.extra_graph_cost
                if gains[link.rival] + extra < gains[index]:
                    gains[index], came_from[index] = gains[link.rival] + extra, link.rival
        index = len(lattice) - 1
        while index > 0:
            if lattice[index].word:
                words.append(lattice[index].word)
            index = came_from[index]
        bounds.append(len(words))
    return words, bounds


@kernel
def _nbest(lattice: np.ndarray, count: int) -> tuple[list[int], list[int], list[float]]:
    """Walk back from the end, cheapest detour first. A link is visited once for each word sequence after it."""
    suffixes = [(0, 0)]  # a tree of word sequences: the first word, and the number of the rest
    numbers = {(0, 0): 0}
    visited = {(-1, 0)}
    detours = [(0.0, len(lattice) - 1, 0)]
    words, bounds, extra_costs = [0], [1], [0.0]
    while detours and len(bounds) <= count:
        extra, index, suffix = heapq.heappop(detours)
        while index >= 0 and (index, suffix) not in visited:
            visited.add((index, suffix))
            link = lattice[index]
            if link.rival >= 0:
                heapq.heappush(detours, (extra + link.extra_cost, np.int64(link.rival), suffix))
            if link.word:
                key = (np.int64(link.word), suffix)
                if key not in numbers:
                    numbers[key] = len(suffixes)
                    suffixes.append(key)
                suffix = numbers[key]
            index = np.int64(link.previous)
        if index < 0:
            start = len(words)
            while suffix:
                word, suffix = suffixes[suffix]
                words.insert(start, word)
            bounds.append(len(words))
            extra_costs.append(extra)
    return words, bounds, extra_costs[1:]
