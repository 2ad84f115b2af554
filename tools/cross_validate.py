"""Cross-validate a GMM config over speakers, for choices that a small dev set cannot settle.

    python tools/cross_validate.py CONFIG DATA DICT [--folds 4] [--lm ARPA] [--set key=value ...]

DATA is a data directory without test speakers. Prints each rung's errors, summed over the folds, at the
one LM weight and penalty that suit all folds best.
"""

import argparse
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from asrkit.core.jobs import Jobs
from asrkit.data.directory import DataDir
from asrkit.data.selection import shuffled
from asrkit.scoring.scorer import Scorer
from asrkit.steps.lang import make_lang
from asrkit.steps.train import train
from asrkit.systems.base import Training
from asrkit.systems.registry import load_config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("config", "data", "dictionary"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--folds", type=int, default=4)
    parser.add_argument("--lm", type=Path)
    parser.add_argument("--set", nargs="*", action="extend", default=[])
    arguments = parser.parse_args()

    config, data = load_config(arguments.config, arguments.set), DataDir.load(arguments.data)
    speakers = shuffled(list(data.by_speaker()))
    errors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for fold in range(arguments.folds):
        held = set(speakers[fold :: arguments.folds])
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            for part, wanted in (("train", False), ("dev", True)):
                subset = data.subset(u for u, speaker in data.speakers.items() if (speaker in held) == wanted)
                subset.write(work / part, work / part)
            make_lang(config.tokens, config.lm, work / "train", arguments.dictionary, work / "lang", arguments.lm)
            directories = (work / "train", work / "dev", work / "lang", work / "model")
            train(config, Training(*directories, Scorer(config.scoring), Jobs()))
            for sweep in sorted(work.glob("model/work/tuning/*.sweep")):
                for count, weights in re.findall(r"\[ (\d+) /.*\] (.*)", sweep.read_text()):
                    errors[sweep.stem][weights] += int(count)
    words = sum(map(len, data.transcripts().values()))
    for rung, by_weights in errors.items():
        weights, count = by_weights.most_common()[-1]
        print(f"{rung} {100 * count / words:.2f}% [ {count} / {words} ] {weights}")


if __name__ == "__main__":
    main()
