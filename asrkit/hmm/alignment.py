"""Forced alignment of transcripts, and the phones and words that an alignment spells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asrkit.hmm.units import PHONE, POSITION, STATE, units_of
from asrkit.wfst import search
from asrkit.wfst.graph import Graph, expand_hmms
from asrkit.wfst.phones import PhoneCompiler, Position

_ACOUSTIC_SCALE = 0.1
_BEAM = 8.0


def look_up(units: np.ndarray, by_unit: np.ndarray) -> np.ndarray:
    """(frames,) each frame's entry of `by_unit`, or -1 where it is not aligned."""
    return np.append(by_unit, -1).astype(np.int32)[units]


class Alignment(NamedTuple):
    units: np.ndarray  # (frames,) rows of the aligner's `units`; -1 throughout an utterance that failed
    entered: np.ndarray  # (frames,) whether the frame is the unit's first


class Stretch(NamedTuple):
    number: int  # of the phone in the phone list, or of the word in its transcript
    start: int
    end: int


class Aligner(NamedTuple):
    """The graphs of many transcripts. They hold units, not pdfs, so they serve every tree and model."""

    units: np.ndarray
    graph: Graph

    @classmethod
    def of(cls, compiler: PhoneCompiler, transcripts: Sequence[Sequence[str]], states: int) -> "Aligner":
        fst, contexts = compiler.for_transcripts(transcripts)
        entries = fst.arcs[fst.arcs["source"] == fst.start]
        units, starts = units_of(contexts, states), entries["target"][np.argsort(entries["output"])]
        return cls(units, expand_hmms(fst, np.arange(len(units)).reshape(-1, states), starts).tracing_labels())

    def align(
        self, mixtures: search.Mixtures, unit_pdfs: np.ndarray, frames: np.ndarray, bounds: np.ndarray
    ) -> Alignment:
        beam = search.Beam(_ACOUSTIC_SCALE, _BEAM)
        return Alignment(*search.align(self.graph.relabelled(unit_pdfs), frames, bounds, beam, mixtures))

    def stretches(self, alignment: Alignment) -> tuple[list[Stretch], list[Stretch]] | None:
        """The phones and the words of one utterance, if it was aligned."""
        if not len(alignment.units) or alignment.units[0] < 0:
            return None
        units = self.units[alignment.units]
        starts = np.flatnonzero(alignment.entered & (units[:, STATE] == 0)).tolist()
        phones: list[Stretch] = []
        words: list[Stretch] = []
        word_start, previous = 0, None
        for start, stop, unit in zip(starts, [*starts[1:], len(units)], units[starts].tolist()):
            if unit[POSITION] == previous == Position.BETWEEN_WORDS:
                start = phones.pop().start  # one pause, however many silences modelled it
            phones.append(Stretch(unit[PHONE], start, stop))
            previous = unit[POSITION]
            if previous in (Position.FIRST, Position.ONLY):
                word_start = start
            if previous in (Position.LAST, Position.ONLY):
                words.append(Stretch(len(words), word_start, stop))
        return phones, words
