"""Back-off n-gram models, as a tree in arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import NamedTuple

import numpy as np

Gram = tuple[str, ...]
START, END, UNKNOWN = "<s>", "</s>", "<unk>"
IMPOSSIBLE = -99.0  # ARPA's log of zero
ROOT, ABSENT = 0, -1  # nodes


class Grams(NamedTuple):
    """Some n-grams of one order."""

    words: np.ndarray  # (grams, order) numbers
    log_probs: np.ndarray
    backoffs: np.ndarray


@dataclass(frozen=True, eq=False)
class NgramModel:
    """A node is an n-gram, and its parent the same less the last word. Logarithms are to base 10, as in ARPA files.

    Nodes are sorted by order and then by their words. Every word has a node, and so has every beginning of an n-gram.
    """

    words: list[str]  # sorted; word n is node 1 + n
    keys: np.ndarray  # (nodes,) parent * len(words) + word; the root's is -1
    log_probs: np.ndarray  # NaN for a node that the model does not list
    backoffs: np.ndarray

    @classmethod
    def of(cls, words: Sequence[str], parts: Sequence[Grams]) -> "NgramModel":
        """`words` names the numbers in `parts`, in any order. Of an n-gram that stands twice, the last counts."""
        known = sorted({START, *words})
        numbers = _numbered(words, {word: number for number, word in enumerate(known)}, ABSENT)
        keys, nodes = [np.arange(-1, len(known))], [1 + numbers[part.words[:, 0]] for part in parts]
        for column in range(1, max((part.words.shape[1] for part in parts), default=0)):
            longer = {
                index: nodes[index] * len(known) + numbers[part.words[:, column]]
                for index, part in enumerate(parts)
                if column < part.words.shape[1]
            }
            level = np.sort(np.concatenate(list(longer.values())))
            level = level[np.diff(level, prepend=-1) > 0]
            for index, own in longer.items():
                nodes[index] = sum(map(len, keys)) + np.searchsorted(level, own)
            keys.append(level)
        log_probs, backoffs = np.full(sum(map(len, keys)), np.nan), np.zeros(sum(map(len, keys)))
        for part, own in zip(parts, nodes):
            log_probs[own], backoffs[own] = part.log_probs, part.backoffs
        return cls(known, np.concatenate(keys), log_probs, backoffs)

    @classmethod
    def from_tables(cls, log_probs: Mapping[Gram, float], backoffs: Mapping[Gram, float]) -> "NgramModel":
        words = {word: number for number, word in enumerate({word for gram in log_probs for word in gram})}
        parts = []
        for order in set(map(len, log_probs)):
            grams = [gram for gram in log_probs if len(gram) == order]
            columns = ([[words[word] for word in own] for own in grams], [log_probs[own] for own in grams])
            parts.append(Grams(*map(np.array, (*columns, [backoffs.get(own, 0.0) for own in grams]))))
        return cls.of(list(words), parts)

    @cached_property
    def parents(self) -> np.ndarray:
        return self.keys // len(self.words)

    @cached_property
    def last_words(self) -> np.ndarray:
        return self.keys % len(self.words)

    @cached_property
    def is_listed(self) -> np.ndarray:
        return ~np.isnan(self.log_probs)

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each order."""
        edges = [1]
        while edges[-1] < len(self.keys):
            edges.append(int(np.searchsorted(self.parents, edges[-1])))
        return [slice(*pair) for pair in pairwise(edges)]

    @property
    def vocabulary(self) -> list[str]:
        return [word for word, listed in zip(self.words, self.is_listed[self.levels[0]].tolist()) if listed]

    def children(self, nodes: np.ndarray, words: np.ndarray) -> np.ndarray:
        """`ABSENT` where there is none, or where a node or word is."""
        keys = nodes * len(self.words) + words
        found = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where((self.keys[found] == keys) & (nodes != ABSENT) & (words != ABSENT), found, ABSENT)

    def suffixes(self) -> np.ndarray:
        """(nodes,) the longest end of each that is another node: where it backs off to."""
        suffixes = np.full(len(self.keys), ROOT)
        for level in self.levels[1:]:
            nodes, histories = np.arange(level.start, level.stop), self.parents[level]
            while len(nodes):
                histories = suffixes[histories]
                suffixes[nodes] = found = self.children(histories, self.last_words[nodes])
                nodes, histories = nodes[found == ABSENT], histories[found == ABSENT]
        return suffixes

    def grams(self) -> Iterator[Grams]:
        """Those that are listed, an order at a time."""
        words, first = np.zeros((1, 0), np.int64), ROOT
        for level in self.levels:
            words, first = np.column_stack([words[self.parents[level] - first], self.last_words[level]]), level.start
            yield Grams(*(own[self.is_listed[level]] for own in (words, self.log_probs[level], self.backoffs[level])))

    def score(self, *sentences: Sequence[str]) -> float:
        """log10 of the probability of whole sentences, with unknown words as <unk>."""
        words, places = running_text(sentences, self._numbers, self._numbers.get(UNKNOWN, ABSENT))
        words[places == 0] = self.words.index(START)
        return float(self._log_probs(words, places)[places > 0].sum())

    def respelled(self, respell: Callable[[str], str]) -> "NgramModel":
        words = list(map(respell, self.words))
        return self if words == self.words else self.of(words, list(self.grams()))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """Of the words that have a unigram."""
        return {word: number for number, word in enumerate(self.words) if self.is_listed[1 + number]}

    def _log_probs(self, words: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of each word after those before it, as far back as place 0. Each order in turn improves on the one below."""
        histories, result = np.full(len(words), ROOT), np.full(len(words), np.nan)
        for _ in self.levels:
            nodes = self.children(histories, words)
            backed_off = result + np.where(histories == ABSENT, 0, self.backoffs[histories])
            result = np.where((nodes != ABSENT) & self.is_listed[nodes], self.log_probs[nodes], backed_off)
            histories = np.where(places > 0, np.roll(nodes, 1), ABSENT)
        return np.nan_to_num(result, nan=IMPOSSIBLE)


def running_text(
    sentences: Sequence[Sequence[str]], numbers: Mapping[str, int], unknown: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sentences' word numbers end to end, and each one's place. Place 0 is left for <s>, and the last is </s>."""
    lengths = np.fromiter(map(len, sentences), np.int64) + 2
    places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    words = np.full(len(places), numbers[END])
    words[(places > 0) & (np.roll(places, -1) > 0)] = _numbered(chain.from_iterable(sentences), numbers, unknown)
    return words, places


def _numbered(words: Iterable[str], numbers: Mapping[str, int], unknown: int) -> np.ndarray:
    return np.fromiter(map(numbers.get, words, repeat(unknown)), np.int64)
