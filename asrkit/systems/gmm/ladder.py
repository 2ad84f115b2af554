"""Training the four rungs, each from the alignments of the one below."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.jobs import single_threaded_blas
from asrkit.core.text import write_lines
from asrkit.data.directory import DataDir
from asrkit.features.context import delta_matrix, splice
from asrkit.features.extractor import Extractor
from asrkit.features.reader import Chunk, FeatureReader
from asrkit.hmm import transforms
from asrkit.hmm.alignment import Aligner
from asrkit.hmm.gmm import Gmm, sum_by_class, with_squares
from asrkit.hmm.tree import Tree, cluster_phones, grow_tree
from asrkit.hmm.units import PHONE
from asrkit.lang.lexicon import Lexicon
from asrkit.systems.base import Training
from asrkit.systems.gmm.acoustic import AcousticModel
from asrkit.systems.gmm.config import GmmConfig
from asrkit.systems.gmm.shards import Shard, flat_start
from asrkit.wfst.phones import PhoneCompiler, unique_rows

log = logging.getLogger(__name__)
MOST_UNALIGNED = 0.2  # the share of training utterances that may fail to align
_SHARD_FRAMES = 30_000
_TRANSFORM_ITERATIONS = (2, 5, 8)  # before which MLLT and fMLLR are estimated again
_UNADAPTED_ITERATIONS = 3


def train_ladder(config: GmmConfig, training: Training, output: Path) -> None:
    reader = FeatureReader(DataDir.load(training.train), config.features)
    lexicon = Lexicon.load(training.lang)
    lexicon.save(output / "dict")
    (output / "features.yaml").write_text(to_yaml(reader.config))
    with single_threaded_blas(), tempfile.TemporaryDirectory(dir=output) as scratch:
        started = time.perf_counter()
        ladder = _Ladder(config, training, reader, lexicon, Path(scratch))
        for rung, model in zip(config.rungs, ladder.climb()):
            model.save(output / f"{rung}.safetensors")
            sizes = (model.tree.pdf_count, len(model.gmm.weights), ladder.log_likelihood)
            log.info(
                "%s: %d pdfs, %d Gaussians, log-likelihood %.2f a frame, %.1f s",
                rung,
                *sizes,
                time.perf_counter() - started,
            )
            started = time.perf_counter()
        if failures := ladder.failures():
            write_lines(output / "unaligned", failures)
            log.warning(
                "%d utterances are too short for their text or do not fit it: %s", len(failures), some(failures)
            )


class _Ladder:
    def __init__(
        self, config: GmmConfig, training: Training, reader: FeatureReader, lexicon: Lexicon, scratch: Path
    ) -> None:
        self.config, self.jobs, self.reader, self.lexicon = config, training.jobs, reader, lexicon
        self.random = np.random.RandomState(config.train.seed)
        self.compiler = PhoneCompiler(lexicon)
        self.transcripts = reader.data.transcripts()
        self.stump = Tree.monophones(
            self._numbered(lexicon.silence_phones + lexicon.nonsilence_phones), config.model.states
        )
        self.silent_phones = sum(map(len, lexicon.silence_phones))  # they come first
        self.log_likelihood = 0.0

        def make_shard(numbered: tuple[int, Chunk]) -> Shard:
            number, chunk = numbered
            transcripts = [self.transcripts[utterance] for speaker in chunk for utterance in speaker]
            return Shard(chunk, reader, Aligner(self.compiler, transcripts, config.model.states), scratch / str(number))

        self.shards = list(self.jobs.map(make_shard, enumerate(reader.chunks(_SHARD_FRAMES))))
        frames = sum(shard.bounds[-1] for shard in self.shards)
        self.prior_mean = (sum(shard.raw_sum for shard in self.shards) / np.maximum(frames, 1)).astype(np.float32)
        self._each(lambda shard: shard.normalise(config.model, self.prior_mean))
        self.units, numbers = unique_rows(np.concatenate([shard.aligner.units for shard in self.shards]))
        edges = np.cumsum([len(shard.aligner.units) for shard in self.shards])
        self.unit_numbers = np.split(numbers, edges[:-1])  # of each shard's units among all

    def climb(self) -> Iterator[AcousticModel]:
        train = self.config.train
        self._project(delta_matrix(len(self.prior_mean)))
        self._each(self._start_flat)
        self.failures()
        self.tree = self.stump
        gmm = self._fit(train.mono_gaussians, train.mono_iterations, realign_every=1)
        yield self._model(gmm)

        gmm = self._fit_triphones()
        yield self._model(gmm)

        self._project(self._lda())
        gmm = self._fit_triphones(self._update_mllt)
        yield self._model(gmm)

        self._update_fmllr(gmm)
        adapted_gmm = self._fit_triphones(self._update_fmllr)
        # The first pass of decoding knows no transform yet, and needs a model of unadapted frames.
        self._project(self.projection)
        gmm = adapted_gmm
        for _ in range(_UNADAPTED_ITERATIONS):
            gmm = self._reestimate(gmm, realign=False)
        yield self._model(gmm, adapted_gmm)

    def failures(self) -> list[str]:
        """The utterances that are not aligned, unless they are too many to go on."""
        failures = [utterance for shard in self.shards for utterance in shard.failures()]
        if len(failures) > MOST_UNALIGNED * len(self.transcripts):
            raise AsrkitError(
                f"{self.reader.data.path}: {len(failures)} of {len(self.transcripts)} utterances are too short "
                f"for their text or do not fit it: {some(failures)}.",
                "Check that text, audio and lexicon belong together.",
            )
        return failures

    def _fit_triphones(self, transform: Callable[[Gmm], Gmm] | None = None) -> Gmm:
        train = self.config.train
        self.tree = self._grow_tree()
        self._each(lambda shard: shard.retie(self.tree))
        return self._fit(train.gaussians, train.iterations, train.realign_every, transform)

    def _fit(
        self, gaussians: int, iterations: int, realign_every: int, transform: Callable[[Gmm], Gmm] | None = None
    ) -> Gmm:
        """Viterbi training from single Gaussians, which multiply through the first two thirds of the iterations."""
        train, pdfs = self.config.train, self.tree.pdf_count
        counts, sums = self.jobs.sum(
            lambda shard: sum_by_class(with_squares(shard.frames), shard.pdfs, pdfs), self.shards
        )
        gmm = Gmm.single_gaussians(counts, sums, len(self.projection), train.variance_smoothing)
        growth = np.linspace(pdfs, gaussians, 2 * iterations // 3 + 1)
        for iteration in range(1, iterations + 1):
            if transform and iteration in _TRANSFORM_ITERATIONS:
                gmm = transform(gmm)
            gmm = self._reestimate(gmm, realign=(iterations - iteration) % realign_every == 0)
            if iteration < len(growth):
                gmm = gmm.split(int(growth[iteration]), train.least_gaussian_frames, self.random)
        return gmm

    def _reestimate(self, gmm: Gmm, realign: bool) -> Gmm:
        counts, sums, log_likelihood = self.jobs.sum(lambda shard: shard.statistics(gmm, realign), self.shards)
        self.log_likelihood = log_likelihood / max(counts.sum(), 1)
        return gmm.reestimated(counts, sums, self.config.train.variance_smoothing)

    def _start_flat(self, shard: Shard) -> None:
        shard.use_tree(self.stump)
        loudness = np.split(
            Extractor(self.reader.config).loudness(np.concatenate(self.reader.read(shard.utterances))),
            shard.bounds[1:-1],
        )
        silence = self.stump.roots[self.lexicon.phones.index(self.lexicon.optional_silence)]
        spoken = (self.compiler.first_pronunciation(self.transcripts[utterance]) for utterance in shard.utterances)
        pieces = [
            flat_start(self.stump.roots[phones].ravel(), silence, level) for phones, level in zip(spoken, loudness)
        ]
        shard.pdfs = np.concatenate(pieces).astype(np.int32)

    def _grow_tree(self) -> Tree:
        dim = len(self.projection)
        statistics = np.zeros((len(self.units), 1 + 2 * dim))
        by_shard = self.jobs.map(
            lambda s: sum_by_class(with_squares(s.frames), s.units, len(s.aligner.units)), self.shards
        )
        for (counts, sums), numbers in zip(by_shard, self.unit_numbers):
            statistics[numbers] += np.column_stack([counts, sums[:, : 2 * dim]])
        by_phone = np.zeros((len(self.lexicon.phones), statistics.shape[1]))
        np.add.at(by_phone, self.units[:, PHONE], statistics)
        phone_sets = [*self._numbered(self.lexicon.extra_questions), *cluster_phones(by_phone)]
        speech = self.units[:, PHONE] >= self.silent_phones
        train, by_position = self.config.train, self.config.model.position_dependent
        if not statistics[speech].any():
            raise AsrkitError(f"{self.reader.data.path / 'text'}: has no word that the lexicon can pronounce.")
        return grow_tree(
            self.stump,
            self.units[speech],
            statistics[speech],
            phone_sets,
            train.leaves,
            train.least_leaf_frames,
            train.least_split_gain,
            by_position,
        )

    def _lda(self) -> np.ndarray:
        is_speech, model = self._is_speech(), self.config.model

        def statistics(shard: Shard) -> tuple[np.ndarray, ...]:
            used = (shard.pdfs >= 0) & is_speech[shard.pdfs]
            spliced = splice(shard.normalised.frames, shard.bounds, model.splice)[used]
            wide = spliced.astype(np.float64)
            return *sum_by_class(spliced, shard.pdfs[used], len(is_speech)), wide.T @ wide

        counts, sums, scatter = self.jobs.sum(statistics, self.shards)
        return transforms.lda(counts, sums, scatter, model.lda_dim)

    def _update_mllt(self, gmm: Gmm) -> Gmm:
        is_speech = self._is_speech()

        def statistics(shard: Shard) -> tuple[np.ndarray, int]:
            used = (shard.pdfs >= 0) & is_speech[shard.pdfs]
            frames = shard.frames[used]
            return transforms.mllt_statistics(gmm, frames, gmm.best_gaussians(frames, shard.pdfs[used])), len(frames)

        rotation = transforms.mllt(*self.jobs.sum(statistics, self.shards))
        self._project(rotation @ self.projection)
        return Gmm(gmm.offsets, gmm.weights, gmm.means @ rotation.T, gmm.variances, gmm.occupancies)

    def _update_fmllr(self, gmm: Gmm) -> Gmm:
        model = self.config.model
        fmllr = transforms.Fmllr(gmm, self._is_speech(), model.fmllr_prior_frames)

        def adapt(shard: Shard) -> None:
            frames, before = shard.normalised.projected(self.projection), shard.frames
            for speaker in shard.speakers:
                adapted = fmllr.adapt(frames[speaker], before[speaker], shard.pdfs[speaker], model.fmllr_least_frames)
                if adapted is not None:
                    frames[speaker] = adapted
            shard.frames = frames

        self._each(adapt)
        return gmm

    def _project(self, projection: np.ndarray) -> None:
        self.projection = projection
        self._each(lambda shard: shard.project(projection))

    def _is_speech(self) -> np.ndarray:
        is_speech = np.ones(self.tree.pdf_count, bool)
        is_speech[self.tree.children[self.tree.roots[: self.silent_phones]]] = False  # never split
        return is_speech

    def _model(self, gmm: Gmm, adapted_gmm: Gmm | None = None) -> AcousticModel:
        return AcousticModel(self.prior_mean, self.projection, self._is_speech(), self.tree, gmm, adapted_gmm)

    def _numbered(self, phone_sets: Sequence[Sequence[str]]) -> list[list[int]]:
        return [[self.lexicon.phones.index(phone) for phone in phones] for phones in phone_sets]

    def _each(self, work: Callable[[Shard], None]) -> None:
        for _ in self.jobs.map(work, self.shards):
            pass
