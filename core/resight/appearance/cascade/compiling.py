"""The decorators that compile kernels with Numba.

Numba's disk cache misses edits to this file, so delete `__pycache__` after making one.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from numba import config, njit

from resight.common.caches import writable_cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# The fast-math flags leave out "nnan", "ninf" and "reassoc", so NaN is handled and sums keep their order.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a kernel that Python calls. It is cached on disk if it can be, and releases the GIL."""
    compile_kernel = partial(njit, function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # Numba can write neither beside the source nor in the user's home
        return cast(Function, compile_kernel(cache=True))
    with suppress(RuntimeError, OSError):
        config.CACHE_DIR = str(writable_cache_folder() / "kernels")
        return cast(Function, compile_kernel(cache=True))
    return cast(Function, compile_kernel(cache=False))


def inner(function: Function) -> Function:
    """Compile a part of other kernels, which is cached with them. Python must not call it."""
    return cast(Function, njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile an `inner` function into each of its callers, so that a hot path does not pay for the call."""
    return cast(Function, njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))
