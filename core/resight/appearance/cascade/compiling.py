"""The decorators that compile kernels with Numba.

Numba's disk cache misses edits to this file, so delete `__pycache__` after making one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# The fast-math flags leave out "nnan", "ninf" and "reassoc", so NaN is handled and sums keep their order.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a kernel that Python calls. It is cached on disk, and releases the GIL."""
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a part of other kernels, which is cached with them. Python must not call it."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile an `inner` function into each of its callers, so that a hot path does not pay for the call."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
