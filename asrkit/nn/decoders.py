"""Networks that predict tokens: attention decoders and language models.

Each takes tokens (hypotheses, length) and a `State`, and gives logits (hypotheses, length, tokens). A whole
sentence may come at once, as in training, or one token a call, as in a search.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn

from asrkit.nn.attention import LocationAttention, SelfAttention, SourceAttention, sinusoids
from asrkit.nn.blocks import FeedForward, LinearInput, Residual, layer_norm
from asrkit.nn.config import DecoderConfig, LmNetwork
from asrkit.nn.padding import CELLS
from asrkit.nn.state import State


class DecoderBlock(nn.Module):
    def __init__(self, size: int, config: DecoderConfig | LmNetwork) -> None:
        super().__init__()
        listens = isinstance(config, DecoderConfig)
        norm_first = not isinstance(config, DecoderConfig) or config.norm_first
        residual = partial(Residual, size=size, dropout=config.dropout, norm_first=norm_first)
        self.attention = residual(SelfAttention(size, config.heads))
        self.source_attention = residual(SourceAttention(size, config.heads)) if listens else None
        self.feed_forward = residual(FeedForward(size, config.hidden_size))

    def forward(self, vectors: Tensor, mask: Tensor | None, state: State, remember: bool) -> Tensor:
        vectors = self.attention(vectors, mask, state if remember else None)
        if self.source_attention:
            vectors = self.source_attention(vectors, state)
        return self.feed_forward(vectors)


class TransformerDecoder(nn.Module):
    def __init__(self, config: DecoderConfig, size: int, tokens: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(tokens, size), nn.Dropout(config.dropout)
        nn.init.normal_(self.embedding.weight, std=size**-0.5)  # so that, once scaled, they do not drown positions
        self.blocks = nn.ModuleList(DecoderBlock(size, config) for _ in range(config.layers))
        self.norm, self.output = layer_norm(size, config.norm_first), nn.Linear(size, tokens)

    def forward(self, tokens: Tensor, state: State, visible: Tensor | None = None) -> Tensor:
        """A token sees those before it. Given `visible` (hypotheses, length), it sees all those, as in a masked LM."""
        causal = visible is None
        mask = _causal_mask(tokens) if visible is None else visible[:, None, None]
        vectors = self.dropout(_with_positions(self.embedding(tokens), state.position))
        state.position += tokens.shape[1] * causal
        for block in self.blocks:
            vectors = block(vectors, mask, state, causal)
        return self.output(self.norm(vectors))


class RecurrentDecoder(nn.Module):
    def __init__(self, config: DecoderConfig, memory_size: int, tokens: int) -> None:
        super().__init__()
        size, cell = config.hidden_size, nn.LSTMCell if config.cell == "lstm" else nn.GRUCell
        self.context_residual = config.context_residual
        self.embedding, self.dropout = nn.Embedding(tokens, size), nn.Dropout(config.dropout)
        location = (config.attention_size, config.location_channels, config.location_reach)
        self.source_attention = LocationAttention(memory_size, size, *location)
        self.cells = nn.ModuleList(cell(size + memory_size * (index == 0), size) for index in range(config.layers))
        self.output = nn.Linear(size + memory_size * config.context_residual, tokens)

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        embedded = self.dropout(self.embedding(tokens))
        return self.output(torch.stack([self._step(column, state) for column in embedded.unbind(1)], dim=1))

    def _step(self, embedded: Tensor, state: State) -> Tensor:
        own, zeros = state.own, torch.zeros_like(embedded)
        context = self.source_attention(own.get(self.cells[0], zeros), state)
        vectors = torch.cat([embedded, context], dim=1)
        for cell in self.cells:
            if isinstance(cell, nn.LSTMCell):
                own[cell], own[cell, "inner"] = cell(vectors, (own.get(cell, zeros), own.get((cell, "inner"), zeros)))
            else:
                own[cell] = cell(vectors, own.get(cell, zeros))
            vectors = self.dropout(own[cell])
        return torch.cat([vectors, context], dim=1) if self.context_residual else vectors


class TransformerLm(nn.Module):
    def __init__(self, config: LmNetwork, tokens: int) -> None:
        super().__init__()
        self.positions = config.positions
        self.embedding, self.dropout = nn.Embedding(tokens, config.embedding_size), nn.Dropout(config.dropout)
        self.input = LinearInput(config.embedding_size, config.size, rectify=True)
        nn.init.constant_(self.input[1].weight, config.size**-0.5 if config.positions else 1)  # type: ignore[arg-type]
        self.blocks = nn.ModuleList(DecoderBlock(config.size, config) for _ in range(config.layers))
        self.norm, self.output = layer_norm(config.size), nn.Linear(config.size, tokens)

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        vectors = self.input(self.embedding(tokens))
        vectors = self.dropout(_with_positions(vectors, state.position) if self.positions else vectors)
        state.position += tokens.shape[1]
        mask = state.extended(self, tokens != 0, axis=1)[:, None, None]  # ESPnet's never looks at a blank
        if (causal := _causal_mask(tokens)) is not None:
            mask = mask & causal
        for block in self.blocks:
            vectors = block(vectors, mask, state, True)
        return self.output(self.norm(vectors))


class RecurrentLm(nn.Module):
    def __init__(self, config: LmNetwork, tokens: int) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(tokens, config.embedding_size), nn.Dropout(config.dropout)
        between = config.dropout if config.layers > 1 else 0
        self.rnn = CELLS[config.type](config.embedding_size, config.size, config.layers, dropout=between)
        self.output = nn.Linear(config.size, tokens)

    def forward(self, tokens: Tensor, state: State) -> Tensor:
        parts = tuple(part.transpose(0, 1).contiguous() for part in state.own.values())
        before = parts if len(parts) > 1 else parts[0] if parts else None
        outputs, after = self.rnn(self.dropout(self.embedding(tokens.T)), before)
        parts = after if isinstance(after, tuple) else (after,)
        state.own = {index: part.transpose(0, 1) for index, part in enumerate(parts)}
        return self.output(self.dropout(outputs.transpose(0, 1)))


def make_lm(config: LmNetwork, tokens: int) -> nn.Module:
    return TransformerLm(config, tokens) if config.type == "transformer" else RecurrentLm(config, tokens)


def _with_positions(vectors: Tensor, first: int) -> Tensor:
    return vectors * math.sqrt(vectors.shape[2]) + sinusoids(first + torch.arange(vectors.shape[1]), vectors)


def _causal_mask(tokens: Tensor) -> Tensor | None:
    """Several tokens come only in a first call, and a lone one sees all that came before."""
    length = tokens.shape[1]
    return torch.ones(length, length, dtype=torch.bool, device=tokens.device).tril() if length > 1 else None
