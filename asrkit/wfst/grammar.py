"""G: an n-gram model as a transducer."""

import math
from collections.abc import Mapping

import numpy as np

from asrkit.lang.ngram import END, IMPOSSIBLE, ROOT, START, NgramModel
from asrkit.wfst.fst import ARC, Fst

BACKOFF = 1 << 24  # the input label of back-off arcs, which no word has
UNIGRAM_STATE = 1
_COST_PER_LOG10 = -math.log(10)
_NO_STATE = -1


def grammar_fst(model: NgramModel, word_ids: Mapping[str, int]) -> Fst:
    """One state a history that some n-gram continues. N-grams with words outside `word_ids` are left out."""
    start, end = model.words.index(START), model.words.index(END)
    labels = np.array([word_ids.get(word, 0) for word in model.words])[model.last_words]
    is_start, is_end = model.last_words == start, model.last_words == end
    is_history = (labels > 0) | is_start
    is_history[ROOT] = True
    for level in model.levels:
        is_history[level] &= is_history[model.parents[level]]
    used = np.flatnonzero(
        (model.log_probs > IMPOSSIBLE) & is_history[model.parents] & ((labels > 0) | is_end) & ~is_start
    )

    histories = np.concatenate([[1 + start, ROOT], np.setdiff1d(model.parents[used], [1 + start, ROOT])])
    states, suffixes = np.full(len(model.keys), _NO_STATE), model.suffixes()
    states[histories] = np.arange(len(histories))
    endings, words, backing_off = used[is_end[used]], used[~is_end[used]], histories[histories != ROOT]
    final_costs = np.full(len(histories), np.inf, np.float32)
    final_costs[states[model.parents[endings]]] = model.log_probs[endings] * _COST_PER_LOG10

    targets = np.concatenate([words, suffixes[backing_off]])
    log_probs = np.concatenate([model.log_probs[words], model.backoffs[backing_off]])
    while len(passing := np.flatnonzero(states[targets] == _NO_STATE)):
        log_probs[passing] += model.backoffs[targets[passing]]
        targets[passing] = suffixes[targets[passing]]
    arcs = np.zeros(len(targets), ARC)
    arcs["source"], arcs["target"] = states[np.concatenate([model.parents[words], backing_off])], states[targets]
    arcs["output"][: len(words)], arcs["cost"] = labels[words], log_probs * _COST_PER_LOG10
    arcs["input"] = np.where(arcs["output"] > 0, arcs["output"], BACKOFF)
    return Fst(arcs[log_probs > IMPOSSIBLE / 2], final_costs)
