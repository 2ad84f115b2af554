"""The recurrent encoder, with or without a VGG front."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.config import EncoderConfig
from asrkit.nn.padding import CELLS, Reversal, frame_mask

_VGG_CHANNELS = (1, 64, 64, 128, 128)


class Vgg(nn.Module):
    """Two pairs of convolutions, each followed by pooling that halves both axes."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        pairs = pairwise(_VGG_CHANNELS)
        self.convolutions = nn.ModuleList(nn.Conv2d(inputs, outputs, 3, padding=1) for inputs, outputs in pairs)
        self.size = _VGG_CHANNELS[-1] * math.ceil(bins / 4)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        images = features[:, :, :, None].permute(0, 3, 1, 2)  # channels last
        for index, convolution in enumerate(self.convolutions):
            images = convolution(images).relu_() * frame_mask(lengths, images.shape[2])[:, None, :, None]
            if index % 2:
                images, lengths = functional.max_pool2d(images, 2, ceil_mode=True), (lengths + 1) // 2
        return images.transpose(1, 2).flatten(2), lengths


class RecurrentLayer(nn.Module):
    """(frames, batch, size) in and out. The two directions lie side by side, and are then projected."""

    def __init__(self, inputs: int, config: EncoderConfig, stride: int, projected: bool) -> None:
        super().__init__()
        self.stride, both = stride, config.hidden_size * (1 + config.bidirectional)
        self.forwards = CELLS[config.cell](inputs, config.hidden_size)
        self.backwards = CELLS[config.cell](inputs, config.hidden_size) if config.bidirectional else None
        self.projection = nn.Linear(both, config.size) if projected else nn.Identity()
        self.size = config.size if projected else both

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return (lengths + 1) // self.stride if self.stride > 1 else lengths  # ESPnet's rounding

    def forward(self, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.forwards(frames)[0]
        if self.backwards:
            reverse = Reversal(lengths, len(frames))
            outputs = torch.cat([outputs, reverse(self.backwards(reverse(frames))[0])], dim=2)
        return self.projection(outputs[:: self.stride]), self.output_lengths(lengths)


class RecurrentEncoder(nn.Module):
    """With `projection`, every layer is projected and may drop frames. Otherwise only the last is projected."""

    def __init__(self, config: EncoderConfig, bins: int) -> None:
        super().__init__()
        self.projection = config.projection
        self.vgg = Vgg(bins) if config.type == "vgg_rnn" else None
        strides = dict(enumerate(config.strides)) if config.projection and not self.vgg else {}
        layers: list[RecurrentLayer] = []
        for index in range(config.layers):
            inputs = layers[-1].size if layers else self.vgg.size if self.vgg else bins
            projected = config.projection or index == config.layers - 1
            layers.append(RecurrentLayer(inputs, config, strides.get(index, 1), projected))
        self._layers, self.layers = layers, nn.ModuleList(layers)
        self.stride = 4 if self.vgg else math.prod(layer.stride for layer in layers)
        self.dropout = nn.Dropout(config.dropout)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        lengths = (lengths + 3) // 4 if self.vgg else lengths
        for layer in self._layers:
            lengths = layer.output_lengths(lengths)
        return lengths

    def forward(self, features: Tensor, lengths: Tensor, _: object) -> Tensor:
        if self.vgg:
            features, lengths = self.vgg(features, lengths)
        frames = features.transpose(0, 1).contiguous()
        for index, layer in enumerate(self._layers):
            if index:
                frames = self.dropout(frames).tanh() if self.projection else self.dropout(frames)
            frames, lengths = layer(frames, lengths)
        return (frames if self.projection else frames.tanh()).transpose(0, 1).contiguous()
