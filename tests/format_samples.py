"""Small files in each format, the ways people save them, and shortcuts to the readers."""

import gzip
from pathlib import Path
from typing import NamedTuple

from pystruct_distro.formats import batches, reading
from pystruct_distro.formats.base import Expected, Request

CONLLU = (
    "# sent_id = 1\n"
    "1-2\tcafé's\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "1\tcafé\tcafé\tNOUN\tNN\tCase=Abs|Number=Sing\t0\troot\t_\t_\n"
    "2\t's\t's\tPART\tPOS\t_\t1\tcase\t_\t_\n"
    "2.1\tis\tbe\tAUX\tVBZ\t_\t_\t_\t1:cop\t_\n"
    "\n"
    "# sent_id = 2\n"
    "1\t#\t#\tSYM\t#\t_\t0\troot\t_\t_\n"
    "2\t10 000\t10 000\tNUM\tCD\tNumType=Card\t1\tnummod\t_\t_\n"
    "3\t_\t_\tPUNCT\tNFP\t_\t1\tpunct\t_\t_\n"
    "\n"
)
COLUMNS = "-DOCSTART- -X- O\n\nZoë NNP B-PER\nruns VBZ O\n\n# # O\n_ SYM O\nOslo NNP B-LOC\n\n"
SVMLIGHT = "# Zoë's data\n+1 qid:3 1:0.5 4:-2e1 # first\n-1 3:1 2:7\n1.0\n"
TEXT = "Zoë runs home .\n# 1 is _\nYes\n"
SAMPLES = {"conllu": CONLLU, "columns": COLUMNS, "svmlight": SVMLIGHT, "text": TEXT}

LAYOUTS = Path(__file__).parent / "data" / "layouts"
FAULTS = LAYOUTS.parent / "faults"
TABLES = LAYOUTS.parent / "tables"
# What a user must say about those files of LAYOUTS that are refused without it.
OPTIONS = {
    "id-first.tsv": {"word_column": 2, "label_column": 3},
    "label-first.bio": {"word_column": 2, "label_column": 1},
    "nested.tsv": {"word_column": 2, "label_column": 3},
    "numbered.iob2": {"word_column": 2, "label_column": 3},
    "space-after.txt": {"word_column": 1, "label_column": 2},
}

# Each way gives the bytes, and the encoding that the user has to name.
SAVED = {
    "clean": lambda text: (text.encode(), None),
    "crlf": lambda text: (text.replace("\n", "\r\n").encode(), None),
    "cr": lambda text: (text.replace("\n", "\r").encode(), None),
    "crcrlf": lambda text: (text.replace("\n", "\r\r\n").encode(), None),
    "bom": lambda text: (text.encode("utf-8-sig"), None),
    "bom named": lambda text: (text.encode("utf-8-sig"), "utf-8-sig"),
    "bom named but absent": lambda text: (text.encode(), "utf-8-sig"),
    "boms from cat": lambda text: (text.replace("\n\n", "\n\n\ufeff").encode(), None),
    "utf-16": lambda text: (text.encode("utf-16"), None),
    "utf-16 named": lambda text: (text.encode("utf-16-le"), "UTF-16LE"),
    "utf-32": lambda text: (text.encode("utf-32"), None),
    "cp1252": lambda text: (text.encode("cp1252"), "cp1252"),
    "trailing blanks": lambda text: (text.replace("\n", " \t\n").encode(), None),
    "indented": lambda text: (("  " + text.replace("\n", "\n  ")).encode(), None),
    "padded fields": lambda text: (text.replace("\t", " \t ").encode(), None),
    "doubled blank lines": lambda text: (("\n" + text.replace("\n\n", "\n\n\n")).encode(), None),
    "no final newline": lambda text: (text.rstrip("\n").encode(), None),
    "ctrl-z": lambda text: (text.encode() + b"\x1a", None),
    "gzip": lambda text: (gzip.compress(text.encode()), None),
}


def save(folder, content, name="data"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


class Read(NamedTuple):
    format: str
    X: object
    y: list


def request(kind=None, n_features=None, labels=(), like=None, **options):
    trained = Expected(kind, labels, n_features=n_features, multilabel=False if kind else None)
    expected = like.expected if like else trained
    return Request(expected=expected, **options)


def read_file(path, **options):
    return reading.read_file(path, request(**options))


def read_labelled(path, **options):
    corpus = read_file(path, **options)
    return Read(corpus.format, corpus.X, corpus.y)


def read_batches(path, kind, **options):
    return batches.read_batches(path, request(kind, labelled=False, **options))


def predict_all(path, kind="sentences", answer="TAG", **options):
    """Return the output of a model that always gives `answer`."""
    output, options = b"", {"label": "upos", **options}
    for batch in read_batches(path, kind, **options):
        if batch.reader.kind == "spans":
            y = [[(0, 1, answer)] * bool(text) for text in batch.X]
        elif kind in ("sentences", "features"):
            y = [[answer] * len(words) for words in batch.X]
        else:
            y = [answer] * len(batch.inputs)
        chances = [[0.25] * (1 if isinstance(labels, str) else len(labels)) for labels in y]
        output += batch.render(y, chances if options.get("probabilities") else None)
    return output


def write_back(path, y, kind="sentences", **options):
    """Return the output of a model whose predictions are `y`."""
    remaining = iter(y)
    return b"".join(
        batch.render([next(remaining) for _ in range(len(batch.inputs))])
        for batch in read_batches(path, kind, **options)
    )
