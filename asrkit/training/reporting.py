"""What a person sees of training: a progress bar, metrics as JSON lines, a picture, TensorBoard."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from rich import progress
from rich.console import Console

from asrkit.core.errors import AsrkitError
from asrkit.core.files import replacing
from asrkit.training.checkpoints import EpochRecord

METRICS, CURVE = "metrics.jsonl", "learning_curve.png"


def progress_bar(shown: bool) -> progress.Progress:
    console = Console(stderr=True)
    columns = (progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeRemainingColumn())
    return progress.Progress(
        *columns, console=console, transient=True, disable=not (shown and console.is_terminal), refresh_per_second=2
    )


def write_metrics(directory: Path, history: Sequence[EpochRecord]) -> None:
    with replacing(directory / METRICS) as path:
        path.write_bytes(msgspec.json.Encoder().encode_lines(history))


def draw_curve(directory: Path, history: Sequence[EpochRecord]) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure((10, 4), layout="constrained")
    panels = {
        "loss an utterance": {"train": "train_loss", "dev": "dev_loss"},
    }
    if history[0].dev_wer is not None:
        panels["dev error rate, %"] = {"WER": "dev_wer", "CER": "dev_cer"}
    for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items()):
        for label, field in lines.items():
            axes.plot(
                [record.epoch for record in history], [getattr(record, field) for record in history], ".-", label=label
            )
        axes.set(xlabel="epoch", title=title, yscale="symlog", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(directory / CURVE) as path:
        figure.savefig(path, format="png")


class TensorBoard:
    def __init__(self, directory: Path, first_epoch: int) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise AsrkitError("train.tensorboard needs the tensorboard package.", "pip install tensorboard") from None
        self._writer: Any = SummaryWriter(str(directory / "tensorboard"), purge_step=first_epoch)

    def add(self, record: EpochRecord) -> None:
        for name, value in msgspec.structs.asdict(record).items():
            if name != "epoch" and value is not None:
                self._writer.add_scalar(name, value, record.epoch)
        self._writer.flush()
