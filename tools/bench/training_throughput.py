"""Time an epoch of DeepSpeech training beside the method of deepspeech.pytorch's tutorial.

    python tools/bench/training_throughput.py CONFIG TRAIN_FEATURES LANG

The baseline is our own statement of that method, with the config's sizes and our batches: a sox process and
a spectrum for each item, convolution masks built in a loop, and packed bidirectional `nn.LSTM` layers. It
runs with and without loader processes, and the faster counts.
Neither side splices words. Needs sox, and an idle machine.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from asrkit.core.jobs import Jobs
from asrkit.data import audio
from asrkit.nn.convolutions import MaskedConvolution
from asrkit.nn.ctc import ctc_loss
from asrkit.scoring.scorer import Scorer
from asrkit.systems.base import Training
from asrkit.systems.deepspeech.config import DeepSpeechConfig
from asrkit.systems.deepspeech.task import make_task
from asrkit.systems.neural.fitting import make_trainer
from asrkit.systems.neural.steps import NeuralSteps
from asrkit.systems.neural.token_task import TokenTask
from asrkit.systems.registry import load_config
from asrkit.training.examples import Batch, Examples
from asrkit.training.loop import Trainer


class SoxItems(torch.utils.data.Dataset):
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def __getitem__(self, utterance: str) -> tuple[list[str], np.ndarray]:
        reader, config, effects = self.examples.reader, self.examples.config, []
        for effect, limits in (("speed", config.speed), ("tempo", config.tempo), ("gain", config.gain_db)):
            effects += [effect, f"{np.random.uniform(*limits):.3f}"] if limits else []
        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            subprocess.run(["sox", "-V0", reader.data.tables["wav.scp"][utterance], file.name, *effects], check=True)
            sound = audio.read_file(file.name)
        features = self.examples.normalise(reader.frontend(sound.mono(), sound.rate))
        return self.examples.transcripts[utterance], features


class PackedNetwork(nn.Module):
    def __init__(self, config: DeepSpeechConfig, bins: int, tokens: int) -> None:
        super().__init__()
        model, hidden = config.model, config.model.hidden_size
        channels = [1, *(convolution.channels for convolution in model.convolutions)]
        self.blocks = [MaskedConvolution(*arguments) for arguments in zip(channels, model.convolutions)]
        for block in self.blocks:
            bins = int(block.output_size(torch.tensor(bins), axis=0))
        sizes = [channels[-1] * bins] + [hidden] * (model.layers - 1)
        self.convolutions = nn.ModuleList(self.blocks)
        self.lstms = nn.ModuleList(nn.LSTM(size, hidden, bidirectional=True) for size in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in sizes)
        self.output, self.dropout = nn.Linear(hidden, tokens, bias=False), nn.Dropout(model.dropout)

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        values = features.transpose(1, 2)[:, None]
        for block in self.blocks:
            lengths = block.output_size(lengths, axis=1)
            for layer in (block.convolution, block.norm, nn.Hardtanh(0, 20)):
                values = layer(values)
                padding = torch.zeros(values.shape, dtype=torch.bool)
                for row, length in enumerate(lengths):
                    padding[row, :, :, int(length) :] = True
                values = values.masked_fill(padding, 0)
        values = values.flatten(1, 2).permute(2, 0, 1).contiguous()
        for lstm, norm in zip(self.lstms, self.norms):
            both, _ = pad_packed_sequence(
                lstm(pack_padded_sequence(self.dropout(values), lengths, enforce_sorted=False))[0]
            )
            summed = both.unflatten(2, (2, -1)).sum(dim=2)
            values = norm(summed.flatten(0, 1)).view_as(summed)
        return self.output(self.dropout(values)).log_softmax(dim=2), lengths


def baseline_epoch(config: DeepSpeechConfig, trainer: Trainer, task: TokenTask, workers: int) -> float:
    examples = cast(Examples, trainer.train)
    network = PackedNetwork(config, examples.reader.frontend.dim, len(task.tokenizer.tokens))
    optimizer = torch.optim.AdamW(network.parameters(), config.train.learning_rate)
    batches = trainer.batches(0)
    loader = torch.utils.data.DataLoader(
        SoxItems(examples), batch_sampler=batches, num_workers=workers, collate_fn=lambda items: Batch.of(*zip(*items))
    )
    started = time.perf_counter()
    for transcripts, features, lengths, _ in loader:
        optimizer.zero_grad()
        outputs, output_lengths = network(features, lengths)
        ctc_loss(outputs, output_lengths, [task.tokenizer.encode(words) for words in transcripts]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), config.train.clip_norm)
        optimizer.step()
    return time.perf_counter() - started


def main(config_path: Path, train: Path, lang: Path) -> None:
    config = cast(DeepSpeechConfig, load_config(config_path, ["train.device=cpu", "augment.splice_probability=0"]))
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        steps = NeuralSteps(config, Training(train, train, lang, work, Scorer(), Jobs()), config.model)
        trainer, task, features = make_trainer(make_task, steps, work)
        next(trainer.train_epoch())  # loads the kernels
        trainer.progress.epoch.steps, started = 0, time.perf_counter()
        for _ in trainer.train_epoch():
            pass
        ours = time.perf_counter() - started
    speech = sum(trainer.train.frames.values()) * features.frame_shift_ms / 1000
    print("| method | seconds an epoch | seconds of speech a second | against asrkit |\n|---|--:|--:|--:|")
    print(f"| asrkit | {ours:.1f} | {speech / ours:.0f} | |", flush=True)
    for workers in (0, 2):
        theirs = baseline_epoch(config, trainer, cast(TokenTask, task), workers)
        print(f"| baseline, {workers} loader processes | {theirs:.1f} | {speech / theirs:.0f} | {theirs / ours:.1f}x |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 4 else sys.exit(__doc__)
