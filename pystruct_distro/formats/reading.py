"""Reading a labelled corpus whole, and streaming one that is to be labelled."""

import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, starmap
from typing import Any, Literal, NamedTuple
from unicodedata import is_normalized, normalize

from ..core.display import counted
from ..core.input import DataError, error_at, quote, warn_about
from .base import (
    SEQUENCES,
    ColumnRoles,
    Expected,
    Format,
    Request,
    Sample,
)
from .exports import Export
from .labels import check_spellings, sample_labels, word_labels
from .registry import FORMATS, open_format
from .source import Source

BATCH_CHARS = 1 << 20
# A word or a line takes a row of scores, however short it is.
_LEAST_CHARS = 64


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
            label=self.label,
            n_features=self.X.shape[1] if self.kind == "rows" else None,
            roles=self.roles,
            is_known=known.__contains__,
            multilabel=self.multilabel,
            n_extra=len(self.roles.extra) if self.roles else 0,
            tool=self.format if issubclass(FORMATS[self.format], Export) else None,
            multi_hot=self.multi_hot,
            n_parts=(self.label or "").count(",") + 1,
        )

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
            name, line = (at, None) if isinstance(at, str) else (self.name, at)
            cause = error.rest[2:] if error.rest[:1] == ":" else f"the {error.unit}{error.rest}"
            raise error_at(name, line, cause) from None
        except ValueError as error:
            raise error_at(self.name, None, str(error)) from None


class Batch(NamedTuple):
    """Some samples, and ``render(y, probabilities)``, which gives their lines back as bytes.

    Blank lines and comments can make a batch without samples, which must still be rendered.
    """

    format: str
    kind: str
    X: Any
    n_samples: int
    render: Callable[..., bytes]


def read(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: str | None = None,
    word_column: str | int | None = None,
    text_column: str | int | None = None,
    label_column: str | int | None = None,
    sentence_column: str | int | None = None,
    extra_columns: Sequence[str | int] = (),
    n_features: int | None = None,
) -> tuple[Any, list[Any]]:
    """Read labelled data in any of the command line's formats, with the same checks.

    Parameters
    ----------
    path : path-like
        A file, gzipped or not, a folder with a folder for each class, or ``-`` for standard input.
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
        has a document in each row, and one with a `word_column` a word.
    extra_columns : sequence of int or str
        More columns to read with each word, which is then a tuple.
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
        a list of ``(start, end, label)``. For a document or row, a string; or if any has
        several labels, a list of strings.

    Raises
    ------
    ValueError
        If the data is malformed or empty, or its columns are in doubt. The message names the
        file, the line and the cause.
    """
    extra = [extra_columns] if isinstance(extra_columns, (str, int)) else list(extra_columns)
    columns = word_column, text_column, label_column, sentence_column
    request = Request(
        format, encoding, label, *columns, extra, expected=Expected(n_features=n_features)
    )
    data = read_file(path, request)
    check_label_applies(label, data.name, data.format)
    if data.weights:
        warn_about(data.name, "read leaves out the @weight lines; give fit a sample_weight")
    return data.X, data.y


def check_label_applies(label: str | None, name: str, format: str) -> None:
    """Refuse ``--label`` for a format in which it chooses nothing."""
    if label is not None and format != "conllu":
        cause = f"--label chooses a CoNLL-U column, but the format is {format}"
        raise error_at(name, None, f"{cause}; a table takes --label-column")


def read_file(path: str | os.PathLike[str], request: Request) -> DataFile:
    """Read every sample of a file or folder with its label, or raise `DataError`."""
    X: list[Any] = []
    y: list[Any] = []
    lines: list[Any] = []
    weights: list[float] = []
    words: dict[Any, Any] = {}  # One object for each different word keeps a corpus small.
    labels: dict[Any, Any] = {}
    with ExitStack() as stack:
        reader = open_format(Source(os.fspath(path), request.encoding, stack), request)
        kind, name = reader.kind, reader.source.name
        for sample in reader:
            x, given = sample.x, sample.y
            if x is None or x == []:
                continue
            if kind == "sentences":
                x = list(map(words.setdefault, x, x))
            if kind in SEQUENCES:
                given = list(map(labels.setdefault, given, given))
            elif kind != "spans":
                x, given = _composed(x), _composed(given)
            cuts = list(starmap(slice, pairwise(sample.cuts)))
            for whole, part in ((X, x), (y, given), (lines, sample.at)):
                whole += map(part.__getitem__, cuts) if cuts else [part]
            weights += [sample.weight] * (len(y) - len(weights))
    if reader.skipped:
        what = f"{counted(len(reader.skipped), 'sample')} that no annotator accepted"
        if not y:
            raise error_at(name, None, f"it has only {what}")
        warn_about(name, f"left out {what}, first on line {reader.skipped[0]}")
    if not y:
        raise reader.empty()
    weighted = weights if set(weights) != {1} else None
    data = DataFile(name, reader.name, kind, X, y, lines, weighted, reader.label, reader.roles)
    if data.sequences:
        found = _compose_all(y, labels)
        data.y = word_labels(reader, y, lines, found)
    elif kind != "spans":
        data.y, data.multilabel, data.multi_hot = sample_labels(reader, X, y, lines)
    check_spellings(name, found if data.sequences else data.labels)
    if kind == "sentences":
        _warn_of_words(data, _compose_all(X, words))
    data.X = reader.stack(X, lines)
    return data


def read_batches(path: str | os.PathLike[str], request: Request) -> Generator[Batch, None, None]:
    """Yield the samples of a file or folder in batches of about `BATCH_CHARS` characters."""
    with ExitStack() as stack:
        reader = open_format(Source(os.fspath(path), request.encoding, stack), request)
        samples, size = [], 0
        for sample in reader:
            samples.append(sample)
            n_items = max(len(sample.lines), len(sample.x) if isinstance(sample.x, list) else 0)
            size += max(sum(map(len, sample.lines)), _LEAST_CHARS * n_items)
            if size >= BATCH_CHARS:
                yield _batch(reader, samples)
                samples, size = [], 0
        if samples:
            yield _batch(reader, samples)


def _batch(reader: Format, samples: list[Sample]) -> Batch:
    def render(y: Sequence[Any], probabilities: Sequence[Any] | None = None) -> bytes:
        predictions = zip(y, probabilities or [()] * len(y), strict=True)
        lines = []
        for sample in samples:
            if sample.x is None:
                lines += sample.lines
                continue
            labels, chances = next(predictions)
            labels = [labels] if isinstance(labels, str) else labels
            lines += reader.write(sample, labels, [f"{chance:.4f}" for chance in chances])
        return reader.source.encode(lines, samples[0].start)

    full = [sample for sample in samples if sample.x is not None]
    X = [sample.x if reader.kind == "spans" else _composed(sample.x) for sample in full]
    return Batch(
        reader.name, reader.kind, reader.stack(X, [s.at for s in full]) if X else X, len(X), render
    )


def _composed(value: Any) -> Any:
    """Put the strings of a text, a token or a sentence in NFC, so an accent has one spelling."""
    if isinstance(value, str):
        return normalize("NFC", value)
    return value if value is None or isinstance(value, dict) else type(value)(map(_composed, value))


def _compose_all(sentences: list[list[Any]], distinct: dict[Any, Any]) -> set[Any]:
    """Put the items of `sentences` in NFC, given the `distinct` ones, and return those."""
    with suppress(TypeError):  # Tuples take the long way.
        if is_normalized("NFC", "\n".join(distinct)):
            return set(distinct)
    composed = {item: _composed(item) for item in distinct}
    for items in sentences:
        items[:] = map(composed.__getitem__, items)
    return set(composed.values())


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
