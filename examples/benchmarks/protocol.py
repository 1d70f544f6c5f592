"""One protocol for every system: choose settings on dev, then report test over several seeds."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from corpora import Split, Task
from harness import isolated, note, table, timed
from systems import count_weights

Settings = dict[str, Any]


class System(NamedTuple):
    """``make(random_state=, **settings)`` gives an estimator.

    Each stage lists alternatives, tried on top of the best settings of the stages before.
    """

    name: str
    make: Callable[..., Any]
    stages: Sequence[Sequence[Settings]]
    seeded: bool = True


class Run(NamedTuple):
    accuracy: float
    by_label: float
    seconds: float
    weights: int
    rank: int | None
    megabytes: float = 0.0


def grid(name: str, *values: Any) -> list[Settings]:
    return [{name: value} for value in values]


def _flat(labels: Any) -> np.ndarray:
    return np.array(list(chain(*labels)) if np.ndim(labels[0]) else labels)


def accuracy(true: Any, predicted: Any) -> float:
    """Return the percentage of right labels, of samples or of tokens."""
    return float(100 * np.mean(_flat(true) == _flat(predicted)))


def run(estimator: Any, train: Split, test: Split) -> Run:
    """Fit in a process of its own, and score."""

    def fit_and_score() -> Run:
        _, seconds = timed(lambda: estimator.fit(*train))
        true, predicted = _flat(test.y), _flat(estimator.predict(test.X))
        _, label = np.unique(true, return_inverse=True)
        by_label = 100 * np.mean(np.bincount(label, true == predicted) / np.bincount(label))
        rank = getattr(estimator, "rank_", None)
        return Run(accuracy(true, predicted), by_label, seconds, count_weights(estimator), rank)

    result, _, rise = isolated(fit_and_score)
    return result._replace(megabytes=rise)


def choose(system: System, task: Task) -> Settings:
    """Return the settings that are most accurate on dev. The test set plays no part."""
    best: Settings = {}
    best_score = -1.0
    for stage in system.stages:
        base = best
        for alternative in stage:
            settings = {**base, **alternative}
            if len(system.stages) == len(stage) == 1:
                return settings
            trial = run(system.make(random_state=0, **settings), task.tune, task.dev)
            note(f"{system.name} {settings}: dev {trial.accuracy:.2f}, rank {trial.rank}")
            if trial.accuracy > best_score:
                best, best_score = settings, trial.accuracy
    return best


def measure(system: System, settings: Settings, task: Task, seeds: int) -> list[Run]:
    seeded = system.seeded and settings.get("algorithm") != "lbfgs"  # which ignores the order
    made = (system.make(random_state=s, **settings) for s in range(seeds if seeded else 1))
    return [run(estimator, task.train, task.test) for estimator in made]


def spread(values: Sequence[float]) -> str:
    """Format the mean and the sample standard deviation."""
    return f"{np.mean(values):.2f}" + (f" ± {np.std(values, ddof=1):.2f}" if values[1:] else "")


def compare(
    title: str, systems: Sequence[System], task: Task, seeds: int, by_label: bool = False
) -> None:
    """Print one row per system."""
    rows = []
    for system in systems:
        settings = choose(system, task)
        runs = measure(system, settings, task, seeds)
        ranks = sorted({r.rank for r in runs if r.rank})
        rows.append(
            [
                system.name,
                ", ".join(f"{k.replace('nuclear_', '')}={v}" for k, v in settings.items()),
                spread([r.accuracy for r in runs]),
                *([spread([r.by_label for r in runs])] if by_label else []),
                "-".join(map(str, sorted({*ranks[:1], *ranks[-1:]}))),
                f"{np.median([r.seconds for r in runs]):.1f}",
                f"{max(r.megabytes for r in runs):.0f}",
                f"{runs[0].weights:,}",
            ]
        )
        note(" | ".join(rows[-1]))
    header = ["System", "Chosen on dev", "Accuracy", *(["By label"] if by_label else [])]
    table(title, [*header, "Rank", "Fit (s)", "Memory (MB)", "Weights"], rows)
