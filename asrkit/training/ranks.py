"""Data-parallel training under torchrun.

Every batch is dealt out among the ranks, so steps, schedules and checkpoints are those of a single process, and a run
may resume on another number of them. The task's loss is not the network's `forward`, which DistributedDataParallel
would need, so gradients are summed here.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import NamedTuple, TypeVar

import torch
from torch import distributed

Item = TypeVar("Item")

_PATIENCE = timedelta(days=30)  # the other ranks wait while the first trains a GMM, say


class _Dismissed(Exception):
    """Takes a rank that is not the first out of the step, before it would write anything."""


class Ranks(NamedTuple):
    rank: int = 0
    size: int = 1

    @classmethod
    def present(cls) -> "Ranks":
        joined = distributed.is_available() and distributed.is_initialized()
        return cls(distributed.get_rank(), distributed.get_world_size()) if joined else cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    @contextmanager
    def training(self) -> Iterator[None]:
        """A block that all ranks run. The first calls the others in, and goes on alone after it."""
        if self.leads and self.size > 1:
            _call(True)
        yield
        if not self.leads:
            raise _Dismissed

    def sum(self, values: Sequence[float]) -> list[float]:
        totals = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            distributed.all_reduce(totals)
        return totals.tolist()

    def merge_step(self, network: torch.nn.Module, loss: float) -> float:
        """Sum the gradients and `loss` over the ranks, and average what batch norm has seen."""
        if self.size == 1:
            return loss
        weights = [weight for weight in network.parameters() if weight.requires_grad]
        loss, *used = self.sum([loss, *(weight.grad is not None for weight in weights)])
        # A dropped layer has no gradient, and must not get one of zero: the optimiser would still move it.
        tensors = []
        for weight in (weight for weight, ranks in zip(weights, used) if ranks):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            tensors.append(weight.grad)
        tensors += [own.div_(self.size) for name, own in network.named_buffers() if "running_" in name]
        flat = torch.cat([own.reshape(-1) for own in tensors])
        distributed.all_reduce(flat)
        for own, total in zip(tensors, flat.split([own.numel() for own in tensors])):
            own.copy_(total.view(own.shape))
        return loss


ALONE = Ranks()


def run_together(command: Callable[[], None]) -> None:
    """The first rank runs `command`. The others run it when called in, by when all its earlier steps are up to date."""
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    if Ranks.present().leads:
        command()
        _call(False)
    else:
        logging.getLogger("asrkit").setLevel(logging.ERROR)
        while _call():
            with suppress(_Dismissed):
                command()
    distributed.destroy_process_group()


def _call(wanted: bool = False) -> bool:
    """Whether the first rank wants the others for one more network."""
    flag = torch.tensor([int(wanted)])
    distributed.broadcast(flag, 0)
    return bool(flag)
