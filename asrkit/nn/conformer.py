"""The Conformer encoder, and the Transformer encoder, which is one without its additions."""

import math
from collections.abc import Callable
from functools import partial

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from asrkit.nn.attention import RelativeAttention, SelfAttention, sinusoids
from asrkit.nn.blocks import FeedForward, GatedConvolution, LinearInput, Residual, layer_norm
from asrkit.nn.config import SUBSAMPLERS, EncoderConfig
from asrkit.nn.padding import frame_mask


class Subsampler(nn.Module):
    """Unpadded convolutions, so an output frame sees real frames alone. `shapes` are kernels and strides."""

    def __init__(self, bins: int, channels: int, size: int, shapes: tuple[tuple[int, int], ...]) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv2d(channels if index else 1, channels, *shape) for index, shape in enumerate(shapes)
        )
        self.output = nn.Linear(channels * int(_subsampled(torch.tensor(bins, device="cpu"), shapes)), size)

    def forward(self, features: Tensor) -> Tensor:
        images = features[:, :, :, None].permute(0, 3, 1, 2)  # channels last
        for convolution in self.convolutions:
            images = convolution(images).relu_()
        return self.output(images.transpose(1, 2).flatten(2))


class ConformerBlock(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        size, heads, activation = config.size, config.heads, config.activation
        residual = partial(Residual, size=size, dropout=config.dropout, norm_first=config.norm_first)

        def feed_forward() -> Residual:
            return residual(FeedForward(size, config.hidden_size, activation), scale=0.5 if config.macaron else 1)

        relative, legacy = config.positions in ("relative", "legacy"), config.positions == "legacy"
        self.macaron = feed_forward() if config.macaron else nn.Identity()
        self.attention = residual(RelativeAttention(size, heads, legacy) if relative else SelfAttention(size, heads))
        self.convolution = residual(GatedConvolution(size, config.kernel, activation)) if config.kernel else None
        self.feed_forward = feed_forward()
        self.norm = layer_norm(size, bool(config.kernel))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        frames = self.attention(self.macaron(frames), mask[:, None, None])
        if self.convolution:
            frames = self.convolution(frames, mask)
        return self.norm(self.feed_forward(frames))


class ConformerEncoder(nn.Module):
    def __init__(self, config: EncoderConfig, bins: int) -> None:
        super().__init__()
        plain = config.type == "transformer"
        if plain:
            config = replace(config, positions="absolute", macaron=False, kernel=0, activation="relu")
        self.config, self._shapes, size = config, SUBSAMPLERS[config.input], config.size
        self.stride = math.prod(stride for _, stride in self._shapes)
        channels = config.input_channels or size
        self.input = Subsampler(bins, channels, size, self._shapes) if self._shapes else LinearInput(bins, size, plain)
        self.position_scale = nn.Parameter(torch.tensor(1.0)) if config.positions == "scaled" else None
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(ConformerBlock(config) for _ in range(config.layers))
        self.norm = layer_norm(size, config.norm_first)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return _subsampled(lengths, self._shapes)

    def forward(self, features: Tensor, lengths: Tensor, midway: Callable[[Tensor], Tensor | None]) -> Tensor:
        """`midway` is shown the output of each intermediate layer, and may return something to add to it."""
        frames = self.input(features)
        if self.position_scale is None:
            frames = frames * math.sqrt(self.config.size)
        if self.config.positions in ("absolute", "scaled"):
            codes = sinusoids(torch.arange(frames.shape[1]), frames)
            frames = frames + (codes if self.position_scale is None else self.position_scale * codes)
        frames, mask = self.dropout(frames), frame_mask(self.output_lengths(lengths).clamp(min=1), frames.shape[1])
        for number, block in enumerate(self.blocks, 1):
            frames = block(frames, mask)
            if number in self.config.intermediate_layers and (hint := midway(self.norm(frames))) is not None:
                frames = frames + hint
        return self.norm(frames)


def _subsampled(sizes: Tensor, shapes: tuple[tuple[int, int], ...]) -> Tensor:
    for kernel, stride in shapes:
        sizes = (sizes - kernel) // stride + 1
    return sizes.clamp(min=0)
