"""Time-delay networks that classify each frame, or a whole clip."""

import torch
from torch import Tensor, nn

from asrkit.nn.config import TdnnConfig
from asrkit.nn.convolutions import Tdnn
from asrkit.nn.padding import frame_mask


class FrameClassifier(nn.Module):
    log_priors: Tensor

    def __init__(self, config: TdnnConfig, bins: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.output = Tdnn(config, bins), nn.Linear(config.size, classes)
        self.stride = self.encoder.front.stride
        self.register_buffer("log_priors", torch.zeros(classes))

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Log-posteriors (batch, fewer frames, classes), and their lengths."""
        frames, lengths = self.encoder(features, lengths)
        return self.output(frames).float().log_softmax(dim=2), lengths


class ClipClassifier(nn.Module):
    def __init__(self, config: TdnnConfig, bins: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.output = Tdnn(config, bins), nn.Linear(2 * config.size, classes)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return lengths.clamp(max=1)

    def encode(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, size): each unit's mean and peak over the clip."""
        frames, lengths = self.encoder(features, lengths)
        own, counts = frame_mask(lengths, frames.shape[1])[:, :, None], lengths.clamp(min=1)[:, None]
        rectified = frames.relu() * own
        return torch.cat([rectified.sum(dim=1) / counts, rectified.amax(dim=1)], dim=1)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Log-posteriors (batch, classes)."""
        return self.output(self.encode(features, lengths)).float().log_softmax(dim=1)
