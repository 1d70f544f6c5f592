"""The breakdowns that make up a report: by label, by type of span, by attribute."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ..labels.attributes import attributes_by_key
from ..labels.names import Labels
from ..labels.tree import Tree
from .match import Match, SpanMatch

#: Part of a report, as JSON values.
Figures = dict[str, Any]

_BANDS = ((0, 0), (1, 9), (10, 99), (100, 999), (1000, None))
_N_CONFUSIONS = 10
_MEASURES = ("precision", "recall", "f1")


def share(right: Iterable[bool]) -> Figures:
    """Give the ``count`` of some decisions, and their ``accuracy`` if there are any."""
    tally = Counter(right)
    return _share(tally[True], tally.total())


def label_scores(match: Match, training_counts: Mapping[Hashable, int] | None) -> Figures:
    """Score each label, and bands of labels by how often training had them."""
    labels = match.gold.labels.values
    expected, found, hits = (
        Counter({labels[j]: int(counts[j]) for j in np.flatnonzero(counts)})
        for counts in match.by_label()
    )
    rows, averages = _precision_and_recall("label", expected, found, hits)
    bands = None if training_counts is None else _bands(expected, hits, training_counts)
    return {"by_label_frequency": bands, "by_label": rows, "label_averages": averages}


def level_scores(match: Match, parents: Mapping[Hashable, Hashable]) -> list[Figures]:
    """Score each level of a tree from the top, with each label's ancestor there in its place.

    A label that is not as deep stands for itself. With one label a sample, F1 is the accuracy.
    """
    labels, complete = match.gold.labels.values, match.gold.complete
    tree, levels = Tree.of(Labels(labels, parents=parents)), []
    if tree is None:
        return []
    for depth in range(tree.depths.max() + 1):
        ancestors = tree.at_depth(depth)[: len(labels)]
        expected, found = (
            np.unique(
                (side.owners * len(tree.nodes) + ancestors[side.numbers])[complete[side.owners]]
            )
            for side in (match.gold, match.predicted)
        )
        measures = _measures(len(np.intersect1d(expected, found)), len(expected), len(found))
        levels.append({"level": depth + 1, "labels": len(np.unique(ancestors)), **measures})
    return levels


def span_scores(match: SpanMatch) -> Figures:
    """Score each type of span."""
    rows, averages = _precision_and_recall("type", *match.by_type())
    return {"span_f1": match.f1().value, "by_type": rows, "type_averages": averages}


def attribute_scores(pairs: Mapping[tuple[Any, Any], int], sep: str) -> list[Figures]:
    """Score each attribute, given how often each pair of gold and predicted label occurs.

    ``accuracy`` is over the ``count`` gold labels that have the attribute. ``overall`` is over
    all of them, so it also charges for an attribute that is predicted where none belongs.
    """
    parts = {label: attributes_by_key(str(label), sep) for pair in pairs for label in pair}
    present: Counter[str] = Counter()
    right: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for (expected, found), n in pairs.items():
        gold, guess = parts[expected], parts[found]
        for key in {**gold, **guess}:
            present[key] += n if key in gold else 0
            tally = right if gold.get(key) == guess.get(key) else wrong
            tally[key] += n
    total = sum(pairs.values())
    return [
        {"attribute": key, **_share(right[key], present[key]), "overall": 1 - wrong[key] / total}
        for key in sorted(present, key=lambda key: (-present[key], key))
    ]


def confusions(pairs: Mapping[tuple[Any, Any], int]) -> list[Figures]:
    """List the commonest pairs of a gold label and a wrong one."""
    wrong = [pair for pair in pairs if pair[0] != pair[1]]
    wrong = heapq.nsmallest(_N_CONFUSIONS, wrong, lambda pair: (-pairs[pair], *map(str, pair)))
    return [
        {"gold": expected, "predicted": found, "count": pairs[expected, found]}
        for expected, found in wrong
    ]


def _share(right: int, count: int) -> Figures:
    return {"count": count, "accuracy": right / count if count else None}


def _bands(
    expected: Counter[Any], hits: Counter[Any], seen: Mapping[Hashable, int]
) -> list[Figures]:
    bands = []
    for least, most in _BANDS:
        top = np.inf if most is None else most
        labels = [label for label in expected if least <= seen.get(label, 0) <= top]
        right, count = (sum(tally[label] for label in labels) for tally in (hits, expected))
        bands.append({"from": least, "to": most, "labels": len(labels), **_share(right, count)})
    return bands


def _precision_and_recall(
    key: str, expected: Counter[Any], found: Counter[Any], hits: Counter[Any]
) -> tuple[list[Figures], dict[str, Figures]]:
    """Give a row for each name, commonest first, and the three usual averages."""
    names = sorted({**expected, **found}, key=lambda name: (-expected[name], str(name)))
    rows = [{key: name, **_measures(hits[name], expected[name], found[name])} for name in names]
    micro = _measures(hits.total(), expected.total(), found.total())

    def mean(weights: list[int]) -> Figures:
        total = max(sum(weights), 1)
        columns = {measure: [row[measure] for row in rows] for measure in _MEASURES}
        return micro | {name: float(np.dot(weights, x)) / total for name, x in columns.items()}

    counts = [expected[name] for name in names]
    return rows, {"micro": micro, "macro": mean([1] * len(rows)), "weighted": mean(counts)}


def _measures(hits: int, expected: int, found: int) -> Figures:
    """A share of nothing is 0, as in seqeval and scikit-learn."""
    return {
        "precision": hits / max(found, 1),
        "recall": hits / max(expected, 1),
        "f1": 2 * hits / max(expected + found, 1),
        "count": expected,
        "predicted": found,
    }
