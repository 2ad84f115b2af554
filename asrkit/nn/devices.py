"""Where networks run, and at which precision."""

import ctypes
import platform
from contextlib import AbstractContextManager
from typing import Any

import torch

from asrkit.core.errors import AsrkitError
from asrkit.core.weights import Network


class Device:
    def __init__(self, name: str = "auto", precision: str = "auto", index: int | None = None) -> None:
        """By default the fastest device, with half precision on a GPU."""
        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        if name == "auto":
            name = next(kind for kind, available in present.items() if available)
        elif not present[name]:
            raise AsrkitError(f"This machine has no {name} device that torch can use.", "Set the device to auto.")
        if precision == "auto":
            wide_range = name == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
            precision = "bfloat16" if wide_range else "float16" if name == "cuda" else "float32"
        self.name, self.dtype = name, getattr(torch, precision)
        self.torch = torch.device(name if index is None else f"{name}:{index}")
        self.stored_dtype = torch.promote_types(self.dtype, torch.float32)  # half precision is only for computing
        if name == "cuda":
            torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every length, which is most of the time
        if name == "cuda" and self.dtype == torch.float32:
            torch.backends.cudnn.allow_tf32 = False  # or convolutions would keep ten bits, and differ from a CPU's

    @classmethod
    def several(cls, name: str, precision: str, count: int) -> list["Device"]:
        if count == 1:
            return [cls(name, precision)]
        if count > (present := torch.cuda.device_count() if name in ("auto", "cuda") else 0):
            raise AsrkitError(f"{count} GPUs are asked for, but {present} can be used.", "Lower --ngpu.")
        return [cls("cuda", precision, index) for index in range(count)]

    def place(self, network: Network) -> Network:
        return network.to(self.torch, self.stored_dtype)

    def autocast(self) -> AbstractContextManager[Any]:
        mixed = self.dtype != self.stored_dtype
        return torch.autocast(self.name, self.dtype if mixed else None, enabled=mixed)

    def loss_scaler(self) -> torch.amp.GradScaler:
        """Small gradients vanish in float16 unless the loss is scaled up."""
        return torch.amp.GradScaler(self.name, enabled=self.dtype == torch.float16)


def keep_freed_memory() -> None:
    """glibc hands a step's tensors back to the system and faults them in again, at a fifth of the step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
