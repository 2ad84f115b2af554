"""Time every command, utils/ script and Recognizer call on a small and a large input, beside its peer.

    python tools/bench/interfaces.py CORPORA [--models NAME=MODEL...] [--train NAME...] [--only REGEX]

CORPORA holds LibriSpeech, waves_yesno and an4, and has no spaces in its path. The models are of AN4, but for a keyword
network. A peer runs where its variables and programs are there: KALDI_ROOT, with Kaldi's programs on PATH; KALDI_WORK,
a Kaldi recipe whose exp/tri3 is a SAT model of AN4; ESPNET_PYTHON; sctk; kenlm; transformers. Keep the machine idle.

Growth is the ratio of the two times over the ratio of the two sizes: above 1, time outgrows the input.
"""

import argparse
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from interface_cases import Case, model_cases, tool_cases, training_case
from interface_inputs import SIZES, make_inputs
from timing import ROOT, Run, timed

_MOST_RUNS, _ENOUGH_SECONDS = 5, 1.5
_CLIP_RATIO = 10
_KALDI_PATH = "export PATH=$PWD/utils:$PATH LC_ALL=C OPENBLAS_NUM_THREADS=1 USER=${USER:-nobody}\n"
_TRAINED = ("gmm", "hybrid", "deepspeech", "conformer", "maskctc", "kws", "pretrained", "pretrained_ctc")


class Row(NamedTuple):
    name: str
    grows_with: str
    ours: list[Run]  # one a size
    peer_name: str = ""
    peer: tuple[Run, ...] = ()

    def __str__(self) -> str:
        def figures(runs: list[Run] | tuple[Run, ...], field: str, form: str) -> str:
            return " / ".join(format(getattr(run, field), form) for run in runs)

        growth = ""
        if self.grows_with:
            small, large = (getattr(size, self.grows_with, None) for size in SIZES.values())
            growth = f"{self.ours[1].seconds / self.ours[0].seconds / (large / small if small else _CLIP_RATIO):.2f}"
        leads = " / ".join(f"{theirs.seconds / own.seconds:.2g}x" for theirs, own in zip(self.peer, self.ours))
        own = (figures(self.ours, "seconds", ".3g"), figures(self.ours, "megabytes", ".0f"), growth)
        theirs = (self.peer_name, figures(self.peer, "seconds", ".3g"), figures(self.peer, "megabytes", ".0f"), leads)
        return f"| {' | '.join([self.name, *own, *theirs])} |"


def is_at_hand(peer: str, script: str) -> bool:
    needs = {
        "Kaldi": shutil.which("compute-wer") and os.environ.get("KALDI_ROOT"),
        "SCTK": shutil.which("sctk"),
        "ESPnet": True,
    }
    named = all(os.environ.get(variable) for variable in re.findall(r"\$(KALDI_WORK|ESPNET_PYTHON)", script))
    return named and bool(needs[peer] if peer in needs else peer and importlib.util.find_spec(peer))


def median_run(script: str, before: str, folder: Path, **variables: str) -> Run:
    """A quick command runs several times, each with a new out/."""
    size, runs = SIZES[folder.name], list[Run]()
    variables |= {"ROOT": str(ROOT), "ROWS": str(size.rows), "NJ": "1" if folder.name == "small" else "2"}
    while len(runs) < _MOST_RUNS and sum(run.seconds for run in runs) < _ENOUGH_SECONDS:
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "out").mkdir()
        timed("bash", "-ec", before, cwd=folder, **variables)
        runs.append(timed("bash", "-eo", "pipefail", "-c", script, cwd=folder, **variables))
    return sorted(runs)[(len(runs) - 1) // 2]


def measure(case: Case, work: Path, peers: bool, **variables: str) -> Row:
    folders = [work / name for name in SIZES][: 2 if case.grows_with else 1]
    row = Row(case.name, case.grows_with, [median_run(case.command, case.before, own, **variables) for own in folders])
    name, _, script = case.peer.partition(": ")
    if not (peers and is_at_hand(name, script)):
        return row
    script = f". ./path.sh\n{script}" if name == "Kaldi" else script
    try:
        runs = tuple(median_run(script, case.before, own, **variables) for own in folders)
    except SystemExit as failure:
        print(failure, file=sys.stderr)
        return row._replace(peer_name=f"{name} failed")
    return row._replace(peer_name=name, peer=runs)


def recognizer_rows(name: str, model: Path, work: Path) -> Iterator[Row]:
    script = Path(__file__).with_name("interface_calls.py").resolve()
    outputs = (timed(sys.executable, script, model, cwd=work / size).output.splitlines() for size in SIZES)
    for lines in zip(*outputs):
        fields = [line.split("\t") for line in lines]
        call, grows_with = fields[0][:2]
        runs = [Run(float(seconds), float(megabytes), "") for *_, seconds, megabytes in fields]
        yield Row(f"{call}, {name}", grows_with, runs if grows_with else runs[:1])


def prepare(corpora: Path, work: Path) -> None:
    for name, size in SIZES.items():
        make_inputs(corpora, size, work / name)
        (work / name / "path.sh").write_text(_KALDI_PATH)
        for part in ("steps", "utils") if "KALDI_ROOT" in os.environ else ():
            (work / name / part).symlink_to(Path(os.environ["KALDI_ROOT"], "egs/wsj/s5", part))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=lambda path: Path(path).resolve())
    parser.add_argument("--models", nargs="*", default=[], metavar="NAME=MODEL")
    parser.add_argument("--train", nargs="*", choices=_TRAINED, default=_TRAINED, help="the configs to train")
    parser.add_argument("--only", default="", metavar="REGEX", help="of a row's name")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    arguments = parser.parse_args()
    wanted = re.compile(arguments.only).search
    with tempfile.TemporaryDirectory() as scratch:
        prepare(arguments.corpora, work := Path(scratch))
        print("| small / large | seconds | MB | growth | peer | seconds | MB | our lead |")
        print("|---|--:|--:|--:|---|--:|--:|--:|")

        def show(cases: list[Case], **variables: str) -> None:
            for case in (case for case in cases if wanted(case.name)):
                print(measure(case, work, arguments.peers, CORPORA=str(arguments.corpora), **variables), flush=True)

        show(tool_cases())
        for name, _, path in (pair.partition("=") for pair in arguments.models):
            model = Path(path) if path.startswith("hf:") else Path(path).resolve()
            cases = list(model_cases(name, model))
            if any(wanted(row) for row in (f"Recognizer, {name}", *(case.name for case in cases))):
                timed("asrkit", "transcribe", model, "clip.wav", "--nbest", 2, cwd=work / "large")  # compiles
            show(cases, MODEL=str(model))
            if wanted(f"Recognizer, {name}"):
                print(*recognizer_rows(name, model, work), sep="\n", flush=True)
        show([training_case(name) for name in arguments.train])


if __name__ == "__main__":
    main()
