"""A wav2vec 2.0 encoder with a CTC head."""

from torch import Tensor, nn

from asrkit.features.batching import check_length
from asrkit.features.wav2vec2.network import Wav2Vec2


class Wav2Vec2Ctc(nn.Module):
    """Its features are rows of `width` samples."""

    def __init__(self, encoder: Wav2Vec2, width: int, tokens: int) -> None:
        super().__init__()
        self.encoder, self.output = encoder, nn.Linear(encoder.size, tokens)
        self.width, self.stride = width, encoder.stride / width

    def output_lengths(self, lengths: Tensor) -> Tensor:
        return self.encoder.output_lengths(lengths * self.width)

    def encode(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(frames, batch, size), and their lengths."""
        outputs, encoder = self.output_lengths(lengths), self.encoder
        check_length(int(outputs.max()), encoder.stride / encoder.rate)
        # A clip too short for one frame is run with its padding, and given no frames.
        clips = [own[: length if count else None].flatten() for own, length, count in zip(features, lengths, outputs)]
        return nn.utils.rnn.pad_sequence(encoder(clips)), outputs

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames, lengths = self.encode(features, lengths)
        return self.output(frames).float().log_softmax(dim=2), lengths
