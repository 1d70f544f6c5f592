"""Pictures of the label vectors: a map, a heat map of cosines, and what learning moved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.display import counted
from .canvas import FONT_SIZE, Shown, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The map.
_MOST_FOR_PCA = 60  # Beyond this, two principal components are one blur.
_MOST_NAMED = 40  # In a map of more labels than that.
# The heat map.
_SMALLEST_FONT = 6  # In points.
_LINE_SPACING = 1.2  # In heights of the font.
# The pairs that moved.
_COMMONEST = 40  # Rare labels move little, and what moves them is mostly chance.
_EACH_WAY = 12  # So many that came closer are shown, and so many that moved apart.
_LEAST = 0.005  # A smaller change of a cosine has no arrow to see.
_CLOSER, _APART = "#b2182b", "#2166ac"  # The ends of the heat maps' scale.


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
        step = m // _MOST_NAMED if counts is None else 1
        chosen = chosen[::step][:_MOST_NAMED]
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

    dark, light = range(0, 20, 2), range(1, 20, 2)
    greys = 14, 15  # Kept for the labels of no common group.
    palette = [colormaps["tab20"](i) for i in (*dark, *light) if i not in greys]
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
    """Name as many points, shape (n, 2), as fit between the dots; say how many."""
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
        ranks = np.argsort(np.argsort(names))
        n_columns = int(np.ceil(np.sqrt(m / 3)))
        row, column = np.divmod(ranks, n_columns)
        return np.column_stack([column, -row]).astype(float), "equidistant, so sorted by name"
    if m <= _MOST_FOR_PCA:
        centred = cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean()
        variances, directions = np.linalg.eigh(centred)
        # Rounding noise in a missing second dimension must not be blown up to fill the axes.
        spreads = np.sqrt(variances.round(9).clip(0))
        return (directions * spreads)[:, ::-1][:, :2], "PCA"
    from sklearn.manifold import TSNE

    tsne = TSNE(metric="precomputed", init="random", perplexity=min(30, m / 5), random_state=0)
    return tsne.fit_transform(np.sqrt(2 - 2 * cosines)), "t-SNE"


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
    title, scale = f"Similarity of {counted(m, 'label')}", "cosine"
    if initial is not None:
        values = values - shown.cosines_of(initial, "initial")
        limit = max(float(np.quantile(np.abs(values), 0.999)), 0.01)
        title, scale = "Change in similarity since the start", "change of the cosine"
    ax = ax or new_figure(9, 7).add_subplot()
    height = min(ax.bbox.size) * 72 / ax.figure.dpi / _LINE_SPACING  # In points.
    all_fit = height / m >= _SMALLEST_FONT
    font_size = min(height / m, FONT_SIZE) if all_fit else FONT_SIZE
    lines = m if all_fit else max(2, int(height / font_size))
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
        columns = [str(number) for number in range(1, len(rows) + 1)]
        rotation = 0
        rows = [f"{row}  {number:\u2007>2}" for row, number in zip(rows, columns, strict=True)]
    ax.set_yticks(list(ticks), rows, fontsize=font_size, **style)
    ax.set_xticks(list(ticks), columns, fontsize=font_size, rotation=rotation, **style)
    ax.figure.canvas.figure.draw_without_rendering()  # Fixes how wide the names leave it.
    gap = 0 if rotation else font_size * ax.figure.dpi / 72 / 3  # A third of a letter, in pixels.
    edge = -np.inf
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


def plot_movement(
    A: ArrayLike,
    initial: ArrayLike,
    labels: Iterable[Hashable],
    ax: Axes | None = None,
    *,
    counts: ArrayLike | None = None,
) -> Axes:
    """Draw the pairs of labels that learning pulled together or pushed apart the most.

    Each arrow runs from a pair's cosine at the start to its cosine now.

    Parameters
    ----------
    A, initial : array-like, shape (d, m)
        An estimator's ``label_vectors_`` and ``initial_label_vectors_``; at most 5,000 labels.
    labels : sequence of m labels
    ax : matplotlib.axes.Axes, optional
    counts : array-like, shape (m,), optional
        An estimator's ``label_counts_``. Pairs are then chosen among the 40 commonest labels.

    Returns
    -------
    matplotlib.axes.Axes
    """
    shown = Shown(A, labels, counts)
    before = shown.cosines_of(initial, "initial")
    chosen = shown.commonest if counts is None else shown.commonest[:_COMMONEST]
    first, second = chosen[np.array(np.triu_indices(len(chosen), 1))]
    start, end = before[first, second], shown.cosines[first, second]
    ranking = np.argsort(start - end, kind="stable")
    changes = (end - start)[ranking]
    closer, apart = ranking[changes > _LEAST], ranking[changes < -_LEAST]
    pairs = np.concatenate([closer[:_EACH_WAY], apart[-_EACH_WAY:]])

    ax = ax or new_figure(9, 6).add_subplot()
    among = f", of the {len(chosen)} commonest labels" if len(chosen) < len(shown.names) else ""
    ax.set_title(f"Pairs that moved most{among}")
    if not len(pairs):
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "the vectors did not move", ha="center", transform=ax.transAxes)
        return ax
    rows = np.arange(len(pairs))
    start = start[pairs]
    end = end[pairs]
    for sign, colour, tip, name in (
        (1, _CLOSER, ">", "closer"),
        (-1, _APART, "<", "further apart"),
    ):
        moved = sign * (end - start) > 0
        ax.hlines(rows[moved], start[moved], end[moved], color=colour)
        ax.plot(end[moved], rows[moved], tip, color=colour, markersize=6, label=f"learned: {name}")
    ax.plot(start, rows, "o", color="0.3", markersize=4, label="at the start")
    short = [shown.short(name) for name in shown.names]
    names, style = literal([f"{short[first[k]]}  and  {short[second[k]]}" for k in pairs])
    ax.set_yticks(rows, names, fontsize=FONT_SIZE, **style)
    ax.set(xlabel="cosine", ylim=(len(rows) - 0.3, -0.7))
    ax.grid(alpha=0.25)
    ax.legend(fontsize=FONT_SIZE)
    return ax
