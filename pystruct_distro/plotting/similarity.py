"""The clustered heat map of cosines between labels."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .canvas import FONT_SIZE, literal, new_figure
from .labels import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_FONT = 6


def plot_similarity(
    A: ArrayLike,
    labels: Iterable[Hashable],
    ax: Axes | None = None,
    *,
    counts: ArrayLike | None = None,
    initial: ArrayLike | None = None,
) -> Axes:
    """Draw the cosines between label vectors as a heat map, with similar labels adjacent.

    When the names do not all fit, clusters are named instead, by what their labels share.

    Parameters
    ----------
    A : array-like, shape (d, m)
        The label vectors, as columns; at most 5,000.
    labels : sequence of m labels
    ax : matplotlib.axes.Axes, optional
    counts : array-like, shape (m,), optional
        An estimator's ``label_counts_``. The commonest clusters are then named first.
    initial : array-like, shape (d, m), optional
        The vectors before learning. The colours then show how much each cosine has changed.

    Returns
    -------
    matplotlib.axes.Axes
    """
    shown = Shown(A, labels, counts)
    m, values, limit = len(shown.names), shown.cosines, 1.0
    title, scale = f"Similarity of {m:,} label{'s' * (m > 1)}", "cosine"
    if initial is not None:
        values = values - shown.cosines_of(initial, "initial")
        limit = max(float(np.quantile(np.abs(values), 0.999)), 0.01)
        title, scale = "Change in similarity since the start", "change of the cosine"
    ax = ax or new_figure(9, 7).add_subplot()
    room = min(ax.bbox.size) * 72 / ax.figure.dpi / 1.2  # In points, less the line spacing.
    font_size = min(room / m, FONT_SIZE) if room / m >= _SMALLEST_FONT else FONT_SIZE
    lines = m if room / m >= _SMALLEST_FONT else max(2, int(room / font_size))
    order, clusters = _cluster(shown, largest=1 if m <= lines else 3 * m // lines)
    # With a fixed aspect, the constrained layout can push long names off the page.
    image = ax.imshow(
        values[np.ix_(order, order)], "RdBu_r", vmin=-limit, vmax=limit, aspect="auto"
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label=scale)
    ax.set_title(title)
    ax.grid(False)

    ticks: dict[float, str] = {}
    for start, stop in sorted(clusters, key=lambda c: -shown.counts[order[c[0] : c[1]]].sum()):
        middle = (start + stop - 1) / 2
        if all(abs(middle - taken) >= m / lines for taken in ticks):
            ticks[middle] = shown.summary(order[start:stop])
            if stop - start > 1:
                edges = np.array([start, stop]) - 0.5
                ax.fill(edges[[0, 1, 1, 0]], edges[[0, 0, 1, 1]], fill=False, linewidth=0.6)
    _set_ticks(ax, dict(sorted(ticks.items())), font_size)
    return ax


def _set_ticks(ax: Axes, ticks: dict[float, str], font_size: float) -> None:
    """Name the rows, and as many of the columns as stand clear of each other."""
    rows, style = literal(list(ticks.values()))
    columns, rotation = rows, 90
    if max(map(len, rows)) > 12:  # Long names stand once; numbers tie the columns to them.
        columns, rotation = [str(number) for number in range(1, len(rows) + 1)], 0
        rows = [f"{row}  {number:\u2007>2}" for row, number in zip(rows, columns, strict=True)]
    ax.set_yticks(list(ticks), rows, fontsize=font_size, **style)
    ax.set_xticks(list(ticks), columns, fontsize=font_size, rotation=rotation, **style)
    ax.figure.canvas.figure.draw_without_rendering()  # Settles how wide the names leave it.
    edge, gap = -np.inf, 0 if rotation else font_size * ax.figure.dpi / 72 / 3
    for i, text in enumerate(ax.get_xticklabels()):
        left, right = text.get_window_extent().intervalx
        if left < edge + gap:
            columns[i] = ""
        else:
            edge = right
    ax.set_xticklabels(columns)


def _cluster(shown: Shown, largest: int) -> tuple[list[int], list[tuple[int, int]]]:
    """Order the labels, and cut that order into clusters (start, stop) of at most `largest`."""
    from scipy.cluster.hierarchy import leaves_list, linkage, to_tree
    from scipy.spatial.distance import squareform

    m = len(shown.names)
    if shown.equidistant:
        return sorted(range(m), key=shown.names.__getitem__), [(i, i + 1) for i in range(m)]
    distances = np.sqrt(2 - 2 * squareform(shown.cosines, checks=False))
    tree = linkage(distances, "ward", optimal_ordering=m <= 1000)
    clusters = []
    pending: list[tuple[Any, int]] = [(to_tree(tree), 0)]
    while pending:
        node, start = pending.pop()
        if node.count <= largest:
            clusters.append((start, start + node.count))
        else:
            pending += [(node.left, start), (node.right, start + node.left.count)]
    return leaves_list(tree).tolist(), clusters
