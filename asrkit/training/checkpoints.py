"""Checkpoints: safetensors files, each written whole or not at all."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch

from asrkit.core.errors import AsrkitError
from asrkit.core.files import replacing

Weights = dict[str, torch.Tensor]


class EpochRecord(msgspec.Struct):
    """A line of metrics.jsonl. Losses are an utterance's mean; error rates are in percent."""

    epoch: int
    train_loss: float | None
    dev_loss: float | None
    dev_wer: float | None
    dev_cer: float | None
    learning_rate: float
    clipped_steps: int
    skipped_steps: int  # for a loss or gradient that was not finite
    seconds: float


class EpochTotals(msgspec.Struct):
    steps: int = 0
    utterances: int = 0
    loss: float = 0.0
    clipped: int = 0
    skipped: int = 0
    seconds: float = 0.0


class Progress(msgspec.Struct):
    """How far training has come."""

    history: list[EpochRecord] = []
    epoch: EpochTotals = msgspec.field(default_factory=EpochTotals)  # of the one under way
    skipped_in_a_row: int = 0
    loss_scaler: dict[str, Any] = {}


class Checkpoints:
    """The last state of training, and the weights after some epochs."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._last = directory / "last.safetensors"

    def save(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer, progress: Progress) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        save_weights(self._last, tensors, {"progress": msgspec.json.encode(progress).decode()})

    def progress(self) -> Progress | None:
        if not self._last.is_file():
            return None
        try:
            with safetensors.safe_open(self._last, "pt") as file:
                return msgspec.json.decode(file.metadata()["progress"], type=Progress)
        except safetensors.SafetensorError as error:
            raise AsrkitError(f"{self._last}: is damaged: {error}.", "Delete its folder to start again.") from None

    def restore(self, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        parts: dict[str, Weights] = {}
        for key, value in safetensors.torch.load_file(self._last).items():
            owner, _, name = key.partition("/")
            parts.setdefault(owner, {})[name] = value.clone()
        network.load_state_dict(parts.pop("network"))
        state = {int(index): values for index, values in parts.items()}
        optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})

    def save_epoch(self, epoch: int, network: torch.nn.Module) -> None:
        save_weights(self._epoch(epoch), network.state_dict())

    def keep_epochs(self, epochs: Collection[int]) -> None:
        for path in set(self.directory.glob("epoch_*.safetensors")).difference(map(self._epoch, epochs)):
            path.unlink()

    def average(self, epochs: Sequence[int]) -> Weights:
        totals: Weights = {}
        for epoch in sorted(epochs):
            weights = safetensors.torch.load_file(self._epoch(epoch))
            totals = {name: totals.get(name, 0) + value.double() for name, value in weights.items()}
        return {name: (total / len(epochs)).to(weights[name].dtype) for name, total in totals.items()}

    def _epoch(self, epoch: int) -> Path:
        return self.directory / f"epoch_{epoch}.safetensors"


def save_weights(path: Path, weights: Weights, metadata: dict[str, str] | None = None) -> None:
    # Copied, since cuDNN keeps a recurrent layer's weights in one block, which safetensors refuses.
    separate = {name: value.detach().to("cpu", copy=True).contiguous() for name, value in weights.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(separate, metadata))
