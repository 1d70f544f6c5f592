"""Reading a labelled corpus whole."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise, starmap
from typing import Any, Literal
from unicodedata import is_normalized, normalize

from ..core.display import counted
from ..core.input import DataError, error_at, quote, warn_about, where
from .base import (
    SEQUENCES,
    ColumnRoles,
    Expected,
    Format,
    Request,
)
from .classes import read_classes
from .labels import check_spellings, label_text, word_labels
from .registry import open_format
from .source import Source

FilePath = str | os.PathLike[str]


@dataclass
class DataFile:
    """Labelled samples. Strings are in Unicode's composed form, NFC, but for texts with spans.

    Attributes
    ----------
    name : str
        What messages call the file.
    kind : str
        One of `base.KINDS`.
    X, y : list
        As `read` returns them.
    lines : list
        The line number of each word of each sentence, or of each other sample. In a folder, each
        document's path.
    weights : list of float, or None if all are 1
    label : str or None
        The value of ``--label`` that was read, in CoNLL-U.
    roles : ColumnRoles or None
        The columns that were read, if there was a choice.
    multi_hot : int
        The length of the labels, if they were lists of 0 and 1.
    label_sep, tool, tool_settings
        As in `Expected`.
    starts : dict
        If several files were joined, the name of each, by the number of its first sample.
    """

    name: str
    format: str
    kind: str
    X: Any
    y: list[Any]
    lines: list[Any]
    weights: list[float] | None
    label: str | None
    roles: ColumnRoles | None
    multilabel: bool = False
    multi_hot: int = 0
    label_sep: str | None = None
    tool: str | None = None
    tool_settings: dict[str, Any] = field(default_factory=dict)
    starts: dict[int, str] = field(default_factory=dict)

    @property
    def sequences(self) -> bool:
        """Whether a sample is a sentence, with a label for each word."""
        return self.kind in SEQUENCES

    @property
    def task(self) -> Literal["tagger", "classifier"]:
        """What it trains."""
        return "tagger" if self.sequences or self.kind == "spans" else "classifier"

    @cached_property
    def labels(self) -> set[Any]:
        """The distinct labels; of spans, their types."""
        if self.multi_hot:
            return set(map(str, range(self.multi_hot)))
        if self.kind == "spans":
            return {label for _, _, label in chain.from_iterable(self.y)}
        found = chain.from_iterable(self.y) if self.sequences or self.multilabel else self.y
        return {label for label in found if not isinstance(label, set)} - {None}

    @property
    def words(self) -> list[list[str]]:
        """The words of each sentence. A word's first feature stands for it, if it has no more."""
        if self.kind == "features":
            return [[next(iter(word), "") for word in words] for words in self.X]
        if self.roles and self.roles.extra:
            return [[word[0] for word in words] for words in self.X]
        return list(self.X)

    @property
    def expected(self) -> Expected:
        """What a model trained on it would expect of other data."""
        known = set(chain.from_iterable(self.words)) if self.kind == "sentences" else set()
        return Expected(
            kind="sentences" if self.kind == "spans" else self.kind,
            labels={label for label in self.labels if isinstance(label, str)},
            paths={label_text(x): x for x in self.labels if isinstance(x, tuple)},
            fields=self._fields(),
            label_sep=self.label_sep,
            label=self.label,
            n_features=self.X.shape[1] if self.kind == "rows" else None,
            roles=self.roles,
            is_known=known.__contains__,
            multilabel=self.multilabel,
            n_extra=len(self.roles.extra) if self.roles else 0,
            tool=self.tool,
            tool_settings=self.tool_settings,
            multi_hot=self.multi_hot,
            n_parts=len(self.label_columns) if self.sequences else 1,
        )

    @property
    def label_columns(self) -> list[str]:
        """What each column of labels is called."""
        if self.label or not self.roles:
            return (self.label or "").split(",")
        return list(map(self.roles.title, self.roles.labels))

    def _fields(self) -> dict[str, bool]:
        names = self.X[0] if self.kind == "documents" and isinstance(self.X[0], dict) else ()
        return {name: any(type(row[name]) is float for row in self.X) for name in names}

    def places_of(self, wanted: Callable[[Any], bool]) -> list[tuple[int, Any]]:
        """List the line and the label of each word whose label is `wanted`."""
        pairs = zip(chain(*self.lines), chain(*self.y), strict=True)
        return [(line, label) for line, label in pairs if wanted(label)]

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Have errors about this data name the file, and a sample by its line."""
        from ..checks import SampleError

        try:
            yield
        except DataError:
            raise
        except SampleError as error:
            at = self.lines[error.index][0] if self.sequences else self.lines[error.index]
            names = [name for start, name in self.starts.items() if start <= error.index]
            name, line = (at, None) if isinstance(at, str) else ([self.name, *names][-1], at)
            cause = error.rest[2:] if error.rest[:1] == ":" else f"the {error.unit}{error.rest}"
            raise error_at(name, line, cause) from None
        except ValueError as error:
            raise error_at(self.name, None, str(error)) from None


def read(
    path: FilePath | Sequence[FilePath],
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: str | None = None,
    word_column: str | int | None = None,
    text_column: str | int | Sequence[str | int] | None = None,
    label_column: str | int | Sequence[str | int] | None = None,
    sentence_column: str | int | None = None,
    extra_columns: Sequence[str | int] = (),
    label_sep: str | None = None,
    sheet: str | None = None,
    n_features: int | None = None,
) -> tuple[Any, list[Any]]:
    """Read labelled data in any of the command line's formats, with the same checks.

    Parameters
    ----------
    path : path-like, or a list of them
        A file, gzipped or not, a folder, or ``-`` for standard input. Several are joined.
    format : str, optional
        Such as ``"conllu"``, ``"columns"`` or ``"csv"``. By default the content decides.
    encoding : str, optional
        The encoding of a file that is not UTF-8 and has no byte-order mark.
    label : str, optional
        The label in CoNLL-U: a column (``"upos"`` by default), ``"morph"`` for UPOS with FEATS,
        or a key such as ``"FEATS:Case"`` or ``"MISC:NER"``. Several, as in ``"upos,xpos"``,
        make each label a tuple.
    word_column, text_column, label_column, sentence_column : int or str, optional
        A column of a table, by its number from 1 or its name. A table with a `text_column`
        has a document in each row, and one with a `word_column` a word. Texts and labels take
        lists too. Several texts are joined by line ends. Label columns of 0 and 1 are several
        labels, named by the header, and others make a tuple.
    extra_columns : sequence of int or str
        More columns to read with each word, which is then a tuple, or with each document, which
        is then a dict of its columns.
    label_sep : str, optional
        What separates several labels in a cell, or ``"none"``. By default many cells must show it.
    sheet : str, optional
        The sheet of a workbook that has several.
    n_features : int, optional
        The width to give svmlight rows, so that a test set matches its training set.

    Returns
    -------
    X : list, or CSR matrix of shape (n_samples, n_features)
        Sentences as lists of words (of feature dicts, for CRFsuite's files), documents and
        texts with spans as strings, or svmlight rows.
    y : list
        For a sentence, a list of strings, with None for a word that has no label; of tuples, a set
        for one that lacks some parts. For a text with spans,
        a list of ``(start, end, label)``. For a document or row, a string or a tuple; or if any
        has several labels, a list of them. Those without a label are left out, with a warning.

    Raises
    ------
    ValueError
        If the data is malformed or empty, or its columns are in doubt. The message names the
        file, the line and the cause.
    """
    columns = word_column, text_column, label_column, sentence_column, extra_columns
    expected = Expected(n_features=n_features)
    request = Request(format, encoding, label, *columns, label_sep, sheet, expected=expected)
    data = read_joined([path] if isinstance(path, str | os.PathLike) else list(path), request)
    check_label_applies(label, data.name, data.format)
    if data.weights:
        warn_about(data.name, "read leaves out the @weight lines; give fit a sample_weight")
    return data.X, data.y


def check_label_applies(label: str | None, name: str, format: str) -> None:
    """Refuse ``--label`` for a format in which it chooses nothing."""
    if label is not None and format != "conllu":
        cause = f"--label chooses a CoNLL-U column, but the format is {format}"
        raise error_at(name, None, f"{cause}; a table takes --label-column")


def read_file(path: FilePath, request: Request) -> DataFile:
    """Read every sample of a file or folder with its label, or raise `DataError`."""
    X: list[Any] = []
    y: list[Any] = []
    lines: list[Any] = []
    weights: list[float] = []
    words: dict[Any, Any] = {}  # One object for each different word keeps a corpus small.
    labels: dict[Any, Any] = {}
    with ExitStack() as stack:
        reader = open_reader(path, request, stack)
        kind, name = reader.kind, reader.source.name
        for sample in reader:
            x, given = sample.x, sample.y
            if x is None or x == []:
                continue
            if kind == "sentences":
                x[:] = map(words.setdefault, x, x)
            if kind in SEQUENCES:
                given = list(map(labels.setdefault, given, given))
            elif kind != "spans":
                x, given = composed_sample(x), composed_sample(given)
            cuts = list(starmap(slice, pairwise(sample.cuts)))
            for whole, part in ((X, x), (y, given), (lines, sample.at)):
                whole += map(part.__getitem__, cuts) if cuts else [part]
            weights += [sample.weight] * (len(y) - len(weights))
    if reader.skipped:
        what = f"{counted(len(reader.skipped), 'sample')} that no annotator accepted"
        if not y:
            raise error_at(name, None, f"it has only {what}")
        warn_about(name, f"left out {what}, first on {where(reader.skipped[0])}")
    if not y:
        raise reader.empty()
    weighted = weights if set(weights) != {1} else None
    data = DataFile(name, reader.name, kind, X, y, lines, weighted, reader.label, reader.roles)
    if "spans" in reader.kinds:
        data.tool, data.tool_settings = reader.name, reader.tool_settings
    if data.sequences:
        found = _compose_all(y, labels)
        data.y = word_labels(reader, y, lines, found)
    elif kind != "spans":
        kept, data.multilabel, data.multi_hot, data.label_sep = read_classes(reader, X, y, lines)
        data.X, data.lines = [X[i] for i in kept], [lines[i] for i in kept]
        data.y = list(kept.values())
    if not reader.sites[0].holds_words:
        check_spellings(name, found if data.sequences else data.labels)
    if kind == "sentences":
        _warn_of_words(data, _compose_all(X, words))
    data.X = reader.stack(data.X, data.lines)
    return data


def read_joined(paths: Sequence[FilePath], request: Request) -> DataFile:
    """Read files as one. The first decides the kind of sample and the columns."""
    if not paths:
        raise ValueError("there is no file to read")
    files = [first := read_file(paths[0], request)]
    if not paths[1:]:
        return first
    # A later file may have more features, or be the first to have several labels in a row.
    multilabel, n_features = first.multilabel or None, request.expected.n_features
    expected = replace(first.expected, multilabel=multilabel, n_features=n_features)
    for path in paths[1:]:
        files.append(other := read_file(path, replace(request, expected=expected)))
        if other.kind != first.kind:
            raise error_at(
                other.name, None, f"it holds {other.kind}, but {first.name} {first.kind}"
            )
    return _joined(files)


def _joined(files: list[DataFile]) -> DataFile:
    multilabel = any(file.multilabel for file in files)
    y: list[Any] = []
    starts, weights = {}, []
    for file in files:
        starts[len(y)] = file.name
        y += ([label] for label in file.y) if multilabel and not file.multilabel else file.y
        weights += file.weights or [1.0] * len(file.y)
    if files[0].kind == "rows":
        from scipy import sparse

        width = max(file.X.shape[1] for file in files)
        for file in files:
            file.X.resize(len(file.y), width)
        X = sparse.vstack([file.X for file in files], format="csr")
    else:
        X = [x for file in files for x in file.X]
    separators = (file.label_sep for file in files if file.label_sep is not None)
    return replace(
        files[0],
        name=" and ".join(starts.values()),
        X=X,
        y=y,
        lines=[at for file in files for at in file.lines],
        weights=weights if any(file.weights for file in files) else None,
        multilabel=multilabel,
        label_sep=next(separators, None),
        starts=starts,
    )


def open_reader(path: FilePath, request: Request, stack: ExitStack) -> Format:
    """Open a file or folder in its format. `stack` closes it."""
    return open_format(Source(os.fspath(path), request.encoding, stack, request.sheet), request)


def composed_sample(value: Any) -> Any:
    """Put the strings of a text, a token or a sentence in NFC, so an accent has one spelling."""
    if isinstance(value, str):
        return normalize("NFC", value)
    with suppress(TypeError):
        if type(value) is list and is_normalized("NFC", "\n".join(value)):
            return value
    return (
        value
        if value is None or isinstance(value, dict)
        else type(value)(map(composed_sample, value))
    )


def _compose_all(sentences: list[list[Any]], distinct: dict[Any, Any]) -> set[Any]:
    """Put the items of `sentences` in NFC, given the `distinct` ones, and return those."""
    with suppress(TypeError):  # Tuples take the long way.
        if is_normalized("NFC", "\n".join(distinct)):
            return set(distinct)
    in_nfc = {item: composed_sample(item) for item in distinct}
    for items in sentences:
        items[:] = map(in_nfc.__getitem__, items)
    return set(in_nfc.values())


def _warn_of_words(data: DataFile, tokens: set[Any]) -> None:
    words = [token[0] for token in tokens] if data.roles and data.roles.extra else list(tokens)
    if len(data.X) > 5 and all(len(sentence) == 1 for sentence in data.X):
        warn_about(data.name, "every sentence has one word; are the sentence breaks right?")
    if len(data.X) == 1 and len(data.X[0]) > 20:
        warn_about(data.name, "all the words are one sentence; are the sentence breaks right?")
    prefix = re.match(r".*[\W_]", os.path.commonprefix(words))
    if prefix and len(words) > 3:
        cause = f"every word starts with {quote(prefix[0])}, so the model will expect that"
        warn_about(data.name, f"{cause} and cannot see how words begin; remove it")
