"""Lists of spans as annotation tools spell them, and the two ways that they count characters.

Python, Prodigy and Label Studio count Unicode's code points. doccano counts UTF-16 units, in which
a character beyond U+FFFF is two.
"""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from unicodedata import category, normalize

from ..core.input import quote, warn_about, where
from .source import Source
from .tables.jsonl import checked_string

Span = tuple[int, int, str]

_BEYOND = re.compile("[\U00010000-\U0010ffff]")
# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese have no spaces between words, and Korean
# has none before particles.
_JOINS_WORDS = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]")
# Label Studio spells a line break in a span's own text as a backslash and an n.
_SPACE = re.compile(r"(?:\s|\\n)+")


class SpanLists:
    """Reads the lists of spans in one file.

    Attributes
    ----------
    counts_utf16 : bool
        Whether the tool counts UTF-16 units, or else code points.
    folds_crlf : bool
        Whether it counts CR LF as one character, as the spans' own texts have shown.
    """

    def __init__(
        self, source: Source, counts_utf16: bool = False, folds_crlf: bool = False
    ) -> None:
        self.source, self.counts_utf16, self.folds_crlf = source, counts_utf16, folds_crlf
        self._warned = False
        # Spans after a CR LF are tallied apart, since a tool may miscount only those.
        self._n_spans: Counter[bool] = Counter()
        self._cutting: dict[bool, list[tuple[int, str]]] = {False: [], True: []}

    def read(self, line: int, text: str, items: Any) -> list[Span]:
        """Read a list of spans in any tool's spelling."""
        if not isinstance(items, list) or not all(map(tool_of, items)):
            cause = "each span needs a start and an end, which are whole numbers, and a label"
            raise self.source.error(line, f"{cause}: {quote(json.dumps(items), 80)}")
        kept = [x for x in items if not (isinstance(x, dict) and x.get("answer") == "reject")]
        given = [_parts(item) for item in kept]
        offsets = self._offsets(line, text, given)
        for (start, end), (*_, copy) in zip(offsets, given, strict=True):
            if not (copy or _JOINS_WORDS.search(text, max(start - 1, 0), end + 1)):
                after_crlf = text.find("\r\n", 0, start) >= 0
                self._n_spans[after_crlf] += 1
                if _cuts_a_word(text, start, end):
                    before = text[max(start - 12, 0) : start]
                    after = text[end : end + 12]
                    self._cutting[after_crlf].append((line, f"{before}[{text[start:end]}]{after}"))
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
        folded = [found.start() for found in re.finditer("\r\n", text)] * self.folds_crlf

        def count(offset: int) -> int:
            return offset + bisect_left(beyond, offset) - bisect_left(folded, offset)

        return [[count(start), count(end), label] for start, end, label in spans]

    def check_words(self, insisted: bool) -> None:
        """Refuse the file if most spans so far cut a word, or only warn if the user `insisted`."""
        for after_crlf, cutting in self._cutting.items():
            if len(cutting) > max(self._n_spans[after_crlf] / 2, 2):
                line, shown = cutting[0]
                cause = f"{len(cutting):,} of {self._n_spans[after_crlf]:,} spans"
                if after_crlf:
                    cause += " after a CR LF"
                cause += f" cut a word, as in {quote(shown, 80)}"
                if insisted:
                    return warn_about(self.source.name, cause)
                rule = (
                    "a CR LF counts as two" if after_crlf else "an end is past the last character"
                )
                remedy = f"mend the offsets, in which {rule}, or name the --format to keep them"
                raise self.source.error(line, f"{cause}; {remedy}")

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
        if not sound and all(quoted) and (unfolded := _unfolded(text, offsets, quoted)):
            self.folds_crlf = True
            return unfolded
        if not sound:
            (start, end), copy = next(
                (offsets[i], copy)
                for i, copy in enumerate(quoted)
                if not _holds(text, readings[0][i], copy)
            )
            cause = f"is {quote(text[start:end])}, but should be {quote(copy)}" if copy else ""
            cause = cause or f"is empty, or is not within the text's {len(text):,} characters"
            raise self.source.error(line, f"the span from {start} to {end} {cause}")
        chosen = next((r for r in sound if all(_is_whole(text, *span) for span in r)), sound[0])
        if chosen != readings[0] and not (self._warned or all(quoted)):
            self._warned = True
            unit = "code points" if self.counts_utf16 else "UTF-16 units"
            place = f"{self.source.name}, {where(line)}"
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
    copy = item.get("text")
    return (
        start,
        end,
        item.get("labels", [item.get("label")]),
        copy if isinstance(copy, str) else "",
    )


def _from_utf16(text: str) -> Callable[[int], int]:
    """Make the function from UTF-16 offsets to Python's. It gives -1 inside a character."""
    middles = [found.start() + n for n, found in enumerate(_BEYOND.finditer(text), 1)]

    def convert(offset: int) -> int:
        n_before = bisect_left(middles, offset)
        return -1 if middles[n_before : n_before + 1] == [offset] else offset - n_before

    return convert


def _unfolded(
    text: str, offsets: list[tuple[int, int]], copies: list[str]
) -> list[tuple[int, int]]:
    """Give the offsets that were counted with CR LF as one, if the spans' texts agree with that."""
    folds = [found.start() - n for n, found in enumerate(re.finditer("\r\n", text))]
    for convert in (int, _from_utf16(text.replace("\r\n", "\n"))):
        points = [(convert(start), convert(end)) for start, end in offsets]
        moved = [(a + bisect_left(folds, a), b + bisect_left(folds, b)) for a, b in points]
        if all(map(_holds, [text] * len(moved), moved, copies)):
            return moved
    return []


def _holds(text: str, span: tuple[int, int], copy: str) -> bool:
    """Say whether `span` is within `text`, and is what its own `copy`, if any, says."""
    start, end = span
    same = not copy or _SPACE.sub("", text[start:end]) == _SPACE.sub("", copy)
    return 0 <= start < end <= len(text) and same


def _is_whole(text: str, start: int, end: int) -> bool:
    """Say whether a span cuts no word and has no space at either end."""
    return not (_cuts_a_word(text, start, end) or text[start].isspace() or text[end - 1].isspace())


def _cuts_a_word(text: str, start: int, end: int) -> bool:
    edges = (text[i - 1 : i + 1] for i in (start, end) if 0 < i < len(text))
    return any(all(category(char)[0] in "LMN" for char in edge) for edge in edges)
