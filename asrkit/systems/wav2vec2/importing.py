"""A CTC model on Hugging Face or in a folder, as one of ours."""

from pathlib import Path

import safetensors.torch
import torch

from asrkit.features.config import ENCODER_DESCRIPTION, public_name
from asrkit.features.extractor import Extractor
from asrkit.features.wav2vec2.library import reading
from asrkit.features.wav2vec2.loading import load_encoder
from asrkit.lang.config import TokenConfig
from asrkit.lang.tokens import BLANK, SPACE, TOKEN_LIST, UNKNOWN
from asrkit.nn.wav2vec2_ctc import Wav2Vec2Ctc
from asrkit.systems.neural.config import USUAL_LM_WEIGHT, CtcDecodeConfig
from asrkit.systems.store import WEIGHTS, StoredModel
from asrkit.systems.wav2vec2.config import ModelConfig, Wav2Vec2Config, waveform

_NEVER = -1e4  # the bias of a token that the model lacks


def pretrained_ctc(name: str) -> tuple[Wav2Vec2Ctc, list[str]]:
    """The network and its tokens, with the blank first and under our names."""
    encoder, model = load_encoder(name, loader="AutoModelForCTC")
    with reading(name) as transformers:
        theirs = transformers.Wav2Vec2CTCTokenizer.from_pretrained(name)
    renamed = {theirs.unk_token: UNKNOWN, theirs.word_delimiter_token: SPACE, theirs.pad_token: BLANK}
    head = model.lm_head.state_dict()
    rows = {renamed.get(token, token): row for token, row in theirs.get_vocab().items() if row < len(head["bias"])}
    tokens = list(dict.fromkeys([BLANK, UNKNOWN, *sorted(rows, key=rows.__getitem__)]))
    order, lacking = [rows.get(token, 0) for token in tokens], torch.tensor([token not in rows for token in tokens])
    network = Wav2Vec2Ctc(encoder, Extractor(waveform(encoder.rate)).dim, len(tokens))
    network.output.load_state_dict({"weight": head["weight"][order], "bias": head["bias"][order] + _NEVER * lacking})
    return network, tokens


def convert_pretrained(name: str) -> StoredModel:
    """Nothing has tuned its LM weight and word bonus, so they are the usual ones."""
    network, tokens = pretrained_ctc(name)
    config = Wav2Vec2Config(
        system="wav2vec2",
        features=waveform(network.encoder.rate),
        tokens=TokenConfig("char"),
        model=ModelConfig(public_name(name), fine_tune=False),
        decode=CtcDecodeConfig(lm_weight=USUAL_LM_WEIGHT, penalty=0.0),
    )
    files = {
        TOKEN_LIST: "".join(f"{token}\n" for token in tokens).encode(),
        ENCODER_DESCRIPTION: network.encoder.description(),
        WEIGHTS: safetensors.torch.save({key: value.contiguous() for key, value in network.state_dict().items()}),
    }
    return StoredModel.held(Path(name), config, files, public_name(name))
