"""CTC's topology: a token lasts one frame or more, blanks (token 0) may lie anywhere, and must part twins."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import kaldifst
import numpy as np

from asrkit.wfst import search
from asrkit.wfst.fst import ARC, Fst, FstBuilder
from asrkit.wfst.graph import Graph, expand_hmms
from asrkit.wfst.words import compose_words

_ALIGNMENT_BEAM = search.Beam(1.0, 40.0)


def decoding_graph(grammar: Fst, spellings: Mapping[int, Sequence[int]], tokens: int, space: int | None) -> Graph:
    """TLG, whose labels are tokens. `space`, if there is such a token, stands between words."""
    lexicon = FstBuilder()
    after_word = lexicon.add_state() if space else 0
    lexicon.final_costs = {0: 0.0, after_word: 0.0}
    if space:
        lexicon.add_path(after_word, 0, [space], 0, 0.0)
    entries = [(word, tuple(labels), 0.0) for word, labels in spellings.items()]
    composed, auxiliary = compose_words(lexicon, entries, after_word, grammar, first_free_label=tokens)
    in_context, meanings = kaldifst.compose_context(auxiliary, 2, 1, composed, False)
    before, token = np.array([meaning if len(meaning) == 2 else [-1, -1] for meaning in meanings]).T
    fst = Fst.from_kaldi(in_context)
    twins = (before == token)[fst.arcs["input"]] & (token[fst.arcs["input"]] > 0)
    fst.arcs["input"] = token[fst.arcs["input"]] + 1
    return _with_blanks(fst, twins, np.arange(tokens))


def align_tokens(log_posteriors: np.ndarray, tokens: Sequence[int]) -> list[tuple[int, int]] | None:
    """Each token's first frame and the frame after its last, on the best path; None if they do not fit."""
    if not tokens:
        return []
    arcs = np.array([(index, index + 1, index + 2, 0, 0.0) for index in range(len(tokens))], ARC)
    final_costs = np.array([np.inf] * len(tokens) + [0], np.float32)
    twins = np.array([False, *(a == b for a, b in pairwise(tokens))])
    graph = _with_blanks(Fst(arcs, final_costs), twins, np.arange(len(tokens) + 1))
    graph = graph.tracing_labels().relabelled(np.array([0, *tokens]))
    places, _ = search.align(graph, log_posteriors, np.array([0, len(log_posteriors)]), _ALIGNMENT_BEAM)
    if not len(places) or places[0] < 0:
        return None
    frames = np.flatnonzero(places)
    edges = np.searchsorted(places[frames], np.arange(1, len(tokens) + 2))
    return list(zip(frames[edges[:-1]].tolist(), (frames[edges[1:] - 1] + 1).tolist()))


def _with_blanks(fst: Fst, twins: np.ndarray, labels: np.ndarray) -> Graph:
    """Input n stands for `labels[n - 1]`, so 1 is the blank. `twins` marks arcs that repeat the token before."""
    states = len(fst.final_costs)
    loops = np.zeros(states, ARC)
    loops["source"] = loops["target"] = np.arange(states)
    loops["input"] = 1
    arcs, parting = fst.arcs.copy(), np.zeros(twins.sum(), ARC)
    parting["source"], parting["target"], parting["input"] = arcs["source"][twins], states + np.arange(len(parting)), 1
    arcs["source"][twins] = parting["target"]
    final_costs = np.append(fst.final_costs, np.full(len(parting), np.inf, np.float32))
    return expand_hmms(Fst(np.concatenate([arcs, parting, loops]), final_costs), labels[:, None], np.array([fst.start]))
