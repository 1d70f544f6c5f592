"""Two pictures on eu-morph: accuracy against rank, and against the size of the training set.

Each line has the C that dev chose for it in basque.py. The pictures are written to the current
folder, as accuracy-by-rank.png and accuracy-by-size.png.
"""

import harness  # isort: skip

from collections.abc import Sequence

import corpora
import numpy as np
from matplotlib.figure import Figure
from protocol import Isolated, System
from systems import tagger, warm_up

RANKS = (10, 20, 40, 60, 85)
SIZES = (100, 300, 1000, 3000, 5396)
C = {"from attributes": 0.2, "from random": 0.1, "one-hot": 0.2}
COLOURS = {"from attributes": "#0072b2", "from random": "#e69f00", "one-hot": "#555555"}


def scores(name: str, task: corpora.Task, seeds: int, **settings: object) -> list[float]:
    system = System(name, tagger(C=C[name], **settings))
    result = Isolated(task, range(seeds), harness.note).result(system)
    return [100 * marks.accuracy.value for marks in result.marks]


def draw(name: str, axis: str, ticks: Sequence[int], lines: dict[str, list[list[float]]]) -> None:
    """Print the means, and plot them with a band from the worst seed to the best."""
    rows = [[label, *(f"{np.mean(s):.2f}" for s in line)] for label, line in lines.items()]
    harness.table(f"accuracy by {name}", [axis, *map(str, ticks)], rows)
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    ax = figure.subplots()
    for label, line in lines.items():
        values, colour = np.array(line), COLOURS[label]
        flat = name == "rank" and label == "one-hot"
        ax.plot(ticks, values.mean(axis=1), "--" if flat else "o-", color=colour, label=label)
        ax.fill_between(ticks, values.min(axis=1), values.max(axis=1), color=colour, alpha=0.2)
    ax.set_xscale("log" if name == "size" else "linear")
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.set(xlabel=axis, ylabel="Test accuracy (%)", title="Basque UPOS+FEATS, 845 tags")
    ax.grid(alpha=0.3)
    ax.legend(loc="lower right")
    figure.savefig(f"accuracy-by-{name}.png", dpi=110)


if __name__ == "__main__":
    options = harness.arguments(__doc__, ["rank", "size"])
    warm_up()
    if "rank" in options.parts:
        task = corpora.treebank("eu-morph", options.data)
        lines = {
            label: [scores(label, task, options.seeds, label_vectors=start, rank=d) for d in RANKS]
            for label, start in (("from attributes", "attributes"), ("from random", "random"))
        }
        one_hot = scores("one-hot", task, options.seeds, label_vectors="one-hot")
        draw("rank", "Rank", RANKS, {**lines, "one-hot": [one_hot] * len(RANKS)})
    if "size" in options.parts:
        tasks = [corpora.treebank("eu-morph", options.data, n) for n in SIZES]
        lines = {
            label: [scores(label, task, options.seeds, label_vectors=start) for task in tasks]
            for label, start in (("from attributes", "attributes"), ("one-hot", "one-hot"))
        }
        draw("size", "Training sentences", SIZES, lines)
