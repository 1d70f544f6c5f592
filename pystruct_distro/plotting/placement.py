"""Placing names beside dots, clear of one another."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from .fonts import FONT_SIZE, printable
from .names import cut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 60
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
# Where a name may go, best first. Unless right beside its dot, it leaves room for a leader line.
_PLACES = [(3, (1, 0)), (3, (-1, 0)), *product((9, 18, 28, 42, 60), _DIRECTIONS)]


def legend(ax: Axes, keys: list[Any], names: list[str]) -> None:
    """Put a legend to the right of the axes."""
    names, style = printable([cut(name) for name in names])
    # The names go in afterwards, since legend() may drop those that start with "_".
    box = ax.legend(
        keys, ["?"] * len(keys), loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
        fontsize=FONT_SIZE, handletextpad=0.1,
    )  # fmt: skip
    for entry, name in zip(box.get_texts(), names, strict=True):
        entry.set(text=name, **style)


def annotate(ax: Axes, points: np.ndarray, names: list[str]) -> int:
    """Name as many of the points, shape (m, 2), as there is room for, and return how many."""
    from matplotlib.transforms import Bbox

    ax.figure.canvas.figure.draw_without_rendering()  # Settles the layout and the limits.
    names, style = printable(names)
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
