"""The package's protocol of comparison, with each fit's memory measured and a table in Markdown."""

from collections.abc import Sequence
from typing import Any

from harness import isolated, note, table

from pystruct_distro.comparison.marks import Marker
from pystruct_distro.comparison.outcome import interval
from pystruct_distro.comparison.protocol import (
    Experiment,
    Result,
    Run,
    Settings,
    System,
    Task,
    grid,
    spread,
)
from pystruct_distro.evaluation.targets import Targets

__all__ = ["Isolated", "System", "accuracy", "choose", "compare", "grid"]


class Isolated(Experiment):
    """Fits in a process of its own, and records the rise in its peak memory."""

    def fit_and_mark(self, *job: Any) -> Run:
        run, _, rise = isolated(lambda: Experiment.fit_and_mark(self, *job))
        return run._replace(megabytes=rise)


def accuracy(true: Any, predicted: Any) -> float:
    """Return the percentage of right labels, of samples or of tokens."""
    gold = Targets.of(true, "true")
    return 100 * Marker(gold, gold)(predicted).accuracy.value


def choose(system: System, task: Task) -> Settings:
    """Return the settings that do best on dev."""
    return Isolated(task, [0], note).choose(system)[0]


def compare(
    title: str, systems: Sequence[System], task: Task, seeds: int, by_label: bool = False
) -> list[Result]:
    """Print one row per system. "Gain" is over the first, with its paired 95% interval."""
    experiment, results, rows = Isolated(task, range(seeds), note), [], []
    for system in systems:
        results.append(result := experiment.result(system))
        marks, ranks = result.marks, sorted({run.rank for run in result.runs if run.rank})
        chosen = (f"{k.replace('nuclear_', '')}={v}" for k, v in result.settings.items())
        row = {
            "System": system.name,
            "Chosen on dev": ", ".join(chosen),
            **({"F1": spread([m.f1.value for m in marks])} if marks[0].f1 else {}),
            "Accuracy": spread([m.accuracy.value for m in marks]),
            **({"By label": spread([m.by_label for m in marks])} if by_label else {}),
            "Gain": interval(result.minus(results[0])) if results[1:] else "",
            "Rank": "-".join(map(str, sorted({*ranks[:1], *ranks[-1:]}))),
            "Fit (s)": f"{result.seconds:.1f}",
            "Memory (MB)": f"{max(run.megabytes for run in result.runs):.0f}",
            "Weights": f"{result.runs[0].weights:,}",
        }
        rows.append(list(row.values()))
        note(" | ".join(rows[-1]))
    table(title, list(row), rows)
    return results
