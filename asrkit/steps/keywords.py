"""Scoring a decode directory as keyword spotting."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asrkit.core.errors import AsrkitError, some
from asrkit.core.stamps import Step, digest_files
from asrkit.core.text import read_lines, write_lines
from asrkit.data.directory import SYNTHETIC
from asrkit.scoring import keywords
from asrkit.scoring.hypotheses import only_source, read_transcripts

ACCURACY = "keywords/accuracy"  # in a decode directory
_MOST_DRAWN = 60  # classes


def score_keywords(data: Path, decode: Path, names: Sequence[str], all_words: bool) -> list[str]:
    """The lines of accuracy over the keywords' classes, and maybe over all words. Pictures go to `keywords/`."""
    source, text = only_source(decode), data / "text"
    synthetic = any((path / SYNTHETIC).is_file() for path in (data, decode))
    step = Step(decode / "keywords", "keywords", digest_files([text, *source.files]), names, all_words, synthetic)
    if not step.is_current():
        said = read_transcripts(text)
        heard = source.read(said)
        if not said or (missing := sorted(said.keys() - heard.keys())):
            lacking = f"no hypothesis for {some(missing)}" if said else "nothing to be scored against"
            raise AsrkitError(f"{decode}: has {lacking}.", "Give the data directory that was decoded.")
        chosen = keywords.Classes(names)
        tasks = {f"{len(chosen.names)} classes": chosen}
        if all_words:
            words = {keywords.first_word(own) for own in (*said.values(), *heard.values())}
            tasks = {"all words": keywords.Classes(sorted(filter(None, words)))} | tasks
        with step.writing() as staging:
            lines = []
            for task, classes in tasks.items():
                confusions = Counter((classes.of(said[key]), classes.of(heard[key])) for key in said)
                lines.append(keywords.accuracy_line(task + ", synthetic speech" * synthetic, confusions))
                if len(shown := [n for n in classes.names if any(n in pair for pair in confusions)]) <= _MOST_DRAWN:
                    keywords.draw_confusions(staging / f"{task.replace(' ', '_')}.png", shown, confusions, lines[-1])
            write_lines(staging / "accuracy", lines)
    return read_lines(decode / ACCURACY)[:-1]
