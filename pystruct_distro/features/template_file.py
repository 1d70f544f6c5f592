"""Files of templates, in our notation or in that of CRF++."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .presets import PRESETS
from .templates import check_name, parse_template

#: The most characters in a template file, and in a word list.
MAX_TEMPLATE_CHARS, MAX_LIST_CHARS = 1 << 20, 1 << 28

_COMMENT = re.compile(r"(?:^|\s)#.*")
_CRFPP = re.compile(r"[UB](?:[0-9]*|.*[:%].*)")
_MACRO = re.compile(r"%x\[ *([+-]?[0-9]{1,9}) *, *([0-9]{1,9}) *\]")


def read_templates(path: str | os.PathLike[str]) -> list[Any]:
    """Read a template file, and the word lists that it names, as a ``features=`` setting.

    Parameters
    ----------
    path : str or path
        UTF-8 text. Each line is a template, ``default``, ``basic``, ``list NAME FILE``, or a line
        of CRF++ such as ``U01:%x[-1,0]/%x[0,1]``. ``#`` starts a comment.

    Returns
    -------
    list
        Strings, and a dict for each word list. It no longer depends on any file.

    Raises
    ------
    ValueError
        Naming the file and the line.
    """
    features: list[Any] = []
    declared: list[str] = []
    for number, line in _lines(path, MAX_TEMPLATE_CHARS):
        line = _COMMENT.sub("", line).strip()
        try:
            if line in PRESETS:
                features.append(line)
            elif line.split()[:1] == ["list"]:
                features.append(_declaration(line, Path(path).parent, declared))
                declared += features[-1]
            elif _CRFPP.fullmatch(line) and line not in declared:
                features += _from_crfpp(line)
            elif line:
                parse_template(line, declared)
                features.append(line)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    if not features:
        raise ValueError(f"{path} holds no template for tokens")
    return features


def _from_crfpp(line: str) -> list[str]:
    """Translate a line of CRF++. Its text around the macros only names the features."""
    macros = _MACRO.findall(line)
    if "%" in _MACRO.sub("", line):
        raise ValueError(f"the only macro is %x[row,column], got {line!r:.80}")
    if line.startswith("B"):
        if macros:
            raise ValueError(
                "pairs of labels have no features of their own here: "
                "change B to U, which gives this feature to the token's label"
            )
        return []  # Pairs of labels are always scored.
    parts = [
        (f"col{int(column)}" if int(column) else "form") + (f"{int(row):+}" if int(row) else "")
        for row, column in macros
    ]
    return [parse_template("&".join(parts) or "bias").name]


def _declaration(line: str, folder: Path, declared: list[str]) -> dict[str, Any]:
    words = line.split(maxsplit=2)
    if len(words) < 3:
        raise ValueError("a list is declared as: list NAME FILE")
    name, path = check_name(words[1]), folder / words[2]
    if name in declared:
        raise ValueError(f"{name!r} is declared twice")
    try:
        rows = [(n, entry.split("\t")) for n, entry in _lines(path, MAX_LIST_CHARS)]
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if not rows:
        raise ValueError(f"{path} is empty")
    width = min(len(rows[0][1]), 2)
    for number, fields in rows:
        if len(fields) != width:
            raise ValueError(
                f"{path}, line {number}: every line must be an entry, or else every line "
                "a word, a tab and its class"
            )
    if width == 1:
        return {name: [entry for _, (entry,) in rows]}
    return {name: {word.strip(): value.strip() for _, (word, value) in rows}}


def _lines(path: str | os.PathLike[str], limit: int) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, stripped, with their numbers."""
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise ValueError(f"{path} has more than {limit:,} characters")
    if bad := re.search("[\0\udc80-\udcff]", text):
        number = text.count("\n", 0, bad.start()) + 1
        raise ValueError(f"{path}, line {number}: this is not UTF-8 text; save the file as UTF-8")
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip("\ufeff\x1a").strip():  # a byte-order mark; the end of a DOS file
            yield number, line
