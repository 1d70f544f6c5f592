"""Readings that users declare: a list of words and phrases, a mapping, or a function of a word."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from ..checks import is_flag, require
from ..core.types import Array
from .spelling import composed, lowered

#: A phrase's first token reads as ``MARKS[1]`` and the others as ``MARKS[2]``.
MARKS = ["", "B", "I"]


def checked_list(name: str, given: Any) -> Any:
    """Return what a name was declared as: a function, or else as JSON data."""
    if isinstance(given, Mapping):
        for word, value in given.items():
            usable = isinstance(word, str) and isinstance(value, str | Integral | np.bool_)
            require(usable, f"each entry of {name!r}", {word: value}, "a word and a string")
        return {str(word): _as_string(value) for word, value in given.items()}
    if callable(given):
        return given
    listed = isinstance(given, Collection) and not isinstance(given, str | bytes)
    require(listed, repr(name), given, "a list of words, a mapping or a function")
    for entry in given:
        require(isinstance(entry, str), f"each entry of {name!r}", entry, "a word or a phrase")
    words = list(map(str, given))
    return sorted(words) if isinstance(given, set | frozenset) else words


class Phrases:
    """Finds the entries of a list in sentences, in any case. Spaces part a phrase's words."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = {" ".join(entry.split()) for entry in lowered(composed(entries))} - {""}
        self._beginnings = {
            entry[:i] for entry in self._entries if " " in entry for i in _spaces(entry)
        }

    def mark(self, words: Sequence[str], offsets: Array) -> Array:
        """Return each token's place in `MARKS`. From the left, the longest entry wins."""
        marks = np.zeros(len(words), dtype=np.int32)
        for start, stop in pairwise(offsets.tolist()):
            while start < stop:
                text, end, last = words[start], start + 1, 0
                while True:
                    if text in self._entries:
                        last = end
                    if end == stop or text not in self._beginnings:
                        break
                    text, end = f"{text} {words[end]}", end + 1
                if last:
                    marks[start], marks[start + 1 : last] = 1, 2
                start = last or start + 1
        return marks


def word_reading(name: str, given: Any) -> Callable[[list[str]], list[str]]:
    """Turn a checked mapping or function into a reading; the empty string is no value."""
    if isinstance(given, dict):
        find = dict(zip(composed(given), given.values(), strict=True)).get
        return lambda forms: [find(form) or find(form.lower(), "") for form in forms]

    def read(form: str) -> str:
        value = given(form)
        usable = value is None or isinstance(value, str | Integral | np.bool_)
        require(usable, f"{name}({form!r:.40})", value, "a string, an integer, a bool or None")
        return _as_string(value)

    return lambda forms: list(map(read, forms))


def _as_string(value: Any) -> str:
    return "" if value is None or (is_flag(value) and not value) else str(value)


def _spaces(text: str) -> list[int]:
    return [i for i, character in enumerate(text) if character == " "]
