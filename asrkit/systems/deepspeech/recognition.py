"""Loading the trained network."""

from functools import partial
from pathlib import Path
from typing import cast

from asrkit.features.frontend import make_frontend
from asrkit.features.normalisation import standardise
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.neural.ctc_model import CtcModel
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import stored_network
from asrkit.systems.store import StoredModel


def load_model(stored: StoredModel, lang: Path | None) -> CtcModel:
    config = cast(DeepSpeechConfig, stored.config)
    tokenizer, normalise = stored.tokenizer(), partial(standardise, kind=config.model.normalisation)
    make = partial(DeepSpeech, config.model, make_frontend(config.features).dim, len(tokenizer.tokens))
    network = stored_network(stored, make)
    return CtcModel(config, network, normalise, tokenizer, Language.of(stored, lang))
