"""The searches of `attention` models side by side: searches.py DATA MODEL...

Each is timed by itself, on encoder outputs that are already there; the best of three runs.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any, cast

import numpy as np

from asrkit.core.jobs import Jobs
from asrkit.nn.joint import Encoded
from asrkit.scoring.scorer import Scorer
from asrkit.steps.features import reading_features
from asrkit.systems.attention.recognition import AttentionModel
from asrkit.systems.attention.searches import Networks, Search
from asrkit.systems.opening import open_model

WITH_DECODER: dict[str, dict[str, Any]] = {
    "joint": {},
    "joint, no LM": {"lm_weight": 0},
    "rescore": {"search": "rescore"},
    "greedy": {"search": "greedy"},
}
MASKED: dict[str, dict[str, Any]] = {"maskctc": {}, "greedy": {"search": "greedy"}}


def timed_search(model: AttentionModel, features: list[np.ndarray]) -> tuple[float, list[list[str]]]:
    seconds = []

    def run(networks: Networks, encoded: Encoded, _: list[int]) -> list[list[str]]:
        started = time.perf_counter()
        found = Search(model.config, networks, model.ctc, 1)(encoded)
        seconds.append(time.perf_counter() - started)
        return [model.ctc.tokenizer.decode(ranked[0][0]) for ranked in found]

    words = model.map_encoded(run, [features], list[str]())
    return sum(seconds), words


def main(data: Path, *models: Path) -> None:
    print("| model | search | milliseconds | errors |\n|---|---|--:|---|")
    for path in models:
        stored = open_model(path)
        with tempfile.TemporaryDirectory() as scratch, reading_features(stored, data, Path(scratch), Jobs()) as reader:
            references = reader.data.transcripts()
            features = reader.read(list(references))
        for name, settings in (MASKED if cast(Any, stored.config).fills_masks else WITH_DECODER).items():
            model = cast(AttentionModel, stored.with_decoding(settings, name).load())
            seconds, words = min(timed_search(model, features) for _ in range(3))
            [counts] = Scorer().count_each(references, [dict(zip(references, words))])
            print(f"| {path.name} | {name} | {1000 * seconds:.0f} | {counts.line('wer')} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) > 2 else sys.exit(__doc__)
