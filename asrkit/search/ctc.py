"""Greedy and prefix beam search over CTC log-posteriors (frames, tokens). Token 0 is the blank."""

from typing import NamedTuple

import numpy as np

from asrkit.core.jit import kernel, lean_kernel
from asrkit.search.word_lm import NOWHERE, ROOT, WordLm

_PREFIX = np.dtype(
    [
        ("blank", "f8"),  # the log-probability of its paths that end in a blank
        ("nonblank", "f8"),
        ("language", "f8"),  # the weighted LM score and bonuses of its whole words
        ("guess", "f8"),  # the same of the word under way, at best
        ("hash", "u8"),
        ("parent_hash", "u8"),
        ("entry", "i4"),  # in the history, where its tokens can be read backwards
        ("token", "i4"),
        ("state", "i4"),
        ("node", "i4"),
    ],
    align=True,
)


class PrefixBeam(NamedTuple):
    """A hypothesis scores log P(tokens) + lm_weight * log P(words) + word_bonus * words."""

    size: int
    lm_weight: float = 0.0
    word_bonus: float = 0.0
    unknown_cost: float = np.inf  # added to the LM's cost of a word outside the lexicon; infinite forbids them
    width: float = 25.0  # prefixes further than this below the best are dropped
    token_width: float = 25.0  # tokens further than this below a frame's best extend no prefix


def greedy(log_posteriors: np.ndarray) -> tuple[list[int], float]:
    """The tokens of the best path, and its log-probability."""
    best = log_posteriors.argmax(axis=1)
    return best[(best != 0) & (np.diff(best, prepend=0) != 0)].tolist(), float(log_posteriors.max(axis=1).sum())


def prefix_beam_search(
    log_posteriors: np.ndarray, lm: WordLm, beam: PrefixBeam, nbest: int
) -> list[tuple[list[int], float]]:
    """Up to `nbest` token sequences and their scores, best first; none if the beam holds no whole sentence."""
    frames = np.require(log_posteriors, np.float32, ["C", "W"])
    scores, entries, history = _search(frames, lm, PrefixBeam(int(beam.size), *map(float, beam[1:])))
    found = []
    for index in np.argsort(-scores, kind="stable")[:nbest]:
        if np.isfinite(scores[index]):
            tokens, entry = [], entries[index]
            while entry:
                entry, token = history[entry].tolist()
                tokens.append(token)
            found.append((tokens[::-1], float(scores[index])))
    return found


def sentence_starts(shape: tuple[int, ...]) -> np.ndarray:
    """Places in the lexicon and language model, for `spell`."""
    return np.zeros(shape, _PREFIX)


def spell(lm: WordLm, unknown_cost: float, places: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places after `tokens`, and the log-probability gained on the way. The last token ends the sentence."""
    places = np.broadcast_to(places, tokens.shape).flatten()
    gains = _spell_each(lm, PrefixBeam(1, 1.0, 0.0, float(unknown_cost)), places, tokens.flatten())
    return places.reshape(tokens.shape), gains.reshape(tokens.shape)


@kernel
def _spell_each(lm: WordLm, beam: PrefixBeam, places: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    gains = np.empty(len(places))
    for index, token in enumerate(tokens):
        place = places[index]
        place.language = -place.guess
        if token == len(lm.starts_word) - 1:
            _end_word(lm, beam, places, index)
            place.guess = _weighted(beam, _follow(lm, place.state, lm.end_word)[1])
        else:
            _spell(lm, beam, places, index, np.int32(token))
        gains[index] = place.language + place.guess
    return gains


@kernel
def _search(frames: np.ndarray, lm: WordLm, beam: PrefixBeam) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, tokens = frames.shape
    prefixes, candidates = np.zeros(beam.size, _PREFIX), np.empty(beam.size * (tokens + 1), _PREFIX)
    scores, heap, likely = np.empty(len(candidates)), np.empty(beam.size), np.empty(tokens, np.int32)
    history = np.zeros((count * beam.size + 1, 2), np.int32)  # the entry before, and the token
    in_beam = np.full((beam.size, tokens), -1, np.int32)  # the frame in which an extension was already a prefix
    slots = np.empty(1 << int(np.log2(beam.size) + 3), np.int32)
    prefixes[0].nonblank, prefixes[0].hash = -np.inf, 1 << 62  # far from every token, which is mixed into it
    alive, entries = 1, 1
    for time in range(count):
        frame = frames[time]
        best = _stay(prefixes[:alive], frame, candidates, scores, slots, in_beam, time)
        size, likely_count, top = alive, 0, frame.max()
        for token in range(1, tokens):
            if frame[token] > top - beam.token_width:
                likely[likely_count] = token
                likely_count += 1
        for index in range(alive):
            prefix = prefixes[index]
            either = np.logaddexp(prefix.blank, prefix.nonblank)
            # The most that the language model can add by taking back its guess and paying a bonus.
            hope = prefix.language + max(prefix.guess, max(beam.word_bonus, 0.0) * 2)
            for token in likely[:likely_count]:
                acoustic = frame[token] + (prefix.blank if token == prefix.token else either)
                if acoustic + hope <= best - beam.width or in_beam[index, token] == time:
                    continue
                candidates[size] = prefix
                new = candidates[size]
                _spell(lm, beam, candidates, size, token)
                scores[size] = acoustic + new.language + new.guess
                if scores[size] > best - beam.width:
                    new.blank, new.nonblank, new.token, new.parent_hash = -np.inf, acoustic, token, prefix.hash
                    new.hash = (prefix.hash ^ np.uint64(token)) * np.uint64(0x9E3779B97F4A7C15)
                    new.hash ^= new.hash >> np.uint64(29)
                    best = max(best, scores[size])
                    size += 1

        least = best - beam.width
        if size > beam.size:
            least = max(least, _least_of_best(scores[:size], heap))
        old, alive = alive, 0
        for index in range(size):
            if scores[index] >= least and alive < beam.size:
                prefixes[alive] = candidates[index]
                if index >= old:
                    history[entries, 0], history[entries, 1] = prefixes[alive].entry, prefixes[alive].token
                    prefixes[alive].entry = entries
                    entries += 1
                alive += 1

    final_scores, final_entries = np.empty(alive), np.empty(alive, np.int32)
    for index in range(alive):
        prefix = prefixes[index]
        _end_word(lm, beam, prefixes, index)
        ending = _weighted(beam, _follow(lm, prefix.state, lm.end_word)[1])
        final_scores[index] = np.logaddexp(prefix.blank, prefix.nonblank) + prefix.language + ending
        final_entries[index] = prefix.entry
    return final_scores, final_entries, history


@lean_kernel
def _least_of_best(scores: np.ndarray, heap: np.ndarray) -> float:
    """Of the best `len(heap)`. np.partition would do, but is slow to compile."""
    for index in range(len(heap)):
        heap[index] = -np.inf
    for score in scores:
        at, child = 0, 0
        while child < len(heap) and heap[child] < score:
            heap[at], at, child = heap[child], child, 2 * child + 1
            heap[at] = score
            child += child + 1 < len(heap) and heap[child + 1] < heap[child]
    return heap[0]


@lean_kernel
def _stay(
    prefixes: np.ndarray,
    frame: np.ndarray,
    candidates: np.ndarray,
    scores: np.ndarray,
    slots: np.ndarray,
    in_beam: np.ndarray,
    time: int,
) -> float:
    """Carry each prefix into `candidates`, with the paths that reach it from its parent. Returns the best score."""
    mask = np.uint64(len(slots) - 1)
    for index in range(len(slots)):
        slots[index] = -1
    for index in range(len(prefixes)):
        slot = prefixes[index].hash & mask
        while slots[slot] >= 0:
            slot = (slot + np.uint64(1)) & mask
        slots[slot] = index
    best = -np.inf
    for index in range(len(prefixes)):
        old, nonblank = prefixes[index], prefixes[index].nonblank
        slot = old.parent_hash & mask
        while slots[slot] >= 0 and prefixes[slots[slot]].hash != old.parent_hash:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] >= 0:
            parent = prefixes[slots[slot]]
            arriving = parent.blank if parent.token == old.token else np.logaddexp(parent.blank, parent.nonblank)
            nonblank, in_beam[slots[slot], old.token] = np.logaddexp(nonblank, arriving), time
        candidates[index] = old
        new = candidates[index]
        new.blank, new.nonblank = np.logaddexp(old.blank, old.nonblank) + frame[0], nonblank + frame[old.token]
        scores[index] = np.logaddexp(new.blank, new.nonblank) + new.language + new.guess
        best = max(best, scores[index])
    return best


@lean_kernel
def _spell(lm: WordLm, beam: PrefixBeam, prefixes: np.ndarray, index: int, token: int) -> None:
    """Move a prefix's place in the lexicon and language model on by one token."""
    prefix = prefixes[index]
    if lm.starts_word[token]:
        _end_word(lm, beam, prefixes, index)
    if token == lm.space or prefix.node == NOWHERE:
        return
    first, end = lm.first_children[prefix.node], lm.first_children[prefix.node + 1]
    at = _find(lm.child_tokens, first, end, token)
    prefix.node = lm.child_nodes[at] if at >= 0 else NOWHERE
    cost = lm.node_costs[prefix.node] if at >= 0 else lm.unknown_cost + beam.unknown_cost
    prefix.guess = beam.word_bonus + _weighted(beam, cost)


@lean_kernel
def _end_word(lm: WordLm, beam: PrefixBeam, prefixes: np.ndarray, index: int) -> None:
    prefix = prefixes[index]
    if prefix.node != ROOT:
        word = 0 if prefix.node == NOWHERE else lm.node_words[prefix.node]
        state, cost = _follow(lm, prefix.state, np.int64(word))
        prefix.language += beam.word_bonus + _weighted(beam, cost if word else cost + beam.unknown_cost)
        prefix.state, prefix.node, prefix.guess = state, ROOT, 0.0


@lean_kernel
def _follow(lm: WordLm, state: int, word: int) -> tuple[int, float]:
    """The state after `word`, and its cost, backing off only where the n-gram is absent."""
    cost = 0.0
    while True:
        at = _find(lm.arc_words, lm.first_arcs[state], lm.first_arcs[state + 1], word)
        if at >= 0:
            return lm.arc_targets[at], cost + lm.arc_costs[at]
        if lm.backoff_targets[state] == NOWHERE:
            return state, cost + (np.inf if word else lm.unknown_cost)
        cost += lm.backoff_costs[state]
        state = lm.backoff_targets[state]


@lean_kernel
def _weighted(beam: PrefixBeam, cost: float) -> float:
    """What is impossible stays so at weight zero."""
    return -beam.lm_weight * cost if cost < np.inf else -np.inf


@lean_kernel
def _find(ordered: np.ndarray, first: int, end: int, value: int) -> int:
    low, high = np.int64(first), np.int64(end)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return int(low) if low < end and ordered[low] == value else -1
