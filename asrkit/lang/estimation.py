"""Language models from text."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import log10

import numpy as np

from asrkit.lang.ngram import END, IMPOSSIBLE, ROOT, START, UNKNOWN, Gram, NgramModel, running_text

_FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


def kneser_ney(sentences: Sequence[Sequence[str]], vocabulary: Collection[str], order: int) -> NgramModel:
    """Interpolated modified Kneser-Ney. Every word of `vocabulary` gets a share; others count as <unk>."""
    words = sorted({*vocabulary, UNKNOWN, START, END})
    keys, suffixes, counts, edges = _adjusted_counts(sentences, words, order)
    parents, probabilities, left_over = keys // len(words), np.ones(len(keys)), np.ones(len(keys))
    probabilities[ROOT] = 1 / (len(words) - 1)
    for level in map(slice, edges, edges[1:]):
        own, histories = counts[level], parents[level]
        taken = _discounts(own)[np.minimum(own, 3)]
        totals = np.bincount(histories, own, level.start)
        np.divide(np.bincount(histories, taken, level.start), totals, out=left_over[: level.start], where=totals > 0)
        lower = left_over[histories] * probabilities[suffixes[level]]
        probabilities[level] = (own - taken) / np.maximum(totals[histories], 1) + lower
    log_probs = np.log10(probabilities)
    log_probs[ROOT], log_probs[1 + words.index(START)], left_over[ROOT] = np.nan, IMPOSSIBLE, 1
    return NgramModel(words, keys, log_probs, np.log10(left_over))


def _adjusted_counts(
    sentences: Sequence[Sequence[str]], words: list[str], order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[int]]:
    """The nodes' keys, suffixes and counts, and where each order begins.

    Below the top order, an n-gram counts the different words seen before it, unless it begins a sentence.
    """
    numbers = {word: number for number, word in enumerate(words)}
    text, places = running_text(sentences, numbers, numbers[UNKNOWN])
    is_edge = (places == 0) | (np.roll(places, -1) == 0)
    text[~is_edge & np.isin(text, (numbers[START], numbers[END]))], text[places == 0] = numbers[UNKNOWN], numbers[START]
    keys, suffixes = [np.arange(-1, len(words))], [np.full(1 + len(words), ROOT)]
    nodes, edges = 1 + text, [1, 1 + len(words)]  # the longest n-gram so far that ends at each word
    for length in range(2, order + 1):
        at = np.flatnonzero(places >= length - 1)
        level, found = np.unique(nodes[at - 1] * len(words) + text[at], return_inverse=True)
        keys.append(level)
        suffixes.append(np.empty_like(level))
        suffixes[-1][found] = nodes[at]
        nodes[at] = edges[-1] + found
        edges.append(edges[-1] + len(level))
    counts = np.bincount(np.concatenate([nodes[places > 0], *suffixes[1:]]), minlength=edges[-1])
    return np.concatenate(keys), np.concatenate(suffixes), counts, edges


def _discounts(counts: np.ndarray) -> np.ndarray:
    """Chen and Goodman's discounts for counts of 0, 1, 2 and more, unless the text is too small to give them."""
    seen = np.bincount(np.minimum(counts, 5), minlength=5)[1:5]
    if not seen.all():
        return _FALLBACK_DISCOUNTS
    times, scale = np.arange(1, 4), seen[0] / (seen[0] + 2 * seen[1])
    discounts = times - (times + 1) * scale * seen[1:] / seen[:-1]
    return np.append(0, discounts) if discounts.min() > 0 else _FALLBACK_DISCOUNTS


def isolated_words(sentences: Iterable[Sequence[str]], vocabulary: Collection[str]) -> NgramModel:
    """One word or nothing, each as likely as it is in `sentences`. Words never seen are left out."""
    counts = Counter({END: 1})
    for sentence in sentences:
        counts.update([word for word in sentence if word in vocabulary] if sentence else [END])
    log_probs: dict[Gram, float] = {(START,): IMPOSSIBLE}
    backoffs: dict[Gram, float] = {(START,): IMPOSSIBLE}
    for word, count in counts.items():
        log_probs[(word,)] = log_probs[START, word] = log10(count / counts.total())
        if word != END:
            log_probs[word, END], backoffs[(word,)] = 0.0, IMPOSSIBLE
    return NgramModel.from_tables(log_probs, backoffs)
