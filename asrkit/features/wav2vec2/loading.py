"""Reading a model on Hugging Face or in a folder, through the transformers package. No code comes with it."""

import json
from typing import Any

import torch

from asrkit.core.errors import AsrkitError
from asrkit.core.weights import with_weights
from asrkit.features.wav2vec2.library import reading
from asrkit.features.wav2vec2.network import Wav2Vec2

_MOST_LAYERS = 200
_FAMILY = ("wav2vec2", "hubert", "wavlm")
_NOT_ARCHITECTURE = ("auto_map", "attn_implementation", "transformers_version")  # the first two can name code
_PARTS = {"convolutions": "feature_extractor", "projection": "feature_projection", "transformer": "encoder"}


def load_encoder(name: str, layers: int | None = None, loader: str = "AutoModel") -> tuple[Wav2Vec2, Any]:
    """Its first `layers`, and the whole model as transformers' class `loader` reads it."""
    with reading(name) as transformers:
        tree = transformers.PreTrainedConfig.get_config_dict(name)[0]
        config = transformers.AutoConfig.for_model(**_architecture(tree, name))
        if (layers or 0) > config.num_hidden_layers:
            raise AsrkitError(f"{name}: has {config.num_hidden_layers} layers, not {layers}.")
        config.num_hidden_layers = layers or config.num_hidden_layers
        model, report = getattr(transformers, loader).from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
        samples = transformers.Wav2Vec2FeatureExtractor.from_pretrained(name)
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")):
        lacks = "was not trained with CTC" if missing[0].startswith("lm_head") else f"lacks the weights {missing[0]}"
        raise AsrkitError(f"{name}: {lacks}.")
    parts = torch.nn.ModuleDict({ours: getattr(model.base_model, theirs) for ours, theirs in _PARTS.items()})
    tree = _architecture(json.loads(model.config.to_json_string(use_diff=False)), name)
    arguments = (tree, samples.sampling_rate, samples.do_normalize, name)
    return with_weights(lambda: Wav2Vec2(*arguments), parts.state_dict(), name), model


def has_ctc_head(name: str) -> bool:
    with reading(name) as transformers:
        classes = transformers.PreTrainedConfig.get_config_dict(name)[0].get("architectures") or ()
    return any(own.endswith("ForCTC") for own in classes)


def _architecture(config: dict[str, Any], source: str) -> dict[str, Any]:
    if (kind := config.get("model_type")) not in _FAMILY or config.get("add_adapter"):
        raise AsrkitError(f"{source}: is of the type {kind}; only {', '.join(_FAMILY)}, with no adapter, can be used.")
    if config.get("num_hidden_layers", 0) > _MOST_LAYERS:
        raise AsrkitError(f"{source}: has more than {_MOST_LAYERS} layers.")
    return {key: value for key, value in config.items() if not key.startswith("_") and key not in _NOT_ARCHITECTURE}
