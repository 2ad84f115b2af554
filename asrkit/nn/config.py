"""Settings of networks. Reading them does not import torch."""

from typing import Annotated, Literal

import msgspec

from asrkit.core.config import Count, Section

Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]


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
    layers: Count = 5
    hidden_size: Count = 1024
    bidirectional: bool = True
    lookahead: Count = 20  # frames that a one-directional network sees of the future, the present included
    dropout: Fraction = 0.0
