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
        wrong = [pair for pair in pairs if pair[0] != pair[1]]
        insertions, deletions = ([pair[side] for pair in wrong].count(None) for side in (0, 1))
        return cls(len(pairs) - insertions, insertions, deletions, len(wrong) - insertions - deletions)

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

    def count(self, references: Transcripts, hypotheses: Transcripts, metric: str) -> list[Counts]:
        """What `align` would give, counted by the routine that jiwer aligns with: ten times as fast for characters."""
        from rapidfuzz.distance.Levenshtein import editops

        counts = []
        for key, words in references.items():
            said, heard = self._tokens(words, metric), self._tokens(hypotheses.get(key, ()), metric)
            edits = [edit[0] for edit in editops(said, heard).as_list()]
            counts.append(Counts(len(said), edits.count("insert"), edits.count("delete"), edits.count("replace")))
        return counts

    def count_each(self, references: Transcripts, candidates: Sequence[Transcripts]) -> list[Counts]:
        """The errors of each candidate set of hypotheses, by the configured metric, filters included."""
        references = self.references(references)
        return [Counts.total(self.count(references, self.hypotheses(own), self.config.metric)) for own in candidates]

    def _tokens(self, words: Sequence[str], metric: str) -> Sequence[str]:
        if metric == "wer":
            return words
        text = (" " * self.config.cer_keep_spaces).join(words)
        if "[" not in text and "<" not in text:  # no tags
            return text
        if self.config.cer_keep_spaces:
            return characters_of(text)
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
