"""Time stages 2-5 of the GMM recipes beside Kaldi's ladder, on the same data, lexicon and language model.

    python tools/bench/gmm_ladder.py CORPORA [--kaldi-ladder SCRIPT] [--recipes an4 speech_commands]

CORPORA has a folder for each recipe; mini_librispeech's holds train-clean-5, dev-clean and cmudict.dict, and Kaldi
reads it with flac. SCRIPT is called as `SCRIPT DATA DICT ARPA WORK`; it trains Kaldi's
mono, tri1, LDA+MLLT and SAT systems, decodes dev and test, and prints %WER lines, the last for test with
weights from dev. It needs Kaldi's programs on PATH and KALDI_ROOT. Run this on an idle machine.
"""

import argparse
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from timing import Run, prepared_recipe, timed

from asrkit.data.directory import DataDir

OPTIONS = {"an4": ["--lm", "data/local/corpus/flat.arpa"], "speech_commands": [], "mini_librispeech": []}
NARROW_BEAMS = {"BEAM": "13", "FIRST_BEAM": "10", "LATTICE_BEAM": "6"}  # the defaults of Kaldi's scripts
KALDI_SETTINGS = {
    "an4": {},
    "speech_commands": {"POSITION_DEPENDENT": "false", **NARROW_BEAMS},
    "mini_librispeech": {"TRI1": "2000 10000", "TRI2": "2500 15000", "TRI3": "2500 15000", **NARROW_BEAMS},
}


def row(recipe: str, what: str, run: Run, kaldi: Run | None) -> None:
    wer = re.findall(r"%WER (\S+ \[ \d+ / \d+)", run.output)[-1]
    ratio = f"{kaldi.seconds / run.seconds:.1f}x" if kaldi else ""
    print(f"| {recipe} | {what} | {run.seconds:.1f} | {ratio} | {run.megabytes:.0f} | {wer} ] |", flush=True)


def benchmark(name: str, corpora: Path, ladder: Path | None, work: Path) -> None:
    recipe = prepared_recipe(name, corpora / name, work)
    command = [recipe / "run.sh", "--corpus", (corpora / name).resolve(), "--model", "gmm", "--nj", 2, *OPTIONS[name]]
    runs = {}
    for what in ("asrkit, first run, with compilation", "asrkit"):
        for made in (*recipe.glob("data/lang*"), recipe / "data/local/dict", recipe / "dump", recipe / "exp"):
            shutil.rmtree(made, ignore_errors=True)
        runs[what] = timed(*command, "--stage", 2, "--stop-stage", 5, cwd=recipe, NUMBA_CACHE_DIR=str(work / "numba"))
    timed(*command, cwd=recipe)
    rerun = timed(*command, cwd=recipe)

    kaldi = None
    if ladder:
        for part in ("train", "dev", "test"):  # with absolute paths, since Kaldi runs elsewhere
            data = DataDir.load(recipe / "data" / part)
            flac = {key: path for key, path in data.tables["wav.scp"].items() if path.endswith(".flac")}
            data.tables["wav.scp"] |= {key: f"flac -c -d -s {shlex.quote(path)} |" for key, path in flac.items()}
            data.write(work / "data" / part, Path("/"))
        [lang] = recipe.glob("data/lang*")
        arguments = (work / "data", recipe / "data/local/dict", lang / "lm.arpa", work / "kaldi")
        kaldi = timed("bash", ladder.resolve(), *arguments, cwd=work, OOV="<unk>", **KALDI_SETTINGS[name])
        row(name, "Kaldi", kaldi, None)
    for what, run in runs.items():
        row(name, what, run, kaldi)
    row(name, "asrkit, unchanged rerun of stages 0-6", rerun, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--kaldi-ladder", type=Path)
    parser.add_argument("--recipes", nargs="+", choices=OPTIONS, default=["an4", "speech_commands"])
    arguments = parser.parse_args()
    print(f"asrkit --help: {sorted(timed('asrkit', '--help').seconds for _ in range(9))[4]:.3f} s\n")
    print("| recipe | run | seconds | against Kaldi | peak MB | test WER |\n|---|---|--:|--:|--:|---|")
    for name in arguments.recipes:
        with tempfile.TemporaryDirectory() as work:
            benchmark(name, arguments.corpora, arguments.kaldi_ladder, Path(work))


if __name__ == "__main__":
    main()
