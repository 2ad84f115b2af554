"""What a decoder or language model remembers from one token to the next."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from asrkit.nn.padding import frame_mask


class State:
    """Every utterance has as many hypotheses, and they lie together: row `u * width + h`."""

    def __init__(self, memory: Tensor | None = None, lengths: Tensor | None = None) -> None:
        """`memory` is the encoder's output, (utterances, frames, size). A language model has none."""
        self.position = 0
        self.own: dict[Hashable, Tensor] = {}  # a row a hypothesis
        self._shared: dict[Hashable, Tensor] = {}  # a row an utterance
        if memory is not None and lengths is not None:
            self._shared = {"memory": memory, "mask": frame_mask(lengths, memory.shape[1])}

    @property
    def memory(self) -> Tensor:
        return self._shared["memory"]

    @property
    def memory_mask(self) -> Tensor:
        return self._shared["mask"]

    def projected(self, key: Hashable, project: Callable[[Tensor], Tensor]) -> Tensor:
        """`project(memory)`, computed once for all hypotheses and steps."""
        if key not in self._shared:
            self._shared[key] = project(self.memory)
        return self._shared[key]

    def extended(self, key: Hashable, new: Tensor, axis: int) -> Tensor:
        """`new`, after all that was given under `key` before."""
        self.own[key] = torch.cat([self.own[key], new], axis) if key in self.own else new
        return self.own[key]

    def keep_utterances(self, rows: Tensor) -> None:
        self._shared = {key: value.index_select(0, rows) for key, value in self._shared.items()}

    def keep_hypotheses(self, rows: Tensor) -> None:
        self.own = {key: value.index_select(0, rows) for key, value in self.own.items()}
