"""What learning did to the label vectors, which a picture of the result alone hardly shows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .canvas import FONT_SIZE, literal, new_figure
from .labels import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COMMONEST = 40  # Rare labels move little, and what moves them is mostly chance.
_EACH_WAY = 12
_LEAST = 0.005  # A smaller change of a cosine has no arrow to see.
_CLOSER, _APART = "#b2182b", "#2166ac"  # The ends of the heat maps' scale.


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
    closer, apart = (ranking[sign * (end - start)[ranking] > _LEAST] for sign in (1, -1))
    pairs = np.concatenate([closer[:_EACH_WAY], apart[-_EACH_WAY:]])

    ax = ax or new_figure(9, 6).add_subplot()
    among = f", of the {len(chosen)} commonest labels" if len(chosen) < len(shown.names) else ""
    ax.set_title(f"Pairs that moved most{among}")
    if not len(pairs):
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "the vectors did not move", ha="center", transform=ax.transAxes)
        return ax
    rows, start, end = np.arange(len(pairs)), start[pairs], end[pairs]
    for sign, colour, tip, name in (
        (1, _CLOSER, ">", "closer"),
        (-1, _APART, "<", "further apart"),
    ):
        own = sign * (end - start) > 0
        ax.hlines(rows[own], start[own], end[own], color=colour)
        ax.plot(end[own], rows[own], tip, color=colour, markersize=6, label=f"learned: {name}")
    ax.plot(start, rows, "o", color="0.3", markersize=4, label="at the start")
    short = [shown.short(name) for name in shown.names]
    names, style = literal([f"{short[first[k]]}  and  {short[second[k]]}" for k in pairs])
    ax.set_yticks(rows, names, fontsize=FONT_SIZE, **style)
    ax.set(xlabel="cosine", ylim=(len(rows) - 0.3, -0.7))
    ax.grid(alpha=0.25)
    ax.legend(fontsize=FONT_SIZE)
    return ax
