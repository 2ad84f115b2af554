"""Settings that the families with a network share."""

from typing import Annotated, Literal

import msgspec
from msgspec import field

from asrkit.core.config import SOME, Count, NonNegative, Positive, Section
from asrkit.systems.base import SystemConfig
from asrkit.training.config import AugmentConfig, DeviceName, LoopConfig

USUAL_LM_WEIGHT = 0.5  # beside CTC, where none has been tuned


class RunningConfig(Section, kw_only=True):
    least_dynamic_range_db: NonNegative = 2.0  # a clip whose level varies less is steady noise or silence
    batch_size: Count = 16
    device: DeviceName = "auto"
    gpus: Count = 1  # each takes one job at a time
    precision: Literal["auto", "float64", "float32", "bfloat16", "float16"] = "auto"


class NeuralConfig(SystemConfig, kw_only=True):
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    train: LoopConfig = field(default_factory=LoopConfig)
    decode: RunningConfig = field(default_factory=RunningConfig)


class SpellingConfig(NeuralConfig, kw_only=True):
    """Of a network that spells its words in tokens, with no pronunciations."""

    def __post_init__(self) -> None:
        if self.tokens.type == "phone":
            raise ValueError("tokens.type must be char, word, bpe or unigram for this system")


class CtcTuneConfig(Section):
    lm_weights: Annotated[tuple[NonNegative, ...], SOME] = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)
    penalties: Annotated[tuple[float, ...], SOME] = (-1, 0, 1, 2, 3, 4, 6)
    beam: Count = 32


class CtcDecodeConfig(RunningConfig):
    search: Literal["greedy", "beam", "wfst"] = "beam"
    lm_weight: NonNegative | None = None  # alpha; by default as tuned on dev
    penalty: float | None = None  # beta, added to the score for each word; by default as tuned on dev
    beam: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 64  # prefixes; the WFST search keeps 100 states for each
    width: Positive = 10.0  # how far below the best a prefix may fall
    wfst_width: Positive = 25.0  # the same for the WFST search, whose paths are not summed
    token_width: Positive = 5.0  # how far below a frame's best a token may be, to extend a prefix
    lexicon: bool = True  # whether the beam search may spell only the language model's words
    unknown_cost: NonNegative = 10.0  # without the lexicon, what any other word costs beyond the LM's <unk>
