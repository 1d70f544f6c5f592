"""What templates read from a word's own characters: its form, its lower case and its shape.

In a shape, ``X`` is a capital, ``x`` a small letter and ``d`` a digit. Of the scripts without
case, ``C`` is Han, ``H`` hiragana, ``K`` katakana and ``a`` any other. Combining marks and
invisible joiners are dropped, every other character stands for itself, and a run counts once.
Words are read in NFC, so the two spellings of an accented letter are one.
"""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import groupby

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
_ASCII = "".join(_CLASSES[code] for code in range(128)).encode().ljust(256)
_in_nfc = partial(unicodedata.normalize, "NFC")


def composed(words: Iterable[str]) -> list[str]:
    """Return words in NFC, which is how every reading takes them."""
    return list(map(_in_nfc, words))


def lowered(forms: Iterable[str]) -> list[str]:
    """Return words in lower case."""
    return list(map(str.lower, forms))


def shapes(forms: Iterable[str]) -> list[str]:
    """Return words' shapes."""
    # Bytes are translated several times faster.
    return [
        _collapsed(f.encode().translate(_ASCII).decode() if f.isascii() else f.translate(_CLASSES))
        for f in forms
    ]


@lru_cache(maxsize=2**12)
def _collapsed(classes: str) -> str:
    return "".join([symbol for symbol, _ in groupby(classes)])
