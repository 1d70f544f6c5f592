"""What a model remembers of its training samples, so that ``partial_fit`` can go on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ..core.types import Array

#: The rows of `BatchState.spread`. They give the variance in any direction to within a quarter.
SKETCH_ROWS = 32
#: The arrays that have an entry for each of a solver's columns.
BY_COLUMN = ("sizes", "counts", "squares", "peaks", "fitted_counts")

_NUMBERS = (
    "n_nodes",
    "total_weight",
    "n_fitted_nodes",
    "n_recent_nodes",
    "height",
    "label_step",
    "overlap_costs",
    "information",
)
_SIGNED = ("means", "centres", "spread")


def _empty() -> Array:
    return np.zeros(0)


@dataclass(kw_only=True, eq=False)
class BatchState:
    """Sums over the samples so far. It holds no sample.

    Features are as a solver sees them: ``(X - means) * scales``, after a column for the intercept
    if there is one. That makes G columns. An array is empty until there is something to record.

    Attributes
    ----------
    n_nodes, total_weight : float
        How many tokens or samples there have been, and the sum of their weights.
    n_fitted_nodes : float
        How many of them came through ``fit``.
    sizes, counts : ndarray of shape (G,)
        Each column's sum of squared values, and how many were not zero.
    fitted_counts : ndarray of shape (G,)
        The ``counts`` that came through ``fit``.
    squares, peaks : ndarray of shape (G,)
        AdaGrad's sum of squared gradients, and the largest value. Both are 0 until a batch has
        the column.
    chain_squares : ndarray
        That sum for each weight of the transitions.
    means, scales : ndarray of shape (F,)
        Empty if they would change nothing.
    height : float
        The value in the intercept's column, or 0 if there is none.
    centres : ndarray of float32, shape (m, k)
        Each label's mean in the first k columns, which are dense.
    spread : ndarray of float32, shape (SKETCH_ROWS, k)
        Sums of the samples' offsets from their centres, with random signs. So
        ``spread.T @ spread / SKETCH_ROWS / n_nodes`` estimates their covariance.
    fitted_label_counts, recent_label_counts : ndarray of shape (m,)
        The labels' counts in ``fit``, and in the last few batches.
    n_recent_nodes : float
        The size of those batches.
    label_step : float
        How far the label vectors move in a round; 0 if they stay.
    overlap_costs : bool
        Whether the hinge asks for less margin between labels whose vectors overlap.
    information : float
        How much the batches have shown of the temperature: the Fisher information of its log.
    has_spare_rows : bool
        Whether a batch made these arrays and the emission weights, so that the next may write to
        them and grow into the rest of their buffers. Files and copies leave it out.
    """

    n_nodes: float = 0.0
    total_weight: float = 0.0
    n_fitted_nodes: float = 0.0
    sizes: Array = field(default_factory=_empty)
    counts: Array = field(default_factory=_empty)
    fitted_counts: Array = field(default_factory=_empty)
    squares: Array = field(default_factory=_empty)
    peaks: Array = field(default_factory=_empty)
    chain_squares: Array = field(default_factory=_empty)
    means: Array = field(default_factory=_empty)
    scales: Array = field(default_factory=_empty)
    height: float = 0.0
    centres: Array = field(default_factory=_empty)
    spread: Array = field(default_factory=_empty)
    fitted_label_counts: Array = field(default_factory=_empty)
    recent_label_counts: Array = field(default_factory=_empty)
    n_recent_nodes: float = 0.0
    label_step: float = 0.0
    overlap_costs: bool = True
    information: float = 0.0
    has_spare_rows: bool = False

    @property
    def n_dense(self) -> int:
        """k."""
        return self.centres.shape[1] if self.centres.size else 0

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps, as flat arrays by name."""
        names = [each.name for each in fields(self) if each.name != "has_spare_rows"]
        flat = {name: np.ravel(getattr(self, name)) for name in names}
        return {name: array for name, array in flat.items() if array.size}

    @classmethod
    def of_arrays(
        cls, arrays: Mapping[str, Array], n_features: int, n_labels: int, has_intercept: bool
    ) -> "BatchState":
        """Invert `arrays`, and refuse what no training of such a model could have left."""
        n_columns = n_features + has_intercept
        n_dense = min(len(arrays.get("spread", ())) // SKETCH_ROWS, n_columns)
        shapes: dict[str, tuple[int, ...]] = {
            **dict.fromkeys(_NUMBERS, ()),
            **dict.fromkeys(BY_COLUMN, (n_columns,)),
            **dict.fromkeys(("means", "scales"), (n_features,)),
            **dict.fromkeys(("fitted_label_counts", "recent_label_counts"), (n_labels,)),
            "chain_squares": (len(arrays.get("chain_squares", ())),),
            "centres": (n_labels, n_dense),
            "spread": (SKETCH_ROWS, n_dense),
        }
        found: dict[str, Any] = {}
        for name, array in arrays.items():
            _require(name in shapes and array.size == np.prod(shapes[name]), name)
            _require(name in _SIGNED or (array >= 0).all(), name)
            found[name] = array.item() if name in _NUMBERS else array.reshape(shapes[name])
        state = cls(**found)
        _require((state.height > 0) == has_intercept, "height")
        _require((state.scales >= np.finfo(np.float32).tiny).all(), "scales")
        _require(state.n_dense == n_dense, "centres")
        return replace(
            state,
            overlap_costs=bool(state.overlap_costs),
            centres=state.centres.astype(np.float32),
            spread=state.spread.astype(np.float32),
        )

    def compacted(self, kept: Array) -> "BatchState":
        """Return the least that a tagger with these features needs: the rest can be guessed."""

        def of_kept(array: Array) -> Array:
            return array[kept] if array.size else array

        return BatchState(
            n_nodes=self.n_nodes,
            total_weight=self.total_weight,
            n_fitted_nodes=self.n_nodes,
            sizes=of_kept(self.sizes),
            counts=of_kept(self.counts),
            scales=of_kept(self.scales),
            centres=_rounded(self.centres),
            spread=_rounded(self.spread),
            label_step=self.label_step,
            overlap_costs=self.overlap_costs,
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"has_spare_rows": False}


def _rounded(array: Array) -> Array:
    """Keep 5 bits of each number, so that a file's compression can drop the rest."""
    fractions, exponents = np.frexp(array)
    return np.asarray(np.ldexp(np.rint(32 * fractions) / 32, exponents))


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"what it remembers of its training is damaged: batch_{name:.60}")
