"""An encoder with a CTC head and an attention decoder (Watanabe et al., 2017; Higuchi et al., 2020)."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from asrkit.nn.config import JointConfig
from asrkit.nn.conformer import ConformerEncoder
from asrkit.nn.ctc import ctc_loss
from asrkit.nn.decoders import RecurrentDecoder, TransformerDecoder
from asrkit.nn.padding import unpadded
from asrkit.nn.recurrent import RecurrentEncoder
from asrkit.nn.sentences import Labels, masked_losses, sentence_losses
from asrkit.nn.state import State


class Encoded(NamedTuple):
    memory: Tensor  # (batch, frames, size)
    lengths: Tensor
    log_posteriors: Tensor | None  # CTC's, (batch, frames, tokens)

    def state(self) -> State:
        return State(self.memory, self.lengths.clamp(min=1))

    def ctc_matrices(self) -> list[np.ndarray]:
        assert self.log_posteriors is not None
        return unpadded(self.log_posteriors, self.lengths)

    def select(self, rows: list[int]) -> "Encoded":
        lengths = self.lengths[rows]
        frames = max(int(lengths.max()), 1)
        posteriors = None if self.log_posteriors is None else self.log_posteriors[rows, :frames]
        return Encoded(self.memory[rows, :frames], lengths, posteriors)


class JointNetwork(nn.Module):
    """Token 0 is the blank and the last is <sos/eos>. A masked-LM decoder has one more, the mask."""

    def __init__(self, config: JointConfig, bins: int, tokens: int) -> None:
        super().__init__()
        self.config, self.edge, self.mask_token, size = config, tokens - 1, tokens, config.encoder.size
        self.encoder = (RecurrentEncoder if config.encoder.is_recurrent else ConformerEncoder)(config.encoder, bins)
        self.stride = self.encoder.stride
        self.ctc = nn.Linear(size, tokens) if config.ctc_weight > 0 else None
        self.conditioning = nn.Linear(tokens, size) if config.encoder.self_conditioning else None
        decoder = RecurrentDecoder if config.decoder.type == "rnn" else TransformerDecoder
        self.decoder = decoder(config.decoder, size, tokens + config.is_masked) if config.ctc_weight < 1 else None

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.encoder.output_lengths(lengths)

    def forward(self, features: Tensor, lengths: Tensor, intermediate: list[Tensor] | None = None) -> Encoded:
        """Zero-padded (batch, frames, bins). The log-posteriors of intermediate layers are put in `intermediate`."""

        def midway(frames: Tensor) -> Tensor | None:
            if intermediate is None and not self.conditioning:
                return None
            log_posteriors = self._log_posteriors(frames)
            if intermediate is not None:
                intermediate.append(log_posteriors)
            return self.conditioning(log_posteriors.exp()) if self.conditioning else None

        memory = self.encoder(features, lengths, midway)
        return Encoded(memory, self.output_lengths(lengths), self._log_posteriors(memory) if self.ctc else None)

    def loss(self, features: Tensor, lengths: Tensor, labels: Labels) -> tuple[Tensor, Encoded]:
        """(1 - ctc_weight) * attention + ctc_weight * CTC, summed over the batch."""
        config, intermediate = self.config, list[Tensor]()
        encoded, terms = self(features, lengths, intermediate if self.ctc else None), []
        if encoded.log_posteriors is not None:
            share = config.intermediate_weight if intermediate else 0
            heads = [(1 - share, encoded.log_posteriors), *((share / len(intermediate), own) for own in intermediate)]
            for weight, log_posteriors in heads:
                loss = ctc_loss(log_posteriors.transpose(0, 1), encoded.lengths, labels).to(features.device)
                terms.append(config.ctc_weight * weight * loss)
        if self.decoder:
            state, smoothing = encoded.state(), config.label_smoothing
            if config.is_masked:
                random = None if self.training else torch.Generator().manual_seed(0)  # so that epochs compare
                losses = masked_losses(self.decoder, labels, self.mask_token, state, smoothing, random)
            else:
                losses = sentence_losses(self.decoder, labels, self.edge, state, smoothing)
            terms.append((1 - config.ctc_weight) * losses.sum())
        return torch.stack(terms).sum(), encoded

    def read_out(self, encoded: Encoded, labels: list[int]) -> Tensor | None:
        """The decoder's logits for each of one utterance's `labels`, and for its end unless it is a masked LM."""
        if not self.decoder or (self.config.is_masked and not labels):
            return None
        tokens = torch.tensor([labels if self.config.is_masked else [self.edge, *labels]], device=encoded.memory.device)
        visible = [torch.ones_like(tokens, dtype=torch.bool)] if self.config.is_masked else []
        return self.decoder(tokens, encoded.state(), *visible)[0]

    def _log_posteriors(self, frames: Tensor) -> Tensor:
        assert self.ctc
        logits = self.ctc(frames)
        return logits.log_softmax(dim=2, dtype=torch.promote_types(logits.dtype, torch.float32))
