"""The HMM topology: each phone in context is a left-to-right run of states, called units."""

import numpy as np

from asrkit.wfst.phones import LEFT, PHONE, POSITION, RIGHT

__all__ = ["LEFT", "PHONE", "POSITION", "RIGHT", "STATE", "units_of"]
STATE = 4  # a unit is a context's four columns and this one


def units_of(contexts: np.ndarray, states: int) -> np.ndarray:
    """(n, 4) contexts to (n * states, 5) units, the states of one context together."""
    return np.column_stack([np.repeat(contexts, states, axis=0), np.tile(np.arange(states), len(contexts))])
