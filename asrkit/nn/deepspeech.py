"""DeepSpeech 2 (Amodei et al., 2016). Padding never reaches an utterance's own frames."""

from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.config import DeepSpeechNetwork
from asrkit.nn.convolutions import ConvolutionFront
from asrkit.nn.padding import CELLS, Reversal, frame_mask


class Recurrent(nn.Module):
    def __init__(self, inputs: int, config: DeepSpeechNetwork, first: bool) -> None:
        super().__init__()
        self.norm = None if first else nn.BatchNorm1d(inputs)
        self.dropout = nn.Dropout(config.dropout)
        self.forwards = CELLS[config.cell](inputs, config.hidden_size)
        self.backwards = CELLS[config.cell](inputs, config.hidden_size) if config.bidirectional else None

    def forward(self, frames: Tensor, reverse: Reversal) -> Tensor:
        """(frames, batch, size) in and out. The two directions are summed."""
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
        self.convolutions = ConvolutionFront(config.convolutions, bins)
        self.stride, size, hidden = self.convolutions.stride, self.convolutions.size, config.hidden_size
        self.layers = nn.ModuleList(Recurrent(hidden if n else size, config, n == 0) for n in range(config.layers))
        self.lookahead = None if config.bidirectional else Lookahead(hidden, config.lookahead)
        self.norm = nn.BatchNorm1d(hidden)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(hidden, tokens, bias=False)

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.convolutions.output_size(lengths, axis=1)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Zero-padded (batch, frames, bins) to log-posteriors (fewer frames, batch, tokens), and their lengths."""
        frames, lengths = self.encode(features, lengths)
        logits = self.output(self.dropout(self.norm(frames.flatten(0, 1))))
        return logits.unflatten(0, frames.shape[:2]).float().log_softmax(dim=2), lengths

    def encode(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """What the output layer sees, (fewer frames, batch, size)."""
        frames, lengths = self.convolutions(features, lengths)
        frames = frames.transpose(0, 1).contiguous()
        reverse = Reversal(lengths, len(frames))
        for layer in self.layers:
            frames = layer(frames, reverse)
        return self.lookahead(frames, frame_mask(lengths, len(frames))) if self.lookahead else frames, lengths
