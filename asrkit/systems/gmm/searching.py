"""Decoding and aligning through a GMM system's tree and graph, whatever scores the frames."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from asrkit.hmm.alignment import Aligner, Alignment, Stretch
from asrkit.hmm.tree import Tree
from asrkit.systems.base import Hypothesis, Timed
from asrkit.wfst import lattice, search
from asrkit.wfst.graph import Graph
from asrkit.wfst.phones import PhoneCompiler


class Scored(NamedTuple):
    """An utterance: frames for `mixtures` to score, or else a matrix of each pdf's scores."""

    frames: np.ndarray
    mixtures: search.Mixtures = search.GIVEN


class HmmModel:
    usual_lm_weight: float  # at which dev is decoded for tuning

    def __init__(self, config: Any, tree: Tree, compiler: PhoneCompiler, graph: Graph, frame_seconds: float) -> None:
        self.config, self.tree, self.compiler, self.graph = config, tree, compiler, graph
        self.frame_seconds = frame_seconds

    def scored(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]] | None = None
    ) -> list[Scored]:
        raise NotImplementedError

    def recognise(self, batch: Sequence[Sequence[np.ndarray]], nbest: int) -> list[list[Hypothesis]]:
        utterances = self.scored(batch)
        lattice_beam = self.config.decode.lattice_beam if nbest > 1 else 0.0
        found = [lattice.nbest(self.decode(u, self.config.decode.beam, lattice_beam), nbest) for u in utterances]
        paths = [(utterance, path) for utterance, ranked in zip(utterances, found) for path in ranked]
        transcripts = [self.words(numbers) for _, (numbers, _) in paths]
        timed = self._with_times([utterance for utterance, _ in paths], transcripts)
        hypotheses = [hypothesis or Hypothesis(words) for hypothesis, words in zip(timed, transcripts)]
        for hypothesis, (_, (_, cost)) in zip(hypotheses, paths):
            hypothesis.score = 0.0 - cost
        return [hypotheses[start:end] for start, end in pairwise(np.cumsum([0, *map(len, found)]))]

    def align(
        self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]]
    ) -> list[Hypothesis | None]:
        return self._with_times(self.scored(batch, transcripts), transcripts)

    def states(self, batch: Sequence[Sequence[np.ndarray]], transcripts: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Each frame's pdf; no frames where a transcript does not fit."""
        results = [np.zeros(0, np.int32)] * len(transcripts)
        for aligner, alignment, places in self._alignments(self.scored(batch, transcripts), transcripts):
            pdfs = alignment.lookup(self.tree.pdfs(aligner.units))
            for index, first, end in places:
                results[index] = pdfs[first:end][pdfs[first:end] >= 0]
        return results

    def sweep(self, utterances: Sequence[Scored], points: Sequence[Mapping[str, float]]) -> list[list[list[str]]]:
        """Each utterance's words at each LM weight and penalty, from one decoding."""
        lm_weights, penalties = (np.array([point[key] for point in points], float) for key in ("lm_weight", "penalty"))
        decode, factors = self.config.decode, self.usual_lm_weight / lm_weights
        lattices = (self.decode(utterance, decode.beam, decode.lattice_beam, tuned=False) for utterance in utterances)
        return [[self.words(path) for path in lattice.rescore(links, factors, penalties)] for links in lattices]

    def describe_search(self) -> dict[str, Any]:
        return {"type": "wfst", "lm": True, "alpha": self.config.decode.lm_weight, "beta": self.config.decode.penalty}

    def words(self, numbers: Sequence[int]) -> list[str]:
        return [self.compiler.lexicon.words[number] for number in numbers]

    def decode(self, utterance: Scored, width: float, lattice_width: float, tuned: bool = True) -> np.ndarray:
        decode = self.config.decode
        lm_weight, penalty = (decode.lm_weight, decode.penalty) if tuned else (self.usual_lm_weight, 0.0)
        assert lm_weight is not None and penalty is not None
        # Beams are in graph costs, so a low LM weight would narrow them for the acoustics.
        stretch = max(self.usual_lm_weight / lm_weight, 1)
        beam = search.Beam(1 / lm_weight, width * stretch, decode.max_active, lattice_width * stretch, penalty)
        return search.decode(self.graph, utterance.frames, beam, utterance.mixtures)

    def _alignments(
        self, utterances: Sequence[Scored], transcripts: Sequence[Sequence[str]]
    ) -> Iterator[tuple[Aligner, Alignment, Iterator[tuple[int, int, int]]]]:
        """One for all the utterances that share mixtures, with the index, first frame and end of each."""
        for mixtures in {id(utterance.mixtures): utterance.mixtures for utterance in utterances}.values():
            indices = [index for index, utterance in enumerate(utterances) if utterance.mixtures is mixtures]
            aligner = Aligner(self.compiler, [transcripts[index] for index in indices], self.tree.states)
            frames, bounds = joined([utterances[index].frames for index in indices])
            alignment = aligner.align(mixtures, self.tree.pdfs(aligner.units), frames, bounds)
            yield aligner, alignment, zip(indices, bounds, bounds[1:])

    def _with_times(
        self, utterances: Sequence[Scored], transcripts: Sequence[Sequence[str]]
    ) -> list[Hypothesis | None]:
        """Times come from aligning the words, so the decoding graph need not keep phones apart."""
        results: list[Hypothesis | None] = [None] * len(utterances)
        for aligner, alignment, places in self._alignments(utterances, transcripts):
            for index, first, end in places:
                if stretches := aligner.stretches(alignment, first, end):
                    results[index] = self._hypothesis(transcripts[index], *stretches)
        return results

    def _hypothesis(self, transcript: Sequence[str], phones: list[Stretch], words: list[Stretch]) -> Hypothesis:
        def timed(stretches: list[Stretch], names: Sequence[str]) -> list[Timed]:
            seconds = self.frame_seconds
            return [Timed(names[n], round(start * seconds, 4), round(end * seconds, 4)) for n, start, end in stretches]

        phone_ids = [phone.number + 1 for phone in phones]  # as in phones.txt
        phone_times, offsets = timed(phones, self.compiler.phones), [phone.start for phone in phones]
        return Hypothesis(list(transcript), 0.0, phone_ids, phone_times, timed(words, transcript), offsets)


def joined(utterances: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """End to end, and their bounds."""
    return np.concatenate(utterances), np.cumsum([0, *map(len, utterances)])
