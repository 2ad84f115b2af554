"""One rung's acoustic model, and the way from raw features to the frames that it scores."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from asrkit.core.arrays import load_arrays, save_arrays
from asrkit.features.context import splice
from asrkit.hmm.gmm import Gmm
from asrkit.hmm.tree import Tree
from asrkit.hmm.units import units_of
from asrkit.systems.base import Speakers, utterances_of
from asrkit.systems.gmm.config import ModelConfig
from asrkit.wfst.graph import Graph, expand_hmms
from asrkit.wfst.phones import PhoneGraph


class Joined(NamedTuple):
    """Utterances end to end."""

    frames: np.ndarray  # (frames, dim)
    bounds: np.ndarray  # (utterances + 1,) in frames

    @classmethod
    def of(cls, utterances: Sequence[np.ndarray]) -> "Joined":
        return cls(np.concatenate(utterances), np.cumsum([0, *map(len, utterances)]))

    @classmethod
    def normalised(cls, speakers: Speakers, config: ModelConfig, prior_mean: np.ndarray) -> "Joined":
        """With the mean of each speaker, or of each utterance, taken away."""
        frames, bounds = cls.of(utterances_of(speakers))
        edges = bounds[np.cumsum([0, *map(len, speakers)])]
        groups = {"speaker": edges, "utterance": bounds, "none": []}[config.mean_normalisation]
        frames -= prior_mean
        for start, end in pairwise(groups):
            if end > start:
                frames[start:end] -= frames[start:end].sum(axis=0) / np.float32(end - start + config.mean_prior_frames)
        return cls(frames, bounds)

    def projected(self, projection: np.ndarray) -> np.ndarray:
        """`projection` takes as many spliced frames as its width calls for."""
        context = projection.shape[1] // self.frames.shape[1] // 2
        return splice(self.frames, self.bounds, context) @ projection.T.astype(np.float32)


@dataclass(frozen=True)
class AcousticModel:
    prior_mean: np.ndarray  # of the training set's raw features
    projection: np.ndarray  # deltas, or LDA and MLLT
    is_speech: np.ndarray  # (pdfs,)
    tree: Tree
    gmm: Gmm  # for frames that are not adapted
    adapted_gmm: Gmm | None = None  # for frames after fMLLR

    def decoding_graph(self, phones: PhoneGraph) -> Graph:
        pdfs = self.tree.pdfs(units_of(phones.contexts, self.tree.states)).reshape(-1, self.tree.states)
        return expand_hmms(phones.fst, pdfs, np.array([phones.fst.start]))

    def is_consistent(self) -> bool:
        """The kernels check no index, so a model from a file must pass this first."""
        pdfs, dim = self.tree.pdf_count, len(self.projection)
        leaves = self.tree.children[self.tree.columns < 0]
        gmms = [gmm for gmm in (self.gmm, self.adapted_gmm) if gmm]
        return sorted(leaves) == list(range(pdfs)) and all(gmm.has_shape(pdfs, dim) for gmm in gmms)

    def save(self, path: Path) -> None:
        arrays = {}
        for name, value in _members(self).items():
            if isinstance(value, np.ndarray):
                arrays[name] = value
            elif value is not None:
                arrays |= {f"{name}.{key}": array for key, array in _members(value).items()}
        save_arrays(path, arrays)

    @classmethod
    def load(cls, content: bytes) -> "AcousticModel":
        members: dict[str, Any] = {}
        for name, array in load_arrays(content).items():
            part, _, key = name.partition(".")
            members[part] = members.get(part, {}) | {key: array} if key else array
        kinds = {"tree": Tree, "gmm": Gmm, "adapted_gmm": Gmm}
        return cls(**{name: kinds[name](**value) if name in kinds else value for name, value in members.items()})


def _members(instance: Any) -> dict[str, Any]:
    return {member.name: getattr(instance, member.name) for member in fields(instance)}
