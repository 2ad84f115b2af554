"""Choosing an HMM system's LM weight and word penalty with few decodings of dev.

Rescoring lattices gives the errors at every point, but it flatters points far from the weights that made the lattices:
the paths that would win there were pruned. So the point that looks best is decoded too, and gives lattices of its own.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from asrkit.scoring.scorer import Counts
from asrkit.scoring.tuning import Grid, Point

_MOST_CHECKS = 3
_PENALTY_STEP = 0.2  # one unit of penalty changes about as much as this of the LM weight's logarithm


class Weights(NamedTuple):
    lm_weight: float
    penalty: float = 0.0

    @classmethod
    def at(cls, point: Point) -> "Weights":
        return cls(point["lm_weight"], point["penalty"])

    def distance(self, point: Point) -> float:
        return abs(math.log(point["lm_weight"] / self.lm_weight)) + _PENALTY_STEP * abs(point["penalty"] - self.penalty)


class LatticeTuning:
    """`counts` are each point's errors, from the lattices that were made nearest to it."""

    def __init__(self, grid: Grid, usual: Weights, measure: Callable[[Weights, Sequence[Point]], list[Counts]]) -> None:
        """`measure` decodes dev with some weights, and rescores for the points."""
        self._grid, self._measure = grid, measure
        self.counts, self._distances = measure(usual, grid.points), list(map(usual.distance, grid.points))
        self.best, self.is_checked = grid.steadiest(self.counts), False

    @property
    def errors(self) -> int:
        return self.counts[self.best].errors

    def check(self) -> None:
        """Move `best` to a point whose errors are those of a real decoding."""
        self.is_checked = True
        for _ in range(_MOST_CHECKS):
            promised = self.errors
            self._decode_at(self._grid.points[self.best])
            if self.errors <= promised:
                return
            self.best = self._grid.steadiest(self.counts)
        decoded = (index for index, distance in enumerate(self._distances) if not distance)
        self.best = min(decoded, key=lambda index: self.counts[index].errors)

    def _decode_at(self, point: Point) -> None:
        weights, points = Weights.at(point), self._grid.points
        nearer = [
            index
            for index, other in enumerate(points)
            if weights.distance(other) < self._distances[index] and other | weights._asdict() == point
        ]
        for index, counts in zip(nearer, self._measure(weights, [points[index] for index in nearer]) if nearer else ()):
            self.counts[index], self._distances[index] = counts, weights.distance(points[index])
