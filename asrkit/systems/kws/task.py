"""What the training loop needs of a keyword network. Its classes are the tokens; the blank is silence."""

import torch

from asrkit.core.errors import AsrkitError, some
from asrkit.features.normalisation import Normaliser
from asrkit.features.reader import FeatureReader
from asrkit.nn.classifiers import ClipClassifier
from asrkit.systems.base import Training
from asrkit.systems.kws import Config
from asrkit.systems.neural.token_task import TokenTask, tokenizer_for
from asrkit.training.examples import Batch


class KeywordTask(TokenTask):
    def __init__(self, config: Config, train: FeatureReader, training: Training) -> None:
        if phrases := [key for key, words in train.data.transcripts().items() if len(words) > 1]:
            raise AsrkitError(
                f"{train.data.path / 'text'}: a keyword network takes one word a clip at most: {some(phrases)}.",
                "Join a phrase's words, as in hey_you, or use another model.",
            )
        tokenizer, self._smoothing = tokenizer_for(config, training), config.model.label_smoothing
        network = ClipClassifier(config.model, train.frontend.dim, len(tokenizer.tokens))
        super().__init__(network, tokenizer, Normaliser.estimate(config.model.normalisation, train.each()))

    def loss(self, batch: Batch) -> torch.Tensor:
        return self._loss(self.network(batch.features, batch.lengths), batch)

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]]]:
        log_posteriors = self.network(batch.features, batch.lengths)
        words = [self.tokenizer.decode([best] if best else []) for best in log_posteriors.argmax(dim=1).tolist()]
        return self._loss(log_posteriors, batch).item(), words

    def _loss(self, log_posteriors: torch.Tensor, batch: Batch) -> torch.Tensor:
        labels = torch.tensor([own[0] if own else 0 for own in self.labels(batch)], device=log_posteriors.device)
        return torch.nn.functional.cross_entropy(
            log_posteriors, labels, reduction="sum", label_smoothing=self._smoothing
        )
