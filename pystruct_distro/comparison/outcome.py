"""What a comparison found, as JSON values and as a table."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.display import counted, table
from ..core.types import Array
from .statistics import CONFIDENCE, Difference, Quality, paired_difference, rare_labels

#: Each pair is a question, if both of its systems ran. The first is the one that matters most.
_QUESTIONS = (("learned", "one-hot"), ("frozen", "one-hot"), ("learned", "frozen"))
_METRICS = {"accuracy": "accuracy", "span_f1": "span F1", "micro_f1": "micro F1"}
_WIDTH = 100  # of the printed paragraphs


class Run(NamedTuple):
    """One fit: its ``C``, its quality on the test set, its score on dev, its time and its size."""

    C: float
    quality: Quality
    dev_score: float | None
    seconds: float
    weights: int
    rank: int | None


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Print it to see the table and the verdicts.

    Attributes
    ----------
    scores : dict
        What ``pystruct-distro compare --json`` prints.
    """

    scores: dict[str, Any]

    @classmethod
    def of(
        cls,
        systems: Mapping[str, Sequence[Run]],
        metric: str,
        counts: Array,
        left_out: Mapping[str, str],
        **facts: object,
    ) -> "Comparison":
        """Sum up each system's runs, one for each seed. The first system is the baseline."""
        baseline, *others = systems
        quality = systems[baseline][0].quality
        rare = rare_labels(counts)
        key = metric.lower().replace(" ", "_")
        pairs = dict.fromkeys([*_QUESTIONS, *((name, baseline) for name in others)])
        return cls(
            {
                **facts,
                "count": int(quality.accuracy.possible.sum()),
                "metric": key,
                "rare_labels": {
                    "labels": len(rare),
                    "most_seen": max(counts[rare].tolist(), default=None),
                    "count": quality.n_rare,
                },
                "systems": [_system(name, runs, key) for name, runs in systems.items()],
                "left_out": dict(left_out),
                "differences": [
                    _difference(systems, *pair) for pair in pairs if set(pair) <= set(systems)
                ],
            }
        )

    def __str__(self) -> str:
        scores = self.scores
        verdicts = [_verdict(entry, scores["metric"]) for entry in scores["differences"]]
        said = [textwrap.fill(line, _WIDTH) for line in (*verdicts, "", " ".join(_notes(scores)))]
        return "\n".join([*_table(scores), "", *said])


def mean_and_deviation(shares: Sequence[float]) -> str:
    """Format the mean and the sample standard deviation, in percent."""
    deviation = f" ± {100 * np.std(shares, ddof=1):.2f}" if len(shares) > 1 else ""
    return f"{100 * np.mean(shares):.2f}{deviation}"


def interval(difference: Difference) -> str:
    """Format a difference and its interval, in points."""
    mean, low, high = (f"{round(100 * share, 2) + 0.0:+.2f}" for share in difference)
    return f"{mean} ({low} to {high})"


def _system(name: str, runs: Sequence[Run], metric: str) -> dict[str, Any]:
    qualities = [run.quality for run in runs]
    shares = {
        "accuracy": [each.accuracy.value for each in qualities],
        "rare_accuracy": [each.rare_hits / each.n_rare for each in qualities if each.n_rare],
        metric: [each.headline.value for each in qualities],
    }
    return {
        "name": name,
        "C": runs[0].C,
        **{key: _summary(values) for key, values in shares.items()},
        "seconds": float(np.median([run.seconds for run in runs])),
        "weights": runs[0].weights,
        "rank": runs[0].rank,
    }


def _summary(values: list[float]) -> dict[str, Any] | None:
    if not values:
        return None
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "std": deviation, "runs": values}


def _difference(systems: Mapping[str, Sequence[Run]], first: str, second: str) -> dict[str, Any]:
    ours = [run.quality.headline for run in systems[first]]
    theirs = [run.quality.headline for run in systems[second]]
    gap = paired_difference(ours, theirs)
    return {"system": first, "against": second, **gap._asdict(), "noise": gap.is_noise}


def _interval_of(entry: Mapping[str, Any]) -> Difference:
    return Difference(entry["mean"], entry["low"], entry["high"])


def _table(scores: dict[str, Any]) -> list[str]:
    metric = scores["metric"]
    baseline = scores["systems"][0]["name"]
    keys = list(dict.fromkeys([metric, "accuracy"]))
    gaps = {
        entry["system"]: interval(_interval_of(entry))
        for entry in scores["differences"]
        if entry["against"] == baseline
    }
    titles = [_METRICS[key][0].upper() + _METRICS[key][1:] for key in keys]
    rows = [["", "C", *titles, "Rare labels", f"Against {baseline}", "Fit (s)", "Weights"]]
    for system in scores["systems"]:
        rare = system["rare_accuracy"]
        rows.append(
            [
                system["name"],
                f"{system['C']:.3g}",
                *(mean_and_deviation(system[key]["runs"]) for key in keys),
                f"{100 * rare['mean']:.1f}" if rare else "-",
                gaps.get(system["name"], ""),
                f"{system['seconds']:.1f}",
                f"{system['weights']:,}",
            ]
        )
    return table(rows, "<<" + "<" * len(keys) + "><>>")


def _verdict(entry: Mapping[str, Any], metric: str) -> str:
    pair = f"{entry['system']} against {entry['against']}"
    pair = pair[0].upper() + pair[1:]
    if entry["noise"]:
        return f"{pair}: the difference is noise, {interval(_interval_of(entry))}."
    way = "better" if entry["mean"] > 0 else "worse"
    points = abs(100 * entry["mean"])
    return f"{pair}: {way} by {points:.2f} points of {_METRICS[metric]}, more than chance explains."


def _notes(scores: dict[str, Any]) -> list[str]:
    unit = scores["unit"]
    rare = scores["rare_labels"]
    n_seeds = len(scores["seeds"])
    seeds = f"the mean ± standard deviation of {n_seeds} seeds"
    if n_seeds == 1:
        seeds = "from one seed, so the intervals leave out the luck of the seed"
    notes = [
        f"Scores are percentages on {counted(scores['count'], f'test {unit}')}, {seeds}.",
        f"Differences are in points, with paired {CONFIDENCE:.0%} intervals.",
        f"The label vectors start from {scores['start']}.",
        f"The {scores['default']} system is the one that training gives by default.",
        "C was chosen on dev." if scores["tuned"] else "C was not tuned.",
    ]
    rows = {row["name"]: row | {"name": ""} for row in scores["systems"]}
    if rows.get("frozen") == rows["learned"]:
        notes.insert(3, "They take no rounds from there, so frozen and learned are the same fits.")
    if rare["count"]:
        notes.append(
            f"Rare labels are the {rare['labels']:,} that training has at most "
            f"{counted(rare['most_seen'], 'time')}; test has them {counted(rare['count'], 'time')}."
        )
    return notes + [f"{name} is left out: {why}." for name, why in scores["left_out"].items()]
