"""Raw texts with spans, as doccano, Prodigy and Label Studio export and import them.

A sample is a text, exactly as the file has it, and a list of ``(start, end, label)``.
"""

import csv
import io
import json
import re
from abc import abstractmethod
from ast import literal_eval
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, ClassVar

from ..core.input import DataError, quote
from .base import REJECTED, ColumnRoles, Evidence, Format, Request, Sample
from .source import Source, split_padding
from .spans import Span, SpanLists, tool_of
from .tables.columns import csv_rows
from .tables.jsonl import Object, Record, checked_string, is_json, records, with_keys
from .tables.preview import named, usual

_CELLS = re.compile('[,;\t"\ufeff]')
_LIST_OF_SPANS = re.compile(r"""\[(?:\{["']|[\[(][0-9]+, ?[0-9]+, ?["'])""")


class Export(Format):
    """What the three tools share: a record with a text and a list of spans, in JSON or CSV.

    Predicted spans replace those of the record, and are spelt as its own are.
    """

    kinds: tuple[str, ...] = ("spans",)
    options = ("text_column", "label_column")
    key: ClassVar[str]  # Under which the tool keeps spans, unless the file shows another.

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.kind, self.lists, self._in_json = "spans", SpanLists(source), is_json(source)
        self.head = [r.value for r in _records(source, whole=False) if r.value is not None]
        self.text_key, self.label_key = self.choose_keys()
        self.roles = ColumnRoles([self.text_key, self.label_key], 0, 1, None, [], False)
        if request.probabilities and self.kind == "spans":
            raise source.error(None, "--probabilities are for words and documents, not for spans")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.EXPORT if _tool(source, request) == cls.name else Evidence.NONE

    @abstractmethod
    def spell(self, record: Object, spans: Sequence[Span]) -> Object:
        """Give the keys to set in `record`, so that it holds `spans`."""

    def choose_keys(self) -> tuple[str, str]:
        """Give the keys of the texts and of the spans."""
        found = list(_span_keys(self.head))
        if self.request.label_column:
            found = [self.asked_key("label", self.head)]
        elif found[1:]:
            cause = f"{' and '.join(map(quote, found))} hold spans; choose with --label-column"
            raise self.source.error(None, cause)
        empty = [key for key in (self.key, "labels", "entities") if key in _keys(self.head)]
        return self.find_text(self.head), [*found, *empty, self.key][0]

    def asked_key(self, role: str, objects: list[Object]) -> str:
        """Give the key that the user's option for `role` names."""
        asked, keys = str(getattr(self.request, f"{role}_column")), _keys(objects)
        if (key := _key_named(asked, keys)) is None:
            cause = f"--{role}-column is {quote(asked)}, but the keys are {', '.join(keys)}"
            raise self.source.error(None, cause)
        return key

    def find_text(self, objects: list[Object]) -> str:
        """Give the key of the texts."""
        if self.request.text_column:
            return self.asked_key("text", objects)
        if (key := _text_key(objects, self.request)) is None:
            cause = f"give --text-column, to say which of {', '.join(_keys(objects))} is the text"
            raise self.source.error(None, cause)
        return key

    def __iter__(self) -> Iterator[Sample]:
        top = None if self._in_json else _header_line(self.source)
        for start, spelt, record in _records(self.source, whole=True):
            if record is None:
                yield Sample(start, [self._header(spelt) if start == top else spelt])
                continue
            if self.request.labelled and not self.is_accepted(record):
                self.skipped.append(start)
                continue
            text = self.data(record).get(self.text_key)
            if not isinstance(text, str):
                raise self.source.error(start, f"there is no text under {quote(self.text_key)}")
            checked_string(self.source, start, self.text_key, text)
            if not self.request.labelled:
                yield Sample(start, [spelt], text, record, start)  # `write` needs the record.
                continue
            for labels in self.annotations(start, text, record):
                yield Sample(start, [spelt], text, labels, start)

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
        values = self.spell(sample.y, labels)
        if self._in_json:
            return [with_keys(sample.lines[0], values)]
        cells = next(csv_rows(self.source, sample.lines, _delimiter(self.source), True, True, True))
        new = json.dumps(values[self.label_key], ensure_ascii=False)
        row = dict(zip(sample.y, cells.cells, strict=True)) | {self.label_key: new}
        return [self._csv_row(sample.lines[0], list(row.values()))]

    def _header(self, spelt: str) -> str:
        """Give a CSV's header a column for the spans, if it has none."""
        keys = _keys(self.head)
        if self.label_key in keys:
            return spelt
        return self._csv_row(spelt, [*keys, self.label_key])

    def _csv_row(self, old: str, cells: list[str]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=_delimiter(self.source)).writerow(cells)
        before, _, after = split_padding(old)
        return before.strip(" \t") + buffer.getvalue().removesuffix("\r\n") + after.strip(" \t")


class Doccano(Export):
    """``[start, end, label]``, or objects with ``start_offset`` in a project with relations."""

    name = "doccano"
    key = "label"

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        lists = [record.get(self.label_key) for record in self.head]
        items = [item for spans in lists if isinstance(spans, list) for item in spans]
        related = "relations" in _keys(self.head)
        self._objects = isinstance(items[0], dict) if items else related
        # Triples under this key are spaCy's training data.
        self.lists = SpanLists(source, self._objects or self.label_key != "entities")

    def spell(self, record: Object, spans: Sequence[Span]) -> Object:
        triples = self.lists.counted(record[self.text_key], spans)
        if not self._objects:
            return {self.label_key: triples}
        objects = [
            {"id": i, "label": label, "start_offset": start, "end_offset": end}
            for i, (start, end, label) in enumerate(triples)
        ]
        # Relations would point to spans that are gone.
        return {self.label_key: objects} | ({"relations": []} if "relations" in record else {})


class Prodigy(Export):
    """Objects with ``start``, ``end`` and ``label``, which must fit the record's own tokens."""

    name = "prodigy"
    key = "spans"

    def annotations(self, line: int, text: str, record: Object) -> list[Any]:
        if record.get("_view_id") in ("ner", "spans"):
            cause = "this is a binary answer on one span, which leaves the text's others unknown"
            raise self.source.error(line, f"{cause}; complete it with ner.silver-to-gold")
        return super().annotations(line, text, record)

    def spell(self, record: Object, spans: Sequence[Span]) -> Object:
        try:
            starts, ends = ([int(t[key]) for t in record["tokens"]] for key in ("start", "end"))
        except (KeyError, TypeError, ValueError):
            starts = ends = []
        if not starts:
            return {self.label_key: [{"start": a, "end": b, "label": x} for a, b, x in spans]}
        objects: list[Object] = []
        for start, end, label in spans:
            first = min(bisect_left(ends, start + 1), len(ends) - 1)
            last = max(bisect_left(starts, end) - 1, first)
            if objects and first <= objects[-1]["token_end"]:  # Two spans share a token.
                first, label = objects[-1]["token_start"], objects.pop()["label"]
            where = {"start": starts[first], "end": ends[last]}
            objects.append(where | {"token_start": first, "token_end": last, "label": label})
        return {self.label_key: objects}


class LabelStudio(Export):
    """Tasks, with ``data`` and ``annotations``; or the flat records of JSON-MIN and CSV.

    A task's predictions go under ``predictions``. Tasks may hold choices in place of spans.
    """

    name = "labelstudio"
    kinds = ("spans", "documents")
    key = "label"

    def choose_keys(self) -> tuple[str, str]:
        self._tasks = any(map(_is_task, self.head))
        if not self._tasks:
            return super().choose_keys()
        text_key = self.find_text(list(map(self.data, self.head)))
        expected, asked = self.request.expected, self.request.label_column
        results = [r for task in self.head for done in _done(task) for r in _results(done)]
        controls = {str(r.get("from_name")): r for r in results}
        if asked:
            controls = {name: controls[name] for name in [self.asked_key("label", [controls])]}
        spans = {name: r for name, r in controls.items() if r["type"] == "labels"}
        if expected.kind == "documents" or (controls and not (spans or expected.kind)):
            self.kind = "documents"
        controls = {n: r for n, r in controls.items() if (n in spans) == (self.kind == "spans")}
        if len(controls) > 1:
            cause = f"it has labels from {' and '.join(controls)}; choose with --label-column"
            raise self.source.error(None, cause)
        trained = expected.roles.names[-1] if expected.roles and expected.tool else self.key
        name, result = next(iter(controls.items()), (trained, {}))
        self._to_name = result.get("to_name", "text")
        return text_key, name

    def is_accepted(self, record: Object) -> bool:
        if self._tasks:
            return bool(_done(record))
        return str(record.get("annotation_id", 0)).strip()[:1].isdecimal()

    def data(self, record: Object) -> Object:
        return record["data"] if self._tasks and _is_task(record) else record

    def annotations(self, line: int, text: str, record: Object) -> list[Any]:
        if not self._tasks:
            return super().annotations(line, text, record)
        done = [one for one in _done(record) if one.get("ground_truth")] or _done(record)
        values = [
            [r["value"] for r in _results(one) if str(r.get("from_name")) == self.label_key]
            for one in done
        ]
        if self.kind == "spans":
            return [self.lists.read(line, text, items) for items in values]
        return [tuple(str(x) for v in items for x in v.get("choices") or ()) for items in values]

    def spell(self, record: Object, spans: Sequence[Any]) -> Object:
        text, kind = self.data(record)[self.text_key], "labels"
        if self.kind == "documents":
            values, kind = [{"choices": list(spans)}] if spans else [], "choices"
        else:
            values = [{"start": a, "end": b, "text": text[a:b], "labels": [x]} for a, b, x in spans]
        if not self._tasks:
            return {self.label_key: values}
        names = {"from_name": self.label_key, "to_name": self._to_name, "type": kind}
        results = [{"id": f"distro{i}", **names, "value": v} for i, v in enumerate(values)]
        # An export may list earlier predictions by their numbers alone, which cannot be imported.
        earlier = _objects(record.get("predictions"))
        return {"predictions": [*earlier, {"model_version": "pystruct-distro", "result": results}]}

    def write(
        self, sample: Sample, labels: Sequence[Any], probabilities: Sequence[str]
    ) -> list[str]:
        if not probabilities:
            return super().write(sample, labels, probabilities)
        values = self.spell(sample.y, labels)
        values["predictions"][-1]["score"] = min(map(float, probabilities))
        return [with_keys(sample.lines[0], values)]


def _tool(source: Source, request: Request) -> str | None:
    """Name the tool whose layout the file has, if it is to be read as one's."""
    expected, in_json = request.expected, is_json(source)
    if request.word_column or not (in_json or expected.tool or _has_spans(source)):
        return None
    head: list[Object] = []
    with suppress(DataError):  # The reader will name the fault.
        head += (r.value for r in _records(source, whole=False) if r.value is not None)
    if any(map(_is_task, head)):
        return LabelStudio.name
    keys, found = _keys(head), _span_keys(head)
    lists = [key for key in keys if any(_is_words(record.get(key)) for record in head)]
    if expected.kind not in (None, "sentences") or usual("word", lists):
        return None
    if request.label_column:
        return found.get(_key_named(str(request.label_column), keys) or "")
    # A file with classes as well as spans is read for the classes, unless a tagger asks.
    labels = [keys[i] for i in usual("label", keys, 1)]
    classes = any(record.get(key) for record in head for key in labels if key not in found)
    if found or classes:
        return None if classes and not (expected.kind and found) else next(iter(found.values()))
    if not expected.kind or _text_key(head, request) is None:
        return None
    marks = {"spans": Prodigy, "_input_hash": Prodigy, "annotation_id": LabelStudio}
    marks |= dict.fromkeys(("label", "labels", "entities"), Doccano) if in_json else {}
    return next((tool.name for key, tool in marks.items() if key in keys), expected.tool)


def _has_spans(source: Source) -> bool:
    """Say whether a CSV may have spans in a column, or is Label Studio's."""
    return any(map(_LIST_OF_SPANS.search, source.head)) or "annotation_id" in "".join(
        source.head[:1]
    )


def _records(source: Source, whole: bool) -> Iterator[Record]:
    """Yield JSON's records, or a CSV's rows with the lists in their cells parsed."""
    if is_json(source):
        yield from records(source, whole)
        return
    header: list[str] = []
    lines, top = source if whole else source.head, _header_line(source)
    for row in csv_rows(source, lines, _delimiter(source), True, whole, exact=True):
        text = "".join(row.lines)
        if row.start < top or not row.cells:
            yield Record(row.start, text, None)
        elif not header or row.cells == header:
            header = row.cells
            if len(set(header)) < len(header):
                raise source.error(row.start, "two columns have the same name")
            yield Record(row.start, text, None)
        elif len(row.cells) == len(header):
            yield Record(row.start, text, dict(zip(header, map(_parsed, row.cells), strict=True)))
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


def _keys(objects: list[Object]) -> list[str]:
    return list(dict.fromkeys(key for record in objects for key in record))


def _key_named(asked: str, keys: list[str]) -> str | None:
    numbers = {str(number): key for number, key in enumerate(keys, 1)}
    return next((keys[i] for i in named(asked, keys)), numbers.get(asked))


def _text_key(objects: list[Object], request: Request) -> str | None:
    keys = [k for k in _keys(objects) if any(isinstance(o.get(k), str) for o in objects)]
    roles = request.expected.roles if request.expected.tool else None
    asked = str(request.text_column or (roles.names[0] if roles else ""))
    # Early releases of doccano call it data.
    found = named(asked, keys) or usual("text", keys) or named("data", keys)
    return keys[found[0]] if found else keys[0] if len(keys) == 1 and request.labelled else None


def _span_keys(objects: list[Object]) -> dict[str, str]:
    """Map each key that holds spans to the tool that spells them so."""
    lists = ((k, v) for record in objects for k, v in record.items() if isinstance(v, list) and v)
    return {key: tool for key, items in lists if (tool := tool_of(items[0]))}


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _is_task(record: Object) -> bool:
    is_annotated = not {"annotations", "completions"}.isdisjoint(record)
    return isinstance(record.get("data"), dict) and (is_annotated or not usual("text", [*record]))


def _objects(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _done(task: Object) -> list[Object]:
    """List a task's annotations that were not skipped. Early releases call them completions."""
    annotations = _objects(task.get("annotations", task.get("completions")))
    return [one for one in annotations if not one.get("was_cancelled")]


def _results(annotation: Object) -> list[Object]:
    results = _objects(annotation.get("result"))
    kept = (r for r in results if r.get("type") in ("labels", "choices"))
    return [result for result in kept if isinstance(result.get("value"), dict)]
