"""ESPnet's names for weights, and ours. Each rule is applied in turn."""

import re
from collections.abc import Callable

from torch import Tensor

from asrkit.nn.config import JointConfig

Weights = dict[str, Tensor]
Rules = list[tuple[str, str | Callable[[re.Match[str]], str]]]

_UNUSED = re.compile(r"(frontend|normalize|specaug|criterion_\w+)\.|.*\.pe$")
_ATTENTION_BLOCKS: Rules = [
    (r"\.self_attn\.", ".attention.inner."),
    (r"\.src_attn\.", ".source_attention.inner."),
    (r"\.linear_q\.", ".query."),
    (r"\.linear_k\.", ".key."),
    (r"\.linear_v\.", ".value."),
    (r"\.linear_out\.", ".output."),
    (r"\.linear_pos\.", ".position."),
    (r"\.pos_bias_u", ".content_bias"),
    (r"\.pos_bias_v", ".position_bias"),
    (r"\.feed_forward\.", ".feed_forward.inner."),
    (r"\.feed_forward_macaron\.", ".macaron.inner."),
    (r"\.conv_module\.", ".convolution.inner."),
    (r"\.(w_1|pointwise_conv1)\.", ".widen."),
    (r"\.(w_2|pointwise_conv2)\.", ".narrow."),
    (r"\.depthwise_conv\.", ".depthwise."),
    (r"(\.decoders\.\d+)\.norm2\.", r"\1.source_attention.norm."),
    (r"\.(norm1|norm_mha)\.", ".attention.norm."),
    (r"\.(norm2|norm3|norm_ff)\.", ".feed_forward.norm."),
    (r"\.norm_ff_macaron\.", ".macaron.norm."),
    (r"\.norm_conv\.", ".convolution.norm."),
    (r"\.(norm_final|after_norm)\.", ".norm."),
    (r"\.(encoders|decoders)\.", ".blocks."),
]
_RECOGNISER: Rules = [
    *_ATTENTION_BLOCKS,
    (r"^ctc\.ctc_lo\.", "ctc."),
    (r"^encoder\.conditioning_layer\.", "conditioning."),
    (r"^encoder\.embed\..*alpha$", "encoder.position_scale"),
    (r"^encoder\.embed\.conv\.(\d)", lambda found: f"encoder.input.convolutions.{int(found[1]) // 2}"),
    (r"^encoder\.embed\.out(\.0)?\.", "encoder.input.output."),
    (r"^encoder\.embed\.", "encoder.input."),
    (r"\.enc\.0\.conv(\d)_(\d)", lambda found: f".vgg.convolutions.{2 * int(found[1]) + int(found[2]) - 3}"),
    (r"\.enc\.\d\.(?:bi)?rnn(\d+)\.(\w+)_l0", r".layers.\1.forwards.\2_l0"),
    (r"\.enc\.\d\.nbrnn\.(\w+)_l(\d+)", r".layers.\2.forwards.\1_l0"),
    (r"\.forwards\.(\w+)_reverse$", r".backwards.\1"),
    (r"\.enc\.\d\.bt(\d+)\.", r".layers.\1.projection."),
    (r"^decoder\.embed(\.0)?\.", "decoder.embedding."),
    (r"^decoder\.output_layer\.", "decoder.output."),
    (r"^decoder\.decoder\.", "decoder.cells."),
    (r"\.att_list\.0\.", ".source_attention."),
    (r"\.mlp_enc\.", ".key."),
    (r"\.mlp_dec\.", ".query."),
    (r"\.mlp_att\.", ".location."),
    (r"\.loc_conv\.", ".filters."),
    (r"\.gvec\.", ".energy."),
]
_LM: Rules = [
    *_ATTENTION_BLOCKS,
    (r"^lm\.(embed|encoder)\.weight$", "embedding.weight"),
    (r"^lm\.encoder\.embed\.", "input."),
    (r"^lm\.decoder\.", "output."),
    (r"^lm\.(encoder\.)?", ""),
]


def of_recogniser(weights: Weights, config: JointConfig) -> Weights:
    last_projection = (r"\.enc\.\d\.l_last\.", f".layers.{config.encoder.layers - 1}.projection.")
    renamed = _renamed(weights, [*_RECOGNISER, last_projection])
    for name, value in renamed.items():
        if name.endswith(("widen.weight", "narrow.weight")):  # convolutions one frame wide are linear layers
            renamed[name] = value.flatten(1)
        elif name.endswith("depthwise.weight"):
            renamed[name] = value.unsqueeze(2)
        elif name.endswith("filters.weight"):
            renamed[name] = value.flatten(2)
    absent = {0: "ctc.", 1: "decoder."}.get(config.ctc_weight)  # type: ignore[call-overload]
    return {name: value for name, value in renamed.items() if not (absent and name.startswith(absent))}


def of_lm(weights: Weights) -> Weights:
    return _renamed(weights, _LM)


def _renamed(weights: Weights, rules: Rules) -> Weights:
    def rename(name: str) -> str:
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        return name

    # Copied, since tied weights share their memory, which safetensors refuses.
    return {rename(name): value.clone().contiguous() for name, value in weights.items() if not _UNUSED.match(name)}
