"""All four pictures in one figure."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .canvas import new_figure
from .curves import plot_singular_values, plot_training_curve
from .label_map import plot_label_map
from .similarity import plot_similarity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_overview(
    A: ArrayLike,
    labels: Iterable[Hashable],
    objective: ArrayLike,
    dev_scores: ArrayLike | None = None,
) -> Figure:
    """Draw the heat map, the label map, the singular values and the training curve together.

    Parameters
    ----------
    A : array-like, shape (d, m)
        The label vectors, as columns; at most 5,000.
    labels : sequence of m labels
    objective : array-like, shape (n_rounds,)
    dev_scores : array-like, shape (n_rounds,), optional

    Returns
    -------
    matplotlib.figure.Figure
    """
    labels = list(labels)
    figure = new_figure(18, 10.5)
    # Subfigures, so that long names beside one picture take no room from another.
    panels = figure.subfigures(2, 2, height_ratios=(2, 1), squeeze=False)
    similarity, label_map, spectrum, training = (panel.add_subplot() for panel in panels.flat)
    plot_training_curve(objective, dev_scores, training)
    plot_similarity(A, labels, similarity)
    plot_singular_values(A, spectrum)
    plot_label_map(A, labels, label_map)  # Last, as it fits its text to the finished layout.
    return figure
