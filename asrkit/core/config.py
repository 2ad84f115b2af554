"""YAML files into typed sections."""

import re
from collections.abc import Sequence
from importlib.resources.abc import Traversable
from typing import Annotated, Any, TypeVar

import msgspec
import yaml

from asrkit.core.errors import AsrkitError, nearest
from asrkit.core.text import read_lines

T = TypeVar("T")
Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


SOME = msgspec.Meta(min_length=1)  # of a list that may not be empty
MOST_VALUES, MOST_DEPTH = 1_000_000, 50  # of a YAML file, with its aliases spelled out
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Section(msgspec.Struct, forbid_unknown_fields=True):
    """A part of a config. A `ValueError` from `__post_init__` reaches the user with the key's path.

    Stamps hash sections. A key that is added to one defaults to `msgspec.UNSET`, which is left out of the hash, so
    that users' features, checkpoints and models stay current.
    """


def parse_yaml(text: str, source: object) -> Any:
    # Scalars stay strings until the schema types them: otherwise `yes` is a boolean and `3e-4` is not a float.
    try:
        _check_shape(text, source)
        return _with_nulls(yaml.load(text, _LOADER))
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{source}:{mark.line + 1}" if mark else source
        problem = getattr(error, "problem", error)
        raise AsrkitError(f"{where}: this is not valid YAML: {problem}.", "Correct the line.") from None


def read_yaml(path: Traversable) -> dict[str, Any]:
    tree = parse_yaml("\n".join(read_lines(path)).expandtabs(2), path) or {}
    if not isinstance(tree, dict):
        raise AsrkitError(f"{path}: expected lines of the form 'key: value'.")
    return {key: value for key, value in tree.items() if value != ""}  # a section whose keys are all commented out


def overridden(tree: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """`tree`, changed in place by `overrides` of the form `section.key=value`."""
    for override in overrides:
        key, equals, value = override.partition("=")
        *parents, leaf = key.strip().split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {}) if isinstance(branch, dict) else branch
        if not equals or not isinstance(branch, dict):
            raise AsrkitError(f"--set {override}: expected section.key=value, such as decode.beam=16.")
        branch[leaf] = parse_yaml(value, f"--set {key}")
    return tree


def convert(tree: Any, schema: type[T], source: object) -> T:
    try:
        return msgspec.convert(tree, schema, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        where = where.rstrip("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            key = f"{where}.{unknown[1]}".lstrip(".")
            raise AsrkitError(f"{source}: unknown key '{key}'.", nearest(key, _keys(schema))) from None
        raise AsrkitError(f"{source}: {where or 'top level'}: {problem}.", "Correct the value.") from None


def load(path: Traversable, schema: type[T]) -> T:
    return convert(read_yaml(path), schema, path)


def to_yaml(section: Any) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(section))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _check_shape(text: str, source: object) -> None:
    """PyYAML would let a key's second value replace its first, and follows aliases and nesting without end."""
    sizes: dict[str | None, int] = {}  # by anchor
    opened: list[tuple[Any, int, dict[object, None]]] = []  # a collection, the values before it, and its members
    values = 0
    for event in yaml.parse(text, _LOADER):
        where = f"{source}:{event.start_mark.line + 1}" if event.start_mark else source
        if isinstance(event, yaml.CollectionEndEvent):
            start, before, _ = opened.pop()
            sizes[start.anchor] = values - before
        elif isinstance(event, yaml.NodeEvent):
            if opened and isinstance(opened[-1][0], yaml.MappingStartEvent):
                members = opened[-1][2]
                key = event.value if isinstance(event, yaml.ScalarEvent) and len(members) % 2 == 0 else object()
                if key in members:
                    raise AsrkitError(f"{where}: '{key}' stands twice.", "Join the two, or remove one.")
                members[key] = None
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event, values, {}))
                sizes[event.anchor] = MOST_VALUES  # until it ends, an alias of it is a loop
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if values > MOST_VALUES or len(opened) > MOST_DEPTH:
            raise AsrkitError(f"{where}: has more than {MOST_VALUES:,} values, or more than {MOST_DEPTH} levels.")


def _with_nulls(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _with_nulls(value) for key, value in tree.items()}
    return None if tree == "null" else tree


def _keys(schema: Any, prefix: str = "") -> list[str]:
    if not (isinstance(schema, type) and issubclass(schema, msgspec.Struct)):
        return []
    fields = msgspec.structs.fields(schema)
    return [key for f in fields for key in (prefix + f.name, *_keys(f.type, f"{prefix}{f.name}."))]
