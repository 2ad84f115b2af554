"""The phonetic decision tree, which ties units into pdfs."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asrkit.hmm.units import LEFT, PHONE, POSITION, RIGHT, STATE
from asrkit.wfst.phones import Position

_LEAF = -1
_POSITION_QUESTIONS = (
    *([position] for position in Position),
    [Position.FIRST, Position.ONLY],
    [Position.LAST, Position.ONLY],
)


@dataclass(frozen=True)
class Tree:
    """A node asks whether one column of a unit is in a set. Its children are neighbours, "no" first."""

    roots: np.ndarray  # (phones, states) nodes
    columns: np.ndarray  # (nodes,) the column asked about, or _LEAF
    sets: np.ndarray  # (nodes, values) bool
    children: np.ndarray  # (nodes,) the "no" child; in a leaf, the pdf

    @classmethod
    def monophones(cls, groups: Sequence[Sequence[int]], states: int) -> "Tree":
        """One pdf for each state of each group of phones."""
        phones, nodes = sum(map(len, groups)), len(groups) * states
        roots = np.zeros((phones, states), np.int64)
        for index, group in enumerate(groups):
            roots[list(group)] = index * states + np.arange(states)
        sets = np.zeros((nodes, max(phones, len(Position))), bool)
        return cls(roots, np.full(nodes, _LEAF), sets, np.arange(nodes))

    @property
    def pdf_count(self) -> int:
        return int((self.columns == _LEAF).sum())

    @property
    def states(self) -> int:
        return self.roots.shape[1]

    def pdfs(self, units: np.ndarray) -> np.ndarray:
        nodes = self.roots[units[:, PHONE], units[:, STATE]]
        for _ in range(len(self.columns)):
            asking = np.flatnonzero(self.columns[nodes] != _LEAF)
            if not len(asking):
                break
            at = nodes[asking]
            nodes[asking] = self.children[at] + self.sets[at, units[asking, self.columns[at]]]
        return self.children[nodes].astype(np.int32)


def grow_tree(
    stump: Tree,
    units: np.ndarray,
    statistics: np.ndarray,
    phone_sets: Sequence[Sequence[int]],
    leaves: int,
    least_frames: float,
    least_gain: float,
    by_position: bool,
) -> Tree:
    """Split the leaves of the monophone tree `stump`, best gain in likelihood first.

    `statistics` is (units, 1 + 2 * dim): the count, sums and sums of squares of each of `units`.
    """
    questions = [(column, members) for column in (LEFT, PHONE, RIGHT) for members in phone_sets]
    questions += [(POSITION, members) for members in _POSITION_QUESTIONS if by_position]
    asked = np.array([column for column, _ in questions])
    answers = np.array([np.isin(np.arange(stump.sets.shape[1]), members) for _, members in questions])
    floor = _variance_floor(statistics)
    columns, sets, children = list(stump.columns), list(stump.sets), list(stump.children)
    candidates: list[tuple[float, int, int, np.ndarray, np.ndarray]] = []

    def consider(node: int, rows: np.ndarray) -> None:
        yes = np.take_along_axis(answers, units[rows].T[asked], axis=1)  # (questions, rows)
        own = statistics[rows]
        total, counts = own.sum(axis=0), yes @ own[:, 0]
        allowed = np.flatnonzero(np.minimum(counts, total[0] - counts) >= least_frames)
        if len(allowed):
            part = yes[allowed].astype(np.float64) @ own
            gains = _likelihood(part, floor) + _likelihood(total - part, floor) - _likelihood(total, floor)
            # Of questions that split the seen units alike, the first: rounding must not choose.
            best = allowed[np.argmax(gains > gains.max() - 1e-6)]
            heapq.heappush(candidates, (-gains.max(), node, best, rows[~yes[best]], rows[yes[best]]))

    seen = np.flatnonzero(statistics[:, 0])
    roots = stump.roots[units[seen, PHONE], units[seen, STATE]]
    for root in np.unique(roots):
        consider(root, seen[roots == root])
    for _ in range(leaves - stump.pdf_count):
        if not candidates or -candidates[0][0] < least_gain:
            break
        _, node, question, *sides = heapq.heappop(candidates)
        columns[node], sets[node], children[node] = asked[question], answers[question], len(columns)
        for rows in sides:
            consider(len(columns), rows)
            columns.append(_LEAF)
            sets.append(np.zeros_like(sets[0]))
            children.append(0)
    tree = Tree(stump.roots, np.array(columns), np.array(sets), np.array(children))
    tree.children[tree.columns == _LEAF] = np.arange(tree.pdf_count)
    return tree


def cluster_phones(statistics: np.ndarray) -> list[list[int]]:
    """Sets of phones that sound alike: every cluster met while merging the closest two, largest first.

    `statistics` is (phones, 1 + 2 * dim).
    """
    floor = _variance_floor(statistics)
    seen = np.flatnonzero(statistics[:, 0])
    clusters, pooled = [[int(phone)] for phone in seen], statistics[seen].copy()
    found, own = list(clusters), _likelihood(pooled, floor)
    losses = np.full((len(seen), len(seen)), np.inf)
    alive = np.ones(len(seen), bool)

    def measure(index: int) -> None:
        loss = own[index] + own - _likelihood(pooled[index] + pooled, floor)
        losses[index] = losses[:, index] = np.where(alive, loss, np.inf)
        losses[index, index] = np.inf

    for index in range(len(seen)):
        measure(index)
    for _ in range(len(seen) - 2):
        kept, merged = map(int, np.unravel_index(np.argmin(losses), losses.shape))
        clusters[kept] = clusters[kept] + clusters[merged]
        found.append(clusters[kept])
        pooled[kept] += pooled[merged]
        own[kept] = _likelihood(pooled[kept], floor)
        alive[merged], losses[merged], losses[:, merged] = False, np.inf, np.inf
        measure(kept)
    return found[::-1]


def _variances(statistics: np.ndarray) -> np.ndarray:
    moments, dim = statistics[..., 1:] / statistics[..., :1], statistics.shape[-1] // 2
    return moments[..., dim:] - moments[..., :dim] ** 2


def _variance_floor(statistics: np.ndarray) -> np.ndarray:
    return 0.01 * _variances(statistics.sum(axis=0)) + 1e-9


def _likelihood(statistics: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Of frames under their own Gaussian, less a constant a frame."""
    return -0.5 * statistics[..., 0] * np.log(np.maximum(_variances(statistics), floor)).sum(axis=-1)
