"""Lists of spans as annotation tools spell them, and the two ways that they count characters.

Python, Prodigy and Label Studio count Unicode's code points. doccano counts UTF-16 units, in which
a character beyond U+FFFF is two.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import category, normalize

from ..core.input import quote, warn_about
from .source import Source
from .tables.jsonl import checked_string

Span = tuple[int, int, str]

_BEYOND = re.compile("[\U00010000-\U0010ffff]")
# Label Studio spells a line break in a span's own text as a backslash and an n.
_SPACE = re.compile(r"(?:\s|\\n)+")


class SpanLists:
    """Reads the lists of spans in one file, whose tool `counts_utf16` units or else code points."""

    def __init__(self, source: Source, counts_utf16: bool = False) -> None:
        self.source, self.counts_utf16, self._warned = source, counts_utf16, False

    def read(self, line: int, text: str, items: Any) -> list[Span]:
        """Read a list of spans in any tool's spelling."""
        if not isinstance(items, list) or not all(map(tool_of, items)):
            cause = "each span needs a start and an end, which are whole numbers, and a label"
            raise self.source.error(line, f"{cause}: {quote(json.dumps(items), 80)}")
        kept = [x for x in items if not (isinstance(x, dict) and x.get("answer") == "reject")]
        given = [_parts(item) for item in kept]
        offsets = self._offsets(line, text, given)
        return sorted(
            {
                (start, end, normalize("NFC", checked_string(self.source, line, "label", label)))
                for (start, end), (_, _, labels, _) in zip(offsets, given, strict=True)
                for label in (str(label).strip() for label in labels)
            }
        )

    def counted(self, text: str, spans: Sequence[Span]) -> list[list[Any]]:
        """Give `spans` with their offsets as the tool counts them."""
        beyond = [found.start() for found in _BEYOND.finditer(text)] * self.counts_utf16
        return [[a + bisect_left(beyond, a), b + bisect_left(beyond, b), x] for a, b, x in spans]

    def _offsets(self, line: int, text: str, given: list[Any]) -> list[tuple[int, int]]:
        """Give spans' offsets in code points, counted the tool's way unless the text belies it.

        Scripts write these files too, and old releases of Label Studio counted UTF-16 units.
        """
        offsets = [(start, end) for start, end, _, _ in given]
        readings = [offsets]
        if _BEYOND.search(text):
            convert = _from_utf16(text)
            readings.insert(not self.counts_utf16, [(convert(a), convert(b)) for a, b in offsets])
        quoted = [part[3] for part in given]
        sound = [r for r in readings if all(map(_holds, [text] * len(r), r, quoted))]
        if not sound:
            (start, end), own = next(
                (offsets[i], own)
                for i, own in enumerate(quoted)
                if not _holds(text, readings[0][i], own)
            )
            cause = f"is {quote(text[start:end])}, but should be {quote(own)}" if own else ""
            cause = cause or f"is empty, or is not within the text's {len(text):,} characters"
            raise self.source.error(line, f"the span from {start} to {end} {cause}")
        chosen = next((r for r in sound if all(_is_whole(text, *span) for span in r)), sound[0])
        if chosen != readings[0] and not (self._warned or all(quoted)):
            self._warned = True
            unit = "code points" if self.counts_utf16 else "UTF-16 units"
            place = f"{self.source.name}, line {line}"
            warn_about(place, f"offsets are taken as {unit} where only these fit the words")
        return chosen


def tool_of(item: Any) -> str | None:
    """Name the tool that spells a span as `item` is, if it is one."""
    if not isinstance(item, dict) and not (isinstance(item, list | tuple) and len(item) == 3):
        return None
    start, end, labels, _ = _parts(item)
    named = isinstance(labels, list) and all(type(x) in (str, int) and x != "" for x in labels)
    if not (type(start) is type(end) is int and named and labels):
        return None
    if not isinstance(item, dict):
        return "doccano" if isinstance(labels[0], str) else None
    if "start_offset" in item:
        return "doccano"
    return "labelstudio" if "labels" in item else "prodigy"


def _parts(item: Any) -> tuple[Any, Any, Any, str]:
    """Give a span's start, end and labels, and its own copy of its text if it has one."""
    if not isinstance(item, dict):
        item = {"start": item[0], "end": item[1], "label": item[2]}
    start, end = (item.get(key, item.get(f"{key}_offset")) for key in ("start", "end"))
    start, end = (int(x) if type(x) is float and x.is_integer() else x for x in (start, end))
    own = item.get("text")
    return start, end, item.get("labels", [item.get("label")]), own if isinstance(own, str) else ""


def _from_utf16(text: str) -> Callable[[int], int]:
    """Make the function from UTF-16 offsets to Python's. It gives -1 inside a character."""
    middles = [found.start() + n for n, found in enumerate(_BEYOND.finditer(text), 1)]

    def convert(offset: int) -> int:
        n_before = bisect_left(middles, offset)
        return -1 if middles[n_before : n_before + 1] == [offset] else offset - n_before

    return convert


def _holds(text: str, span: tuple[int, int], own: str) -> bool:
    """Say whether `span` is within `text`, and is what its `own` copy, if any, says."""
    start, end = span
    same = not own or _SPACE.sub("", text[start:end]) == _SPACE.sub("", own)
    return 0 <= start < end <= len(text) and same


def _is_whole(text: str, start: int, end: int) -> bool:
    """Say whether a span cuts no word and has no space at either end."""
    edges = (text[i - 1 : i + 1] for i in (start, end) if 0 < i < len(text))
    cuts = any(all(category(char)[0] in "LMN" for char in edge) for edge in edges)
    return not (cuts or text[start].isspace() or text[end - 1].isspace())
