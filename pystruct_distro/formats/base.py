"""What a format is: a test of a file's first lines, a reader and a writer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

from ..core.input import quote
from .source import MAX_LINE_CHARS, PADDING, Source

MAX_SENTENCE_LINES = 50_000
MISSING = "_"
REJECTED = ("reject", "ignore")  # Answers in Prodigy.
# So many lines show the marks of a format.
FIRST_LINES = 200
# The kinds of sample, each with what a model of that kind takes.
KINDS = {
    "sentences": "sentences of words",
    "features": "sentences of features, as in CRFsuite's files",
    "spans": "texts with spans",
    "rows": "svmlight rows",
    "documents": "a folder, a table or lines of documents",
}
SEQUENCES = ("sentences", "features")

split_at_blanks: Callable[[str], list[str]] = re.compile(r"[^ \t]+").findall
_UNWRITABLE = re.compile(r"[\t\r\n\0]|^[ \f\ufeff\x1a]|[ \f\ufeff\x1a]$|^$")


class ColumnRoles(NamedTuple):
    """Which column of a table holds what, counting from 0. A model file keeps it."""

    names: list[str]  # The header, with "" for each column that has no name.
    word: int  # Or the text of a document.
    label: int | None
    sentence: int | None
    extra: list[int]
    vouched: bool  # Whether the user named `word`.
    lists: bool = False  # Whether a row is a sentence, with all its words in one cell.


@dataclass(frozen=True)
class Expected:
    """What a model, or a training set, expects of further data.

    Attributes
    ----------
    kind : str or None
        One of `KINDS`. A tagger of words takes spans too.
    labels : collection of str
    label : str or None
        Where its labels stand in CoNLL-U, if that is known.
    n_features : int or None
        The width of its svmlight rows.
    roles : ColumnRoles or None
    is_known : callable or None
        Tells whether a tagger was trained on a word.
    multilabel : bool
    n_extra : int or None
        How many columns it reads beside the words, if that is settled.
    tool : str or None
        The format, if it was trained on an annotation tool's export.
    multi_hot : int
        The length of its labels, if they were lists of 0 and 1.
    n_parts : int
        The length of a tagger's labels, if they are tuples.
    tokenise : callable
        Splits raw text into words for a tagger.
    raw : bool
        Whether all plain text is raw to it, as it learned from raw text or from characters.
    """

    kind: str | None = None
    labels: Collection[str] = ()
    label: str | None = None
    n_features: int | None = None
    roles: ColumnRoles | None = None
    is_known: Callable[[str], bool] | None = None
    multilabel: bool = False
    n_extra: int | None = None
    tool: str | None = None
    multi_hot: int = 0
    n_parts: int = 1
    tokenise: Callable[[str], list[str]] = split_at_blanks
    raw: bool = False

    def saved(self) -> dict[str, Any]:
        """Return, as JSON data, what a trained model does not know by itself."""
        layout = self.roles and self.roles._asdict()
        known = {"layout": layout, "tool": self.tool, "multi_hot": self.multi_hot}
        return {"kind": self.kind, "label": self.label} | {k: v for k, v in known.items() if v}

    def restored(self, saved: Any) -> "Expected":
        """Return this with what `saved` gave, or raise a ``ValueError`` if that is damaged."""
        kinds = SEQUENCES if self.kind in SEQUENCES else (str(self.kind),)
        if not isinstance(saved, dict) or saved.get("kind") not in kinds:
            raise ValueError(f"its kind of data is not {' or '.join(kinds)}")
        label, tool, multi_hot = (
            saved.get("label"),
            saved.get("tool", self.tool),
            saved.get("multi_hot", 0),
        )
        if label is not None and not (isinstance(label, str) and self.kind in SEQUENCES):
            raise ValueError("its CoNLL-U column is not one that it can have")
        if not isinstance(tool, str | None) or multi_hot not in (0, len(self.labels)):
            raise ValueError("its format is not one that it can have")
        roles = _restored_roles(saved["layout"]) if "layout" in saved else None
        kind, multi_hot = saved["kind"], int(multi_hot)
        return replace(self, kind=kind, label=label, roles=roles, tool=tool, multi_hot=multi_hot)


def _restored_roles(saved: Any) -> ColumnRoles:
    with suppress(TypeError):
        roles = ColumnRoles(**saved)
        optional = [column for column in (roles.label, roles.sentence) if column is not None]
        columns = [roles.word, *optional, *roles.extra]
        named = isinstance(roles.names, list) and all(type(name) is str for name in roles.names)
        if named and all(type(c) is int and 0 <= c < len(roles.names) for c in columns):
            return roles
    raise ValueError("its columns are not those of a table")


@dataclass(frozen=True)
class Request:
    """How to read a file: the user's options, and what the command needs."""

    format: str | None = None
    encoding: str | None = None
    label: str | None = None
    word_column: str | int | None = None
    text_column: str | int | None = None
    label_column: str | int | None = None
    sentence_column: str | int | None = None
    extra_columns: Sequence[str | int] = ()
    labelled: bool = True  # Whether gold labels are needed. If not, predictions will be written.
    probabilities: bool = False
    expected: Expected = Expected()

    @property
    def column_names(self) -> list[str]:
        """The names, as opposed to numbers, by which the user has asked for columns."""
        asked = self.word_column, self.text_column, self.label_column, self.sentence_column
        names = [str(column).strip() for column in (*asked, *self.extra_columns) if column]
        return [name for name in names if not name.isdecimal()]


class Evidence(IntEnum):
    """How strongly the first lines of a file speak for a format."""

    NONE = 0
    POSSIBLE = 1
    LIKELY = 2  # The lines have a regular shape.
    STRONG = 3  # They parse as a spreadsheet's rows, as some other formats happen to.
    CLEAR = 4  # They have marks that only this format has.
    EXPORT = 5  # They are JSON or CSV, as one annotation tool lays it out.


class Sample(NamedTuple):
    """A sentence, row or document, with the lines that it came from."""

    start: int  # The number of the first line.
    lines: list[str]
    x: Any = None  # None where the lines are only blank ones and comments.
    y: Any = None  # A list of words' labels or of spans; or one label, or a tuple of any number.
    at: Any = None  # The line number of each word, or of the sample.
    ends: Sequence[int] = ()  # In a table, where in `lines` each row ends.
    weight: float = 1.0
    cuts: Sequence[int] = ()  # If it is several sentences, where each starts and the last ends.


class Place(NamedTuple):
    """Where labels stand, in words for messages, and what ``_`` means there."""

    name: str
    underscore: Literal["gap", "label", "unclear"] = "unclear"


class Format(ABC):
    """Reads the samples of a source, and puts labels into their lines.

    Attributes
    ----------
    kind : str
        What a sample is, one of `KINDS`.
    places : list of Place
        Where the labels stand. If there are several places, a label is a tuple.
    label : str or None
        The same as a value of ``--label``, in CoNLL-U.
    roles : ColumnRoles or None
        The columns that it reads, if it has a choice.
    skipped : list of int
        The lines that were left out because their annotator did not accept them.
    """

    name: ClassVar[str]
    kinds: tuple[str, ...] = ("sentences",)
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # The column options of a `Request` that it takes.
    places: Sequence[Place] = (Place("the label"),)
    label: str | None = None
    roles: ColumnRoles | None = None

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self.kind = request.expected.kind or self.kinds[0]
        self.skipped: list[int] = []

    @classmethod
    @abstractmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        """Test ``source.head``. A damaged file should pass, so that the reader names its fault."""

    @abstractmethod
    def __iter__(self) -> Iterator[Sample]:
        """Yield samples whose lines, put together, are the whole source."""

    @abstractmethod
    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        """Give the lines of `sample` with its `labels`, which in a sentence are one a word.

        There is a probability for each label, or none if they were not asked for.
        """

    @classmethod
    def has_suffix(cls, source: Source) -> bool:
        """Say whether the file's name is one that this format goes by."""
        return source.name.lower().removesuffix(".gz").endswith(cls.suffixes)

    def cells(self, labels: Sequence[str], probabilities: Sequence[str]) -> list[list[str]]:
        """Give what to add to each word, or to the one row, with commas between several labels."""
        columns = [labels, probabilities][: 1 + self.request.probabilities]
        if self.kind in SEQUENCES:
            return list(map(list, zip(*columns, strict=True)))
        return [[",".join(column) for column in columns]]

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
        lines: list[str] = []
        start, size = 1, 0
        for line in self.source:
            lines.append(line)
            size += len(line)
            if line[0] in PADDING and is_blank(line):
                yield start, lines
                start, lines, size = start + len(lines), [], 0
            elif len(lines) > MAX_SENTENCE_LINES or size > MAX_LINE_CHARS:
                raise self.too_long(start, "put a blank line between sentences")
        if lines:
            yield start, lines

    def tokens(self, line: int, text: str) -> list[str]:
        """Split raw text into words, as a tagger does."""
        words = self.request.expected.tokenise(text)
        if len(words) > MAX_SENTENCE_LINES:
            raise self.too_long(line, "split the text")
        return words

    def empty(self) -> ValueError:
        """Make the error for a file without samples."""
        return self.source.error(None, "the file is empty, or has only blank lines and comments")

    def too_long(self, line: int, remedy: str) -> ValueError:
        """Make the error for a sentence past the limits."""
        limits = f"{MAX_SENTENCE_LINES:,} words or {MAX_LINE_CHARS:,} characters"
        return self.source.error(line, f"the sentence has more than {limits}; {remedy}")


def contents(source: Source, n_lines: int | None = None) -> list[str]:
    """Give the start of each line of the head, without padding. A blank line gives ``""``.

    With `n_lines`, give only so many, none of them blank or a comment.
    """
    lines = (line.strip(PADDING)[:2000] for line in source.head)
    if n_lines is None:
        return list(lines)
    return list(islice((line for line in lines if line and line[:2] != "# "), n_lines))


def is_blank(text: str) -> bool:
    """Say whether `text` is only padding."""
    return not text.strip(PADDING)


def most(votes: Iterable[Any], share: float = 0.5) -> bool:
    """Say whether more than `share` of `votes` are true."""
    counted = list(map(bool, votes))
    return sum(counted) > share * len(counted)
