"""The clustered heat map of cosines between labels."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .canvas import FONT_SIZE, literal, new_figure
from .labels import equidistant, label_cosines, shorten, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_FONT = 6


def plot_similarity(A: ArrayLike, labels: Iterable[Hashable], ax: Axes | None = None) -> Axes:
    """Draw the cosines between label vectors as a heat map, with similar labels adjacent.

    When the names do not all fit, clusters are named instead, by what their labels share.

    Parameters
    ----------
    A : array-like, shape (d, m)
        The label vectors, as columns; at most 5,000.
    labels : sequence of m labels
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    cosines, names = label_cosines(A, labels)
    ax = ax or new_figure(9, 7).add_subplot()
    m = len(names)
    room = min(ax.bbox.size) * 72 / ax.figure.dpi / 1.2  # In points, less the line spacing.
    font_size = min(room / m, FONT_SIZE) if room / m >= _SMALLEST_FONT else FONT_SIZE
    lines = m if room / m >= _SMALLEST_FONT else max(2, int(room / font_size))
    order, clusters = _cluster(cosines, names, largest=1 if m <= lines else 3 * m // lines)
    cosines, names = cosines[np.ix_(order, order)], [names[i] for i in order]
    # With a fixed aspect, the constrained layout can push long names off the page.
    image = ax.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="cosine")
    ax.set_title(f"Similarity of {m:,} label{'s' * (m > 1)}")
    ax.grid(False)

    short = shorten(names)
    ticks: dict[float, str] = {}
    for start, stop in sorted(clusters, key=lambda c: (c[0] - c[1], c[0])):
        middle = (start + stop - 1) / 2
        if all(abs(middle - taken) >= m / lines for taken in ticks):
            if stop - start == 1:
                ticks[middle] = short[start]
                continue
            typical = start + int(cosines[start:stop, start:stop].sum(axis=0).argmax())
            ticks[middle] = summarise(names[start:stop], short[typical])
            edges = np.array([start, stop]) - 0.5
            ax.fill(edges[[0, 1, 1, 0]], edges[[0, 0, 1, 1]], fill=False, linewidth=0.6)
    places = sorted(ticks)
    rows, style = literal([ticks[place] for place in places])
    style["fontsize"] = font_size
    columns = rows
    if max(map(len, rows)) > 12:  # Long names stand once; numbers tie the columns to them.
        columns = [str(number) for number in range(1, len(rows) + 1)]
        rows = [f"{row}  {number:\u2007>2}" for row, number in zip(rows, columns, strict=True)]
    ax.set_yticks(places, rows, **style)
    ax.set_xticks(places, columns, rotation=90 * (columns is rows or len(rows) > 25), **style)
    return ax


def _cluster(
    cosines: np.ndarray, names: list[str], largest: int
) -> tuple[list[int], list[tuple[int, int]]]:
    """Order the labels, and cut that order into clusters (start, stop) of at most `largest`."""
    from scipy.cluster.hierarchy import leaves_list, linkage, to_tree
    from scipy.spatial.distance import squareform

    m = len(names)
    if equidistant(cosines):
        return sorted(range(m), key=names.__getitem__), [(i, i + 1) for i in range(m)]
    distances = np.sqrt(2 - 2 * squareform(cosines, checks=False))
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
