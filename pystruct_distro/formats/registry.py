"""The formats by name, and the choice among them. A new format is one more entry."""

import re

from ..core.display import counted
from ..core.input import quote
from . import conllu, exports, sparse, text
from .base import FIRST_LINES, KINDS, Evidence, Format, Request, contents
from .source import HEAD_LINES, Source
from .tables import columns, jsonl
from .tables.table import Table

_EXPORTS = (exports.Doccano, exports.Prodigy, exports.LabelStudio)
_SHEETS = (columns.Csv, columns.Tsv)
_ALL: tuple[type[Format], ...] = (
    conllu.Conllu,
    text.Text,
    text.Raw,
    columns.Columns,
    text.Tagged,
    *_SHEETS,
    jsonl.JsonLines,
    *_EXPORTS,
    sparse.Crfsuite,
    text.FastText,
    sparse.Svmlight,
    text.Folder,
)
FORMATS = {format.name: format for format in _ALL}

# How the files start that would pass for tables, but are something else.
_FOREIGN = {
    r"(?:[RAEN#*]\d*\t.*\n)*T\d+\t\S+ \d+ [\d ;]+\t": "brat's .ann, without the text",
    r"#FORMAT=WebAnno": "WebAnno TSV; export it as CoNLL 2002 or CoNLL-U",
    r"\d+\|t\|": "PubTator's format",
    r"<\?xml |<!DOCTYPE ": "XML or HTML",
    r"(?i)(?:%.*\n)*@relation\s": "Weka's ARFF; export it as svmlight or CSV",
    r"(?:-?[\d.,]+ (?:\S+ )?\|\w* .*\n){2}": "Vowpal Wabbit's format",
    r"\( ?(?:TOP |ROOT )?\(S\w*\s": "a treebank in brackets",
    r"(?:version: .*\n)?nlu:\n": "Rasa's YAML",
    r"version https://git-lfs": "a Git LFS pointer, not the data; run git lfs pull",
    r"\|.*\|\n\|[-:| ]+\|\n": "a Markdown table; save it as CSV",
    r"(?:[*#UuBb].*\n)*[*UuBb]\S*%[xXmMtT]\[": "a file of feature templates, not data",
}


def open_format(source: Source, request: Request) -> Format:
    """Give the reader of `source`, and refuse one whose samples the model cannot take."""
    name, kind = request.format, request.expected.kind
    if name is not None and name not in FORMATS:
        raise source.error(None, f"unknown --format {quote(name)}; use {', '.join(FORMATS)}")
    if name is not None and source.is_folder != (name == "folder"):
        what = "a folder" if source.is_folder else "not a folder"
        raise source.error(None, f"this is {what}, but --format is {name}")
    if not (source.is_folder or any(contents(source)) or len(source.head) >= HEAD_LINES):
        nothing = text.Text(source, request)
        if request.labelled:
            raise nothing.empty()
        return nothing
    found = FORMATS[name] if name else _detect(source, request)
    if kind is not None and not _takes(kind, found):
        cause = f"--format is {name}" if name else f"this looks like the format {found.name}"
        remedy = "" if name or source.is_folder else "; --format overrides the guess"
        raise source.error(None, f"{cause}, but the model takes {KINDS[kind]}{remedy}")
    for option in Table.options:
        if getattr(request, option) not in (None, (), []) and option not in found.options:
            cause = f"--{option.replace('_', '-')} does not apply to the format {found.name}"
            raise source.error(None, cause)
    if request.text_column and (
        request.word_column or request.sentence_column or request.extra_columns
    ):
        raise source.error(None, "--text-column is for documents, and the other columns for words")
    reader = found(source, request)
    texts = kind == "documents" or reader.kind == "spans" or not request.labelled
    if kind and (request.word_column if kind == "documents" else request.text_column and not texts):
        raise source.error(None, f"the model takes {KINDS[kind]}, so that column does not apply")
    if request.expected.n_extra and (reader.roles is None or reader.kind == "spans"):
        cause = f"the features read columns beside the words, but the format {found.name} has none"
        raise source.error(None, cause)
    if kind and len(reader.places) != (n := request.expected.n_parts):
        remedy = "only CoNLL-U has several, as in --label upos,xpos"
        raise source.error(None, f"the model fills {counted(n, 'column')}; {remedy}")
    return reader


def _takes(kind: str, format: type[Format]) -> bool:
    return kind in format.kinds or (kind == "sentences" and "spans" in format.kinds)


def _detect(source: Source, request: Request) -> type[Format]:
    """Take the format with the best evidence. What the model takes breaks a tie, then the name."""
    start = "".join(f"{line}\n" for line in contents(source, FIRST_LINES))
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start) and request.labelled:
            raise source.error(None, f"this cannot be read: it is {what}")
    evidence = {
        format: format.evidence(source, request) for format in _ALL if format not in _SHEETS
    }
    if max(evidence.values()) < Evidence.CLEAR:  # Their tests are slow, and never give as much.
        evidence |= {format: format.evidence(source, request) for format in _SHEETS}
    best = max(*evidence.values(), Evidence.POSSIBLE)
    tied = [format for format in _ALL if evidence.get(format) == best]
    tied = [format for format in tied if _takes(request.expected.kind or "", format)] or tied
    tied = [format for format in tied if format.has_suffix(source)] or tied
    if len(tied) != 1:
        options = " or ".join(f"--format {format.name}" for format in tied)
        raise source.error(None, f"cannot tell the format from the content; give {options}")
    return tied[0]
