"""What run.sh asks the package for."""

from collections.abc import Sequence
from pathlib import Path

from asrkit.core.stamps import Step, digest, digest_files, discard, read_stamp
from asrkit.systems.registry import load_config


def forget_other_preparation(script: Path, data: Path) -> None:
    """Delete the sets and lexicon that another script made, so that a copied recipe keeps nothing of its old corpus."""
    step = Step(data / "local/preparation", "preparation", digest_files([script]))
    if step.is_current():
        return
    if read_stamp(step.directory):  # without one, nothing says that the script has changed
        for name in ("train", "dev", "test", "local/corpus"):
            discard(data / name)
    with step.writing():
        pass


def directory_names(config: Path, overrides: Sequence[str], sets: str, lang_sources: str) -> tuple[str, str]:
    """Names for the feature and lang directories, which differ when what they hold would.

    `sets` and `lang_sources` name the user's own files, if any. Plain names go to default settings.
    """
    settings = load_config(config, overrides)

    def suffix(*values: object) -> str:
        return f"_{digest(values)[:6]}" if any(values) else ""

    def changes(section: object) -> object:
        return None if section == type(section)() else section

    features = settings.features.type + suffix(changes(settings.features), sets)
    return features, "lang" + suffix(changes(settings.tokens), changes(settings.lm), sets, lang_sources)
