"""What the joint search adds up, apart from CTC. `asrkit.search.joint.Scorer` is their interface."""

import numpy as np
import torch

from asrkit.nn.state import State
from asrkit.search import ctc
from asrkit.search.word_lm import WordLm


class NetworkScorer:
    """An attention decoder or a neural language model."""

    partial = may_rise = False

    def __init__(self, network: torch.nn.Module, state: State, utterances: int, edge: int) -> None:
        self._network, self._state = network, state
        self._last = torch.full((utterances, 1), edge, device=next(network.parameters()).device)

    def score(self, candidates: np.ndarray | None) -> torch.Tensor:
        logits = self._network(self._last.view(-1, 1), self._state).view(*self._last.shape, -1)
        return logits.log_softmax(dim=2, dtype=torch.promote_types(logits.dtype, torch.float32))

    def advance(self, utterances: np.ndarray, parents: np.ndarray, tokens: np.ndarray) -> None:
        (count, width), device = self._last.shape, self._last.device
        if len(utterances) < count:
            self._state.keep_utterances(torch.from_numpy(utterances).to(device))
        self._state.keep_hypotheses(torch.from_numpy(utterances[:, None] * width + parents).flatten().to(device))
        self._last = torch.from_numpy(tokens).to(device)


class WordScorer:
    """A word n-gram model. Inside a word it guesses at the likeliest way to finish it, and settles at its end."""

    partial = may_rise = True

    def __init__(self, lm: WordLm, unknown_cost: float, utterances: int) -> None:
        self._lm, self._unknown_cost, self._places = lm, unknown_cost, ctc.sentence_starts((utterances, 1))

    def score(self, candidates: np.ndarray | None) -> torch.Tensor:
        assert candidates is not None
        return torch.from_numpy(ctc.spell(self._lm, self._unknown_cost, self._places[:, :, None], candidates)[1])

    def advance(self, utterances: np.ndarray, parents: np.ndarray, tokens: np.ndarray) -> None:
        self._places = ctc.spell(self._lm, self._unknown_cost, self._places[utterances[:, None], parents], tokens)[0]


class LengthBonus:
    partial = may_rise = True

    def score(self, candidates: np.ndarray | None) -> torch.Tensor:
        return torch.ones(())

    def advance(self, utterances: np.ndarray, parents: np.ndarray, tokens: np.ndarray) -> None:
        """It has no state."""
