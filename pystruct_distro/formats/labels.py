"""From a file's spellings of labels to what they mean: gaps, numbers, and several at once."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from itertools import chain, product
from statistics import mode
from typing import Any
from unicodedata import normalize

from ..core.input import quote, warn_about
from .base import MISSING, Format, Place, most
from .conllu import guess_label
from .source import PADDING, Source

# As spreadsheets and pandas write 1, in any locale.
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]0+)?")
_NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?")
_SHARE = re.compile(r"1|0(?:\.[0-9]+)?")
_NO_LABEL = ("", "NaN", "<NA>", "#N/A", "-100")
# These could be classes among words, but not among numbers.
_NO_NUMBER = re.compile(r"n/?a|nan|null|none|[-+]?inf|[-?.\u2013\u2014]+|#[a-z/0]+[!?]", re.I)
_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|sum)\W*", re.IGNORECASE)
_NAMES_HEADER = re.compile(
    r"(?i)\W*(?:label|id|class|tag|intent)\w*\W+(?:label|name|desc|text|title)\w*\W*"
)
_SEPARATORS = "#|,;"


def word_labels(
    reader: Format, y: list[list[Any]], lines: list[Any], found: set[Any]
) -> list[list[Any]]:
    """Return each word's label, with None for a gap. `found` has the distinct labels of `y`."""
    by_place = list(zip(*found, strict=True)) if reader.places[1:] else [tuple(found)]
    meanings = []
    for i, (place, names) in enumerate(zip(reader.places, map(set, by_place), strict=True)):
        meaning, fault = _meanings(reader, place, names)
        if fault:
            pairs = zip(chain(*y), chain(*lines), strict=True)
            at = [n for label, n in pairs if (label[i] if reader.places[1:] else label) in fault]
            if len(at) == sum(map(len, y)):
                cause = f"{place.name} is {quote(str(min(fault, key=str)))} throughout"
                raise reader.source.error(at[0], f"{cause}, so there are no labels")
            shown = " or ".join(sorted(map(quote, fault)))
            counted = f"{len(at):,} of {sum(map(len, y)):,} words, first on this line"
            raise reader.source.error(at[0], f"no label: {place.name} is {shown} for {counted}")
        meanings.append(meaning)
    meaning = _joined(found, meanings) if reader.places[1:] else meanings[0]
    if all(label == meant for label, meant in meaning.items()):
        return y
    return [list(map(meaning.__getitem__, labels)) for labels in y]


def _meanings(reader: Format, place: Place, names: set[Any]) -> tuple[dict[Any, Any], set[Any]]:
    """Say what each name in one place means, and which are neither labels nor sure to be gaps."""
    from ..labels.spans import is_bio

    known = reader.request.expected.labels if len(reader.places) == 1 else ()
    tags = names - {None, MISSING, "-", *_NO_LABEL}
    spans = is_bio(known or tags)
    gaps = {None, "-100", *["-"] * spans}
    if place.underscore == "gap" or (place.underscore == "unclear" and guess_label(tags)):
        gaps.add(MISSING)
    meaning: dict[Any, Any] = _spellings(names - gaps, known) | dict.fromkeys(gaps & names)
    if place.underscore == "label" and spans and MISSING in names:
        meaning[MISSING] = "O"
    if not tags and not (known and (place.underscore == "label" or "-" in known)):
        return meaning, names
    fault = _unlabelled(names - gaps) - set(known)
    return meaning, fault - {MISSING} if place.underscore == "label" else fault


def _joined(found: set[Any], meanings: list[dict[Any, Any]]) -> dict[Any, Any]:
    """Map tuples. One with a gap in some places means any of those that agree in the others."""
    meant = {label: tuple(map(dict.get, meanings, label)) for label in found}
    agreeing: dict[Any, set[Any]] = {}
    for whole in (label for label in meant.values() if None not in label):
        for partial in product(*([part, None] for part in whole)):
            agreeing.setdefault(partial, set()).add(whole)
    agreeing.pop((None,) * len(meanings), None)
    return {label: agreeing.get(m) if None in m else m for label, m in meant.items()}


def sample_labels(
    reader: Format, X: list[Any], y: list[Any], lines: list[Any]
) -> tuple[list[Any], bool, int]:
    """Give each row or document its one label, or each a list if some have several.

    Returns
    -------
    y : list
    multilabel : bool
    multi_hot : int
        The length of the labels if they were lists of 0 and 1, and else 0.
    """
    expected = reader.request.expected
    if reader.name == "folder":
        return ([[label] for label in y], True, 0) if expected.multilabel else (y, False, 0)
    if multi_hot := _multi_hot(reader, y, lines):
        y = [tuple(str(i) for i, x in enumerate(row) if x in ("1", "true")) for row in y]
    spelt = _spellings(set(chain.from_iterable(map(_as_tuple, y))), expected.labels)
    y = [spelt[row] if isinstance(row, str) else tuple(map(spelt.get, row)) for row in y]
    lists = [tuple(dict.fromkeys(_as_tuple(row))) for row in _split_cells(reader, y)]
    several = bool(multi_hot) or any(labels[1:] for labels in lists)
    multilabel = expected.multilabel or (several and not expected.kind)
    counts = Counter(chain.from_iterable(lists))
    fault = _unlabelled(counts) - set(expected.labels)
    for line, labels in zip(lines, lists, strict=True):
        if not (fault.isdisjoint(labels) and (labels or multilabel)):
            shown = "".join(f": {quote(label)}" for label in fault.intersection(labels) if label)
            raise reader.source.error(line, f"the row has no label{shown}")
        if labels[1:] and all(map(_SHARE.fullmatch, labels)) and any("." in x for x in labels):
            raise reader.source.error(line, "the label is a list of scores, not of classes")
        if labels[1:] and not multilabel:
            raise reader.source.error(line, "the row has several labels, but the model gives one")
    if multilabel:
        return list(map(list, lists)), True, multi_hot
    y = [labels[0] for labels in lists]
    _check_rows(reader, X, y, lines, counts)
    return y, False, 0


def _as_tuple(row: str | tuple[str, ...]) -> tuple[str, ...]:
    return (row,) if isinstance(row, str) else row


def _multi_hot(reader: Format, y: list[Any], lines: list[Any]) -> int:
    """Give the length of `y`'s rows if they say of each label in turn whether it holds."""
    flags = {"0", "1", "false", "true"}
    if reader.roles is None or not most(type(row) is tuple and flags >= set(row) for row in y):
        return 0
    trained = reader.request.expected.multi_hot
    width = trained or mode(map(len, y))
    odd = [n for n, row in zip(lines, y, strict=True) if len(row) != width or not flags >= set(row)]
    # As lists of labels, they would have no reason to repeat one or to be all of one length.
    if odd and (trained or any(type(row) is tuple and len(set(row)) < len(row) for row in y)):
        raise reader.source.error(odd[0], f"the label should be a list of {width} zeros and ones")
    return 0 if odd or width < 2 or str in map(type, y) else width


def _split_cells(reader: Format, y: list[Any]) -> list[Any]:
    """Split cells such as doccano's ``food#price``, if their parts are labels in other rows."""
    expected, cells = reader.request.expected, {row for row in y if isinstance(row, str)}
    if expected.kind and not expected.multilabel:
        return y
    for separator in _SEPARATORS * (reader.name != "jsonl"):  # JSON has lists for that.
        split = {cell: tuple(part.strip(" ") for part in cell.split(separator)) for cell in cells}
        split |= {label: (label,) for label in expected.labels}
        joined = [parts for parts in split.values() if all(parts) and len(set(parts)) > 1]
        counts = Counter(chain(*split.values()))
        # In a hierarchy, such as sport|tennis, the last part never comes first.
        firsts = {parts[0] for parts in split.values()}
        if separator == "#":
            several = (
                not split.keys().isdisjoint(parts) or parts[-1] in firsts for parts in joined
            )
        else:
            several = (parts[-1] in firsts and counts[parts[0]] > 1 for parts in joined)
        if most(several, 0.4):
            if not expected.kind:
                shown = quote(separator.join(min(joined)))
                warn_about(reader.source.name, f"a cell such as {shown} is taken as several labels")
            return [split.get(row, row) if row else () for row in y]
    return [row or () for row in y]


def _spellings(names: set[str], known: Collection[str]) -> dict[str, str]:
    """Map 1, +1 and 1.0, or true and TRUE, to one of them: a model's, or else the shortest."""

    def value(name: str) -> str:
        if whole := _WHOLE.fullmatch(name):
            return whole[1]
        return name.lower() if name.lower() in ("true", "false") else name

    chosen: dict[str, str] = {}
    for name in [*sorted(map(str, known)), *sorted(names, key=lambda name: (len(name), name))]:
        chosen.setdefault(value(name), name)
    return {name: name if name in known else chosen[value(name)] for name in names}


def _unlabelled(names: Iterable[str]) -> set[str]:
    """Pick out the names that stand for no label."""
    names = set(names)
    marks = set(filter(_NO_NUMBER.fullmatch, names))
    others = names - marks - {MISSING, *_NO_LABEL}
    numeric = bool(others) and all(map(_NUMBER.fullmatch, others))
    return names - others - (set() if numeric else marks)


def _check_rows(
    reader: Format, X: list[Any], y: list[str], lines: list[Any], counts: Counter[str]
) -> None:
    """Refuse a row of totals, or a note, whose label would be a class of its own."""
    if reader.roles is None or len(y) < 5:
        return
    words = [label for label in counts if not _NUMBER.fullmatch(label)]
    total = sum(int(label) for label in y[:-1] if label.isdecimal() and len(label) < 20)
    is_sum = not words and y[-1] == str(total) and total >= len(counts) and len(y) > 2 * len(counts)
    for i in (i for i, label in enumerate(y) if counts[label] == 1):
        if y[i] in reader.request.expected.labels:
            continue
        if _TOTAL.fullmatch(X[i]) or (is_sum and i == len(y) - 1):
            raise reader.source.error(lines[i], "this is a row of totals, not a sample; delete it")
        if words == [y[i]] and len(y) > 2 * len(counts):
            cause = f"the label is {quote(y[i])}, but in every other row it is a number"
            raise reader.source.error(lines[i], cause)


def check_spellings(name: str, labels: Collection[Any]) -> None:
    """Warn of labels that differ only in letter case or a full stop."""
    spellings: dict[str, str] = {}
    for label in sorted(label for label in labels if isinstance(label, str)):
        plain = normalize("NFKC", label).casefold().rstrip(".")
        if len(plain) > 2 and (other := spellings.setdefault(plain, label)) != label:
            warn_about(name, f"{quote(other)} and {quote(label)} are taken as two labels")
            return


def read_label_names(path: str, labels: Collection[Any]) -> dict[str, str]:
    """Read the names of `labels`, and perhaps of others.

    Each line has a label, a tab or a comma, and its name. Labels that count from 0 may be left
    out. JSON's object or list will do too.
    """
    with ExitStack() as stack:
        source = Source(path, None, stack)
        lines = [line.strip(PADDING) for line in source]
    numbered = all(str(label).isdecimal() for label in labels)
    if "".join(lines)[:2] in ('["', '{"'):
        try:
            given = json.loads("\n".join(lines))
        except ValueError as error:
            raise source.error(None, f"not valid JSON: {error}") from None
    else:
        given = _names_in_lines(source, lines, numbered)
    if isinstance(given, list) and not numbered:
        raise source.error(None, "the labels are not numbers from 0, so put each before its name")
    pairs = list(enumerate(given) if isinstance(given, list) else given.items())
    if not all(isinstance(name, str) and name for _, name in pairs):
        raise source.error(None, "every name must be a string that is not empty")
    names = {normalize("NFC", str(label)): normalize("NFC", name) for label, name in pairs}
    unnamed = sorted(map(str, set(labels) - set(names)))
    if unnamed and (numbered or len(unnamed) == len(labels)):
        raise source.error(None, f"it has no name for the label {quote(unnamed[0])}")
    return names


def _names_in_lines(source: Source, lines: list[str], numbered: bool) -> Any:
    while lines and not lines[-1]:
        lines.pop()
    pair = r"([0-9]+) *[\t,;: ]\s*(.+)" if numbered else r"([^\t]+)\t\s*(.+)|([^,]+),\s*(.+)"
    found = [re.fullmatch(pair, line) for line in lines]
    if numbered and not most(found):
        return lines
    names: dict[str, str] = {}
    for number, (line, match) in enumerate(zip(lines, found, strict=True), 1):
        if not line or (number == 1 and _NAMES_HEADER.fullmatch(line)):
            continue
        if match is None:
            raise source.error(number, "a tab or a comma must separate the label from its name")
        label, name = (cell.strip(' "') for cell in filter(None, match.groups()))
        if names.setdefault(label, name) != name:
            raise source.error(number, f"the label {quote(label)} has a name already")
    return names
