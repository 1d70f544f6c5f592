"""Checks and joins of arrays of numbers, cheap enough to run for every sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .types import Array


def all_finite(values: Array) -> bool:
    """Do ``np.isfinite(values).all()``, in half the time on a small array."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def real_array(values: Any, demand: str) -> Array:
    """Return float64 values, or raise ``demand``: a cast would drop masks and imaginary parts."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        if not np.ma.is_masked(values) and np.asarray(values).dtype.kind in "biufO":
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{demand}, got {values!r:.80}")


def concatenated(arrays: Sequence[Any], ndim: int, kinds: str) -> Array | None:
    """Join plain arrays in one call; None if any needs a closer look, sample by sample."""
    if set(map(type, arrays)) != {np.ndarray}:
        return None
    try:
        joined = np.concatenate(arrays)
    except (TypeError, ValueError):
        return None
    return joined if joined.ndim == ndim and joined.dtype.kind in kinds else None
