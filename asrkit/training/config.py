"""Settings of neural training. Reading them does not import torch."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, UnsetType

from asrkit.core.config import Count, NonNegative, Positive, Probability, Section, Whole
from asrkit.core.errors import AsrkitError
from asrkit.core.files import files_under
from asrkit.data.formats import AUDIO_SUFFIXES
from asrkit.features.config import Speed

DeviceName = Literal["auto", "cpu", "cuda", "mps"]
Precision = Literal["auto", "float32", "bfloat16", "float16"]


class AugmentConfig(Section):
    """A pair is a range to draw from. All is off by default."""

    splice_probability: Probability = 0.0  # of replacing an utterance by its speaker's words in a new order
    tempo: tuple[Speed, Speed] | None = None  # keeps the pitch
    speed: tuple[Speed, Speed] | None = None  # changes it
    gain_db: tuple[float, float] | None = None
    noise_dir: str | None = None
    noise_probability: Probability = 0.4
    noise_level: tuple[NonNegative, NonNegative] = (0.0, 0.5)  # of the speech's root mean square
    frequency_masks: Whole = 0
    frequency_mask_bins: Whole = 27  # the widest
    time_masks: NonNegative = 0.0  # for each 100 frames
    time_mask_frames: Whole = 10  # the widest
    time_warp: Whole | UnsetType = UNSET  # the most frames by which one moment is moved
    stretch: tuple[Speed, Speed] | UnsetType = UNSET  # tempo, on the features
    frequency_warp: tuple[Speed, Speed] | UnsetType = UNSET  # scales the features' other axis, as a vocal tract would
    shift_seconds: NonNegative | UnsetType = UNSET  # the most, either way; what leaves the clip is lost

    def __post_init__(self) -> None:
        ranges = (self.tempo, self.speed, self.gain_db, self.noise_level, self.stretch, self.frequency_warp)
        if any(pair and pair[0] > pair[1] for pair in ranges):
            raise ValueError("a range gives its lower end first")

    @property
    def needs_audio(self) -> bool:
        return any((self.splice_probability, self.tempo, self.speed, self.gain_db, self.noise_dir, self.shift_seconds))

    def noise_files(self) -> list[str]:
        if not self.noise_dir:
            return []
        names = [name for name in files_under(Path(self.noise_dir)) if name.lower().endswith(AUDIO_SUFFIXES)]
        if not names:
            raise AsrkitError(f"augment.noise_dir: there is no audio file under {self.noise_dir}.")
        return [f"{self.noise_dir}/{name}" for name in names]


class LoopConfig(Section):
    epochs: Count = 25
    batch_size: Count = 16  # utterances
    accumulate: Count = 1  # batches to a step
    min_seconds: NonNegative = 0.0  # of a training utterance
    max_seconds: Positive = 35.0
    optimizer: Literal["adamw", "sgd", "muon"] = "adamw"
    learning_rate: Positive = 3e-4
    momentum: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.9  # Nesterov's, or Adam's first
    second_momentum: Annotated[float, msgspec.Meta(gt=0, lt=1)] = 0.999
    weight_decay: NonNegative = 1e-5
    schedule: Literal["anneal", "warmup", "one_cycle"] = "anneal"
    anneal: Positive = 1.01  # divides the rate after each epoch
    warmup_steps: Count = 500  # the rise of the warmup schedule
    rise: Probability = 0.15  # the share of a one-cycle schedule in which the rate goes up
    clip_norm: Positive = 300.0
    average: Count = 1  # epochs whose weights are averaged: the best or the last, as dev prefers
    patience: Count | None = None  # epochs without a better dev result before stopping
    init: str | None = None  # a model to fine-tune
    seed: Whole = 0
    precision: Precision = "auto"
    device: DeviceName = "auto"
    checkpoint_seconds: NonNegative = 120.0  # between checkpoints within an epoch
    tensorboard: bool = False

    def without_housekeeping(self) -> "LoopConfig":
        """Without what has no bearing on the weights."""
        return msgspec.structs.replace(self, device="auto", checkpoint_seconds=0.0, tensorboard=False, init=None)
