"""The commands that recipes call."""

import runpy
import sys
from pathlib import Path

import click

from asrkit.cli import options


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


@click.command(hidden=True)
def root() -> None:
    """Print the folder that holds egs/, utils/ and local/."""
    package = Path(__file__).parents[1]
    click.echo(package if (package / "utils").is_dir() else package.parent)


@click.command(hidden=True)
@options.config
@click.option("--sets", default="")
@click.option("--lang-sources", default="")
def names(config: Path, overrides: tuple[str, ...], sets: str, lang_sources: str) -> None:
    """Check a config, and print the names of its feature and lang directories."""
    from asrkit.steps.recipe import directory_names

    click.echo(" ".join(directory_names(config, overrides, sets, lang_sources)))


COMMANDS = (download, run, root, names)
