"""DeepSpeech 2 (Amodei et al., 2016). Padding never reaches an utterance's own frames."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.config import Convolution, DeepSpeechNetwork

_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


def frame_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch, frames): true on an utterance's own frames."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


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


class Recurrent(nn.Module):
    """The backward direction runs forward on reversed utterances, so that padding always comes last.

    Packing the batch would do the same, but leaves the fused CPU kernels unused.
    """

    def __init__(self, inputs: int, config: DeepSpeechNetwork, first: bool) -> None:
        super().__init__()
        self.norm = None if first else nn.BatchNorm1d(inputs)
        self.dropout = nn.Dropout(config.dropout)
        self.forwards = _CELLS[config.cell](inputs, config.hidden_size)
        self.backwards = _CELLS[config.cell](inputs, config.hidden_size) if config.bidirectional else None

    def forward(self, frames: Tensor, reversal: Tensor) -> Tensor:
        """(frames, batch, size) in and out. `reversal` orders the first two axes, flattened, back to front."""

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, reversal).view_as(values)

        if self.norm:
            frames = self.norm(frames.flatten(0, 1)).view_as(frames)
        frames = self.dropout(frames)
        outputs = self.forwards(frames)[0]
        return outputs + reverse(self.backwards(reverse(frames))[0]) if self.backwards else outputs


class Lookahead(nn.Module):
    """Each unit's weighted sum over the next few frames."""

    def __init__(self, size: int, frames: int) -> None:
        super().__init__()
        self.frames = frames
        self.convolution = nn.Conv1d(size, size, frames, groups=size, bias=False)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        padded = functional.pad(frames.permute(1, 2, 0) * mask[:, None], (0, self.frames - 1))
        return functional.hardtanh(self.convolution(padded), 0, 20).permute(2, 0, 1)


class DeepSpeech(nn.Module):
    def __init__(self, config: DeepSpeechNetwork, bins: int, tokens: int) -> None:
        super().__init__()
        self.stride = math.prod(convolution.stride[1] for convolution in config.convolutions)
        channels = [1, *(convolution.channels for convolution in config.convolutions)]
        self._front = [MaskedConvolution(*arguments) for arguments in zip(channels, config.convolutions)]
        self.convolutions = nn.ModuleList(self._front)
        size, hidden = channels[-1] * int(self._output_size(torch.tensor(bins), axis=0)), config.hidden_size
        self.layers = nn.ModuleList(Recurrent(hidden if n else size, config, n == 0) for n in range(config.layers))
        self.lookahead = None if config.bidirectional else Lookahead(hidden, config.lookahead)
        self.norm = nn.BatchNorm1d(hidden)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(hidden, tokens, bias=False)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self._output_size(lengths, axis=1)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Zero-padded (batch, frames, bins) to log-posteriors (fewer frames, batch, tokens), and their lengths."""
        images = features.transpose(1, 2)[:, None].contiguous(memory_format=torch.channels_last)
        for convolution in self._front:
            images, lengths = convolution(images, lengths)
        frames = images.permute(3, 0, 2, 1).flatten(2).contiguous()
        count, batch, _ = frames.shape
        mask, times = frame_mask(lengths, count), torch.arange(count, device=lengths.device)
        sources = torch.where(mask, lengths[:, None] - 1 - times, times).T
        reversal = (sources * batch + torch.arange(batch, device=lengths.device)).flatten()
        for layer in self.layers:
            frames = layer(frames, reversal)
        if self.lookahead:
            frames = self.lookahead(frames, mask)
        logits = self.output(self.dropout(self.norm(frames.flatten(0, 1))))
        return logits.view(count, batch, -1).float().log_softmax(dim=2), lengths

    def _output_size(self, size: Tensor, axis: int) -> Tensor:
        for convolution in self._front:
            size = convolution.output_size(size, axis)
        return size
