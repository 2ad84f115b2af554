"""A Kaldi-style speech recognition toolkit."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asrkit.core.errors import AsrkitError
    from asrkit.lang.tokens import TokenIDConverter
    from asrkit.recognizer import Recognizer

__version__ = "0.4.0"
__all__ = ["AsrkitError", "Recognizer", "TokenIDConverter"]
_HOMES = {
    "AsrkitError": "asrkit.core.errors",
    "Recognizer": "asrkit.recognizer",
    "TokenIDConverter": "asrkit.lang.tokens",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that commands with nothing to do never import numpy.
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'asrkit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
