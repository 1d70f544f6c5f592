"""svmlight and liblinear files: ``label qid:N index:value ... # comment``.

Index i is column i in every file. Guessing from the smallest index whether a file counts from
zero would shift a test file against its training file.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .errors import quote
from .sentences import check_label
from .source import PADDING, Source, split_padding

MAX_INDEX = (1 << 26) - 1

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?")
_START = re.compile(r"(?:([^ \t:]+)(?:[ \t]+|$))?(?:qid:[^ \t]+(?:[ \t]+|$))?")
# Looser than _NUMBER and much faster; the conversion to float refuses the rest.
_PAIRS = re.compile(r"(?:[0-9]+:[-+.0-9eE]+(?:[ \t]+|$))*")


class Rows(NamedTuple):
    """The samples in some lines."""

    rows: list[int]  # For each sample, the index of its line.
    X: sparse.csr_matrix
    labels: list[str | None]  # As spelled in the file.


def parse(source: Source, start: int, lines: list[str], n_features: int | None) -> Rows:
    """Read `lines`, which begin at line `start`. Features from `n_features` on are dropped."""
    rows, labels, bodies = [], [], []
    for row, line in enumerate(lines):
        content = line.partition("#")[0].strip(PADDING)
        if content and (match := _START.match(content)):
            rows.append(row)
            labels.append(match[1])
            bodies.append(content[match.end() :])
    X = _matrix(bodies)
    if X is None:
        faults = ((row, _fault(body)) for row, body in zip(rows, bodies, strict=True))
        row, cause = next(fault for fault in faults if fault[1])
        raise source.error(start + row, cause)
    if n_features is not None:
        X = with_width(X, n_features)
    return Rows(rows, X, labels)


def with_width(X: sparse.csr_matrix, width: int) -> sparse.csr_matrix:
    """Return `X` cut, or padded with zeros, to `width` columns."""
    if width < X.shape[1]:
        return X[:, :width]
    return sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(X.shape[0], width))


def _matrix(bodies: list[str]) -> sparse.csr_matrix | None:
    """Convert all rows at once, or return None if `_fault` objects to one."""
    if not all(map(_PAIRS.fullmatch, bodies)):
        return None
    try:
        numbers = np.array(" ".join(bodies).replace(":", " ").split(), dtype=np.float64)
    except ValueError:
        return None
    indices, values = numbers[::2], numbers[1::2].copy()
    largest = indices.max(initial=0)
    if largest > MAX_INDEX or not np.isfinite(values).all():
        return None
    offsets = np.cumsum([0, *(body.count(":") for body in bodies)])
    shape = (len(bodies), int(largest) + 1)
    X = sparse.csr_matrix((values, indices.astype(np.int32), offsets), shape=shape)
    X.sum_duplicates()
    if X.nnz != len(values):
        return None
    X.eliminate_zeros()
    return X


def _fault(body: str) -> str:
    """Say what is wrong with one row's features, if anything."""
    seen = set()
    for pair in re.findall(r"[^ \t]+", body):
        index, colon, value = pair.partition(":")
        if not (colon and index.isascii() and index.isdecimal()):
            return f"{quote(pair)} is not index:value with a whole index of 0 or more"
        if float(index) > MAX_INDEX:
            return f"the index of {quote(pair)} is above the limit of {MAX_INDEX:,}"
        try:
            finite = _PAIRS.fullmatch(pair) and math.isfinite(float(value))
        except ValueError:
            finite = False
        if not finite:
            return f"the value of {quote(pair)} is not a finite number such as 0.5 or 1e-3"
        if float(index) in seen:
            return f"index {float(index):.0f} comes twice"
        seen.add(float(index))
    return ""


def class_name(source: Source, line: int, label: str | None) -> str:
    """Return the one spelling of a label: ``+1``, ``1`` and ``1.0`` are all ``1``."""
    if label is None:
        raise source.error(line, "the row has no label")
    if "," in label:
        raise source.error(line, f"{quote(label)} is several labels, but a row takes one")
    if label.lower().lstrip("+-") in ("nan", "inf", "infinity", "_", "?"):
        raise source.error(line, f"the label is missing: {quote(label)}")
    if not _NUMBER.fullmatch(label):
        return label
    number = Decimal(label)
    if number.adjusted() > 18 or number != number.to_integral_value():
        cause = f"the label {quote(label)} is not a class: a name, or a whole number below 1e19"
        raise source.error(line, cause)
    return str(int(number))


def write(
    source: Source, start: int, lines: list[str], parsed: Rows, labels: Sequence[str]
) -> list[str]:
    """Return `lines` with each row's label replaced, or put in front if it had none."""
    lines = lines.copy()
    for row, old, new in zip(parsed.rows, parsed.labels, labels, strict=True):
        check_label(source, start + row, new, " :#,")
        before, content, after = split_padding(lines[row])
        rest = " " + content if old is None else content[len(old) :]
        lines[row] = before + new + rest + after
    return lines
