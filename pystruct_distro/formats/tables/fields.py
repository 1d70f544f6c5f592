"""The columns beside a document's text: which of them hold numbers, and what those are."""

import re
from collections.abc import Mapping
from typing import Any

from ...core.input import quote, warn_about, where
from ..source import Source
from .cells import NO_NUMBER, list_in, number_in

# 1,234 is a thousand times more in English than in German, whereas 1,5 can only be German.
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def typed(
    source: Source, rows: list[dict[str, Any]], lines: list[int], known: Mapping[str, bool]
) -> list[dict[str, Any]]:
    """Turn the cells of `rows` into numbers, lists, strings, and None where they are missing.

    `known` says of some columns whether they hold numbers. Any other does if all its cells do.
    """
    for name in rows[0]:
        cells = [row[name] for row in rows]
        values = None if known.get(name) is False else _numbers(source, name, cells, lines, known)
        for row, value in zip(rows, values or map(_strings, cells), strict=True):
            row[name] = value
    return rows


def _strings(cell: Any) -> Any:
    items = list_in(cell) if isinstance(cell, str) and cell[:1] == "[" else None
    return (cell or None) if items is None else items


def _numbers(
    source: Source, name: str, cells: list[Any], lines: list[int], known: Mapping[str, bool]
) -> list[float | None] | None:
    texts = [str(cell).strip() for cell in cells]
    filled = [text for text in dict.fromkeys(texts) if text and not NO_NUMBER.fullmatch(text)]
    numbers = {text: number_in(text) for text in filled}
    odd = [text for text in filled if numbers[text] is None]
    if odd:
        line = lines[texts.index(odd[0])]
        if name in known:
            raise source.error(line, f"{quote(name)} has {quote(odd[0])} where a number should be")
        if 10 * len(odd) < len(filled):
            cause = f"{quote(odd[0])} on {where(line)} is no number"
            warn_about(source.name, f"{quote(name)} is read as strings, since {cause}")
        return None
    commas = [text for text in filled if "," in text]
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        cause = f"the comma in {quote(commas[0])} may set off thousands or decimals"
        remedy = "write numbers with a decimal point and no commas"
        raise source.error(lines[texts.index(commas[0])], f"{cause}; {remedy}")
    return list(map(numbers.get, texts))
