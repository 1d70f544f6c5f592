"""The notation of templates, such as ``suf3-1&w``, and files of them in it or in that of CRF++.

A template is one or more parts joined by ``&``, then options. A part is
``[colN.][reading.][cut][offset]``: which column of which token, what to read from it, and which
piece of that to keep. docs/features.md lists the readings and the cuts.
"""

import os
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from ...core.input import LINE_END, check_text, name_of, open_text
from .presets import PRESETS

#: Limits that keep a slip of the hand from making features without end.
MAX_PARTS = 8
MAX_OFFSET = 50
MAX_CUT = 50
MAX_COLUMN = 999

SPELLING = ("form", "w", "shape")
LEXICON = (
    *("tags", "tagset", "tag", "guess", "classes", "sureparts"),
    *("stemtag", "ending", "kintag", "kinending", "kinswap"),
)
#: These give several strings, parted by NUL.
PLURAL = ("tags", "sureparts")
CUTS = ("pre", "suf", "first", "last", "gram")

_COLUMN = re.compile(r"col([0-9]{1,9})")
_CUT = re.compile(rf"({'|'.join(CUTS)})([0-9]{{1,9}})")
_PART = re.compile(r"(\w+(?:\.\w+)*)(?:([+-][0-9]{1,9})(?:\.\.([+-]?[0-9]{1,9}))?)?")
_OPTION = re.compile(r"min=([1-9][0-9]{0,8})|value=([0-9]{1,6}(?:\.[0-9]{1,6})?|\.[0-9]{1,6})")


class Part(NamedTuple):
    """One string, or several, from a token near the one that is being tagged."""

    column: int
    reading: str
    cut: str = ""
    n: int = 0
    offsets: range = range(1)

    @property
    def is_plural(self) -> bool:
        """Whether it may give several strings."""
        return self.cut == "gram" or self.reading in PLURAL or len(self.offsets) > 1


class Template(NamedTuple):
    """Makes a feature of each combination of its parts' strings.

    Attributes
    ----------
    name : str
        How the names of its features begin.
    parts : tuple of Part
    least : int
        A feature gets a column only if this many training tokens have it.
    value : float
        What its features count for.
    """

    name: str
    parts: tuple[Part, ...]
    least: int = 1
    value: float = 1.0


def parse_template(text: str, declared: Collection[str] = ()) -> Template:
    """Read a template, which may use the readings that the user has ``declared``."""
    try:
        name, *options = "&".join(map(str.strip, text.split("&"))).split() or [""]
        if name.count("&") >= MAX_PARTS:
            raise ValueError(f"a template has at most {MAX_PARTS} parts")
        parts = tuple(_parse_part(part, declared) for part in name.split("&"))
        if sum(part.is_plural for part in parts) > 1:
            raise ValueError("only one part may give several strings, as n-grams and ranges do")
        template = Template(name, parts)
        for option in options:
            found = _OPTION.fullmatch(option)
            if not found or not float(found[1] or found[2]):
                raise ValueError(
                    f"{option!r:.40} is no option; write, for example, min=2 or value=0.5"
                )
            change = {"least": int(found[1])} if found[1] else {"value": float(found[2])}
            template = template._replace(**change)  # type: ignore[arg-type]
    except ValueError as error:
        raise ValueError(f"in the template {text!r:.80}, {error}") from None
    return template


def check_name(name: object) -> str:
    """Return a name that a user may give to a reading."""
    if not (isinstance(name, str) and re.fullmatch(r"[^\W\d]\w*", name)):
        raise ValueError(f"a list's name must be letters, digits and _, got {name!r:.60}")
    taken = (*SPELLING, *LEXICON, "bias", "basic", "default", "list")
    if name in taken or _COLUMN.fullmatch(name) or _CUT.fullmatch(name):
        raise ValueError(f"the name {name!r} already has a meaning in templates: choose another")
    return name


def _parse_part(text: str, declared: Collection[str]) -> Part:
    if text == "bias":
        return Part(0, "w", "first", 0)  # the same empty string for every token
    found = _PART.fullmatch(text)
    if not found:
        raise ValueError(f"{text!r:.40} is not a part, such as w, suf3-1, col1+2 or w-3..-1")
    first = int(found[2] or 0)
    last = int(found[3] or first)
    if not -MAX_OFFSET <= first <= last <= MAX_OFFSET:
        raise ValueError(f"offsets must rise, and lie from -{MAX_OFFSET} to +{MAX_OFFSET}")

    steps = found[1].split(".")
    column, cut = _COLUMN.fullmatch(steps[0]), _CUT.fullmatch(steps[-1])
    middle = steps[bool(column) : len(steps) - bool(cut)]
    if len(middle) > 1:
        raise ValueError(f"{found[1]!r:.40} is not a column, a reading and a cut, in that order")
    reading = middle[0] if middle else "w" if cut else "form"
    readings = [*SPELLING, *LEXICON, *declared]
    if reading not in readings:
        close = get_close_matches(reading[:40], [*readings, *(f"{name}3" for name in CUTS)], 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(readings)}"
        raise ValueError(f"{reading!r:.40} is no reading, cut or declared list; {hint}")
    part = Part(int(column[1]) if column else 0, reading, offsets=range(first, last + 1))
    if part.column > MAX_COLUMN:
        raise ValueError(f"columns run from col0 to col{MAX_COLUMN}")
    if reading in LEXICON and part.column:
        raise ValueError(f"{reading} reads the word, which is col0")
    if not cut:
        return part
    if reading in PLURAL:
        raise ValueError(f"{reading} cannot be cut")
    if not 1 <= int(cut[2]) <= MAX_CUT:
        raise ValueError(f"a cut keeps from 1 to {MAX_CUT} characters")
    return part._replace(cut=cut[1], n=int(cut[2]))


#: The most characters in a template file.
MAX_TEMPLATE_CHARS = 1 << 20
#: The most characters in a word list.
MAX_LIST_CHARS = 1 << 28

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
            if line[:1] == "*" or re.search(r"%[XmMtT]\[", line):
                raise ValueError("this is one of Wapiti's patterns; write ours, or CRF++'s")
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


def list_files(path: str | os.PathLike[str]) -> list[str]:
    """Return the paths of the word lists that a template file names."""
    lines = (_COMMENT.sub("", line).strip() for _, line in _lines(path, MAX_TEMPLATE_CHARS))
    declarations = (line.split(maxsplit=2) for line in lines)
    return [str(Path(path).parent / w[2]) for w in declarations if w[2:] and w[0] == "list"]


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
    name = check_name(words[1])
    path = folder / words[2]
    if name in declared:
        raise ValueError(f"{name!r} is declared twice")
    rows = [(n, entry.split("\t")) for n, entry in _lines(path, MAX_LIST_CHARS)]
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
    with open_text(path) as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise ValueError(f"{path} has more than {limit:,} characters")
    check_text(name_of(path), 1, text)
    for number, line in enumerate(LINE_END.split(text), 1):
        if line := line.strip("\ufeff\x1a").strip():  # a byte-order mark; the end of a DOS file
            yield number, line
