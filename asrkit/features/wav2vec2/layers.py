"""An encoder's parts. Their weights have the names and order of Hugging Face's, and so load as they are.

The transformers package has them too, but importing it takes longer than all else that a short clip needs.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Literal

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from asrkit.core.config import Count, Probability, Section
from asrkit.core.errors import AsrkitError, nearest
from asrkit.features.wav2vec2.library import reading

_Sizes = Annotated[tuple[Count, ...], msgspec.Meta(min_length=1, max_length=20)]


class Architecture(Section, forbid_unknown_fields=False):
    """The part of a config.json that shapes the encoder."""

    model_type: Literal["wav2vec2", "hubert", "wavlm"]
    conv_dim: _Sizes
    conv_kernel: _Sizes
    conv_stride: _Sizes
    conv_bias: bool
    feat_extract_norm: Literal["group", "layer"]
    feat_extract_activation: str
    num_conv_pos_embeddings: Count
    num_conv_pos_embedding_groups: Count
    hidden_size: Count
    intermediate_size: Count
    num_attention_heads: Count
    num_hidden_layers: Annotated[int, msgspec.Meta(ge=1, le=200)]
    hidden_act: str
    do_stable_layer_norm: bool  # whether layers normalise their input, and not their output
    layer_norm_eps: float
    feat_proj_dropout: Probability
    hidden_dropout: Probability
    attention_dropout: Probability
    activation_dropout: Probability
    layerdrop: Probability
    feat_proj_layer_norm: bool = True
    conv_pos_batch_norm: bool = False
    adapter_attn_dim: Count | None = None
    num_buckets: Count = 320
    max_bucket_distance: Count = 800

    def __post_init__(self) -> None:
        if self.model_type != "hubert":  # the others' configs may hold these keys, and pay them no heed
            self.feat_proj_layer_norm, self.conv_pos_batch_norm = True, False
        if self.model_type == "wavlm" or not self.do_stable_layer_norm:
            self.adapter_attn_dim = None

    def norm(self, size: int | None = None) -> nn.LayerNorm:
        return nn.LayerNorm(size or self.hidden_size, self.layer_norm_eps)


@cache
def _activation(name: str) -> Callable[[Tensor], Tensor]:
    if name == "gelu":  # the usual one
        return functional.gelu
    with reading(name) as transformers:
        known = transformers.activations.ACT2FN
    if name not in known:
        raise AsrkitError(f"The encoder's activation '{name}' is unknown.", nearest(name, known))
    return known[name].forward


def _convolve(frames: Tensor, layer: nn.Conv1d) -> Tensor:
    """(batch, frames, channels) in and out. As an image one row high, that is channels last: the fastest kernels."""
    shape = {"stride": (1, *layer.stride), "padding": (0, int(layer.padding[0])), "groups": layer.groups}
    images = functional.conv2d(frames[:, None].permute(0, 3, 1, 2), layer.weight[:, :, None], layer.bias, **shape)  # type: ignore[call-overload]
    return images[:, :, 0].mT


class Convolution(nn.Module):
    def __init__(self, config: Architecture, index: int) -> None:
        super().__init__()
        inputs, size = (1, *config.conv_dim)[index : index + 2]
        self.conv = nn.Conv1d(inputs, size, config.conv_kernel[index], config.conv_stride[index], bias=config.conv_bias)
        self._over_time = config.feat_extract_norm == "group"
        self.layer_norm = None if self._over_time and index else nn.LayerNorm(size)
        self._activation = _activation(config.feat_extract_activation)

    def forward(self, frames: Tensor) -> Tensor:
        """One clip, (1, frames, channels)."""
        frames, norm = _convolve(frames, self.conv), self.layer_norm
        if norm and self._over_time:
            frames = frames.float().sub_(frames.mean(dim=1))
            scale = norm.weight * (frames.square().mean(dim=1) + norm.eps).rsqrt()
            return self._activation(frames.mul_(scale).add_(norm.bias))
        return self._activation(norm(frames) if norm else frames)


class Projection(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self.layer_norm = config.norm(config.conv_dim[-1]) if config.feat_proj_layer_norm else nn.Identity()
        self.projection = nn.Linear(config.conv_dim[-1], config.hidden_size)
        self.dropout = nn.Dropout(config.feat_proj_dropout)

    def forward(self, frames: Tensor) -> Tensor:
        return self.dropout(self.projection(self.layer_norm(frames)))


class Positions(nn.Module):
    """A wide convolution, which tells each frame what lies around it."""

    def __init__(self, config: Architecture) -> None:
        super().__init__()
        size, width = config.hidden_size, config.num_conv_pos_embeddings
        self.conv = nn.Conv1d(size, size, width, padding=width // 2, groups=config.num_conv_pos_embedding_groups)
        self.batch_norm = nn.BatchNorm1d(size) if config.conv_pos_batch_norm else None
        if not self.batch_norm:
            nn.utils.parametrize.register_parametrization(self.conv, "weight", _LengthAndDirection(), unsafe=True)
        self._activation = _activation(config.feat_extract_activation)

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        clips = (self.batch_norm(frames) if self.batch_norm else frames).split(lengths)
        around = _convolve(nn.utils.rnn.pad_sequence(list(clips), batch_first=True), self.conv)
        return self._activation(torch.cat([own[:length] for own, length in zip(around, lengths)]))


class _LengthAndDirection(nn.Module):
    """Weight normalisation. torch's own would compute on the meta device, which imports its compiler."""

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length / direction.square().flatten(0, 1).sum(dim=0).sqrt())

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return torch.ones(1, 1, weight.shape[2]), weight


class Attention(nn.Module):
    def __init__(self, config: Architecture, is_first: bool) -> None:
        super().__init__()
        size, heads, self._config = config.hidden_size, config.num_attention_heads, config
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(size, size) for _ in range(4))
        if config.model_type == "wavlm":
            self.gru_rel_pos_const = nn.Parameter(torch.ones(1, heads, 1, 1))
            self.gru_rel_pos_linear = nn.Linear(size // heads, 8)
            if is_first:
                self.rel_attn_embed = nn.Embedding(config.num_buckets, heads)

    def forward(self, frames: Tensor, lengths: list[int], distance_scores: Tensor | None) -> Tensor:
        """(frames, size): clips of `lengths`, end to end."""

        def heads(vectors: Tensor) -> tuple[Tensor, ...]:
            return vectors.unflatten(1, (self._config.num_attention_heads, -1)).transpose(0, 1)[None].split(lengths, 2)

        dropout, mixed = self._config.attention_dropout * self.training, []
        projected = (project(frames) for project in (self.q_proj, self.k_proj, self.v_proj))
        for own, queries, keys, values in zip(heads(frames), *map(heads, projected)):
            bias = None if distance_scores is None else self._gated(own, distance_scores)
            mixed.append(functional.scaled_dot_product_attention(queries, keys, values, bias, dropout)[0])
        return self.out_proj(torch.cat([own.transpose(0, 1) for own in mixed]).flatten(1))

    def _gated(self, clip: Tensor, distance_scores: Tensor) -> Tensor:
        """Each frame of `clip`, (1, heads, frames, size), decides how much distance counts for it."""
        first, second = self.gru_rel_pos_linear(clip).unflatten(3, (2, 4)).sum(dim=4).sigmoid().chunk(2, 3)
        frames = clip.shape[2]
        return (first * (second * self.gru_rel_pos_const - 1) + 2) * distance_scores[:, :frames, :frames]

    def distance_scores(self, frames: int) -> Tensor | None:
        """WavLM's, (heads, frames, frames). Near distances have a score each, and far ones share by their logarithm."""
        if self._config.model_type != "wavlm":
            return None
        side, times = self._config.num_buckets // 2, torch.arange(frames, device=self.gru_rel_pos_const.device)
        near, offsets = side // 2, times - times[:, None]
        share = (offsets.abs().clamp(min=near) / near).log() / math.log(self._config.max_bucket_distance / near)
        far = (near + share * (side - near)).long().clamp(max=side - 1)
        return self.rel_attn_embed(offsets.abs().where(offsets.abs() < near, far) + side * (offsets > 0)).permute(
            2, 0, 1
        )


class Layer(nn.Module):
    def __init__(self, config: Architecture, is_first: bool) -> None:
        super().__init__()
        size, wide, self._config = config.hidden_size, config.intermediate_size, config
        self.attention, self.layer_norm = Attention(config, is_first), config.norm()
        self.feed_forward = nn.ModuleDict(
            {"intermediate_dense": nn.Linear(size, wide), "output_dense": nn.Linear(wide, size)}
        )
        self.final_layer_norm, self.dropout = config.norm(), nn.Dropout(config.hidden_dropout)
        self.adapter_layer = nn.Sequential()  # MMS has one for each language
        if narrow := config.adapter_attn_dim:
            parts = (nn.LayerNorm(size), nn.Linear(size, narrow), nn.ReLU(), nn.Linear(narrow, size))
            for name, part in zip(("norm", "linear_1", "activation", "linear_2"), parts):
                self.adapter_layer.add_module(name, part)

    def forward(self, frames: Tensor, lengths: list[int], distance_scores: Tensor | None) -> Tensor:
        if not self._config.do_stable_layer_norm:
            frames = self.layer_norm(frames + self.dropout(self.attention(frames, lengths, distance_scores)))
            return self.final_layer_norm(frames + self._fed_forward(frames))
        frames = frames + self.dropout(self.attention(self.layer_norm(frames), lengths, distance_scores))
        frames = frames + self._fed_forward(self.final_layer_norm(frames))
        return frames + self.adapter_layer(frames) if self.adapter_layer else frames

    def _fed_forward(self, frames: Tensor) -> Tensor:
        widen, narrow = self.feed_forward.values()
        hidden = _activation(self._config.hidden_act)(widen(frames))
        return self.dropout(narrow(functional.dropout(hidden, self._config.activation_dropout, self.training)))


class Transformer(nn.Module):
    def __init__(self, config: Architecture) -> None:
        super().__init__()
        self._config, self._layers = config, [Layer(config, not index) for index in range(config.num_hidden_layers)]
        self.pos_conv_embed, self.layer_norm = Positions(config), config.norm()
        self.layers, self.dropout = nn.ModuleList(self._layers), nn.Dropout(config.hidden_dropout)

    def forward(self, frames: Tensor, lengths: list[int]) -> Tensor:
        """(frames, size) in and out: clips of `lengths`, end to end, so that the layers spend no work on padding."""
        config, frames = self._config, frames + self.pos_conv_embed(frames, lengths)
        frames = self.dropout(frames if config.do_stable_layer_norm else self.layer_norm(frames))
        distance_scores = self._layers[0].attention.distance_scores(max(lengths))
        for layer in self._layers:
            if not (self.training and torch.rand(()) < config.layerdrop):
                frames = layer(frames, lengths, distance_scores)
        return self.layer_norm(frames) if config.do_stable_layer_norm else frames
