"""The decorator for hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath except the promise that nothing is infinite: search costs are.
_REORDER_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function, **more_options: Any) -> Function:
    """Compile `function`, to run without the GIL.

    numba's cache does not notice changes in another file, so a kernel calls only kernels beside it.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _REORDER_ARITHMETIC, "error_model": "numpy", **more_options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache directory is writable
        return cast(Function, numba.njit(**options)(function))


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays on every call."""
    return kernel(function, _nrt=False)
