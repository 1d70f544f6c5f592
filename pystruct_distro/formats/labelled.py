"""The former name of `reading.read`, until its users have switched."""

from typing import Any

from .base import Request
from .reading import read_corpus


def read_labelled(path: Any, **options: Any) -> tuple[str, Any, list[Any]]:
    """Give the format, `X` and `y`."""
    corpus = read_corpus(path, Request(**options))
    return corpus.format, corpus.X, corpus.y
