"""The graphs and the search against brute force, which knows nothing of transducers."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from helpers import listed_grams

from asrkit.hmm.units import units_of
from asrkit.lang.estimation import isolated_words, kneser_ney
from asrkit.lang.lexicon import Lexicon
from asrkit.lang.ngram import NgramModel
from asrkit.wfst import lattice, search
from asrkit.wfst.fst import ARC, Fst
from asrkit.wfst.graph import expand_hmms
from asrkit.wfst.phones import PhoneCompiler

# With homophones, a word that begins another, and a second pronunciation.
LEXICON = Lexicon.from_pronunciations(
    {"a": {("x",): 1.0}, "ab": {("x", "y"): 1.0, ("y", "y"): 0.5}, "b": {("y",): 1.0}, "bee": {("y",): 1.0}}
)
WORDS = ["a", "ab", "b", "bee"]
LM = kneser_ney([["a", "b"], ["ab", "a", "b"], ["bee"], ["a", "a", "ab"], ["b"]], WORDS, 3)
LISTED = listed_grams(LM)
STATES, PDFS, FRAMES = 2, 23, 9
WIDE = search.Beam(1.0, 1e4, lattice_width=1e3)


def pdf_of(left, phone, right, state):
    return (left * 7 + phone * 5 + right * 3 + state * 11) % PDFS


def graph_for(phones, starts=None):
    units = units_of(phones.contexts, STATES)
    labels = pdf_of(units[:, 0], units[:, 1], units[:, 2], units[:, 4]).reshape(-1, STATES)
    return expand_hmms(phones.fst, labels, np.array([phones.fst.start]) if starts is None else starts)


@cache
def graph(model=None):
    return graph_for(PhoneCompiler(LEXICON).for_language_model(model() if model else LM))


def lm_cost(words):
    """As a transducer has it: backing off is open even where the n-gram exists."""

    def best(history, rest):
        if not rest:
            return 0.0
        options = [LISTED.get(history, (0, 0))[1] + best(history[1:], rest)] if history else []
        if (gram := (*history, rest[0])) in LISTED:
            options.append(LISTED[gram][0] + best(gram[-2:], rest[1:]))
        return max(options)

    return -math.log(10) * best(("<s>",), (*words, "</s>"))


def spoken_cost(words, scores):
    """The cheapest way to say `words`, over pronunciations, silences and state durations."""
    least = math.inf
    for variants in product(*(LEXICON.pronunciations[word].items() for word in words)):
        room = FRAMES // STATES - sum(len(phones) for phones, _ in variants)
        for pauses in product(range(room + 1), repeat=len(words) + 1):
            phones = ["SIL"] * pauses[0] + [
                p for (own, _), n in zip(variants, pauses[1:]) for p in (*own, *["SIL"] * n)
            ]
            if not phones or sum(pauses) > room:
                continue
            ids = [0, *map(LEXICON.phones.index, phones), 0]
            contexts = [(a, b, c) if b else (0, 0, 0) for a, b, c in zip(ids, ids[1:], ids[2:])]
            pdfs = [pdf_of(*context, state) for context in contexts for state in range(STATES)]
            costs = np.array([0.0] + [math.inf] * len(pdfs))
            for frame in scores:
                costs = np.append(math.inf, np.minimum(costs[:-1], costs[1:]) - frame[pdfs])
            least = min(least, costs[-1] + sum(pauses) * math.log(2) - sum(math.log(p) for _, p in variants))
    return least


def brute_force(scores, penalty=0.0):
    sentences = [words for length in range(FRAMES // STATES + 1) for words in product(WORDS, repeat=length)]
    return {words: lm_cost(words) + spoken_cost(words, scores) + penalty * len(words) for words in sentences}


def random_scores(seed, frames=FRAMES):
    return np.random.default_rng(seed).normal(0, 3, (frames, PDFS)).astype(np.float32)


def spelled(numbers):
    return tuple(LEXICON.words[number] for number in numbers)


@pytest.mark.parametrize("seed", range(6))
def test_nbest_equals_brute_force(seed):
    scores = random_scores(seed)
    costs = brute_force(scores, 0.3)
    found = lattice.nbest(search.decode(graph(), scores, WIDE._replace(word_penalty=0.3)), 15)
    assert len({words for words, _ in found}) == 15
    assert [cost for _, cost in found] == pytest.approx(sorted(costs.values())[:15], abs=0.01)
    assert [cost for _, cost in found] == pytest.approx([costs[spelled(words)] for words, _ in found], abs=0.01)
    alone = lattice.nbest(search.decode(graph(), scores, search.Beam(1.0, 1e4, word_penalty=0.3)), 1)
    assert alone[0][1] == pytest.approx(found[0][1])


@pytest.mark.parametrize("frames", [40, 12_000], ids=["short", "pruned on the way"])
def test_rescoring_a_lattice_equals_decoding_again(frames):
    # With a label for every unit, only homophones tie.
    fst, contexts = PhoneCompiler(LEXICON).for_language_model(LM)
    distinct = expand_hmms(fst, np.arange(len(contexts) * STATES).reshape(-1, STATES), np.array([fst.start]))
    scores = np.random.default_rng(0).normal(0, 3, (frames, len(contexts) * STATES))
    factors, penalties = np.array([1, 0.8, 1.2, 1]), np.array([0, 0, 0.3, -0.4])
    rescored = lattice.rescore(search.decode(distinct, scores, WIDE._replace(lattice_width=25)), factors, penalties)
    beams = [search.Beam(factor, 1e4, word_penalty=penalty) for factor, penalty in zip(factors, penalties)]
    again = [lattice.nbest(search.decode(distinct, scores, beam), 1)[0][0] for beam in beams]
    sounds = [[" ".join(spelled(words)).replace("bee", "b") for words in found] for found in (rescored, again)]
    assert sounds[0] == sounds[1] and (frames < 100 or len(set(sounds[1])) == 4)


def test_alignment_equals_brute_force():
    transcripts = [("ab", "a"), (), ("a", "b", "ab", "ab"), ("bee",)]
    phones = PhoneCompiler(LEXICON).for_transcripts(transcripts)
    entries = np.sort(phones.fst.arcs[phones.fst.arcs["source"] == phones.fst.start], order="output")
    all_of_them, scores = graph_for(phones, entries["target"]), random_scores(1, 4 * FRAMES)
    pdfs, _ = search.align(all_of_them.tracing_labels(), scores, np.arange(5) * FRAMES, search.Beam(1.0, 100))
    assert (pdfs.reshape(4, -1)[2] == -1).all() and (np.delete(pdfs.reshape(4, -1), 2, 0) >= 0).all()
    for index in (0, 1, 3):
        own = slice(index * FRAMES, (index + 1) * FRAMES)
        links = search.decode(all_of_them._replace(starts=all_of_them.starts[index:][:1]), scores[own], WIDE)
        assert links["cost"][-1] == pytest.approx(spoken_cost(transcripts[index], scores[own]), abs=1e-3)
        acoustic = -scores[own][np.arange(FRAMES), pdfs[own]].sum()
        assert acoustic == pytest.approx(links["cost"][-1] - links["graph_cost"][-1], abs=1e-3)


def test_mixtures_score_like_their_matrix():
    random = np.random.default_rng(0)
    offsets = np.append(0, np.cumsum(random.integers(1, 6, PDFS))).astype(np.int32)
    weights, biases, frames = (
        random.normal(size=s).astype(np.float32) for s in ((offsets[-1], 7), offsets[-1], (30, 7))
    )
    matrix = np.logaddexp.reduceat(frames @ weights.T + biases, offsets[:-1], axis=1)
    lazily = search.decode(graph(), frames, WIDE, search.Mixtures(offsets, weights, biases))
    assert lazily["cost"][-1] == pytest.approx(search.decode(graph(), matrix, WIDE)["cost"][-1], abs=0.01)


def test_tight_beams_still_give_a_path():
    best = search.decode(graph(), random_scores(0, 60), WIDE)["cost"][-1]
    for beam in (search.Beam(1.0, 0.01), search.Beam(1.0, 50, max_active=2)):
        assert best < search.decode(graph(), random_scores(0, 60), beam)["cost"][-1] < math.inf


def test_no_frames_give_no_words():
    assert [words for words, _ in lattice.nbest(search.decode(graph(), random_scores(0, 0), WIDE), 3)] == [()]


def test_the_isolated_grammar_gives_one_word_or_none():
    one_word = graph(lambda: isolated_words([[word] for word in WORDS], WORDS))
    found = lattice.nbest(search.decode(one_word, random_scores(0, 40), WIDE), 99)
    assert {spelled(words) for words, _ in found} == {(), *((word,) for word in WORDS)}


def test_a_unigram_model_with_a_word_that_the_lexicon_lacks():
    flat = graph(lambda: NgramModel.from_tables({("a",): -0.5, ("zz",): -0.1, ("</s>",): -0.5}, {}))
    found = lattice.nbest(search.decode(flat, random_scores(0), WIDE), 99)
    assert {spelled(words) for words, _ in found} == {("a",) * count for count in range(5)}


def test_a_graph_so_large_that_freed_tokens_leave_the_address_space():
    states = 700_000
    arcs = np.zeros(2, ARC)
    arcs["source"], arcs["target"], arcs["input"], arcs["output"] = [0, 1], [1, 2], [1, 2], [7, 8]
    final_costs = np.where(np.arange(states) == 2, 0, np.inf).astype(np.float32)
    graph = expand_hmms(Fst(arcs, final_costs), np.array([[0], [1]]), np.array([0]))
    links = search.decode(graph, np.array([[-1, -9], [-9, -2]], np.float32), search.Beam(1.0, 5.0))
    assert lattice.nbest(links, 1) == [((7, 8), 3.0)]
