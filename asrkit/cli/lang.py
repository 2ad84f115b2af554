"""`asrkit lang ...`"""

from pathlib import Path

import click

from asrkit.cli import options

_lm_text = click.option("--lm-text", type=options.FILE, help="More text for the language model, a sentence a line.")


@click.group()
def lang() -> None:
    """Make lexicons, token lists and language models."""


@lang.command("dict")
@options.paths("train", "output")
@click.option("--lexicon", type=options.FILE, help="Lines of WORD PHONE...  [default: spell TRAIN's words]")
@_lm_text
def dictionary(train: Path, output: Path, lexicon: Path | None, lm_text: Path | None) -> None:
    """Make a dict directory."""
    from asrkit.steps.lang import make_dict

    make_dict(train, output, lexicon, lm_text)


@lang.command()
@options.config
@options.paths("train", "dictionary", "output")
@click.option("--lm", type=options.FILE, help="An ARPA language model, in place of training one.")
@_lm_text
def build(
    config: Path,
    overrides: tuple[str, ...],
    train: Path,
    dictionary: Path,
    output: Path,
    lm: Path | None,
    lm_text: Path | None,
) -> None:
    """Make a lang directory from a training set and a dict directory."""
    from asrkit.steps.lang import make_lang
    from asrkit.systems.registry import load_config

    settings = load_config(config, overrides)
    make_lang(settings.tokens, settings.lm, train, dictionary, output, lm, lm_text)


@lang.command()
@click.argument("arpa", type=options.FILE)
@options.paths("text")
def perplexity(arpa: Path, text: Path) -> None:
    """Measure an ARPA model on a data directory or a file of sentences."""
    from asrkit.steps.lang import perplexity

    click.echo(perplexity(arpa, text))
