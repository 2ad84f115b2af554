"""What the training loop needs of DeepSpeech 2."""

from functools import partial

from asrkit.features.normalisation import standardise
from asrkit.features.reader import FeatureReader
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.systems.base import Training
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.neural.token_task import TokenTask, tokenizer_for


def make_task(config: DeepSpeechConfig, train: FeatureReader, training: Training) -> TokenTask:
    tokenizer = tokenizer_for(config, training)
    network = DeepSpeech(config.model, train.frontend.dim, len(tokenizer.tokens))
    return TokenTask(network, tokenizer, partial(standardise, kind=config.model.normalisation))
