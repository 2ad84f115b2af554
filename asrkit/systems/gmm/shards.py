"""The training set in shards. All that a shard holds lives on disk, so any worker can take any shard's next job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asrkit.core.arrays import load_arrays, save_arrays
from asrkit.core.text import words_of
from asrkit.features.context import splice
from asrkit.features.extractor import Extractor
from asrkit.features.reader import Chunk, FeatureReader
from asrkit.hmm import transforms
from asrkit.hmm.alignment import Aligner, look_up
from asrkit.hmm.gmm import Gmm, sum_by_class, with_squares
from asrkit.hmm.tree import Tree
from asrkit.systems.gmm.acoustic import Joined
from asrkit.systems.gmm.config import ModelConfig
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler


@dataclass(frozen=True)
class Shard:
    """Some speakers' utterances. Its arrays, each with a row a frame:

    raw      the features, less their speaker's mean
    frames   those as the present rung sees them
    units    the alignment, as rows of the aligner's units, or -1
    pdfs     the same under the present tree
    """

    stem: Path
    chunk: Chunk
    bounds: np.ndarray  # of the utterances, in frames
    raw_sum: np.ndarray

    @classmethod
    def flat(cls, reader: FeatureReader, compiler: PhoneCompiler, stump: Tree, place: tuple[Path, Chunk]) -> "Shard":
        """With its transcripts compiled, and a first alignment that no model made."""
        stem, chunk = place
        utterances = [utterance for speaker in chunk for utterance in speaker]
        matrices, texts = reader.read(utterances), reader.data.tables["text"]
        transcripts, raw = [words_of(texts[utterance]) for utterance in utterances], np.concatenate(matrices)
        shard = cls(stem, chunk, np.cumsum([0, *map(len, matrices)]), raw.sum(axis=0, dtype=np.float64))
        aligner = Aligner.of(compiler, transcripts, stump.states)
        save_arrays(stem, aligner.graph._asdict() | {"units": aligner.units})
        silence = stump.roots[compiler.phones.index(compiler.lexicon.optional_silence)]
        loudness = np.split(Extractor(reader.config).loudness(raw), shard.bounds[1:-1])
        spoken = (stump.roots[compiler.first_pronunciation(words)].ravel() for words in transcripts)
        pdfs = [flat_start(phone_pdfs, silence, level) for phone_pdfs, level in zip(spoken, loudness)]
        shard._save(raw=raw, pdfs=np.concatenate(pdfs).astype(np.int32))
        return shard

    def normalise(self, config: ModelConfig, prior_mean: np.ndarray) -> None:
        utterances = iter(np.split(self._load("raw"), self.bounds[1:-1]))
        speakers = [[next(utterances) for _ in speaker] for speaker in self.chunk]
        self._save(raw=Joined.normalised(speakers, config, prior_mean).frames)

    def project(self, projection: np.ndarray) -> None:
        self._save(frames=self._projected(projection))

    def adapt(self, projection: np.ndarray, fmllr: transforms.Fmllr, least_frames: int) -> None:
        frames, before, pdfs = self._projected(projection), self._load("frames"), self._load("pdfs")
        edges = self.bounds[np.cumsum([0, *map(len, self.chunk)])]
        for speaker in map(slice, edges, edges[1:]):
            if (adapted := fmllr.adapt(frames[speaker], before[speaker], pdfs[speaker], least_frames)) is not None:
                frames[speaker] = adapted
        self._save(frames=frames)

    def retie(self, tree: Tree) -> None:
        """Carry the alignment over to `tree`."""
        self._save(pdfs=look_up(self._load("units"), tree.pdfs(self._aligner().units)))

    def statistics(self, gmm: Gmm, realign_with: Tree | None) -> tuple[np.ndarray, np.ndarray, float]:
        squared = with_squares(self._load("frames"))
        if realign_with:
            aligner = self._aligner()
            unit_pdfs = realign_with.pdfs(aligner.units)
            alignment = aligner.align(gmm.mixtures, unit_pdfs, squared, self.bounds)
            self._save(units=alignment.units, pdfs=look_up(alignment.units, unit_pdfs))
        return gmm.statistics(squared, self._load("pdfs"))

    def pdf_statistics(self, pdfs: int) -> tuple[np.ndarray, np.ndarray]:
        return sum_by_class(with_squares(self._load("frames")), self._load("pdfs"), pdfs)

    def unit_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The units that have frames, and the count, sums and sums of squares of each."""
        units, frames = self._aligner().units, self._load("frames")
        counts, sums = sum_by_class(with_squares(frames), self._load("units"), len(units))
        return units[counts > 0], np.column_stack([counts, sums[:, : 2 * frames.shape[1]]])[counts > 0]

    def lda_statistics(self, is_speech: np.ndarray, context: int) -> tuple[np.ndarray, ...]:
        spliced, pdfs = self._speech(splice(self._load("raw"), self.bounds, context), is_speech)
        wide = spliced.astype(np.float64)
        return *sum_by_class(spliced, pdfs, len(is_speech)), wide.T @ wide

    def mllt_statistics(self, is_speech: np.ndarray, gmm: Gmm) -> tuple[np.ndarray, int]:
        frames, pdfs = self._speech(self._load("frames"), is_speech)
        return transforms.mllt_statistics(gmm, frames, gmm.best_gaussians(frames, pdfs)), len(frames)

    def failures(self) -> list[str]:
        pdfs, utterances = self._load("pdfs"), (utterance for speaker in self.chunk for utterance in speaker)
        spans = zip(utterances, self.bounds, self.bounds[1:])
        return [utterance for utterance, start, end in spans if start == end or pdfs[start] < 0]

    def _speech(self, frames: np.ndarray, is_speech: np.ndarray) -> Sequence[np.ndarray]:
        pdfs = self._load("pdfs")
        used = (pdfs >= 0) & is_speech[pdfs]
        return frames[used], pdfs[used]

    def _projected(self, projection: np.ndarray) -> np.ndarray:
        return Joined(self._load("raw"), self.bounds).projected(projection)

    def _aligner(self) -> Aligner:
        arrays = load_arrays(self.stem.read_bytes())
        return Aligner(arrays.pop("units"), Graph(**arrays))

    def _load(self, name: str) -> np.ndarray:
        return np.load(f"{self.stem}.{name}.npy")

    def _save(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            np.save(f"{self.stem}.{name}.npy", array)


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
