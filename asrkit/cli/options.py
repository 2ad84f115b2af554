"""Arguments and options that several commands share."""

import logging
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
threads = click.option("--nj", type=click.IntRange(0), default=0, help="Parallel jobs; by default one a core.")
jobs = together(
    threads,
    click.option(
        "--cmd",
        envvar="ASRKIT_CMD",
        default="local",
        show_envvar=True,
        help="Where jobs run: 'local', or 'slurm' with sbatch's options.",
    ),
)
nbest = click.option("--nbest", type=click.IntRange(1, 1000), default=1, help="Hypotheses an utterance.")
filters = together(
    click.option("--ref-filter", type=FILE, help="A program that rewrites reference lines before scoring."),
    click.option("--hyp-filter", type=FILE, help="A program that rewrites hypothesis lines before scoring."),
)
metric = click.option("--metric", type=click.Choice(["wer", "cer"]), help="The error rate that counts.")
decoding = together(
    click.option("--lang", type=PATH, help="Use this lang directory's lexicon and language model."),
    click.option("--beam-size", "--beam", "beam", metavar="NUMBER", help="A GMM's beam width; a network's hypotheses."),
    click.option("--lm-weight", type=float, help="The language model's weight.  [default: tuned on dev]"),
    click.option(
        "--penalty",
        type=float,
        help="A GMM's cost or CTC's bonus for each word; the joint search's bonus for each token.  [default: tuned]",
    ),
    click.option("--ctc-weight", type=float, help="CTC's share, against the decoder's.  [default: tuned on dev]"),
    click.option("--maxlenratio", type=float, help="The most tokens a frame; 0 detects the end; below 0, a count."),
    click.option("--minlenratio", type=float, help="The fewest tokens a frame; below 0, a count."),
    click.option("--maskctc-threshold-probability", type=float, help="Mask-CTC masks the tokens below this."),
    click.option("--maskctc-n-iterations", type=int, help="Mask-CTC's most passes; 0 for one a mask."),
    click.option("--search", help="A network's search: joint, rescore, maskctc, beam, wfst or greedy."),
    click.option("--batch-size", type=int, help="Utterances that a network takes at once."),
    click.option("--dtype", "precision", help="float64, float32, bfloat16 or float16."),
    click.option("--ngpu", type=click.IntRange(0), help="GPUs to use, one job on each; 0 for the CPU."),
    click.option("--token-type", type=click.Choice(["char", "word", "bpe"]), help="How tokens join into words."),
    click.option("--bpemodel", type=FILE, help="A SentencePiece model in place of the model's own."),
    click.option("--seed", type=int, expose_value=False, help="Decoding is not random: any seed gives one result."),
    click.option(
        "--log-level",
        type=click.Choice(["DEBUG", "INFO", "WARNING", "ERROR"], case_sensitive=False),
        default="INFO",
        expose_value=False,
        callback=lambda _, __, level: logging.getLogger("asrkit").setLevel(level.upper()),
        help="DEBUG shows each pass of Mask-CTC.",
    ),
    nbest,
    overrides,
)
