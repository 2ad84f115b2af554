"""Finding the hypotheses in a decode directory: ours, ESPnet's or Kaldi's."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.stamps import require_finished
from asrkit.core.text import read_lines, words_of
from asrkit.data.tables import parse_rows, read_table

# What Kaldi's programs and job scripts write between the hypotheses.
_LOG_NOISE = re.compile(r"(LOG|WARNING|ERROR|VLOG\S*|ASSERTION_FAILED) \(|#|\S+ .*(--\S|\b(ark|scp)[a-z,]*:)")


@dataclass(frozen=True)
class Source:
    """Files that hold one hypothesis an utterance."""

    description: str
    files: tuple[Path, ...]
    is_log: bool = False

    def read(self, known: Collection[str] | None = None) -> dict[str, list[str]]:
        """In logs, only lines that start with a `known` id count, where the ids are known."""
        if not self.is_log:
            return read_transcripts(self.files[0])
        lines = (line for file in self.files for line in read_lines(file) if not _LOG_NOISE.match(line))
        return {key: words_of(text) for key, text in parse_rows(lines) if known is None or key in known}


def read_transcripts(path: Path) -> dict[str, list[str]]:
    return {key: words_of(text) for key, text in read_table(path).items()}


def find_hypotheses(path: Path) -> list[Source]:
    """One source, or one for each pair of weights where Kaldi swept them."""
    if path.is_file():
        return [Source(str(path), (path,))]
    if not path.is_dir():
        raise AsrkitError(f"{path}: no such decode directory.", "In a recipe, stage 5 makes it.")
    require_finished(path)
    if (path / "text").is_file():
        return [Source("text", (path / "text",))]
    if (path / "1best_recog/text").is_file():
        return [Source("1best_recog/text (ESPnet)", (path / "1best_recog/text",))]
    if swept := [file for file in path.glob("scoring_kaldi/penalty_*/*.txt") if file.stem.isdecimal()]:
        swept.sort(key=lambda file: (file.parent.name, int(file.stem)))
        return [Source(f"{file.relative_to(path)} (Kaldi)", (file,)) for file in swept]
    if logs := tuple(sorted(path.glob("log/decode.*.log"))):
        source = Source("log/decode.*.log (Kaldi)", logs, is_log=True)
        if source.read():
            return [source]
    if any(path.glob("lat.*.gz")):
        raise AsrkitError(
            f"{path}: holds Kaldi lattices but no hypotheses.",
            f"Run Kaldi's steps/score_kaldi.sh DATA GRAPH {path} first.",
        )
    raise AsrkitError(f"{path}: no text, 1best_recog/text, scoring_kaldi/penalty_*/N.txt or log/decode.*.log.")


def only_source(decode: Path) -> Source:
    sources = find_hypotheses(decode)
    if len(sources) == 1:
        return sources[0]
    # Kaldi swept weights, and there are no labels to choose by: take what the decoder itself printed.
    if logs := tuple(sorted(decode.glob("log/decode.*.log"))):
        return Source("logs", logs, is_log=True)
    raise AsrkitError(f"{decode}: has hypotheses for several weights.", f"Give one file, such as {sources[0].files[0]}")
