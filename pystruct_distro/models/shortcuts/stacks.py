"""Stacking a list of small arrays that a learner passes again and again."""

from collections.abc import Callable
from operator import attrgetter, is_
from typing import Any

import numpy as np

from ...core.corpus import offsets_of
from ...core.types import Array
from .base import Unusual

_FORM = attrgetter("dtype", "ndim", "flags.c_contiguous")


class Stacker:
    """Joins lists of arrays with rows of shape ``row``, if they have up to ``most`` rows in all.

    It holds the last list's arrays, so as to check their types and shapes only once. Their values
    are read afresh each time, so a change in place is seen.
    """

    def __init__(self, row: tuple[int, ...], kinds: str, most: int) -> None:
        self.row, self.kinds, self.most = row, kinds, most
        self.last: tuple[tuple[Array, ...], Array, Callable[[], Array]] | None = None
        self.slices: tuple[Array | None, list[slice]] = None, []

    def __call__(self, arrays: Any) -> tuple[Array, Array]:
        """Return the arrays as one, which must not be changed, and their offsets."""
        if type(arrays) is not list and not (type(arrays) is np.ndarray and arrays.ndim):
            raise Unusual
        last = self.last
        if last is None or len(arrays) != len(last[0]) or not all(map(is_, arrays, last[0])):
            last = self.last = self._checked(tuple(arrays))
        return last[2](), last[1]

    def split(self, stacked: Array, offsets: Array) -> list[Array]:
        """Invert the call, and be ready for it."""
        known, slices = self.slices
        if known is not offsets:
            bounds = offsets.tolist()
            slices = list(map(slice, bounds, bounds[1:]))
            self.slices = offsets, slices
        pieces = list(map(stacked.__getitem__, slices))
        self.last = tuple(pieces), offsets, lambda: stacked
        return pieces

    def _checked(self, arrays: tuple[Any, ...]) -> Any:
        if len(arrays) > self.most or set(map(type, arrays)) != {np.ndarray}:
            raise Unusual
        dtype, row = arrays[0].dtype, self.row
        if dtype.kind not in self.kinds or set(map(_FORM, arrays)) != {(dtype, 1 + len(row), True)}:
            raise Unusual
        offsets = offsets_of(list(map(len, arrays)))
        if not 0 < offsets[-1] <= self.most or {x.shape[1:] for x in arrays} != {row}:
            raise Unusual
        views = [x.data for x in arrays]  # memoryviews join several times faster than arrays do

        def join() -> Array:
            return np.frombuffer(bytearray().join(views), dtype).reshape(-1, *row)

        return arrays, offsets, join
