"""G: an n-gram model as a transducer."""

import math
from collections.abc import Mapping

from asrkit.lang.ngram import END, IMPOSSIBLE, START, Gram, NgramModel
from asrkit.wfst.fst import Fst, FstBuilder

BACKOFF = 1 << 24  # the input label of back-off arcs, which no word has
UNIGRAM_STATE = 1
_COST_PER_LOG10 = -math.log(10)


def grammar_fst(model: NgramModel, word_ids: Mapping[str, int]) -> Fst:
    """One state a history that some n-gram continues. N-grams with words outside `word_ids` are left out."""
    known = {START, END, *word_ids}
    grams = [
        gram
        for gram, log_prob in model.log_probs.items()
        if log_prob > IMPOSSIBLE and known.issuperset(gram) and gram[-1] != START and END not in gram[:-1]
    ]
    histories = dict.fromkeys([(START,), (), *(gram[:-1] for gram in grams)])
    states = {history: state for state, history in enumerate(histories)}
    fst = FstBuilder()
    fst.states = len(states)

    def add_arc(source: int, history: Gram, label: int, word: int, log_prob: float) -> None:
        while history not in states:
            log_prob += model.backoffs.get(history, 0.0)
            history = history[1:]
        if log_prob > IMPOSSIBLE / 2:
            fst.arcs.append((source, states[history], label, word, log_prob * _COST_PER_LOG10))

    for gram in grams:
        source, word = states[gram[:-1]], gram[-1]
        if word == END:
            fst.final_costs[source] = model.log_probs[gram] * _COST_PER_LOG10
        else:
            add_arc(source, gram, word_ids[word], word_ids[word], model.log_probs[gram])
    for history, state in states.items():
        if history:
            add_arc(state, history[1:], BACKOFF, 0, model.backoffs.get(history, 0.0))
    return fst.build()
