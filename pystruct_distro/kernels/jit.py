"""The two decorators that compile every kernel."""

from collections.abc import Callable
from typing import Any

import numba

# Enough freedom to vectorise sums and maxima. "ninf" is left out: -inf marks what is forbidden.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point on first use, and cache it on disk if there is anywhere to write."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return numba.njit(nogil=True, **_OPTIONS)(function)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel, to be inlined. It cannot allocate, and Python cannot call it.

    Reference counting is off: on rows of a few dozen floats it costs more than the arithmetic.
    """
    return numba.njit(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )(function)
