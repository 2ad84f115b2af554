"""Time each stage of a new recipe on a corpus, and on ten copies of it under other speakers' names.

    python tools/bench/scaling.py DATA [-- RUN_SH_OPTIONS]

DATA is a data directory of whole files. Run this on an idle machine.
"""

import argparse
import json
import tempfile
from pathlib import Path

from timing import Run, timed

from asrkit.core.text import write_lines
from asrkit.data.directory import DataDir

STAGES = {1: "import", 2: "features", 3: "lang", 4: "training", 5: "decoding"}


def stages(data: DataDir, copies: int, options: list[str], work: Path) -> dict[int, Run]:
    rows = (
        {"path": data.tables["wav.scp"][key], "text": data.tables["text"][key], "speaker": f"{speaker}_{copy}"}
        for copy in range(copies)
        for key, speaker in data.speakers.items()
    )
    write_lines(work / "corpus.jsonl", map(json.dumps, rows))
    timed("asrkit", "new", work / "recipe", "--corpus", work / "corpus.jsonl")
    return {stage: timed(work / "recipe/run.sh", "--stage", stage, "--stop-stage", stage, *options) for stage in STAGES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    data = DataDir.load(arguments.data)
    with tempfile.TemporaryDirectory() as scratch:
        once, tenfold = (stages(data, copies, arguments.options, Path(scratch, str(copies))) for copies in (1, 10))
    print(f"| stage | {len(data.speakers)} utterances, s | ten times as many | ratio | peak MB | ten times as many |")
    print("|---|--:|--:|--:|--:|--:|")
    for stage, name in STAGES.items():
        small, large = once[stage], tenfold[stage]
        times = f"{small.seconds:.1f} | {large.seconds:.1f} | {large.seconds / small.seconds:.1f}x"
        print(f"| {name} | {times} | {small.megabytes:.0f} | {large.megabytes:.0f} |")


if __name__ == "__main__":
    main()
