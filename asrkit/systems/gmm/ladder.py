"""Training the four rungs, each from the alignments of the one below."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.jobs import single_threaded_blas
from asrkit.core.text import write_lines
from asrkit.data.directory import DataDir
from asrkit.features.context import delta_matrix
from asrkit.features.reader import FeatureReader
from asrkit.hmm import transforms
from asrkit.hmm.gmm import Gmm, sum_by_class
from asrkit.hmm.tree import Tree, cluster_phones, grow_tree
from asrkit.hmm.units import PHONE, STATE
from asrkit.lang.lexicon import Lexicon
from asrkit.systems.base import Training
from asrkit.systems.gmm.acoustic import AcousticModel
from asrkit.systems.gmm.config import GmmConfig
from asrkit.systems.gmm.shards import Shard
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
        self.stump = Tree.monophones(
            self._numbered(lexicon.silence_phones + lexicon.nonsilence_phones), config.model.states
        )
        self.silent_phones = sum(map(len, lexicon.silence_phones))  # they come first
        self.log_likelihood = 0.0
        places = [(scratch / str(number), chunk) for number, chunk in enumerate(reader.chunks(_SHARD_FRAMES))]
        self.shards = list(self.jobs.map(partial(Shard.flat, reader, PhoneCompiler(lexicon), self.stump), places))
        frames = sum(shard.bounds[-1] for shard in self.shards)
        self.prior_mean = (sum(shard.raw_sum for shard in self.shards) / np.maximum(frames, 1)).astype(np.float32)
        self._each(Shard.normalise, config.model, self.prior_mean)

    def climb(self) -> Iterator[AcousticModel]:
        train = self.config.train
        self._project(delta_matrix(len(self.prior_mean)))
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
        if len(failures) > MOST_UNALIGNED * (total := len(self.reader.data.speakers)):
            raise AsrkitError(
                f"{self.reader.data.path}: {len(failures)} of {total} utterances are too short "
                f"for their text or do not fit it: {some(failures)}.",
                "Check that text, audio and lexicon belong together.",
            )
        return failures

    def _fit_triphones(self, transform: Callable[[Gmm], Gmm] | None = None) -> Gmm:
        train = self.config.train
        self.tree = self._grow_tree()
        self._each(Shard.retie, self.tree)
        return self._fit(train.gaussians, train.iterations, train.realign_every, transform)

    def _fit(
        self, gaussians: int, iterations: int, realign_every: int, transform: Callable[[Gmm], Gmm] | None = None
    ) -> Gmm:
        """Viterbi training from single Gaussians, which multiply through the first two thirds of the iterations."""
        train, pdfs = self.config.train, self.tree.pdf_count
        counts, sums = self._sum(Shard.pdf_statistics, pdfs)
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
        counts, sums, log_likelihood = self._sum(Shard.statistics, gmm, self.tree if realign else None)
        self.log_likelihood = log_likelihood / max(counts.sum(), 1)
        return gmm.reestimated(counts, sums, self.config.train.variance_smoothing)

    def _unit_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Shards are added in one by one, so memory grows with the distinct units and not with the corpus."""
        units, totals = np.zeros((0, STATE + 1), np.int64), np.zeros((0, 1 + 2 * len(self.projection)))
        pending: list[tuple[np.ndarray, np.ndarray]] = []
        for number, part in enumerate(self.jobs.map(Shard.unit_statistics, self.shards), 1):
            pending.append(part)
            if number == len(self.shards) or sum(len(own) for own, _ in pending) > len(units):
                all_units, rows = map(np.concatenate, zip((units, totals), *pending))
                units, numbers = unique_rows(all_units)
                totals, pending = sum_by_class(rows, numbers.astype(np.int32), len(units))[1], []
        return units, totals

    def _grow_tree(self) -> Tree:
        units, statistics = self._unit_statistics()
        by_phone = np.zeros((len(self.lexicon.phones), statistics.shape[1]))
        np.add.at(by_phone, units[:, PHONE], statistics)
        phone_sets = [*self._numbered(self.lexicon.extra_questions), *cluster_phones(by_phone)]
        speech = units[:, PHONE] >= self.silent_phones
        train, by_position = self.config.train, self.config.model.position_dependent
        if not statistics[speech].any():
            raise AsrkitError(f"{self.reader.data.path / 'text'}: has no word that the lexicon can pronounce.")
        return grow_tree(
            self.stump,
            units[speech],
            statistics[speech],
            phone_sets,
            train.leaves,
            train.least_leaf_frames,
            train.least_split_gain,
            by_position,
        )

    def _lda(self) -> np.ndarray:
        counts, sums, scatter = self._sum(Shard.lda_statistics, self._is_speech(), self.config.model.splice)
        return transforms.lda(counts, sums, scatter, self.config.model.lda_dim)

    def _update_mllt(self, gmm: Gmm) -> Gmm:
        rotation = transforms.mllt(*self._sum(Shard.mllt_statistics, self._is_speech(), gmm))
        self._project(rotation @ self.projection)
        return Gmm(gmm.offsets, gmm.weights, gmm.means @ rotation.T, gmm.variances, gmm.occupancies)

    def _update_fmllr(self, gmm: Gmm) -> Gmm:
        model = self.config.model
        fmllr = transforms.Fmllr(gmm, self._is_speech(), model.fmllr_prior_frames)
        self._each(Shard.adapt, self.projection, fmllr, model.fmllr_least_frames)
        return gmm

    def _project(self, projection: np.ndarray) -> None:
        self.projection = projection
        self._each(Shard.project, projection)

    def _is_speech(self) -> np.ndarray:
        is_speech = np.ones(self.tree.pdf_count, bool)
        is_speech[self.tree.children[self.tree.roots[: self.silent_phones]]] = False  # never split
        return is_speech

    def _model(self, gmm: Gmm, adapted_gmm: Gmm | None = None) -> AcousticModel:
        return AcousticModel(self.prior_mean, self.projection, self._is_speech(), self.tree, gmm, adapted_gmm)

    def _numbered(self, phone_sets: Sequence[Sequence[str]]) -> list[list[int]]:
        return [[self.lexicon.phones.index(phone) for phone in phones] for phones in phone_sets]

    def _each(self, job: Callable[..., None], *arguments: Any) -> None:
        for _ in self.jobs.map(lambda shard: job(shard, *arguments), self.shards):
            pass

    def _sum(self, job: Callable[..., tuple[Any, ...]], *arguments: Any) -> list[Any]:
        return self.jobs.sum(lambda shard: job(shard, *arguments), self.shards)
