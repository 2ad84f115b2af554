"""What the training loop needs of an encoder with CTC and a decoder."""

import torch

from asrkit.features.normalisation import Normaliser
from asrkit.features.reader import FeatureReader
from asrkit.nn.joint import JointNetwork
from asrkit.search.joint import JointBeam, Weighted, joint_search
from asrkit.search.scorers import NetworkScorer
from asrkit.systems.attention.config import AttentionConfig
from asrkit.systems.base import Training
from asrkit.systems.neural.token_task import TokenTask, tokenizer_for
from asrkit.training.examples import Batch


class JointTask(TokenTask):
    network: JointNetwork
    token_axes = (
        *((f"{layer}.{kind}", 0) for layer in ("ctc", "decoder.output") for kind in ("weight", "bias")),
        ("decoder.embedding.weight", 0),
        ("conditioning.weight", 1),
    )

    def __init__(self, config: AttentionConfig, train: FeatureReader, training: Training) -> None:
        tokenizer = tokenizer_for(config, training)
        network = JointNetwork(config.model, train.frontend.dim, len(tokenizer.tokens))
        super().__init__(network, tokenizer, Normaliser.estimate(config.model.normalisation, train.each()))

    def loss(self, batch: Batch) -> torch.Tensor:
        return self.network.loss(batch.features, batch.lengths, self.labels(batch))[0]

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]]]:
        """By greedy CTC, or without CTC by the decoder's likeliest token at every step."""
        network = self.network
        loss, encoded = network.loss(batch.features, batch.lengths, self.labels(batch))
        if encoded.log_posteriors is not None:
            return loss.item(), self.greedy_words(encoded.log_posteriors, encoded.lengths)

        def decoder(rows: list[int]) -> Weighted:
            assert network.decoder
            return [(1.0, NetworkScorer(network.decoder, encoded.select(rows).state(), len(rows), network.edge))]

        found = joint_search(decoder, encoded.lengths.tolist(), JointBeam(1, len(self.tokenizer.tokens)))
        return loss.item(), [self.tokenizer.decode(ranked[0][0] if ranked else []) for ranked in found]

    def least_outputs(self, words: list[str]) -> int:
        return super().least_outputs(words) if self.network.ctc else 1
