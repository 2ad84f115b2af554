"""A word n-gram model and the spellings of its words, as arrays that the prefix search can walk."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asrkit.wfst.fst import Fst
from asrkit.wfst.grammar import UNIGRAM_STATE

ROOT = 0
NOWHERE = -1
_UNSEEN_COST = 15.0  # of a word that the model gives no probability at all


class WordLm(NamedTuple):
    """Costs are negative natural logarithms. State 0 follows <s>. Word 0 is any word that the trie lacks."""

    first_arcs: np.ndarray  # (states + 1,) a state's arcs are sorted by word
    arc_words: np.ndarray
    arc_targets: np.ndarray
    arc_costs: np.ndarray
    backoff_targets: np.ndarray  # (states,) or NOWHERE
    backoff_costs: np.ndarray
    first_children: np.ndarray  # (nodes + 1,) the trie; a node's children are sorted by token
    child_tokens: np.ndarray
    child_nodes: np.ndarray
    node_words: np.ndarray  # (nodes,) the word spelled so far, or 0
    node_costs: np.ndarray  # (nodes,) the least unigram cost below, which guides the search inside a word
    starts_word: np.ndarray  # (tokens,)
    space: int  # the token that starts a word and spells nothing, or NOWHERE
    end_word: int  # </s>
    unknown_cost: float


def word_lm(
    grammar: Fst, spellings: Mapping[int, Sequence[int]], starts_word: np.ndarray, space: int, unknown: int
) -> WordLm:
    """`spellings` are by word number. The grammar's word `unknown`, if it has it, stands for all the others."""
    states, end_word = len(grammar.final_costs), max([unknown, *spellings, grammar.arcs["output"].max(initial=0)]) + 1
    backoffs, arcs = grammar.arcs[grammar.arcs["output"] == 0], grammar.arcs[grammar.arcs["output"] > 0]
    ends = np.zeros(np.isfinite(grammar.final_costs).sum(), arcs.dtype)
    ends["source"] = np.flatnonzero(np.isfinite(grammar.final_costs))
    ends["output"], ends["cost"] = end_word, grammar.final_costs[ends["source"]]
    arcs["output"][arcs["output"] == unknown] = 0
    arcs = np.concatenate([arcs, ends])
    arcs = arcs[np.lexsort((arcs["output"], arcs["source"]))]
    backoff_targets, backoff_costs = np.full(states, NOWHERE, np.int32), np.zeros(states, np.float32)
    backoff_targets[backoffs["source"]], backoff_costs[backoffs["source"]] = backoffs["target"], backoffs["cost"]

    unigrams = arcs[arcs["source"] == UNIGRAM_STATE]
    unigram_costs = dict(zip(unigrams["output"].tolist(), unigrams["cost"].tolist()))
    children: dict[tuple[int, int], int] = {}
    node_words, node_costs = [0], [0.0]
    for word in sorted(spellings.keys() & unigram_costs.keys(), key=lambda word: (unigram_costs[word], word)):
        node = ROOT
        for token in spellings[word]:
            if (node, token) not in children:
                children[node, token] = len(node_words)
                node_words.append(0)
                node_costs.append(unigram_costs[word])
            node = children[node, token]
        node_words[node] = node_words[node] or word
    edges = np.array([(*edge, child) for edge, child in sorted(children.items())], np.int32).reshape(-1, 3)
    return WordLm(
        _offsets(arcs["source"], states),
        arcs["output"].copy(),
        arcs["target"].copy(),
        arcs["cost"].copy(),
        backoff_targets,
        backoff_costs,
        _offsets(edges[:, 0], len(node_words)),
        edges[:, 1].copy(),
        edges[:, 2].copy(),
        np.array(node_words, np.int32),
        np.array(node_costs, np.float32),
        starts_word,
        space,
        int(end_word),
        unigram_costs.get(0, _UNSEEN_COST),
    )


def _offsets(owners: np.ndarray, count: int) -> np.ndarray:
    return np.append(0, np.cumsum(np.bincount(owners, minlength=count))).astype(np.int32)
