"""The basic templates' features by name, for use with other taggers."""

from collections.abc import Sequence
from functools import lru_cache

from ..features.templates.notation import parse_template
from ..features.templates.presets import BASIC
from ..features.templates.spelling import composed, lowered, shapes

_PARTS = {name: parse_template(name).parts[0] for name in BASIC}
_STEPS = [part.offsets[0] for part in _PARTS.values()]
_REACH = max(map(abs, _STEPS))
# What each template makes of a place outside the sentence, and how it cuts a word.
_START = ["" if part.cut else name + "<start>" for name, part in _PARTS.items()]
_END = ["" if part.cut else name + "<end>" for name, part in _PARTS.items()]
_CUTS = [
    (name + "=", part.reading, part.n, slice(part.n) if part.cut == "pre" else slice(-part.n, None))
    for name, part in _PARTS.items()
    if name != "bias"
]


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
    columns = zip(*[_START] * _REACH, *words, *[_END] * _REACH, strict=True)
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
        for start, reading, n, piece in _CUTS
    ]
    return ("bias", *names)
