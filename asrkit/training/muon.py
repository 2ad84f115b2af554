"""Muon (Jordan et al., 2024): momentum, made orthogonal, for weight matrices; AdamW for the rest.

torch has one, but it works in bfloat16, which most CPUs only emulate.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_LEAST_SIDE = 32  # thinner weights, such as depthwise filters, are left to AdamW
_ADAMW_RMS = 0.2  # updates are scaled to AdamW's usual size, so that both share a learning rate
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5


class Muon(torch.optim.AdamW):
    def __init__(self, network: nn.Module, rate: float, momenta: tuple[float, float], decay: float) -> None:
        tables = {layer.weight for layer in network.modules() if isinstance(layer, nn.Embedding)}
        matrices, others = list[Tensor](), list[Tensor]()
        for weight in network.parameters():
            is_matrix = weight.ndim > 1 and min(weight.flatten(1).shape) >= _LEAST_SIDE and weight not in tables
            (matrices if is_matrix else others).append(weight)
        super().__init__([{"params": others}, {"params": matrices}], rate, momenta, weight_decay=decay, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        by_shape: dict[tuple[int, ...], list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                if not (state := self.state[weight]):
                    state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}  # AdamW wants a step
                update = weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                update = update.T if len(update) > update.shape[1] else update
                by_shape[update.shape].append((weight, update))
                weight.grad = None  # so that AdamW passes it over
        for (rows, columns), pairs in by_shape.items():
            for (weight, _), update in zip(pairs, orthogonalised(torch.stack([update for _, update in pairs]))):
                change = (update if len(weight) == rows else update.T).reshape(weight.shape)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(change, alpha=group["lr"] * _ADAMW_RMS * math.sqrt(columns))
        return super().step(closure)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Wide (count, rows, columns), with every singular value brought near one by Newton-Schulz iterations."""
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
