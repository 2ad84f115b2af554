"""From a batch of encoder outputs to token sequences, by whichever search the config names."""

from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace

from asrkit.nn.joint import Encoded, JointNetwork
from asrkit.nn.sentences import sentence_losses
from asrkit.nn.state import State
from asrkit.search import ctc, mask_ctc
from asrkit.search.ctc_prefix import CtcPrefixScorer
from asrkit.search.joint import JointBeam, Ranked, Scorer, Weighted, joint_search, without_special
from asrkit.search.scorers import LengthBonus, NetworkScorer, WordScorer
from asrkit.systems.attention.config import AttentionConfig
from asrkit.systems.neural.config import USUAL_LM_WEIGHT
from asrkit.systems.neural.ctc_decoder import CtcDecoder

_LEAST_CTC_WEIGHT = 0.01


class Networks(torch.nn.Module):
    """All that moves to a device together."""

    def __init__(self, joint: JointNetwork, lm: torch.nn.Module | None) -> None:
        super().__init__()
        self.joint, self.lm = joint, lm


@dataclass(frozen=True)
class Search:
    config: AttentionConfig
    networks: Networks
    ctc: CtcDecoder
    nbest: int

    def __call__(self, encoded: Encoded) -> list[Ranked]:
        """At least one hypothesis an utterance."""
        searches = {"joint": self._joint, "rescore": self._rescore, "maskctc": self._mask_ctc}
        edge = self.networks.joint.edge
        found = searches.get(self.config.search, self._ctc_alone)(encoded)
        return [without_special(own, edge) or [([], 0.0)] for own in found]

    @property
    def _neural_lm_weight(self) -> float:
        return self.config.decode.lm_weight or 0.0 if self.networks.lm else 0.0

    @property
    def _word_lm_weight(self) -> float:
        return self.config.decode.lm_weight or 0.0 if self.ctc.language.has_words and not self.networks.lm else 0.0

    def _joint(self, encoded: Encoded) -> list[Ranked]:
        config, decode = self.config, self.config.decode
        beam = JointBeam(
            decode.beam, len(self.ctc.tokenizer.tokens), self.nbest, decode.maxlenratio, decode.minlenratio
        )
        # ESPnet has another search for recurrent decoders, in which <eos> must win its place like any token.
        beam = beam._replace(pre_beam=config.ctc_weight < 1, always_end=config.model.decoder.type != "rnn")

        def search(part: Encoded, unknown_cost: float) -> list[Ranked]:
            return joint_search(
                lambda rows: self._scorers(part.select(rows), unknown_cost), part.lengths.tolist(), beam
            )

        closed = decode.lexicon and self._word_lm_weight
        results = search(encoded, np.inf if closed else decode.unknown_cost)
        if closed and (stuck := [row for row, ranked in enumerate(results) if not ranked]):
            for row, ranked in zip(stuck, search(encoded.select(stuck), decode.unknown_cost)):
                results[row] = ranked
        return results

    def _scorers(self, encoded: Encoded, unknown_cost: float) -> Weighted:
        joint, lm, count = self.networks.joint, self.networks.lm, len(encoded.lengths)
        ctc_weight, scorers = self.config.ctc_weight, list[tuple[float, Scorer]]()
        if joint.decoder and ctc_weight < 1:
            scorers.append((1 - ctc_weight, NetworkScorer(joint.decoder, encoded.state(), count, joint.edge)))
        if encoded.log_posteriors is not None and ctc_weight > 0:
            scorers.append((ctc_weight, CtcPrefixScorer(encoded.log_posteriors, encoded.lengths)))
        if lm and self._neural_lm_weight:
            scorers.append((self._neural_lm_weight, NetworkScorer(lm, State(), count, joint.edge)))
        if self._word_lm_weight:
            scorers.append((self._word_lm_weight, WordScorer(self.ctc.word_lm, unknown_cost, count)))
        if self.config.decode.penalty:
            scorers.append((self.config.decode.penalty, LengthBonus()))
        return scorers

    def _rescore(self, encoded: Encoded) -> list[Ranked]:
        """CTC's best few, with the score that the joint search would give them, from one pass of each network."""
        decode, joint, lm = self.config.decode, self.networks.joint, self.networks.lm
        ctc_weight = max(self.config.ctc_weight, _LEAST_CTC_WEIGHT)
        lists = self._ctc_search(encoded, "beam", self._word_lm_weight / ctc_weight, 0.0, decode.beam)
        width = max(map(len, lists))
        filled = [pair for own in lists for pair in own + [([], -np.inf)] * (width - len(own))]
        labels = [tokens for tokens, _ in filled]
        scores = np.array([ctc_weight * score + (decode.penalty or 0) * (len(tokens) + 1) for tokens, score in filled])
        networks = [(joint.decoder, 1 - ctc_weight, encoded.state()), (lm, self._neural_lm_weight, State())]
        for network, weight, state in networks:
            if network and weight:
                scores -= weight * sentence_losses(network, labels, joint.edge, state).double().cpu().numpy()
        return [
            sorted(zip((tokens for tokens, _ in own), row), key=lambda pair: -pair[1])[: self.nbest]
            for own, row in zip(lists, scores.reshape(-1, width).tolist())
        ]

    def _mask_ctc(self, encoded: Encoded) -> list[Ranked]:
        """The score is that of CTC's best path."""
        decode, joint, matrices = self.config.decode, self.networks.joint, encoded.ctc_matrices()
        assert joint.decoder and decode.maskctc_threshold_probability is not None
        masked = [mask_ctc.masked_greedy(m, decode.maskctc_threshold_probability, joint.mask_token) for m in matrices]
        names = self.ctc.tokenizer.tokens
        filled = mask_ctc.fill_masks(joint.decoder, encoded.state(), masked, decode.maskctc_n_iterations, names)
        return [[(tokens, ctc.greedy(matrix)[1])] for tokens, matrix in zip(filled, matrices)]

    def _ctc_alone(self, encoded: Encoded) -> list[Ranked]:
        decode = self.config.decode
        lm_weight = USUAL_LM_WEIGHT if decode.lm_weight is None else decode.lm_weight  # Mask-CTC tunes none
        return self._ctc_search(encoded, decode.search, lm_weight, decode.penalty or 0.0, self.nbest)

    def _ctc_search(self, encoded: Encoded, search: str, lm_weight: float, bonus: float, nbest: int) -> list[Ranked]:
        decode = self.config.decode
        lexicon = decode.lexicon and lm_weight > 0
        decode = replace(decode, search=search, lm_weight=lm_weight, penalty=bonus, lexicon=lexicon)
        return [self.ctc.search(matrix, decode, nbest) for matrix in encoded.ctc_matrices()]
