"""From a data frame to a dict for each row.

Frames are read by their methods alone, so pandas, polars and Arrow are never imported.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from ...checks import SampleError
from ...core.matrices import as_matrix
from ...core.types import Array, Matrix

Record = Mapping[str, Any]

_NUMERIC_TYPE = re.compile(
    r"(?i)(?:sparse\[)?(?:u?int|float|double|halffloat|bool|decimal)(?!erval)"
)
_CATEGORICAL_TYPE = re.compile(r"(?i)categor|dictionary|enum")


def is_frame(X: Any) -> bool:
    """Tell whether samples are dicts, or a frame that is neither all numbers nor one of texts."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    types = _types_of(X)
    others = [name for name, kind in types.items() if not _NUMERIC_TYPE.match(kind)]
    if any(_CATEGORICAL_TYPE.match(types[name]) for name in others):
        return True
    cells = (cell for name in others for cell in _cells_of(X, name) if not is_missing(cell))
    if len(types) == 1:
        return any(not isinstance(cell, Number | str | bytes) for cell in cells)
    return any(not isinstance(cell, Number | np.bool_) for cell in cells)


def as_records(X: Any, names: Sequence[str] | None = None) -> list[Record]:
    """Return a frame's rows as dicts. With ``names`` it must have those columns, and keeps them."""
    types = _types_of(X)
    if not types and not isinstance(X, list | tuple):
        wanted = "a data frame, or a list with a dict for each row"
        raise ValueError(f"X must be {wanted}, got {type(X).__name__}")
    for i, row in enumerate([] if types else X):
        if not isinstance(row, Mapping):
            raise SampleError(i, f" is {row!r:.60}, but should be a dict of its columns")
    found = set(map(str, types or {key for row in X for key in row}))
    if missing := [name for name in names or () if name not in found and len(X)]:
        raise ValueError(f"X has no column {missing[0]!r}, which the model was trained on")
    if not types:
        return [{str(key): cell for key, cell in row.items()} for row in X]
    columns = {}
    for name in (name for name in types if names is None or str(name) in names):
        cells = _cells_of(X, name)
        is_categorical = _CATEGORICAL_TYPE.match(types[name])  # A list holds categories.
        columns[str(name)] = [[cell] for cell in cells] if is_categorical else cells
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def column_names(X: Any) -> list[Any]:
    """List the columns of a data frame of any kind. A plain matrix or a list has none."""
    return list(_types_of(X))


def as_numbers(X: Any) -> Matrix:
    """Return a frame of numbers as a matrix, with NaN in its missing cells."""
    cells = np.asarray(X)
    if cells.dtype == object:  # pandas' own NA is no number
        cells = np.where(np.vectorize(is_missing, otypes=[bool])(cells), np.nan, cells)
    return as_matrix(cells, "X")


def means_of(X: Array) -> Array:
    """Return the mean of each column's finite numbers, or 0 if it has none."""
    is_given = np.isfinite(X)
    return np.asarray(X.sum(axis=0, where=is_given, dtype=float) / is_given.sum(axis=0).clip(1))


def with_means(X: Matrix, means: Array) -> Matrix:
    """Put each column's mean in its missing cells, where it says nothing about the label."""
    if X.shape[1:] != means.shape or not (is_nan := np.isnan(X)).any():
        return X
    return np.where(is_nan, means, X)


def _types_of(X: Any) -> dict[Any, str]:
    """Name the type of each column of a frame. Anything else has no columns."""
    if hasattr(X, "column_names") and hasattr(X, "schema"):
        names, types = X.schema.names, X.schema.types
    elif hasattr(X, "columns") and hasattr(X, "dtypes"):
        names, types = list(X.columns), list(X.dtypes)
    else:
        return {}
    if repeated := [name for name, n in Counter(map(str, names)).items() if n > 1]:
        raise ValueError(f"X has several columns called {repeated[0]!r}")
    return dict(zip(names, map(str, types), strict=True))


def _cells_of(X: Any, name: Any) -> list[Any]:
    column = X[name]
    return list(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    if isinstance(cell, float | np.floating):
        return math.isnan(cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")  # pandas' own
