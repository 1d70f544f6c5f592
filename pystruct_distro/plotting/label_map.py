"""The map of the labels in a plane."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .figure import new_figure
from .names import first_attributes, shorten
from .placement import annotate, legend
from .vectors import equidistant, label_cosines

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FOR_PCA = 60  # Beyond this, two principal components are one blur.


def plot_label_map(A: ArrayLike, labels: Iterable[Hashable], ax: Axes | None = None) -> Axes:
    """Draw the labels in a plane, similar ones together, coloured by their first attribute.

    Up to 60 labels are projected on two principal components, and more are placed by t-SNE.
    As many are named as fit without overlapping.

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
    from matplotlib import colormaps

    points, method = _embed(cosines, names)
    size = float(np.clip(10_000 / len(names), 6, 36))
    palette = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7]
    groups = first_attributes(names)
    common = [group for group, _ in Counter(groups).most_common(len(palette))]
    colours = dict(zip(common, palette, strict=False))
    fills = [colours.get(group, (0.6, 0.6, 0.6, 1)) for group in groups]
    ax.scatter(points[:, 0], points[:, 1], s=size, color=fills, lw=0)
    if len(common) > 1:
        keys = [ax.scatter([], [], s=36, color=colour) for colour in colours.values()]
        if len(set(groups)) > len(common):
            keys.append(ax.scatter([], [], s=36, color="0.6"))
            common.append("(others)")
        legend(ax, keys, common)
    ax.set(xticks=[], yticks=[], title=f"Map of the labels ({method})")
    short = shorten(names)
    ax.margins(x=min(0.08 + 0.008 * max(map(len, short)), 0.25), y=0.1)
    named = annotate(ax, points, short)
    if named < len(names):
        ax.set_title(f"Map of {len(names):,} labels, {named} named ({method})")
    return ax


def _embed(cosines: np.ndarray, names: list[str]) -> tuple[np.ndarray, str]:
    """Give each label a point, shape (m, 2), and name the method."""
    m = len(names)
    if equidistant(cosines):
        row, column = np.divmod(np.argsort(np.argsort(names)), int(np.ceil(np.sqrt(m / 3))))
        return np.column_stack([column, -row]).astype(float), "equidistant, so sorted by name"
    if m <= _MOST_FOR_PCA:
        centred = cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean()
        variances, directions = np.linalg.eigh(centred)
        # Rounding noise in a missing second dimension must not be blown up to fill the axes.
        return directions[:, :-3:-1] * np.sqrt(variances[:-3:-1].round(9).clip(0)), "PCA"
    from sklearn.manifold import TSNE

    tsne = TSNE(metric="precomputed", init="random", perplexity=min(30, m / 5), random_state=0)
    return tsne.fit_transform(np.sqrt(2 - 2 * cosines)), "t-SNE"
