"""The basic templates' features by name, for use with other taggers."""

from collections.abc import Sequence
from functools import lru_cache

from .presets import BASIC
from .spelling import composed, lowered, shapes
from .templates import parse_template

_PARTS = [parse_template(name).parts[0] for name in BASIC]
_RECIPES = [
    (name + "=", part.reading, slice(part.n) if part.cut == "pre" else slice(-part.n, None), part.n)
    for name, part in zip(BASIC[1:], _PARTS[1:], strict=True)
]
_STEPS = [part.offsets[0] for part in _PARTS]
_REACH = max(map(abs, _STEPS))
_BEFORE, _AFTER = (
    [tuple("" if part.cut else name + side for name, part in zip(BASIC, _PARTS, strict=True))]
    * _REACH
    for side in ("<start>", "<end>")
)


def token_features(sentence: Sequence[str]) -> list[list[str]]:
    """Name each token's features under ``features="basic"``, in the form that CRFsuite takes.

    Parameters
    ----------
    sentence : sequence of str
        The words.

    Returns
    -------
    list of list of str
        For each word, the names of its features.
    """
    words = list(map(_names_from, sentence))
    columns = zip(*_BEFORE, *words, *_AFTER, strict=True)
    shifted = [
        names[_REACH + step :][: len(words)] for names, step in zip(columns, _STEPS, strict=True)
    ]
    return [list(filter(None, item)) for item in zip(*shifted, strict=True)]


@lru_cache(maxsize=2**13)
def _names_from(word: str) -> tuple[str, ...]:
    """Return the feature that each template makes of a word, or "" for none."""
    forms = composed([word])
    read = {"w": lowered(forms)[0], "shape": shapes(forms)[0]}
    names = [
        start + string[piece] if len(string := read[reading]) >= n else ""
        for start, reading, piece, n in _RECIPES
    ]
    return ("bias", *names)
