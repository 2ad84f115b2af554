"""What a report shows, read from model and decode directories."""

import base64
import io
import json
import logging
from functools import cache
from pathlib import Path
from typing import NamedTuple

from asrkit.core import config as yaml_config
from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.core.stamps import STAMP, read_stamp
from asrkit.core.text import read_lines
from asrkit.data import audio
from asrkit.data.clips import read_clip
from asrkit.data.directory import DataDir
from asrkit.scoring import details
from asrkit.scoring.details import Summary
from asrkit.scoring.scorer import Counts, Pair, align
from asrkit.scoring.tuning import Tuning
from asrkit.steps.results import scored_directories
from asrkit.systems.gmm.config import RUNGS, Rung
from asrkit.systems.store import MANIFEST

log = logging.getLogger(__name__)

MOST_CLIP_SECONDS = 60
_CLIP_RATE = 16000
_CONFUSIONS = 10  # of each kind


class Experiment(NamedTuple):
    name: str
    description: str
    seconds: float  # of training and tuning; 0 if not known
    curve: str  # a PNG file in base64
    rungs: dict[Rung, float]  # a GMM's dev error rates


class Mistake(NamedTuple):
    utterance: str
    counts: Counts
    pairs: list[Pair]
    clip: str  # an MP3 file in base64; empty if the audio is not at hand


class Decoding(NamedTuple):
    name: str
    set: str
    model: Experiment
    summary: Summary
    seconds: float
    speakers: dict[str, Counts]
    confusions: dict[str, list[tuple[int, str]]]  # by kind
    worst: list[Mistake]

    @property
    def counts(self) -> Counts:
        return getattr(self.summary, self.summary.metric)


def gather(experiments: Path, worst: int) -> list[Decoding]:
    load_data, experiment, decodings = cache(_load_data), cache(_experiment), []
    for decode in scored_directories(experiments):
        scoring, stamp, summary = decode / "scoring", read_stamp(decode), Summary.load(decode / "scoring")
        data = load_data((decode / summary.data).resolve()) if summary.data and worst else None
        if worst and not summary.data:
            log.warning("%s: does not say which data it was scored against. Score it again to have its audio.", decode)
        model = experiment(decode.parent, experiments)
        parts = (details.read_speakers(scoring), _confusions(scoring), _worst(scoring, data, worst))
        name, seconds = str(decode.relative_to(experiments)), stamp.seconds if stamp else 0
        decodings.append(Decoding(name, decode.name.removeprefix("decode_"), model, summary, seconds, *parts))
    return decodings


def _experiment(model: Path, experiments: Path) -> Experiment:
    name = str(model.relative_to(experiments)) if experiments in model.parents else model.resolve().name
    description = yaml_config.read_yaml(model / MANIFEST).get("description", "") if (model / MANIFEST).is_file() else ""
    stamps = {path.parent: read_stamp(path.parent) for path in model.glob(f"work/**/{STAMP}")}
    seconds = {directory: stamp.seconds for directory, stamp in stamps.items() if stamp}
    known = all(seconds.values())
    if (metrics := model / "metrics.jsonl").is_file():  # a run that was resumed has stamped only its last part
        epochs = sum(json.loads(line)["seconds"] for line in read_lines(metrics) if line)
        seconds[model / "work/weights"] = max(seconds.get(model / "work/weights", 0), epochs)
    curve, tunings = model / "learning_curve.png", {rung: model / f"work/tuning/{rung}.yaml" for rung in RUNGS}
    rungs = {r: float(yaml_config.load(own, Tuning).result.split()[1]) for r, own in tunings.items() if own.is_file()}
    picture = base64.b64encode(curve.read_bytes()).decode() if curve.is_file() else ""
    return Experiment(name, description, sum(seconds.values()) * known, picture, rungs)


def _confusions(scoring: Path) -> dict[str, list[tuple[int, str]]]:
    kinds: dict[str, list[tuple[int, str]]] = {"Substituted": [], "Deleted": [], "Inserted": []}
    for count, said, heard in details.read_confusions(scoring):
        kind = "Inserted" if said is None else "Deleted" if heard is None else "Substituted"
        kinds[kind].append((count, " \N{RIGHTWARDS ARROW} ".join(filter(None, (said, heard)))))
    return {kind: rows[:_CONFUSIONS] for kind, rows in kinds.items()}


def _worst(scoring: Path, data: DataDir | None, count: int) -> list[Mistake]:
    rows = details.read_per_utterance(scoring)
    wrong = (key for key, row in rows.items() if row.counts.errors)
    keys = sorted(wrong, key=lambda key: (-rows[key].counts.errors, rows[key].counts.length))[:count]
    pairs = align([rows[key].said for key in keys], [rows[key].heard for key in keys]) if keys else []
    clips = Jobs().map(lambda key: _clip(data, key) if data and key in data.speakers else "", keys)
    return [Mistake(key, rows[key].counts, own, clip) for key, own, clip in zip(keys, pairs, list(clips))]


def _load_data(path: Path) -> DataDir | None:
    try:
        data = DataDir.load(path)
    except AsrkitError as error:
        log.warning("The report will lack some audio: %s", error.problem)
        return None
    return data if "wav.scp" in data.tables else None


def _clip(data: DataDir, utterance: str) -> str:
    """MP3, since every browser plays it and it is a tenth of the size."""
    import soundfile

    try:
        samples, rate = read_clip(data, utterance)
    except AsrkitError as error:
        log.warning("The report will lack the audio of '%s': %s", utterance, error.problem)
        return ""
    if not len(samples):
        return ""
    file = io.BytesIO()
    soundfile.write(
        file, audio.resample(samples[: MOST_CLIP_SECONDS * rate], rate, _CLIP_RATE), _CLIP_RATE, format="MP3"
    )
    return base64.b64encode(file.getvalue()).decode()
