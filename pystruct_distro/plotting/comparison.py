"""The picture of a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .canvas import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..comparison.outcome import Comparison

_TITLES = {"accuracy": "Accuracy", "span_f1": "Span F1", "micro_f1": "Micro F1"}


def plot_comparison(comparison: Comparison) -> Figure:
    """Draw each system's scores, seed by seed, and the differences with their intervals.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returned.

    Returns
    -------
    matplotlib.figure.Figure
    """
    scores = comparison.scores
    titles = {scores["metric"]: _TITLES[scores["metric"]]}
    if scores["rare_labels"]["count"]:
        titles["rare_accuracy"] = "Accuracy on rare labels"
    figure = new_figure(3.2 * len(titles) + 4.8, 3)
    *panels, last = figure.subplots(1, len(titles) + 1)
    for ax, (key, title) in zip(panels, titles.items(), strict=True):
        for row, system in enumerate(scores["systems"]):
            runs = 100 * np.array(system[key]["runs"])
            ax.plot(runs, np.full(len(runs), row), "o", color="C0", alpha=0.5)
            ax.plot(runs.mean(), row, "|", color="black", markersize=16)
        _name_rows(ax, [system["name"] for system in scores["systems"]])
        ax.set(title=title, xlabel="percent: each seed, and the mean")
    _draw_differences(last, scores["differences"])
    last.set(title=f"{_TITLES[scores['metric']]} gained", xlabel="points, with 95% interval")
    return figure


def _draw_differences(ax: Axes, differences: list[dict[str, Any]]) -> None:
    ax.axvline(0, color="black", linewidth=0.8)
    for row, entry in enumerate(differences):
        colour = "0.5" if entry["noise"] else "C0"
        ax.plot([100 * entry["low"], 100 * entry["high"]], [row, row], color=colour)
        ax.plot(100 * entry["mean"], row, "o", color=colour)
    names = [f"{e['system']} over {e['against']}" + "\n(noise)" * e["noise"] for e in differences]
    _name_rows(ax, names)


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=4)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.margins(x=0.1)
    ax.grid(axis="x", alpha=0.25)
