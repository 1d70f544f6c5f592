"""What templates read from a word's own characters: its form, its lower case and its shape.

In a shape, ``X`` is a capital, ``x`` a small letter and ``d`` a digit. Of the scripts without
case, ``C`` is Han, ``H`` hiragana, ``K`` katakana and ``a`` any other. Combining marks and
invisible joiners are dropped, every other character stands for itself, and a run counts once.
Words are read in NFC, so the two spellings of an accented letter are one.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby

import numpy as np

from ...core.types import Array

_SCRIPTS = {"CJK": "C", "IDEOGRAPHIC": "C", "HIRAGANA": "H", "KATAKANA": "K"}


class _CharacterClasses(dict[int, str]):
    """A table for ``str.translate`` that fills itself as characters turn up."""

    def __missing__(self, code: int) -> str:
        symbol = character = chr(code)
        category = unicodedata.category(character)
        if category in ("Lu", "Lt"):
            symbol = "X"
        elif category == "Ll":
            symbol = "x"
        elif category[0] == "L":
            script = unicodedata.name(character, "").removeprefix("HALFWIDTH ")
            symbol = _SCRIPTS.get(script.replace("-", " ").partition(" ")[0], "a")
        elif category[0] == "N":
            symbol = "d"
        elif category[0] == "M" or category == "Cf":
            symbol = ""
        self[code] = symbol
        return symbol


_CLASSES = _CharacterClasses()
_ASCII = "".join(_CLASSES[code] for code in range(128)).encode() + bytes(range(128, 256))
_OTHERS = re.compile("[^\0-\x7f][^\x01-\x7f]*")  # Other characters, and the NULs between them.
_PRIVATE = range(0xF0000, 0x10FFFE)
_in_nfc = partial(unicodedata.normalize, "NFC")


def composed(words: Iterable[str]) -> list[str]:
    """Return words in NFC, which is how every reading takes them."""
    return list(map(_in_nfc, words))


def lowered(forms: Iterable[str]) -> list[str]:
    """Return words in lower case."""
    return list(map(str.lower, forms))


def shapes(forms: Iterable[str]) -> list[str]:
    """Return words' shapes."""
    return ["".join([key for key, _ in groupby(form.translate(_CLASSES))]) for form in forms]


def spelling_text(words: Sequence[str], as_given: bool = False) -> Array:
    """Return words as the ``text`` of `kernels.templates.record_words`, all in one string.

    ``as_given`` is for strings that a user's reading gave, which have nothing but their form.
    """
    text = (separator := "\0").join(words)
    if text.count(separator) >= len(words):
        # Like NUL, a character for private use has no case and combines with nothing.
        separator = min(set(map(chr, _PRIVATE)) - set(text)) if words else separator
        text = separator.join(words)
    if as_given:
        readings = text, text, text, ""
    else:
        readings = (text := _in_nfc(text)), text.lower(), _classes(text), ""
    # The codec's byte-order mark is the character to skip.
    return np.frombuffer(bytearray(separator.join(readings), "utf-32", "surrogatepass"), np.int32)


def _classes(text: str) -> str:
    """Do ``text.translate(_CLASSES)``, with ASCII as bytes, which is many times faster."""
    text = text.encode("utf-8", "surrogatepass").translate(_ASCII).decode("utf-8", "surrogatepass")
    return text if text.isascii() else _OTHERS.sub(lambda run: run[0].translate(_CLASSES), text)
