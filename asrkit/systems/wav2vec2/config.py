"""Settings of the wav2vec 2.0 system."""

from msgspec import field

from asrkit.core.config import Count, Section, Whole
from asrkit.features.config import FeatureConfig
from asrkit.systems.neural.config import CtcDecodeConfig, CtcTuneConfig, SpellingConfig


def waveform(rate: int = 16000) -> FeatureConfig:
    """Rows of 80 samples at 16 kHz divide the encoder's window and stride, so no frame of its is lost."""
    return FeatureConfig("waveform", rate, frame_shift_ms=5)


class ModelConfig(Section):
    encoder: str = "facebook/wav2vec2-base-960h"  # on Hugging Face, or a folder
    fine_tune: bool = True  # or else its own tokens and CTC head are taken as they are
    layers: Count | None = None  # those above are dropped
    frozen_layers: Whole = 0  # the lowest; the convolutions below them are always frozen

    def __post_init__(self) -> None:
        if self.layers and not self.fine_tune:
            raise ValueError("without fine_tune, every layer is needed")


class Wav2Vec2Config(SpellingConfig, kw_only=True):
    features: FeatureConfig = field(default_factory=waveform)
    model: ModelConfig = field(default_factory=ModelConfig)
    tune: CtcTuneConfig = field(default_factory=CtcTuneConfig)
    decode: CtcDecodeConfig = field(default_factory=CtcDecodeConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.features.type != "waveform":
            raise ValueError("features.type must be waveform for this system")
        if not self.model.fine_tune and self.tokens.type != "char":
            raise ValueError("without model.fine_tune, tokens.type must be char")
