"""The training loop that every neural model shares."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch

from asrkit.core.errors import AsrkitError
from asrkit.core.jobs import Jobs
from asrkit.nn.devices import Device, keep_freed_memory
from asrkit.scoring.scorer import Counts, Scorer
from asrkit.training import reporting
from asrkit.training.checkpoints import Checkpoints, EpochRecord, EpochTotals, Progress, Weights
from asrkit.training.config import LoopConfig
from asrkit.training.examples import Batch, bucketed
from asrkit.training.optimisation import learning_rate, make_optimizer
from asrkit.training.ranks import ALONE, Ranks

log = logging.getLogger(__name__)
MOST_SKIPPED_IN_A_ROW = 25
_STEPS_LOADED_AT_ONCE = 8


class Task(Protocol):
    """What a model family gives the loop."""

    network: torch.nn.Module

    def loss(self, batch: Batch) -> torch.Tensor:
        """Summed over the batch."""

    def evaluate(self, batch: Batch) -> tuple[float, list[list[str]] | None]:
        """The summed loss, and the words that a quick search finds. A language model finds none."""


class Source(Protocol):
    """Utterances or sentences, by id."""

    frames: dict[str, int]  # their lengths
    transcripts: dict[str, list[str]]
    reads_audio: bool  # otherwise loading is many short calls, which threads would only queue for

    def load(self, utterances: Sequence[str], epoch: int) -> Batch: ...


class Evaluation(NamedTuple):
    loss: float
    wer: float | None = None
    cer: float | None = None


class Trainer:
    """Stopped at any moment, a new Trainer on the same `directory` goes on to the same weights on a CPU."""

    def __init__(
        self,
        config: LoopConfig,
        task: Task,
        train: Source,
        dev: Source,
        scorer: Scorer,
        directory: Path,
        jobs: Jobs,
    ) -> None:
        self.config, self.task, self.train, self.dev, self.scorer = config, task, train, dev, scorer
        self.jobs, self.ranks = jobs.here(), Ranks.present()
        keep_freed_memory()
        self.device = Device(config.device, config.precision)
        self.network = task.network.to(self.device.torch)
        self.optimizer = make_optimizer(self.network, config)
        self.loss_scaler = self.device.loss_scaler()
        self.checkpoints = Checkpoints(directory)
        self.progress = Progress()
        self.steps_per_epoch = -(-len(self.batches(0)) // config.accumulate)
        self._references = scorer.references(dev.transcripts)

    def run(self) -> Weights:
        """Train, and return the weights that dev prefers."""
        with self.ranks.training():
            self._resume()
            self._train()
        reporting.write_metrics(self.checkpoints.directory, self.progress.history)
        reporting.draw_curve(self.checkpoints.directory, self.progress.history)
        return self._choose_weights()

    def _train(self) -> None:
        history, has_board = self.progress.history, self.config.tensorboard and self.ranks.leads
        board = reporting.TensorBoard(self.checkpoints.directory, len(history) + 1) if has_board else None
        with reporting.progress_bar(self.ranks.leads) as bar:
            done = len(history) * self.steps_per_epoch + self.progress.epoch.steps
            line = bar.add_task("training", total=self.config.epochs * self.steps_per_epoch, completed=done)
            while len(history) < self.config.epochs and not self._out_of_patience():
                for _ in self.train_epoch():
                    bar.update(line, advance=1, description=f"epoch {len(history) + 1}/{self.config.epochs}")
                self._close_epoch()
                if board:
                    board.add(history[-1])

    def batches(self, epoch: int) -> list[list[str]]:
        return bucketed(self.train.frames, self.config.batch_size, np.random.default_rng([self.config.seed, epoch]))

    def train_epoch(self) -> Iterator[None]:
        """The rest of the present epoch, yielding after each step."""
        config, totals, epoch = self.config, self.progress.epoch, len(self.progress.history)
        batches = self.batches(epoch)
        steps = [batches[at : at + config.accumulate] for at in range(0, len(batches), config.accumulate)]
        saved = last = time.monotonic()
        self.network.train()
        remaining = steps[totals.steps :]
        for whole, loaded in zip(remaining, self._loaded(remaining, epoch)):
            step = epoch * self.steps_per_epoch + totals.steps
            torch.manual_seed(int(np.random.SeedSequence([config.seed, step, self.ranks.rank]).generate_state(1)[0]))
            for group in self.optimizer.param_groups:
                group["lr"] = learning_rate(config, step, self.steps_per_epoch)
            self._step(loaded, sum(map(len, whole)), totals)
            now = time.monotonic()
            totals.steps, totals.seconds, last = totals.steps + 1, totals.seconds + now - last, now
            if now - saved >= config.checkpoint_seconds and self.ranks.leads:
                self._save()
                saved = now
            yield

    def evaluate(self, ranks: Ranks = ALONE) -> Evaluation:
        self.network.eval()
        hypotheses: dict[str, list[str]] = {}
        loss = 0.0
        for utterances in ranks.share(bucketed(self.dev.frames, 2 * self.config.batch_size)):
            with torch.inference_mode(), self.device.autocast():
                batch_loss, words = self.task.evaluate(self.dev.load(utterances, 0).to(self.device.torch))
            loss += batch_loss
            hypotheses |= dict(zip(utterances, words or ()))
        loss, decoded, *counts = ranks.sum([loss, len(hypotheses), *self._errors(hypotheses)])
        rates = [100 * errors / max(length, 1) for errors, length in (counts[:2], counts[2:])] if decoded else []
        return Evaluation(loss / len(self.dev.frames), *rates)

    def _errors(self, hypotheses: dict[str, list[str]]) -> Iterator[int]:
        """The errors and the reference's length, in words and then in characters."""
        references = {key: words for key, words in self._references.items() if key in hypotheses}
        filtered = self.scorer.hypotheses(hypotheses) if references else {}
        for metric in ("wer", "cer"):
            total = Counts.total(self.scorer.count(references, filtered, metric))
            yield from (total.errors, total.length)

    def _loaded(self, steps: Sequence[Sequence[Sequence[str]]], epoch: int) -> Iterator[list[Batch]]:
        def load(batches: Sequence[Sequence[str]]) -> list[Batch]:
            return [self.train.load(own, epoch) for own in map(self.ranks.share, batches) if own]

        if self.device.name != "cpu":
            yield from self.jobs.map(load, steps)
            return
        if not self.train.reads_audio:
            yield from map(load, steps)
            return
        # Loading while the network runs would stall its threads, so the two take turns.
        for at in range(0, len(steps), _STEPS_LOADED_AT_ONCE):
            yield from list(self.jobs.map(load, steps[at : at + _STEPS_LOADED_AT_ONCE]))

    def _step(self, batches: list[Batch], utterances: int, totals: EpochTotals) -> None:
        """`batches` are this rank's share of the step's `utterances`."""
        loss = 0.0
        statistics = [buffer.clone() for buffer in self.network.buffers()]
        self.optimizer.zero_grad()
        for batch in batches:
            with self.device.autocast():
                batch_loss = self.task.loss(batch.to(self.device.torch))
            self.loss_scaler.scale(batch_loss / utterances).backward()
            loss += batch_loss.item()
        loss = self.ranks.merge_step(self.network, loss)
        self.loss_scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.config.clip_norm).item()
        if math.isfinite(loss) and math.isfinite(norm):
            self.loss_scaler.step(self.optimizer)
            totals.utterances, totals.loss = totals.utterances + utterances, totals.loss + loss
            totals.clipped += norm > self.config.clip_norm
            self.progress.skipped_in_a_row = 0
        else:
            for buffer, before in zip(self.network.buffers(), statistics):
                buffer.copy_(before)  # or batch norm would keep the NaN
            totals.skipped += 1
            self.progress.skipped_in_a_row += 1
            if self.progress.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
                raise AsrkitError(
                    f"Training has diverged: {MOST_SKIPPED_IN_A_ROW} losses or gradients in a row were not finite.",
                    "Lower train.learning_rate, or set train.precision to float32.",
                )
        self.loss_scaler.update()

    def _close_epoch(self) -> None:
        totals, history, dev = self.progress.epoch, self.progress.history, self.evaluate(self.ranks)
        train_loss = totals.loss / totals.utterances if totals.utterances else math.nan
        rate = learning_rate(self.config, (len(history) + 1) * self.steps_per_epoch - 1, self.steps_per_epoch)
        losses = [round(loss, 4) if math.isfinite(loss) else None for loss in (train_loss, dev.loss)]
        counts = (totals.clipped, totals.skipped, round(totals.seconds, 2))
        wer, cer = (percent and round(percent, 2) for percent in (dev.wer, dev.cer))
        history.append(EpochRecord(len(history) + 1, losses[0], losses[1], wer, cer, rate, *counts))
        self.progress.epoch = EpochTotals()
        if not self.ranks.leads:
            return
        self.checkpoints.save_epoch(len(history), self.network)
        self._save()
        self.checkpoints.keep_epochs({epoch for epochs in self._candidates() for epoch in epochs} | {len(history)})
        reporting.write_metrics(self.checkpoints.directory, history)
        minutes_left = (self.config.epochs - len(history)) * totals.seconds / 60
        log.info(
            "epoch %d/%d: loss %.2f, dev loss %.2f%s; %.1f min left%s",
            *(len(history), self.config.epochs, train_loss, dev.loss),
            "" if wer is None else f", WER {wer:.2f}, CER {cer:.2f}",
            minutes_left,
            f"; skipped {totals.skipped} steps that were not finite" if totals.skipped else "",
        )

    def _ranked(self) -> list[int]:
        """Epochs, best on dev first."""

        def badness(record: EpochRecord) -> tuple[float, float]:
            loss = math.inf if record.dev_loss is None else record.dev_loss
            return getattr(record, f"dev_{self.scorer.config.metric}") or 0, loss

        return [record.epoch for record in sorted(self.progress.history, key=badness)]

    def _out_of_patience(self) -> bool:
        history, patience = self.progress.history, self.config.patience
        if not (patience and history and len(history) - self._ranked()[0] >= patience):
            return False
        log.info("Stopping early: dev has not improved for %d epochs", patience)
        return True

    def _candidates(self) -> list[list[int]]:
        """The best few epochs, and the last few."""
        count = self.config.average
        return [sorted(self._ranked()[:count]), [record.epoch for record in self.progress.history[-count:]]]

    def _choose_weights(self) -> Weights:
        def badness(epochs: list[int]) -> tuple[float, float]:
            self.network.load_state_dict(self.checkpoints.average(epochs))
            dev = self.evaluate()
            return getattr(dev, self.scorer.config.metric) or 0, dev.loss

        single = self._ranked()[:1]
        results = {tuple(epochs): badness(epochs) for epochs in (*self._candidates(), single)}
        chosen = min(self._candidates(), key=lambda epochs: results[tuple(epochs)])
        # The best of many epochs is partly lucky, so it must beat the averages in loss as well.
        if all(own < other for own, other in zip(results[tuple(single)], results[tuple(chosen)])):
            chosen = single
        log.info("Dev prefers the weights of epoch %s", " + ".join(map(str, chosen)))
        return self.checkpoints.average(chosen)

    def _save(self) -> None:
        self.progress.loss_scaler = self.loss_scaler.state_dict()
        self.checkpoints.save(self.network, self.optimizer, self.progress)

    def _resume(self) -> None:
        saved = self.checkpoints.progress()
        if saved is None:
            return
        if len(saved.history) > self.config.epochs:
            raise AsrkitError(
                f"{self.checkpoints.directory}: holds {len(saved.history)} epochs, more than train.epochs.",
                "Train in another directory (in a recipe, with --tag), or delete this one to start again.",
            )
        self.progress = saved
        self.checkpoints.restore(self.network, self.optimizer)
        if saved.loss_scaler:
            self.loss_scaler.load_state_dict(saved.loss_scaler)
        log.info("Resuming after %d epochs and %d steps", len(saved.history), saved.epoch.steps)
