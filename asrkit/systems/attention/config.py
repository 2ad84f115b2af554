"""Settings of the hybrid CTC/attention and Mask-CTC system."""

from typing import Annotated, Literal

import msgspec
from msgspec import field

from asrkit.core.config import SOME, Count, NonNegative, Probability, Section
from asrkit.nn.config import JointConfig, LmNetwork
from asrkit.systems.neural.config import CtcDecodeConfig, SpellingConfig
from asrkit.training.config import LoopConfig

LM_WEIGHTS = "lm.safetensors"
_LengthRatio = Annotated[float, msgspec.Meta(ge=-100_000, le=100)]


class NeuralLmConfig(Section):
    model: LmNetwork = field(default_factory=LmNetwork)
    train: LoopConfig = field(default_factory=LoopConfig)


class TuneConfig(Section):
    """Dev is decoded at every point of the grid."""

    ctc_weights: Annotated[tuple[Probability, ...], SOME] = (0.3, 0.5, 0.7)
    lm_weights: Annotated[tuple[NonNegative, ...], SOME] = (0, 0.15, 0.3, 0.5, 0.8)
    penalties: Annotated[tuple[float, ...], SOME] = (0,)
    thresholds: Annotated[tuple[Probability, ...], SOME] = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    beam: Count = 10
    utterances: Count = 500  # of dev, at most


class DecodeConfig(CtcDecodeConfig):
    """`beam`, `wfst` and `greedy` use CTC alone, as DeepSpeech does; `auto` is `maskctc` or else `joint`."""

    search: Literal["auto", "joint", "rescore", "maskctc", "greedy", "beam", "wfst"] = "auto"  # type: ignore[assignment]
    beam: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 10
    ctc_weight: Probability | None = None  # by default as tuned on dev
    maxlenratio: _LengthRatio = 0.0
    minlenratio: _LengthRatio = 0.0
    maskctc_threshold_probability: Probability | None = None  # by default as tuned on dev
    maskctc_n_iterations: int = 10
    batch_size: Count = 32
    precision: Literal["auto", "float64", "float32", "bfloat16", "float16"] = "float32"


class AttentionConfig(SpellingConfig, kw_only=True):
    model: JointConfig = field(default_factory=JointConfig)
    neural_lm: NeuralLmConfig | None = None  # over tokens; it takes the place of the word n-gram model
    tune: TuneConfig = field(default_factory=TuneConfig)
    decode: DecodeConfig = field(default_factory=DecodeConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        search, model = self.search, self.model
        if search != "joint" and model.ctc_weight == 0:
            raise ValueError(f"decode.search is {search}, but this model has no CTC")
        if (search == "maskctc") != self.fills_masks and search in ("joint", "rescore", "maskctc"):
            raise ValueError(f"decode.search is {search}, which does not fit a decoder of type {model.decoder.type}")

    @property
    def fills_masks(self) -> bool:
        return self.model.is_masked and self.model.ctc_weight < 1

    @property
    def search(self) -> str:
        usual = "maskctc" if self.fills_masks else "joint"
        return usual if self.decode.search == "auto" else self.decode.search

    @property
    def ctc_weight(self) -> float:
        """In the search. A model that lacks CTC or a decoder leaves no choice."""
        if self.model.ctc_weight in (0, 1) or self.decode.ctc_weight is None:
            return self.model.ctc_weight
        return self.decode.ctc_weight
