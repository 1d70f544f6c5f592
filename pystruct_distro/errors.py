"""Errors that know which sample they are about."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
