"""Charts of a fit and of a comparison, and the overview that gathers a model's pictures."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .canvas import drawable_vectors, new_figure
from .vectors import plot_label_map, plot_movement, plot_similarity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..comparison.outcome import Comparison

_TITLES = {"accuracy": "Accuracy", "span_f1": "Span F1", "micro_f1": "Micro F1"}


def plot_overview(
    A: ArrayLike,
    labels: Iterable[Hashable],
    objective: ArrayLike,
    dev_scores: ArrayLike | None = None,
    *,
    counts: ArrayLike | None = None,
    initial: ArrayLike | None = None,
) -> Figure:
    """Draw the heat map, the label map, the singular values and the training curve together.

    Parameters
    ----------
    A : array-like, shape (d, m)
        The label vectors, as columns; at most 5,000.
    labels : sequence of m labels
    objective : array-like, shape (n_rounds,)
    dev_scores : array-like, shape (n_rounds,), optional
    counts : array-like, shape (m,), optional
        An estimator's ``label_counts_``, so that the commonest labels are named first.
    initial : array-like, shape (d, m), optional
        Its ``initial_label_vectors_``. If they differ from `A`, a first row shows what moved.

    Returns
    -------
    matplotlib.figure.Figure
    """
    labels = list(labels)
    moved = initial is not None and not np.array_equal(A, initial)
    heights = (7, 7, 3.5) if moved else (7, 3.5)
    figure = new_figure(18, sum(heights))
    # Subfigures, so that long names beside one picture do not narrow another.
    panels = figure.subfigures(len(heights), 2, height_ratios=heights, squeeze=False)
    *movement, similarity, label_map, spectrum, training = (p.add_subplot() for p in panels.flat)
    plot_training_curve(objective, dev_scores, training)
    plot_singular_values(A, spectrum)
    if moved and initial is not None:
        figure.draw_without_rendering()  # So that both heat maps have the same space for names.
        plot_movement(A, initial, labels, movement[0], counts=counts)
        plot_similarity(A, labels, movement[1], counts=counts, initial=initial)
    plot_similarity(A, labels, similarity, counts=counts)
    plot_label_map(A, labels, label_map, counts=counts)  # Last, as it fits text to the layout.
    return figure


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
    values = np.linalg.svd(drawable_vectors(A), compute_uv=False)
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


def plot_comparison(comparison: Comparison) -> Figure:
    """Draw each system's scores, seed by seed, and the differences with their intervals.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.

    Returns
    -------
    matplotlib.figure.Figure
    """
    scores = comparison.scores
    titles = {scores["metric"]: _TITLES[scores["metric"]]}
    if scores["rare_labels"]["count"]:
        titles["rare_accuracy"] = "Accuracy on rare labels"
    figure = new_figure(3.2 * len(titles) + 4.8, 3)
    *panels, last = figure.subplots(1, len(titles) + 1)
    for ax, (key, title) in zip(panels, titles.items(), strict=True):
        for row, system in enumerate(scores["systems"]):
            runs = 100 * np.array(system[key]["runs"])
            ax.plot(runs, np.full(len(runs), row), "o", color="C0", alpha=0.5)
            ax.plot(runs.mean(), row, "|", color="black", markersize=16)
        _name_rows(ax, [system["name"] for system in scores["systems"]])
        ax.set(title=title, xlabel="percent: each seed, and the mean")
    _draw_differences(last, scores["differences"])
    last.set(title=f"{_TITLES[scores['metric']]} gained", xlabel="points, with 95% interval")
    return figure


def _draw_differences(ax: Axes, differences: list[dict[str, Any]]) -> None:
    ax.axvline(0, color="black", linewidth=0.8)
    for row, entry in enumerate(differences):
        colour = "0.5" if entry["noise"] else "C0"
        ax.plot([100 * entry["low"], 100 * entry["high"]], [row, row], color=colour)
        ax.plot(100 * entry["mean"], row, "o", color=colour)
    names = []
    for entry in differences:
        name = f"{entry['system']} over {entry['against']}"
        names.append(f"{name}\n(noise)" if entry["noise"] else name)
    _name_rows(ax, names)


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.margins(x=0.1)
    ax.grid(axis="x", alpha=0.25)
