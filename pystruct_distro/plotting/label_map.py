"""The map of the labels in a plane."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .canvas import FONT_SIZE, literal, new_figure
from .labels import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FOR_PCA = 60  # Beyond this, two principal components are one blur.
_MOST_NAMED = 40  # In a map of more labels than that.


def plot_label_map(
    A: ArrayLike,
    labels: Iterable[Hashable],
    ax: Axes | None = None,
    *,
    counts: ArrayLike | None = None,
) -> Axes:
    """Draw the labels in a plane, similar ones together, coloured by their first attribute.

    Up to 60 labels are projected on two principal components, and more are placed by t-SNE.
    As many are named as fit without overlapping.

    Parameters
    ----------
    A : array-like, shape (d, m)
        The label vectors, as columns; at most 5,000.
    labels : sequence of m labels
    ax : matplotlib.axes.Axes, optional
    counts : array-like, shape (m,), optional
        An estimator's ``label_counts_``. Commoner labels then get larger dots, and are named first.

    Returns
    -------
    matplotlib.axes.Axes
    """
    shown = Shown(A, labels, counts)
    ax = ax or new_figure(9, 7).add_subplot()
    m = len(shown.names)
    points, method = _embed(shown)
    sizes = np.full(m, np.clip(10_000 / m, 6, 36))
    if counts is not None:
        sizes *= 0.3 + 2.2 * np.sqrt(shown.counts / max(shown.counts.max(), 1))
    _scatter(ax, points, sizes, shown)
    ax.set(xticks=[], yticks=[], title=f"Map of the labels ({method})")
    chosen = shown.commonest
    if m > _MOST_FOR_PCA:  # Without counts, labels from all over the list.
        chosen = chosen[:: m // _MOST_NAMED if counts is None else 1][:_MOST_NAMED]
    names = [shown.short(shown.names[i]) for i in chosen]
    ax.margins(x=min(0.08 + 0.008 * max(map(len, names)), 0.25), y=0.1)
    named = _annotate(ax, points[chosen], names, points)
    if named < m:
        which = "" if counts is None else " of the commonest"
        ax.set_title(f"Map of {m:,} labels, {named}{which} named ({method})")
    return ax


def _scatter(ax: Axes, points: np.ndarray, sizes: np.ndarray, shown: Shown) -> None:
    """Draw the dots, with a colour and a line of the legend for each of the commonest groups."""
    from matplotlib import colormaps

    palette = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7]
    groups = shown.groups()
    totals: dict[str, float] = defaultdict(float)
    for group, count in zip(groups, shown.counts, strict=True):
        totals[group] += count
    common = sorted(totals, key=lambda group: -totals[group])[: len(palette)]
    colours = dict(zip(common, palette, strict=False))
    fills = [colours.get(group, (0.6, 0.6, 0.6, 1)) for group in groups]
    ax.scatter(points[:, 0], points[:, 1], s=sizes, color=fills, lw=0)
    if len(common) > 1:
        keys = [ax.scatter([], [], s=36, color=colour) for colour in colours.values()]
        if len(totals) > len(common):
            keys.append(ax.scatter([], [], s=36, color="0.6"))
            common.append("(others)")
        _legend(ax, keys, list(map(shown.short, common)))


def _legend(ax: Axes, keys: list[Any], names: list[str]) -> None:
    names, style = literal(names)
    # The names go in afterwards, since legend() may drop those that start with "_".
    box = ax.legend(
        keys, ["?"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
        fontsize=FONT_SIZE, handletextpad=0.1,
    )  # fmt: skip
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set(text=name, **style)


def _annotate(ax: Axes, points: np.ndarray, names: list[str], dots: np.ndarray) -> int:
    """Name as many points, shape (n, 2), as there is room for between the dots; say how many."""
    names, style = literal(names)
    try:
        from textalloc import allocate
    except ImportError:  # matplotlib alone still draws the map, though names may then overlap
        for name, (x, y) in zip(names, points, strict=True):
            ax.text(x, y, name, size=FONT_SIZE, **style)
        return len(names)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # Or the leader lines would move them.
    texts = allocate(
        _InWholeFigure(ax), points[:, 0], points[:, 1], names,
        x_scatter=dots[:, 0], y_scatter=dots[:, 1],
        textsize=FONT_SIZE, margin=0.004, min_distance=0.01, max_distance=0.25, nbr_candidates=400,
        draw_all=False, linecolor="0.4", linewidth=0.5, plot_kwargs={"zorder": 2},
        avoid_label_lines_overlap=True, in_layout=False, va="bottom", **style,
    )[2]  # fmt: skip
    return sum(text is not None for text in texts)


class _InWholeFigure:
    """Axes for textalloc, which cannot measure a subfigure."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax

    def get_figure(self) -> Any:
        return self.ax.figure.canvas.figure

    def __getattr__(self, name: str) -> Any:
        return getattr(self.ax, name)


def _embed(shown: Shown) -> tuple[np.ndarray, str]:
    """Give each label a point, shape (m, 2), and name the method."""
    cosines, names, m = shown.cosines, shown.names, len(shown.names)
    if shown.equidistant:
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
