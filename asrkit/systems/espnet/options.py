"""Taking options out of an ESPnet config, so that none that matters is passed over in silence."""

from collections.abc import Collection
from typing import Any

from asrkit.core.config import convert
from asrkit.core.errors import AsrkitError

_LACKING = "asrkit cannot recognise with this model; docs/espnet.md lists what it can."


class Options:
    def __init__(self, tree: Any, source: object, prefix: str = "") -> None:
        self._left = dict(convert(tree or {}, dict[str, Any], f"{source}: {prefix}"))
        self._source, self._prefix = source, prefix

    def section(self, key: str) -> "Options":
        return Options(self._left.pop(key, None), self._source, f"{self._prefix}{key}.")

    def take(self, key: str, default: Any, kind: Any = None) -> Any:
        """`default` is ESPnet's. The value is of its type, or of `kind`."""
        value = self._left.pop(key, default)
        return convert(value, kind or type(default), f"{self._source}: {self._prefix}{key}")

    def choose(self, key: str, default: str | None, choices: Collection[str | None]) -> Any:
        if (value := self.take(key, default, str | None)) not in choices:
            raise self.refusal(key, value)
        return value

    def require(self, **defaults: Any) -> None:
        """Options that we have at their defaults alone."""
        for key, default in defaults.items():
            if (value := self.take(key, default, Any if default is None else None)) != default:
                raise self.refusal(key, value)

    def close(self, *for_training: str) -> None:
        """Refuse whatever is left, except for what bears on training alone."""
        for key, value in self._left.items():
            if key not in for_training and "dropout" not in key:
                raise self.refusal(key, value)

    def refusal(self, key: str, value: Any) -> AsrkitError:
        shown = str(value).lower() if isinstance(value, bool) else "null" if value is None else str(value)[:80]
        return AsrkitError(f"{self._source}: '{self._prefix}{key}: {shown}' is not supported.", _LACKING)
