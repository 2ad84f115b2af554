"""Running an encoder for its features."""

import threading
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch

from asrkit.core.weights import with_weights
from asrkit.features.batching import batches_by_length, check_length
from asrkit.features.wav2vec2.network import Wav2Vec2

_BATCH_FRAMES = 600  # enough to keep the cores busy


class FrozenEncoder:
    """Runs a `Wav2Vec2` for features, on CUDA if it may. One thread at a time does, since it uses every core."""

    def __init__(self, network: Wav2Vec2, device: str) -> None:
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        if self.device == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # so that features are those of a CPU
        self.network, self._lock = network.to(self.device).eval(), threading.Lock()

    @classmethod
    def stored(cls, description: bytes, weights: bytes, device: str) -> "FrozenEncoder":
        return cls(with_weights(lambda: Wav2Vec2.described(description), weights, "The encoder"), device)

    def weights(self) -> bytes:
        return safetensors.torch.save({name: own.cpu().contiguous() for name, own in self.network.state_dict().items()})

    def __call__(self, clips: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Digital silence gives no frames, since standardising it would make noise."""
        sizes = [len(clip) * bool(len(clip) and np.ptp(clip)) for clip in clips]
        frames = self.network.output_lengths(torch.tensor(sizes, dtype=torch.long)).tolist()
        check_length(max(frames, default=0), self.network.stride / self.network.rate)
        results = [np.zeros((0, self.network.size), np.float32)] * len(clips)
        for batch in batches_by_length(frames, len(clips), _BATCH_FRAMES):
            with self._lock, torch.inference_mode():
                outputs = self.network([torch.tensor(clips[index], device=self.device) for index in batch])
            for index, matrix in zip(batch, outputs):
                results[index] = matrix.cpu().numpy().copy()
        return results
