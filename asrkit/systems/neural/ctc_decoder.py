"""From CTC log-posteriors to timed hypotheses, whatever network made them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from asrkit.core.errors import AsrkitError
from asrkit.lang.tokens import Tokenizer
from asrkit.search import ctc
from asrkit.search.word_lm import NOWHERE, WordLm, word_lm
from asrkit.systems.base import Aligned, Hypothesis, Timed
from asrkit.systems.neural.config import CtcDecodeConfig
from asrkit.systems.neural.language import Language
from asrkit.wfst import lattice, search
from asrkit.wfst.ctc import align_tokens, decoding_graph
from asrkit.wfst.graph import Graph

_UNKNOWN_WORD = 1
_STATES_A_PREFIX = 100
_LATTICE_WIDTH = 8.0


class CtcDecoder:
    def __init__(self, tokenizer: Tokenizer, language: Language, frame_seconds: float) -> None:
        self.tokenizer, self.language, self.frame_seconds = tokenizer, language, frame_seconds

    def recognise(self, log_posteriors: np.ndarray, config: CtcDecodeConfig, nbest: int) -> list[Hypothesis]:
        hypotheses: dict[str, Hypothesis] = {}
        # Stray spaces make token sequences that spell the same words, so more are asked for than are kept.
        for tokens, score in self.search(log_posteriors, config, 1 if nbest == 1 else 3 * nbest):
            words = self.tokenizer.decode(tokens)
            if len(hypotheses) < nbest and " ".join(words) not in hypotheses:
                hypotheses[" ".join(words)] = self.timed(log_posteriors, tokens, score) or Hypothesis(words, score)
        return list(hypotheses.values())

    def search(self, log_posteriors: np.ndarray, config: CtcDecodeConfig, nbest: int) -> list[tuple[list[int], float]]:
        """At least one token sequence with its score, best first."""
        if config.search == "greedy" or not len(log_posteriors):
            return [ctc.greedy(log_posteriors)]
        if config.search == "beam" and not self.language.has_words:
            config = replace(config, lm_weight=0.0, lexicon=False)
        assert config.lm_weight is not None and config.penalty is not None
        if config.search == "wfst":
            return self._search_graph(log_posteriors, config, max(config.lm_weight, 0.01), config.penalty, nbest)
        unknown_cost = np.inf if config.lexicon else config.unknown_cost
        beam = ctc.PrefixBeam(
            config.beam, config.lm_weight, config.penalty, unknown_cost, config.width, config.token_width
        )
        # Every prefix may end in the middle of a word. A wider beam finds one that does not.
        wider = beam._replace(size=8 * beam.size, width=8 * beam.width, token_width=8 * beam.token_width)
        searches = (ctc.prefix_beam_search(log_posteriors, self.word_lm, attempt, nbest) for attempt in (beam, wider))
        return next(filter(None, searches), [([], float(log_posteriors[:, 0].sum()))])

    def align(self, log_posteriors: np.ndarray, words: Sequence[str]) -> Aligned | None:
        if not (hypothesis := respelled(self.timed(log_posteriors, self.tokenizer.encode(words), 0.0), words)):
            return None
        path = np.zeros(len(log_posteriors), np.intp)
        for token, first, timed in zip(hypothesis.token_ids, hypothesis.offsets, hypothesis.token_times):
            path[first : round(timed.end / self.frame_seconds)] = token
        return Aligned(hypothesis, log_posteriors.max(axis=1) - log_posteriors[np.arange(len(path)), path])

    @cached_property
    def word_lm(self) -> WordLm:
        starts_word = np.array([self.tokenizer.starts_word(token) for token in self.tokenizer.tokens])
        space = self.tokenizer.space or NOWHERE
        return word_lm(self.language.grammar, self._spellings, starts_word, space, _UNKNOWN_WORD)

    @cached_property
    def _spellings(self) -> dict[int, list[int]]:
        """Of the words that the tokens can spell."""
        numbered = enumerate(self.language.words[_UNKNOWN_WORD + 1 :], _UNKNOWN_WORD + 1)
        encode, unknown_pieces = self.tokenizer.encode, self.tokenizer.unknown_pieces
        spellings = {number: encode([word]) for number, word in numbered if not unknown_pieces([word])}
        if not spellings and self.language.has_words:
            raise AsrkitError("The model's tokens can spell no word of the lexicon and language model.")
        return spellings

    @cached_property
    def _graph(self) -> Graph:
        if not self.language.has_words:
            raise AsrkitError("The wfst search needs a word language model, which this model lacks.", "Give --lang.")
        return decoding_graph(self.language.grammar, self._spellings, len(self.tokenizer.tokens), self.tokenizer.space)

    def _search_graph(
        self, log_posteriors: np.ndarray, config: CtcDecodeConfig, lm_weight: float, bonus: float, nbest: int
    ) -> list[tuple[list[int], float]]:
        # The search weighs acoustics against the graph, so everything is divided by the LM weight.
        lattice_width = _LATTICE_WIDTH / lm_weight if nbest > 1 else 0
        active = _STATES_A_PREFIX * config.beam
        beam = search.Beam(1 / lm_weight, config.wfst_width / lm_weight, active, lattice_width, -bonus / lm_weight)
        paths = lattice.nbest(search.decode(self._graph, log_posteriors, beam), nbest)
        return [
            (self.tokenizer.encode([self.language.words[n] for n in words]), -cost * lm_weight) for words, cost in paths
        ]

    def timed(self, log_posteriors: np.ndarray, tokens: list[int], score: float) -> Hypothesis | None:
        """None if the tokens do not fit. A token's confidence is its highest posterior."""
        spans = align_tokens(log_posteriors, tokens)
        if spans is None:
            return None
        peaks = [log_posteriors[start:end, token].max() for token, (start, end) in zip(tokens, spans)]
        return self.hypothesis(tokens, score, spans, np.exp(peaks).tolist())

    def hypothesis(
        self, tokens: list[int], score: float, spans: Sequence[tuple[int, int]], confidences: Sequence[float]
    ) -> Hypothesis:
        """`spans` are in frames. A word's confidence is that of its weakest token."""
        token_times = []
        for token, span, confidence in zip(tokens, spans, confidences):
            start, end = (round(frame * self.frame_seconds, 4) for frame in span)
            token_times.append(Timed(self.tokenizer.tokens[token], start, end, round(confidence, 4)))
        word_times = []
        for word, places in self.tokenizer.words_with_places(tokens):
            own = [token_times[place] for place in places]
            word_times.append(Timed(word, own[0].start, own[-1].end, min(token.confidence or 0 for token in own)))
        offsets = [start for start, _ in spans]
        return Hypothesis([word.text for word in word_times], score, tokens, token_times, word_times, offsets)


def respelled(hypothesis: Hypothesis | None, words: Sequence[str]) -> Hypothesis | None:
    """With the words as the user spelled them, where tokens are unknown."""
    if hypothesis and len(words) == len(hypothesis.words):
        hypothesis.words = list(words)
        hypothesis.word_times = [timed._replace(text=word) for word, timed in zip(words, hypothesis.word_times)]
    return hypothesis
