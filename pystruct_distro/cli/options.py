"""Arguments that several commands share, and their checks."""

import argparse
import math
import os
import stat
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from ..core.files import check_writable
from ..formats.conllu import LABELS
from ..formats.errors import error_at
from ..formats.formats import FORMATS
from ..formats.streams import display_name


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add MODEL."""
    parser.add_argument("model", metavar="MODEL", help="a model file")


def add_data(parser: argparse.ArgumentParser, default_label: str) -> None:
    """Add DATA, and the options that say how to read it."""
    parser.add_argument("data", metavar="DATA", help="a file, a folder, or - for standard input")
    group = parser.add_argument_group("reading data")
    group.add_argument(
        "--label",
        choices=LABELS,
        help=f"the CoNLL-U column; morph is UPOS plus FEATS (default: {default_label})",
    )
    group.add_argument("--format", choices=FORMATS, help="(default: told from the content)")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8)")


def whole_number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    """Make the argparse type of a whole number in a range."""

    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a whole number from {least} to {most:,}"
            )
        return int(text)

    return parse


def positive_number(text: str) -> float:
    """Parse a finite number above zero, for argparse."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 0.5")
    return number


def check_label_applies(label: str | None, path: str, *formats: str) -> None:
    """Refuse ``--label`` unless one of the `formats` that were read has columns to choose from."""
    if label is not None and "conllu" not in formats:
        cause = f"--label chooses a CoNLL-U column, but the format is {formats[0]}"
        raise error_at(display_name(path), None, cause)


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
    status = _status(str(path))
    return status is not None and os.path.samestat(status, found)
