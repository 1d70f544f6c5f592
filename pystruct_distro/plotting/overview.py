"""The pictures of one model, in one figure."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .canvas import new_figure
from .curves import plot_singular_values, plot_training_curve
from .label_map import plot_label_map
from .movement import plot_movement
from .similarity import plot_similarity

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    # Subfigures, so that long names beside one picture take no room from another.
    panels = figure.subfigures(len(heights), 2, height_ratios=heights, squeeze=False)
    *movement, similarity, label_map, spectrum, training = (p.add_subplot() for p in panels.flat)
    plot_training_curve(objective, dev_scores, training)
    plot_singular_values(A, spectrum)
    if moved and initial is not None:
        figure.draw_without_rendering()  # So that both heat maps find the same room for names.
        plot_movement(A, initial, labels, movement[0], counts=counts)
        plot_similarity(A, labels, movement[1], counts=counts, initial=initial)
    plot_similarity(A, labels, similarity, counts=counts)
    plot_label_map(A, labels, label_map, counts=counts)  # Last, as it fits text to the layout.
    return figure
