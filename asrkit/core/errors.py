"""The one kind of error that users see: where, what, and the way out."""

from collections.abc import Iterable, Sequence


class AsrkitError(Exception):
    """A fault in what the user gave us. The command line prints it without a traceback."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}\n{remedy}" if remedy else problem)
        self.problem = problem


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of `known`, or all of them."""
    import difflib

    choices = sorted(known)
    if close := difflib.get_close_matches(name, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"The choices are: {', '.join(choices)}."


def some(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """The first few of `items`, and how many are left out."""
    rest = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *rest])
