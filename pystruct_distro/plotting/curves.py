"""Line plots: the singular values and the training curve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .canvas import new_figure
from .labels import check_vectors

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_singular_values(A: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw the singular values of the label vectors, which show how many dimensions are in use.

    Parameters
    ----------
    A : array-like, shape (d, m)
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    values = np.linalg.svd(check_vectors(A), compute_uv=False)
    ax = ax or new_figure(6, 4).add_subplot()
    _plot_series(ax, values, first=1, color="C0")
    ax.set_ylim(0, 1.08 * values[0])
    ax.set(title="Singular values of the label vectors", xlabel="dimension", ylabel="value")
    return ax


def plot_training_curve(
    objective: ArrayLike, dev_scores: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the objective by round, and the dev score against a second axis.

    Parameters
    ----------
    objective : array-like, shape (n_rounds,)
    dev_scores : array-like, shape (n_rounds,), optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the objective.
    """
    values = _check_curve(objective, "objective")
    scores = _check_curve([] if dev_scores is None else dev_scores, "dev_scores")
    ax = ax or new_figure(6, 4).add_subplot()
    _plot_series(ax, values, first=0, color="C0")
    ax.set(title="Training", xlabel="round")
    ax.set_ylabel("objective", color="C0")
    finite = values[np.isfinite(values)]
    if len(finite) and 0 < 30 * finite.min() < finite.max():
        ax.set_yscale("log")
    if len(scores):
        twin = ax.twinx()
        _plot_series(twin, scores, first=0, color="C1", linestyle="--")
        twin.set_ylabel("dev score (dashed)", color="C1")
    elif not len(values):
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "no rounds recorded", ha="center", transform=ax.transAxes)
    return ax


def _plot_series(ax: Axes, values: np.ndarray, first: int, **style: Any) -> None:
    marker = "o" if len(values) <= 100 else ""
    ax.plot(first + np.arange(len(values)), values, marker=marker, markersize=4, **style)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.ticklabel_format(axis="y", useOffset=False)


def _check_curve(values: ArrayLike, name: str) -> np.ndarray:
    curve = np.asarray(values, dtype=float)
    if curve.ndim != 1:
        raise ValueError(f"{name} must hold one number a round, got shape {curve.shape}")
    return curve
