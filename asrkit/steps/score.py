"""Scoring a decode directory or a file of hypotheses."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files, discard
from asrkit.data.directory import SYNTHETIC
from asrkit.data.selection import evenly
from asrkit.data.tables import read_table
from asrkit.scoring.bootstrap import bootstrap_interval
from asrkit.scoring.details import Summary, write_details
from asrkit.scoring.hypotheses import Source, find_hypotheses, read_transcripts
from asrkit.scoring.scorer import Counts, Scorer, Transcripts

log = logging.getLogger(__name__)
_CASE_SAMPLE = 1000  # utterances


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
        summary, references, hypotheses = _score(transcripts, sources, scorer, synthetic)
        summary.data = os.path.relpath(text.parent.resolve(), decode.resolve())
        if decode.is_dir() and os.access(decode, os.W_OK):
            with step.writing() as staging:
                alignments = scorer.align(references, hypotheses, summary.metric)
                write_details(staging, summary, alignments, read_table(speakers) if speakers.is_file() else {})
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
) -> tuple[Summary, Transcripts, Transcripts]:
    """The summary, and both sides as they were compared."""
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
    counts = {metric: scorer.count(references, hypotheses, metric) for metric in ("wer", "cer")}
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
    if _differ_in_case(scorer, references, hypotheses):
        log.warning("Most substitutions differ in letter case alone. Change the case of one side, or use filters.")
    return summary, references, hypotheses


def _differ_in_case(scorer: Scorer, references: Transcripts, hypotheses: Transcripts) -> bool:
    keys = evenly(list(references), _CASE_SAMPLE)

    def counts(spell: Callable[[str], str]) -> Counts:
        said, heard = ({key: list(map(spell, own.get(key, ()))) for key in keys} for own in (references, hypotheses))
        return Counts.total(scorer.count(said, heard, "wer"))

    written, folded = counts(str), counts(str.casefold)
    return 2 * (written.errors - folded.errors) > written.substitutions > 0
