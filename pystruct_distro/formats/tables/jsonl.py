"""JSON objects, one a line or all in one array, whose keys are the columns.

An object is a document, a word, or a whole sentence with a list for each column.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations, islice
from typing import Any, NamedTuple

from ...core.input import LINE_END, DataError, quote
from ..base import FIRST_LINES, Evidence, Request, Sample, contents, is_blank, most
from ..source import HEAD_LINES, MAX_ARRAY_CHARS, PADDING, Source
from .preview import Grid, named, usual
from .table import Row, Table

_OPENING = re.compile(r'\[?\s*\{\s*"[^"]*"\s*:|\[\s*\[\s*"')
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BLANKS = f"[{PADDING}]*"
_BEFORE_ITEM, _ARRAY_END = re.compile(rf"{_BLANKS}([\[,]){_BLANKS}"), re.compile(rf"{_BLANKS}]")
_KEY = re.compile(r'[\s,]*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()

Object = dict[str, Any]


class Record(NamedTuple):
    """An object with the text that it came from. Without one, the text is only padding."""

    start: int
    text: str
    value: Object | None


def is_json(source: Source) -> bool:
    """Say whether the file starts as JSON objects do."""
    rows = contents(source, FIRST_LINES)
    return bool(_OPENING.match("".join(rows[:3])) or most(map(_OPENING.match, rows)))


def records(source: Source, whole: bool) -> Iterator[Record]:
    """Yield the records of the `whole` file, or else those of its head."""
    lines = source if whole else source.head
    if not "".join(contents(source, 1)).startswith("["):
        yield from _line_by_line(source, lines)
    elif whole:
        yield from _array(source, lines)
    else:
        found = _array(source, lines)
        yield next(found)
        with suppress(DataError):  # The head may end inside an object.
            yield from islice(found, HEAD_LINES)


def _line_by_line(source: Source, lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        content = line.strip(PADDING)
        try:
            value = json.loads(content) if content else None
        except (ValueError, RecursionError) as error:
            cause = f"each line must be one JSON object, but this is {_invalid(error)}"
            raise source.error(number, cause) from None
        if content and not isinstance(value, dict):
            raise source.error(number, "each line must be one JSON object, in { and }")
        yield Record(number, line, value)


def _array(source: Source, lines: Iterable[str]) -> Iterator[Record]:
    pieces, size = [], 0
    for line in lines:
        pieces.append(line)
        if (size := size + len(line)) > MAX_ARRAY_CHARS:
            cause = f"the array has more than {MAX_ARRAY_CHARS:,} characters; use JSON Lines"
            raise source.error(None, cause)
    text, at, number = "".join(pieces), 0, 1
    while (before := _BEFORE_ITEM.match(text, at)) and (before[1] == "[") == (at == 0):
        number += len(LINE_END.findall(before[0]))
        try:
            value, end = _DECODER.raw_decode(text, before.end())
        except (ValueError, RecursionError) as error:
            raise source.error(getattr(error, "lineno", number), _invalid(error)) from None
        if not isinstance(value, dict):
            raise source.error(number, "each item of the array must be a JSON object, in { and }")
        yield Record(number, text[at:end], value)
        at, number = end, number + len(LINE_END.findall(text, before.end(), end))
    if not ((closing := _ARRAY_END.match(text, at)) and is_blank(text[closing.end() :])):
        raise source.error(number, "not valid JSON: a comma or the file's last ] should follow")
    yield Record(number, text[at:], None)


def _invalid(error: Exception) -> str:
    cause = getattr(error, "msg", "it is nested too deeply or has too long a number")
    return f"not valid JSON: {cause}"


def with_keys(text: str, values: Object) -> str:
    """Set keys of the object that `text` spells. All else keeps its spelling."""
    spelt = {key: json.dumps(value, ensure_ascii=text.isascii()) for key, value in values.items()}
    pieces, added, at = [], dict(spelt), text.index("{") + 1
    pieces.append(text[:at])
    while key := _KEY.match(text, at):
        _, at = _DECODER.raw_decode(text, key.end())
        name = json.loads(key[1])
        pieces += [key[0], spelt.get(name, text[key.end() : at])]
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
        return Grid(self._keys, groups, self.lists)

    def split(self, lines: Iterable[str], whole: bool) -> Iterator[Row]:
        sentence = [] if self.columns.sentence is None or self.lists else [self.columns.sentence]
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
        expected = self.request.expected
        columns = [
            *[sample.x] * self.raw,
            self._typed(labels, sample),
            [*map(float, probabilities)],
        ]
        if expected.multi_hot:
            columns[0] = [int(str(i) in labels) for i in range(expected.multi_hot)]
        columns = columns[: len(self.added)]
        whole = self.lists or expected.multilabel
        return [columns] if whole else list(map(list, zip(*columns, strict=True)))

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
            asked = str(request.word_column)
            return bool(named(asked, lists)) or asked.isdecimal()
        texts = usual("text", [key for key in self._keys if key not in lists])
        if request.expected.kind == "sentences":
            trained = request.expected.roles
            words = usual("word", lists) or (trained and named(trained.names[trained.word], lists))
            return bool(words or not texts)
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
        if key not in record:
            raise self.source.error(number, f"the key {quote(key)} is missing")
        value, is_label = record[key], column == self.columns.label
        value = _chosen(value) if is_label else value
        if not isinstance(value, list) or (self.kind == "sentences" and not self.lists):
            return self._text(number, key, value)
        if is_label and self.lists:  # null is a word without a label
            return tuple(None if x is None else self._text(number, key, x) for x in value)
        items = tuple(self._text(number, key, item) for item in value)
        return items if is_label or (self.lists and not self.raw) else " ".join(items)

    def _text(self, number: int, key: str, value: Any) -> str:
        if isinstance(value, (list, dict)):
            cause = f"{quote(key)} has {quote(_shown(value))} where a string or number should be"
            raise self.source.error(number, cause)
        text = checked_string(self.source, number, key, _shown(value))
        return text.strip(" ") or text

    def _typed(self, labels: Sequence[str], sample: Sample) -> list[Any]:
        """Give numbers and booleans as such, unless the line spells its own labels as strings."""
        trained = self.request.expected.roles
        names = [str(name).lower() for name in (*labels, *self.request.expected.labels)]
        if not (all(map(_INTEGER.fullmatch, names)) or {"true", "false"}.issuperset(names)):
            return list(labels)
        record = _object(sample.lines[sample.ends[0]])
        gold = record.get(trained.names[trained.label or 0]) if trained else None
        spelt = any(isinstance(value, str) for value in _items(gold) or [gold])
        return list(labels) if spelt else [json.loads(label.lower()) for label in labels]


def _object(text: str) -> Any:
    return _DECODER.raw_decode(text, text.index("{"))[0]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _chosen(value: Any) -> Any:
    """List the labels in spaCy's ``{"A": 1.0, "B": 0.0}`` or Label Studio's ``{"choices": []}``."""
    if not isinstance(value, dict):
        return value
    if all(flag in (0, 1) for flag in value.values()):
        return [label for label, flag in value.items() if flag]
    return value["choices"] if value.keys() == {"choices"} else value


def _shown(value: Any) -> str:
    """Spell a JSON value as a cell. 1.0 is 1, and a list is its items between spaces."""
    if isinstance(value, str) or value is None:
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
