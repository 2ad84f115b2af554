"""ESPnet's training configs, as ours. The defaults are those of ESPnet 202511."""

import re
from typing import Any, get_args

from asrkit.core.config import convert
from asrkit.core.errors import AsrkitError
from asrkit.lang.tokens import BLANK, SENTENCE_EDGE
from asrkit.nn.attention import LEGACY_POSITIONS
from asrkit.nn.config import SUBSAMPLERS, Activation
from asrkit.systems.attention.config import AttentionConfig
from asrkit.systems.espnet.options import Options

Tree = dict[str, Any]
# Its inference program's. Only sound that is exactly steady is taken for silence, since it decodes all else.
_DECODE = {
    "beam": 20,
    "ctc_weight": 0.5,
    "lm_weight": 1.0,
    "penalty": 0.0,
    "maskctc_threshold_probability": 0.99,
    "least_dynamic_range_db": 0.01,
}
_CELLS = ("lstm", "gru")
_FOR_SPEED = ("layer_drop_rate", "stochastic_depth_rate", "use_flash_attn", "gradient_checkpoint_layers")
_MODEL_TRAINING = ("ignore_id", "length_normalized_loss", "report_cer", "report_wer", "aux_ctc", "autocast_frontend")


def convert_config(asr: Tree, lm: Tree | None, source: object) -> tuple[AttentionConfig, list[str]]:
    """The config and the token list. Keys at the top level that are not asked for here bear on training alone."""
    options = Options(asr, source)
    options.require(input_size=None, preencoder=None, postencoder=None, use_adapter=False)
    options.require(use_lang_prompt=False, use_nlp_prompt=False, speech_volume_normalize=None)
    tokens = options.take("token_list", [], list[str])
    model = _model(options, tokens)
    tree = {
        "system": "attention",
        "features": _features(options),
        "tokens": {"type": options.choose("token_type", "bpe", ("char", "word", "bpe"))},
        "model": model,
        "decode": _DECODE | ({"ctc_weight": None} if model["ctc_weight"] in (0, 1) else {}),
    }
    if lm is not None:
        lm_options = Options(lm, f"{source}, language model")
        if lm_options.take("token_list", [], list[str]) != tokens:
            raise AsrkitError(f"{source}: its language model has another token_list than its recogniser.")
        tree["neural_lm"] = {"model": _lm(lm_options)}
    return convert(tree, AttentionConfig, f"{source}, converted"), tokens


def _features(options: Options) -> Tree:
    options.choose("frontend", "default", ["default"])
    own = options.section("frontend_conf")
    own.require(center=True, normalized=False, onesided=True, apply_stft=True)
    own.section("frontend_conf").require(use_wpe=False, use_beamformer=False)
    if not (rate := re.fullmatch(r"([1-9][\d.]*) ?([kK]?)", written := own.take("fs", "16000"))):
        raise own.refusal("fs", written)
    hertz, fft_size = round(float(rate[1]) * (1000 if rate[2] else 1)), own.take("n_fft", 512)
    features = {
        "type": "logmel",
        "sample_rate": hertz,
        "fft_size": fft_size,
        "frame_length_ms": 1000 * (own.take("win_length", None, int | None) or fft_size) / hertz,
        "frame_shift_ms": 1000 * own.take("hop_length", 128) / hertz,
        "window": own.choose("window", "hann", ("hann", "hamming", "blackman", "bartlett")),
        "num_mel_bins": own.take("n_mels", 80),
        "low_freq": own.take("fmin", None, float | None) or 0,
        "high_freq": own.take("fmax", None, float | None) or 0,
    }
    features |= {"mel_scale": "htk"} if own.take("htk", False) else {}
    own.close()
    return features


def _model(options: Options, tokens: list[str]) -> Tree:
    masked = options.choose("model", "espnet", ("espnet", "maskctc")) == "maskctc"
    own = options.section("model_conf")
    own.require(transducer_multi_blank_durations=[], lang_token_id=-1)
    # ESPnet looks for these in the list, and else takes its first and last.
    for key, default, place in (
        ("sym_blank", BLANK, 0),
        ("sym_sos", SENTENCE_EDGE, -1),
        ("sym_eos", SENTENCE_EDGE, -1),
    ):
        if (symbol := own.take(key, default)) in tokens and symbol != tokens[place]:
            raise own.refusal(key, f"{symbol}, in the middle of the token list")
    ctc_weight = own.take("ctc_weight", 0.5)
    decoder = options.choose("decoder", None, ["mlm"] if masked else ["transformer", "rnn", None])
    model = {
        "normalisation": _normalisation(options),
        "encoder": _encoder(options),
        "ctc_weight": ctc_weight if decoder else 1,
        "intermediate_weight": own.take("interctc_weight", 0.0),
        "label_smoothing": own.take("lsm_weight", 0.0),
    }
    own.close(
        *_MODEL_TRAINING, "sym_mask", "sym_space", "extract_feats_in_collect_stats", "transducer_multi_blank_sigma"
    )
    if decoder and ctc_weight < 1:
        convert_decoder = _recurrent_decoder if decoder == "rnn" else _transformer_decoder
        model["decoder"] = {"type": decoder} | convert_decoder(options.section("decoder_conf"))
    return model


def _normalisation(options: Options) -> Tree:
    kind = options.choose("normalize", "utterance_mvn", ("global_mvn", "utterance_mvn", None))
    own, over_corpus = options.section("normalize_conf"), kind == "global_mvn"
    means, variances = own.take("norm_means", True), own.take("norm_vars", over_corpus)
    if kind == "utterance_mvn" and variances:
        own.require(eps=1e-20)
    own.close("stats_file", "eps")  # the weights hold the mean and deviation
    over = "corpus" if over_corpus else "utterance"
    return {"over": over, "means": bool(kind and means), "variances": bool(kind and variances)}


def _encoder(options: Options) -> Tree:
    kind = options.choose("encoder", "rnn", ("rnn", "vgg_rnn", "transformer", "conformer"))
    own = options.section("encoder_conf")
    encoder = _recurrent_encoder(own) if kind.endswith("rnn") else _transformer_encoder(own, kind)
    own.close(*_FOR_SPEED, "padding_idx", "positionwise_conv_kernel_size")
    return {"type": kind} | encoder


def _recurrent_encoder(own: Options) -> Tree:
    own.require(in_channel=1)
    return {
        "cell": own.choose("rnn_type", "lstm", _CELLS),
        "bidirectional": own.take("bidirectional", True),
        "projection": own.take("use_projection", True),
        "layers": own.take("num_layers", 4),
        "hidden_size": own.take("hidden_size", 320),
        "size": own.take("output_size", 320),
        "strides": own.take("subsample", [2, 2], list[int] | None) or [],
    }


def _transformer_encoder(own: Options, kind: str) -> Tree:
    own.require(concat_after=False, positionwise_layer_type="linear", qk_norm=False, zero_triu=False, ctc_trim=False)
    encoder = _blocks(own) | {
        "size": own.take("output_size", 256),
        "input": own.choose("input_layer", "conv2d", SUBSAMPLERS),
        "intermediate_layers": own.take("interctc_layer_idx", [], list[int]),
        "self_conditioning": own.take("interctc_use_conditioning", False),
    }
    if kind == "transformer":
        own.require(pos_enc_layer_type="abs_pos")
        return encoder
    kernel = own.take("cnn_module_kernel", 31)
    return encoder | {
        "positions": _positions(own),
        "macaron": own.take("macaron_style", False),
        "kernel": kernel if own.take("use_cnn_module", True) else 0,
        "activation": own.choose("activation_type", "swish", get_args(Activation)),
    }


def _positions(own: Options) -> str:
    relative = "legacy" if own.choose("rel_pos_type", "legacy", ("legacy", "latest")) == "legacy" else "relative"
    names = {"abs_pos": "absolute", "scaled_abs_pos": "scaled", "rel_pos": relative, "legacy_rel_pos": "legacy"}
    positions = names[own.choose("pos_enc_layer_type", "rel_pos", names)]
    fitting = ["selfattn"] if positions in ("absolute", "scaled") else ["rel_selfattn", "legacy_rel_selfattn"]
    own.choose("selfattention_layer_type", "rel_selfattn", fitting)
    if (most := own.take("max_pos_emb_len", LEGACY_POSITIONS)) != LEGACY_POSITIONS and positions == "legacy":
        raise own.refusal("max_pos_emb_len", most)
    return positions


def _blocks(own: Options) -> Tree:
    return {
        "heads": own.take("attention_heads", 4),
        "hidden_size": own.take("linear_units", 2048),
        "layers": own.take("num_blocks", 6),
        "norm_first": own.take("normalize_before", True),
    }


def _transformer_decoder(own: Options) -> Tree:
    own.require(input_layer="embed", use_output_layer=True, concat_after=False, qk_norm=False)
    decoder = _blocks(own)
    own.close(*_FOR_SPEED)
    return decoder


def _recurrent_decoder(own: Options) -> Tree:
    own.require(num_encs=1, replace_sos=False)
    attention = own.section("att_conf")  # its other keys belong to other types of attention
    attention.require(atype="location", num_att=1, num_encs=1)
    decoder = {
        "cell": own.choose("rnn_type", "lstm", _CELLS),
        "layers": own.take("num_layers", 1),
        "hidden_size": own.take("hidden_size", 320),
        "context_residual": own.take("context_residual", False),
        "attention_size": attention.take("adim", 320),
        "location_channels": attention.take("aconv_chans", 10),
        "location_reach": attention.take("aconv_filts", 100),
    }
    own.close("sampling_probability")
    return decoder


def _lm(options: Options) -> Tree:
    options.choose("model", "lm", ["lm"])
    kind, own = options.choose("lm", "seq_rnn", ("seq_rnn", "transformer")), options.section("lm_conf")
    if kind == "seq_rnn":
        cells = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "rnn"}
        cell, size = own.choose("rnn_type", "lstm", [*cells, *map(str.upper, cells)]), own.take("unit", 650)
        lm = {"type": cells[cell.lower()], "embedding_size": size, "layers": own.take("nlayers", 2)}
        lm["size"] = own.take("nhid", None, int | None) or size
    else:
        lm = {
            "type": "transformer",
            "positions": own.choose("pos_enc", None, (None, "sinusoidal")) is not None,
            "embedding_size": own.take("embed_unit", 128),
            "size": own.take("att_unit", 256),
            "heads": own.take("head", 2),
            "hidden_size": own.take("unit", 1024),
            "layers": own.take("layer", 4),
        }
    own.close("tie_weights", "ignore_id")
    return lm
