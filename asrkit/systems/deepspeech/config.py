"""Settings of the DeepSpeech 2 system."""

from msgspec import field

from asrkit.nn.config import DeepSpeechNetwork
from asrkit.systems.neural.config import CtcDecodeConfig, CtcTuneConfig, SpellingConfig


class DeepSpeechConfig(SpellingConfig, kw_only=True):
    model: DeepSpeechNetwork = field(default_factory=DeepSpeechNetwork)
    tune: CtcTuneConfig = field(default_factory=CtcTuneConfig)
    decode: CtcDecodeConfig = field(default_factory=CtcDecodeConfig)
