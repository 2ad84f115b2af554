"""The commands that judge hypotheses."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asrkit.cli import options

if TYPE_CHECKING:
    from asrkit.scoring.scorer import Scorer


@click.command()
@options.paths("reference", "hypotheses")
@options.together(options.metric, options.filters)
@click.option("--cer-keep-spaces", is_flag=True, help="Count spaces as characters, as ESPnet does.")
@click.option("--config", type=options.FILE, help="Take the scoring settings from this config.")
@options.overrides
@click.option("--brief", is_flag=True, help="Print the one line of --metric.")
def score(
    reference: Path,
    hypotheses: Path,
    ref_filter: Path | None,
    hyp_filter: Path | None,
    config: Path | None,
    overrides: tuple[str, ...],
    brief: bool,
    **flags: Any,
) -> None:
    """Print WER, CER and SER.

    REFERENCE is a text file or a data directory. HYPOTHESES is a text file, or a decode directory of asrkit,
    ESPnet or Kaldi, whose scoring/ then gets the details.
    """
    from asrkit.core.config import convert, overridden, read_yaml
    from asrkit.scoring.config import ScoringConfig
    from asrkit.scoring.scorer import Scorer

    given = [f"scoring.{name}={value}" for name, value in flags.items() if value]
    tree = overridden(read_yaml(config) if config else {}, [*overrides, *given])
    settings = convert(tree.get("scoring", {}), ScoringConfig, config or "--set")
    print_score(reference, hypotheses, Scorer(settings, ref_filter, hyp_filter), brief)


def print_score(reference: Path, hypotheses: Path, scorer: "Scorer", brief: bool) -> None:
    from asrkit.steps.score import score

    if summary := score(reference, hypotheses, scorer):
        lines = summary.lines()
        click.echo(f"{lines.pop(summary.metric)} {hypotheses}")
        for line in () if brief else lines.values():
            click.echo(line)


@click.command()
@options.paths("experiments")
@click.option("--save", is_flag=True, help="Write EXPERIMENTS/RESULTS.md in place of printing.")
def results(experiments: Path, save: bool) -> None:
    """Tabulate all scored decode directories, in Markdown."""
    from asrkit.steps.results import results, save_results

    if save:
        save_results(experiments)
    else:
        click.echo("\n".join(results(experiments)))


@click.command()
@options.paths("experiments")
@click.argument("output", type=options.PATH, required=False)
@click.option("--worst", type=click.IntRange(0, 200), default=10, help="Utterances to show of each set, with audio.")
def report(experiments: Path, output: Path | None, worst: int) -> None:
    """Write one HTML page of all scored decode directories; by default EXPERIMENTS/report.html."""
    from asrkit.steps.report import write_report

    write_report(experiments, output or experiments / "report.html", worst)


@click.command("best-wer", hidden=True)
def best_wer() -> None:
    """Print the best of the %WER lines on standard input."""
    from asrkit.scoring.best import best_wer

    if line := best_wer(sys.stdin.read()):
        click.echo(line)


@click.command()
@options.paths("first", "second")
def compare(first: Path, second: Path) -> None:
    """Compare two scored decode directories, with a paired bootstrap."""
    from asrkit.steps.compare import compare

    click.echo("\n".join(compare(first, second)))


@click.command()
@click.argument("decodes", nargs=-1, required=True, type=options.PATH)
@options.paths("output")
def combine(decodes: tuple[Path, ...], output: Path) -> None:
    """Let several decode directories vote on each word (ROVER). Give the best first: it wins ties."""
    from asrkit.steps.combine import combine

    if len(decodes) < 2:
        raise click.UsageError("Give two decode directories or more, and then the output.")
    combine(decodes, output)


_keywords = click.option(
    "--keywords",
    "names",
    default="yes no up down left right on off stop go",
    show_default=True,
    callback=lambda _, __, names: names.replace(",", " ").split(),
    help="The words that are classes; any other is 'unknown'.",
)


@click.command()
@options.paths("data", "decode")
@_keywords
@click.option("--all-words", is_flag=True, help="Also score with every word as a class of its own.")
def keywords(data: Path, decode: Path, names: list[str], all_words: bool) -> None:
    """Print keyword accuracy, and draw the confusion matrix in DECODE/keywords/."""
    from asrkit.steps.keywords import score_keywords

    for line in score_keywords(data, decode, names, all_words):
        click.echo(f"{line}: {decode}")


@click.command()
@options.paths("decode")
@click.argument("sample_csv", type=options.FILE)
@options.paths("output")
@_keywords
def submission(decode: Path, sample_csv: Path, output: Path, names: list[str]) -> None:
    """Write a keyword competition's fname,label file."""
    from asrkit.steps.submission import write_submission

    write_submission(decode, sample_csv, output, names)


COMMANDS = (score, results, report, best_wer, compare, combine, keywords, submission)
