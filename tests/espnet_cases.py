"""Small ESPnet models of every architecture, with seeded weights, so that no weights need be kept.

Run as a script in an environment with espnet, this writes ESPnet's own names, shapes and hypotheses for them to
systems/stored/espnet.json. The tests rebuild the same zips from that file.
"""

import io
import json
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import soundfile
import torch
import yaml

REFERENCE = Path(__file__).parent / "systems/stored/espnet.json"
_RECORDINGS = sorted((Path(__file__).parents[1] / "egs/an4/sample/wav/an4test_clstk").glob("*/*.wav"))
CLIPS = [soundfile.read(path, length, dtype="float32")[0] for path, length in zip(_RECORDINGS, (14000, 5100, 9300))]

_ENDS = ("<blank>", "<unk>"), ("<sos/eos>",)
TOKENS = {
    "char": [*_ENDS[0], "<space>", *"ABCDEFGHIJKLMNOP\u3000", *_ENDS[1]],
    "word": [*_ENDS[0], "yes", "no", "on", "off", "null", "1", "1.5", *"abcdefghijk", *_ENDS[1]],
    "bpe": [*_ENDS[0], "\u2581", *(f"\u2581{letter}" for letter in "ABCDEFG"), *"ABCDEFGHIJ", *_ENDS[1]],
}
_FRONTEND = {"fs": "16k", "n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 20}
_BLOCKS = {"attention_heads": 2, "linear_units": 24, "num_blocks": 2}
_RECURRENT = {"num_layers": 3, "hidden_size": 12, "output_size": 16}
_LOCATION = {"hidden_size": 14, "att_conf": {"adim": 10, "aconv_chans": 3, "aconv_filts": 5}}
_LSTM_LM = {"lm": "seq_rnn", "lm_conf": {"unit": 12, "nlayers": 2, "tie_weights": True}}
_TRANSFORMER_LM = {"embed_unit": 8, "att_unit": 16, "head": 2, "unit": 20, "layer": 2}


def _model(encoder, decoder="transformer", encoder_conf=None, decoder_conf=None, **more):
    encoder_conf = (_RECURRENT if "rnn" in encoder else _BLOCKS | {"output_size": 16}) | (encoder_conf or {})
    decoder_conf = (_LOCATION if decoder == "rnn" else _BLOCKS) | (decoder_conf or {})
    config = {"token_type": "char", "frontend_conf": _FRONTEND, "encoder": encoder, "decoder": decoder} | more
    return config | {
        "encoder_conf": encoder_conf,
        "decoder_conf": decoder_conf,
        "token_list": TOKENS[config["token_type"]],
    }


_SEARCHES = [{"ctc_weight": 0.3}, {"ctc_weight": 0.6, "penalty": 1.2, "beam_size": 15}]
_ALL_SEARCHES = [
    *_SEARCHES,
    {"ctc_weight": 0.0},
    {"ctc_weight": 1.0},
    {"ctc_weight": 0.4, "maxlenratio": 0.3},
    {"ctc_weight": 0.2, "maxlenratio": -5.0, "minlenratio": -3.0},
    {"ctc_weight": 0.5, "minlenratio": 0.5},
]
_MASK_SEARCHES = [
    {"maskctc_threshold_probability": threshold, "maskctc_n_iterations": passes}
    for threshold, passes in ((0.99, 10), (0.6, 2), (0.8, 0), (0.99, 3), (0.0, 1))
]
_LATEST = {"rel_pos_type": "latest", "macaron_style": True, "cnn_module_kernel": 7}
_ABSOLUTE = {"selfattention_layer_type": "selfattn", "pos_enc_layer_type": "abs_pos"}
_GLOBAL = {"normalize": "global_mvn", "normalize_conf": {"stats_file": "exp/stats.npz"}}

# name: the recogniser's config, the language model's, and the options of each search
CASES = {
    "conformer": (_model("conformer", encoder_conf=_LATEST, **_GLOBAL), None, _ALL_SEARCHES),
    "legacy conformer": (_model("conformer", token_type="bpe"), _LSTM_LM, _ALL_SEARCHES),
    "self-conditioned conformer": (
        _model(
            "conformer",
            encoder_conf=_ABSOLUTE
            | {"interctc_layer_idx": [1], "interctc_use_conditioning": True, "input_layer": "conv2d6"},
            model_conf={"interctc_weight": 0.3},
            frontend_conf={"n_fft": 400, "n_mels": 23, "htk": True, "fmin": 80, "fmax": 7600, "window": "hamming"},
        ),
        {"lm": "seq_rnn", "lm_conf": {"unit": 8, "nhid": 10, "nlayers": 1, "rnn_type": "gru"}},
        _SEARCHES,
    ),
    "post-norm conformer": (
        _model(
            "conformer",
            encoder_conf=_ABSOLUTE
            | {"pos_enc_layer_type": "scaled_abs_pos", "normalize_before": False, "use_cnn_module": False}
            | {"activation_type": "tanh", "input_layer": "conv2d2"},
            decoder_conf={"normalize_before": False},
            normalize_conf={"norm_vars": True},
        ),
        None,
        _SEARCHES,
    ),
    "transformer": (
        _model("transformer", token_type="word", normalize=None),
        {"lm": "transformer", "lm_conf": _TRANSFORMER_LM},
        _ALL_SEARCHES,
    ),
    "linear transformer": (
        _model("transformer", encoder_conf={"input_layer": "linear"}, frontend_conf=_FRONTEND | {"hop_length": 400}),
        {"lm": "transformer", "lm_conf": _TRANSFORMER_LM | {"pos_enc": "sinusoidal"}},
        _SEARCHES,
    ),
    "CTC alone": (
        _model("transformer", encoder_conf={"input_layer": "conv2d8"}, model_conf={"ctc_weight": 1.0}),
        None,
        [{"ctc_weight": 1.0}],
    ),
    "attention alone": (_model("transformer", "rnn", model_conf={"ctc_weight": 0.0}), None, [{"ctc_weight": 0.0}]),
    "rnn": (_model("rnn", "rnn"), _LSTM_LM, _ALL_SEARCHES),
    "gru": (
        _model(
            "rnn",
            "rnn",
            {"rnn_type": "gru", "bidirectional": False, "subsample": [3, 1, 2]},
            {"rnn_type": "gru", "num_layers": 2, "context_residual": True},
        ),
        None,
        _SEARCHES,
    ),
    "vgg": (_model("vgg_rnn", "rnn", decoder_conf={"num_layers": 2}, **_GLOBAL), None, _SEARCHES),
    "unprojected vgg": (_model("vgg_rnn", encoder_conf={"use_projection": False}), None, _SEARCHES),
    "maskctc": (_model("conformer", "mlm", _LATEST, model="maskctc"), None, _MASK_SEARCHES),
}
USUAL_SEARCH = {"beam_size": 4, "lm_weight": 0.4, "nbest": 3}


def seeded_weights(shapes):
    """Sized so that outputs are neither flat nor saturated."""

    def weight(name, shape):
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        if name.endswith(("running_var", "normalize.std")):
            return 1 + np.abs(noise) * (4 if "normalize" in name else 1)
        if len(shape) < 2:
            return {"weight": 1, "alpha": 1, "mean": -8}.get(name.rpartition(".")[2], 0) + 0.2 * noise
        is_output = name.startswith(("ctc.", "decoder.output"))
        return noise * (3 if is_output else 1.3) / np.sqrt(np.prod(shape[1:]))

    return {name: torch.tensor(weight(name, shape), dtype=torch.float32) for name, shape in shapes.items()}


def write_zip(path, name, shapes, changes=None):
    """As espnet2.bin.pack lays it out."""
    asr, lm, _ = CASES[name]
    meta = {"files": {}, "yaml_files": {}}
    with zipfile.ZipFile(path, "w") as bundle:
        parts = [("asr", "asr_model_file", asr | (changes or {}))]
        for part, key, config in parts + ([("lm", "lm_file", lm | {"token_list": asr["token_list"]})] if lm else []):
            weights, content = _tied(seeded_weights(shapes[part]), config), io.BytesIO()
            torch.save(weights, content)
            meta["files"][key], meta["yaml_files"][f"{part}_train_config"] = f"exp/{part}.pth", f"exp/{part}.yaml"
            bundle.writestr(f"exp/{part}.pth", content.getvalue())
            bundle.writestr(f"exp/{part}.yaml", yaml.safe_dump(config))
        bundle.writestr("meta.yaml", yaml.safe_dump(meta))
    return path


def _tied(weights, config):
    tied = config.get("lm_conf", {}).get("tie_weights")
    return weights | ({"lm.decoder.weight": weights["lm.encoder.weight"]} if tied else {})


def _ask_espnet(name, folder):
    from espnet2.bin import asr_inference, asr_inference_maskctc
    from espnet2.tasks.asr import ASRTask
    from espnet2.tasks.lm import LMTask

    asr, lm, searches = CASES[name]
    np.savez(folder / "stats.npz", count=1, sum=np.zeros(20), sum_square=np.ones(20))
    if asr.get("normalize") == "global_mvn":
        asr = asr | {"normalize_conf": {"stats_file": str(folder / "stats.npz")}}
    shapes, files = {}, {}
    for part, key, task, config in (("asr", "asr_model_file", ASRTask, asr), ("lm", "lm_file", LMTask, lm)):
        if config:
            arguments = task.get_parser().parse_args([])
            vars(arguments).update(config, token_list=asr["token_list"], required=[])
            stored = task.build_model(arguments).state_dict()
            shapes[part] = {k: list(v.shape) for k, v in stored.items() if not k.endswith("melmat")}
            files[key], files[f"{part}_train_config"] = str(folder / f"{part}.pth"), str(folder / f"{part}.yaml")
            torch.save(stored | _tied(seeded_weights(shapes[part]), config), files[key])
            Path(files[f"{part}_train_config"]).write_text(yaml.safe_dump(vars(arguments)))
    results = []
    for options in searches:
        if asr.get("model") == "maskctc":
            recognise = asr_inference_maskctc.Speech2Text(**files, **options)
        else:
            recognise = asr_inference.Speech2Text(**files, **USUAL_SEARCH | options)
        outputs = [output[0] if isinstance(output, tuple) else output for output in map(recognise, CLIPS)]
        results.append([[(ids, round(float(found.score), 4)) for _, _, ids, found in own] for own in outputs])
    return {"shapes": shapes, "results": results}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = (
            f"{json.dumps(name)}: {json.dumps(_ask_espnet(name, Path(scratch)), separators=(',', ':'))}"
            for name in CASES
        )
        REFERENCE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
