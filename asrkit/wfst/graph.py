"""The graph that the search runs on: HCLG, with HMM states expanded directly on CLG's arrays."""

from typing import NamedTuple

import numpy as np

from asrkit.wfst.fst import Fst

JUNCTION = -1
LEVELS = 256  # a run of junctions is as long as the back-offs of a language model, so far shorter


class Graph(NamedTuple):
    """Entering a node consumes a frame and adds the score of its label, unless the node is a junction.

    A node's arcs are sorted by cost. The last node is the only final one.
    """

    labels: np.ndarray  # (nodes,) score columns, or JUNCTION
    levels: np.ndarray  # (nodes,) 0 if a node consumes a frame; an arc between junctions goes up in level
    first_arcs: np.ndarray  # (nodes + 1,)
    targets: np.ndarray  # (arcs,)
    words: np.ndarray  # (arcs,) 0 for none
    costs: np.ndarray  # (arcs,)
    starts: np.ndarray  # junctions where a search may begin

    def relabelled(self, labels: np.ndarray) -> "Graph":
        """With `labels[n]` in place of label n."""
        return self._replace(labels=np.append(labels, JUNCTION).astype(np.int32)[self.labels])

    def tracing_labels(self) -> "Graph":
        """With 1 + its target's label as the word of each arc into a new node: the words are an alignment."""
        sources = np.repeat(np.arange(len(self.labels)), np.diff(self.first_arcs))
        return self._replace(words=np.where(sources == self.targets, 0, self.labels[self.targets] + 1).astype(np.int32))

    def is_consistent(self, label_count: int, word_count: int) -> bool:
        """The search checks no index, so a graph from a file must pass this first."""
        nodes, arcs = len(self.labels), len(self.targets)
        kinds = [np.float32 if array is self.costs else np.int32 for array in self]
        sizes = (nodes, nodes, nodes + 1, arcs, arcs, arcs, 1)
        if any(array.dtype != kind or array.shape != (size,) for array, kind, size in zip(self, kinds, sizes)):
            return False
        limits = [(self.labels + 1, label_count + 1), (self.levels, LEVELS), (self.first_arcs, arcs + 1)]
        limits += [(self.targets, nodes), (self.words, word_count), (self.starts, nodes)]
        in_range = all(((values >= 0) & (values < limit)).all() for values, limit in limits)
        return in_range and bool(((self.levels == 0) == (self.labels != JUNCTION)).all())


def expand_hmms(fst: Fst, state_labels: np.ndarray, starts: np.ndarray) -> Graph:
    """Replace each arc with input n > 0 by a left-to-right HMM whose states are labelled `state_labels[n - 1]`.

    HMMs that leave one state share their first nodes for as long as the labels agree, and a shared node
    carries the least cost behind it, so the beam sees the language model as early as it can. Staying in an
    HMM state and leaving it cost the same.
    """
    junctions = len(fst.final_costs)
    phones, epsilons = fst.arcs[fst.arcs["input"] > 0], fst.arcs[fst.arcs["input"] == 0]
    arcs = [(epsilons["source"], epsilons["target"], epsilons["output"], epsilons["cost"])]
    labels = [np.full(junctions, JUNCTION)]
    node_count, label_count = junctions, int(state_labels.max()) + 1
    parents, paid = phones["source"].astype(np.int64), np.zeros(len(phones), np.float32)
    for column in state_labels.T:
        keys, first, nodes = np.unique(
            parents * label_count + column[phones["input"] - 1], return_index=True, return_inverse=True
        )
        least = np.full(len(keys), np.inf, np.float32)
        np.minimum.at(least, nodes, phones["cost"])
        new, nothing = node_count + np.arange(len(keys)), np.zeros(len(keys), np.int32)
        arcs += [(new, new, nothing, nothing), (parents[first], new, nothing, least - paid[first])]
        labels.append(keys % label_count)
        parents, paid, node_count = new[nodes], least[nodes], node_count + len(keys)
    arcs.append((parents, phones["target"], phones["output"], phones["cost"] - paid))
    finals = np.flatnonzero(np.isfinite(fst.final_costs))
    arcs.append((finals, np.full(len(finals), node_count), np.zeros(len(finals)), fst.final_costs[finals]))

    node_labels = np.concatenate([*labels, [JUNCTION]]).astype(np.int32)
    kinds = (np.int32, np.int32, np.int32, np.float32)
    sources, targets, words, costs = (
        np.concatenate(parts, dtype=kind, casting="unsafe") for parts, kind in zip(zip(*arcs), kinds)
    )
    order = np.lexsort((costs, sources))
    first_arcs = np.append(0, np.cumsum(np.bincount(sources, minlength=len(node_labels)))).astype(np.int32)
    levels = _levels(node_labels == JUNCTION, sources, targets)
    return Graph(node_labels, levels, first_arcs, targets[order], words[order], costs[order], starts.astype(np.int32))


def _levels(is_junction: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    between = is_junction[sources] & is_junction[targets]
    sources, targets = sources[between], targets[between]
    levels = is_junction.astype(np.int32)
    while (too_low := levels[targets] <= levels[sources]).any():
        np.maximum.at(levels, targets[too_low], levels[sources[too_low]] + 1)
    return levels
