"""The ARPA format of n-gram models."""

import gzip
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from asrkit.core.errors import AsrkitError
from asrkit.core.text import decode_text, write_lines
from asrkit.lang.ngram import END, IMPOSSIBLE, Grams, NgramModel

MOST_BYTES = 2 << 30  # of an ARPA file, unpacked; in memory it takes four times as much
_BLOCK_CHARACTERS = 1 << 18  # whose fields stay in the processor's cache
_HEADING = re.compile(r"\\(?:(data|end)\\|(\d\d?)-grams:)[^\S\n]*$", re.MULTILINE)
_KENLM_BINARY = b"mmap lm "
_LINE_END = np.array("\0", object)  # a field that no text holds


def read_arpa(path: Path) -> NgramModel:
    """Read an ARPA file, gzipped if its name says so. Prose may stand above the `\\data\\` line."""
    text = unicodedata.normalize("NFC", decode_text(_content(path), path))
    headings = [
        own for own in _HEADING.finditer(text) if not text[text.rfind("\n", 0, own.start()) + 1 : own.start()].strip()
    ]
    names = [heading[1] for heading in headings]
    if "data" not in names:
        raise AsrkitError(f"{path}: not an ARPA file: it has no \\data\\ line.")
    if "end" not in names[(first := names.index("data")) :]:
        raise AsrkitError(f"{path}: cut off: it has no \\end\\ line.")
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    parts, promised, found = [], dict[int, int](), Counter[int]()
    for heading, following in zip(headings[first : names.index("end", first)], headings[first + 1 :]):
        order = int(heading[2] or 0)
        for start, block in _blocks(text, heading.end(), following.start()):
            try:
                if order:
                    parts.append(_grams(block, order, numbers))
                    found[order] += len(parts[-1].words)
                else:
                    promised |= _counts(block)
            except ValueError:
                number = text.count("\n", 0, start) + _first_bad_line(block, order)
                expected = f"a log probability, {order} word(s) and maybe a back-off" if order else "'ngram N=COUNT'"
                raise AsrkitError(f"{path}:{number}: expected {expected}.", "Correct the line.") from None
    for order, size in promised.items():
        if found[order] < size:
            raise AsrkitError(f"{path}: the header promises {size} {order}-grams but there are {found[order]}.")
    model = NgramModel.of(list(numbers), parts)
    if END not in model.vocabulary:
        raise AsrkitError(f"{path}: has no unigram for {END}, so no sentence could end.")
    return model


def write_arpa(path: Path, model: NgramModel) -> None:
    words, orders = np.array(model.words, object), list(model.grams())
    lines = ["\\data\\", *(f"ngram {order}={len(grams.words)}" for order, grams in enumerate(orders, 1))]
    for order, grams in enumerate(orders, 1):
        rows = zip(grams.log_probs.tolist(), map(" ".join, zip(*words[grams.words.T])), grams.backoffs.tolist())
        lines.append(f"\n\\{order}-grams:")
        lines += [f"{p:.7g}\t{gram}\t{backoff:.7g}" if backoff else f"{p:.7g}\t{gram}" for p, gram, backoff in rows]
    write_lines(path, [*lines, "\n\\end\\"])


def _content(path: Path) -> bytearray:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else open(path, "rb") as file:
            content = bytearray()
            while block := file.read(1 << 24):
                content += block
                if content.startswith(_KENLM_BINARY):
                    raise AsrkitError(f"{path}: is a KenLM binary.", "Give the ARPA file that it was built from.")
                if max(len(content), path.stat().st_size) > MOST_BYTES:
                    raise AsrkitError(f"{path}: is over {MOST_BYTES >> 20} MiB of text.", "Prune the model first.")
            return content
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AsrkitError(f"{path}: cut off or corrupt: {error}.") from None


def _blocks(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Whole lines, and where they start."""
    while start < end:
        stop = text.find("\n", start + _BLOCK_CHARACTERS, end) + 1 or end
        yield start, text[start:stop]
        start = stop


def _counts(block: str) -> dict[int, int]:
    lines = filter(None, ("".join(line.split()) for line in block.split("\n")))
    matches = [re.fullmatch(r"ngram(\d\d?)=(\d{1,15})", line) for line in lines]
    if not all(matches):
        raise ValueError
    return {int(match[1]): int(match[2]) for match in matches if match}


def _grams(block: str, order: int, numbers: defaultdict[str, int]) -> Grams:
    """All lines are split at once, which is five times as fast as one by one. New words join `numbers`."""
    fields = np.fromiter(f"{block}\n".replace("\n", " \0 ").split(), object)
    ends = np.flatnonzero(fields == _LINE_END)
    sizes = np.diff(ends, prepend=-1) - 1
    starts, has_backoff = (ends - sizes)[sizes > 0], sizes[sizes > 0] == order + 2
    log_probs, backoffs = fields[starts].astype(float), np.zeros(len(starts))
    if not np.isin(sizes, (0, order + 1, order + 2)).all():
        raise ValueError
    backoffs[has_backoff] = fields[starts[has_backoff] + order + 1].astype(float)
    if not ((log_probs < 1e-3) & (backoffs < -IMPOSSIBLE)).all():
        raise ValueError
    words = fields[(starts[:, None] + np.arange(1, order + 1)).ravel()].tolist()
    numbered = np.fromiter(map(numbers.__getitem__, words), np.int32, len(words)).reshape(-1, order)
    return Grams(numbered, np.maximum(log_probs, IMPOSSIBLE), np.maximum(backoffs, IMPOSSIBLE))


def _first_bad_line(block: str, order: int) -> int:
    """Counted from 1."""
    for number, line in enumerate(block.split("\n"), 1):
        try:
            _grams(line, order, defaultdict(int)) if order else _counts(line)
        except ValueError:
            return number
    raise AssertionError
