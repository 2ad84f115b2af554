"""The encoder: samples to frames."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from asrkit.core.config import convert
from asrkit.features.wav2vec2.layers import Architecture, Convolution, Projection, Transformer


class Wav2Vec2(nn.Module):
    """No clip affects another: the convolutions, which normalise over time, and attention take one at a time."""

    def __init__(self, config: dict[str, Any], rate: int, standardises: bool, source: object = "encoder.json") -> None:
        """`config` is Hugging Face's, with its defaults filled in."""
        super().__init__()
        self._config, self.rate, self._standardises = config, rate, standardises
        shape = self._shape = convert(config, Architecture, source)
        layers = nn.Sequential(*(Convolution(shape, index) for index in range(len(shape.conv_dim))))
        self.convolutions = nn.ModuleDict({"conv_layers": layers}).requires_grad_(False)
        self.projection, self.transformer = Projection(shape), Transformer(shape)
        self.size, self.stride = shape.hidden_size, math.prod(shape.conv_stride)

    @classmethod
    def described(cls, description: bytes) -> "Wav2Vec2":
        """With fresh weights."""
        return cls(**json.loads(description))

    def description(self) -> bytes:
        tree = {"config": self._config, "rate": self.rate, "standardises": self._standardises}
        return json.dumps(tree, indent=1).encode()

    def digest(self) -> str:
        hashes = (hashlib.sha256(weights.cpu().contiguous().numpy().data) for weights in self.state_dict().values())
        return hashlib.sha256(b"".join(sorted(own.digest() for own in hashes))).hexdigest()[:16]

    def freeze(self, layers: int) -> None:
        """Keep the lowest `layers` as they are, and all that is below them."""
        for module in (self.projection, self.transformer) if layers else ():
            module.requires_grad_(False)
        self.transformer.layers[layers:].requires_grad_(True)

    def output_lengths(self, samples: Tensor) -> Tensor:
        for kernel, stride in zip(self._shape.conv_kernel, self._shape.conv_stride):
            samples = (samples - kernel) // stride + 1
        return samples.clamp(min=0)

    def forward(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Clips that each fill a frame at least, to (frames, size) each."""
        if self._standardises:
            clips = [(clip - clip.mean()) / (clip.var(correction=0) + 1e-7).sqrt() for clip in clips]
        convolved = [self.convolutions["conv_layers"](clip[None, :, None])[0] for clip in clips]
        lengths = [len(own) for own in convolved]
        return list(self.transformer(self.projection(torch.cat(convolved)), lengths).split(lengths))
