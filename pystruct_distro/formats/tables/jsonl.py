"""JSON objects, one a line or all in one array, whose keys are the columns.

An object is a document, a word, or a whole sentence with a list for each column.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations, count, islice, zip_longest
from typing import Any, NamedTuple

from ...core.input import LINE_END, DataError, Item, quote
from ..base import FIRST_LINES, MISSING, Evidence, Request, Sample, contents, is_blank, most
from ..source import HEAD_LINES, MAX_ARRAY_CHARS, PADDING, Source
from .cells import labels_of
from .preview import Grid, named, usual, wants_classes
from .table import Row, Table

_OPENING = re.compile(r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*\[\s*"|\[\s*".*",\s*\{')
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BOOLEANS = {"true", "false"}
_BLANKS = f"[{PADDING}]*"
_BEFORE_ITEM = re.compile(rf"{_BLANKS}([\[,]){_BLANKS}")
_ARRAY_END = re.compile(rf"{_BLANKS}]")
_KEY = re.compile(r'[\s,]*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()
# spaCy's training data is a list of pairs, [text, object]. NER Annotator puts it under a key.
_OBJECT = re.compile(r'\{|"(?:[^"\\]|\\.)*"\s*,\s*\{')
_CLASSES = r'\s*"classes"\s*:\s*\[[^\]]*\]\s*'
_ANNOTATOR = re.compile(rf'{_BLANKS}\{{(?:{_CLASSES},)?\s*"annotations"\s*:(?=\s*\[\s*(?:\[|null))')
_ANNOTATOR_END = re.compile(rf"{_BLANKS}(?:,{_CLASSES})?\}}{_BLANKS}")
_PAIR_LINE = re.compile(r'\[\s*"')

Object = dict[str, Any]


class Entry(NamedTuple):
    """An object with the text that it came from. Without one, the text is only padding."""

    start: int
    text: str
    value: Object | None


def is_json(source: Source) -> bool:
    """Say whether the file starts as JSON objects do."""
    rows = contents(source, FIRST_LINES)
    return bool(_OPENING.match("".join(rows[:3])) or most(map(_OPENING.match, rows)))


def is_array(source: Source) -> bool:
    """Say whether the records stand in one array, and not one on each line."""
    start = "".join(contents(source, 2))
    if re.match(r'\{\s*"(?:classes|annotations)"', start):
        return bool(_ANNOTATOR.match("".join(source.head)))
    return start.startswith("[") and not _PAIR_LINE.match(start)


def records(source: Source, whole: bool) -> Iterator[Entry]:
    """Yield the records of the `whole` file, or else those of its head."""
    lines = source if whole else source.head
    if not is_array(source):
        yield from _line_by_line(source, lines)
    elif whole:
        yield from _array(source, lines)
    else:
        found = _array(source, lines)
        yield next(found)
        with suppress(DataError):  # The head may end inside an object.
            yield from islice(found, HEAD_LINES)


def _line_by_line(source: Source, lines: Iterable[str]) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        content = line.strip(PADDING)
        try:
            value = json.loads(content) if content else None
        except (ValueError, RecursionError) as error:
            cause = f"each line must be one JSON object, but this is {_invalid(error)}"
            if content == "{":
                cause = (
                    "this is one JSON object; give an object for each sample, in lines or a list"
                )
            raise source.error(number, cause) from None
        value = _unpaired(value)
        if content and not isinstance(value, dict):
            raise source.error(number, "each line must be one JSON object, in { and }")
        yield Entry(number, line, value)


def _array(source: Source, lines: Iterable[str]) -> Iterator[Entry]:
    pieces, size = [], 0
    for piece in lines:
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_ARRAY_CHARS:
            cause = f"the array has more than {MAX_ARRAY_CHARS:,} characters; use JSON Lines"
            raise source.error(None, cause)
    text = "".join(pieces)
    wrapper = _ANNOTATOR.match(text)
    at = first = wrapper.end() if wrapper else 0
    line = 1 + len(LINE_END.findall(text, 0, at))
    on_one_line = not LINE_END.search(text.strip(PADDING))
    if wrapper:
        yield Entry(1, text[:at], None)
    for index in count(1):
        before = _BEFORE_ITEM.match(text, at)
        if not before or (before[1] == "[") != (at == first):
            break
        line += len(LINE_END.findall(before[0]))
        number = Item(index) if on_one_line else line
        try:
            value, end = _DECODER.raw_decode(text, before.end())
        except (ValueError, RecursionError) as error:
            at_fault = number if on_one_line else getattr(error, "lineno", line)
            raise source.error(at_fault, _invalid(error)) from None
        value = _unpaired(value)
        if not (isinstance(value, dict) or (wrapper and value is None)):
            raise source.error(number, "each item of the array must be a JSON object, in { and }")
        if value and isinstance(number, Item):
            number.id = value.get("id")
        yield Entry(number, text[at:end], value)
        at = end
        line = line + len(LINE_END.findall(text, before.end(), end))
    closing = _ARRAY_END.match(text, at)
    is_end = _ANNOTATOR_END.fullmatch if wrapper else is_blank
    if not (closing and is_end(text[closing.end() :])):
        cause = "not valid JSON: a comma or the file's last ] should follow"
        raise source.error(Item(index - 1) if on_one_line else line, cause)
    yield Entry(line, text[at:], None)


def _invalid(error: Exception) -> str:
    cause = getattr(error, "msg", "it is nested too deeply or has too long a number")
    return f"not valid JSON: {cause}"


def _unpaired(value: Any) -> Any:
    match value:
        case [str(text), dict(annotations)]:
            return {"text": text, **annotations}
    return value


def object_span(text: str) -> tuple[int, int]:
    """Say where the object of a record's `text` starts and ends."""
    opening = _OBJECT.search(text)
    assert opening is not None
    return opening.end() - 1, _DECODER.raw_decode(text, opening.end() - 1)[1]


def with_keys(text: str, values: Object) -> str:
    """Set keys of the object that `text` spells. All else keeps its spelling."""
    encoded = {key: json.dumps(value, ensure_ascii=text.isascii()) for key, value in values.items()}
    pieces = []
    added = dict(encoded)
    at = object_span(text)[0] + 1
    pieces.append(text[:at])
    while key := _KEY.match(text, at):
        _, at = _DECODER.raw_decode(text, key.end())
        name = json.loads(key[1])
        pieces += [key[0], encoded.get(name, text[key.end() : at])]
        added.pop(name, None)
    pieces += [f", {json.dumps(name)}: {value}" for name, value in added.items()]
    return "".join([*pieces, text[at:]])


def checked_string(source: Source, line: int, key: str, text: str) -> str:
    """Return `text`, unless it holds what JSON can spell but Unicode forbids."""
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise source.error(line, f"{quote(key)} has half of a surrogate pair")
    return text


class JsonLines(Table):
    """Predictions go under one more key."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson", ".json")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        if is_json(source):
            return Evidence.CLEAR
        return Evidence.STRONG if cls.has_suffix(source) else Evidence.NONE

    def grid(self) -> Grid:
        head = [record.value for record in records(self.source, whole=False)]
        objects = [value for value in head if value is not None]
        self._keys = list(dict.fromkeys(key for value in objects for key in value))
        if not self._keys:
            raise self.empty()
        self.width = len(self._keys)
        lists = [k for k in self._keys if most(isinstance(o.get(k), list) for o in objects)]
        self.lists = self._holds_sentences(objects, lists)
        groups: list[list[list[str]]] = [[]]
        for value in head:
            if value is None or self.lists:
                groups.append([])
            if value is not None and self.lists:
                columns = [_items(value.get(key)) for key in self._keys]
                for i in range(max(map(len, columns))):
                    groups[-1].append([_shown(c[i]) if i < len(c) else "" for c in columns])
            elif value is not None:
                groups[-1].append([_shown(_chosen(value.get(key))) for key in self._keys])
        flat = [k for k in self._keys if any(_is_flat_list(_chosen(o.get(k))) for o in objects)]
        return Grid(self._keys, groups, self.lists, list(map(self._keys.index, flat)))

    def split(self, lines: Iterable[str], whole: bool) -> Iterator[Row]:
        sentence = [] if self.lists else self.columns.sentences
        for number, text, value in records(self.source, whole):
            cells: list[Any] = []
            if value is not None:
                cells = [""] * self.width
                for column in (*self.answers, *sentence):
                    cells[column] = _shown(value.get(self._keys[column]))
                # A rejected row need not be complete.
                if not self.is_barred(cells):
                    for column in self.used():
                        cells[column] = self._cell(number, value, column)
            yield Row(number, [text], cells)

    def new_cells(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[list[Any]]:
        request, expected = self.request, self.request.expected
        typed = self._typed(labels, sample)
        chances = list(map(float, probabilities))
        if expected.multi_hot and not request.top:
            typed = [int(str(i) in labels) for i in range(expected.multi_hot)]
        columns = [sample.x] if self.raw else []
        columns += [typed, chances] if request.probabilities else [typed]
        if self.lists or expected.multilabel or request.top:
            return [columns]
        return list(map(list, zip_longest(*columns)))

    def write_unanswered(self, sample: Sample) -> list[str]:
        return [self.append(sample.lines[0], sample.start, [None] * len(self.added))]

    def append(self, line: str, number: int, cells: list[Any]) -> str:
        added = dict(zip(self.added, cells, strict=True))
        if taken := sorted(added.keys() & _object(line).keys()):
            raise self.source.error(number, f"it has a key {quote(taken[0])} already")
        return with_keys(line, added)

    def marked(self, rows: Iterable[Row]) -> Iterable[Row]:
        return rows  # JSON has no comments.

    def _holds_sentences(self, objects: list[Object], lists: list[str]) -> bool:
        """Tell lists of words from the lists of labels that a document may have."""
        request = self.request
        if not lists or request.text_column or request.expected.kind == "documents":
            return False
        if request.word_column:
            asked = request.word_column[0]
            return bool(named(asked, lists)) or asked.isdecimal()
        texts = usual("text", [key for key in self._keys if key not in lists])
        if request.expected.kind == "sentences":
            trained = request.expected.roles
            words = usual("word", lists) or (
                trained and named(trained.names[trained.inputs[0]], lists)
            )
            return bool(words or not texts)
        if wants_classes(self._keys, list(map(self._keys.index, lists)), request):
            return False
        lengths = {key: [len(_items(value.get(key))) for value in objects] for key in lists}
        # Beside a text, two short lists of one length may be the labels' names and numbers.
        least = 4 if texts else 1
        parallel = (
            most(i == j >= least for i, j in zip(lengths[a], lengths[b], strict=True))
            for a, b in combinations(lists[:20], 2)
        )
        return len(lists) > 1 and (bool(usual("word", lists)) or any(parallel))

    def _cell(self, number: int, record: Object, column: int) -> Any:
        key = self._keys[column]
        is_label = column in self.columns.labels
        is_document = self.kind == "documents"
        if key not in record and not (is_document and self.columns.inputs != [column]):
            raise self.source.error(number, f"the key {quote(key)} is missing")
        value = _chosen(record.get(key)) if is_label else record.get(key)
        if is_label and is_document and value is None:
            return None
        if not isinstance(value, list) or (self.kind == "sentences" and not self.lists):
            return self._text(number, key, value)
        if is_label and self.lists:  # null is a word without a label
            return tuple(None if x is None else self._text(number, key, x) for x in value)
        items: list[Any] = [x if type(x) is tuple else self._text(number, key, x) for x in value]
        if self.lists and not self.raw:
            return tuple(items)
        return " ".join(items) if column in self.columns.inputs and not self._fields else items

    def _text(self, number: int, key: str, value: Any) -> str:
        if isinstance(value, (list, dict)):
            cause = f"{quote(key)} has {quote(_shown(value))} where a string or number should be"
            if isinstance(value, dict):
                cause += "; nested objects must be flattened"
            raise self.source.error(number, cause)
        text = checked_string(self.source, number, key, _shown(value))
        return text.strip(" ") or text

    def _typed(self, labels: Sequence[str], sample: Sample) -> list[Any]:
        """Give numbers and booleans as such, unless the line spells its own labels as strings."""
        if not self._has_typed_labels:
            return list(labels)
        trained = self.request.expected.roles
        record = _object(sample.lines[sample.ends[0]])
        gold = record.get(trained.names[trained.labels[0]]) if trained and trained.labels else None
        quoted = any(isinstance(value, str) for value in _items(gold) or [gold])
        if quoted or not all(label == MISSING or _is_typed(label) for label in labels):
            return list(labels)
        return [None if label == MISSING else json.loads(label.lower()) for label in labels]

    @cached_property
    def _has_typed_labels(self) -> bool:
        """Whether all the model's labels are whole numbers, or all true or false."""
        names = [str(name).lower() for name in self.request.expected.labels]
        return all(map(_INTEGER.fullmatch, names)) or _BOOLEANS.issuperset(names)


class Parquet(JsonLines):
    """A Parquet file, which its source gives as JSON Lines."""

    name = "parquet"


def _is_typed(label: str) -> bool:
    return bool(_INTEGER.fullmatch(label)) or label.lower() in _BOOLEANS


def _object(text: str) -> Any:
    return json.loads(text[slice(*object_span(text))])


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _chosen(value: Any) -> Any:
    """Give the labels of a value that lists them in a tool's own way, and any other as it is."""
    labels = labels_of(value)
    return value if labels is None else labels


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and not isinstance(value[0], dict | list)


def _shown(value: Any) -> str:
    """Spell a JSON value as a cell. 1.0 is 1, and a list is its items between spaces."""
    if isinstance(value, str) or value is None:
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
