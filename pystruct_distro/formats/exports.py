"""What the exports of doccano, Prodigy and Label Studio share, and which of them a file is.

A sample is a text, exactly as the file has it, and a list of ``(start, end, label)``.
"""

import csv
import io
import json
import re
import shlex
from abc import abstractmethod
from ast import literal_eval
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, ClassVar

from ..core.input import DataError, quote
from .base import REJECTED, ColumnRoles, Evidence, Format, Request, Sample
from .source import Source, split_padding
from .spans import Span, SpanLists, tool_of
from .tables.columns import csv_rows
from .tables.jsonl import (
    Entry,
    Object,
    checked_string,
    is_array,
    is_json,
    records,
    with_keys,
)
from .tables.preview import named, usual

DOCCANO = "doccano"
PRODIGY = "prodigy"
LABEL_STUDIO = "labelstudio"
_CELLS = re.compile('[,;\t"\ufeff]')
_LIST_OF_SPANS = re.compile(r"""\[(?:\{["']|[\[(][0-9]+, ?[0-9]+, ?["'])""")


class Export(Format):
    """What the three tools share: a record with a text and a list of spans, in JSON or CSV.

    Predicted spans replace those of the record, and are spelt as its own are.
    """

    kinds: tuple[str, ...] = ("spans",)
    options = ("text_column", "label_column")
    holds_confidence = True
    key: ClassVar[str]  # Under which the tool keeps spans, unless the file shows another.

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.kind = "spans"
        self.lists = SpanLists(source)
        self._in_json = is_json(source)
        self.head = [r.value for r in _records(source, whole=False) if r.value is not None]
        expected = request.expected
        # What the model's training file was like, if it came from this tool too.
        self.trained = expected.roles if expected.tool == self.name else None
        self.tool_settings = dict(expected.tool_settings) if self.trained else {}
        self.text_keys, self.label_keys = self.choose_keys()
        self.text_key, self.label_key = self.text_keys[0], self.label_keys[0]
        if self.kind == "spans" and (self.text_keys[1:] or self.label_keys[1:]):
            raise source.error(None, "spans have one column of texts, and one of spans")
        names = [*self.text_keys, *self.label_keys]
        n_texts = len(self.text_keys)
        self.roles = ColumnRoles(names, list(range(n_texts)), list(range(n_texts, len(names))))
        self.lists.folds_crlf = bool(self.tool_settings.get("folds_crlf"))

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.EXPORT if _tool(source, request) == cls.name else Evidence.NONE

    @abstractmethod
    def spell(self, sample: Sample, spans: Sequence[Span], scores: list[float]) -> Object:
        """Give the keys to set in the sample's record, so that it holds `spans` and `scores`."""

    def written_keys(self) -> list[str]:
        """List the keys of `spell` that get a column in a CSV."""
        return [self.label_key]

    def choose_keys(self) -> tuple[list[str], list[str]]:
        """Give the keys of the texts and of the labels."""
        if self.request.label_column:
            return self.find_text(self.head), self.asked_keys("label", self.head)
        found = list(_span_keys(self.head))
        trained = self.trained_labels()
        rivals = [] if self.request.expected.kind else _class_keys(self.head)
        if trained and trained[0] in found:
            found = trained
        elif (found + rivals)[1:]:
            raise self.choice_error(found + rivals)
        empty = [
            key for key in (*trained, self.key, "labels", "entities") if key in keys_of(self.head)
        ]
        return self.find_text(self.head), [*found, *empty, *trained, self.key][:1]

    def trained_labels(self) -> list[str]:
        """List the keys of the labels that the model was trained on, if they were this tool's."""
        return [self.trained.names[c] for c in self.trained.labels] if self.trained else []

    def choice_error(self, keys: list[str], together: bool = False) -> ValueError:
        """Make the error for labels under several keys, which may or may not be read `together`."""
        first, *others = map(shlex.quote, keys)
        remedy = f"as in --label-column {first} (or {', '.join(others)})"
        if together:
            remedy += f", or for all --label-column {shlex.quote(','.join(keys))}"
        return self.source.error(
            None, f"it has labels under {' and '.join(keys)}. Choose, {remedy}"
        )

    def asked_keys(self, role: str, objects: list[Object]) -> list[str]:
        """Give the keys that the user's option for `role` names."""
        keys, found = keys_of(objects), []
        for asked in ",".join(getattr(self.request, f"{role}_column")).split(","):
            if (key := _key_named(asked.strip(), keys)) is None:
                cause = f"--{role}-column is {quote(asked)}, but the keys are {', '.join(keys)}"
                raise self.source.error(None, cause)
            found.append(key)
        return found

    def find_text(self, objects: list[Object]) -> list[str]:
        """Give the keys of the texts."""
        if self.request.text_column:
            return self.asked_keys("text", objects)
        if (key := _text_key(objects, self.request)) is None:
            cause = f"give --text-column, to say which of {', '.join(keys_of(objects))} is the text"
            raise self.source.error(None, cause)
        return [key]

    def __iter__(self) -> Iterator[Sample]:
        top = None if self._in_json else _header_line(self.source)
        for start, written, record in _records(self.source, whole=True):
            if record is None:
                yield Sample(start, [self._header(written) if start == top else written])
                continue
            if self.request.labelled and not self.is_accepted(record):
                self.skipped.append(start)
                continue
            texts = [x for x in map(self.data(record).get, self.text_keys) if isinstance(x, str)]
            if not texts:
                raise self.source.error(start, f"there is no text under {quote(self.text_key)}")
            text = checked_string(self.source, start, self.text_key, "\n".join(texts))
            if not self.request.labelled:
                yield Sample(start, [written], text, record, start)  # `write` needs the record.
                continue
            for labels in self.annotations(start, text, record):
                yield Sample(start, [written], text, labels, start)
        self.lists.check_words(insisted=self.request.format is not None)
        self.tool_settings["folds_crlf"] = self.lists.folds_crlf

    def is_accepted(self, record: Object) -> bool:
        """Say whether an annotator finished the record and stood by it."""
        return str(record.get("answer")).strip().lower() not in REJECTED

    def data(self, record: Object) -> Object:
        """Give the object that holds the text."""
        return record

    def annotations(self, line: int, text: str, record: Object) -> list[Any]:
        """List the labellings of a record's text."""
        return [self.lists.read(line, text, record.get(self.label_key) or [])]

    def write(
        self, sample: Sample, labels: Sequence[Any], probabilities: Sequence[str]
    ) -> list[str]:
        values = self.spell(sample, labels, list(map(float, probabilities)))
        if self._in_json:
            return [with_keys(sample.lines[0], values)]
        cells = next(csv_rows(self.source, sample.lines, _delimiter(self.source), True, True, True))
        new = {key: json.dumps(values[key], ensure_ascii=False) for key in self.written_keys()}
        row = dict(zip(sample.y, cells.cells, strict=True)) | new
        return [self._csv_row(sample.lines[0], list(row.values()))]

    def _header(self, written: str) -> str:
        """Give a CSV's header the columns that are written, if it lacks them."""
        keys = keys_of(self.head)
        added = [key for key in self.written_keys() if key not in keys]
        return self._csv_row(written, [*keys, *added]) if added else written

    def _csv_row(self, old: str, cells: list[str]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=_delimiter(self.source)).writerow(cells)
        before, _, after = split_padding(old)
        return before.strip(" \t") + buffer.getvalue().removesuffix("\r\n") + after.strip(" \t")


def scored(objects: list[Object], scores: list[float]) -> list[Object]:
    """Give each object its ``score``, if there are any."""
    if not scores:
        return objects
    return [item | {"score": score} for item, score in zip(objects, scores, strict=True)]


def _tool(source: Source, request: Request) -> str | None:
    """Name the tool whose layout the file has, if it is to be read as one's."""
    expected, in_json = request.expected, is_json(source)
    if request.word_column or not (in_json or expected.tool or _has_spans(source)):
        return None
    head: list[Object] = []
    with suppress(DataError):  # The reader will name the fault.
        head += (r.value for r in _records(source, whole=False) if r.value is not None)
    if any(map(is_task, head)):
        return LABEL_STUDIO
    keys, found = keys_of(head), _span_keys(head)
    lists = [key for key in keys if any(_is_words(record.get(key)) for record in head)]
    if expected.kind == "documents" and expected.tool == LABEL_STUDIO:
        new_texts = is_array(source) and not request.labelled and are_bare(head, [])
        return expected.tool if new_texts else None
    if expected.kind not in (None, "sentences") or usual("word", lists):
        return None
    if request.label_column:
        return found.get(_key_named(request.label_column[0], keys) or "")
    if found:
        return next(iter(found.values()))
    if not expected.kind or _text_key(head, request) is None:
        return None
    trained = expected.roles.names[-1:] if expected.roles and expected.tool else []
    if set(trained) & set(keys) - set(_class_keys(head)):
        return expected.tool
    if usual("label", _class_keys(head), 1) and set(trained) <= {"label"}:
        return None
    signs = {"spans": PRODIGY, "_input_hash": PRODIGY, "annotation_id": LABEL_STUDIO}
    signs |= dict.fromkeys(("label", "labels", "entities"), DOCCANO) if in_json else {}
    return next((tool for key, tool in signs.items() if key in keys), expected.tool)


def are_bare(records: list[Object], label_keys: list[str]) -> bool:
    """Say whether flat records are new texts, and not an export with a place for labels."""
    return {"annotation_id", *label_keys}.isdisjoint(keys_of(records)) and not _span_keys(records)


def _class_keys(records: list[Object]) -> list[str]:
    """List the keys that are named as labels are, and hold something other than spans."""
    spans = _span_keys(records)
    keys = [k for k in keys_of(records) if k not in spans and any(r.get(k) for r in records)]
    return [keys[i] for i in usual("label", keys)]


def _has_spans(source: Source) -> bool:
    """Say whether a CSV may have spans in a column, or is Label Studio's."""
    return any(map(_LIST_OF_SPANS.search, source.head)) or "annotation_id" in "".join(
        source.head[:1]
    )


def _records(source: Source, whole: bool) -> Iterator[Entry]:
    """Yield JSON's records, or a CSV's rows with the lists in their cells parsed."""
    if is_json(source):
        yield from records(source, whole)
        return
    header: list[str] = []
    lines = source if whole else source.head
    top = _header_line(source)
    for row in csv_rows(source, lines, _delimiter(source), True, whole, exact=True):
        text = "".join(row.lines)
        if row.start < top or not row.cells:
            yield Entry(row.start, text, None)
        elif not header or row.cells == header:
            header = row.cells
            if len(set(header)) < len(header):
                raise source.error(row.start, "two columns have the same name")
            yield Entry(row.start, text, None)
        elif len(row.cells) == len(header):
            yield Entry(row.start, text, dict(zip(header, map(_parsed, row.cells), strict=True)))
        elif whole:
            cause = f"{len(row.cells)} columns, but the header has {len(header)}"
            raise source.error(row.start, cause)


def _header_line(source: Source) -> int:
    """Give the line of a CSV's header, above which a title may stand."""
    lines = takewhile(lambda line: "[" not in line, source.head[:10])
    found = (n for n, line in enumerate(lines, 1) if usual("text", _CELLS.split(line)))
    return next(found, 1)


def _delimiter(source: Source) -> str:
    return max(",;\t", key="".join(source.head[: _header_line(source)][-1:]).count)


def _parsed(cell: str) -> Any:
    """Read a list of spans as JSON or Python print it. Any other cell is itself."""
    if cell == "[]" or _LIST_OF_SPANS.match(cell):
        for parse in (json.loads, literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return cell


def keys_of(objects: list[Object]) -> list[str]:
    """List the keys that any of `objects` has."""
    return list(dict.fromkeys(key for record in objects for key in record))


def _key_named(asked: str, keys: list[str]) -> str | None:
    numbers = {str(number): key for number, key in enumerate(keys, 1)}
    return next((keys[i] for i in named(asked, keys)), numbers.get(asked))


def _text_key(objects: list[Object], request: Request) -> str | None:
    keys = [k for k in keys_of(objects) if any(isinstance(o.get(k), str) for o in objects)]
    roles = request.expected.roles if request.expected.tool else None
    asked = ",".join(request.text_column) or (roles.names[0] if roles else "")
    # Early releases of doccano call it data.
    found = named(asked, keys) or usual("text", keys) or named("data", keys)
    return keys[found[0]] if found else keys[0] if len(keys) == 1 and request.labelled else None


def _span_keys(objects: list[Object]) -> dict[str, str]:
    """Map each key that holds spans to the tool that spells them so."""
    lists = ((k, v) for record in objects for k, v in record.items() if isinstance(v, list) and v)
    return {key: tool for key, items in lists if (tool := tool_of(items[0]))}


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def is_task(record: Object) -> bool:
    """Say whether a record is one of Label Studio's tasks."""
    is_annotated = not {"annotations", "completions"}.isdisjoint(record)
    return isinstance(record.get("data"), dict) and (is_annotated or not usual("text", [*record]))
