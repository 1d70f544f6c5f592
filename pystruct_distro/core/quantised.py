"""A matrix of weights at one byte each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .types import Array


@dataclass(frozen=True, eq=False)
class Quantised:
    """Stands for the float32 matrix whose row ``f`` is ``codes[f] * steps[f]``.

    Attributes
    ----------
    codes : C-contiguous ndarray of int8, shape (F, d)
    steps : ndarray of float32, shape (F,)
    """

    codes: Array
    steps: Array

    dtype = np.dtype(np.float32)

    @classmethod
    def of(cls, W: Array, steps: Array) -> "Quantised":
        """Round each row to whole multiples of its step, or of a wider one if 127 do not reach."""
        steps = np.maximum(steps, np.abs(W).max(axis=1) / 127).astype(np.float32)
        return cls(np.rint(W / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8), steps)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    @property
    def size(self) -> int:
        return self.codes.size

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Array:
        return np.asarray(self.codes[rows] * self.steps[rows, None])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)
