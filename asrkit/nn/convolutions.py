"""Convolutional front ends and encoders. Padding never reaches an utterance's own frames."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.config import Convolution, TdnnConfig
from asrkit.nn.padding import frame_mask


class MaskedConvolution(nn.Module):
    def __init__(self, inputs: int, config: Convolution) -> None:
        super().__init__()
        self.config = config
        padding = (config.kernel[0] // 2, config.kernel[1] // 2)
        self.convolution = nn.Conv2d(inputs, config.channels, config.kernel, config.stride, padding, bias=False)
        self.norm = nn.BatchNorm2d(config.channels)

    def output_size(self, size: Tensor, axis: int) -> Tensor:
        return (size - self.config.kernel[axis] % 2) // self.config.stride[axis] + 1

    def forward(self, images: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, channels, bins, frames) in and out."""
        images = functional.hardtanh(self.norm(self.convolution(images)), 0, 20)
        lengths = self.output_size(lengths, axis=1)
        return images * frame_mask(lengths, images.shape[3])[:, None, None], lengths


class ConvolutionFront(nn.ModuleList):
    """Zero-padded (batch, frames, bins) to (batch, fewer frames, size)."""

    def __init__(self, configs: Sequence[Convolution], bins: int) -> None:
        channels = [1, *(config.channels for config in configs)]
        layers = [MaskedConvolution(*arguments) for arguments in zip(channels, configs)]
        super().__init__(layers)
        self._layers, self.stride = layers, math.prod(config.stride[1] for config in configs)
        self.size = channels[-1] * int(self.output_size(torch.tensor(bins, device="cpu"), axis=0))

    def output_size(self, size: Tensor, axis: int) -> Tensor:
        for layer in self._layers:
            size = layer.output_size(size, axis)
        return size

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if not self._layers:
            return features, lengths
        images = features.transpose(1, 2)[:, None].contiguous(memory_format=torch.channels_last)
        for layer in self._layers:
            images, lengths = layer(images, lengths)
        return images.permute(0, 3, 2, 1).flatten(2), lengths


class TdnnLayer(nn.Module):
    """Residual, over three frames. As images one row high and channels last, frames have the fastest kernels."""

    def __init__(self, size: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(size, size, (1, 3), padding=(0, dilation), dilation=dilation, bias=False)
        self.norm, self.dropout = nn.BatchNorm2d(size), dropout

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """Zero-padded (batch, size, 1, frames) in and out. `mask` is (batch, 1, frames, 1)."""
        # A unit is dropped for a whole utterance, as in Kaldi: drawing for every frame would cost as much as the layer.
        kept = functional.dropout(frames.new_ones(len(frames), 1, 1, frames.shape[1]), self.dropout, self.training)
        return frames.addcmul(self.norm(self.convolution(frames)).relu_(), (mask * kept).permute(0, 3, 1, 2))


class Tdnn(nn.Module):
    """A time-delay network."""

    def __init__(self, config: TdnnConfig, bins: int) -> None:
        super().__init__()
        size, self.front = config.size, ConvolutionFront(config.convolutions, bins)
        self.input, self.norm = nn.Linear(self.front.size, size), nn.BatchNorm1d(size)
        self.layers = nn.ModuleList(TdnnLayer(size, dilation, config.dropout) for dilation in config.dilations)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Zero-padded (batch, frames, bins) to (batch, fewer frames, size), and their lengths."""
        frames, lengths = self.front(features, lengths)
        frames = self.input(frames)
        mask = frame_mask(lengths, frames.shape[1])[:, None, :, None].to(frames)
        images = (frames[:, None] * mask).permute(0, 3, 1, 2)
        for layer in self.layers:
            images = layer(images, mask)
        return self.norm(images.permute(0, 2, 3, 1).flatten(0, 2)).view_as(frames), lengths
