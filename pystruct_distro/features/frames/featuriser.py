"""A row's features: those of all its columns, side by side."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...checks import SampleError, require
from ...core.corpus import offsets_of
from ...core.rows import Rows
from ...core.types import Array, Matrix
from ..featuriser import Featuriser
from ..pretrained.texts import DocumentEncoder
from ..templates.vocabulary import ArrayForms, State, within
from ..tfidf import DocumentFeaturiser
from .columns import Column, Texts, column_for, restored_column
from .records import Record

#: The factor of a column that seems to say nothing. It may still do so together with others.
LEAST_FACTOR = 0.25


class FrameFeaturiser(Featuriser):
    """Gives each row the features of all its columns, side by side. A missing cell has none.

    A sample is a dict from `as_records`, or a label's name, which stands in each column of texts.

    Attributes
    ----------
    columns : dict
        Each column by its name.
    places : dict of ndarray
        Where each column's features stand in a row. Later batches add theirs at the end.
    factors : dict of float
        What each column's features are multiplied by.
    encoder : DocumentEncoder or None
        It reads each column of texts.
    """

    kind = "frames"

    def __init__(self, columns: dict[str, Column], encoder: DocumentEncoder | None = None) -> None:
        self.columns, self.encoder = columns, encoder
        self.places: dict[str, Array] = {}
        self.factors = dict.fromkeys(columns, 1.0)

    @classmethod
    def for_records(
        cls, records: list[Record], encoder: DocumentEncoder | None = None, verbose: int = 0
    ) -> "FrameFeaturiser":
        """Return an empty featuriser whose columns hold what those of a training set do."""
        documents, columns = DocumentFeaturiser(encoder=encoder, verbose=verbose), {}
        for title in dict.fromkeys(title for record in records for title in record):
            with _naming(title):
                columns[title] = column_for([record.get(title) for record in records], documents)
        if not columns:
            raise ValueError("X has no rows, or no columns")
        return cls(columns, encoder)

    @property
    def width(self) -> int:
        return sum(map(len, self.places.values()))

    @property
    def names(self) -> list[str]:
        names = np.empty(self.width, dtype=object)
        for title, column in self.columns.items():
            names[self.places[title]] = [title + name for name in column.names]
        return list(names)

    @property
    def reads_texts(self) -> bool:
        """Whether any column holds texts."""
        return any(isinstance(column, Texts) for column in self.columns.values())

    def fit_transform(
        self, records: list[Any], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        columns: dict[str, Column] = {}
        parts = {}
        for title, column in self.columns.items():
            with _naming(title):
                columns[title], parts[title] = column.grown(self._cells(records, title))
        places = {title: self.places.get(title, np.arange(0)) for title in columns}
        # Dense features must come first in a row, so they are all placed before any other.
        n_dense = {t: 0 if p.dense is None else p.dense.shape[1] for t, p in parts.items()}
        for widths in (n_dense, {title: part.width for title, part in parts.items()}):
            for title, width in widths.items():
                end = sum(map(len, places.values()))
                new = np.arange(end, end + width - len(places[title]))
                places[title] = np.r_[places[title], new]
        self.columns, self.places = columns, places
        return self._side_by_side(parts)

    def weighed(self, rows: Rows, labels: Matrix) -> Rows:
        """Turn down the columns that say little of the labels, and return ``rows`` as they now are.

        Let F be how far the labels' mean features lie apart, over how far they would by chance.
        Then ``1 - 1/F`` of that spread is real, and a column's factor is the root of this share.
        Most of a text is always chance, so a text's share is taken relative to the best text's.

        Parameters
        ----------
        rows : Rows
            From the first `fit_transform`. Any beyond the first n are not measured.
        labels : sparse matrix of zeros and ones, shape (n, m)
        """
        X = rows.cut(0, labels.shape[0]).tocsr().copy()  # SciPy would sort our arrays in place.
        spread, by_chance = _spreads(X, labels)
        shares = {}
        for title, places in self.places.items():
            found, expected = spread[places].sum(), by_chance[places].sum()
            shares[title] = 1 - expected / found if found > expected else 0.0
        texts = [title for title, column in self.columns.items() if isinstance(column, Texts)]
        best = max((shares[title] for title in texts), default=0.0)
        shares |= {title: shares[title] / best if best else 1.0 for title in texts}
        self.factors = {title: max(float(x) ** 0.5, LEAST_FACTOR) for title, x in shares.items()}
        factors = np.empty(self.width)
        for title, places in self.places.items():
            factors[places] = self.factors[title]
        dense = None if rows.dense is None else rows.dense * factors[: rows.dense.shape[1]]
        return rows._replace(values=rows.values * factors[rows.indices], dense=dense)

    def transform(self, records: list[Any], offsets: Array | None = None) -> Rows:
        parts = {}
        for title, column in self.columns.items():
            with _naming(title):
                parts[title] = column.transform(self._cells(records, title))
        return self._side_by_side(parts)

    def state(self) -> State:
        described = {}
        arrays = {"frame_places": np.concatenate(list(self.places.values())).astype("<i4")}
        for number, (title, column) in enumerate(self.columns.items()):
            data, held = column.state()
            described[title] = data | {"factor": self.factors[title]}
            arrays |= {f"column{number}_{name}": array for name, array in held.items()}
        data = {"kind": self.kind, "columns": list(described.items()), "width": self.width}
        return data, arrays

    @classmethod
    def layout(cls, data: dict[str, Any]) -> ArrayForms:
        width: Any = data.get("width")
        require(type(width) is int and width > 0, "its frame's width", width, "a count")
        layout: ArrayForms = {"frame_places": ("<i4", (width,))}
        for number, described in enumerate(_described(data).values()):
            if described.get("kind") == DocumentFeaturiser.kind:
                members = DocumentFeaturiser.layout(described).items()
                layout |= {f"column{number}_{name}": member for name, member in members}
        return layout

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "FrameFeaturiser":
        self = cls({})
        for number, (title, described) in enumerate(_described(data).items()):
            self.factors[title] = factor = described.get("factor", 0)
            require(
                type(factor) is float and 0 < factor <= 1, "a column's factor", factor, "a share"
            )
            self.columns[title] = column = restored_column(described, arrays, f"column{number}_")
            if isinstance(column, Texts) and column.documents.encoder:  # One copy in memory.
                column.documents.encoder = self.encoder = self.encoder or column.documents.encoder
        places = within(arrays, "frame_places", data["width"]).astype(np.int64)
        bounds = np.cumsum([column.width for column in self.columns.values()])
        if not bounds[-1] == len(places) == len(np.unique(places)):
            raise ValueError("its columns and their features differ")
        self.places = dict(zip(self.columns, np.split(places, bounds[:-1]), strict=True))
        return self

    def _cells(self, records: list[Any], title: str) -> list[Any]:
        takes_names = isinstance(self.columns[title], Texts)
        return [
            (record if takes_names else None) if isinstance(record, str) else record.get(title)
            for record in records
        ]

    def _side_by_side(self, parts: dict[str, Rows]) -> Rows:
        sizes = [np.diff(part.indptr) for part in parts.values()]
        indptr = offsets_of(np.sum(sizes, axis=0))
        indices, values = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1])
        starts = indptr[:-1].copy()  # Where each row's next entries go.
        for (title, part), size in zip(parts.items(), sizes, strict=True):
            targets = np.arange(len(part.values)) + (starts - part.indptr[:-1]).repeat(size)
            indices[targets] = self.places[title][part.indices]
            values[targets] = self.factors[title] * part.values
            starts += size
        dense = [
            self.factors[t] * part.dense for t, part in parts.items() if part.dense is not None
        ]
        return Rows(indptr, indices, values, np.hstack(dense) if dense else None, self.width)


def _spreads(X: Matrix, labels: Matrix) -> tuple[Array, Array]:
    """Return each feature's sum of squares between labels, and what chance would give."""
    n = X.shape[0]
    counts = np.asarray(labels.sum(axis=0), float).ravel()
    mean = np.asarray(X.mean(axis=0)).ravel()
    variance = np.asarray(X.power(2).mean(axis=0)).ravel() - mean**2
    sums = (labels.T.astype(float) @ X).tocsr()
    # The sum over labels of count * (label's mean - mean)^2, expanded so that it stays sparse.
    squares = sums.power(2).T @ (1 / counts.clip(1))
    spread = squares - 2 * mean * np.asarray(sums.sum(axis=0)).ravel() + counts.sum() * mean**2
    return spread, variance * (n - counts[counts > 0]).sum() / max(n - 1, 1)


@contextmanager
def _naming(title: str) -> Iterator[None]:
    """Have an error about a cell name its column."""
    try:
        yield
    except SampleError as error:
        raise SampleError(error.index, f"{error.rest}, in the column {title!r}") from None


def _described(data: dict[str, Any]) -> dict[str, dict[str, Any]]:
    columns = data.get("columns")
    pairs = isinstance(columns, list) and all(
        isinstance(pair, list | tuple) and list(map(type, pair)) == [str, dict] for pair in columns
    )
    require(pairs and bool(columns), "its columns", columns, "names, each with what it holds")
    return dict(data["columns"])
