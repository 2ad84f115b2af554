"""Feature settings. The defaults are Kaldi's, except that MFCCs keep C0 in place of the energy."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from asrkit.core.config import SOME, Count, NonNegative, Positive, Section
from asrkit.data.formats import LEAST_RATE, MOST_RATE

ENCODER_DESCRIPTION, ENCODER_WEIGHTS = "encoder.json", "encoder.safetensors"  # in a model
ENCODER_SHIFT_MS = 20.0  # of every published encoder of the wav2vec 2.0 family
Rate = Annotated[int, msgspec.Meta(ge=LEAST_RATE, le=MOST_RATE)]
Speed = Annotated[float, msgspec.Meta(ge=0.5, le=2)]


def public_name(encoder: str) -> str:
    """What a model may store of an encoder's name: no path of the machine that trained it."""
    return Path(encoder).name if Path(encoder).is_dir() else encoder


class EncoderFeatures(Section):
    name: str  # on Hugging Face, or a folder
    layer: Count | None = None  # by default the last
    with_fbank: bool = False  # whether each frame ends in the two filterbank frames that it spans
    # Filled in when features are made, which also shortens a folder's path to its name:
    size: Count | None = None
    digest: str | None = None  # of the weights


class FeatureConfig(Section):
    type: Literal["mfcc", "fbank", "spectrogram", "logmel", "pretrained", "waveform"] = "mfcc"
    sample_rate: Rate | None = None  # by default the training set's commonest
    frame_length_ms: Annotated[float, msgspec.Meta(ge=2, le=1000)] = 25.0
    frame_shift_ms: Annotated[float, msgspec.Meta(ge=1, le=1000)] = 10.0
    window: Literal["povey", "hamming", "hann", "blackman", "bartlett"] = "povey"
    dither: NonNegative = 1.0  # in steps of 16-bit audio
    preemphasis: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.97
    num_mel_bins: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 23
    low_freq: NonNegative = 20.0
    high_freq: float = 0.0  # zero or less counts down from half the sample rate
    num_ceps: Count = 13
    cepstral_lifter: Positive = 22.0
    speeds: Annotated[tuple[Speed, ...], SOME] = (1.0,)  # of the training set
    # logmel alone
    fft_size: Annotated[int, msgspec.Meta(ge=2, le=1 << 16)] | UnsetType = UNSET  # by default the next power of two
    mel_scale: Literal["slaney", "htk"] | UnsetType = UNSET  # by default slaney
    # pretrained alone
    encoder: EncoderFeatures | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.type == "mfcc" and self.num_ceps > self.num_mel_bins:
            raise ValueError("num_ceps cannot exceed num_mel_bins")
        if self.type != "logmel" and (self.fft_size or self.mel_scale):
            raise ValueError("fft_size and mel_scale are for the type logmel")
        if (self.type == "pretrained") != bool(self.encoder):
            raise ValueError("the type pretrained needs an encoder, and no other type takes one")
        if len(set(self.speeds)) < len(self.speeds):
            raise ValueError("speeds must differ from one another")

    def at_rate(self, sample_rate: int) -> "FeatureConfig":
        return replace(self, sample_rate=self.sample_rate or sample_rate)

    def completed_by(self, made: "FeatureConfig") -> "FeatureConfig":
        """With what is settled only when features are made."""
        if self.encoder and made.encoder and not self.encoder.digest:
            if Path(self.encoder.name).name != Path(made.encoder.name).name:
                return self
            encoder = replace(made.encoder, layer=self.encoder.layer, with_fbank=self.encoder.with_fbank)
            return replace(self, encoder=encoder, sample_rate=made.sample_rate, frame_shift_ms=made.frame_shift_ms)
        return self.at_rate(made.sample_rate or 0)

    def filterbank(self) -> "FeatureConfig | None":
        """Of the fbank frames that these features are, or hold."""
        if self.encoder and self.encoder.with_fbank:
            return replace(self, type="fbank", encoder=UNSET, frame_shift_ms=ENCODER_SHIFT_MS / 2)
        return self if self.type == "fbank" else None

    def unperturbed(self) -> "FeatureConfig":
        return replace(self, speeds=(1.0,))


class NormalisationConfig(Section):
    over: Literal["corpus", "utterance"] = "corpus"
    means: bool = True
    variances: bool = True
    level: bool = False  # whether log energies are first taken relative to the utterance's loudest frame


class FeatureRecord(Section):
    """A feature directory's features.yaml."""

    features: FeatureConfig
    archives: str  # a hash of their content
