"""Settings of the hybrid HMM system."""

from typing import Annotated

from msgspec import field
from msgspec.structs import replace

from asrkit.core.config import SOME, Count, NonNegative, Positive, Probability, Whole
from asrkit.core.errors import AsrkitError
from asrkit.features.config import FeatureConfig
from asrkit.nn.config import TdnnConfig
from asrkit.systems.base import SystemConfig
from asrkit.systems.gmm.config import USUAL_BEAM, GmmConfig, LatticeTuneConfig
from asrkit.systems.neural.config import NeuralConfig, RunningConfig

GMM = "gmm"  # the model's folder for the system whose tree and graph it uses


class ModelConfig(TdnnConfig):
    mmi_weight: Probability = 0.0  # LF-MMI's share of the loss; the rest is cross-entropy
    mmi_scale: Positive = 0.3  # of the scores, against the graph
    mmi_tolerance: Whole = 2  # the network's frames by which a state may move from its alignment


class TuneConfig(LatticeTuneConfig):
    """Each GMM weight has lattices of its own."""

    lm_weights: Annotated[tuple[Positive, ...], SOME] = (2, 3, 4, 5, 6, 8, 10, 12, 15)
    gmm_weights: Annotated[tuple[Probability, ...], SOME] = (0,)
    lattice_beam: Positive = 8.0


class DecodeConfig(RunningConfig):
    lm_weight: Positive | None = None  # by default as tuned on dev
    penalty: float | None = None  # the cost of each word; by default as tuned on dev
    gmm_weight: Probability | None = None  # the adapted GMM's share of each score; by default as tuned on dev
    beam: Positive = USUAL_BEAM
    max_active: Count = 7000
    lattice_beam: NonNegative = 8.0
    batch_size: Count = 32


class HybridConfig(NeuralConfig, kw_only=True):
    model: ModelConfig = field(default_factory=ModelConfig)
    tune: TuneConfig = field(default_factory=TuneConfig)
    decode: DecodeConfig = field(default_factory=DecodeConfig)

    def __post_init__(self) -> None:
        if self.augment.splice_probability or self.augment.time_warp or self.augment.shift_seconds:
            raise ValueError("augment: splicing, time_warp and shift_seconds would part frames from their states")

    @property
    def uses_word_times(self) -> bool:
        return False

    @property
    def averages(self) -> bool:
        return any(self.tune.gmm_weights) or bool(self.decode.gmm_weight)

    def for_aligner(self, aligner: SystemConfig) -> SystemConfig:
        """Its last rung, so that the states do not hang on the language model; for averaging, on our filterbank."""
        if not isinstance(aligner, GmmConfig):
            return aligner
        features = self.as_cepstra(aligner.features) if self.averages else aligner.features
        tune = replace(aligner.tune, rung=aligner.tune.rung or aligner.train.last_rung)
        return replace(aligner, features=features, tune=tune)

    def as_cepstra(self, gmm: FeatureConfig) -> FeatureConfig:
        """The MFCCs that can be taken from our features, as many as `gmm` has."""
        filterbank = self.features.filterbank()
        if not filterbank or filterbank.num_mel_bins < gmm.num_ceps:
            raise AsrkitError(
                f"A GMM weight above 0 needs fbank features of {gmm.num_ceps} bins or more.",
                "Use those, or a pretrained encoder with_fbank, or set tune.gmm_weights to [0].",
            )
        return replace(filterbank, type="mfcc", num_ceps=gmm.num_ceps, cepstral_lifter=gmm.cepstral_lifter)

    def require_filterbank_of(self, gmm: FeatureConfig) -> None:
        if self.as_cepstra(gmm).at_rate(gmm.sample_rate or 0) != gmm:
            raise AsrkitError(
                "A GMM weight above 0 needs a GMM that was trained on this network's filterbank.",
                "Train with a weight above 0 in tune.gmm_weights, and the same features in every hybrid of the chain.",
            )
