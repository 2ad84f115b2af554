"""Choosing the LM weight (alpha) and word bonus (beta) on dev."""

import logging
from pathlib import Path

from msgspec.structs import replace

from asrkit.core import config as yaml_config
from asrkit.data.directory import DataDir
from asrkit.features.config import FeatureConfig
from asrkit.features.reader import FeatureReader, Speakers
from asrkit.lang.tokens import Tokenizer
from asrkit.scoring.tuning import Grid
from asrkit.systems.base import Training
from asrkit.systems.ctc_config import CtcDecodeConfig
from asrkit.systems.ctc_decoder import Language
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.deepspeech.recognition import DeepSpeechModel

log = logging.getLogger(__name__)


def tune(config: DeepSpeechConfig, training: Training, weights: Path, output: Path) -> None:
    reader = FeatureReader(DataDir.load(training.dev), yaml_config.load(weights / "features.yaml", FeatureConfig))
    language, tokenizer = Language.from_lang(training.lang), Tokenizer.load(weights / "model", config.tokens.type)
    language.save(output / "model")
    decode = CtcDecodeConfig(beam=config.tune.beam, lexicon=config.decode.lexicon, device=config.train.device)
    config = replace(config, features=reader.config, decode=decode)
    model = DeepSpeechModel(config, (weights / "model/weights.safetensors").read_bytes(), tokenizer, language)
    grid = Grid(config.tune.lm_weights, config.tune.penalties)
    settings = [replace(decode, lm_weight=lm_weight, penalty=penalty) for lm_weight, penalty in grid.points]

    def sweep(batch: Speakers, _: list[str]) -> list[list[list[str]]]:
        search, matrices = model.decoder.search, model.audible_posteriors(batch)
        return [[tokenizer.decode(search(matrix, setting, 1)[0][0]) for setting in settings] for matrix in matrices]

    hypotheses = dict(reader.map(sweep, training.jobs))
    tuning = grid.choose(reader.data.transcripts(), hypotheses, training.scorer, output / "tuning")
    log.info("On dev: %s", tuning)
