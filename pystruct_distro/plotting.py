"""Pictures of label vectors and of training. They need matplotlib, the extra ``plot``.

Without ``ax``, each function makes a figure that pyplot does not know of: save it with
``ax.figure.savefig(path)``. For a window, pass axes from ``pyplot.subplots``.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pystruct_distro.core.spans import is_bio

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LABELS = 5000  # Both pictures of labels hold an m x m table.
_MOST_FOR_PCA = 60  # Beyond this, two principal components are one blur.
_FONT_SIZE = 8  # In points.
_SMALLEST_FONT = 6
_LONGEST = 36
_MOST_NAMED = 60
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
# Where a name may go, best first. Unless right beside its dot, it leaves room for a leader line.
_PLACES = [(3, (1, 0)), (3, (-1, 0)), *product((9, 18, 28, 42, 60), _DIRECTIONS)]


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
    cosines, names = _cosines(A, labels)
    ax = ax or _figure(9, 7).add_subplot()
    m = len(names)
    room = min(ax.bbox.size) * 72 / ax.figure.dpi / 1.2  # In points, less the line spacing.
    font_size = min(room / m, _FONT_SIZE) if room / m >= _SMALLEST_FONT else _FONT_SIZE
    lines = m if room / m >= _SMALLEST_FONT else max(2, int(room / font_size))
    order, clusters = _cluster(cosines, names, largest=1 if m <= lines else 3 * m // lines)
    cosines, names = cosines[np.ix_(order, order)], [names[i] for i in order]
    # With a fixed aspect, the constrained layout can push long names off the page.
    image = ax.imshow(cosines, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)), label="cosine")
    ax.set_title(f"Similarity of {m:,} label{'s' * (m > 1)}")
    ax.grid(False)

    short = _shorten(names)
    ticks: dict[float, str] = {}
    for start, stop in sorted(clusters, key=lambda c: (c[0] - c[1], c[0])):
        middle = (start + stop - 1) / 2
        if all(abs(middle - taken) >= m / lines for taken in ticks):
            if stop - start == 1:
                ticks[middle] = short[start]
                continue
            typical = start + int(cosines[start:stop, start:stop].sum(axis=0).argmax())
            ticks[middle] = _summarise(names[start:stop], short[typical])
            edges = np.array([start, stop]) - 0.5
            ax.fill(edges[[0, 1, 1, 0]], edges[[0, 0, 1, 1]], fill=False, linewidth=0.6)
    places = sorted(ticks)
    rows, style = _printable([ticks[place] for place in places])
    style["fontsize"] = font_size
    columns = rows
    if max(map(len, rows)) > 12:  # Long names stand once; numbers tie the columns to them.
        columns = [str(number) for number in range(1, len(rows) + 1)]
        rows = [f"{row}  {number:\u2007>2}" for row, number in zip(rows, columns, strict=True)]
    ax.set_yticks(places, rows, **style)
    ax.set_xticks(places, columns, rotation=90 * (columns is rows or len(rows) > 25), **style)
    return ax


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
    cosines, names = _cosines(A, labels)
    ax = ax or _figure(9, 7).add_subplot()
    from matplotlib import colormaps

    points, method = _embed(cosines, names)
    size = float(np.clip(10_000 / len(names), 6, 36))
    palette = [colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7]
    groups = _first_attributes(names)
    common = [group for group, _ in Counter(groups).most_common(len(palette))]
    colours = dict(zip(common, palette, strict=False))
    fills = [colours.get(group, (0.6, 0.6, 0.6, 1)) for group in groups]
    ax.scatter(points[:, 0], points[:, 1], s=size, color=fills, lw=0)
    if len(common) > 1:
        keys = [ax.scatter([], [], s=36, color=colour) for colour in colours.values()]
        if len(set(groups)) > len(common):
            keys.append(ax.scatter([], [], s=36, color="0.6"))
            common.append("(others)")
        _legend(ax, keys, common)
    ax.set(xticks=[], yticks=[], title=f"Map of the labels ({method})")
    short = _shorten(names)
    ax.margins(x=min(0.08 + 0.008 * max(map(len, short)), 0.25), y=0.1)
    named = _annotate(ax, points, short)
    if named < len(names):
        ax.set_title(f"Map of {len(names):,} labels, {named} named ({method})")
    return ax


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
    values = np.linalg.svd(_check_vectors(A), compute_uv=False)
    ax = ax or _figure(6, 4).add_subplot()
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
    ax = ax or _figure(6, 4).add_subplot()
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
    figure = _figure(18, 10.5)
    # Subfigures, so that long names beside one picture take no room from another.
    panels = figure.subfigures(2, 2, height_ratios=(2, 1), squeeze=False)
    similarity, label_map, spectrum, training = (panel.add_subplot() for panel in panels.flat)
    plot_training_curve(objective, dev_scores, training)
    plot_similarity(A, labels, similarity)
    plot_singular_values(A, spectrum)
    plot_label_map(A, labels, label_map)  # Last, as it fits its text to the finished layout.
    return figure


def _figure(width: float, height: float) -> Figure:
    try:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            "plots need matplotlib, which the extra 'plot' installs: pip install matplotlib"
        ) from error
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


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


def _check_vectors(A: ArrayLike) -> np.ndarray:
    vectors = np.asarray(A, dtype=float)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"A must be a d x m matrix, got shape {vectors.shape}")
    bad = np.flatnonzero(~np.isfinite(vectors).all(axis=0) | ~vectors.any(axis=0))
    if len(bad):
        raise ValueError(f"column {bad[0]} of A is zero, or holds NaN or infinity")
    return vectors


def _cosines(A: ArrayLike, labels: Iterable[Hashable]) -> tuple[np.ndarray, list[str]]:
    vectors, names = _check_vectors(A), [str(label) for label in labels]
    if len(names) != vectors.shape[1]:
        raise ValueError(f"A has {vectors.shape[1]} columns but there are {len(names)} labels")
    if len(names) > _MOST_LABELS:
        raise ValueError(f"cannot draw {len(names):,} labels: choose at most {_MOST_LABELS:,}")
    vectors = vectors / np.linalg.norm(vectors, axis=0)
    return np.clip(vectors.T @ vectors, -1, 1), names


def _equidistant(cosines: np.ndarray) -> bool:
    """Tell whether there is no structure to find, as with one-hot vectors."""
    return len(cosines) < 2 or bool(np.ptp(cosines[~np.eye(len(cosines), dtype=bool)]) < 1e-6)


def _cluster(
    cosines: np.ndarray, names: list[str], largest: int
) -> tuple[list[int], list[tuple[int, int]]]:
    """Order the labels, and cut that order into clusters (start, stop) of at most `largest`."""
    from scipy.cluster.hierarchy import leaves_list, linkage, to_tree
    from scipy.spatial.distance import squareform

    m = len(names)
    if _equidistant(cosines):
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


def _embed(cosines: np.ndarray, names: list[str]) -> tuple[np.ndarray, str]:
    """Give each label a point, shape (m, 2), and name the method."""
    m = len(names)
    if _equidistant(cosines):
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


# Names in pictures: short enough, in a font that has them, and clear of one another.


def _shorten(names: list[str]) -> list[str]:
    """If names are long, make ``Case=Abs`` just ``Abs``, then cut out the middle."""
    if max(map(len, names)) <= _LONGEST:
        return names
    bare = [_without_keys(name) for name in names]
    uses = Counter(bare)
    return [_cut(b if uses[b] == 1 else name) for b, name in zip(bare, names, strict=True)]


def _summarise(names: list[str], typical: str) -> str:
    """Name a cluster by the attributes that most of it has, or else by a typical member."""
    counts = Counter(part for name in names for part in dict.fromkeys(name.split("|")))
    heads = {name.partition("|")[0] for name in names}
    shared = [part for part, count in counts.items() if count >= 0.8 * len(names)]
    if not shared:
        return f"{typical} and {len(names) - 1} more"
    summary = "|".join(sorted(shared, key=lambda part: part not in heads))
    if len(summary) > _LONGEST:
        summary = _cut(_without_keys(summary))
    return f"{summary} ({len(names)})"


def _first_attributes(names: list[str]) -> list[str]:
    """Give the groups: ``NOUN`` of ``NOUN|Case=Abs``, ``comp`` of ``comp.os``, and span types."""
    if is_bio(names):
        return [name.partition("-")[2] or name for name in names]
    for separator in "|.":
        groups = [name.partition(separator)[0] or name for name in names]
        if len(set(groups)) < len(set(names)):
            return groups
    return [""] * len(names)


def _printable(texts: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Give the texts, and the properties that draw them literally and with every glyph.

    A character that is invisible, or that no installed font has, is spelt as its escape.
    """
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties, fontManager

    characters = set("".join(texts))
    families = list(rcParams["font.family"])
    missing = {c for c in characters if c.isprintable()}
    missing -= _glyphs(fontManager.findfont(FontProperties()), missing)
    upright = {f.name for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)}
    for family in sorted(upright):
        if not missing:
            break
        # Last Resort claims every character, and TeX's fonts put symbols in letters' places.
        if not re.match(r"\.?Last ?Resort|cm\w+10$", family):
            found = _glyphs(fontManager.findfont(FontProperties(family=[family])), missing)
            families += [family] * bool(found)
            missing -= found
    escapes = {ord(c): ascii(c)[1:-1] for c in characters if c in missing or not c.isprintable()}
    style = {"fontfamily": families, "fontsize": _FONT_SIZE, "parse_math": False, "usetex": False}
    return [text.translate(escapes) for text in texts], style


def _legend(ax: Axes, keys: list[Any], names: list[str]) -> None:
    """Put a legend to the right of the axes."""
    names, style = _printable([_cut(name) for name in names])
    # The names go in afterwards, since legend() may drop those that start with "_".
    box = ax.legend(
        keys, ["?"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
        fontsize=_FONT_SIZE, handletextpad=0.1,
    )  # fmt: skip
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set(text=name, **style)


def _annotate(ax: Axes, points: np.ndarray, names: list[str]) -> int:
    """Name as many of the points, shape (m, 2), as there is room for, and return how many."""
    from matplotlib.transforms import Bbox

    ax.figure.canvas.figure.draw_without_rendering()  # Settles the layout and the limits.
    names, style = _printable(names)
    dots = ax.transData.transform(points) * 72 / ax.figure.dpi  # All lengths are in points.
    frame = Bbox(ax.bbox.get_points() * 72 / ax.figure.dpi).padded(-2)
    crowded = len(names) > _MOST_NAMED
    taken: list[Bbox] = []
    obstacles = dots  # And, as they are drawn, points along the leader lines.
    # In a crowd, name a sample from all over. Otherwise name all, the most hemmed in first.
    order = _spread(dots, 2 * _MOST_NAMED // 3) if crowded else _spread(dots, len(names))[::-1]
    for i in order:
        note = ax.annotate(names[i], points[i], (0, 0), textcoords="offset points", **style)
        note.set(ha="center", va="center", in_layout=False)
        half = np.multiply(note.get_window_extent().size, 36 / ax.figure.dpi) + 1.5
        for gap, direction in _PLACES:
            offset = np.multiply(direction, half + gap)
            box = Bbox([dots[i] + offset - half, dots[i] + offset + half])
            inside = frame.contains(*box.min) and frame.contains(*box.max)
            covers = (np.abs(obstacles - dots[i] - offset) < half + 2).all(axis=1).any()
            if not inside or covers or box.count_overlaps(taken):
                continue
            leader = dots[i] + np.outer(np.arange(3, gap + 1, 3), direction)
            if not any(other.count_contains(leader) for other in taken):
                taken.append(box)
                obstacles = np.vstack([obstacles, leader])
                if crowded:
                    ax.plot(*points[i], "ko", markersize=4.5, mfc="none", mew=0.6)
                note.xyann = (offset[0], offset[1])
                if crowded or gap > 3:
                    ax.annotate(
                        "", points[i], tuple(np.multiply(direction, gap + 1)),
                        arrowprops={"arrowstyle": "-", "lw": 0.5, "color": "0.5", "shrinkA": 0},
                        textcoords="offset points", in_layout=False, zorder=2,
                    )  # fmt: skip
                break
        else:
            note.remove()
    return len(taken)


def _spread(dots: np.ndarray, count: int) -> list[int]:
    """Choose points, each as far as can be from those before it."""
    chosen = []
    distances = np.full(len(dots), np.inf)
    for _ in range(count):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(dots - dots[chosen[-1]], axis=1))
        distances[chosen[-1]] = -1
    return chosen


def _glyphs(path: str, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):  # Listed in matplotlib's cache, but gone or unreadable.
        return set()
    return {c for c in characters if font.get_char_index(ord(c))}


def _without_keys(name: str) -> str:
    return re.sub(r"(?<![^|])[^|=]+=", "", name)


def _cut(name: str) -> str:
    keep = _LONGEST // 2
    return name if len(name) <= _LONGEST else f"{name[: keep - 1]}…{name[-keep:]}"
