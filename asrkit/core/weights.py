"""Giving a network its stored weights. The only module of `core` that imports torch."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import safetensors.torch
import torch

from asrkit.core.errors import AsrkitError

Network = TypeVar("Network", bound=torch.nn.Module)


class _Uninitialised(torch.overrides.TorchFunctionMode):
    """Drawing weights on the meta device would import torch's compiler, which takes a second."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return function(*args, **kwargs or {})


def with_weights(make: Callable[[], Network], weights: bytes | Mapping[str, torch.Tensor], source: object) -> Network:
    """The network that `make` builds. Nothing is allocated for it, so a config cannot ask for more than is stored."""
    with torch.device("meta"), _Uninitialised():
        network = make()
    try:
        wanted = network.state_dict()
        stored = safetensors.torch.load(weights) if isinstance(weights, bytes) else weights
        network.load_state_dict({k: v.to(wanted.get(k, v).dtype) for k, v in stored.items()}, assign=True)
    except (RuntimeError, safetensors.SafetensorError) as error:
        detail = str(error).splitlines()[-1].strip()[:200]
        raise AsrkitError(f"{source}: its weights do not fit its config and token list. {detail}") from None
    return network.eval()
