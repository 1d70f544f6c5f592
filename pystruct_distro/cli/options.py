"""Arguments that several commands share, and their checks."""

import argparse
import math
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ..core.input import error_at
from ..core.output import atomic_write, check_writable
from ..formats.base import COLUMN_OPTIONS, Expected, Request
from ..formats.registry import FORMATS


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add MODEL."""
    parser.add_argument("model", metavar="MODEL", help="a model file")


def add_data(parser: argparse.ArgumentParser, default_label: str) -> None:
    """Add DATA, and the options that say how to read it."""
    parser.add_argument("data", metavar="DATA", help="a file, a folder, or - for standard input")
    add_reading(parser, default_label)


def add_reading(parser: argparse.ArgumentParser, default_label: str) -> None:
    """Add the options that say how to read data."""
    add = parser.add_argument_group("reading data").add_argument
    add(
        "--format",
        choices=FORMATS,
        metavar="NAME",
        help=f"{', '.join(FORMATS)} (default: told from the content)",
    )
    add("--encoding", metavar="NAME", help="the encoding of the data (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook that has several")
    add(
        "--label-sep",
        metavar="TEXT",
        help="what separates several labels in a cell, such as + or space; or none",
    )
    add(
        "--label",
        metavar="NAME",
        help="in CoNLL-U: upos, xpos, morph (UPOS plus FEATS), another column, or a key as in "
        f"FEATS:Case or MISC:NER; or several, as in upos,xpos (default: {default_label})",
    )
    add = parser.add_argument_group("columns of a table, by name or by number from 1").add_argument
    add("--word-column", metavar="COL", help="the words, if a row is a word")
    add("--sentence-column", metavar="COL", help="a new value here starts a sentence")
    several = partial(add, metavar="COL,...", action="append")
    several("--text-column", help="the texts, if a row is a whole text")
    several(
        "--label-column", help="the labels or spans; a path's levels; or 0 and 1 for each label"
    )
    several("--extra-columns", help="more inputs, beside the words or texts")


def request(arguments: argparse.Namespace, expected: Expected, **needs: Any) -> Request:
    """Say how to read data, by the options and by what a model expects."""
    names = ("format", "encoding", "sheet", "label", "label_sep", *COLUMN_OPTIONS)
    return Request(**{name: getattr(arguments, name) for name in names}, **needs, expected=expected)


def whole_number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    """Make the argparse type of a whole number in a range."""

    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {most:,}"
            )
        return int(text)

    return parse


def positive_number(text: str, zero: bool = False) -> float:
    """Parse a finite number above zero, or with `zero` at it, for argparse."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        least = "from" if zero else "above"
        raise argparse.ArgumentTypeError(f"{text!r} is not a number {least} 0, such as 0.5")
    return number


def probability(text: str) -> float:
    """Parse a number from 0 to 1, for argparse."""
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.8")


def check_output(option: str, path: str, inputs: Iterable[str]) -> None:
    """Refuse an output that cannot be written, that is an input, or that is in an input folder."""
    if path in ("", "-"):
        raise ValueError(f"{option} needs the name of a file")
    target = Path(os.path.realpath(path))
    for source in inputs:
        found = _status(source)
        if found is None:
            continue
        if stat.S_ISREG(found.st_mode) and _is(target, found):
            raise error_at(path, None, f"this is an input, which {option} would overwrite")
        if stat.S_ISDIR(found.st_mode) and any(_is(folder, found) for folder in target.parents):
            raise error_at(path, None, f"{option} must be outside {source}, which holds documents")
    check_writable(path)


def is_stored(path: str) -> bool:
    """Say whether `path` is a file or a folder, which has an end, and not a pipe or a terminal."""
    found = _status(path)
    return found is not None and (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode))


def _status(path: str) -> os.stat_result | None:
    try:
        return os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except (AttributeError, OSError, ValueError):  # The reader will say what is wrong.
        return None


def _is(path: Path, found: os.stat_result) -> bool:
    return os.path.exists(path) and os.path.samestat(path.stat(), found)


def check_picture(path: str, inputs: Iterable[str]) -> None:
    """Refuse, before any work is done, a picture that could not be drawn or written."""
    from ..plotting.canvas import needing_the_extra

    check_output("--plot", path, inputs)
    if _extension(path) not in ("png", "pdf", "svg"):
        raise error_at(path, None, "the name must end in .png, .pdf or .svg")
    try:
        with needing_the_extra():
            import matplotlib.figure  # noqa: F401
            import textalloc  # noqa: F401
    except ImportError as error:
        raise ValueError(str(error)) from None


def save_picture(figure: Any, path: str) -> None:
    """Write a figure, in the format that its name asks for."""
    with atomic_write(path) as file:
        figure.savefig(file, format=_extension(path))


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
