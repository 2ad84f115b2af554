"""Transducers as arrays, and their passage to and from kaldifst, which has no bulk access to arcs."""

import errno
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import kaldifst
import numpy as np

ARC = np.dtype([("source", "<i4"), ("target", "<i4"), ("input", "<i4"), ("output", "<i4"), ("cost", "<f4")])

# OpenFst's ConstFst file, without symbol tables.
_PREAMBLE = struct.pack("<ii5si8siiQ", 2125659606, 5, b"const", 8, b"standard", 2, 0, 1)
_SIZES = struct.Struct("<qqq")  # start, states, arcs
_FILE_STATE = np.dtype(
    [("final", "<f4"), ("first", "<u4"), ("count", "<u4"), ("no_input", "<u4"), ("no_output", "<u4")]
)
_FILE_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])


class Fst(NamedTuple):
    """Label 0 is epsilon."""

    arcs: np.ndarray  # of ARC
    final_costs: np.ndarray  # (states,), infinite where a state is not final
    start: int = 0

    def to_kaldi(self) -> kaldifst.StdVectorFst:
        arcs = self.arcs[np.argsort(self.arcs["source"], kind="stable")]
        states = np.zeros(len(self.final_costs), _FILE_STATE)
        states["final"] = self.final_costs
        for name, counted in (("count", None), ("no_input", arcs["input"] == 0), ("no_output", arcs["output"] == 0)):
            states[name] = np.bincount(arcs["source"], counted, len(states))
        states["first"] = np.cumsum(states["count"]) - states["count"]
        file_arcs = arcs[["input", "output", "cost", "target"]].astype(_FILE_ARC)
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/fst", "wb") as file:
                file.writelines(
                    (_PREAMBLE, _SIZES.pack(self.start, len(states), len(arcs)), states.data, file_arcs.data)
                )
            return kaldifst.StdVectorFst(kaldifst.StdConstFst.read(file.name))

    @classmethod
    def from_kaldi(cls, fst: kaldifst.StdVectorFst) -> "Fst":
        with tempfile.TemporaryDirectory() as folder:
            if not kaldifst.StdConstFst(fst).write(f"{folder}/fst"):
                raise OSError(errno.ENOSPC, "cannot write a graph here", folder)
            content = Path(folder, "fst").read_bytes()
        start, state_count, arc_count = _SIZES.unpack_from(content, len(_PREAMBLE))
        offset = len(_PREAMBLE) + _SIZES.size
        states = np.frombuffer(content, _FILE_STATE, state_count, offset)
        arcs = np.empty(arc_count, ARC)
        arcs["source"] = np.repeat(np.arange(state_count), states["count"])
        arcs[["input", "output", "cost", "target"]] = np.frombuffer(
            content, _FILE_ARC, arc_count, offset + states.nbytes
        )
        return cls(arcs, states["final"].copy(), start)


class FstBuilder:
    """Collects arcs. State 0 is the start."""

    def __init__(self) -> None:
        self.arcs: list[tuple[int, int, int, int, float]] = []
        self.final_costs: dict[int, float] = {}
        self.states = 1

    def add_state(self) -> int:
        self.states += 1
        return self.states - 1

    def add_path(self, source: int, target: int, inputs: Sequence[int], output: int, cost: float) -> None:
        """A chain of arcs, with `output` and `cost` on the first."""
        for label in inputs[:-1]:
            self.arcs.append((source, self.states, label, output, cost))
            source, output, cost = self.add_state(), 0, 0.0
        self.arcs.append((source, target, inputs[-1], output, cost))

    def build(self) -> Fst:
        final_costs = np.full(self.states, np.inf, np.float32)
        final_costs[list(self.final_costs)] = list(self.final_costs.values())
        return Fst(np.array(self.arcs, ARC), final_costs)
