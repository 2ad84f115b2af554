"""Time each `Recognizer` call in one process, for interfaces.py: interface_calls.py MODEL, in a folder of inputs.

Prints a line a call: its name, what it grows with, the median seconds, and the process's peak MB so far.
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import soundfile

from asrkit import Recognizer
from asrkit.data.tables import read_table

_MOST_RUNS, _ENOUGH_SECONDS = 21, 0.5


def report(name: str, grows_with: str, call: Callable[[], object], most_runs: int = _MOST_RUNS) -> None:
    seconds: list[float] = []
    while len(seconds) < most_runs and sum(seconds) < _ENOUGH_SECONDS:
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    print(name, grows_with, median(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, sep="\t")


def main(model: str) -> None:
    loaded: list[Recognizer] = []
    report("Recognizer.load", "", lambda: loaded.append(Recognizer.load(model)), 1)
    [recognizer], (samples, rate) = loaded, soundfile.read("clip.wav", dtype="float32")
    recognizer("clip.wav", nbest=2)
    features, content = recognizer.frontend("clip.wav"), Path("clip.wav").read_bytes()
    calls: dict[str, Callable[[], object]] = {
        "(path)": lambda: recognizer("clip.wav"),
        "(bytes)": lambda: recognizer(content),
        "(samples)": lambda: recognizer(samples, rate),
        "(nbest=5)": lambda: recognizer("clip.wav", nbest=5),
        "(details=True)": lambda: recognizer("clip.wav", details=True),
        ".frontend": lambda: recognizer.frontend("clip.wav"),
        ".specaug": lambda: recognizer.specaug(features),
        ".posteriors": lambda: recognizer.posteriors("clip.wav"),
    }
    for name, call in calls.items():
        report(f"Recognizer{name}", "clip", call)
    report("Recognizer(list)", "utterances", lambda: recognizer(list(read_table(Path("speech/wav.scp")).values())))
    report("Recognizer.layers", "", recognizer.layers)
    report("Recognizer.configure", "", lambda: recognizer.configure(least_dynamic_range_db=2))


if __name__ == "__main__":
    main(*sys.argv[1:])
