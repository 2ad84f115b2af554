"""Settings of the HMM-GMM system."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, UnsetType, field

from asrkit.core.config import SOME, Count, NonNegative, Positive, Section, Whole
from asrkit.systems.base import SystemConfig

USUAL_LM_WEIGHT, USUAL_BEAM = 14.0, 13.0
Rung = Literal["mono", "tri1", "tri2", "tri3"]
RUNGS: dict[Rung, str] = {
    "mono": "monophones",
    "tri1": "triphones with deltas",
    "tri2": "triphones with LDA+MLLT",
    "tri3": "speaker-adapted triphones",
}


class ModelConfig(Section):
    states: Annotated[int, msgspec.Meta(ge=1, le=9)] = 3  # of each phone's HMM
    position_dependent: bool = True  # whether the tree may ask for a phone's place in its word
    mean_normalisation: Literal["speaker", "utterance", "none"] = "speaker"
    mean_prior_frames: NonNegative = 50.0  # draws a mean of few frames towards the training set's
    splice: Whole = 5  # frames on each side, before LDA
    lda_dim: Count = 40
    adaptation_passes: Count = 2  # of decoding, each to estimate fMLLR from, before the last
    fmllr_prior_frames: Positive = 400.0  # draws a transform from few frames towards the identity
    fmllr_least_frames: Whole = 400  # a speaker with less speech is not adapted to


class TrainConfig(Section):
    last_rung: Rung = "tri3"
    mono_gaussians: Count = 600
    mono_iterations: Count = 12
    leaves: Count = 2000
    gaussians: Count = 10_000
    iterations: Count = 12  # of each triphone rung
    realign_every: Count = 4  # iterations; monophones are realigned in every one
    least_leaf_frames: Positive = 100.0
    least_split_gain: NonNegative = 600.0  # in log-likelihood; this sizes the tree for a small corpus
    least_gaussian_frames: Positive = 40.0
    variance_smoothing: NonNegative = 10.0  # in frames
    seed: Whole = 0


class LatticeTuneConfig(Section):
    """Lattices of dev are rescored at each pair of weights."""

    lm_weights: Annotated[tuple[Positive, ...], SOME] = (6, 8, 10, 12, 14, 16, 19, 22, 26)
    penalties: Annotated[tuple[float, ...], SOME] = (-1, 0, 1, 2, 3)
    beam: Positive = USUAL_BEAM
    max_active: Count = 7000
    lattice_beam: Positive = 6.0

    def beams(self) -> dict[str, Any]:
        """As decode settings."""
        return {"beam": self.beam, "max_active": self.max_active, "lattice_beam": self.lattice_beam}


class TuneConfig(LatticeTuneConfig):
    rung: Rung | None = None  # by default the one with the fewest errors on dev
    utterances: Count | UnsetType = UNSET  # of dev, at most


class DecodeConfig(Section):
    lm_weight: Positive | None = None  # by default as tuned on dev
    penalty: float | None = None  # the cost of each word; by default as tuned on dev
    beam: Positive = USUAL_BEAM
    first_beam: Positive = 10.0  # of the pass that only guides adaptation
    max_active: Count = 7000
    lattice_beam: Positive = 8.0  # how much worse than the best an n-best hypothesis may be
    least_dynamic_range_db: NonNegative = 2.0  # a clip whose level varies less is steady noise or silence


class GmmConfig(SystemConfig, kw_only=True):
    model: ModelConfig = field(default_factory=ModelConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    tune: TuneConfig = field(default_factory=TuneConfig)
    decode: DecodeConfig = field(default_factory=DecodeConfig)

    def __post_init__(self) -> None:
        if self.alignments:
            raise ValueError("a GMM starts flat, and takes no alignments")
        if self.features.type in ("pretrained", "waveform"):
            raise ValueError(f"a GMM cannot use features of the type {self.features.type}")
        if self.tune.rung and self.tune.rung not in self.rungs:
            raise ValueError("tune.rung is above train.last_rung")

    def best_rung(self, errors: Mapping[Rung, int]) -> Rung:
        """Of equals, the highest."""
        fewest_errors = min(reversed(self.rungs), key=errors.__getitem__)
        return self.tune.rung or fewest_errors

    @property
    def rungs(self) -> list[Rung]:
        return list(RUNGS)[: list(RUNGS).index(self.train.last_rung) + 1]
