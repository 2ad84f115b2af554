"""`asrkit data ...`"""

from pathlib import Path
from typing import BinaryIO

import click

from asrkit.cli import options

_read_audio = click.option("--read-audio", is_flag=True, help="Also decode every recording and run every pipe.")


@click.group()
def data() -> None:
    """Import, check, mend, cut and join data directories."""


@data.command()
@options.paths("directory")
@click.option("--no-feats", is_flag=True, help="Do not check feats.scp.")
@click.option("--no-text", is_flag=True, help="Do not check text.")
@click.option("--no-wav", is_flag=True, help="Do not check wav.scp.")
@click.option("--no-spk-sort", "--non-print", is_flag=True, expose_value=False, help="Kaldi's flags; always in force.")
@_read_audio
def validate(directory: Path, no_feats: bool, no_text: bool, no_wav: bool, read_audio: bool) -> None:
    """List every fault of a data directory."""
    from asrkit.steps import data

    ignored = [name for name, flag in (("feats.scp", no_feats), ("text", no_text), ("wav.scp", no_wav)) if flag]
    click.echo(data.validate(directory, ignored, read_audio))


@data.command()
@options.paths("directory")
@_read_audio
def fix(directory: Path, read_audio: bool) -> None:
    """Sort the tables and set aside faulty utterances. The old files go to .backup/."""
    from asrkit.steps import data

    click.echo(data.fix(directory, read_audio))


@data.command()
@click.argument("arguments", nargs=-1, metavar="SOURCE [COUNT] OUTPUT")
@click.option("--first", is_flag=True, help="The first COUNT utterances.")
@click.option("--last", is_flag=True, help="The last COUNT utterances.")
@click.option("--shortest", is_flag=True, help="The shortest COUNT utterances.")
@click.option("--speakers", is_flag=True, help="Whole speakers, until there are COUNT utterances.")
@click.option("--per-spk", is_flag=True, help="Up to COUNT utterances of each speaker.")
@click.option("--spk-list", type=options.FILE, help="The speakers in this file; no COUNT.")
@click.option("--utt-list", type=options.FILE, help="The utterances in this file; no COUNT.")
def subset(arguments: tuple[str, ...], spk_list: Path | None, utt_list: Path | None, **flags: bool) -> None:
    """Take some utterances; by default COUNT of them, evenly spread."""
    from asrkit.steps import data

    listing = spk_list or utt_list
    rules = [name.replace("_", "-") for name, on in {**flags, "spk-list": spk_list, "utt-list": utt_list}.items() if on]
    if len(rules) > 1 or len(arguments) != (2 if listing else 3):
        raise click.UsageError("Give at most one option, and SOURCE OUTPUT with a list, else SOURCE COUNT OUTPUT.")
    size = 0 if listing else click.IntRange(1)(arguments[1])
    data.subset(Path(arguments[0]), Path(arguments[-1]), rules[0] if rules else "even", size, listing)


@data.command()
@click.argument("sources", nargs=-1, required=True, type=options.PATH)
@options.paths("output")
@click.option("--extra-files", default="", help="More tables by utterance to join, separated by spaces.")
def combine(sources: tuple[Path, ...], output: Path, extra_files: str) -> None:
    """Join data directories."""
    from asrkit.steps import data

    data.combine(sources, output, extra_files.split())


@data.command()
@options.paths("directory")
@click.argument("parts", type=click.IntRange(1))
@click.option("--per-utt", is_flag=True, help="Let a speaker lie in several parts.")
def split(directory: Path, parts: int, per_utt: bool) -> None:
    """Cut into DIRECTORY/split<PARTS>/{1..PARTS}."""
    from asrkit.steps import data

    data.split(directory, parts, not per_utt)


@data.command("import")
@options.paths("source", "output")
@click.option("--split", is_flag=True, help="Write OUTPUT/train, dev and test: the corpus's own, or else by speaker.")
@click.option("--plain-words", is_flag=True, help="If the text is punctuated prose, drop punctuation and capitals.")
@click.option("--speaker-pattern", metavar="REGEX", help="Finds the speaker in each audio file's path.")
def import_(source: Path, output: Path, split: bool, plain_words: bool, speaker_pattern: str | None) -> None:
    """Make a data directory of a corpus.

    SOURCE is a CSV, TSV, JSON-lines, STM or TextGrid file, or a folder: of those, of LibriSpeech, of audio with a
    .txt or .lab beside each file, or with a folder for each label.
    """
    from asrkit.steps.importing import import_corpus

    import_corpus(source, output, split, plain_words, speaker_pattern)


@data.command("hold-out")
@options.paths("source", "train", "dev")
def hold_out(source: Path, train: Path, dev: Path) -> None:
    """Set a tenth aside as a dev set: by speaker, else by recording."""
    from asrkit.steps import data

    data.hold_out(source, train, dev)


@data.command()
@click.argument("utt2spk", type=click.File("rb"), default="-")
def spk2utt(utt2spk: BinaryIO) -> None:
    """Print the spk2utt of an utt2spk file or of standard input."""
    from asrkit.steps import data

    click.echo("".join(f"{line}\n" for line in data.spk2utt(utt2spk.read(), utt2spk.name)), nl=False)
