"""The model families, by the name that a config's `system` gives."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from asrkit.core.config import convert, overridden, read_yaml
from asrkit.core.errors import AsrkitError, nearest
from asrkit.systems.base import System, SystemConfig

SYSTEMS = {name: f"asrkit.systems.{name}" for name in ("gmm", "deepspeech", "attention", "hybrid", "kws", "wav2vec2")}


def system_named(name: str, source: object = "config") -> System:
    if name not in SYSTEMS:
        raise AsrkitError(f"{source}: unknown system '{name}'.", nearest(name, SYSTEMS))
    return cast(System, import_module(SYSTEMS[name]))


def parse_config(tree: dict[str, Any], source: object) -> SystemConfig:
    tree = {"system": "gmm"} | tree
    return convert(tree, system_named(str(tree["system"]), source).Config, source)


def load_config(path: Path, overrides: Sequence[str] = ()) -> SystemConfig:
    config = parse_config(overridden(read_yaml(path), overrides), f"{path} with --set" if overrides else path)
    config.alignments = str(path.parent / config.alignments) if config.alignments else None
    return config
