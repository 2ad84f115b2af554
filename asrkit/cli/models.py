"""The commands that make and use models."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asrkit.cli import options
from asrkit.cli.scoring import print_score
from asrkit.core.jobs import Jobs

if TYPE_CHECKING:
    from asrkit.systems.store import StoredModel

Overrides = tuple[str, ...]


@click.command()
@options.config
@options.paths("data", "output")
@click.option(
    "--training", is_flag=True, help="DATA is a training set: perturb its speed, and skip up to 1% bad audio."
)
@click.option("--rate-of", type=options.PATH, help="Take the sample rate from this feature directory.")
@options.jobs
def features(
    config: Path,
    overrides: Overrides,
    data: Path,
    output: Path,
    training: bool,
    rate_of: Path | None,
    nj: int,
    cmd: str,
) -> None:
    """Compute features and CMVN statistics."""
    from asrkit.steps.features import at_rate_of, make_features
    from asrkit.systems.registry import load_config

    settings = load_config(config, overrides).features
    make_features(
        at_rate_of(settings, rate_of) if rate_of else settings, data, output, _jobs(nj, cmd, output), training
    )


@click.command()
@options.config
@options.paths("train", "dev", "lang", "model")
@options.together(options.metric, options.filters, options.jobs)
def train(
    config: Path,
    overrides: Overrides,
    metric: str | None,
    ref_filter: Path | None,
    hyp_filter: Path | None,
    nj: int,
    cmd: str,
    **directories: Path,
) -> None:
    """Train a model, and tune it on DEV."""
    from asrkit.scoring.scorer import Scorer
    from asrkit.steps.train import train_on_all_ranks
    from asrkit.systems.base import Training
    from asrkit.systems.registry import load_config

    settings = load_config(config, (*overrides, f"scoring.metric={metric}") if metric else overrides)
    scorer, jobs = Scorer(settings.scoring, ref_filter, hyp_filter), _jobs(nj, cmd, directories["model"])
    train_on_all_ranks(settings, Training(**directories, scorer=scorer, jobs=jobs))


@click.command()
@options.paths("model", "data", "output")
@options.together(options.decoding, options.jobs)
@click.option("--config", type=options.FILE, help="Take the decode settings from this config.")
@click.option("--key-file", type=options.FILE, help="Decode only the utterances whose ids begin this file's lines.")
@click.option("--per-utt", is_flag=True, help="Ignore utt2spk: take each utterance for a lone clip.")
@click.option("--save-posteriors", is_flag=True, help="Also write a network's log-posteriors to posteriors.ark.")
@click.option("--skip-scoring", is_flag=True, help="Do not score, though DATA has text.")
def decode(
    model: Path,
    data: Path,
    output: Path,
    lang: Path | None,
    nbest: int,
    nj: int,
    cmd: str,
    key_file: Path | None,
    per_utt: bool,
    save_posteriors: bool,
    skip_scoring: bool,
    **settings: Any,
) -> None:
    """Decode a data directory, and score it if it has text."""
    from asrkit.scoring.scorer import Scorer
    from asrkit.steps.decode import decode, listed_part

    stored = _open(model, **settings)
    data = listed_part(data, key_file, output) if key_file else data
    decode(stored, data, output, _jobs(nj, cmd, output), nbest, lang, save_posteriors, per_utt)
    if not skip_scoring:
        print_score(data, output, Scorer(stored.config.scoring), brief=True)


@click.command()
@options.paths("model", "data", "output")
@options.jobs
def align(model: Path, data: Path, output: Path, nj: int, cmd: str) -> None:
    """Find the times of transcripts' words and phones, and rank the transcripts that look wrong."""
    from asrkit.steps.align import align

    align(_open(model), data, output, _jobs(nj, cmd, output))


@click.command()
@options.paths("model")
@click.argument("audio", nargs=-1, required=True, type=options.FILE)
@click.option("--format", "style", type=click.Choice(["text", "json", "ctm", "srt"]), default="text")
@options.together(options.decoding, options.threads)
def transcribe(
    model: Path, audio: tuple[Path, ...], style: str, lang: Path | None, nbest: int, nj: int, **settings: Any
) -> None:
    """Print what is said in audio files."""
    from asrkit.recognizer import Recognizer
    from asrkit.steps.transcribe import transcribe

    if style == "srt" and len(audio) > 1:
        raise click.UsageError("Subtitles are for one audio file at a time.")
    for line in transcribe(Recognizer(_open(model, **settings), lang, Jobs(nj)), audio, style, nbest):
        click.echo(line)


@click.command()
@options.paths("model")
@click.argument("audio", type=options.FILE)
@click.option("--plot", type=options.PATH, required=True, help="The picture to write: .png, .svg or .pdf.")
def inspect(model: Path, audio: Path, plot: Path) -> None:
    """Draw a clip's waveform, spectrogram, posteriors and attention."""
    from asrkit.recognizer import Recognizer
    from asrkit.steps import inspect

    click.echo(inspect.plot(Recognizer(_open(model)), audio, plot))


@click.command()
@options.paths("model", "output")
def pack(model: Path, output: Path) -> None:
    """Pack a model into one zip file."""
    click.echo(f"Packed {output}" if _open(model).pack(output) else f"{output} is up to date", err=True)


def _jobs(count: int, command: str, output: Path) -> Jobs:
    jobs = Jobs(count, command, output / "log")
    click.get_current_context().call_on_close(jobs.close)
    return jobs


def _open(
    model: Path,
    config: Path | None = None,
    overrides: Overrides = (),
    ngpu: int | None = None,
    token_type: str | None = None,
    bpemodel: Path | None = None,
    **flags: Any,
) -> "StoredModel":
    """The model, with decode settings from `config`, then `overrides`, then `flags`."""
    from asrkit.core.config import convert, overridden, read_yaml
    from asrkit.systems.opening import open_model, with_tokens

    tree = overridden(read_yaml(config) if config else {}, overrides)
    if not config and (others := tree.keys() - {"decode"}):
        raise click.UsageError(f"--set {min(others)}: only decode settings can change after training.")
    source = config or "--set"
    settings = convert(tree.get("decode", {}), dict[str, Any], f"{source}: decode")
    if ngpu is not None:
        flags |= {"device": "cuda", "gpus": ngpu} if ngpu else {"device": "cpu"}
    stored = with_tokens(open_model(model), token_type, bpemodel)
    return stored.with_decoding(settings, source).with_decoding(flags, "options")


COMMANDS = (features, train, decode, align, transcribe, inspect, pack)
