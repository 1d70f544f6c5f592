"""Checks of arguments, and errors that name the argument or the sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray


class SampleError(ValueError):
    """Bad input in one sample. The message is the unit, the index, then ``rest``.

    Parameters
    ----------
    index : int
    rest : str
        Such as ``": the scores overflow"`` or ``" has no labels"``.
    unit : str, default="sample"
    """

    def __init__(self, index: int, rest: str, unit: str = "sample") -> None:
        super().__init__(f"{unit} {index}{rest}")
        self.index, self.rest, self.unit = int(index), rest, unit

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.index, self.rest, self.unit)


@contextmanager
def numbered_from(first: int, unit: str = "sample") -> Iterator[None]:
    """Have errors name a sample by its place in the corpus, rather than in a chunk of it."""
    try:
        yield
    except SampleError as error:
        raise SampleError(first + error.index, error.rest, unit) from None


@contextmanager
def in_dev_set() -> Iterator[None]:
    """Have errors say that they are about the dev set."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the dev set, {error}") from None


def require(condition: Any, name: str, value: Any, wanted: str) -> None:
    """Refuse an argument unless the condition holds."""
    if not condition:
        raise ValueError(f"{name} must be {wanted}, got {value!r:.80}")


def is_word(value: Any, *words: str) -> bool:
    """Compare an argument, which may be an array, with some strings."""
    return isinstance(value, str) and value in words


def is_flag(value: Any) -> bool:
    """Tell whether an argument is True or False."""
    return isinstance(value, bool | np.bool_)


def is_sequence(items: Any) -> bool:
    """Tell an ordered collection from a string, a dict or a set, which can be iterated too."""
    return not isinstance(items, str | bytes | Mapping | set | frozenset) and np.iterable(items)


def all_finite(values: NDArray[Any]) -> bool:
    """Do ``np.isfinite(values).all()``, in half the time on a small array."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return an argument that must be an integer of at least ``least``."""
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, got {value!r}")
    return int(value)


def check_number(value: Any, name: str, *, zero: bool = False) -> float:
    """Return an argument that must be finite and positive, or also zero if ``zero``."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        wanted = "zero or a positive number" if zero else "a positive number"
        raise ValueError(f"{name} must be {wanted}, got {value!r}")
    return number


def check_probability(value: Any, name: str) -> float:
    """Return an argument that must be a number from 0 to 1."""
    is_number = isinstance(value, Real) and not is_flag(value)
    require(is_number and 0 <= value <= 1, name, value, "a number from 0 to 1")
    return float(value)


def real_array(values: Any, demand: str) -> NDArray[Any]:
    """Return float64 values, or raise ``demand``: a cast would drop masks and imaginary parts."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        if not np.ma.is_masked(values) and np.asarray(values).dtype.kind in "biufO":
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{demand}, got {values!r:.80}")


def check_weights(values: Any, n: int, name: str, unit: str) -> NDArray[Any]:
    """Return ``n`` finite, non-negative weights."""
    weights = real_array(values, f"{name} must hold one number per {unit}").copy()
    if weights.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one per {unit}, got {weights.shape}")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        i = bad.argmax()
        raise ValueError(f"{name} must be finite and not negative, but {unit} {i} has {weights[i]}")
    return weights


def sample_weights(given: Any, n: int, unit: str = "sample") -> NDArray[Any]:
    """Return ``sample_weight`` as ``n`` weights that are not all zero; by default ones."""
    if given is None:
        return np.ones(n)
    given = np.full(n, given) if isinstance(given, Real) else given
    weights = check_weights(given, n, "sample_weight", unit)
    if not weights.any():
        raise ValueError(f"every {unit} has a weight of zero")
    return weights


def as_list(samples: Any, name: str) -> Sequence[Any]:
    """Return an argument with one entry per sample as something with a length and an index."""
    if isinstance(samples, (list, tuple)):
        return samples
    if not is_sequence(samples) or hasattr(samples, "nnz"):  # a sparse matrix iterates too
        raise ValueError(
            f"{name} must be a list with one entry per sample, got {type(samples).__name__}"
        )
    return list(samples)
