"""The log loss: its speed beside CRFsuite and the hinge, calibration, batches and entities."""

import harness  # isort: skip

from functools import partial
from typing import Any

import corpora
import numpy as np
from protocol import System, accuracy, choose, compare
from systems import CRFsuite, crfsuite_systems, tagger

from pystruct_distro import DistroTagger

#: What the part "tuning" chooses for CRFsuite's L-BFGS.
LBFGS = {"en-xpos": {"c2": 0.1, "c1": 0.1}, "eu-case": {"c2": 0.1, "c1": 0.01}}
N_BINS, BATCH, PASSES = 15, 500, 10


def warm_up(task: corpora.Task) -> None:
    """Compile or load the kernels on a slice, so that no timing includes that."""
    X, y = task.train.sample(400)
    for loss in ("hinge", "log"):
        tagger(loss=loss, n_rounds=1)().fit(X, y).partial_fit(X, y).predict(X)


def calibration_error(fitted: DistroTagger, X: Any, y: Any) -> float:
    """Bin tokens by their likeliest label's probability; average its gap from their accuracy."""
    marginals = np.vstack(fitted.predict_marginals(X))
    sure, right = marginals.max(axis=1), fitted.classes_[marginals.argmax(axis=1)] == np.hstack(y)
    bins = np.minimum(sure * N_BINS, N_BINS - 1).astype(int)
    return float(100 * np.abs(np.bincount(bins, sure - right)).sum() / len(sure))


def fit_seeds(make: Any, task: corpora.Task, seeds: int) -> tuple[DistroTagger, float, float]:
    """Return the first seed's tagger, the mean test accuracy and the median seconds."""
    runs = [harness.timed(partial(make(random_state=s).fit, *task.train)) for s in range(seeds)]
    scores = [100 * fitted.score(*task.test) for fitted, _ in runs]
    return runs[0][0], float(np.mean(scores)), float(np.median([seconds for _, seconds in runs]))


def speed(data: str | None, seeds: int) -> None:
    """CRFsuite's time starts from its features, and ours from the words."""
    rows = []
    for name, penalties in LBFGS.items():
        warm_up(task := corpora.treebank(name, data))
        _, score, seconds = fit_seeds(tagger(loss="log"), task, seeds)
        loaded = CRFsuite("lbfgs", max_iterations=100, **penalties).load(*task.train)
        peer, peer_seconds = harness.timed(loaded.train)
        peer_score = accuracy(task.test.y, peer.predict(task.test.X))
        times = [f"{seconds:.2f}", f"{peer_seconds:.1f}", f"{peer_seconds / seconds:.0f}"]
        rows.append([name, *times, f"{score:.2f}", f"{peer_score:.2f}"])
    header = ["Task", "Ours (s)", "CRFsuite (s)", "Times faster", "Our accuracy", "CRFsuite's"]
    harness.table("The log loss against CRFsuite's L-BFGS", header, rows)


def losses(data: str | None, seeds: int) -> None:
    rows = []
    for name in ("en-xpos", "eu-morph"):
        warm_up(task := corpora.treebank(name, data))
        for features in ("basic", "default"):
            for loss in ("hinge", "log"):
                fitted, score, seconds = fit_seeds(
                    tagger(loss=loss, features=features), task, seeds
                )
                error = f"{calibration_error(fitted, *task.test):.2f}" if loss == "log" else ""
                rows.append([name, features, loss, f"{score:.2f}", f"{seconds:.1f}", error])
    header = ["Task", "Features", "Loss", "Accuracy", "Fit (s)", "Calibration error (%)"]
    harness.table("The log loss against the hinge", header, rows)


def batches(data: str | None, seeds: int) -> None:
    warm_up(task := corpora.treebank("en-xpos", data))
    (X, y), rows = task.train, []

    def in_batches(learning: DistroTagger) -> DistroTagger:
        for start in [*range(0, len(X), BATCH)] * PASSES:
            learning.partial_fit(X[start : start + BATCH], y[start : start + BATCH])
        return learning

    for features, loss in (("basic", "hinge"), ("basic", "log"), ("default", "hinge")):
        make = tagger(loss=loss, features=features)
        learned, seconds = harness.timed(partial(in_batches, make()))
        scores = [100 * one.score(*task.test) for one in (make().fit(X, y), learned)]
        rows.append([features, loss, *(f"{score:.2f}" for score in scores), f"{seconds:.1f}"])
    header = ["Features", "Loss", "`fit`", "`partial_fit`", "Its time (s)"]
    harness.table(f"en-xpos, {PASSES} passes in batches of {BATCH} sentences", header, rows)


def wnut(data: str | None, seeds: int) -> None:
    warm_up(task := corpora.wnut(data))
    ours = [
        System(f"{loss}, {features} features", tagger(loss=loss, features=features), takes_dev=True)
        for features in ("basic", "default")
        for loss in ("hinge", "log")
    ]
    compare("WNUT-17", [*reversed(crfsuite_systems()), *ours], task, seeds)


def tuning(data: str | None, seeds: int) -> None:
    """A full run of L-BFGS takes minutes, so its trials train on a random fifth."""
    for name in LBFGS:
        task, (online, lbfgs) = corpora.treebank(name, data), crfsuite_systems()
        fifth = task._replace(tune=task.train.sample(len(task.train.y) // 5))
        print(f"{name}: {choose(online, task)}; L-BFGS {choose(lbfgs, fifth)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, losses, batches, wnut, tuning)}
    options = harness.arguments(__doc__, parts)
    for name in options.parts:
        parts[name](options.data, options.seeds)
