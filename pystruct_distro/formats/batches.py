"""Streaming samples that need no labels, and writing them back with predictions."""

import os
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from . import folders, svmlight
from .errors import error_at
from .formats import choose_format, is_folder, sentence_format
from .sentences import Sentence, SentenceFormat, check_label
from .source import Source, batched, line_batches, split_padding

# A word takes a row of scores, so short words must not make a batch much longer.
_CHARS_PER_WORD = 64


class Batch(NamedTuple):
    """Some samples, and the way to write them.

    `format` and `X` are as in `Corpus`. ``render(y)`` takes a prediction for each sample and
    returns the batch's share of the output. Blank lines and comments can make a batch without
    samples, which ``render([])`` still has to write.
    """

    format: str
    X: Any
    n_samples: int
    render: Callable[[Sequence[Any]], bytes]


def read_batches(
    path: str | os.PathLike[str],
    kind: str,
    *,
    format: str | None = None,
    encoding: str | None = None,
    label: str | None = None,
    labels: Collection[Any] = (),
    n_features: int | None = None,
) -> Generator[Batch, None, None]:
    """Yield the samples of a file or folder in batches of bounded size.

    Parameters
    ----------
    path, format, encoding, n_features
        As for `read_labelled`.
    kind : {"sentences", "rows", "documents"}
        What the model takes.
    label : {"upos", "xpos", "morph"}, optional
        Where predictions go in CoNLL-U, which is refused without it.
    labels : collection
        The model's labels, which help to tell a column file from plain text.

    Raises
    ------
    DataError
        On reaching a fault, so possibly after some batches.
    """
    path = os.fspath(path)
    if is_folder(path, format, kind):
        yield from _documents(path, encoding)
        return
    with closing(Source(path, encoding, lossless=True)) as source:
        format = choose_format(source, format, kind, False, [str(name) for name in labels])
        if not source.head and source.mark:
            yield Batch(format, [], 0, lambda y: source.mark)
        elif kind == "sentences":
            reader = sentence_format(source, format, label)
            for sentences in batched(reader, _size):
                X = [sentence.words for sentence in sentences if sentence.words]
                yield Batch(format, X, len(X), partial(_write_sentences, reader, sentences))
        elif kind == "rows":
            for start, lines in line_batches(source):
                parsed = svmlight.parse(source, start, lines, n_features)
                render = partial(_write_rows, source, start, lines, parsed)
                yield Batch(format, parsed.X, len(parsed.rows), render)
        else:
            for start, lines in line_batches(source):
                texts = [text for line in lines if (text := split_padding(line)[1])]
                yield Batch(format, texts, len(texts), partial(_write_lines, source, start, lines))


def _size(sentence: Sentence) -> int:
    n_items = max(len(sentence.words), len(sentence.lines))
    return max(sum(map(len, sentence.lines)), _CHARS_PER_WORD * n_items)


def _documents(folder: str, encoding: str | None) -> Iterator[Batch]:
    reader = folders.DocumentReader(encoding)
    found = ((path, reader.read(path)) for path in folders.documents(folder))
    empty = True
    for batch in batched(found, lambda document: len(document[1])):
        empty = False
        render = partial(_write_documents, [path for path, _ in batch])
        yield Batch("folder", [text for _, text in batch], len(batch), render)
    if empty:
        raise error_at(folder, None, "the folder has no documents")


def _write_documents(paths: list[str], y: Sequence[Any]) -> bytes:
    return folders.write(paths, list(map(str, y)))


def _write_sentences(reader: SentenceFormat, sentences: list[Sentence], y: Sequence[Any]) -> bytes:
    written = [sentence.lines for sentence in sentences]
    worded = [i for i, sentence in enumerate(sentences) if sentence.words]
    for i, labels in zip(worded, y, strict=True):
        if len(labels) != len(sentences[i].words):
            cause = f"{len(labels)} labels for {len(sentences[i].words)} words"
            raise reader.source.error(sentences[i].start, cause)
        written[i] = reader.write(sentences[i], list(map(str, labels)))
    return reader.source.encode([line for lines in written for line in lines], sentences[0].start)


def _write_rows(
    source: Source, start: int, lines: list[str], parsed: svmlight.Rows, y: Sequence[Any]
) -> bytes:
    return source.encode(svmlight.write(source, start, lines, parsed, list(map(str, y))), start)


def _write_lines(source: Source, start: int, lines: list[str], y: Sequence[Any]) -> bytes:
    """Append a tab and the label to each line that is a document."""
    parts = list(map(split_padding, lines))
    lines = lines.copy()
    rows = [row for row, (_, text, _) in enumerate(parts) if text]
    for row, label in zip(rows, map(str, y), strict=True):
        check_label(source, start + row, label)
        before, text, after = parts[row]
        lines[row] = f"{before}{text}\t{label}{after}"
    return source.encode(lines, start)
