"""The CTC searches against the enumeration of every path."""

import math
from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest

from asrkit.lang.estimation import kneser_ney
from asrkit.lang.tokens import Tokenizer
from asrkit.search.ctc import _least_of_best, greedy
from asrkit.systems.neural.config import CtcDecodeConfig
from asrkit.systems.neural.ctc_decoder import CtcDecoder
from asrkit.systems.neural.language import Language
from asrkit.wfst.ctc import align_tokens
from asrkit.wfst.grammar import grammar_fst

WORDS = ["a", "aa", "ab", "b", "bab"]
SENTENCES = [["a", "b"], ["ab", "a", "b"], ["aa"], ["b", "b", "bab"], ["a"]]
ALPHA, BETA = 0.7, 0.9


def setting(kind, order):
    tokens = ["<blank>", "<unk>", *(["<space>", "a", "b"] if kind == "char" else WORDS[:3])]
    model, words = kneser_ney(SENTENCES, WORDS, order), ["<eps>", "<unk>", *WORDS]
    language = Language(words, grammar_fst(model, {word: index for index, word in enumerate(words) if index}))
    return CtcDecoder(Tokenizer(kind, tokens), language, 0.02), model


def posteriors(seed, frames=6):
    logits = np.random.default_rng(seed).normal(0, 2, (frames, 5))
    return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


def enumerate_paths(matrix):
    """The log-probabilities of the paths of each token sequence."""
    found = defaultdict(list)
    for path in product(range(matrix.shape[1]), repeat=len(matrix)):
        found[tuple(token for token, _ in groupby(path) if token)].append(matrix[range(len(path)), path].sum())
    return found


def language_score(model, words, unknown_cost):
    unknown = sum(word not in WORDS for word in words)
    return ALPHA * (math.log(10) * model.score(words) - (unknown and unknown * unknown_cost)) + BETA * len(words)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lexicon", [True, False])
@pytest.mark.parametrize("kind", ["char", "word"])
def test_prefix_search_equals_enumeration(kind, lexicon, seed):
    (decoder, model), matrix = setting(kind, 3), posteriors(seed)
    scores = {
        tokens: np.logaddexp.reduce(paths)
        + language_score(model, decoder.tokenizer.decode(tokens), 2 if lexicon is False else math.inf)
        for tokens, paths in enumerate_paths(matrix).items()
    }
    config = CtcDecodeConfig(
        "beam", ALPHA, BETA, beam=10_000, width=500, token_width=500, lexicon=lexicon, unknown_cost=2
    )
    found = decoder.search(matrix, config, 20)
    assert [score for _, score in found] == pytest.approx(sorted(scores.values(), reverse=True)[:20], abs=1e-3)
    assert [score for _, score in found] == pytest.approx([scores[tuple(tokens)] for tokens, _ in found], abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["char", "word"])
def test_wfst_search_equals_enumeration(kind, seed):
    (decoder, model), matrix = setting(kind, 1), posteriors(seed)
    scores = defaultdict(lambda: -math.inf)
    for tokens, paths in enumerate_paths(matrix).items():
        words = decoder.tokenizer.decode(tokens)
        spelled = decoder.tokenizer.encode(words)
        if list(tokens) == spelled or (words and list(tokens) == [*spelled, decoder.tokenizer.space]):
            scores[tuple(spelled)] = max(scores[tuple(spelled)], max(paths) + language_score(model, words, math.inf))
    found = decoder.search(matrix, CtcDecodeConfig("wfst", ALPHA, BETA, wfst_width=500), 5)
    assert len(found) >= 3
    assert [s for _, s in found] == pytest.approx(sorted(scores.values(), reverse=True)[: len(found)], abs=0.01)
    assert [s for _, s in found] == pytest.approx([scores[tuple(tokens)] for tokens, _ in found], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_greedy_offsets_are_the_best_paths(seed):
    matrix = posteriors(seed, 30)
    runs = [(token, [frame for frame, _ in run]) for token, run in groupby(enumerate(matrix.argmax(1)), lambda p: p[1])]
    tokens, _ = greedy(matrix)
    assert tokens == [token for token, _ in runs if token]
    assert align_tokens(matrix, tokens) == [(frames[0], frames[-1] + 1) for token, frames in runs if token]


def test_twins_need_a_blank_between_them():
    assert align_tokens(posteriors(0, 3), [2, 2]) == [(0, 1), (2, 3)]
    assert align_tokens(posteriors(0, 2), [2, 2]) is None


@pytest.mark.parametrize("search", ["greedy", "beam", "wfst"])
def test_times_and_confidence(search):
    matrix = np.log(np.where(np.eye(5)[[0, 3, 3, 4, 0, 2, 4, 0]], 0.96, 0.01)).astype(np.float32)
    decoder, config = setting("char", 2)[0], CtcDecodeConfig(search, 0.3, 0.0, beam=2)
    [best] = decoder.recognise(matrix, config, 1)
    assert best.offsets == [1, 3, 5, 6] and best.word_times == [("ab", 0.02, 0.08, 0.96), ("b", 0.12, 0.14, 0.96)]
    assert [hypothesis.words for hypothesis in decoder.recognise(matrix[:0], config, 3)] == [[]]


@pytest.mark.parametrize("size", [1, 2, 7, 8, 40])
def test_the_beam_is_cut_where_sorting_would_cut_it(size):
    for scores in np.random.default_rng(size).integers(-30, 0, (50, 41)).astype(float):  # with ties
        assert _least_of_best(scores, np.empty(size)) == np.sort(scores)[-size]
