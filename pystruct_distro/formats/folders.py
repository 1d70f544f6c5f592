"""Folders: a folder of documents for each class, brat's standoff files, and slot-filling splits.

In the first two, a document's path stands in place of its line.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import zip_longest
from typing import Any
from unicodedata import normalize

from ..core.input import LINE_END, check_text, error_at, open_text, quote, warn_about
from .base import (
    MAX_SENTENCE_LINES,
    ColumnRoles,
    Evidence,
    Format,
    LabelSite,
    Request,
    Sample,
    split_at_blanks,
)
from .source import ASK_ENCODING, PADDING, Source
from .spans import Span, SpanLists

MAX_DOCUMENT_CHARS = 1 << 26
_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX", "Icon\r"}
_BREAKS = re.compile(r"[\t\r\n]")
_SPLIT = re.compile(r"(?i)(?:.*[-_.])?(?:train|dev|devel|development|val|valid|validation|test)"
                    r"(?:ing|[-_ ]?set)?")  # fmt: skip
_TEXT_BOUND = re.compile(r"T\S*\t(\S+) (\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\t(.*))?")


class FolderFormat(Format):
    """A format that is a folder. One whose folders are the splits of a corpus is refused."""

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        folders = [path for path in _children(source.name) if os.path.isdir(path)]
        splits = [path for path in folders if _SPLIT.fullmatch(os.path.basename(path))]
        if request.labelled and request.format is None and len(splits) > max(len(folders) / 2, 1):
            raise _splits_error(source, splits, f", or give --format {self.name} to read them all")


class Folder(FolderFormat):
    """Documents in a folder for each class, or without labels. Predictions are listed by path."""

    name = "folder"
    kinds = ("documents",)

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.LIKELY

    def __iter__(self) -> Iterator[Sample]:
        folder = self.source.name
        classes = self._classes(folder) if self.request.labelled else {"": list(_files(folder))}
        if not any(classes.values()):
            raise self.source.error(None, "the folder has no documents")
        for name, paths in classes.items():
            for path in paths:
                text = LINE_END.sub("\n", _read(path, self.request).removeprefix("\ufeff"))
                yield Sample(1, [text], text, os.path.basename(name), path)

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        [cells] = self.cells(labels, probabilities)
        if _BREAKS.search(sample.at + cells[0]):
            cause = f"the path or its label {quote(cells[0])} has a tab or a line end in it"
            raise error_at(sample.at, None, f"{cause}, so it cannot be listed")
        return ["\t".join([sample.at, *cells]) + "\n"]

    def _classes(self, folder: str) -> dict[str, list[str]]:
        children = _children(folder)
        found = {path: list(_files(path)) for path in children if os.path.isdir(path)}
        classes = {path: files for path, files in found.items() if files}
        if not classes:
            cause = "no labelled documents; put them in one folder for each class"
            if children:
                cause += f", or name a data file, such as {children[0]}"
            raise self.source.error(None, cause)
        nested = all(os.path.dirname(file) != path for path in classes for file in classes[path])
        if nested and self.request.format is None:
            raise self.source.error(
                None,
                f"its folders hold only folders; name one, such as {next(iter(classes))}, "
                "or give --format folder if they are the classes",
            )
        if skipped := [os.path.basename(path) for path in children if path not in classes]:
            what = f"{len(skipped)} empty folder(s) or file(s) outside the class folders"
            warn_about(folder, f"skipped {what}, such as {quote(skipped[0])}")
        for path in classes:
            if re.search("[\t\r\n\ud800-\udfff]", os.path.basename(path)):
                cause = "a class name must be valid text without tabs or line ends"
                raise error_at(path, None, cause)
        return classes


class Brat(FolderFormat):
    """Texts in ``NAME.txt`` with their spans in ``NAME.ann``, at any depth.

    Predictions are JSON Lines, with the path, the text and its spans.
    """

    name = "brat"
    kinds = ("spans",)

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.kind = "spans"

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        paths = set(_files(source.name))
        texts = [path for path in paths if path.endswith(".txt")]
        annotated = any(_annotations_of(path) in paths for path in texts)
        to_annotate = texts and request.expected.tool == cls.name and not request.labelled
        return Evidence.CLEAR if annotated or to_annotate else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for path in (path for path in _files(self.source.name) if path.endswith(".txt")):
            if self.request.labelled and not os.path.exists(_annotations_of(path)):
                self.skipped.append(path)
                continue
            text = _read(path, self.request).rstrip("\r\n")
            spans = self._spans(_annotations_of(path), text) if self.request.labelled else None
            yield Sample(1, [text], text, spans, path)

    def write(
        self, sample: Sample, labels: Sequence[Any], probabilities: Sequence[str]
    ) -> list[str]:
        spans = [{"start": start, "end": end, "label": label} for start, end, label in labels]
        for span, probability in zip(spans, probabilities, strict=False):
            span["score"] = float(probability)
        record = {"path": sample.at, "text": sample.x, "spans": spans}
        return [json.dumps(record, ensure_ascii=False) + "\n"]

    def _spans(self, path: str, text: str) -> list[Span]:
        """Read the text-bound annotations. Relations, events, attributes and notes are not."""
        spans: set[Span] = set()
        with ExitStack() as stack:
            source = Source(path, self.request.encoding, stack)
            lists = SpanLists(source)
            for number, line in enumerate(source, 1):
                content = line.strip(PADDING)
                if not content.startswith("T"):
                    continue
                if not (match := _TEXT_BOUND.fullmatch(content)):
                    raise source.error(number, "expected T1, a tab, and a type with two offsets")
                label, offsets, copy = match.groups("")
                pieces = _pieces(text, offsets)
                if pieces[1:]:
                    copy = ""
                    warn_about(path, "each piece of a span with gaps is taken as a span")
                items = [{"start": a, "end": b, "label": label, "text": copy} for a, b in pieces]
                spans.update(lists.read(number, text, items))
        return sorted(spans)


def _annotations_of(text_path: str) -> str:
    return text_path.removesuffix(".txt") + ".ann"


def _pieces(text: str, offsets: str) -> list[tuple[int, int]]:
    """Parse ``0 5;6 9``. brat cuts a span at a line end, so pieces with only space between join."""
    pieces: list[tuple[int, int]] = []
    for start, end in sorted(tuple(map(int, pair.split())) for pair in offsets.split(";")):
        if pieces and not text[pieces[-1][1] : start].strip():
            start = pieces.pop()[0]
        pieces.append((start, end))
    return pieces


class Slots(FolderFormat):
    """A line for each sentence in ``seq.in``, its tags in ``seq.out`` and its intent in ``label``.

    This is one split of ATIS or SNIPS. Predictions are the lines of the file that was learned.
    """

    name = "slots"
    kinds = ("sentences", "documents")
    options = ("label_column",)
    FILES = ("seq.in", "seq.out", "label")

    def __init__(self, source: Source, request: Request) -> None:
        if not _is_split(source.name):
            raise _splits_error(source, list(filter(_is_split, _children(source.name))))
        super().__init__(source, request)
        asked = ",".join(request.label_column)
        if asked not in ("", *self.FILES[1:]):
            raise source.error(None, f"--label-column is {quote(asked)}; use seq.out or label")
        has_tags = os.path.exists(os.path.join(source.name, "seq.out"))
        intents = asked == "label" or not (asked or has_tags)
        self.kind = request.expected.kind or self.kinds[intents]
        self._labels = "label" if self.kind == "documents" else "seq.out"
        if asked not in ("", self._labels):
            raise source.error(None, f"the model's labels are those of {self._labels}")
        names = [name for name in self.FILES if os.path.exists(os.path.join(source.name, name))]
        if self._labels in names:
            self.roles = ColumnRoles(names, [0], [names.index(self._labels)])
        self.sites = [LabelSite(self._labels)]

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        found = any(map(_is_split, [source.name, *_children(source.name)]))
        return Evidence.EXPORT if found else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        texts = self._lines("seq.in")
        labels = self._lines(self._labels) if self.request.labelled else [""] * len(texts)
        for number, (text, label) in enumerate(zip_longest(texts, labels), 1):
            if text is None or label is None:
                cause = f"seq.in has {len(texts):,} lines, but {self._labels} has {len(labels):,}"
                raise self.source.error(None, cause)
            words, tags = split_at_blanks(text), split_at_blanks(label)
            if self.kind == "documents":
                yield Sample(number, [text], text, normalize("NFC", label), number)
            elif len(words) > MAX_SENTENCE_LINES:
                raise self.too_long(number, "put each sentence on a line of its own")
            elif self.request.labelled and len(words) != len(tags):
                cause = f"{len(words)} words in seq.in, but {len(tags)} tags in seq.out"
                raise self.source.error(number, cause)
            else:
                yield Sample(number, [text], words, tags, [number] * len(words))

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        self.check_labels(sample.start, labels, " " if self.kind == "sentences" else "")
        columns = zip(*self.cells(labels, probabilities), strict=True)
        return ["\t".join(map(" ".join, columns)) + "\n"]

    def _lines(self, name: str) -> list[str]:
        text = _read(os.path.join(self.source.name, name), self.request).rstrip(PADDING)
        return [line.strip(PADDING) for line in LINE_END.split(text)]


def _is_split(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "seq.in"))


def _splits_error(source: Source, splits: list[str], remedy: str = "") -> ValueError:
    if not splits:
        return source.error(None, "there is no file seq.in")
    names = ", ".join(map(os.path.basename, splits))
    example = next((path for path in splits if "train" in os.path.basename(path)), splits[0])
    cause = f"this is a folder of splits ({names}); name one, such as {example}"
    return source.error(None, cause + remedy)


def _read(path: str, request: Request) -> str:
    with open_text(path, request.encoding) as file:
        text = file.read(MAX_DOCUMENT_CHARS + 1)
        check_text(path, 1, text, file.encoding, ASK_ENCODING)
    if len(text) > MAX_DOCUMENT_CHARS:
        raise error_at(path, None, f"the document has more than {MAX_DOCUMENT_CHARS:,} characters")
    return text


def _children(folder: str) -> list[str]:
    names = (name for name in sorted(os.listdir(folder)) if name not in _CLUTTER)
    return [os.path.join(folder, name) for name in names if not name.startswith(".")]


def _files(folder: str) -> Iterator[str]:
    """Yield the paths of the files at any depth of `folder`, in order of name."""
    for path in _children(folder):
        if os.path.isfile(path):
            yield path
        elif not os.path.isdir(path):
            raise error_at(path, None, "this is a broken link, a pipe or a device, not a document")
        elif (os.path.realpath(folder) + os.sep).startswith(os.path.realpath(path) + os.sep):
            raise error_at(path, None, "this link leads back to a folder that contains it")
        else:
            yield from _files(path)
