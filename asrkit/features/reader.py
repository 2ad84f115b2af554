"""Reading a feature directory in chunks of whole speakers."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from asrkit.core import config as yaml_config
from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs, cut
from asrkit.data import ark
from asrkit.data.directory import FEATURES, DataDir
from asrkit.features.config import FeatureConfig, FeatureRecord
from asrkit.features.frontend import make_frontend

# A speaker with more speech counts as several, which bounds a chunk's memory and lets cores share the work.
MOST_SPEAKER_FRAMES = 30_000
_DECODING_FRAMES = 4000
Chunk = list[list[str]]  # utterances, speaker by speaker
Result = TypeVar("Result")


class FeatureReader:
    """The features of `data`, refused unless they are the kind that `wanted` describes."""

    def __init__(self, data: DataDir, wanted: FeatureConfig) -> None:
        self.data = data
        self.config = wanted.unperturbed()
        if FEATURES in data.notes:
            found = yaml_config.load(data.path / FEATURES, FeatureRecord).features
            self.config = self.config.completed_by(found)
            _require_equal(found, self.config, data)
        elif wanted.sample_rate is None or (wanted.encoder and not wanted.encoder.size):
            raise AsrkitError(
                f"{data.path}: nothing says at which sample rate these features were made.",
                "Add wav.scp, or state features.sample_rate in the config.",
            )
        self.frontend = make_frontend(self.config)

    def read(self, utterances: Sequence[str]) -> list[np.ndarray]:
        """One (frames, dim) float32 matrix an utterance."""
        dim, matrices = self.frontend.dim, []
        entries = [self.data.tables["feats.scp"][utterance] for utterance in utterances]
        for utterance, matrix in zip(utterances, ark.read_matrices(entries)):
            if matrix.size and (matrix.shape[1] != dim or not np.isfinite(matrix).all()):
                raise AsrkitError(
                    f"{self.data.path / 'feats.scp'}: '{utterance}' has {matrix.shape[1]} values a frame; "
                    f"the model needs {dim} finite ones.",
                    "Compute the features again with the model's config.",
                )
            matrices.append(matrix.astype(np.float32, copy=False).reshape(-1, dim))
        return matrices

    def each(self) -> Iterator[np.ndarray]:
        return (matrix for chunk in self.chunks(_DECODING_FRAMES) for speaker in chunk for matrix in self.read(speaker))

    def map(
        self, work: Callable[[list[list[np.ndarray]], list[str]], Sequence[Result]], jobs: Jobs
    ) -> Iterator[tuple[str, Result]]:
        """Each utterance with its result. `work` gets a chunk's features and ids, and returns one result for each."""

        def run(chunk: Chunk) -> list[tuple[str, Result]]:
            utterances = [utterance for speaker in chunk for utterance in speaker]
            return list(zip(utterances, work([self.read(speaker) for speaker in chunk], utterances)))

        for results in jobs.map(run, self.chunks(_DECODING_FRAMES)):
            yield from results

    def chunks(self, least_frames: int) -> list[Chunk]:
        """Up to about 64 chunks, larger for more data, but never beyond what memory holds easily."""
        frames = self.frame_counts()
        speakers = [
            part
            for utterances in self.data.by_speaker().values()
            for part in cut(utterances, (frames[utterance] for utterance in utterances), MOST_SPEAKER_FRAMES)
        ]
        sizes = [sum(frames[utterance] for utterance in speaker) for speaker in speakers]
        return cut(speakers, sizes, min(max(least_frames, sum(sizes) // 64), 100_000))

    def frame_counts(self) -> dict[str, int]:
        utterances, known = self.data.utterances, self.data.tables.get("utt2num_frames", {})
        if all(known.get(utterance, "").isdecimal() for utterance in utterances):
            return {utterance: int(known[utterance]) for utterance in utterances}
        matrices = ark.read_matrices(self.data.tables["feats.scp"][utterance] for utterance in utterances)
        return dict(zip(utterances, map(len, matrices)))


def _require_equal(found: FeatureConfig, wanted: FeatureConfig, data: DataDir) -> None:
    for key, value in msgspec.structs.asdict(wanted).items():
        if getattr(found, key) != value:
            raise AsrkitError(
                f"{data.path / FEATURES}: {key} is {getattr(found, key)} but the model needs {value}.",
                "Give the plain data directory, or compute the features with the model's config.",
            )
