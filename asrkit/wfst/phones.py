"""From words to phones in context: CLG, for a language model or for transcripts."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import kaldifst
import numpy as np

from asrkit.lang.lexicon import Lexicon
from asrkit.lang.ngram import NgramModel
from asrkit.wfst.fst import Fst, FstBuilder
from asrkit.wfst.grammar import grammar_fst
from asrkit.wfst.words import compose_words


class Position(IntEnum):
    """A phone's place in its word, from which word times are read off an alignment."""

    BETWEEN_WORDS = 0
    FIRST = 1
    INNER = 2
    LAST = 3
    ONLY = 4


LEFT, PHONE, RIGHT, POSITION = range(4)  # the columns of a context
_SILENCE_COST = math.log(2)


class PhoneGraph(NamedTuple):
    """A transducer whose input label n > 0 is the phone in context `contexts[n - 1]`."""

    fst: Fst
    contexts: np.ndarray  # (n, 4)


class PhoneCompiler:
    """Any number of silences may stand before, between and after words."""

    def __init__(self, lexicon: Lexicon, phones: Sequence[str] | None = None) -> None:
        """`phones` gives the numbering, where a trained model has fixed one."""
        self.lexicon = lexicon
        self.phones = phones or lexicon.phones
        self._phone_ids = {phone: index for index, phone in enumerate(self.phones)}
        self._silence = self._phone_ids[lexicon.optional_silence]
        self._is_silent = np.isin(list(self._phone_ids), [p for row in lexicon.silence_phones for p in row])
        self._spellings: dict[str, list[tuple[tuple[int, ...], float]]] = {}

    def for_transcripts(self, transcripts: Sequence[Sequence[str]]) -> PhoneGraph:
        """All transcripts in one graph. The start state's arc with output n leads into the nth, from 1."""
        fst = FstBuilder()
        for number, words in enumerate(transcripts, 1):
            boundaries = [fst.add_state() for _ in range(len(words) + 1)]
            fst.add_path(0, boundaries[0], [0], number, 0.0)
            for boundary in boundaries:
                self._allow_silence(fst, boundary)
            for word, before, after in zip(words, boundaries, boundaries[1:]):
                for labels, cost in self._spell(word):
                    fst.add_path(before, after, labels, 0, cost)
            fst.final_costs[boundaries[-1]] = 0.0
        return self._add_context(fst.build().to_kaldi(), [])

    def for_language_model(self, model: NgramModel) -> PhoneGraph:
        """Outputs number the lexicon's words. Its word for unknown words is never output."""
        vocabulary = set(model.vocabulary) - {self.lexicon.oov}
        word_ids = {word: index for index, word in enumerate(self.lexicon.words) if index and word in vocabulary}
        lexicon = FstBuilder()
        lexicon.final_costs[0] = 0.0
        self._allow_silence(lexicon, 0)
        entries = [(number, labels, cost) for word, number in word_ids.items() for labels, cost in self._spell(word)]
        first_free_label = self._label(len(self.phones), 0)
        return self._add_context(*compose_words(lexicon, entries, 0, grammar_fst(model, word_ids), first_free_label))

    def first_pronunciation(self, words: Sequence[str]) -> list[int]:
        """Phone numbers."""
        return [(label - 1) // len(Position) for word in words for label in self._spell(word)[0][0]]

    def _allow_silence(self, fst: FstBuilder, state: int) -> None:
        fst.add_path(state, state, [self._label(self._silence, Position.BETWEEN_WORDS)], 0, _SILENCE_COST)

    @staticmethod
    def _label(phone: int, position: int) -> int:
        return 1 + phone * len(Position) + position

    def _spell(self, word: str) -> list[tuple[tuple[int, ...], float]]:
        """Labels and cost of each pronunciation."""
        if word not in self._spellings:
            spellings = []
            variants = self.lexicon.pronunciations.get(word) or self.lexicon.pronunciations[self.lexicon.oov]
            for phones, probability in variants.items():
                inner = [Position.INNER] * (len(phones) - 2)
                places = [Position.FIRST, *inner, Position.LAST] if len(phones) > 1 else [Position.ONLY]
                labels = tuple(self._label(self._phone_ids[p], place) for p, place in zip(phones, places))
                spellings.append((labels, -math.log(probability)))
            self._spellings[word] = spellings
        return self._spellings[word]

    def _add_context(self, phones: kaldifst.StdVectorFst, auxiliary_labels: list[int]) -> PhoneGraph:
        composed, meanings = kaldifst.compose_context(auxiliary_labels, 3, 1, phones, False)
        is_phone = np.array([len(meaning) == 3 for meaning in meanings])
        triples = np.array([meaning for meaning in meanings if len(meaning) == 3]).reshape(-1, 3)
        # An utterance's edges sound like silence, and silence sounds the same whatever is beside it.
        contexts = np.where(triples > 0, (triples - 1) // len(Position), self._silence)
        contexts = np.column_stack([contexts, (triples[:, PHONE] - 1) % len(Position)])
        silent = self._is_silent[contexts[:, PHONE]]
        contexts[silent, LEFT] = contexts[silent, RIGHT] = self._silence
        contexts, numbers = unique_rows(contexts)
        labels = np.zeros(len(meanings), np.int32)
        labels[is_phone] = numbers + 1
        fst = Fst.from_kaldi(composed)
        fst.arcs["input"] = labels[fst.arcs["input"]]
        return PhoneGraph(fst, contexts)


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of small non-negative integers, and each row's number among them."""
    keys = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0, initial=0) + 1))
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], numbers
