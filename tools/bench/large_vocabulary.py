"""Build a graph from a large language model and decode with it, beside Kaldi, at several beams.

    python tools/bench/large_vocabulary.py MODEL LANG DATA KALDI_WORK [--beams 10 13] [--kaldi-beams 13]

KALDI_WORK is a Kaldi recipe folder in which exp/tri3 is a SAT model with LANG's phones, and data/dev has the features
of DATA's utterances. Each side decodes with the weights that it chose on dev before. Kaldi's programs must be on PATH.
Run this on an idle machine.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from timing import Run, timed

from asrkit.lang.lexicon import DICT_FILES

GRAPH = """utils/prepare_lang.sh "$1/dict" '<unk>' "$1/tmp" "$1/lang"
arpa2fst --disambig-symbol='#0' --read-symbol-table="$1/lang/words.txt" "$2" "$1/lang/G.fst"
utils/mkgraph.sh "$1/lang" exp/tri3 "$1/graph"
"""
DECODE = """steps/decode_fmllr.sh --nj 2 --beam "$2" --skip-scoring true --alignment-model exp/tri3/final.alimdl \
  "$1/graph" "$1/data" "$1/decode$2"
read -r weight penalty < <(sed -E 's/.*wer_(.*)_(.*)/\\1 \\2/' exp/tri3/decode_dev/scoring_kaldi/best_wer)
lattice-add-penalty --word-ins-penalty="$penalty" "ark:gunzip -c $1/decode$2/lat.*.gz |" ark:- |
  lattice-best-path --lm-scale="$weight" ark:- ark,t:- | utils/int2sym.pl -f 2- "$1/graph/words.txt" > "$1/text"
"""


def row(what: str, run: Run) -> None:
    wer = "".join(re.findall(r"%WER (\S+)", run.output)[:1])
    print(f"| {what} | {run.seconds:.1f} | {run.megabytes:.0f} | {wer} |", flush=True)


def kaldi_side(recipe: Path, lang: Path, data: Path, beams: list[str]) -> None:
    def shell(script: str, *arguments: object) -> Run:
        return timed("bash", "-ec", f". ./path.sh\n{script}", "bash", *arguments, cwd=recipe)

    with tempfile.TemporaryDirectory(dir=recipe / "exp") as scratch:
        work = Path(scratch).resolve()
        (work / "dict").mkdir()
        for file in (lang / name for name in DICT_FILES if (lang / name).is_file()):
            shutil.copy(file, work / "dict")
        shell('cp exp/tri3/final.* exp/tri3/*_opts exp/tri3/tree "$1"', work)
        shell('utils/subset_data_dir.sh --utt-list "$2" data/dev "$1/data"', work, data / "text")
        shell('steps/compute_cmvn_stats.sh "$1/data"', work)
        row("Kaldi: the graph", shell(GRAPH, work, lang / "lm.arpa"))
        for beam in beams:
            run = shell(DECODE, work, beam)
            scored = timed("asrkit", "score", data / "text", work / "text")
            row(f"Kaldi: decoding, beam {beam}", run._replace(output=scored.output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("model", "lang", "data", "kaldi_work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--beams", nargs="*", default=["10", "13"])
    parser.add_argument("--kaldi-beams", nargs="*", default=["13"])
    arguments = parser.parse_args()
    print("| | seconds | peak MB | WER |\n|---|--:|--:|--:|")
    if arguments.kaldi_beams:
        kaldi_side(arguments.kaldi_work, arguments.lang, arguments.data, arguments.kaldi_beams)
    with tempfile.TemporaryDirectory() as scratch:
        decode = ("asrkit", "decode", arguments.model, "--lang", arguments.lang, "--nj", 2)
        timed("asrkit", "data", "subset", "--shortest", arguments.data, 1, f"{scratch}/one")
        row("asrkit: the graph, and one clip", timed(*decode, f"{scratch}/one", f"{scratch}/graph", "--skip-scoring"))
        for beam in arguments.beams:
            run = timed(*decode, arguments.data, f"{scratch}/{beam}", "--beam", beam)
            row(f"asrkit: the graph and decoding, beam {beam}", run)


if __name__ == "__main__":
    main()
