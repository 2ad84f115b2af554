"""Encoders of the wav2vec 2.0 family (Baevski et al., 2020), through the transformers package."""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from asrkit.core.errors import AsrkitError
from asrkit.features.batching import batches_by_length, check_length

_BATCH_FRAMES = 600  # enough to keep the cores busy, and little enough to need little padding
_MOST_LAYERS = 200
_FAMILY = ("wav2vec2", "hubert", "wavlm")
_NOT_ARCHITECTURE = ("auto_map", "attn_implementation", "transformers_version")  # the first two can name code


class Wav2Vec2(nn.Module):
    """Padding never reaches a clip: the convolutions, which normalise over time, take one clip at a time."""

    def __init__(self, model: Any, rate: int, standardises: bool) -> None:
        super().__init__()
        self._config, self.rate, self._standardises = model.config, rate, standardises
        self.convolutions, self.projection = model.feature_extractor, model.feature_projection
        self.transformer = model.encoder
        self.convolutions._freeze_parameters()
        self.size, self.stride = model.config.hidden_size, math.prod(model.config.conv_stride)

    @classmethod
    def pretrained(cls, name: str, layers: int | None = None) -> "Wav2Vec2":
        """The first `layers` of a model on Hugging Face or in a folder."""
        encoder = load_pretrained(name, "AutoModel")[0]
        if (layers or 0) > (present := len(encoder.transformer.layers)):
            raise AsrkitError(f"{name}: has {present} layers, not {layers}.")
        encoder.transformer.layers = encoder.transformer.layers[:layers]
        encoder._config.num_hidden_layers = layers or present
        return encoder

    @classmethod
    def described(cls, description: bytes) -> Callable[[], "Wav2Vec2"]:
        """A function that builds it, with fresh weights."""
        transformers, tree = _transformers(), json.loads(description)
        config = transformers.AutoConfig.for_model(**_architecture(tree["config"], "The model's encoder"))
        architecture = transformers.MODEL_MAPPING[type(config)]  # imported now, since building may be on no device
        return lambda: cls(architecture(config), tree["rate"], tree["standardises"])

    def description(self) -> bytes:
        config = _architecture(json.loads(self._config.to_json_string(use_diff=False)), "The encoder")
        return json.dumps({"config": config, "rate": self.rate, "standardises": self._standardises}, indent=1).encode()

    def digest(self) -> str:
        hashes = (hashlib.sha256(weights.cpu().contiguous().numpy().data) for weights in self.state_dict().values())
        return hashlib.sha256(b"".join(sorted(own.digest() for own in hashes))).hexdigest()[:16]

    def freeze(self, layers: int) -> None:
        """Keep the lowest `layers` as they are, and all that is below them."""
        for module in (self.projection, self.transformer) if layers else ():
            module.requires_grad_(False)
        self.transformer.layers[layers:].requires_grad_(True)

    def output_lengths(self, samples: Tensor) -> Tensor:
        for kernel, stride in zip(self._config.conv_kernel, self._config.conv_stride):
            samples = (samples - kernel) // stride + 1
        return samples.clamp(min=0)

    def forward(self, clips: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Clips that each fill a frame at least, to (batch, frames, size) and their lengths."""
        if self._standardises:
            clips = [(clip - clip.mean()) / (clip.var(correction=0) + 1e-7).sqrt() for clip in clips]
        convolved = [self.convolutions(clip[None])[0].T for clip in clips]
        projected = self.projection(nn.utils.rnn.pad_sequence(convolved, batch_first=True))
        frames = projected[0] if isinstance(projected, tuple) else projected
        lengths = torch.tensor([len(own) for own in convolved], device=frames.device)
        mask = torch.arange(frames.shape[1], device=frames.device) < lengths[:, None]
        return self.transformer(frames, attention_mask=mask)[0], lengths


def load_pretrained(name: str, loader: str) -> tuple[Wav2Vec2, Any]:
    """The encoder, and the whole model as transformers' class `loader` reads it. No code comes with it."""
    transformers = _transformers()
    with reading(name):
        tree = transformers.PreTrainedConfig.get_config_dict(name)[0]
        config = transformers.AutoConfig.for_model(**_architecture(tree, name))
        model, report = getattr(transformers, loader).from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
        samples = transformers.Wav2Vec2FeatureExtractor.from_pretrained(name)
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")):
        lacks = "was not trained with CTC" if missing[0].startswith("lm_head") else f"lacks the weights {missing[0]}"
        raise AsrkitError(f"{name}: {lacks}.")
    return Wav2Vec2(model.base_model, samples.sampling_rate, samples.do_normalize).eval(), model


def has_ctc_head(name: str) -> bool:
    with reading(name) as transformers:
        classes = transformers.PreTrainedConfig.get_config_dict(name)[0].get("architectures") or ()
    return any(own.endswith("ForCTC") for own in classes)


@contextmanager
def reading(name: str) -> Iterator[Any]:
    """transformers, whose failures to read the model `name` become our errors."""
    try:
        yield _transformers()
    except (OSError, ValueError, TypeError) as error:
        remedy = "Give a name on Hugging Face, such as facebook/wav2vec2-base-960h, or a folder that holds a model."
        raise AsrkitError(f"{name}: cannot be loaded: {str(error).splitlines()[0]}", remedy) from None


def _architecture(config: dict[str, Any], source: str) -> dict[str, Any]:
    if (kind := config.get("model_type")) not in _FAMILY or config.get("add_adapter"):
        raise AsrkitError(f"{source}: is of the type {kind}; only {', '.join(_FAMILY)}, with no adapter, can be used.")
    if config.get("num_hidden_layers", 0) > _MOST_LAYERS:
        raise AsrkitError(f"{source}: has more than {_MOST_LAYERS} layers.")
    return {key: value for key, value in config.items() if not key.startswith("_") and key not in _NOT_ARCHITECTURE}


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise AsrkitError(
            "Pretrained encoders need the transformers package.",
            "In the checkout, run tools/setup.sh --pretrained, or pip install '.[pretrained]'.",
        ) from None
    transformers.logging.set_verbosity_error()  # it would list every weight of a head that we do not use
    transformers.logging.disable_progress_bar()
    return transformers


class FrozenEncoder:
    """Runs a `Wav2Vec2` for features, on CUDA if it may. One thread at a time does, since it uses every core."""

    def __init__(self, network: Wav2Vec2, device: str) -> None:
        self.device = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
        if self.device == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # so that features are those of a CPU
        self.network, self._lock = network.to(self.device).eval(), threading.Lock()

    @classmethod
    def stored(cls, description: bytes, weights: bytes, device: str) -> "FrozenEncoder":
        build = Wav2Vec2.described(description)
        with torch.device("meta"):
            network = build()
        network.load_state_dict(safetensors.torch.load(weights), assign=True)
        return cls(network, device)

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
                outputs, _ = self.network([torch.tensor(clips[index], device=self.device) for index in batch])
            for index, matrix in zip(batch, outputs.cpu().numpy()):
                results[index] = matrix[: frames[index]].copy()
        return results
