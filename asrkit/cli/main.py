"""The `asrkit` program."""

import errno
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


def _stop_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C in a callback from C would be swallowed, and libsndfile would take it for the end of the file."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        os._exit(130)
    sys.__unraisablehook__(unraisable)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # paths in tables and all that we print are UTF-8, in any locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.unraisablehook = _stop_if_interrupted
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
        problem = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        # numpy tells of a short write with no number.
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or problem.endswith(" written.")
        sys.exit(problem + "\nMake room on the disk, and run the same command again." * is_full)
    finally:
        gc.freeze()  # spares the collections at exit
