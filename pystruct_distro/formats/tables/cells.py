"""What one cell of a table may hold besides a string: a list, a flag or a number."""

import json
import re
from ast import literal_eval
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..base import split_at_blanks

#: A row of span tags, between commas or spaces.
SPAN_TAGS = re.compile(r"(?:O|[BIESLU]-[^\s,]+)(?:[, ](?:O|[BIESLU]-[^\s,]+))+")
#: Among numbers, these are missing ones. Among words, they could be classes.
NO_NUMBER = re.compile(r"<?n/?a>?|nan|null|none|[-+]?inf|[-?.\u2013\u2014]+|#[a-z/0]+[!?a]", re.I)

_FLAGS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?[0-9][0-9.]*""")
_BARE_LIST = re.compile(r"""\[[^][{}'"]+\]|\{[^][{}'":]+\}""")  # PostgreSQL's have braces.
_URIS = re.compile(r"<\w+:[^<>\s]+>(?:\s+<\w+:[^<>\s]+>)*")  # As Annif lists subjects.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:[.,][0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")


def list_in(cell: str) -> list[str] | None:
    """Give the items of a list, a tuple or a set as Python, NumPy or JSON print one, or None."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return None
    inside = cell[1:-1]
    if _ITEM.sub("", inside).strip(", \r\n") or (cell[0] == "(" and inside.isdecimal()):
        return None
    try:
        return [item if item[0] not in "'\"" else _unquoted(item) for item in _ITEM.findall(inside)]
    except (SyntaxError, ValueError):
        return None


def labels_in(cell: str) -> list[Any] | None:
    """Give the labels of a cell that is written as a list of them, or else None."""
    if cell[:1] not in ("[", "(", "{", "<"):
        return None
    if cell.startswith(('{"', '[{"')):
        with suppress(ValueError, RecursionError):
            if (chosen := labels_of(json.loads(cell))) is not None:
                return chosen
    if (items := list_in(cell)) is not None:
        return items
    if _BARE_LIST.fullmatch(cell):
        return [label for item in cell[1:-1].split(",") if (label := item.strip())]
    return cell.split() if _URIS.fullmatch(cell) else None


def labels_of(value: Any) -> list[Any] | None:
    """Give the labels in an object of spaCy's or Label Studio's, or else None. Paths are tuples."""
    match value:
        case {"choices": list(choices)}:
            return list(map(str, choices))
        case {"taxonomy": list(paths)} | [{"taxonomy": list(paths)}]:
            return [tuple(map(str, path)) for path in paths if isinstance(path, list)]
        case dict() if all(flag in (0, 1) for flag in value.values()):
            return [label for label, flag in value.items() if flag]
    return None


def items_of(cell: str) -> Sequence[str]:
    """Split a cell that holds a whole sentence's words or tags."""
    if cell[:1] == "[" and (items := list_in(cell)) is not None:
        return items
    if " " in cell:  # Then any other space is part of a word.
        return split_at_blanks(cell)
    return cell.split(",") if SPAN_TAGS.fullmatch(cell) else cell.split()


def number_in(cell: str) -> float | None:
    """Read a number with a decimal point or comma. A code such as 007 is none."""
    return float(cell.replace(",", ".")) if len(cell) < 40 and _NUMBER.fullmatch(cell) else None


def flag_in(cell: str) -> bool | None:
    """Read a cell that says whether a label holds, as 1 and 0 do. Any other gives None."""
    number = number_in(cell)
    return bool(number) if number in (0, 1) else _FLAGS.get(cell.lower())


def is_share(cell: str) -> bool:
    """Say whether a cell is a number from 0 to 1."""
    number = number_in(cell)
    return number is not None and 0 <= number <= 1


def _unquoted(item: str) -> str:
    if "\\" not in item:
        return item[1:-1]
    return str(json.loads(item) if item[0] == '"' and "\\x" not in item else literal_eval(item))
