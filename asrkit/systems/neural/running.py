"""Running a trained network over batches of utterances."""

import copy
import queue
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from asrkit.core.weights import Network, with_weights
from asrkit.features import normalisation
from asrkit.features.batching import batches_by_length
from asrkit.features.normalisation import Normalise, Normaliser
from asrkit.nn.devices import Device
from asrkit.nn.padding import unpadded
from asrkit.systems.base import Internals
from asrkit.systems.neural.config import RunningConfig
from asrkit.systems.store import WEIGHTS, StoredModel
from asrkit.training.examples import Batch

Result = TypeVar("Result")
_MOST_BATCH_FRAMES = 32_000  # with padding, so that a batch of long utterances fits in memory


def stored_network(stored: StoredModel, make: Callable[[], Network], name: str = WEIGHTS) -> Network:
    return with_weights(make, stored.read(name), stored.path)


def stored_normaliser(stored: StoredModel) -> Normaliser:
    config: Any = stored.config
    return Normaliser.load(config.model.normalisation, stored.read(normalisation.FILE))


class Runner(Generic[Network]):
    """A copy of the network on each device. A thread has one to itself, since it uses every core or a whole GPU."""

    def __init__(self, network: Network, normalise: Normalise, config: RunningConfig) -> None:
        self._normalise = normalise
        self._free = queue.SimpleQueue[tuple[Network, Device]]()
        for index, device in enumerate(Device.several(config.device, config.precision, config.gpus)):
            self._free.put((device.place(copy.deepcopy(network) if index else network), device))

    def map(
        self,
        work: Callable[[Network, Batch, list[int]], Sequence[Result]],
        raws: Sequence[np.ndarray],
        size: int,
        empty: Result,
    ) -> list[Result]:
        """A result for each of `raws`: `empty` if it has no frames. `work` gets a batch of about one length."""
        results = [empty] * len(raws)
        for indices in batches_by_length([len(raw) for raw in raws], size, _MOST_BATCH_FRAMES):
            batch = Batch.of((), [self._normalise(raws[index]) for index in indices])
            with self._borrowed() as (network, device):
                for index, result in zip(indices, work(network, batch.to(device.torch, device.stored_dtype), indices)):
                    results[index] = result
        return results

    def matrices(
        self,
        run: Callable[[Network, Tensor, Tensor], tuple[Tensor, Tensor]],
        raws: Sequence[np.ndarray],
        size: int,
        width: int,
    ) -> list[np.ndarray]:
        """Each utterance's (frames, width) of the (batch, frames, width) and lengths that `run` gives."""

        def work(network: Network, batch: Batch, _: list[int]) -> list[np.ndarray]:
            return unpadded(*run(network, batch.features, batch.lengths))

        return self.map(work, raws, size, np.zeros((0, width), np.float32))

    def encoder_output(
        self, run: Callable[[Network, Tensor, Tensor], tuple[Tensor, Tensor]], raw: np.ndarray
    ) -> Internals:
        return Internals(self.matrices(run, [raw], 1, 0)[0] if len(raw) else None, {})

    @contextmanager
    def _borrowed(self) -> Iterator[tuple[Network, Device]]:
        network, device = self._free.get()
        try:
            with torch.inference_mode(), device.autocast():
                yield network, device
        finally:
            self._free.put((network, device))
