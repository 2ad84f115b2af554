"""A recipe of the user's own, from those that come with asrkit."""

import os
import shutil
from pathlib import Path

from asrkit.core.errors import AsrkitError, nearest
from asrkit.core.files import files_under

_GENERAL = "an4"  # whose configs and sample a new recipe starts with
_SHARED = ("conf/", "sample/", "cmd.sh", "path.sh", "local/score.sh")
_OWN = ("local/", "run.sh")


def recipes_root() -> Path:
    """The folder that holds egs/, utils/ and local/: the installed package, or the checkout."""
    package = Path(__file__).parents[1]
    return package if (package / "utils").is_dir() else package.parent


def new_recipe(target: Path, source: str | None, corpus: Path | None) -> None:
    """A copy of the recipe `source`, or without one a recipe that imports its corpus. `corpus` becomes its default."""
    root = recipes_root()
    recipes = {path.parent.name: path.parent for path in root.glob("egs/*/run.sh")}
    if source and source not in recipes:
        raise AsrkitError(f"--from {source}: there is no such recipe.", nearest(source, recipes))
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise AsrkitError(f"{target}: exists already.", "Choose a new or empty directory.")
    if corpus and not corpus.exists():
        raise AsrkitError(f"--corpus {corpus}: no such file or folder.")
    files = _files(recipes[source or _GENERAL], _SHARED + _OWN if source else _SHARED)
    if not source:
        files |= _files(root / "local/template", _SHARED + _OWN)
    for name, file in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / name)
        if file.suffix == ".sh" and file.read_bytes().startswith(b"#!"):
            (target / name).chmod((target / name).stat().st_mode | 0o111)
    (target / ".asrkit-root").write_bytes(os.fsencode(f"{root}\n"))
    if corpus:
        (target / "local/corpus_path").write_bytes(os.fsencode(f"{os.path.abspath(corpus)}\n"))


def _files(recipe: Path, parts: tuple[str, ...]) -> dict[str, Path]:
    """Never what a run has made there."""
    folders = [f"{part}{name}" for part in parts for name in files_under(recipe / part)]
    return {
        name: recipe / name for name in (*parts, *folders) if (recipe / name).is_file() and "__pycache__" not in name
    }
