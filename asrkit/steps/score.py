"""Scoring a decode directory or a file of hypotheses."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files, discard
from asrkit.core.text import read_lines, write_lines
from asrkit.data.directory import SYNTHETIC
from asrkit.data.tables import read_table
from asrkit.scoring.bootstrap import bootstrap_interval
from asrkit.scoring.hypotheses import Source, find_hypotheses, read_transcripts
from asrkit.scoring.report import SUMMARY, Summary, write_report
from asrkit.scoring.scorer import Counts, Pair, Scorer, Transcripts
from asrkit.steps.keywords import ACCURACY

log = logging.getLogger(__name__)


def score(reference: Path, decode: Path, scorer: Scorer) -> Summary | None:
    """`reference` is a text file or a data directory; None if that has no text.

    The details go to `scoring/` if `decode` is a directory.
    """
    if not reference.exists():
        raise AsrkitError(f"{reference}: no such file or data directory.")
    text = reference / "text" if reference.is_dir() else reference
    sources = find_hypotheses(decode)
    if not text.exists():
        log.info("%s has no text, so %s is not scored", reference, decode)
        return None
    speakers = text.with_name("utt2spk")
    synthetic = any((path / SYNTHETIC).is_file() for path in (text.parent, decode))
    files = [text, speakers, *(file for source in sources for file in source.files)]

    step = Step(decode / "scoring", "scoring", digest_files(files), scorer.digest(), synthetic, version=2)
    if step.is_current():
        summary = Summary.load(step.directory)
    else:
        if not (transcripts := read_transcripts(text)):
            raise AsrkitError(f"{text}: is empty, so there is nothing to score against.")
        summary, alignments = _score(transcripts, sources, scorer, synthetic)
        summary.data = os.path.relpath(text.parent.resolve(), decode.resolve())
        if decode.is_dir() and os.access(decode, os.W_OK):
            with step.writing() as staging:
                write_report(staging, summary, alignments, read_table(speakers) if speakers.is_file() else {})
    log.info(
        "%s: read %s; 95%% interval of the %s: %.2f to %.2f",
        decode,
        summary.source,
        summary.metric.upper(),
        *summary.interval,
    )
    if summary.missing:
        log.warning("%d of %d utterances have no hypothesis, and count as deleted", summary.missing, summary.sentences)
    if summary.synthetic:
        log.warning("SYNTHETIC speech: this figure shows that the recipe runs, not how well it recognises people")
    return summary


def discard_scores(decode: Path) -> None:
    """They are of hypotheses that are being replaced."""
    for name in ("scoring", "keywords"):
        discard(decode / name)


def _score(
    transcripts: Transcripts, sources: list[Source], scorer: Scorer, synthetic: bool
) -> tuple[Summary, dict[str, list[Pair]]]:
    candidates = [source.read(transcripts) for source in sources]
    best, description = 0, sources[0].description
    if len(sources) > 1:
        errors = [counts.errors for counts in scorer.count_each(transcripts, candidates)]
        best = errors.index(min(errors))
        description = f"{sources[best].description}, the best of {len(sources)} weights on this very set"
    if not transcripts.keys() & candidates[best].keys():
        raise AsrkitError(
            f"{sources[best].files[0]}: none of its ids is among the reference's: {some(list(transcripts), 2)}.",
            "Score against the data directory that was decoded.",
        )
    if extra := sorted(candidates[best].keys() - transcripts.keys()):
        log.warning("Ignored, having no reference: %s", some(extra))
    references, hypotheses = scorer.references(transcripts), scorer.hypotheses(candidates[best])
    alignments = {metric: scorer.align(references, hypotheses, metric) for metric in ("wer", "cer")}
    counts = {metric: [Counts.of(pairs) for pairs in found.values()] for metric, found in alignments.items()}
    metric = scorer.config.metric
    summary = Summary(
        wer=Counts.total(counts["wer"]),
        cer=Counts.total(counts["cer"]),
        metric=metric,
        wrong_sentences=sum(count.errors > 0 for count in counts[metric]),
        sentences=len(references),
        missing=len(references.keys() - candidates[best].keys()),
        interval=bootstrap_interval(counts[metric]),
        synthetic=synthetic,
        source=description,
    )
    wrong = [(a, b) for pairs in alignments["wer"].values() for a, b in pairs if a and b and a != b]
    if 2 * sum(a.casefold() == b.casefold() for a, b in wrong) > len(wrong):
        log.warning("Most substitutions differ in letter case alone. Change the case of one side, or use filters.")
    return summary, alignments[metric]


def scored_directories(experiments: Path) -> list[Path]:
    if directories := sorted(path.parents[1] for path in experiments.glob(f"**/scoring/{SUMMARY}")):
        return directories
    raise AsrkitError(f"{experiments}: nothing here has been scored.", "In a recipe, stage 5 does that.")


def results(experiments: Path) -> Iterator[str]:
    """A Markdown table of every scored decode directory under `experiments`."""
    directories = scored_directories(experiments)
    yield from ("# Results", "", f"Generated by `asrkit results {experiments}`. Rates are in percent.", "")
    yield "| decode directory | speech | WER | errors / words | CER | SER | 95% interval |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for directory in directories:
        summary = Summary.load(directory / "scoring")
        cells = (
            _code(directory),
            "synthetic" if summary.synthetic else "real",
            f"{summary.wer.percent:.2f}",
            f"{summary.wer.errors} / {summary.wer.length}",
            f"{summary.cer.percent:.2f}",
            f"{summary.sentence_percent:.2f}",
            "{} {:.2f} to {:.2f}".format(summary.metric.upper(), *summary.interval),
        )
        yield f"| {' | '.join(cells)} |"
    if spotted := sorted(experiments.glob(f"**/{ACCURACY}")):
        yield from ("", "| decode directory | keyword task | accuracy | right / clips |", "|---|---|--:|--:|")
    for path in spotted:
        for percent, counts, task in re.findall(r"%ACC (\S+) \[ (.*) \] (.*)", "\n".join(read_lines(path))):
            yield f"| {_code(path.parents[1])} | {task} | {percent} | {counts} |"


def _code(path: Path) -> str:
    return f"`{path}`".replace("|", "\\|")


def save_results(experiments: Path) -> None:
    lines = list(results(experiments))
    with Step(experiments, "results").writing() as staging:
        write_lines(staging / "RESULTS.md", lines)


def best_wer(lines: Iterable[str]) -> str | None:
    """Of lines such as `grep WER exp/*/decode*/scoring/wer` prints, the best, with its file name last."""
    matches = [match for line in lines if (match := re.match(r"(.*?):?(%[WC]ER (\d+\.?\d*) .*)", line))]
    best = min(matches, key=lambda match: float(match[3]), default=None)
    return f"{best[2].strip()} {best[1]}".strip() if best else None
