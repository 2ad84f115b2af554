"""What the training loop needs of DeepSpeech 2."""

from functools import partial

import torch

from asrkit.features.normalisation import standardise
from asrkit.features.reader import FeatureReader
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.ctc import ctc_loss
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.neural.fitting import SpellingTask
from asrkit.training.examples import Batch


class CtcTask(SpellingTask):
    token_axes = (("output.weight", 0),)

    def __init__(self, config: DeepSpeechConfig, train: FeatureReader, tokenizer: Tokenizer) -> None:
        network = DeepSpeech(config.model, train.extractor.dim, len(tokenizer.tokens))
        super().__init__(network, tokenizer, partial(standardise, kind=config.model.normalisation))

    def loss(self, batch: Batch) -> torch.Tensor:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        return ctc_loss(log_posteriors, lengths, self.labels(batch))

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]]]:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        loss = ctc_loss(log_posteriors, lengths, self.labels(batch))
        return loss.item(), self.greedy_words(log_posteriors.transpose(0, 1), lengths)
