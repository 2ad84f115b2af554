"""The joint search and its scorers against enumeration, and Mask-CTC against its definition."""

import itertools
import math

import numpy as np
import pytest
import torch

from asrkit.lang.estimation import kneser_ney
from asrkit.nn.config import DecoderConfig
from asrkit.nn.decoders import RecurrentDecoder, TransformerDecoder
from asrkit.nn.sentences import sentence_losses
from asrkit.nn.state import State
from asrkit.search.ctc_prefix import CtcPrefixScorer
from asrkit.search.joint import JointBeam, joint_search
from asrkit.search.mask_ctc import fill_masks, masked_greedy
from asrkit.search.scorers import LengthBonus, NetworkScorer, WordScorer
from asrkit.search.word_lm import word_lm
from asrkit.wfst.grammar import grammar_fst

SPACE, EDGE, FRAMES = 1, 4, [5, 3, 4]
WORDS = {"a": [2], "ab": [2, 3], "bb": [3, 3]}
NGRAM = kneser_ney([["a", "ab"], ["bb"], ["a", "a", "bb"]], set(WORDS), 2)


def ctc_log_probability(log_posteriors, tokens):
    sizes = torch.tensor(len(log_posteriors)), torch.tensor(len(tokens))
    return -torch.nn.functional.ctc_loss(log_posteriors, torch.tensor(tokens).long(), *sizes, reduction="sum").item()


def ngram_log_probability(tokens):
    words = "".join("_ ab"[token] for token in tokens).split()
    return NGRAM.score(words) * math.log(10) if set(words) <= WORDS.keys() else -math.inf


@pytest.mark.parametrize("decoder_type", [TransformerDecoder, RecurrentDecoder])
@pytest.mark.parametrize(("lm_weight", "bonus"), [(0, 0), (0.7, 0.9)])
@torch.inference_mode()
def test_an_unpruned_search_ranks_as_enumeration_does(decoder_type, lm_weight, bonus):
    torch.manual_seed(1)
    decoder = decoder_type(DecoderConfig(layers=2, hidden_size=8, heads=2, attention_size=6), 8, EDGE + 1).eval()
    memory, log_posteriors, lengths = (
        torch.randn(3, 5, 8),
        (2 * torch.randn(3, 5, 5)).log_softmax(2),
        torch.tensor(FRAMES),
    )
    numbers = {word: number for number, word in enumerate(WORDS, 2)}
    spellings = {numbers[word]: tokens for word, tokens in WORDS.items()}
    lm = word_lm(grammar_fst(NGRAM, numbers), spellings, np.arange(EDGE + 1) == SPACE, SPACE, 1)

    def scorers(rows):
        plain = [(0.6, NetworkScorer(decoder, State(memory[rows], lengths[rows]), len(rows), EDGE))]
        plain.append((0.4, CtcPrefixScorer(log_posteriors[rows], lengths[rows])))
        return plain + ([(lm_weight, WordScorer(lm, np.inf, len(rows))), (bonus, LengthBonus())] if bonus else [])

    def score(row, tokens):
        state = State(memory[row, None, : FRAMES[row]], lengths[row, None])
        total = 0.4 * ctc_log_probability(log_posteriors[row, : FRAMES[row]], tokens) + bonus * (len(tokens) + 1)
        total -= 0.6 * sentence_losses(decoder, [tokens], EDGE, state).item()
        return total + (lm_weight and lm_weight * ngram_log_probability(tokens))

    for row, ranked in enumerate(joint_search(scorers, FRAMES, JointBeam(500, EDGE + 1, 6, max_ratio=-7))):
        sentences = [list(own) for size in range(FRAMES[row] + 1) for own in itertools.product((1, 2, 3), repeat=size)]
        expected = sorted(((tokens, score(row, tokens)) for tokens in sentences), key=lambda pair: -pair[1])[:6]
        assert [tokens for tokens, _ in ranked] == [tokens for tokens, _ in expected]
        np.testing.assert_allclose([s for _, s in ranked], [s for _, s in expected], atol=1e-4)


def test_prefix_scores_do_not_underflow_on_a_long_utterance():
    torch.manual_seed(0)
    log_posteriors = (3 * torch.randn(1, 3000, 5)).log_softmax(2)
    scorers = [(1.0, CtcPrefixScorer(log_posteriors, torch.tensor([3000])))]
    [[(tokens, score)]] = joint_search(lambda _: scorers, [3000], JointBeam(3, 5))
    assert score < -1000 and score == pytest.approx(ctc_log_probability(log_posteriors[0].double(), tokens), rel=1e-5)


def test_a_tokens_confidence_is_its_highest_frame():
    frames = [[0.1, 0.6, 0.3], [0.0, 0.95, 0.05], [0.5, 0.4, 0.1], [0.1, 0.8, 0.1], [0.0, 0.01, 0.99]]
    assert masked_greedy(np.log(np.array(frames) + 1e-9), 0.9, 7) == [1, 7, 2]


@pytest.mark.parametrize(
    ("iterations", "left"), [(3, [7, 5, 3]), (10, [7, 6, 5, 4, 3, 2, 1]), (0, [7, 6, 5, 4, 3, 2, 1])]
)
def test_masks_are_filled_surest_first(iterations, left):
    seen = []

    def decoder(tokens, state, visible):
        """Surer of later places, and always of token 1."""
        assert len(state.memory) == len(tokens)
        seen.append((tokens[0] == 3).tolist())
        return torch.nn.functional.one_hot(torch.ones_like(tokens), 4) * (1.0 + torch.arange(tokens.shape[1]))[:, None]

    state = State(torch.zeros(4, 2, 1), torch.tensor([2] * 4))
    assert fill_masks(decoder, state, [[3] * 7, [], [2, 3], [2]], iterations, "_ab") == [[1] * 7, [], [2, 1], [2]]
    assert seen == [[place < count for place in range(7)] for count in left]
