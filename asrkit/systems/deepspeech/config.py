"""Settings of the DeepSpeech 2 system."""

from msgspec import field

from asrkit.nn.config import DeepSpeechNetwork
from asrkit.systems.base import SystemConfig
from asrkit.systems.ctc_config import CtcDecodeConfig, CtcTuneConfig
from asrkit.training.config import AugmentConfig, LoopConfig


class DeepSpeechConfig(SystemConfig, kw_only=True):
    model: DeepSpeechNetwork = field(default_factory=DeepSpeechNetwork)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    train: LoopConfig = field(default_factory=LoopConfig)
    tune: CtcTuneConfig = field(default_factory=CtcTuneConfig)
    decode: CtcDecodeConfig = field(default_factory=CtcDecodeConfig)

    def __post_init__(self) -> None:
        if self.tokens.type == "phone":
            raise ValueError("tokens.type must be char, word, bpe or unigram for this system")
