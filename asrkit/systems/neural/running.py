"""Running a trained network over batches of utterances."""

import copy
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np
import safetensors.torch
import torch

from asrkit.core.errors import AsrkitError
from asrkit.features.batching import batches_by_length
from asrkit.features.normalisation import Normalise
from asrkit.nn.devices import Device
from asrkit.systems.neural.config import RunningConfig
from asrkit.training.examples import Batch

Network = TypeVar("Network", bound=torch.nn.Module)
Result = TypeVar("Result")
_MOST_BATCH_FRAMES = 32_000  # with padding, so that a batch of long utterances fits in memory


class _Uninitialised(torch.overrides.TorchFunctionMode):
    """Drawing weights on the meta device would import torch's compiler, which takes a second."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__module__", None) == "torch.nn.init":
            return kwargs["tensor"]
        return function(*args, **kwargs or {})


def with_weights(make: Callable[[], Network], weights: bytes, source: object) -> Network:
    """The network that `make` builds. Nothing is allocated for it, so a config cannot ask for more than is stored."""
    with torch.device("meta"), _Uninitialised():
        network = make()
    try:
        wanted = network.state_dict()
        stored = safetensors.torch.load(weights)
        network.load_state_dict({k: v.to(wanted.get(k, v).dtype) for k, v in stored.items()}, assign=True)
    except (RuntimeError, safetensors.SafetensorError) as error:
        detail = str(error).splitlines()[-1].strip()[:200]
        raise AsrkitError(f"{source}: its weights do not fit its config and token list. {detail}") from None
    return network.eval()


class Runner(Generic[Network]):
    """A copy of the network on each device. A thread has one to itself, since it uses every core or a whole GPU."""

    def __init__(self, network: Network, normalise: Normalise, config: RunningConfig) -> None:
        self._normalise = normalise
        self._free = queue.SimpleQueue[tuple[Network, Device]]()
        for index, device in enumerate(Device.several(config.device, config.precision, config.gpus)):
            self._free.put((device.place(copy.deepcopy(network) if index else network), device))

    def map(
        self, work: Callable[[Network, Batch, list[int]], Sequence[Result]], raws: Sequence[np.ndarray], size: int
    ) -> dict[int, Result]:
        """By index, the result for each of `raws` that has frames. `work` gets a batch of about one length."""
        results: dict[int, Result] = {}
        for indices in batches_by_length([len(raw) for raw in raws], size, _MOST_BATCH_FRAMES):
            batch = Batch.of((), [self._normalise(raws[index]) for index in indices])
            with self._borrowed() as (network, device):
                results |= zip(indices, work(network, batch.to(device.torch, device.stored_dtype), indices))
        return results

    @contextmanager
    def _borrowed(self) -> Iterator[tuple[Network, Device]]:
        network, device = self._free.get()
        try:
            with torch.inference_mode(), device.autocast():
                yield network, device
        finally:
            self._free.put((network, device))
