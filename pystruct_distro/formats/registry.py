"""The formats by name, and the choice among them. A new format is one more entry."""

import re

from ..core.display import counted
from ..core.input import quote
from . import conllu, doccano, folders, label_studio, prodigy, running, sparse, text
from .base import COLUMN_OPTIONS, FIRST_LINES, KINDS, Evidence, Format, Request, contents
from .source import Source
from .tables import columns, jsonl

_EXPORTS = (doccano.Doccano, prodigy.Prodigy, label_studio.LabelStudio)
_SHEETS = (columns.Csv, columns.Tsv)
_FOLDERS = (folders.Folder, folders.Brat, folders.Slots)
_BINARY = (columns.Xlsx, jsonl.Parquet)
_TEXTUAL: tuple[type[Format], ...] = (
    conllu.Conllu,
    text.Text,
    text.Raw,
    columns.Columns,
    text.TaggedWords,
    *_SHEETS,
    jsonl.JsonLines,
    *_EXPORTS,
    sparse.Crfsuite,
    text.FastText,
    sparse.Svmlight,
)
_ALL: tuple[type[Format], ...] = (*_TEXTUAL, *_BINARY, *_FOLDERS)
FORMATS = {format.name: format for format in _ALL}

# How the files start that would pass for tables, but are something else.
_FOREIGN = {
    r"(?:[RAEN#*]\d*\t.*\n)*T\d+\t\S+ \d+ [\d ;]+\t": "brat's .ann; name its folder",
    r"#FORMAT=WebAnno": "WebAnno TSV; export it as CoNLL 2002 or CoNLL-U",
    r"\d+\|t\|": "PubTator's format",
    r"<\?xml |<!DOCTYPE ": "XML or HTML",
    r"(?i)(?:%.*\n)*@relation\s": "Weka's ARFF; write its rows as svmlight",
    r"(?:-?[\d.,]+ (?:\S+ )?\|\w* .*\n){2}": "Vowpal Wabbit's format",
    r"\( ?(?:TOP |ROOT )?\(S\w*\s": "a treebank in brackets",
    r"(?:version: .*\n)?nlu:\n": "Rasa's YAML; write a table of texts and intents",
    r'\{\s*"rasa_nlu_data"': "Rasa's JSON; give just the list under common_examples",
    r'\{"content": .*"annotation": \[.*"points"': "Dataturks' format, whose ends are inclusive",
    r'\[\s*\{\s*"id": [^{]*"fields": \{': "Argilla's records; export them flattened",
    r"version https://git-lfs": "a Git LFS pointer, not the data; run git lfs pull",
    r"\|.*\|\n\|[-:| ]+\|\n": "a Markdown table; save it as CSV",
    r"(?:[*#UuBb].*\n)*[*UuBb]\S*%[xXmMtT]\[": "a file of feature templates, not data",
}


def open_format(source: Source, request: Request) -> Format:
    """Give the reader of `source`, and refuse one whose samples the model cannot take."""
    name, kind = request.format, request.expected.kind
    if name is not None and name not in FORMATS:
        raise source.error(None, f"unknown --format {quote(name)}; use {', '.join(FORMATS)}")
    if name is not None and FORMATS[name] not in _possible(source):
        what = source.binary.format if source.binary else "a folder" if source.is_folder else "text"
        what = "not a folder" if FORMATS[name] in _FOLDERS else what
        raise source.error(None, f"this is {what}, but --format is {name}")
    if request.sheet is not None and not (source.binary and source.binary.format == "xlsx"):
        raise source.error(None, "--sheet is for workbooks")
    if not (source.is_folder or any(contents(source))) and source.head_is_whole:
        nothing = text.Text(source, request)
        if request.labelled:
            raise nothing.empty()
        if not request.to_conllu:
            return nothing
        name = text.Raw.name
    found = FORMATS[name] if name else _detect(source, request)
    if kind is not None and not _takes(kind, found):
        cause = f"--format is {name}" if name else f"this looks like the format {found.name}"
        remedy = "" if name or source.is_folder else "; --format overrides the guess"
        raise source.error(None, f"{cause}, but the model takes {KINDS[kind]}{remedy}")
    for option in COLUMN_OPTIONS:
        if getattr(request, option) and option not in found.options:
            cause = f"--{option.replace('_', '-')} does not apply to the format {found.name}"
            raise source.error(None, cause)
    if request.text_column and (request.word_column or request.sentence_column):
        raise source.error(None, "--text-column is for documents, and the other columns for words")
    if request.to_conllu and found is not conllu.Conllu:
        if kind != "sentences" or request.expected.n_extra:
            raise source.error(None, "only a tagger of words alone can turn it into CoNLL-U")
        if found not in (text.Text, text.Raw):
            cause = f"only plain text becomes CoNLL-U, and this is the format {found.name}"
            raise source.error(None, f"{cause}; if it is plain text, give --format raw")
        found = running.RunningText
    reader = found(source, request)
    texts = kind == "documents" or reader.kind == "spans" or not request.labelled
    if kind and (request.word_column if kind == "documents" else request.text_column and not texts):
        raise source.error(None, f"the model takes {KINDS[kind]}, so that column does not apply")
    if request.label_sep is not None and reader.kind != "documents":
        raise source.error(None, "--label-sep is for the labels of documents")
    if (
        request.expected.n_extra or request.expected.fields
    ) and "extra_columns" not in found.options:
        inputs = "texts" if kind == "documents" else "words"
        cause = f"the model reads columns beside the {inputs}, but the format {found.name} has none"
        raise source.error(None, cause)
    if kind and len(reader.sites) != (n := request.expected.n_parts):
        remedy = "only CoNLL-U has several, as in --label upos,xpos"
        if request.labelled:
            remedy = "name as many with --label-column, or in CoNLL-U as in --label upos,xpos"
        raise source.error(None, f"the model fills {counted(n, 'column')}; {remedy}")
    return reader


def _takes(kind: str, format: type[Format]) -> bool:
    return kind in format.kinds or (kind == "sentences" and "spans" in format.kinds)


def _possible(source: Source) -> tuple[type[Format], ...]:
    if source.binary:
        return (FORMATS[source.binary.format], *_EXPORTS)
    return _FOLDERS if source.is_folder else _TEXTUAL


def _detect(source: Source, request: Request) -> type[Format]:
    """Take the format with the best evidence. What the model takes breaks a tie, then the name."""
    start = "".join(f"{line}\n" for line in contents(source, FIRST_LINES))
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start) and request.labelled:
            raise source.error(None, f"this cannot be read: it is {what}")
    possible = _possible(source)
    evidence = {f: f.evidence(source, request) for f in possible if f not in _SHEETS}
    if max(evidence.values()) < Evidence.CLEAR:  # Their tests are slow, and never give as much.
        evidence |= {f: f.evidence(source, request) for f in possible if f in _SHEETS}
    best = max(*evidence.values(), Evidence.POSSIBLE)
    tied = [format for format in possible if evidence.get(format) == best]
    tied = [format for format in tied if _takes(request.expected.kind or "", format)] or tied
    tied = [format for format in tied if format.has_suffix(source)] or tied
    if len(tied) != 1:
        options = " or ".join(f"--format {format.name}" for format in tied)
        raise source.error(None, f"cannot tell the format from the content; give {options}")
    return tied[0]
