"""Loading the network."""

from pathlib import Path

import numpy as np

from asrkit.features.config import ENCODER_DESCRIPTION
from asrkit.features.extractor import Extractor
from asrkit.features.wav2vec2.network import Wav2Vec2
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.wav2vec2_ctc import Wav2Vec2Ctc
from asrkit.systems.neural.ctc_model import CtcModel
from asrkit.systems.neural.language import Language
from asrkit.systems.neural.running import stored_network
from asrkit.systems.store import StoredModel


def load_model(stored: StoredModel, lang: Path | None) -> CtcModel:
    config, language = stored.config, Language.of(stored, lang)
    tokenizer = _in_case_of(language.words[2:], stored.tokenizer())
    description, width = stored.read(ENCODER_DESCRIPTION), Extractor(config.features).dim
    network = stored_network(stored, lambda: Wav2Vec2Ctc(Wav2Vec2.described(description), width, len(tokenizer.tokens)))
    return CtcModel(config, network, np.copy, tokenizer, language)


def _in_case_of(words: list[str], tokenizer: Tokenizer) -> Tokenizer:
    """A pretrained model's letters may all be of the other case than the lexicon's."""
    letters = [token for token in tokenizer.tokens if len(token) == 1]
    for is_own, is_theirs, change in ((str.isupper, str.islower, str.lower), (str.islower, str.isupper, str.upper)):
        if is_own("".join(letters)) and 2 * sum(map(is_theirs, words)) > len(words):
            tokens = [change(token) if token in letters else token for token in tokenizer.tokens]
            return Tokenizer(tokenizer.kind, tokens, tokenizer.sentencepiece)
    return tokenizer
