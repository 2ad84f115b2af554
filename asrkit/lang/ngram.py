"""Back-off n-gram models and the ARPA format."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from asrkit.core.errors import AsrkitError
from asrkit.core.text import decode_lines, words_of, write_lines

Gram = tuple[str, ...]
START, END, UNKNOWN = "<s>", "</s>", "<unk>"
IMPOSSIBLE = -99.0  # ARPA's log of zero
MOST_BYTES = 2 << 30  # of an ARPA file, unpacked; in memory it takes ten times as much


@dataclass
class NgramModel:
    """Base-10 logarithms, as in ARPA files."""

    log_probs: dict[Gram, float]
    backoffs: dict[Gram, float]

    @property
    def order(self) -> int:
        return max(map(len, self.log_probs))

    @property
    def vocabulary(self) -> list[str]:
        return [gram[0] for gram in self.log_probs if len(gram) == 1]

    def log_prob(self, history: Gram, word: str) -> float:
        """log10 P(word | history)."""
        backed_off = 0.0
        for start in range(len(history) + 1):
            if (found := self.log_probs.get((*history[start:], word))) is not None:
                return backed_off + found
            backed_off += self.backoffs.get(history[start:], 0.0)
        return IMPOSSIBLE

    def score(self, sentence: Sequence[str]) -> float:
        """log10 of the probability of a whole sentence, with unknown words as <unk>."""
        words = (START, *(word if (word,) in self.log_probs else UNKNOWN for word in sentence), END)
        return sum(self.log_prob(words[max(0, at - 9) : at], words[at]) for at in range(1, len(words)))

    def respelled(self, respell: Callable[[str], str]) -> "NgramModel":
        spelling = {word: respell(word) for word in self.vocabulary}

        def convert(table: dict[Gram, float]) -> dict[Gram, float]:
            return {tuple(spelling.get(word, word) for word in gram): value for gram, value in table.items()}

        if all(word == new for word, new in spelling.items()):
            return self
        return NgramModel(convert(self.log_probs), convert(self.backoffs))


def read_arpa(path: Path) -> NgramModel:
    """Read an ARPA file, gzipped if its name says so. Prose may stand above the `\\data\\` line."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else open(path, "rb") as file:
            content = bytearray()
            while block := file.read(1 << 24):
                content += block
                if max(len(content), path.stat().st_size) > MOST_BYTES:
                    raise AsrkitError(f"{path}: is over {MOST_BYTES >> 20} MiB of text.", "Prune the model first.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise AsrkitError(f"{path}: cut off or corrupt: {error}.") from None
    lines = decode_lines(content, path)
    start = next((number for number, line in enumerate(lines, 1) if line.strip() == "\\data\\"), None)
    if start is None:
        raise AsrkitError(f"{path}: not an ARPA file: it has no \\data\\ line.")

    model, order = NgramModel({}, {}), 0
    promised: dict[int, int] = {}
    found = dict.fromkeys(range(100), 0)
    for number, line in enumerate(lines[start:], start + 1):
        fields = line.split() if line.isascii() else words_of(line)
        if not fields:
            continue
        if fields[0] == "\\end\\":
            break
        if fields[0][0] == "\\" and (section := re.fullmatch(r"\\(\d\d?)-grams:", fields[0])):
            order = int(section[1])
        elif not order and (count := re.fullmatch(r"ngram(\d\d?)=(\d{1,15})", "".join(fields))):
            promised[int(count[1])] = int(count[2])
        elif _add_gram(model, fields, order):
            found[order] += 1
        else:
            expected = f"a log probability, {order} word(s) and maybe a back-off" if order else "'ngram N=COUNT'"
            raise AsrkitError(f"{path}:{number}: expected {expected}.", "Correct the line.")
    else:
        raise AsrkitError(f"{path}: cut off: it has no \\end\\ line.")
    for order, size in promised.items():
        if found[order] < size:
            raise AsrkitError(f"{path}: the header promises {size} {order}-grams but there are {found[order]}.")
    if (END,) not in model.log_probs:
        raise AsrkitError(f"{path}: has no unigram for {END}, so no sentence could end.")
    return model


def _add_gram(model: NgramModel, fields: list[str], order: int) -> bool:
    try:
        log_prob, backoff = float(fields[0]), float(fields[-1]) if len(fields) == order + 2 else 0.0
    except ValueError:
        return False
    if not (order and order < len(fields) <= order + 2 and log_prob < 1e-3 and backoff < -IMPOSSIBLE):
        return False
    gram = tuple(fields[1 : order + 1])
    model.log_probs[gram] = max(log_prob, IMPOSSIBLE)
    if backoff:
        model.backoffs[gram] = max(backoff, IMPOSSIBLE)
    return True


def write_arpa(path: Path, model: NgramModel) -> None:
    by_order: list[list[Gram]] = [[] for _ in range(model.order)]
    for gram in model.log_probs:
        by_order[len(gram) - 1].append(gram)

    def lines() -> Iterator[str]:
        yield "\\data\\"
        yield from (f"ngram {order}={len(grams)}" for order, grams in enumerate(by_order, 1))
        for order, grams in enumerate(by_order, 1):
            yield f"\n\\{order}-grams:"
            for gram in sorted(grams):
                backoff = f"\t{model.backoffs[gram]:.7g}" if gram in model.backoffs else ""
                yield f"{model.log_probs[gram]:.7g}\t{' '.join(gram)}{backoff}"
        yield "\n\\end\\"

    write_lines(path, lines())
