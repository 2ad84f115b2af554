"""Training the network."""

import logging
import shutil
from collections import Counter
from pathlib import Path

import safetensors.torch
import torch

from asrkit.core.config import to_yaml
from asrkit.core.errors import AsrkitError, some
from asrkit.core.text import write_lines
from asrkit.data.directory import DataDir
from asrkit.features.config import FeatureConfig
from asrkit.features.reader import FeatureReader
from asrkit.lang.tokens import Tokenizer
from asrkit.nn.ctc import ctc_loss, min_ctc_frames
from asrkit.nn.deepspeech import DeepSpeech
from asrkit.search.ctc import greedy
from asrkit.systems.base import Training
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.store import StoredModel
from asrkit.training import reporting
from asrkit.training.checkpoints import save_weights
from asrkit.training.config import AugmentConfig, LoopConfig
from asrkit.training.examples import Batch, Examples
from asrkit.training.loop import Trainer

log = logging.getLogger(__name__)
MOST_TOO_SHORT = 0.2  # the share of training utterances that may be too short for their labels


class CtcTask:
    def __init__(self, network: DeepSpeech, tokenizer: Tokenizer) -> None:
        self.network: torch.nn.Module = network
        self.tokenizer = tokenizer

    def loss(self, batch: Batch) -> torch.Tensor:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        return ctc_loss(log_posteriors, lengths, [self.tokenizer.encode(words) for words in batch.transcripts])

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]]]:
        log_posteriors, lengths = self.network(batch.features, batch.lengths)
        loss = ctc_loss(log_posteriors, lengths, [self.tokenizer.encode(words) for words in batch.transcripts])
        matrices = log_posteriors.transpose(0, 1).cpu().numpy()
        paths = (greedy(matrix[:length])[0] for matrix, length in zip(matrices, lengths.tolist()))
        return loss.item(), [self.tokenizer.decode(tokens) for tokens in paths]


def make_trainer(config: DeepSpeechConfig, training: Training, checkpoints: Path, reports: Path) -> Trainer:
    train = FeatureReader(DataDir.load(training.train), config.features)
    dev = FeatureReader(DataDir.load(training.dev), train.config)
    tokenizer = Tokenizer.load(training.lang, config.tokens.type)
    torch.manual_seed(config.train.seed)
    network = DeepSpeech(config.model, train.extractor.dim, len(tokenizer.tokens))
    for data in (train.data, dev.data):
        _warn_of_unknown_tokens(data, tokenizer)
    task, usable = CtcTask(network, tokenizer), _usable(train, tokenizer, network, config.train, reports)
    train_examples = Examples(
        train, usable, config.model.normalisation, config.augment, config.train.seed, training.word_times
    )
    dev_examples = Examples(dev, dev.frame_counts(), config.model.normalisation, AugmentConfig(), 0)
    return Trainer(config.train, task, train_examples, dev_examples, training.scorer, checkpoints, training.jobs)


def fit(
    config: DeepSpeechConfig,
    training: Training,
    initial: StoredModel | None,
    checkpoints: Path,
    output: Path,
    reports: Path,
) -> None:
    torch.set_num_threads(min(training.jobs.count, torch.get_num_threads()))
    trainer = make_trainer(config, training, checkpoints, reports)
    features, tokenizer = trainer.train.reader.config, Tokenizer.load(training.lang, config.tokens.type)
    if initial:
        _start_from(initial, trainer.network, features, tokenizer)
    size = sum(parameter.numel() for parameter in trainer.network.parameters())
    log.info("Training %.2f million parameters on %s; metrics go to %s", size / 1e6, trainer.device.name, checkpoints)
    save_weights(output / "model/weights.safetensors", trainer.run())
    tokenizer.save(output / "model")
    (output / "features.yaml").write_text(to_yaml(features))
    reports.mkdir(exist_ok=True)
    for name in (reporting.METRICS, reporting.CURVE):
        shutil.copyfile(checkpoints / name, reports / name)


def _warn_of_unknown_tokens(data: DataDir, tokenizer: Tokenizer) -> None:
    unknown = Counter(piece for words in data.transcripts().values() for piece in tokenizer.unknown_pieces(words))
    if unknown:
        listed = some([f"'{piece}' ({count})" for piece, count in unknown.most_common()], 20)
        log.warning(
            "%s: %d tokens are not in the token list, and count as <unk>: %s", data.path, unknown.total(), listed
        )


def _usable(
    reader: FeatureReader, tokenizer: Tokenizer, network: DeepSpeech, config: LoopConfig, reports: Path
) -> dict[str, int]:
    """The lengths of the utterances to train on. The others are counted, and listed in `reports`."""
    frames, transcripts = reader.frame_counts(), reader.data.transcripts()
    outputs = dict(zip(frames, network.output_lengths(torch.tensor(list(frames.values()))).tolist()))
    seconds = {utterance: count * reader.extractor.frame_seconds for utterance, count in frames.items()}
    too_short = [u for u in frames if outputs[u] < max(min_ctc_frames(tokenizer.encode(transcripts[u])), 1)]
    left_out = {
        "too short for their labels": too_short,
        "shorter than train.min_seconds": [u for u in frames if seconds[u] < config.min_seconds],
        "longer than train.max_seconds": [u for u in frames if seconds[u] > config.max_seconds],
    }
    reasons = {utterance: reason for reason, utterances in left_out.items() for utterance in utterances}
    for reason, utterances in left_out.items():
        if utterances:
            log.warning("%d training utterances are left out, being %s: %s", len(utterances), reason, some(utterances))
    if len(too_short) > MOST_TOO_SHORT * len(frames) or len(reasons) == len(frames):
        raise AsrkitError(
            f"{reader.data.path}: {len(reasons)} of {len(frames)} utterances cannot be trained on.",
            "Use smaller time strides or longer tokens, or widen train.min_seconds and train.max_seconds.",
        )
    if reasons:
        write_lines(reports / "left_out", (f"{utterance} {reason}" for utterance, reason in sorted(reasons.items())))
    return {utterance: count for utterance, count in frames.items() if utterance not in reasons}


def _start_from(initial: StoredModel, network: torch.nn.Module, features: FeatureConfig, tokenizer: Tokenizer) -> None:
    """Take the weights of `initial`. Tokens that it lacks keep their fresh output weights."""
    remedy = "Fine-tune with the features and model sections of its model.yaml."
    if initial.config.system != "deepspeech" or initial.config.features != features:
        raise AsrkitError(f"train.init: {initial.path} is of another system or has other features.", remedy)
    old, new = safetensors.torch.load(initial.read("weights.safetensors")), network.state_dict()
    old_ids = Tokenizer.load(initial.root, initial.config.tokens.type).ids
    shared = [token for token in tokenizer.tokens if token in old_ids]
    old_output, old["output.weight"] = old["output.weight"], new["output.weight"].cpu().clone()
    shapes = [{name: value.shape for name, value in weights.items()} for weights in (old, new)]
    if differing := sorted({name for name, _ in shapes[0].items() ^ shapes[1].items()}):
        raise AsrkitError(
            f"train.init: {initial.path} has another network: it differs in {some(differing, 3)}.", remedy
        )
    old["output.weight"][[tokenizer.ids[token] for token in shared]] = old_output[[old_ids[token] for token in shared]]
    network.load_state_dict(old)
    log.info("Starting from %s, which has %d of the %d tokens", initial.path, len(shared), len(tokenizer.tokens))
