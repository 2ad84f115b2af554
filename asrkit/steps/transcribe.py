"""Audio files to text."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import cut
from asrkit.recognizer import Recognizer, Result
from asrkit.steps.times import ctm_line
from asrkit.systems.base import Hypothesis, Timed

log = logging.getLogger(__name__)
_CUE_PAUSE_SECONDS = 0.8
_CUE_CHARACTERS = 42
_GROUP_BYTES = 16 << 20


def transcribe(recognizer: Recognizer, files: Sequence[Path], style: str, nbest: int) -> Iterator[str]:
    """Lines of output. Each file counts as a speaker of its own."""
    if recognizer.synthetic:
        log.warning("This model was trained on synthetic speech")
    for file, result in zip(files, _results(recognizer, files, nbest)):
        if style == "text":
            yield from (f"{file}\t{h.text}" if len(files) > 1 else h.text for h in result.nbest)
        elif style == "json":
            output = [_record(hypothesis) for hypothesis in result.nbest]
            yield json.dumps({"audio": str(file), "output": output, "_meta": recognizer.meta}, ensure_ascii=False)
        elif style == "ctm":
            yield from (ctm_line("_".join(file.stem.split()), "1", word) for word in result.word_times)
        else:
            yield from _subtitles(result.word_times)


def _results(recognizer: Recognizer, files: Sequence[Path], nbest: int) -> Iterator[Result]:
    """A few minutes of audio at a time: enough to batch, and soon printed."""
    for group in cut(files, (file.stat().st_size for file in files), _GROUP_BYTES):
        try:
            yield from recognizer(group, nbest=nbest)
        except AsrkitError:
            if len(group) > 1 and all(file.is_file() for file in group):  # a pipe cannot be read again
                yield from (recognizer(file, nbest=nbest) for file in group)  # those before the bad one
            raise


def _record(hypothesis: Hypothesis) -> dict[str, object]:
    confidences = [word.confidence for word in hypothesis.word_times if word.confidence is not None]
    fields = ("word", "start", "end", "confidence")
    return {
        "transcription": hypothesis.text,
        "score": round(hypothesis.score, 4),
        "confidence": round(sum(confidences) / len(confidences), 4) if confidences else None,
        "tokens": hypothesis.tokens,
        "offsets": hypothesis.offsets,
        "words": [dict(zip(fields, word)) for word in hypothesis.word_times],
    }


def _subtitles(words: Sequence[Timed]) -> Iterator[str]:
    def clock(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"

    cues: list[Timed] = []
    for word in words:
        close = cues and word.start - cues[-1].end < _CUE_PAUSE_SECONDS
        if close and len(cues[-1].text) + len(word.text) < _CUE_CHARACTERS:
            cues[-1] = Timed(f"{cues[-1].text} {word.text}", cues[-1].start, word.end)
        else:
            cues.append(word)
    for number, cue in enumerate(cues, 1):
        text = cue.text.replace("<", "&lt;").replace(">", "&gt;")  # players would take <noise> for markup
        yield from (str(number), f"{clock(cue.start)} --> {clock(cue.end)}", text, "")
