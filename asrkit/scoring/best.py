"""The best of many `%WER` lines."""

import re


def best_wer(text: str) -> str | None:
    """Of lines such as `grep -H WER exp/*/decode*/scoring/wer` prints, the best, with its file name last."""
    if not (rates := re.findall(r"%[WC]ER (\d+\.?\d*) ", text)):
        return None
    best = re.search(rf"%[WC]ER {re.escape(min(rates, key=float))} .*", text)
    assert best
    file = text[text.rfind("\n", 0, best.start()) + 1 : best.start()].removesuffix(":")
    return f"{best[0].strip()} {file}".strip()
