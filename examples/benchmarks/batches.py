"""What more data does to a fitted model, through partial_fit."""

import harness  # isort: skip

import copy
from collections.abc import Callable
from typing import Any

import corpora
import numpy as np
from seqeval.metrics import f1_score
from sklearn.base import clone
from sklearn.datasets import load_digits

from pystruct_distro import DistroClassifier, DistroTagger, span_f1_scorer

N_FITTED, SIZES = 3000, (1, 100, 1000)
#: The batches of a new label, and the examples of each of the 8 classes before it.
SMALL_SIZES, PER_CLASS = (1, 5, 30), 50
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def going_on(data: str | None, seeds: int) -> None:
    """Each seed shuffles the training set, fits on its start, and goes on with what follows."""
    tasks = {name: corpora.treebank(name, data) for name in ("en-xpos", "eu-morph")}
    rows = []
    for name, task in (tasks | {"wnut": corpora.wnut(data)}).items():
        score = span_f1_scorer if name == "wnut" else DistroTagger.score
        n = min(N_FITTED, len(task.train.y) - max(SIZES))
        for loss in ("hinge", "log"):
            gains = []
            for seed in range(seeds):
                X, y = task.train.sample(None, seed)
                fitted = DistroTagger(loss=loss, random_state=seed).fit(X[:n], y[:n])
                for tagger in (fitted, copy.copy(fitted).compact()):
                    later = (copy.copy(tagger).partial_fit(X[n:][:k], y[n:][:k]) for k in SIZES)
                    before = score(tagger, *task.test)
                    gains.append([100 * (score(each, *task.test) - before) for each in later])
            spans = zip(np.min(gains, axis=0), np.max(gains, axis=0), strict=True)
            rows.append([name, loss, *(f"{low:+.2f} to {high:+.2f}" for low, high in spans)])
            harness.note(str(rows[-1]))
    header = ["Task", "Loss", *(f"Batch of {k:,}" for k in SIZES)]
    harness.table("The change in accuracy or span F1, full and compact", header, rows)


def entities(data: str | None, seeds: int) -> None:
    task, rows = corpora.wnut(data), []
    assert task.dev is not None
    for loss in ("hinge", "log"):
        scores = []
        for seed in range(seeds):
            tagger = DistroTagger(loss=loss, random_state=seed).fit(*task.train)
            before = span_f1_scorer(tagger, *task.test)
            scores.append([before, span_f1_scorer(tagger.partial_fit(*task.dev), *task.test)])
        rows.append([loss, *(f"{100 * score:.1f}" for score in np.mean(scores, axis=0))])
    harness.table("WNUT-17's dev set as the batch", ["Loss", "Span F1 before", "After"], rows)


def against_refits(
    model: Any, old: corpora.Split, more: corpora.Split, judge: Callable[[Any], list[float]]
) -> list[list[float]]:
    """For each size, judge a model after the batch, and then one that is fitted on everything."""
    model.fit(*old)
    results = []
    for n in SMALL_SIZES:
        X, y = list(more.X[:n]), list(more.y[:n])
        refitted = clone(model).fit([*old.X, *X], [*old.y, *y])
        results.append(judge(copy.copy(model).partial_fit(X, y)) + judge(refitted))
    return results


def row_of(name: str, results: list[list[list[float]]]) -> list[str]:
    """Average `against_refits` over the seeds."""
    cells = [
        f"{old:.1f} ({old_refit:.1f}), {new:.0f} ({new_refit:.0f})"
        for old, new, old_refit, new_refit in 100 * np.mean(results, axis=0)
    ]
    harness.note(str([name, *cells]))
    return [name, *cells]


def new_class(model: Any, train: corpora.Split, test: corpora.Split, seed: int) -> Any:
    """Draw 9 classes, fit on 8 of them, and give the model the last."""
    train = train.sample(None, seed)
    y, y_test = np.array(train.y), np.array(test.y)
    classes, counts = np.unique(y, return_counts=True)
    *known, new = np.random.default_rng(seed).choice(classes[counts >= PER_CLASS], 9, False)
    old = train.take(np.concatenate([np.flatnonzero(y == label)[:PER_CLASS] for label in known]))
    tests = [test.take(np.flatnonzero(np.isin(y_test, labels))) for labels in (known, [new])]
    more = train.take(np.flatnonzero(y == new))
    return against_refits(model, old, more, lambda fitted: [fitted.score(*t) for t in tests])


def new_span_type(model: Any, task: corpora.Task, seed: int) -> Any:
    """Fit on the people of sentences with no place, and then give the model places too."""

    def only(split: corpora.Split, *kinds: str) -> corpora.Split:
        return split._replace(y=[[t if t[2:] in kinds else "O" for t in tags] for tags in split.y])

    def f1(fitted: Any, kind: str) -> float:
        found = only(corpora.Split(None, fitted.predict(task.test.X)), kind).y
        gold = only(task.test, kind).y
        return float(f1_score(gold, found, zero_division=0))

    train = only(task.train.sample(None, seed), "person", "location")
    has_place = np.array(["B-location" in tags for tags in train.y])
    old, more = train.take(np.flatnonzero(~has_place)[:1500]), train.take(np.flatnonzero(has_place))
    return against_refits(model, old, more, lambda m: [f1(m, "person"), f1(m, "location")])


def new_labels(data: str | None, seeds: int) -> None:
    banking = [corpora.intents("banking77", split, data) for split in ("train", "test")]
    X, y = load_digits(return_X_y=True)
    digits = [corpora.Split(X[start::2], y[start::2]) for start in (0, 1)]
    cases = {
        f"banking77, {loss}": (DistroClassifier(loss=loss), *banking)
        for loss in ("squared_hinge", "hinge", "log")
    }
    cases["banking77, MiniLM"] = DistroClassifier(encoder=ENCODER), *banking
    cases["digits"] = DistroClassifier(), *digits
    rows = [
        row_of(name, [new_class(*case, seed) for seed in range(seeds)])
        for name, case in cases.items()
    ]
    wnut = corpora.wnut(data)
    for loss in ("hinge", "log"):
        results = [new_span_type(DistroTagger(loss=loss), wnut, seed) for seed in range(seeds)]
        rows.append(row_of(f"wnut, {loss}", results))
    header = ["Task", *(f"Batch of {n}" for n in SMALL_SIZES)]
    harness.table("The old labels and the new one, each with a refit's figure", header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (going_on, entities, new_labels)}
    options = harness.arguments(__doc__, parts)
    for name in options.parts:
        parts[name](options.data, options.seeds)
