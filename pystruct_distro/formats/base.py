"""What a format is: a test of a file's first lines, a reader and a writer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from .errors import quote
from .source import MAX_LINE_CHARS, PADDING, Source

MAX_SENTENCE_LINES = 50_000
MISSING = "_"
# The kinds of sample, each with what a model of that kind takes.
KINDS = {
    "sentences": "sentences of words",
    "rows": "svmlight rows",
    "documents": "a folder of documents",
}

split_at_blanks: Callable[[str], list[str]] = re.compile(r"[^ \t]+").findall
_UNWRITABLE = re.compile(r"[\t\r\n\0]|^[ \f\ufeff\x1a]|[ \f\ufeff\x1a]$|^$")


@dataclass(frozen=True)
class Expected:
    """What a model, or the training set, expects of further data."""

    kind: str | None = None
    labels: Collection[str] = ()
    label: str | None = None  # Where its labels stand in CoNLL-U, if that is known.
    n_features: int | None = None  # The width of its svmlight rows.


@dataclass(frozen=True)
class Request:
    """How to read a file: the user's options, and whether gold labels are needed."""

    format: str | None = None
    encoding: str | None = None
    label: str | None = None
    labelled: bool = True
    expected: Expected = Expected()


class Evidence(IntEnum):
    """How strongly the first lines of a file speak for a format."""

    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    CLEAR = 3


class Sample(NamedTuple):
    """A sentence, row or document, with the lines that it came from."""

    start: int  # The number of the first line.
    lines: list[str]
    x: Any = None  # None where the lines are only blank ones and comments.
    y: Any = None  # A label, or a list with one for each word; MISSING where the file has none.
    at: Any = None  # The line number of each label, shaped like `y`.


class Format(ABC):
    """Reads the samples of a source, and puts labels into their lines.

    Attributes
    ----------
    kind : str
        What a sample is, one of `KINDS`.
    label_place : str
        Where the labels stand, in words for messages.
    label : str or None
        The same as a value of ``--label``, in CoNLL-U.
    """

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]] = ("sentences",)
    label_place = "the label"
    label: str | None = None

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self.kind = request.expected.kind or self.kinds[0]

    @classmethod
    @abstractmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        """Test ``source.head``. A damaged file should pass, so that the reader names its fault."""

    @abstractmethod
    def __iter__(self) -> Iterator[Sample]:
        """Yield samples whose lines, put together, are the whole source."""

    @abstractmethod
    def write(self, sample: Sample, labels: Sequence[str]) -> list[str]:
        """Give the lines of `sample` with its `labels`, which in a sentence are one a word."""

    def stack(self, X: list[Any], at: list[Any]) -> Any:
        """Turn the `x` of some samples into what a model takes."""
        return X

    def check_labels(self, line: int, labels: Iterable[str], forbidden: str = "") -> None:
        """Refuse a label that would be read back as something else."""
        for label in labels:
            if _UNWRITABLE.search(label) or any(char in label for char in forbidden):
                cause = "cannot be written in this format, as it is empty or has a separator in it"
                raise self.source.error(line, f"the label {quote(label)} {cause}")

    def paragraphs(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each run of lines up to and including a blank one, with its first line number."""
        start, size = 1, 0
        lines: list[str] = []
        for line in self.source:
            lines.append(line)
            size += len(line)
            if not line.strip(PADDING):
                yield start, lines
                start, lines, size = start + len(lines), [], 0
            elif len(lines) > MAX_SENTENCE_LINES or size > MAX_LINE_CHARS:
                raise self.too_long(start, "put a blank line between sentences")
        if lines:
            yield start, lines

    def too_long(self, line: int, remedy: str) -> ValueError:
        """Make the error for a sentence past the limits."""
        limits = f"{MAX_SENTENCE_LINES:,} words or {MAX_LINE_CHARS:,} characters"
        return self.source.error(line, f"the sentence has more than {limits}; {remedy}")


def contents(source: Source) -> list[str]:
    """Give the start of each line of the head, without padding. A blank line gives ``""``."""
    return [line.strip(PADDING)[:2000] for line in source.head]


def most(votes: Iterable[Any], share: float = 0.5) -> bool:
    """Say whether more than `share` of `votes` are true."""
    counted = list(map(bool, votes))
    return sum(counted) > share * len(counted)
