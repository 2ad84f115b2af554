"""Settings of networks. Reading them does not import torch."""

from typing import Annotated, Literal

import msgspec

from asrkit.core.config import Count, Probability, Section, Whole
from asrkit.features.config import NormalisationConfig

Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Depth = Annotated[int, msgspec.Meta(ge=1, le=200)]


class Convolution(Section):
    """Sizes are frequency first, then time."""

    channels: Count
    kernel: tuple[Count, Count]
    stride: tuple[Count, Count]


class DeepSpeechNetwork(Section):
    """The defaults are those of deepspeech.pytorch's AN4 tutorial."""

    # utterance: one mean and deviation for the whole utterance; bins: a mean for each bin, one deviation
    normalisation: Literal["utterance", "bins"] = "utterance"
    convolutions: tuple[Convolution, ...] = (Convolution(32, (41, 11), (2, 2)), Convolution(32, (21, 11), (2, 1)))
    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    layers: Depth = 5
    hidden_size: Count = 1024
    bidirectional: bool = True
    lookahead: Count = 20  # frames that a one-directional network sees of the future, the present included
    dropout: Fraction = 0.0


Input = Literal["conv2d", "conv2d1", "conv2d2", "conv2d6", "conv2d8", "linear"]
SUBSAMPLERS: dict[Input, tuple[tuple[int, int], ...]] = {  # each convolution's kernel and stride
    "conv2d": ((3, 2), (3, 2)),
    "conv2d1": ((3, 1), (3, 1)),
    "conv2d2": ((3, 2), (3, 1)),
    "conv2d6": ((3, 2), (5, 3)),
    "conv2d8": ((3, 2), (3, 2), (3, 2)),
    "linear": (),
}
Activation = Literal["swish", "relu", "tanh", "hardtanh", "selu"]
Cell = Literal["lstm", "gru"]


class EncoderConfig(Section):
    type: Literal["conformer", "transformer", "rnn", "vgg_rnn"] = "conformer"
    size: Count = 256  # of its output
    layers: Depth = 6
    hidden_size: Count = 1024  # of a feed-forward layer, or of one direction of a recurrent layer
    dropout: Fraction = 0.1
    # conformer and transformer
    heads: Count = 4
    input: Input = "conv2d"
    input_channels: Count | None = None  # by default `size`, which makes the input the costliest part
    norm_first: bool = True
    intermediate_layers: tuple[Count, ...] = ()  # counted from 1; they get a CTC loss too
    self_conditioning: bool = False  # whether their posteriors are fed to the next layer
    # conformer
    positions: Literal["relative", "legacy", "absolute", "scaled"] = "relative"
    macaron: bool = True
    kernel: Whole = 15  # 0 for no convolution
    activation: Activation = "swish"
    # rnn and vgg_rnn
    cell: Cell = "lstm"
    bidirectional: bool = True
    projection: bool = True  # after every layer, not just the last
    strides: tuple[Count, ...] = (2, 2)  # of the first layers of a projected rnn

    def __post_init__(self) -> None:
        if not self.is_recurrent:
            _check_heads(self.size, self.heads)
        if self.kernel and self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        if any(self.is_recurrent or layer >= self.layers for layer in self.intermediate_layers):
            raise ValueError("intermediate_layers must be below the last layer of a conformer or transformer")

    @property
    def is_recurrent(self) -> bool:
        return self.type in ("rnn", "vgg_rnn")


class DecoderConfig(Section):
    type: Literal["transformer", "rnn", "mlm"] = "transformer"  # mlm is Mask-CTC's masked language model
    layers: Depth = 3
    hidden_size: Count = 1024  # of a feed-forward layer or a recurrent cell
    dropout: Fraction = 0.1
    # transformer and mlm
    heads: Count = 4
    norm_first: bool = True
    # rnn
    cell: Cell = "lstm"
    attention_size: Count = 320
    location_channels: Count = 10
    location_reach: Whole = 100  # frames on each side
    context_residual: bool = False  # whether the output layer sees the attended frames too


class JointConfig(Section):
    normalisation: NormalisationConfig = msgspec.field(default_factory=NormalisationConfig)
    encoder: EncoderConfig = msgspec.field(default_factory=EncoderConfig)
    decoder: DecoderConfig = msgspec.field(default_factory=DecoderConfig)
    ctc_weight: Probability = 0.3  # at 0 there is no CTC head, and at 1 no decoder
    intermediate_weight: Fraction = 0.3  # the intermediate layers' share of the CTC loss
    label_smoothing: Fraction = 0.1

    def __post_init__(self) -> None:
        if self.ctc_weight == 0 and (self.is_masked or self.encoder.self_conditioning):
            raise ValueError("ctc_weight must be above 0 for an mlm decoder and for self_conditioning")
        if self.ctc_weight < 1 and self.decoder.type != "rnn":
            _check_heads(self.encoder.size, self.decoder.heads)

    @property
    def is_masked(self) -> bool:
        return self.decoder.type == "mlm"


class LmNetwork(Section):
    type: Literal["lstm", "gru", "rnn", "transformer"] = "lstm"
    embedding_size: Count = 128
    size: Count = 256
    layers: Depth = 2
    dropout: Fraction = 0.1
    # transformer
    heads: Count = 4
    hidden_size: Count = 1024
    positions: bool = True

    def __post_init__(self) -> None:
        if self.type == "transformer":
            _check_heads(self.size, self.heads)


class TdnnConfig(Section):
    normalisation: NormalisationConfig = msgspec.field(default_factory=NormalisationConfig)
    convolutions: tuple[Convolution, ...] = (Convolution(16, (5, 5), (2, 2)),)
    size: Count = 128
    dilations: Annotated[tuple[Count, ...], msgspec.Meta(max_length=200)] = (1, 2, 3, 4, 2)  # one a layer
    dropout: Fraction = 0.1
    label_smoothing: Fraction = 0.0

    def __post_init__(self) -> None:
        if any(convolution.kernel[1] % 2 == 0 for convolution in self.convolutions):
            raise ValueError("kernels must be odd in time")


def _check_heads(size: int, heads: int) -> None:
    if size % heads or size % 2:
        raise ValueError(f"size ({size}) must be even, and a multiple of heads ({heads})")
