"""The `asrkit` program."""

import gc
import logging
import os
import sys

import click

from asrkit import __version__
from asrkit.cli import data, lang, models, recipe, scoring
from asrkit.core.errors import AsrkitError


@click.group(
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": lambda name: name.replace("_", "-"),
    }
)
@click.version_option(__version__, message="asrkit %(version)s")
def asrkit() -> None:
    """Speech recognition, from a corpus to a scored and packed model. Inputs come first, the output last."""


for command in (data.data, lang.lang, *models.COMMANDS, *scoring.COMMANDS, *recipe.COMMANDS):
    asrkit.add_command(command)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our jobs are the threads
    gc.set_threshold(200_000)  # tables and numba's import make many objects and little garbage
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.getLogger("asrkit").addHandler(handler)
    logging.getLogger("asrkit").setLevel(logging.INFO)
    try:
        asrkit(prog_name="asrkit")
    except AsrkitError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    finally:
        gc.freeze()  # spares the collections at exit
