"""One self-contained HTML page of all that has been scored. It holds no script, and loads nothing."""

import logging
from pathlib import Path

import jinja2

from asrkit.core.errors import AsrkitError
from asrkit.core.files import replacing
from asrkit.steps.report.gathering import Decoding, Experiment, gather

log = logging.getLogger(__name__)

_MARK = '<meta name="generator" content="asrkit report">'
_MOST_SPEAKERS = 25


def write_report(experiments: Path, output: Path, worst: int) -> None:
    if output.exists() and _MARK.encode() not in output.read_bytes()[:500]:
        raise AsrkitError(f"{output}: exists, and is not a report that asrkit wrote.", "Choose another name.")
    decodings = gather(experiments, worst)
    sets: dict[str, list[Decoding]] = {}
    for decoding in sorted(decodings, key=lambda decoding: (decoding.set, decoding.counts.percent)):
        sets.setdefault(decoding.set, []).append(decoding)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["duration"] = _duration
    page = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    models: list[Experiment] = list({decoding.model.name: decoding.model for decoding in decodings}.values())
    with replacing(output) as temporary:
        page.stream(
            title=experiments.resolve().parent.name + "/" + experiments.resolve().name,
            sets={name: (members, _speakers(members)) for name, members in sets.items()},
            models=[model for model in models if model.curve or model.rungs],
            synthetic=any(decoding.summary.synthetic for decoding in decodings),
            most_speakers=_MOST_SPEAKERS,
        ).dump(str(temporary), "utf-8", "replace")
    log.info("%s: %d decode directories, %.1f MB", output, len(decodings), output.stat().st_size / 1e6)


def _speakers(decodings: list[Decoding]) -> list[str]:
    """Those with the most errors over all models first."""
    errors: dict[str, int] = {}
    for decoding in decodings:
        for speaker, counts in decoding.speakers.items():
            errors[speaker] = errors.get(speaker, 0) + counts.errors
    return sorted(errors, key=lambda speaker: -errors[speaker])


def _duration(seconds: float | None) -> str:
    if not seconds:
        return "\N{EN DASH}"
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
