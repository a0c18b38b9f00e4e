"""How kernels are compiled. Numba's disk cache misses edits to this file: delete `__pycache__` after one."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# No "nnan" or "ninf", and no "reassoc": NaN is still handled, and sums keep their order.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """A kernel that Python calls."""
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """A part of other kernels, which is cached with them. Python must not call it."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))
