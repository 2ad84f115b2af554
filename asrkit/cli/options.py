"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def paths(*names: str) -> Decorator:
    return together(*(click.argument(name, type=PATH) for name in names))


overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a config value.")
config = together(click.argument("config", type=FILE), overrides)
jobs = click.option("--nj", type=click.IntRange(0), default=0, help="Parallel jobs; by default one a core.")
nbest = click.option("--nbest", type=click.IntRange(1, 1000), default=1, help="Hypotheses an utterance.")
filters = together(
    click.option("--ref-filter", type=FILE, help="A program that rewrites reference lines before scoring."),
    click.option("--hyp-filter", type=FILE, help="A program that rewrites hypothesis lines before scoring."),
)
metric = click.option("--metric", type=click.Choice(["wer", "cer"]), help="The error rate that counts.")
decoding = together(
    click.option("--lang", type=PATH, help="Use this lang directory's lexicon and language model."),
    click.option(
        "--beam-size", "--beam", "beam", metavar="NUMBER", help="A GMM's beam width; a CTC model's number of prefixes."
    ),
    click.option("--lm-weight", type=float, help="The language model's weight.  [default: tuned on dev]"),
    click.option(
        "--penalty", type=float, help="For each word: a GMM's cost, a CTC model's bonus.  [default: tuned on dev]"
    ),
    nbest,
    overrides,
    jobs,
)
