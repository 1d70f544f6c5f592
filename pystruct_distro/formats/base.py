"""What a format is: a test of a file's first lines, a reader and a writer."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from ..core.input import quote
from .source import MAX_LINE_CHARS, PADDING, Source

if TYPE_CHECKING:
    from ..features.tokenizer import Tokenizer

#: A longer sentence is refused. It is more likely a file whose sentence breaks were lost.
MAX_SENTENCE_LINES = 50_000
MISSING = "_"
REJECTED = ("reject", "ignore")  # Answers in Prodigy.
# So many lines show what is particular to a format.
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
    """Which columns of a table hold what, counting from 0. A model file keeps it."""

    names: list[str]  # The header, with "" for each column that has no name.
    inputs: list[int]  # The words, or the texts of a document.
    labels: list[int]
    sentences: Sequence[int] = ()  # At most one.
    extra: Sequence[int] = ()
    named_by_user: bool = False  # Said of `inputs`.
    lists: bool = False  # Whether a row is a sentence, with all its words in one cell.

    @property
    def used(self) -> list[int]:
        """All the columns that have a role."""
        return [*self.inputs, *self.extra, *self.labels, *self.sentences]

    def title(self, column: int) -> str:
        """Give a column's name, or else say which it is."""
        return self.names[column] or f"column {column + 1}"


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
    multilabel : bool or None
        Whether a sample has any number of labels, or None if the data is to say.
    label_sep : str or None
        What separated the labels in a cell, or "" if the user said that nothing did.
    paths : dict
        A classifier's labels that are tuples, by the text that stands for each.
    fields : dict
        The columns that a classifier reads by name, each with whether it holds numbers.
    n_extra : int or None
        How many columns it reads beside the words, if that is known.
    tool : str or None
        The format, if it was trained on an annotation tool's export.
    tool_settings : dict
        How that tool's project was set up, so that predictions can be imported into it.
    multi_hot : int
        The length of its labels, if they were lists of 0 and 1.
    n_parts : int
        The length of a tagger's labels, if they are tuples.
    are_lemmas : bool
        Whether a tagger's labels are edits of its words.
    tokenizer : Tokenizer or None
        Splits raw text for a tagger.
    raw : bool
        Whether all plain text is raw to it, as it learned from raw text or from characters.
    """

    kind: str | None = None
    labels: Collection[str] = ()
    label: str | None = None
    n_features: int | None = None
    roles: ColumnRoles | None = None
    is_known: Callable[[str], bool] | None = None
    multilabel: bool | None = None
    label_sep: str | None = None
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    fields: Mapping[str, bool] = field(default_factory=dict)
    n_extra: int | None = None
    tool: str | None = None
    tool_settings: Mapping[str, Any] = field(default_factory=dict)
    multi_hot: int = 0
    n_parts: int = 1
    are_lemmas: bool = False
    tokenizer: "Tokenizer | None" = None
    raw: bool = False

    def saved(self) -> dict[str, Any]:
        """Return, as JSON data, what a trained model does not know by itself."""
        layout = self.roles and self.roles._asdict()
        known = {"layout": layout, "tool": self.tool, "multi_hot": self.multi_hot}
        known["tool_settings"] = dict(self.tool_settings)
        always = {"kind": self.kind, "label": self.label, "label_sep": self.label_sep}
        return always | {key: value for key, value in known.items() if value}

    def restored(self, saved: Any) -> "Expected":
        """Return this with what `saved` gave, or raise a ``ValueError`` if that is damaged."""
        kinds = SEQUENCES if self.kind in SEQUENCES else (str(self.kind),)
        if not isinstance(saved, dict) or saved.get("kind") not in kinds:
            raise ValueError(f"its kind of data is not {' or '.join(kinds)}")
        label, label_sep = saved.get("label"), saved.get("label_sep")
        tool, tool_settings = saved.get("tool", self.tool), saved.get("tool_settings", {})
        multi_hot = saved.get("multi_hot", 0)
        if label is not None and not (isinstance(label, str) and self.kind in SEQUENCES):
            raise ValueError("its CoNLL-U column is not one that it can have")
        strings = all(isinstance(value, str | None) for value in (tool, label_sep))
        if not (strings and isinstance(tool_settings, dict) and multi_hot in (0, len(self.labels))):
            raise ValueError("its format is not one that it can have")
        return replace(
            self,
            kind=saved["kind"],
            label=label,
            label_sep=label_sep,
            roles=_restored_roles(saved["layout"]) if "layout" in saved else self.roles,
            tool=tool,
            tool_settings=tool_settings,
            multi_hot=int(multi_hot),
        )


def _restored_roles(saved: Any) -> ColumnRoles:
    with suppress(TypeError, KeyError):
        if "word" in saved:  # Before format 4, a role had one column or None.
            single = [saved[key] for key in ("word", "label", "sentence")]
            columns = [[] if column is None else [column] for column in single]
            rest = saved["extra"], saved["vouched"], saved.get("lists", False)
            saved = dict(zip(ColumnRoles._fields, (saved["names"], *columns, *rest), strict=True))
        roles = ColumnRoles(**saved)
        named = isinstance(roles.names, list) and all(type(name) is str for name in roles.names)
        inside = all(type(c) is int and 0 <= c < len(roles.names) for c in roles.used)
        if named and inside and roles.inputs:
            return roles
    raise ValueError("its columns are not those of a table")


COLUMN_OPTIONS = ("word_column", "text_column", "label_column", "sentence_column", "extra_columns")


@dataclass(frozen=True)
class Request:
    """How to read a file: the user's options, and what the command needs.

    Each of `COLUMN_OPTIONS` may be given as None, a name, a number or a list of them, and is kept
    as a tuple of strings.
    """

    format: str | None = None
    encoding: str | None = None
    label: str | None = None
    word_column: Any = ()
    text_column: Any = ()
    label_column: Any = ()
    sentence_column: Any = ()
    extra_columns: Any = ()
    label_sep: str | None = None
    sheet: str | None = None
    labelled: bool = True  # Whether gold labels are needed. If not, predictions will be written.
    probabilities: bool = False
    top: int | None = None  # How many of its best labels a classifier is to write.
    min_confidence: float | None = None
    to_conllu: bool = False  # Whether plain text is to be written as CoNLL-U.
    expected: Expected = field(default_factory=Expected)

    def __post_init__(self) -> None:
        for option in COLUMN_OPTIONS:
            given = getattr(self, option)
            columns = () if given is None else given if _is_collection(given) else [given]
            object.__setattr__(self, option, tuple(str(column).strip() for column in columns))

    @property
    def keeps_cells_whole(self) -> bool:
        """Whether the user has said, now or in training, that a cell is never several labels."""
        separator = self.expected.label_sep if self.label_sep is None else self.label_sep
        return separator in ("", "none")

    @property
    def column_names(self) -> list[str]:
        """The names, as opposed to numbers, by which the user may have asked for columns."""
        asked = [column for option in COLUMN_OPTIONS for column in getattr(self, option)]
        names = [*asked, *(name.strip() for column in asked for name in column.split(","))]
        return [name for name in names if not name.isdecimal()]


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


class Evidence(IntEnum):
    """How strongly the first lines of a file speak for a format."""

    NONE = 0
    POSSIBLE = 1
    LIKELY = 2  # The lines have a regular shape.
    STRONG = 3  # They parse as a spreadsheet's rows, as some other formats happen to.
    CLEAR = 4  # They have something that only this format has.
    EXPORT = 5  # They are JSON or CSV, as one annotation tool lays it out.


class Sample(NamedTuple):
    """A sentence, row or document, with the lines that it came from."""

    start: int  # The number of the first line.
    lines: list[str]
    x: Any = None  # None where the lines are only blank ones and comments.
    y: Any = None  # A list of words' labels or of spans; or what `classes` takes.
    at: Any = None  # The line number of each word, or of the sample.
    ends: Sequence[int] = ()  # In a table, where in `lines` each row ends.
    weight: float = 1.0
    cuts: Sequence[int] = ()  # If it is several sentences, where each starts and the last ends.
    confidence: float | None = None  # The model's, in the whole answer that is being written.


class LabelSite(NamedTuple):
    """Where labels stand, in words for messages, and what ``_`` means there."""

    name: str
    underscore: Literal["gap", "label", "unclear"] = "unclear"
    holds_words: bool = False  # Then 1 and 1.0 differ, and NaN is a label like any other.


class Format(ABC):
    """Reads the samples of a source, and puts labels into their lines.

    Attributes
    ----------
    kind : str
        What a sample is, one of `KINDS`.
    sites : list of LabelSite
        Where the labels stand. If there are several, a label is a tuple.
    label : str or None
        The same as a value of ``--label``, in CoNLL-U.
    roles : ColumnRoles or None
        The columns that it reads, if it has a choice.
    tool_settings : dict
        What a model should remember of an annotation tool's project, as JSON data.
    skipped : list
        The lines that were left out because their annotator did not accept them.
    """

    name: ClassVar[str]
    kinds: tuple[str, ...] = ("sentences",)
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # The column options of a `Request` that it takes.
    sites: Sequence[LabelSite] = (LabelSite("the label"),)
    label: str | None = None
    roles: ColumnRoles | None = None
    holds_confidence = False  # Whether `write` uses a sample's `confidence`.

    def __init__(self, source: Source, request: Request) -> None:
        self.source, self.request = source, request
        self.kind = request.expected.kind or self.kinds[0]
        self.tool_settings: dict[str, Any] = {}
        self.skipped: list[Any] = []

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

    def write_unanswered(self, sample: Sample) -> list[str]:
        """Give the lines of a document or row that the model is too unsure of."""
        # Among sets of labels, the empty one is an answer.
        return self.write(sample, [MISSING] if self.request.expected.multilabel else [], [])

    @classmethod
    def has_suffix(cls, source: Source) -> bool:
        """Say whether the file's name is one that this format goes by."""
        return source.name.lower().removesuffix(".gz").endswith(cls.suffixes)

    def cells(self, labels: Sequence[str], probabilities: Sequence[str]) -> list[list[str]]:
        """Give what to add to each word, or to the one row, where several labels share a cell."""
        columns = [labels, probabilities][: 1 + self.request.probabilities]
        if self.kind in SEQUENCES:
            return list(map(list, zip(*columns, strict=True)))
        expected = self.request.expected
        in_labels = any("," in label for label in expected.labels) if labels[1:] else False
        separator = (expected.label_sep or "|") if in_labels else ","
        return [[separator.join(column) for column in columns]]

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
        tokenizer = self.request.expected.tokenizer
        words = list(tokenizer(text).words) if tokenizer else split_at_blanks(text)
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
