"""Putting the user's own columns on one footing for a solver, and taking its weights back.

A penalty on the weights treats all columns alike, so one in small units is ignored and one in
large units swamps the rest. So columns that are out of scale with the others are brought near them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ...core.rows import Rows
from ...core.types import Array
from ...core.weights import Weights

#: A column is full, and is centred, if at least this share of it is stored anyway.
_FULL = 0.9
#: A column that is rescaled ends within this factor of the median column's size.
_NEAR = 1.5
#: One that is mostly zero is left alone within this factor, since tf-idf means its differences.
_TOLERATED = 8.0
#: A few values tell little of a size, so this number over their count is added to that factor.
_DOUBT = 100.0
#: The commonest words of tf-idf are up to this many times smaller than its median column.
_MOST_IDF = 16.0
#: ``C`` makes up for the rows' length, up to this factor. Beyond, single precision would overflow.
_EXTREME = 1e4
#: The lengths of a token's row that suit the tagger's default ``C``, and its transitions of 1.
_TOKEN_LENGTHS = (3.0, 8.0)


@dataclass(frozen=True, eq=False)
class Scaling:
    """A solver sees ``(X - means) * scales``, after a column that is all ``height``, if any.

    That column's weights are the intercept, which is so penalised like any weight. Features far
    from the origin would distort it and slow the solver down badly, which is why there are means.

    Attributes
    ----------
    means : ndarray of float32, shape (F,)
        Zero but for full columns, which keeps the rest sparse.
    scales : ndarray of float32, shape (F,)
    height : float
        0 if there is no intercept.
    length : float
        The typical length of a row as the solver sees it, or 1 if that was not measured.
    """

    means: Array
    scales: Array
    height: float = 0.0
    length: float = 1.0

    @classmethod
    def centring(cls, X: Rows, weights: Array, intercept: bool) -> "Scaling":
        """Only centre the full columns of a classifier's float32 rows, if there is an intercept."""
        means, scales = np.zeros(X.width, np.float32), np.ones(X.width, np.float32)
        if intercept:
            shares = weights / weights.sum()
            counts = np.bincount(X.indices, minlength=X.width)
            full = np.flatnonzero(counts >= _FULL * X.shape[0])
            if len(full):
                means[full] = X._replace(dense=None).tocsr()[:, full].T @ shares
            if X.dense is not None:
                is_full = np.count_nonzero(X.dense, axis=0) >= _FULL * X.shape[0]
                means[: len(is_full)] = is_full * np.einsum("i,ij->j", shares, X.dense)
        return cls(means, scales, float(intercept))

    def measured(self, X: Rows) -> tuple["Scaling", "Scaling"]:
        """Suit a `centring` to the rows' length: as the columns are, and put on one footing."""
        centred = _less(X, self.means)
        sizes, counts = _sizes(centred)
        sizes[sizes <= 1e-6 * np.abs(self.means)] = 0  # what rounding leaves of a constant column
        sizes[_are_stop_words(self.means, sizes, counts / X.shape[0])] = 0
        scales = _scales(sizes, counts, X.shape[0])
        plain = self._with_scales(centred, self.scales)
        return plain, plain if (scales == 1).all() else self._with_scales(centred, scales)

    def _with_scales(self, centred: Rows, scales: Array) -> "Scaling":
        length = _typical_length(_times(centred, scales))
        if not 1 / _EXTREME < length < _EXTREME:
            scales, length = scales / np.float32(length), 1.0
        return replace(self, scales=scales, height=self.height * length, length=length)

    @classmethod
    def of_tokens(cls, X: Rows) -> "Scaling | None":
        """Choose for a tagger's rows; None if they suit it as they are."""
        sizes, counts = _sizes(X)
        scales = _scales(sizes, counts, X.shape[0])
        length, (least, most) = _typical_length(_times(X, scales)), _TOKEN_LENGTHS
        are_flags = sizes.any() and np.median(sizes[sizes > 0]) == 1  # short only by being few
        scales *= np.clip(length, 0 if are_flags else least, most) / length
        return None if (scales == 1).all() else cls(np.zeros_like(scales), scales)

    @property
    def width(self) -> int:
        """The number of the user's columns, F."""
        return len(self.scales)

    def rows(self, X: Rows) -> Rows:
        """Return float32 rows as the solver sees them."""
        X = _times(_less(X, self.means), self.scales)
        return _with_first_column(X, self.height) if self.height else X

    def undone(self, weights: Weights) -> Weights:
        """Return a solver's weights as they apply to the user's columns, with any intercept."""
        emission = weights["emission"][bool(self.height) :]
        if (self.scales != 1).any():
            emission = emission * self.scales[:, None]
        if not self.height:
            return weights.replaced(emission=emission)
        full = np.flatnonzero(self.means)
        shift = self.means[full].astype(np.float64) @ emission[full]
        return weights.replaced(
            emission=emission, intercept=self.height * weights["emission"][0] - shift
        )

    def applied(self, weights: Weights) -> Weights:
        """Return weights for the user's columns as a solver takes them: the reverse of `undone`."""
        blocks = {name: block for name, block in weights.blocks.items() if name != "intercept"}
        blocks["emission"] = weights["emission"] / self.scales[:, None]
        if self.height:
            first = (weights["intercept"] + self.means @ weights["emission"]) / self.height
            blocks["emission"] = np.vstack([first, blocks["emission"]])
        return Weights(weights.A, blocks, weights.one_hot).single()


def _less(X: Rows, means: Array) -> Rows:
    """Subtract the means from every row."""
    n_dense = 0 if X.dense is None else X.dense.shape[1]
    dense = None if X.dense is None else X.dense - means[:n_dense]
    if means[n_dense:].any():
        row = sparse.csr_matrix(np.r_[np.zeros(n_dense, means.dtype), means[n_dense:]][None])
        X = Rows.of(X._replace(dense=None).tocsr() - row[np.zeros(X.shape[0], dtype=np.intp)])
    return X._replace(dense=dense)


def _with_first_column(X: Rows, value: float) -> Rows:
    """Put a constant column before the others."""
    n = X.shape[0]
    shifted = X.indices + np.uint32(1)
    if X.dense is not None:
        dense = np.hstack([np.full((n, 1), value, X.dense.dtype), X.dense])
        return Rows(X.indptr, shifted, X.values, dense, X.width + 1)
    starts = X.indptr[:-1]
    indices, values = np.insert(shifted, starts, 0), np.insert(X.values, starts, value)
    return Rows(X.indptr + np.arange(n + 1), indices, values, None, X.width + 1)


def _times(X: Rows, scales: Array) -> Rows:
    if (scales == 1).all():
        return X
    dense = None if X.dense is None else X.dense * scales[: X.dense.shape[1]]
    return X._replace(values=X.values * scales[X.indices], dense=dense)


def _sizes(X: Rows) -> tuple[Array, Array]:
    """Return the root mean square of each column's values that are not zero, and their number."""
    squares, counts = X.column_sums()
    return np.sqrt(squares / counts.clip(1)), counts


def _are_stop_words(means: Array, sizes: Array, shares: Array) -> Array:
    """Mark the full columns that are small on purpose, as those of "the" and "of" are in tf-idf.

    That is where most columns are mostly zero, and are smaller than flags or counts would be.
    """
    used = sizes > 0
    usual = np.median(sizes[used]) if used.any() else 1
    is_tf_idf = usual < 1 and np.median(shares[used]) < 0.5
    return np.asarray(is_tf_idf & (usual / _MOST_IDF < means) & (means < usual))


def _scales(sizes: Array, counts: Array, n_rows: int) -> Array:
    """Return the factors that bring columns of these sizes near the median one; 1 for size 0."""
    used = sizes > 0
    ratios = np.ones(len(sizes))
    ratios[used] = sizes[used] / np.median(sizes[used] if used.any() else 1)
    full = counts >= _FULL * n_rows
    tolerated = np.where(full, _NEAR, _TOLERATED + _DOUBT / counts.clip(1))
    large, small = ratios > tolerated, ratios < 1 / tolerated
    # Many small columns, such as an embedding beside some flags, are large enough together.
    least = 1 / _NEAR / max(np.sqrt(counts[small].sum() / n_rows) / 4, 1)
    wanted = np.where(large | small, ratios.clip(least, _NEAR), ratios)
    return (wanted / ratios).clip(1e-30, 1e30).astype(np.float32)


def _typical_length(X: Rows) -> float:
    """Return the geometric mean of the rows' lengths, which a few long documents do not sway."""
    squares = X.squared_norms()
    squares = squares[squares > 0]
    return float(np.exp(np.log(squares).mean() / 2)) if len(squares) else 1.0
