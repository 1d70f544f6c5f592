"""The formats by name, and the choice among them. A new format is one more entry."""

from . import columns, conllu, folder, svmlight, text
from .base import KINDS, Evidence, Format, Request, contents
from .errors import quote
from .source import Source

_ALL: tuple[type[Format], ...] = (
    conllu.Conllu,
    text.Text,
    columns.Columns,
    svmlight.Svmlight,
    folder.Folder,
)
FORMATS = {format.name: format for format in _ALL}


def open_format(source: Source, request: Request) -> Format:
    """Give the reader of `source`, and refuse one whose samples the model cannot take."""
    name, kind = request.format, request.expected.kind
    if name is not None and name not in FORMATS:
        raise source.error(None, f"unknown --format {quote(name)}; use {', '.join(FORMATS)}")
    if name is not None and source.is_folder != (name == "folder"):
        what = "a folder" if source.is_folder else "not a folder"
        raise source.error(None, f"this is {what}, but --format is {name}")
    if not (source.is_folder or request.labelled or any(contents(source))):
        return text.Text(source, request) if name is None else FORMATS[name](source, request)
    found = FORMATS[name] if name else _detect(source, request)
    if kind is not None and kind not in found.kinds:
        cause = f"--format is {name}" if name else f"this looks like the format {found.name}"
        remedy = "" if name or source.is_folder else "; --format overrides the guess"
        raise source.error(None, f"{cause}, but the model takes {KINDS[kind]}{remedy}")
    return found(source, request)


def _detect(source: Source, request: Request) -> type[Format]:
    """Take the format with the best evidence. What the model takes breaks a tie."""
    evidence = {format: format.evidence(source, request) for format in _ALL}
    best = max(*evidence.values(), Evidence.POSSIBLE)
    tied = [format for format in _ALL if evidence[format] == best]
    tied = [format for format in tied if request.expected.kind in format.kinds] or tied
    if len(tied) != 1:
        options = " or ".join(f"--format {format.name}" for format in tied)
        raise source.error(None, f"cannot tell the format from the content; give {options}")
    return tied[0]
