"""ROVER (Fiscus, 1997): align several systems' words into slots, and let them vote on each."""

from collections.abc import Sequence

import numpy as np

Slot = list[str | None]  # each system's word, or None


def rover(hypotheses: Sequence[Sequence[str]]) -> list[str]:
    """A tie goes to the system that comes first."""
    if all(words == hypotheses[0] for words in hypotheses):
        return list(hypotheses[0])
    slots: list[Slot] = []
    for systems, words in enumerate(hypotheses):
        slots = _joined(slots, words, systems)
    return [word for slot in slots if (word := max(slot, key=slot.count))]


def _joined(slots: list[Slot], words: Sequence[str], systems: int) -> list[Slot]:
    """The alignment in which `words` disagree with the `systems` already in `slots` the fewest times."""
    gaps, spoken = np.arange(len(words) + 1, dtype=np.int32) * systems, np.array(words, str)
    costs = [gaps]
    for slot in slots:
        row = costs[-1] + systems - slot.count(None)
        agreeing = sum(spoken == word for word in slot if word)
        row[1:] = np.minimum(row[1:], costs[-1][:-1] + systems - agreeing)
        costs.append(np.minimum.accumulate(row - gaps) + gaps)  # with words that open new slots
    joined: list[Slot] = []
    at, said = len(slots), len(words)
    while at or said:
        here, slot = costs[at][said], slots[at - 1] if at else []
        if at and said and here == costs[at - 1][said - 1] + systems - slot.count(words[said - 1]):
            at, said = at - 1, said - 1
            joined.append([*slot, words[said]])
        elif at and here == costs[at - 1][said] + systems - slot.count(None):
            at -= 1
            joined.append([*slot, None])
        else:
            said -= 1
            joined.append([*[None] * systems, words[said]])
    return joined[::-1]
