"""What the formats of tokenised sentences share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .errors import quote
from .source import MAX_LINE_CHARS, PADDING, Source

MAX_SENTENCE_LINES = 50_000
MISSING = "_"

_UNWRITABLE = re.compile(r"[\t\r\n\0]|^[ \f\ufeff\x1a]|[ \f\ufeff\x1a]$|^$")


class Sentence(NamedTuple):
    """A sentence with the lines that it came from. Blank lines and comments have no words."""

    start: int  # The number of the first line.
    lines: list[str]
    rows: list[int]  # For each word, the index of its line in `lines`.
    words: list[str]
    labels: list[str]  # MISSING where the file gives none.


class SentenceFormat(ABC):
    """Reads the sentences of a source and puts labels into their lines."""

    label_column = "the last column"

    def __init__(self, source: Source) -> None:
        self.source = source

    @abstractmethod
    def __iter__(self) -> Iterator[Sentence]:
        """Yield sentences whose lines, put together, are the whole source."""

    @abstractmethod
    def write(self, sentence: Sentence, labels: Sequence[str]) -> list[str]:
        """Return the lines of `sentence` with one label for each word."""


def check_label(source: Source, line: int, label: str, forbidden: str = "") -> None:
    """Refuse a label that would be read back as something else."""
    if _UNWRITABLE.search(label) or any(char in label for char in forbidden):
        raise source.error(
            line,
            f"the label {quote(label)} cannot be written in this format, "
            "as it is empty or has a separator in it",
        )


def paragraphs(source: Source) -> Iterator[tuple[int, list[str]]]:
    """Yield each run of lines up to and including a blank one, with its first line number."""
    start, size = 1, 0
    lines: list[str] = []
    for line in source:
        lines.append(line)
        size += len(line)
        if not line.strip(PADDING):
            yield start, lines
            start += len(lines)
            lines, size = [], 0
        elif len(lines) > MAX_SENTENCE_LINES or size > MAX_LINE_CHARS:
            raise source.error(
                start,
                f"the sentence has more than {MAX_SENTENCE_LINES:,} lines or "
                f"{MAX_LINE_CHARS:,} characters; put a blank line between sentences",
            )
    if lines:
        yield start, lines
