"""Decoding and aligning through a GMM system's tree and graph, whatever scores the frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from asrkit.hmm import gmm
from asrkit.hmm.alignment import Aligner, Alignment, Stretch, look_up
from asrkit.hmm.tree import Tree
from asrkit.scoring.tuning import Point
from asrkit.systems.base import Aligned, Hypothesis, Speakers, Timed, search_description
from asrkit.systems.gmm.acoustic import Joined
from asrkit.systems.gmm.lattice_tuning import Weights
from asrkit.wfst import lattice, search
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler

_RUN_VALUES = 4_000_000  # of frames or scores that are aligned at once


class Scored(NamedTuple):
    """An utterance: frames for `mixtures` to score, or else a matrix of each pdf's scores."""

    frames: np.ndarray
    mixtures: search.Mixtures = search.GIVEN

    def shortfall(self, pdfs: np.ndarray) -> np.ndarray:
        if self.mixtures is search.GIVEN:
            return self.frames.max(axis=1) - self.frames[np.arange(len(pdfs)), pdfs]
        return gmm.shortfall(self.mixtures, self.frames, pdfs)


class _Path(NamedTuple):
    """An utterance, forced through its transcript."""

    utterance: Scored
    transcript: Sequence[str]
    aligner: Aligner
    alignment: Alignment
    pdfs: np.ndarray


class HmmModel:
    usual_lm_weight: float  # at which tuning starts

    def __init__(self, config: Any, tree: Tree, compiler: PhoneCompiler, graph: Graph, frame_seconds: float) -> None:
        self.config, self.tree, self.compiler, self.graph = config, tree, compiler, graph
        self.frame_seconds = frame_seconds

    def scored(self, batch: Speakers, transcripts: Sequence[Sequence[str]] | None = None) -> Iterator[Scored]:
        """One at a time, since a matrix of scores is large."""
        raise NotImplementedError

    def recognise(self, batch: Speakers, nbest: int) -> list[list[Hypothesis]]:
        return [ranked for run in _runs(self.scored(batch)) for ranked in self._recognise(run, nbest)]

    def align(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[Aligned | None]:
        return [
            Aligned(hypothesis, path.utterance.shortfall(path.pdfs)) if (hypothesis := self._timed(path)) else None
            for path in self._forced(self.scored(batch, transcripts), transcripts)
        ]

    def states(self, batch: Speakers, transcripts: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Each frame's pdf; no frames where a transcript does not fit."""
        return [path.pdfs[path.pdfs >= 0] for path in self._forced(self.scored(batch, transcripts), transcripts)]

    def sweep(self, utterance: Scored, weights: Weights, points: Sequence[Point]) -> list[list[str]]:
        """The words at each point's LM weight and penalty, from one decoding with `weights`."""
        lm_weights, penalties = np.array([Weights.at(point) for point in points], float).T
        links = self.decode(utterance, self.config.decode.beam, self.config.decode.lattice_beam, weights)
        return list(
            map(self.words, lattice.rescore(links, weights.lm_weight / lm_weights, penalties - weights.penalty))
        )

    def describe_search(self) -> dict[str, Any]:
        return search_description("wfst", self.config.decode, has_lm=True)

    def words(self, numbers: Sequence[int]) -> list[str]:
        return [self.compiler.lexicon.words[number] for number in numbers]

    def decode(
        self, utterance: Scored, width: float, lattice_width: float, weights: Weights | None = None
    ) -> np.ndarray:
        """By default with the config's weights."""
        decode = self.config.decode
        lm_weight, penalty = weights or (decode.lm_weight, decode.penalty)
        # Beams are in graph costs, so a low LM weight would narrow them for the acoustics.
        stretch = max(self.usual_lm_weight / lm_weight, 1)
        beam = search.Beam(1 / lm_weight, width * stretch, decode.max_active, lattice_width * stretch, penalty)
        return search.decode(self.graph, utterance.frames, beam, utterance.mixtures)

    def _recognise(self, utterances: Sequence[Scored], nbest: int) -> list[list[Hypothesis]]:
        """Times come from aligning the words, so the decoding graph need not keep phones apart."""
        lattice_beam = self.config.decode.lattice_beam if nbest > 1 else 0.0
        found = [lattice.nbest(self.decode(u, self.config.decode.beam, lattice_beam), nbest) for u in utterances]
        repeated = (utterance for utterance, ranked in zip(utterances, found) for _ in ranked)
        paths = self._forced(repeated, [self.words(numbers) for ranked in found for numbers, _ in ranked])
        hypotheses = (self._timed(path) or Hypothesis(list(path.transcript)) for path in paths)
        return [[replace(next(hypotheses), score=0.0 - cost) for _, cost in ranked] for ranked in found]

    def _forced(self, utterances: Iterable[Scored], transcripts: Sequence[Sequence[str]]) -> Iterator[_Path]:
        done = 0
        for run in _runs(utterances):
            own, done = transcripts[done : done + len(run)], done + len(run)
            aligner = Aligner.of(self.compiler, own, self.tree.states)
            frames, bounds = Joined.of([utterance.frames for utterance in run])
            unit_pdfs = self.tree.pdfs(aligner.units)
            whole = aligner.align(run[0].mixtures, unit_pdfs, frames, bounds)
            pdfs = look_up(whole.units, unit_pdfs)
            for utterance, words, part in zip(run, own, map(slice, bounds, bounds[1:])):
                yield _Path(utterance, words, aligner, Alignment(whole.units[part], whole.entered[part]), pdfs[part])

    def _timed(self, path: _Path) -> Hypothesis | None:
        if not (stretches := path.aligner.stretches(path.alignment)):
            return None
        transcript, (phones, words) = path.transcript, stretches

        def timed(stretches: list[Stretch], names: Sequence[str]) -> list[Timed]:
            seconds = self.frame_seconds
            return [Timed(names[n], round(start * seconds, 4), round(end * seconds, 4)) for n, start, end in stretches]

        phone_ids = [phone.number + 1 for phone in phones]  # as in phones.txt
        phone_times, offsets = timed(phones, self.compiler.phones), [phone.start for phone in phones]
        return Hypothesis(list(transcript), 0.0, phone_ids, phone_times, timed(words, transcript), offsets)


def _runs(utterances: Iterable[Scored]) -> Iterator[list[Scored]]:
    """Neighbours that share mixtures, and so can share the cost of compiling a graph."""
    run, values = list[Scored](), 0
    for utterance in utterances:
        if run and (utterance.mixtures is not run[0].mixtures or values > _RUN_VALUES):
            yield run
            run, values = [], 0
        run.append(utterance)
        values += utterance.frames.size
    if run:
        yield run
