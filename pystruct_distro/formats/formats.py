"""The formats by name, the kind of sample that each holds, and the choice among them."""

import os
from collections.abc import Collection

from .columns import Columns
from .conllu import LABELS, Conllu
from .detect import detect
from .errors import error_at, quote
from .plain import Plain
from .sentences import SentenceFormat
from .source import PADDING, Source
from .streams import display_name

KINDS = {
    "conllu": "sentences",
    "columns": "sentences",
    "text": "sentences",
    "svmlight": "rows",
    "folder": "documents",
}
FORMATS = tuple(KINDS)

_NEEDS = {
    "sentences": "sentences (CoNLL-U, columns or text)",
    "rows": "svmlight rows",
    "documents": "a folder of documents",
}


def is_folder(path: str, format: str | None, kind: str | None) -> bool:
    """Say whether `path` is a folder, and refuse a `format` or `kind` that disagrees."""
    name = display_name(path)
    if format is not None and format not in FORMATS:
        raise error_at(name, None, f"unknown --format {quote(format)}; use {', '.join(FORMATS)}")
    folder = path != "-" and os.path.isdir(path)
    if format is not None and folder != (format == "folder"):
        what = "a folder" if folder else "not a folder"
        raise error_at(name, None, f"this is {what}, but --format is {format}")
    if folder and kind not in (None, "documents"):
        raise error_at(name, None, f"this is a folder, but the model takes {_NEEDS[str(kind)]}")
    return folder


def choose_format(
    source: Source,
    format: str | None,
    kind: str | None,
    labelled: bool,
    labels: Collection[str] = (),
) -> str:
    """Return the format of a file, and refuse one whose samples are not of this `kind`."""
    if kind == "documents":
        if format == "text" and not labelled:
            return format
        remedy = "" if labelled else "; give --format text for one document a line"
        raise source.error(None, f"this is a file, but the model takes {_NEEDS[kind]}{remedy}")
    if format is None and kind == "rows":
        # Rows without features look like nothing in particular.
        contents = (line.partition("#")[0].strip(PADDING) for line in source.head)
        if all(
            content.lstrip("+-").replace(".", "").isdecimal() for content in contents if content
        ):
            return "svmlight"
    found = format or detect(source, labelled or kind == "rows", labels)
    if kind is not None and KINDS[found] != kind:
        cause = f"--format is {found}" if format else f"this looks like the format {found}"
        remedy = "" if format else "; --format overrides the guess"
        raise source.error(None, f"{cause}, but the model takes {_NEEDS[kind]}{remedy}")
    return found


def sentence_format(source: Source, format: str, label: str | None) -> SentenceFormat:
    """Return the reader for a format of sentences."""
    if format != "conllu":
        return Columns(source) if format == "columns" else Plain(source)
    if label is None or label not in LABELS:
        raise source.error(None, f"say which CoNLL-U column is meant: --label {'|'.join(LABELS)}")
    return Conllu(source, label)
