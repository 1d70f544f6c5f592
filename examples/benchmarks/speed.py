"""Speed and memory as ratios against peers in one run, one thread a side, on the same features.

Each time is the median of ``--seeds`` runs taken in turns. CRFsuite on Basque, the fit to
tol=0.01, news-one-slack and scaling run once. Run it on a quiet machine.
"""

import harness  # isort: skip

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import corpora
import numba
import numpy as np
from harness import isolated, race, timed
from protocol import accuracy
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC
from systems import PERCEPTRON, CRFsuite, warm_up

from pystruct_distro import (
    DistroChainCRF,
    DistroMultiClass,
    DistroSSVM,
    DistroTagger,
    DualCoordinateSSVM,
    attribute_vectors,
)
from pystruct_distro.core.label_vectors import attribute_loss
from pystruct_distro.features.words import TokenFeatures

Rows = Iterator[list[str]]


def times(what: str, ours: float, peer: float) -> list[str]:
    return [what, f"{ours:.3g} s", f"{peer:.4g} s", f"{peer / ours:.1f} times faster"]


def levels(what: str, ours: float, peer: float) -> list[str]:
    return [what, f"{ours:.2f}", f"{peer:.2f}", f"{ours - peer:+.2f}"]


def objectives(what: str, ours: float, peer: float) -> list[str]:
    return [f"{what}: objective", f"{ours:.1f}", f"{peer:.1f}", f"{ours / peer - 1:+.2%}"]


class Matrices:
    """A tagging task as pystruct takes it: a sparse matrix and numbered labels per sentence."""

    def __init__(self, task: corpora.Task) -> None:
        self.names = sorted(set(chain(*task.train.y)))
        self.features = TokenFeatures()
        self.features.fit_transform(task.train.X)
        self.train, self.test = self.convert(task.train), self.convert(task.test)

    def convert(self, split: corpora.Split) -> corpora.Split:
        X, offsets = self.features.transform(split.X)
        numbers = {name: i for i, name in enumerate(self.names)}
        return corpora.Split(
            [X[start:stop] for start, stop in zip(offsets, offsets[1:], strict=False)],
            [np.array([numbers.get(tag, len(numbers)) for tag in tags]) for tags in split.y],
        )

    def accuracy(self, learner: Any) -> float:
        return accuracy(self.test.y, learner.predict(self.test.X))

    def fit_one_hot(self, tol: float | None = None) -> DualCoordinateSSVM:
        return DualCoordinateSSVM(DistroChainCRF(), C=0.1, tol=tol).fit(*self.train)

    def fit_from_attributes(self) -> DistroSSVM:
        A = attribute_vectors(self.names)
        model = DistroChainCRF(label_vectors=A, label_loss=attribute_loss(A))
        return DistroSSVM(DualCoordinateSSVM(model, C=0.2)).fit(*self.train)


def letters(data: str | None, runs: int) -> Rows:
    task = corpora.letters()
    learners = [
        OneSlackSSVM(ChainCRF(inference_method="max-product"), C=0.1, tol=0.1),
        OneSlackSSVM(DistroChainCRF(), C=0.1, tol=0.1),
        DualCoordinateSSVM(DistroChainCRF(), C=0.1),
    ]
    OneSlackSSVM(ChainCRF(inference_method="max-product"), max_iter=2).fit(*task.train)  # compiles
    OneSlackSSVM(DistroChainCRF(), max_iter=2).fit(*task.train)
    (stock, slow), *others = race(runs, *(partial(ssvm.fit, *task.train) for ssvm in learners))
    for ssvm, seconds in others:
        name = f"letters, {type(ssvm).__name__} against ChainCRF"
        yield times(f"{name}: fit", seconds, slow)
        yield objectives(name, ssvm.primal_objective_curve_[-1], stock.primal_objective_curve_[-1])
    learned = DistroSSVM(OneSlackSSVM(DistroChainCRF(rank=25), C=0.1, tol=0.1)).fit(*task.train)
    scores = (100 * ssvm.score(*task.test) for ssvm in (learned, stock))
    yield levels("letters, rank 25 over OneSlackSSVM against ChainCRF: accuracy", *scores)


def news(data: str | None, runs: int) -> Rows:
    X, y = corpora.news(data).train

    def objective(W: np.ndarray) -> float:
        scores = X @ W.T + (np.arange(len(W)) != y[:, None])
        return (W**2).sum() / 2 + 0.3 * (scores.max(axis=1) - scores[np.arange(len(y)), y]).sum()

    peer = LinearSVC(C=0.3, multi_class="crammer_singer", tol=0.1, fit_intercept=False)
    ours = DualCoordinateSSVM(DistroMultiClass(), C=0.3)
    (_, fast), (_, slow) = race(3 * runs, partial(ours.fit, X, y), partial(peer.fit, X, y))
    name = "news, one-hot against LinearSVC"
    yield times(f"{name}: fit", fast, slow)
    yield objectives(name, objective(ours.w.reshape(20, -1)), objective(peer.coef_))


def news_one_slack(data: str | None, runs: int) -> Rows:
    task = corpora.news(data, min_df=2)
    ssvm = DistroSSVM(OneSlackSSVM(DistroMultiClass(rank=10), C=0.3, tol=0.01, inactive_window=10))
    (score, seconds), peak, _ = isolated(
        lambda: timed(lambda: ssvm.fit(*task.train).score(*task.test))
    )
    yield [
        "news, rank 10 over OneSlackSSVM",
        f"{100 * score:.2f} in {seconds:.0f} s",
        "",
        f"{peak:.0f} MB",
    ]


def english(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("en-xpos", data)
    matrices, peer = Matrices(task), CRFsuite(**PERCEPTRON).load(*task.train)
    (ours, fast), (_, slow) = race(runs, matrices.fit_one_hot, peer.train)
    name = "en-xpos, one-hot against CRFsuite"
    yield times(f"{name}: fit", fast, slow)
    yield levels(
        f"{name}: accuracy",
        matrices.accuracy(ours),
        accuracy(task.test.y, peer.predict(task.test.X)),
    )
    [(tight, fast)] = race(1, partial(matrices.fit_one_hot, tol=0.01))
    yield times(f"{name}: fit to tol=0.01, accuracy {matrices.accuracy(tight):.2f}", fast, slow)
    tagger = DistroTagger().fit(*task.train)
    (tags, fast), (_, slow) = race(
        3 * runs, *(partial(t.predict, task.test.X) for t in (tagger, peer))
    )
    yield times("en-xpos, DistroTagger() against CRFsuite: words to tags", fast, slow)
    yield ["en-xpos, DistroTagger(): accuracy", f"{accuracy(task.test.y, tags):.2f}", "", ""]

    with tempfile.TemporaryDirectory() as folder:
        tagger.save(path := str(Path(folder, "model.npz")))
        scripts = (
            f"import pystruct_distro; pystruct_distro.load({path!r}).predict([['Hello', 'world']])",
            "import sklearn, numba",
        )
        calls = (partial(subprocess.run, [sys.executable, "-c", s], check=True) for s in scripts)
        (_, whole), (_, imports) = race(3 * runs, *calls)
    what = "a new process loads a model and tags, against importing scikit-learn and numba"
    yield [what, f"{whole:.2f} s", f"{imports:.2f} s", f"{whole / imports:.2f} times as long"]


def small_basque(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("eu-morph", data, 1000)
    matrices, peer = Matrices(task), CRFsuite(**PERCEPTRON).load(*task.train)
    [(ours, fast)], (_, slow) = race(runs, matrices.fit_from_attributes), timed(peer.train)
    name = "eu-morph-1k, from attributes against CRFsuite"
    yield times(f"{name}: fit", fast, slow)
    yield levels(
        f"{name}: accuracy",
        matrices.accuracy(ours),
        accuracy(task.test.y, peer.predict(task.test.X)),
    )


def basque(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("eu-morph", data)
    matrices = Matrices(task)
    score, peak, _ = isolated(lambda: matrices.accuracy(matrices.fit_from_attributes()))
    yield ["eu-morph, from attributes: accuracy, peak memory", f"{score:.2f}", "", f"{peak:.0f} MB"]

    peer = CRFsuite("ap", max_iterations=1).load(*task.train).train()
    [(_, fast)] = race(runs, matrices.fit_from_attributes)
    name = "eu-morph, from attributes against CRFsuite"
    yield times(
        f"{name}: fit, against 10 x one epoch",
        fast,
        10 * peer.trainer.logparser.last_iteration["time"],
    )
    tagger = DistroTagger().fit(*task.train)
    yield ["eu-morph, DistroTagger(): accuracy", f"{100 * tagger.score(*task.test):.2f}", "", ""]
    words = task.test.sample(400).X
    [(_, fast)] = race(runs, partial(tagger.predict, words))
    yield times(f"{name}: words to tags", fast, timed(partial(peer.predict, words))[1])


def scaling(data: str | None, runs: int) -> Rows:
    matrices = Matrices(corpora.treebank("en-xpos", data))

    def per_epoch(copies: int) -> float:
        # Epochs differ in cost by their number, so both sizes run the same ten. C shrinks as the
        # copies multiply, so that they solve the same problem.
        learner = DualCoordinateSSVM(DistroChainCRF(), C=0.1 / copies, tol=0, max_iter=10)
        warnings.simplefilter("ignore", ConvergenceWarning)
        X, Y = matrices.train
        return timed(lambda: learner.fit(X * copies, Y * copies))[1] / learner.n_iter_

    (one, _, small), (ten, _, large) = (isolated(partial(per_epoch, n)) for n in (1, 10))
    name = "en-xpos ten times over, against once"
    yield [f"{name}: time per epoch", f"{ten:.3f} s", f"{one:.3f} s", f"{ten / one:.1f} times"]
    yield [f"{name}: memory", f"{large:.0f} MB", f"{small:.0f} MB", f"{large / small:.1f} times"]


def threads(data: str | None, runs: int) -> Rows:
    for name in ("en-xpos", "eu-morph"):
        matrices = Matrices(corpora.treebank(name, data))
        learner = matrices.fit_one_hot() if name == "en-xpos" else matrices.fit_from_attributes()
        (_, two), (_, one) = race(
            3 * runs, *(partial(_predict_on, n, learner, matrices.train.X) for n in (2, 1))
        )
        yield times(f"{name}, batch_inference on two threads against one", two, one)


def _predict_on(n_threads: int, learner: Any, X: Any) -> None:
    numba.set_num_threads(n_threads)
    learner.predict(X)


PARTS = {
    "letters": letters,
    "news": news,
    "news-one-slack": news_one_slack,
    "en-xpos": english,
    "eu-morph-1k": small_basque,
    "eu-morph": basque,
    "scaling": scaling,
    "threads": threads,
}

if __name__ == "__main__":
    options = harness.arguments(__doc__, PARTS)
    warm_up()
    rows = []
    for part in options.parts:
        # A process each, so that no part's memory counts against another.
        found, _, _ = isolated(lambda: list(PARTS[part](options.data, options.seeds)))  # noqa: B023
        harness.note("\n".join(" | ".join(row) for row in found))
        rows += found
    harness.table("Speed", ["Measure", "Ours", "Peer", "Result"], rows)
