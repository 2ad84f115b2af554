"""Attention in all its forms, and the position codes that go with it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.nn.state import State

LEGACY_POSITIONS = 5000
_SHARPENING = 2.0  # of location-aware attention, as in ESPnet
_recorded: ContextVar[dict[nn.Module, list[Tensor]] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording_attention(network: nn.Module) -> Iterator[dict[str, Tensor]]:
    """When the block ends, each layer's weights (batch, heads, queries, keys) by the layer's name."""
    by_layer: dict[nn.Module, list[Tensor]] = {}
    by_name: dict[str, Tensor] = {}
    token = _recorded.set(by_layer)
    try:
        yield by_name
    finally:
        _recorded.reset(token)
    for name, layer in network.named_modules():
        if layer in by_layer:
            by_name[name.removesuffix(".inner")] = torch.cat(by_layer[layer], dim=2)


def sinusoids(positions: Tensor, like: Tensor) -> Tensor:
    """(positions, size): sines and cosines in turn, with the last axis, type and device of `like`."""
    size = like.shape[-1]
    rates = torch.exp(torch.arange(0, size, 2, dtype=torch.float32) * -(math.log(10000) / size))
    angles = positions.float()[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).to(like)


class Attention(nn.Module):
    """Scaled dot-product attention with several heads. A mask is true where a key may be seen."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.output = (nn.Linear(size, size) for _ in range(4))

    def split(self, vectors: Tensor) -> Tensor:
        """(batch, length, size) to (batch, heads, length, size / heads)."""
        return vectors.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        """`mask` may also hold numbers to add to the scores."""
        if (recorded := _recorded.get()) is not None:
            scores = queries @ keys.mT / math.sqrt(queries.shape[3])
            if mask is not None:
                scores = scores + mask if mask.is_floating_point() else scores.where(mask, -math.inf)
            recorded.setdefault(self, []).append(scores.softmax(dim=3))
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask)
        return self.output(mixed.transpose(1, 2).flatten(2))


class SelfAttention(Attention):
    def forward(self, inputs: Tensor, mask: Tensor | None, state: State | None = None) -> Tensor:
        """With `state`, the inputs of earlier calls are seen too."""
        queries, keys, values = (self.split(project(inputs)) for project in (self.query, self.key, self.value))
        if state:
            keys, values = state.extended(self.key, keys, axis=2), state.extended(self.value, values, axis=2)
        return self.attend(queries, keys, values, mask)


class SourceAttention(Attention):
    def forward(self, inputs: Tensor, state: State) -> Tensor:
        """An utterance's hypotheses count as one long row of queries, so its memory is never copied."""
        keys = state.projected(self.key, lambda memory: self.split(self.key(memory)).contiguous())
        values = state.projected(self.value, lambda memory: self.split(self.value(memory)).contiguous())
        queries = self.split(self.query(inputs).view(len(keys), -1, inputs.shape[2]))
        return self.attend(queries, keys, values, state.memory_mask[:, None, None]).view(inputs.shape)


class RelativeAttention(Attention):
    """Self-attention by distance as well as content (Dai et al., 2019)."""

    def __init__(self, size: int, heads: int, legacy: bool) -> None:
        super().__init__(size, heads)
        self.legacy = legacy
        self.position = nn.Linear(size, size, bias=False)
        self.content_bias, self.position_bias = (nn.Parameter(torch.zeros(heads, size // heads)) for _ in range(2))

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        queries, keys, values = (self.split(project(inputs)) for project in (self.query, self.key, self.value))
        asking = (queries + self.position_bias[:, None]) / math.sqrt(queries.shape[3])
        scores = self._legacy_scores(asking, inputs, mask) if self.legacy else self._scores(asking, inputs)
        return self.attend(queries + self.content_bias[:, None], keys, values, scores.where(mask, -math.inf))

    def _scores(self, queries: Tensor, inputs: Tensor) -> Tensor:
        frames = inputs.shape[1]
        scores = queries @ self._keys(torch.arange(frames - 1, -frames - 1, -1), inputs)
        # Read with rows one shorter, each row slides so that its own frame meets distance zero.
        slid = scores.flatten(2)[:, :, frames - 1 : 2 * frames * frames - 1]
        return slid.unflatten(2, (frames, -1))[..., :frames]

    def _legacy_scores(self, queries: Tensor, inputs: Tensor, mask: Tensor) -> Tensor:
        """ESPnet's first form. Its rows wrap round at the utterance's length, which must not be the padded one."""
        frames, lengths = inputs.shape[1], mask.sum(dim=3, keepdim=True)
        keys = self._keys(max(LEGACY_POSITIONS, frames) - 1 - torch.arange(frames), inputs)
        scores = functional.pad(queries @ keys, (1, 0)).flatten(2)
        times = torch.arange(frames, device=inputs.device)
        unwrapped = (times[:, None] + 1) * lengths + times
        places = (unwrapped // (lengths + 1)).clamp(max=frames - 1) * (frames + 1) + unwrapped % (lengths + 1)
        return scores.gather(2, places.flatten(2).expand(-1, self.heads, -1)).unflatten(2, (frames, frames))

    def _keys(self, positions: Tensor, like: Tensor) -> Tensor:
        return self.split(self.position(sinusoids(positions, like))[None]).mT


class LocationAttention(nn.Module):
    """Additive attention that also sees where it looked last (Chorowski et al., 2015)."""

    def __init__(self, memory_size: int, query_size: int, size: int, channels: int, reach: int) -> None:
        super().__init__()
        self.key = nn.Linear(memory_size, size)
        self.query = nn.Linear(query_size, size, bias=False)
        self.filters = nn.Conv1d(1, channels, 2 * reach + 1, padding=reach, bias=False)
        self.location = nn.Linear(channels, size, bias=False)
        self.energy = nn.Linear(size, 1)

    def forward(self, queries: Tensor, state: State) -> Tensor:
        """(hypotheses, query size) to (hypotheses, memory size)."""
        keys, mask = state.projected(self.key, self.key), state.memory_mask
        utterances, frames, size = keys.shape
        if (before := state.own.get(self)) is None:
            before = (mask / mask.sum(dim=1, keepdim=True)).to(keys).repeat_interleave(len(queries) // utterances, 0)
        located = self.location(self.filters(before[:, None]).mT).view(utterances, -1, frames, size)
        energies = self.energy((located + keys[:, None] + self.query(queries).view(utterances, -1, 1, size)).tanh_())
        weights = (_SHARPENING * energies[..., 0]).where(mask[:, None], -math.inf).softmax(dim=2)
        state.own[self] = weights.flatten(0, 1)
        if (recorded := _recorded.get()) is not None:
            recorded.setdefault(self, []).append(state.own[self][:, None, None])
        return (weights @ state.memory).flatten(0, 1)
