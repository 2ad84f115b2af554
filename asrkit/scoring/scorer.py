"""Aligning hypotheses with references, and counting the errors."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import digest, digest_files
from asrkit.core.text import characters_of, decode_lines, words_of
from asrkit.data.tables import parse_rows
from asrkit.scoring.config import ScoringConfig

Transcripts = Mapping[str, Sequence[str]]
Pair = tuple[str | None, str | None]  # a reference token and a hypothesis token; None where one is absent


class Counts(NamedTuple):
    length: int = 0  # of the reference
    insertions: int = 0
    deletions: int = 0
    substitutions: int = 0

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "Counts":
        insertions = sum(reference is None for reference, _ in pairs)
        deletions = sum(hypothesis is None for _, hypothesis in pairs)
        wrong = sum(reference != hypothesis for reference, hypothesis in pairs)
        return cls(len(pairs) - insertions, insertions, deletions, wrong - insertions - deletions)

    @classmethod
    def total(cls, counts: Sequence["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*counts)))

    @property
    def errors(self) -> int:
        return self.insertions + self.deletions + self.substitutions

    @property
    def percent(self) -> float:
        return 100 * self.errors / max(self.length, 1)

    def line(self, metric: str) -> str:
        """In the form of Kaldi's compute-wer."""
        return (
            f"%{metric.upper()} {self.percent:.2f} [ {self.errors} / {self.length}, "
            f"{self.insertions} ins, {self.deletions} del, {self.substitutions} sub ]"
        )


def align(references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]]) -> list[list[Pair]]:
    """An alignment with the fewest edits for each reference."""
    import jiwer

    def as_lists(sentences: Sequence[Sequence[str]]) -> list[list[str]]:
        return [list(sentence) for sentence in sentences]

    def pairs(reference: Sequence[str], hypothesis: Sequence[str], chunks: list) -> Iterator[Pair]:
        for chunk in chunks:
            said = reference[chunk.ref_start_idx : chunk.ref_end_idx]
            yield from zip_longest(said, hypothesis[chunk.hyp_start_idx : chunk.hyp_end_idx])

    output = jiwer.process_words(references, hypotheses, as_lists, as_lists)  # type: ignore[arg-type]
    return [list(pairs(*sentence)) for sentence in zip(references, hypotheses, output.alignments)]


@dataclass(frozen=True)
class Scorer:
    """A filter is a program that rewrites `id words` lines before they are compared, as in Kaldi."""

    config: ScoringConfig = field(default_factory=ScoringConfig)
    reference_filter: Path | None = None
    hypothesis_filter: Path | None = None

    def digest(self) -> str:
        filters = (self.reference_filter, self.hypothesis_filter)
        return digest(self.config, [digest_files([program]) if program else None for program in filters])

    def references(self, transcripts: Transcripts) -> Transcripts:
        return _filtered(transcripts, self.reference_filter)

    def hypotheses(self, transcripts: Transcripts) -> Transcripts:
        return _filtered(transcripts, self.hypothesis_filter)

    def align(self, references: Transcripts, hypotheses: Transcripts, metric: str) -> dict[str, list[Pair]]:
        """For every reference; a missing hypothesis is an empty one. Both sides are already filtered."""
        said = [self._tokens(words, metric) for words in references.values()]
        heard = [self._tokens(hypotheses.get(key, ()), metric) for key in references]
        return dict(zip(references, align(said, heard)))

    def count_each(self, references: Transcripts, candidates: Sequence[Transcripts]) -> list[Counts]:
        """The errors of each candidate set of hypotheses, by the configured metric, filters included."""
        references = self.references(references)
        known: dict[tuple[str, tuple[str, ...]], Counts] = {}  # candidates from a sweep mostly agree
        totals = []
        for hypotheses in map(self.hypotheses, candidates):
            keys = [(key, tuple(hypotheses.get(key, ()))) for key in references]
            if new := {key: references[key] for key, words in keys if (key, words) not in known}:
                for key, pairs in self.align(new, hypotheses, self.config.metric).items():
                    known[key, tuple(hypotheses.get(key, ()))] = Counts.of(pairs)
            totals.append(Counts.total([known[key] for key in keys]))
        return totals

    def _tokens(self, words: Sequence[str], metric: str) -> Sequence[str]:
        if metric == "wer":
            return words
        if self.config.cer_keep_spaces:
            return characters_of(" ".join(words))
        return [character for word in words for character in characters_of(word)]


def _filtered(transcripts: Transcripts, program: Path | None) -> Transcripts:
    if program is None:
        return transcripts
    import subprocess

    if not os.access(program, os.X_OK):
        raise AsrkitError(f"{program}: a filter must be a program.", f"Run chmod +x {program}")
    text = "".join(f"{key} {' '.join(words)}\n" for key, words in transcripts.items())
    done = subprocess.run([program.absolute()], input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise AsrkitError(f"{program} failed with status {done.returncode}: {done.stderr.decode(errors='replace')}")
    filtered = {key: words_of(text) for key, text in parse_rows(decode_lines(done.stdout, program))}
    if changed := filtered.keys() - transcripts.keys():
        raise AsrkitError(f"{program}: made up the id '{min(changed)}'.", "A filter must leave the first field alone.")
    return filtered
