"""LG: a lexicon composed with a grammar, determinised and minimised."""

from collections import Counter
from collections.abc import Sequence

import kaldifst

from asrkit.core.errors import AsrkitError
from asrkit.wfst.fst import Fst, FstBuilder
from asrkit.wfst.grammar import BACKOFF

Entry = tuple[int, tuple[int, ...], float]  # a word, the labels of one way to say it, and their cost


def compose_words(
    lexicon: FstBuilder, entries: Sequence[Entry], after_word: int, grammar: Fst, first_free_label: int
) -> tuple[kaldifst.StdVectorFst, list[int]]:
    """Add `entries` to `lexicon`, from its start to the state `after_word`, and compose it with `grammar`.

    Also returns the auxiliary labels that make the result determinisable: one marks backing off, and the
    others end homophones and words that begin other words.
    """
    if not entries:
        raise AsrkitError("The language model and the lexicon have no word in common.")
    lexicon.add_path(after_word, after_word, [first_free_label], BACKOFF, 0.0)
    if after_word:
        lexicon.add_path(0, 0, [first_free_label], BACKOFF, 0.0)
    sharing = Counter(labels for _, labels, _ in entries)
    beginnings = {labels[:length] for labels in sharing for length in range(1, len(labels))}
    seen: Counter[tuple[int, ...]] = Counter()
    for word, labels, cost in entries:
        seen[labels] += 1
        mark = [first_free_label + seen[labels]] if sharing[labels] > 1 or labels in beginnings else []
        lexicon.add_path(0, after_word, [*labels, *mark], word, cost)

    left, right = lexicon.build().to_kaldi(), grammar.to_kaldi()
    kaldifst.arcsort(left, "olabel")
    kaldifst.arcsort(right, "ilabel")
    composed = kaldifst.compose(left, right)
    if composed.num_states == 0:
        raise AsrkitError("The language model allows no sentence of the lexicon's words.")
    kaldifst.determinize_star(composed, use_log=True)
    kaldifst.minimize_encoded(composed)
    return composed, list(range(first_free_label, first_free_label + max(sharing.values()) + 1))
