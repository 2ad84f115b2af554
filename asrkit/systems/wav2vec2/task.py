"""What the training loop needs to fine-tune an encoder."""

import logging
from pathlib import Path

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.features.config import ENCODER_DESCRIPTION
from asrkit.features.reader import FeatureReader
from asrkit.features.wav2vec2.loading import has_ctc_head, load_encoder
from asrkit.nn.wav2vec2_ctc import Wav2Vec2Ctc
from asrkit.systems.base import Training
from asrkit.systems.neural.token_task import TokenTask, tokenizer_for
from asrkit.systems.wav2vec2.config import Wav2Vec2Config
from asrkit.systems.wav2vec2.importing import pretrained_ctc

log = logging.getLogger(__name__)


class FineTuning(TokenTask):
    def __init__(self, config: Wav2Vec2Config, train: FeatureReader, training: Training) -> None:
        model, tokenizer = config.model, tokenizer_for(config, training)
        keeps_head = config.tokens.type == "char" and not model.layers and has_ctc_head(model.encoder)
        old, old_tokens = pretrained_ctc(model.encoder) if keeps_head else (None, [])
        encoder = old.encoder if old else load_encoder(model.encoder, model.layers)[0]
        if encoder.rate != train.frontend.rate:
            raise AsrkitError(f"{model.encoder}: takes {encoder.rate} Hz.", "Set features.sample_rate to that.")
        encoder.freeze(model.frozen_layers)
        network = Wav2Vec2Ctc(encoder, train.frontend.dim, len(tokenizer.tokens))
        if old:
            rows = {token.casefold(): row for row, token in enumerate(old_tokens)}
            known = {index: rows[t.casefold()] for index, t in enumerate(tokenizer.tokens) if t.casefold() in rows}
            for name, weights in network.output.state_dict().items():
                weights[list(known)] = old.output.state_dict()[name][list(known.values())]
            log.info("%s has %d of the %d tokens", model.encoder, len(known), len(tokenizer.tokens))
        super().__init__(network, tokenizer, np.copy)  # the encoder standardises each clip itself

    def save(self, directory: Path) -> None:
        super().save(directory)
        (directory / ENCODER_DESCRIPTION).write_bytes(self.network.encoder.description())
