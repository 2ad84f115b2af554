"""The commands that recipes call."""

import os
import runpy
import shlex
import sys
from pathlib import Path

import click

from asrkit.cli import options
from asrkit.core.errors import AsrkitError


@click.command()
@click.argument("description", type=options.FILE)
@options.paths("downloads")
@click.option("--corpus", type=options.PATH, help="A directory or archive to use in place of downloading.")
@click.option("--offline", is_flag=True, help="Fail if the corpus has not been downloaded yet.")
def download(description: Path, downloads: Path, corpus: Path | None, offline: bool) -> None:
    """Fetch, verify and unpack a corpus, and print its folder."""
    from asrkit.steps.download import locate_corpus

    click.echo(locate_corpus(description, downloads, corpus, offline))


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("script", type=options.FILE)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(script: Path, arguments: tuple[str, ...]) -> None:
    """Run a recipe's Python script in asrkit's environment."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.parent))  # as python does, so that scripts can share code
    runpy.run_path(str(script), run_name="__main__")


@click.command()
@click.argument("script", type=options.FILE)
@options.paths("corpus", "data")
@click.pass_context
def prepare(context: click.Context, script: Path, corpus: Path, data: Path) -> None:
    """Run a recipe's preparation script, after clearing the sets that another one made."""
    from asrkit.steps.recipe import forget_other_preparation

    forget_other_preparation(script, data)
    context.invoke(run, script=script, arguments=(str(corpus), str(data)))


@click.command()
@options.paths("directory")
@click.option("--from", "source", metavar="RECIPE", help="Copy this recipe, with its own download and preparation.")
@click.option("--corpus", type=options.PATH, help="The corpus that run.sh takes by default.")
def new(directory: Path, source: str | None, corpus: Path | None) -> None:
    """Make a recipe for your own corpus: whatever `asrkit data import` reads."""
    from asrkit.steps.new import new_recipe

    new_recipe(directory, source, corpus)
    command = shlex.quote(f"{directory}/run.sh") + ("" if source or corpus else " --corpus PATH")
    click.echo(f"Now run {command}; --corpus sample tries it on synthetic speech.", err=True)


@click.command(hidden=True)
@options.paths("corpus", "downloads")
def unpack(corpus: Path, downloads: Path) -> None:
    """Print where a corpus is, once it is unpacked if it is an archive."""
    from asrkit.data.download import is_archive
    from asrkit.steps.download import unpacked

    click.echo(os.path.abspath(unpacked(corpus, downloads) if is_archive(corpus) else corpus))


@click.command(hidden=True)
def root() -> None:
    """Print the folder that holds egs/, utils/ and local/."""
    from asrkit.steps.new import recipes_root

    click.echo(recipes_root())


@click.command(hidden=True)
@options.config
@click.option("--sets", default="")
@click.option("--lang-sources", default="")
def names(config: Path, overrides: tuple[str, ...], sets: str, lang_sources: str) -> None:
    """Check a config, and print the names of its feature and lang directories."""
    from asrkit.steps.recipe import directory_names

    click.echo(" ".join(directory_names(config, overrides, sets, lang_sources)))


@click.command(hidden=True)
@click.argument("descriptor", type=int)
@click.argument("name")
def lock(descriptor: int, name: str) -> None:
    """Lock a file that the calling shell holds open, until it and all that it has started have ended."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise AsrkitError(
            f"{name}: another run of this recipe is at work on it.", "Wait for it, or use --tag."
        ) from None


COMMANDS = (new, download, prepare, run, unpack, root, names, lock)
