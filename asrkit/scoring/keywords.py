"""Keyword spotting's classes: each keyword, `unknown` for any other word, and `silence` for none."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from asrkit.core.text import is_tag

UNKNOWN, SILENCE = "unknown", "silence"
Confusions = Counter[tuple[str, str]]  # by what was said and what was heard


def first_word(words: Sequence[str]) -> str | None:
    return next((word for word in words if not is_tag(word) and word != "!SIL"), None)


class Classes:
    def __init__(self, keywords: Sequence[str]) -> None:
        self._keywords = {keyword.casefold(): keyword for keyword in keywords}
        self.names = list(dict.fromkeys([*self._keywords.values(), UNKNOWN, SILENCE]))

    def of(self, words: Sequence[str]) -> str:
        word = first_word(words)
        return SILENCE if word is None else self._keywords.get(word.casefold(), UNKNOWN)


def accuracy_line(name: str, confusions: Confusions) -> str:
    right, total = sum(count for (said, heard), count in confusions.items() if said == heard), confusions.total()
    return f"%ACC {100 * right / total:.2f} [ {right} / {total} ] {name}"


def draw_confusions(path: Path, names: Sequence[str], confusions: Confusions, title: str) -> None:
    """Cells hold counts. Their colour is the share of their row, so that a rare class shows as clearly as any."""
    import numpy as np
    from matplotlib.colors import PowerNorm
    from matplotlib.figure import Figure

    counts = np.array([[confusions[said, heard] for heard in names] for said in names])
    shares, side = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), 2.5 + 0.32 * len(names)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.4 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", fontsize=8, color=colour)
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="heard", ylabel="said")
    axes.set_title(title, parse_math=False)
    figure.savefig(path, format="png")
