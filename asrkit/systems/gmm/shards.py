"""The training set in shards. Frames live on disk, so only graphs and alignments grow with the corpus."""

from pathlib import Path

import numpy as np

from asrkit.features.reader import Chunk, FeatureReader
from asrkit.hmm.alignment import Aligner
from asrkit.hmm.gmm import Gmm, with_squares
from asrkit.hmm.tree import Tree
from asrkit.systems.gmm.acoustic import Batch
from asrkit.systems.gmm.config import ModelConfig


class Shard:
    """Some speakers' utterances, with their frames as the present rung sees them and their alignment."""

    units: np.ndarray  # (frames,) rows of `aligner.units`, or -1
    pdfs: np.ndarray  # (frames,) or -1
    _unit_pdfs: np.ndarray

    def __init__(self, chunk: Chunk, reader: FeatureReader, aligner: Aligner, stem: Path) -> None:
        self.utterances = [utterance for speaker in chunk for utterance in speaker]
        self.aligner = aligner
        self._speaker_sizes = [len(speaker) for speaker in chunk]
        self._raw_path, self._path = stem.with_suffix(".raw.npy"), stem.with_suffix(".npy")
        matrices = reader.read(self.utterances)
        self.bounds = np.cumsum([0, *map(len, matrices)])
        raw = np.concatenate(matrices)
        self.raw_sum = raw.sum(axis=0, dtype=np.float64)
        np.save(self._raw_path, raw)

    def normalise(self, config: ModelConfig, prior_mean: np.ndarray) -> None:
        utterances = iter(np.split(np.load(self._raw_path), self.bounds[1:-1]))
        speakers = [[next(utterances) for _ in range(size)] for size in self._speaker_sizes]
        frames, _, self.speakers = Batch.normalised(speakers, config, prior_mean)
        np.save(self._raw_path, frames)

    @property
    def normalised(self) -> Batch:
        return Batch(np.load(self._raw_path), self.bounds, self.speakers)

    @property
    def frames(self) -> np.ndarray:
        return np.load(self._path)

    @frames.setter
    def frames(self, frames: np.ndarray) -> None:
        np.save(self._path, frames.astype(np.float32, copy=False))

    def project(self, projection: np.ndarray) -> None:
        self.frames = self.normalised.projected(projection)

    def use_tree(self, tree: Tree) -> None:
        self._unit_pdfs = tree.pdfs(self.aligner.units)

    def retie(self, tree: Tree) -> None:
        """Carry the alignment over to `tree`."""
        self.use_tree(tree)
        self.pdfs = np.append(self._unit_pdfs, -1).astype(np.int32)[self.units]

    def statistics(self, gmm: Gmm, realign: bool) -> tuple[np.ndarray, np.ndarray, float]:
        squared = with_squares(self.frames)
        if realign:
            alignment = self.aligner.align(gmm.mixtures, self._unit_pdfs, squared, self.bounds)
            self.units, self.pdfs = alignment.units, alignment.lookup(self._unit_pdfs)
        return gmm.statistics(squared, self.pdfs)

    def failures(self) -> list[str]:
        spans = zip(self.utterances, self.bounds, self.bounds[1:])
        return [utterance for utterance, start, end in spans if start == end or self.pdfs[start] < 0]


def flat_start(phone_pdfs: np.ndarray, silence_pdfs: np.ndarray, loudness: np.ndarray) -> np.ndarray:
    """A first alignment: silence at the quiet ends, and the rest shared evenly among `phone_pdfs`."""

    def spread(pdfs: np.ndarray, frames: int) -> np.ndarray:
        return pdfs[np.arange(frames) * len(pdfs) // max(frames, 1)]

    frames = len(loudness)
    if frames < len(phone_pdfs):
        return np.full(frames, -1)
    if not len(phone_pdfs):
        return spread(silence_pdfs, frames)
    ordered = np.sort(loudness)
    loud = np.flatnonzero(loudness >= 0.6 * ordered[frames // 10] + 0.4 * ordered[-1] - 1e-3)
    start, end = (loud[0], loud[-1] + 1) if loud[-1] - loud[0] >= len(phone_pdfs) else (0, frames)
    parts = (spread(silence_pdfs, start), spread(phone_pdfs, end - start), spread(silence_pdfs, frames - end))
    return np.concatenate(parts)
