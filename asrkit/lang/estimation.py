"""Language models from text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import log10

from asrkit.lang.ngram import END, IMPOSSIBLE, START, UNKNOWN, Gram, NgramModel

_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def kneser_ney(sentences: Iterable[Sequence[str]], vocabulary: Collection[str], order: int) -> NgramModel:
    """Interpolated modified Kneser-Ney. Every word of `vocabulary` gets a share; others count as <unk>."""
    words = {*vocabulary, UNKNOWN, END} - {START}
    counts = _adjusted_counts(sentences, words - {END}, order)
    probabilities: dict[Gram, float] = {(): 1 / len(words)}
    left_over: dict[Gram, float] = {(): 1.0}
    for level in counts:
        discounts = _discounts(level)
        totals: defaultdict[Gram, float] = defaultdict(float)
        taken: defaultdict[Gram, float] = defaultdict(float)
        for gram, count in level.items():
            totals[gram[:-1]] += count
            taken[gram[:-1]] += discounts[min(count, 3) - 1]
        left_over |= {history: taken[history] / total for history, total in totals.items()}
        for gram, count in level.items():
            own = (count - discounts[min(count, 3) - 1]) / totals[gram[:-1]]
            probabilities[gram] = own + left_over[gram[:-1]] * probabilities[gram[1:]]
    unseen = probabilities.pop(()) * left_over.pop(())
    for word in sorted(words):
        probabilities.setdefault((word,), unseen)
    log_probs = {(START,): IMPOSSIBLE} | {gram: log10(value) for gram, value in probabilities.items()}
    return NgramModel(log_probs, {history: log10(value) for history, value in left_over.items()})


def _adjusted_counts(sentences: Iterable[Sequence[str]], words: set[str], order: int) -> list[Counter[Gram]]:
    """Lowest order first. Below the top order, a gram counts the different words seen before it."""
    counts: list[Counter[Gram]] = [Counter() for _ in range(order)]
    for sentence in sentences:
        padded = (START, *(word if word in words else UNKNOWN for word in sentence), END)
        for end in range(2, len(padded) + 1):
            gram = padded[max(0, end - order) : end]
            counts[len(gram) - 1][gram] += 1
    for length in range(order - 1, 0, -1):
        counts[length - 1].update(gram[1:] for gram in counts[length])
    return counts


def _discounts(counts: Counter[Gram]) -> tuple[float, ...]:
    """Chen and Goodman's discounts for counts of 1, 2 and more, unless the text is too small to give them."""
    seen = Counter(counts.values())
    if not all(seen[times] for times in (1, 2, 3, 4)):
        return _FALLBACK_DISCOUNTS
    scale = seen[1] / (seen[1] + 2 * seen[2])
    discounts = tuple(times - (times + 1) * scale * seen[times + 1] / seen[times] for times in (1, 2, 3))
    return discounts if min(discounts) > 0 else _FALLBACK_DISCOUNTS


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
    return NgramModel(log_probs, backoffs)
