"""The Viterbi beam search, which both decodes and aligns."""

from typing import NamedTuple

import numpy as np

from asrkit.core.jit import inner_kernel, kernel
from asrkit.wfst.graph import LEVELS, Graph

# A lattice is an array of links, each pointing back in time; link 0 is the start and the last is the end.
# A link is made where a path outputs a word, or where two paths meet and the loser, its `rival`, is close.
# Costs are totals from the start along the best path; the rival's are larger by the `extra` fields.
LINK = np.dtype(
    [
        ("previous", "i4"),
        ("rival", "i4"),
        ("word", "i4"),
        ("frame", "i4"),
        ("cost", "f8"),
        ("graph_cost", "f8"),
        ("extra_cost", "f4"),
        ("extra_graph_cost", "f4"),
    ],
    align=True,
)
_TOKEN = np.dtype([("cost", "f8"), ("graph_cost", "f8"), ("node", "i4"), ("link", "i4"), ("next", "i4")], align=True)
_NONE = -1
_SAME_COST = 1e-3  # a rival with the same words and graph cost loses under any weights
_LINKS_BEFORE_PRUNING = 1 << 17
_MOST_LINKS_A_FRAME = 1 << 21
_HISTOGRAM_BINS = 128


class Beam(NamedTuple):
    """Costs are graph costs, plus `word_penalty` a word, minus `acoustic_scale` times the scores."""

    acoustic_scale: float
    width: float
    max_active: int = 1 << 30
    lattice_width: float = 0.0  # 0 keeps the best path alone
    word_penalty: float = 0.0


class Mixtures(NamedTuple):
    """Scores that are computed only where the beam reaches.

    Label n scores logsumexp(weights[rows] @ frame + biases[rows]) over rows offsets[n] to offsets[n + 1].
    """

    offsets: np.ndarray
    weights: np.ndarray
    biases: np.ndarray


# In place of mixtures: the frames are themselves a matrix of scores, one column a label.
GIVEN = Mixtures(np.zeros(1, np.int32), np.zeros((0, 0), np.float32), np.zeros(0, np.float32))


def decode(graph: Graph, frames: np.ndarray, beam: Beam, mixtures: Mixtures = GIVEN) -> np.ndarray:
    """The lattice of one utterance. If no path reaches the graph's end, it ends in the best one left."""
    return _search(graph, graph.starts[0], _as_float32(frames), mixtures, *_typed(beam))[0]


def align(
    graph: Graph, frames: np.ndarray, bounds: np.ndarray, beam: Beam, mixtures: Mixtures = GIVEN
) -> tuple[np.ndarray, np.ndarray]:
    """Align utterance n, `frames[bounds[n]:bounds[n + 1]]`, from `graph.starts[n]`.

    Returns for each frame the last word output, less one, and whether it was output on that frame. Where no
    path gets through, even with the beam widened twice, the former is -1.
    """
    return _align(graph, _as_float32(frames), bounds.astype(np.int64), mixtures, *_typed(beam))


def _as_float32(frames: np.ndarray) -> np.ndarray:
    return np.require(frames, np.float32, ["C", "W"])  # any other kind of array would compile again


def _typed(beam: Beam) -> tuple[float, float, int, float, float]:
    scale, width, max_active, lattice_width, penalty = beam
    return float(scale), float(width), int(max_active), float(lattice_width), float(penalty)


@kernel
def _align(
    graph: Graph,
    frames: np.ndarray,
    bounds: np.ndarray,
    mixtures: Mixtures,
    scale: float,
    width: float,
    max_active: int,
    lattice_width: float,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray]:
    labels = np.empty(len(frames), np.int32)
    entered = np.zeros(len(frames), np.bool_)
    for index, start in enumerate(graph.starts):
        first, end = bounds[index], bounds[index + 1]
        labels[first:end] = -1
        for widened in (width, 4 * width, 64 * width):
            links, finished = _search(
                graph, start, frames[first:end], mixtures, scale, widened, max_active, lattice_width, penalty
            )
            if finished:
                for link in range(1, len(links) - 1):
                    labels[first + links[link].frame : first + links[link + 1].frame] = links[link].word - 1
                    entered[first + links[link].frame] = True
                break
    return labels, entered


@kernel
def _search(
    graph: Graph,
    start: int,
    frames: np.ndarray,
    mixtures: Mixtures,
    scale: float,
    width: float,
    max_active: int,
    lattice_width: float,
    penalty: float,
) -> tuple[np.ndarray, bool]:
    """The lattice, and whether it reaches the graph's end."""
    nodes = len(graph.labels)
    # This frame's tokens and the last frame's take turns in the two halves. Untouched memory is free, and
    # `slots` needs no clearing: an entry counts only if the token that it names points back at it.
    tokens = np.empty(2 * nodes, _TOKEN)
    slots = np.empty(nodes, np.int32)
    queues = np.full(LEVELS, _NONE, np.int32)  # heads of lists of tokens to expand, by level
    headroom = min(2 * len(graph.targets), _MOST_LINKS_A_FRAME) + 2
    links = np.empty(_LINKS_BEFORE_PRUNING + headroom, LINK)
    scores = np.empty((len(mixtures.offsets), 4), np.float32)
    scored_from = np.full(len(mixtures.offsets), -4, np.int32)
    scratch = np.empty((len(mixtures.biases), 4), np.float32)

    count = _add_link(links, np.int64(0), np.int32(_NONE), np.int32(0), np.int64(0), 0.0, 0.0)
    tokens[0].cost, tokens[0].graph_cost, tokens[0].node, tokens[0].link, tokens[0].next = (0, 0, start, 0, _NONE)
    slots[start] = queues[graph.levels[start]] = 0
    base, top, best, cutoff = np.int64(0), np.int64(1), np.int64(0), np.inf
    for frame in range(len(frames) + 1):
        if frame == len(frames):
            cutoff = np.inf
        top, count = _expand(
            graph, tokens, slots, queues, base, top, links, count, frame, cutoff, lattice_width, penalty
        )
        if frame == len(frames):
            break

        least, active = np.inf, 0
        for index in range(base, top):
            label = graph.labels[tokens[index].node]
            if label < 0:
                tokens[index].cost = np.inf
                continue
            if len(mixtures.biases) == 0:
                tokens[index].cost -= scale * frames[frame, label]
            else:
                if frame >= scored_from[label] + 4:
                    _score_four_frames(mixtures, label, frames, frame, scores, scratch)
                    scored_from[label] = frame
                tokens[index].cost -= scale * scores[label, frame - scored_from[label]]
            active += 1
            if tokens[index].cost < least:
                least, best = tokens[index].cost, index
        if least == np.inf:
            return links[:1].copy(), False
        cutoff = least + (width if active <= max_active else _narrowed(tokens[base:top], least, width, max_active))
        for index in range(base, top):
            if tokens[index].cost <= cutoff and tokens[index].cost < np.inf:
                tokens[index].next, queues[0] = queues[0], index
        if count + headroom > len(links):
            count = _prune(links, count, tokens, queues[0], lattice_width)
            if 2 * count + headroom > len(links):
                links = np.concatenate((links, links))
        base = top = nodes - base

    end = slots[nodes - 1]
    finished = base <= end < top and tokens[end].node == nodes - 1
    last = np.int32(end if finished else best)
    tokens[last].next = _NONE
    count = _prune(links, count, tokens, last, lattice_width)
    # Field first: numba frees an array at the last use of its name, even while one of its records is being read.
    link, cost, graph_cost = tokens["link"][last], tokens["cost"][last], tokens["graph_cost"][last]
    count = _add_link(links, count, link, np.int32(0), len(frames), cost, graph_cost)
    return links[:count].copy(), finished


@inner_kernel
def _expand(
    graph: Graph,
    tokens: np.ndarray,
    slots: np.ndarray,
    queues: np.ndarray,
    base: int,
    top: int,
    links: np.ndarray,
    count: int,
    frame: int,
    cutoff: float,
    lattice_width: float,
    penalty: float,
) -> tuple[int, int]:
    """Follow the queued tokens' arcs, on through junctions, into `tokens[base:top]`. Returns top and count."""
    level, highest = 0, len(queues) - 1 if frame == 0 else 0
    while level <= highest:
        index = queues[level]
        if index == _NONE:
            level += 1
            continue
        source = tokens[index]
        queues[level] = source.next
        for arc in range(graph.first_arcs[source.node], graph.first_arcs[source.node + 1]):
            if source.cost + graph.costs[arc] > cutoff or count + 3 > len(links):
                break
            node, word = graph.targets[arc], graph.words[arc]
            step = graph.costs[arc] + (penalty if word else 0.0)
            cost, graph_cost, link = source.cost + step, source.graph_cost + step, source.link
            if not (base <= slots[node] < top and tokens[slots[node]].node == node):
                slots[node], tokens[top].node, tokens[top].cost = top, node, np.inf
                junction_level = graph.levels[node]
                if junction_level:
                    tokens[top].next, queues[junction_level] = queues[junction_level], top
                    highest = max(highest, junction_level)
                top += 1
            target = tokens[slots[node]]
            gap, graph_gap = cost - target.cost, graph_cost - target.graph_cost
            if gap >= lattice_width:
                continue
            if word:
                _add_link(links, count, source.link, word, frame, cost, graph_cost)
                link = np.int32(count)
                count += 1
            loser = target.link if gap < 0 else link
            if gap < 0:
                target.cost, target.graph_cost, target.link = cost, graph_cost, link
            if abs(gap) < lattice_width and (loser != target.link or abs(graph_gap) > _SAME_COST):
                _add_link(links, count, target.link, np.int32(0), frame, target.cost, target.graph_cost)
                links[count].rival, links[count].extra_cost = loser, abs(gap)
                links[count].extra_graph_cost = -graph_gap if gap < 0 else graph_gap
                target.link = count
                count += 1
    return top, count


@inner_kernel
def _add_link(
    links: np.ndarray, count: int, previous: int, word: int, frame: int, cost: float, graph_cost: float
) -> int:
    link = links[count]
    link.previous, link.rival, link.word, link.frame = previous, _NONE, word, frame
    link.cost, link.graph_cost = cost, graph_cost
    return count + 1


@inner_kernel
def _narrowed(tokens: np.ndarray, least: float, width: float, max_active: int) -> float:
    """The width within which about `max_active` tokens lie."""
    histogram = np.zeros(_HISTOGRAM_BINS, np.int64)
    for token in tokens:
        if token.cost - least < width:
            histogram[min(int((token.cost - least) / width * _HISTOGRAM_BINS), _HISTOGRAM_BINS - 1)] += 1
    for index in range(_HISTOGRAM_BINS):
        max_active -= histogram[index]
        if max_active <= 0:
            return width * (index + 1) / _HISTOGRAM_BINS
    return width


@inner_kernel
def _prune(links: np.ndarray, count: int, tokens: np.ndarray, queue: int, lattice_width: float) -> int:
    """Keep, in place, the links on paths within `lattice_width` of the best into some queued token."""
    slack = np.full(count, np.inf, np.float32)
    index = queue
    while index != _NONE:
        slack[tokens[index].link], index = 0, tokens[index].next
    for index in range(count - 1, 0, -1):
        link = links[index]
        if slack[index] < np.inf:
            slack[link.previous] = min(slack[link.previous], slack[index])
            if link.rival != _NONE and slack[index] + link.extra_cost < lattice_width:
                slack[link.rival] = min(slack[link.rival], slack[index] + link.extra_cost)
            else:
                link.rival = _NONE

    moved_to, kept = np.zeros(count, np.int32), 1
    for index in range(1, count):
        link = links[index]
        if slack[index] == np.inf:
            continue
        link.previous = moved_to[link.previous]
        if link.rival != _NONE:
            link.rival = moved_to[link.rival]
            if link.rival == link.previous and abs(link.extra_graph_cost) <= _SAME_COST:
                link.rival = _NONE
        if link.word == 0 and link.rival == _NONE:
            moved_to[index] = link.previous
        else:
            links[kept], moved_to[index] = link, kept
            kept += 1
    while queue != _NONE:
        tokens[queue].link, queue = moved_to[tokens[queue].link], tokens[queue].next
    return kept


@inner_kernel
def _score_four_frames(
    mixtures: Mixtures, label: int, frames: np.ndarray, frame: int, scores: np.ndarray, scratch: np.ndarray
) -> None:
    """A label stays in the beam for a while, and four frames cost little more than one."""
    offsets, weights, biases = mixtures
    last = len(frames) - 1
    second, third, fourth = min(frame + 1, last), min(frame + 2, last), min(frame + 3, last)
    first, size = offsets[label], offsets[label + 1] - offsets[label]
    for row in range(size):
        a = b = c = d = np.float32(0)
        for column in range(frames.shape[1]):
            weight = weights[first + row, column]
            a += weight * frames[frame, column]
            b += weight * frames[second, column]
            c += weight * frames[third, column]
            d += weight * frames[fourth, column]
        bias = biases[first + row]
        scratch[row, 0], scratch[row, 1], scratch[row, 2], scratch[row, 3] = (a + bias, b + bias, c + bias, d + bias)
    for column in range(4):
        top = scratch[0, column]
        for row in range(1, size):
            top = max(top, scratch[row, column])
        total = np.float32(0)
        for row in range(size):
            if scratch[row, column] > top - np.float32(8):
                total += np.exp(scratch[row, column] - top)
        scores[label, column] = top + np.log(total)
