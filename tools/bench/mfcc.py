"""Time `asrkit features` beside Kaldi's compute-mfcc-feats, both on two cores.

    python tools/bench/mfcc.py DATA...

The data directories are joined into one. Needs Kaldi's programs on PATH, and an idle machine.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from timing import timed

from asrkit.data.directory import DataDir
from asrkit.data.selection import combine, split
from asrkit.data.tables import write_table

REPEATS = 5
KALDI = """
half() { compute-mfcc-feats --use-energy=false --dither="$1" scp:$2.scp ark,scp:$2.ark,feats$2.scp; }
half "$1" 0 & first=$!
half "$1" 1 && wait $first
"""


def main(sources: list[Path], work: Path) -> None:
    data = combine([DataDir.load(source) for source in sources])
    data.write(work / "data", Path("/"))
    for number, half in enumerate(split(data, 2, by_speaker=False)):
        write_table(work / f"{number}.scp", data.subset(half).tables["wav.scp"])
    print(f"{len(data.speakers)} utterances; the median of {REPEATS} runs, in seconds\n")
    print("| dither | Kaldi | asrkit | ratio |\n|---|--:|--:|--:|")
    for dither in (1, 0):
        (work / "config.yaml").write_text(f"features: {{dither: {dither}}}\n")
        theirs, ours = [], []
        for _ in range(REPEATS):
            shutil.rmtree(work / "out", ignore_errors=True)
            theirs.append(timed("bash", "-c", KALDI, "bash", dither, cwd=work, OPENBLAS_NUM_THREADS="1").seconds)
            ours.append(timed("asrkit", "features", "config.yaml", "data", "out", "--nj", 2, cwd=work).seconds)
        print(f"| {dither} | {median(theirs):.2f} | {median(ours):.2f} | {median(theirs) / median(ours):.1f}x |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main([Path(name) for name in sys.argv[1:]] or sys.exit(__doc__), Path(folder))
