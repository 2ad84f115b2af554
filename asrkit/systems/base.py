"""All that commands, recipes and `Recognizer` know of a model family."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec

from asrkit.core.config import Section
from asrkit.core.jobs import Jobs
from asrkit.features.config import FeatureConfig
from asrkit.lang.config import LmConfig, TokenConfig
from asrkit.scoring.config import ScoringConfig
from asrkit.scoring.scorer import Scorer

if TYPE_CHECKING:
    import numpy as np

    from asrkit.features.frontend import Frontend
    from asrkit.systems.store import StoredModel

Speakers = Sequence[Sequence["np.ndarray"]]  # a batch: each speaker's utterances, as (frames, dim) features


def utterances_of(batch: Speakers) -> list["np.ndarray"]:
    return [utterance for speaker in batch for utterance in speaker]


def audible(batch: Speakers, frontend: "Frontend", config: Any) -> Speakers:
    """With no frames for a clip of steady noise or silence, which normalisation would blow up."""
    return [frontend.without_steady(speaker, config.decode.least_dynamic_range_db) for speaker in batch]


def search_description(kind: str, decode: Any = None, has_lm: bool = False) -> dict[str, Any]:
    """For `Model.describe_search`. A search with no weights gives no `decode` section."""
    return {"type": kind, "lm": has_lm, "alpha": decode and decode.lm_weight, "beta": decode and decode.penalty}


class SystemConfig(Section, kw_only=True):
    """The sections that every family has. A family adds its own, among them `decode`."""

    system: str
    alignments: str | None = None  # a config beside this one, whose model aligns the training set
    features: FeatureConfig = msgspec.field(default_factory=FeatureConfig)
    tokens: TokenConfig = msgspec.field(default_factory=TokenConfig)
    lm: LmConfig = msgspec.field(default_factory=LmConfig)
    scoring: ScoringConfig = msgspec.field(default_factory=ScoringConfig)

    @property
    def uses_word_times(self) -> bool:
        return True

    def for_aligner(self, aligner: "SystemConfig") -> "SystemConfig":
        """The config that `alignments` names, as this model needs it."""
        return aligner


class Timed(NamedTuple):
    """A word or token, with its times in seconds."""

    text: str
    start: float
    end: float
    confidence: float | None = None  # from 0 to 1, where the model gives one

    def shifted(self, seconds: float) -> "Timed":
        return Timed(self.text, round(self.start + seconds, 4), round(self.end + seconds, 4), self.confidence)


@dataclass
class Hypothesis:
    words: list[str] = field(default_factory=list)
    score: float = 0.0  # higher is better
    token_ids: list[int] = field(default_factory=list)
    token_times: list[Timed] = field(default_factory=list)
    word_times: list[Timed] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)  # the model's frame at which each token starts

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def tokens(self) -> list[str]:
        return [token.text for token in self.token_times]


class Aligned(NamedTuple):
    hypothesis: Hypothesis  # the transcript, with its times
    shortfall: "np.ndarray"  # (frames,) how far its path scores below each frame's best label


class Posteriors(NamedTuple):
    matrices: list["np.ndarray"]  # an utterance's (frames, tokens) natural logarithms
    tokens: list[str]
    frame_seconds: float


class Internals(NamedTuple):
    encoder_output: "np.ndarray | None"  # (frames, size)
    attention: dict[str, "np.ndarray"]  # (heads, queries, keys) by layer


class Model(Protocol):
    """Results come one an utterance, in order."""

    config: Any  # its `decode` section is read at every call, except for the device and precision
    frame_seconds: float  # of the frames that offsets and shortfalls count

    @property
    def normalise(self) -> Callable[["np.ndarray"], "np.ndarray"]:
        """What the model does first to a lone utterance's features."""

    def recognise(self, batch: Speakers, nbest: int) -> list[list[Hypothesis]]:
        """Between one and `nbest` hypotheses an utterance, best first."""

    def align(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[Aligned | None]:
        """None where a transcript does not fit its audio."""

    def posteriors(self, batch: Speakers) -> Posteriors | None:
        """None if the family has none."""

    def internals(self, features: "np.ndarray", hypothesis: Hypothesis) -> Internals:
        """Of one utterance, while the model reads out `hypothesis`."""

    def describe_search(self) -> dict[str, Any]:
        """Its `type`, whether it has an `lm`, and the LM weight and word penalty as `alpha` and `beta`."""


@dataclass(frozen=True)
class Training:
    """What to train on and where to. `train` and `dev` are data directories with features."""

    train: Path
    dev: Path
    lang: Path
    model: Path
    scorer: Scorer
    jobs: Jobs
    # If the config names `alignments`:
    word_times: Path | None = None  # of `train`
    aligner: Path | None = None  # holds that model/, and its features of train/ and dev/


class System(Protocol):
    """A family's module. It imports nothing heavy until there is work to do."""

    Config: type[SystemConfig]

    def train(self, config: SystemConfig, training: Training) -> None: ...

    def load(self, stored: "StoredModel", lang: Path | None) -> Model:
        """With `lang`, its lexicon and language model take the place of the stored ones."""
