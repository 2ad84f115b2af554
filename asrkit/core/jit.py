"""The decorator for hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except the promise that nothing is infinite: search costs are.
_REORDER_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"fastmath": _REORDER_ARITHMETIC, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function`, to run without the GIL.

    numba's cache does not notice changes in another file, so a kernel calls only kernels beside it.
    """
    options: dict[str, Any] = {"nogil": True, **_OPTIONS}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache directory is writable
        return cast(Function, numba.njit(**options)(function))


def inner_kernel(function: Function) -> Function:
    """A part of kernels. With no entry from Python it compiles sooner."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def lean_kernel(function: Function) -> Function:
    """An inner kernel that allocates nothing, and so need not count references to its arrays on every call."""
    return cast(Function, numba.extending.register_jitable(_nrt=False, **_OPTIONS)(function))
