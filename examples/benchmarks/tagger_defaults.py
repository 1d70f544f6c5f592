"""The default tagger: against one-hot and a dev set, the calibration of spans, and its cost."""

import harness  # isort: skip

import time
from statistics import mean, median

import corpora
import numpy as np
from spans import as_texts

from pystruct_distro import DistroTagger, read, span_f1_scorer

N_BINS = 10
#: The share of a training set that is split off as a dev set.
DEV_SHARE = 0.2


def task_of(name: str, folder: str | None) -> corpora.Task:
    if name == "wnut":
        return corpora.wnut(folder)
    if name in ("food", "fashion"):
        paths = [corpora.given_file(folder, f"{name}-{x}.jsonl.gz") for x in ("train", "test")]
    else:
        paths = [corpora.given_file(folder, f"{name}/{x}/seq.in").parent for x in ("train", "test")]
    return corpora.Task(*(corpora.Split(*read(path)) for path in paths))


def calibration_error(chances: list[float], are_right: list[bool]) -> float:
    """Bin answers by their probability, and average its gap from their accuracy, in points."""
    bins = np.minimum(np.multiply(chances, N_BINS), N_BINS - 1).astype(int)
    return float(100 * np.abs(np.bincount(bins, np.subtract(chances, are_right))).sum() / len(bins))


def accuracy(data: str | None, seeds: int) -> None:
    rows = []
    for name in ("snips", "atis", "wnut", "fashion", "food"):
        task, scores = task_of(name, data), []
        for seed in range(seeds):
            taggers = [
                DistroTagger(label_vectors=vectors, random_state=seed).fit(*task.train)
                for vectors in ("auto", "one-hot")
            ]
            if name in ("fashion", "food"):
                order = np.random.RandomState(seed).permutation(len(task.train.y))
                dev, rest = map(task.train.take, np.split(order, [int(DEV_SHARE * len(order))]))
                taggers.append(DistroTagger(random_state=seed).fit(*rest, X_dev=dev.X, y_dev=dev.y))
            scores.append([100 * span_f1_scorer(tagger, *task.test) for tagger in taggers])
        cells = [f"{score:.1f}" for score in np.mean(scores, axis=0)]
        rows.append([name, *cells, *[""] * (3 - len(cells))])
    harness.table("Span F1", ["Task", "Default", "One-hot", "With a fifth as a dev set"], rows)


def errors_of(tagger: DistroTagger, test: corpora.Split) -> list[float]:
    """Return the calibration errors of spans and of whole samples, and the spans' two means."""
    if isinstance(test.X[0], str):
        found, gold = tagger.predict_spans(test.X, confidence=True), test.y
    else:  # with words of one letter, word t is at offset 2t
        found = tagger.predict_token_spans(test.X, confidence=True)
        letters = as_texts(corpora.Split([["x"] * len(tags) for tags in test.y], test.y))
        gold = [[(a // 2, (b + 1) // 2, kind) for a, b, kind in spans] for spans in letters.y]
    pairs = list(zip(found, map(set, gold), strict=True))
    chances = [span[3] for spans in found for span in spans]
    are_right = [span[:3] in expected for spans, expected in pairs for span in spans]
    are_whole = [{span[:3] for span in spans} == expected for spans, expected in pairs]
    of_wholes = calibration_error(tagger.predict_confidence(test.X).tolist(), are_whole)
    means = 100 * mean(chances), 100 * mean(are_right)
    return [*means, calibration_error(chances, are_right), of_wholes]


def calibration(data: str | None, seeds: int) -> None:
    rows = []
    for name, has_dev in (("food", False), ("fashion", False), ("wnut", False), ("wnut", True)):
        task = task_of(name, data)
        dev = {"X_dev": task.dev.X, "y_dev": task.dev.y} if has_dev and task.dev else {}
        for loss in ("hinge", "log"):
            taggers = (DistroTagger(loss=loss, random_state=seed) for seed in range(seeds))
            found = [errors_of(tagger.fit(*task.train, **dev), task.test) for tagger in taggers]
            cells = (f"{figure:.1f}" for figure in np.mean(found, axis=0))
            rows.append([name + " with its dev set" * has_dev, loss, *cells])
            harness.note(f"{name}, {loss}, each seed: {[round(each[2], 1) for each in found]}")
    header = ["Task", "Loss", "Mean probability", "Right", "Error of spans", "Of whole samples"]
    harness.table("Calibration of predicted spans, in points", header, rows)


def cost(data: str | None, seeds: int) -> None:
    def seconds(train: corpora.Split, calibrate: bool) -> float:
        start = time.process_time()
        DistroTagger(calibrate=calibrate).fit(*train)
        return time.process_time() - start

    rows, tasks = [], {name: corpora.treebank(name, data) for name in ("en-xpos", "el-morph")}
    for name, task in (tasks | {name: task_of(name, data) for name in ("snips", "food")}).items():
        seconds(task.train, True)  # which loads the compiled code
        runs = [[seconds(task.train, flag) for flag in (False, True)] for _ in range(seeds)]
        plain, calibrated = map(median, zip(*runs, strict=True))
        rows.append([name, f"{plain:.2f}", f"{calibrated:.2f}", f"{calibrated / plain:.2f}"])
    harness.table("CPU seconds of a fit", ["Task", "calibrate=False", "Default", "Ratio"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, calibration, cost)}
    options = harness.arguments(__doc__, parts)
    for name in options.parts:
        parts[name](options.data, options.seeds)
