"""Settings of decoding, for every family that ends in CTC."""

from typing import Annotated, Literal

import msgspec

from asrkit.core.config import Count, NonNegative, Positive, Section
from asrkit.training.config import DeviceName, Precision


class CtcTuneConfig(Section):
    lm_weights: Annotated[tuple[NonNegative, ...], msgspec.Meta(min_length=1)] = (0.25, 0.5, 0.75, 1, 1.5, 2, 3)
    penalties: Annotated[tuple[float, ...], msgspec.Meta(min_length=1)] = (-1, 0, 1, 2, 3, 4, 6)
    beam: Count = 32


class CtcDecodeConfig(Section):
    search: Literal["greedy", "beam", "wfst"] = "beam"
    lm_weight: NonNegative | None = None  # alpha; by default as tuned on dev
    penalty: float | None = None  # beta, added to the score for each word; by default as tuned on dev
    beam: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 64  # prefixes; the WFST search keeps 100 states for each
    width: Positive = 10.0  # how far below the best a prefix may fall
    wfst_width: Positive = 25.0  # the same for the WFST search, whose paths are not summed
    token_width: Positive = 5.0  # how far below a frame's best a token may be, to extend a prefix
    lexicon: bool = True  # whether the beam search may spell only the language model's words
    unknown_cost: NonNegative = 10.0  # without the lexicon, what any other word costs beyond the LM's <unk>
    least_dynamic_range_db: NonNegative = 2.0  # a clip whose level varies less is steady noise or silence
    batch_size: Count = 16
    device: DeviceName = "auto"
    precision: Precision = "auto"
