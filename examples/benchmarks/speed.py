"""Speed and memory as ratios against peers in one run, one thread a side, on the same features.

Each time is the median of ``--seeds`` runs taken in turns, but what takes half a minute runs once.
Run it on a quiet machine. The part ``compiling`` also takes ``--against FOLDER``, another checkout.
"""

import harness  # isort: skip

import argparse
import compileall
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import corpora
import numpy as np
from harness import isolated, race, timed
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF
from scipy import sparse
from sklearn.svm import LinearSVC
from systems import PERCEPTRON, CRFsuite, accuracy, warm_up

import pystruct_distro
from pystruct_distro import (
    DistroChainCRF,
    DistroMultiClass,
    DistroSSVM,
    DistroTagger,
    DualCoordinateSSVM,
    attribute_vectors,
)
from pystruct_distro.features.featuriser import WordFeaturiser
from pystruct_distro.features.templates.setting import FeatureSet
from pystruct_distro.labels.vectors import attribute_loss

Rows = Iterator[list[str]]
HERE = Path(pystruct_distro.__file__).parents[1]
AGAINST: Path | None = None
BasicTagger = partial(DistroTagger, features="basic")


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
        self.features = WordFeaturiser(FeatureSet("basic"))
        self.features.fit_transform(list(map(list, task.train.X)))
        self.train, self.test = self.convert(task.train), self.convert(task.test)

    def convert(self, split: corpora.Split) -> corpora.Split:
        X = self.features.transform(list(map(list, split.X))).tocsr()
        offsets = np.cumsum([0, *map(len, split.X)])
        numbers = {name: i for i, name in enumerate(self.names)}
        return corpora.Split(
            [X[start:stop] for start, stop in pairwise(offsets)],
            [np.array([numbers.get(tag, len(numbers)) for tag in tags]) for tags in split.y],
        )

    def accuracy(self, learner: Any) -> float:
        return accuracy(self.test.y, learner.predict(self.test.X))

    def one_hot(self, order: int = 1, **settings: Any) -> DualCoordinateSSVM:
        return DualCoordinateSSVM(DistroChainCRF(len(self.names), order=order), C=0.1, **settings)

    def from_attributes(self, **settings: Any) -> DistroSSVM:
        A = attribute_vectors(self.names)
        model = DistroChainCRF(label_vectors=A, label_loss=attribute_loss(A))
        return DistroSSVM(DualCoordinateSSVM(model, C=0.2, **settings))

    def fitting(self, learner: Any) -> Callable[[], Any]:
        """Return the call that fits a learner, whose kernels are then loaded."""
        learner.fit(*self.train.sample(1000))
        return partial(learner.fit, *self.train)


def multiple(what: str, ours: float, peer: float, unit: str = "s") -> list[str]:
    return [what, f"{ours:.3g} {unit}", f"{peer:.3g} {unit}", f"{ours / peer:.2f} times as much"]


def letters(data: str | None, runs: int) -> Rows:
    task = corpora.letters()
    learners = [
        OneSlackSSVM(ChainCRF(inference_method="max-product"), C=0.1, tol=0.1),
        OneSlackSSVM(DistroChainCRF(), C=0.1, tol=0.1),
        DualCoordinateSSVM(DistroChainCRF(), C=0.1),
    ]
    OneSlackSSVM(ChainCRF(inference_method="max-product"), max_iter=2).fit(*task.train)  # compiles
    OneSlackSSVM(DistroChainCRF(), max_iter=2).fit(*task.train)
    stock, slow = timed(partial(learners[0].fit, *task.train))
    for ssvm, seconds in race(runs, *(partial(ssvm.fit, *task.train) for ssvm in learners[1:])):
        name = f"letters, {type(ssvm).__name__} against ChainCRF"
        yield times(f"{name}: fit", seconds, slow)
        yield objectives(name, ssvm.primal_objective_curve_[-1], stock.primal_objective_curve_[-1])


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


def english(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("en-xpos", data)
    matrices, peer = Matrices(task), CRFsuite(**PERCEPTRON).load(*task.train)
    name = "en-xpos, one-hot against CRFsuite"
    (ours, fast), (_, slow) = race(runs, matrices.fitting(matrices.one_hot()), peer.train)
    yield times(f"{name}: fit", fast, slow)
    peers = accuracy(task.test.y, peer.predict(task.test.X))
    yield levels(f"{name}: accuracy", matrices.accuracy(ours), peers)
    tight, fast = timed(matrices.fitting(matrices.one_hot(tol=0.01)))
    yield times(f"{name}: fit to tol=0.01, accuracy {matrices.accuracy(tight):.2f}", fast, slow)


def english_words(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("en-xpos", data)
    (X, y), peer = task.train, CRFsuite(**PERCEPTRON)

    def in_batches() -> DistroTagger:
        tagger = DistroTagger()
        for i in range(0, len(X), 500):
            tagger.partial_fit(X[i : i + 500], y[i : i + 500])
        return tagger

    DistroTagger().fit(X[:500], y[:500]).partial_fit(X[:500], y[:500])  # compiles
    taggers = {"default": DistroTagger(), "basic": BasicTagger()}
    fits = [partial(system.fit, X, y) for system in (*taggers.values(), peer)]
    *own, (_, slow), (streamed, batches) = race(runs, *fits, in_batches)
    peers = accuracy(task.test.y, peer.predict(task.test.X))

    def on_new_text(tagger: DistroTagger) -> list[float]:
        """A tagger remembers the words of single sentences, so time a copy that has met one."""
        copy, sentences = pickle.loads(pickle.dumps(tagger)), task.test.X
        copy.predict([["."]])
        batch = timed(partial(copy.predict, sentences))[1]
        single = timed(lambda: [copy.predict([words]) for words in sentences])[1]
        return [batch, single, timed(partial(peer.predict, sentences))[1]]

    for features, (tagger, fast) in zip(taggers, own, strict=True):
        name = f"en-xpos from words, {features} features against CRFsuite's basic ones"
        yield times(f"{name}: fit", fast, slow)
        yield levels(f"{name}: accuracy", 100 * tagger.score(*task.test), peers)
        batch, single, theirs = np.median([on_new_text(tagger) for _ in range(3 * runs)], axis=0)
        yield times(f"{name}: new text in one batch", batch, theirs)
        yield times(f"{name}: new text, one sentence a call", single, theirs)
    yield multiple("en-xpos, one pass of partial_fit by 500s, against fit", batches, own[0][1])
    scores = (100 * tagger.score(*task.test) for tagger in (streamed, own[0][0]))
    yield levels("en-xpos, one pass of partial_fit, against fit: accuracy", *scores)

    def tagging(n_jobs: int) -> list[list[str]]:
        return taggers["default"].set_params(n_jobs=n_jobs).predict(X)

    (two, fast), (one, slow) = race(3 * runs, partial(tagging, 2), partial(tagging, 1))
    name = f"en-xpos, tagging {sum(map(len, X)):,} tokens, n_jobs=2 against 1"
    yield times(f"{name}, with {'the same' if one == two else 'OTHER'} tags", fast, slow)


def small_basque(data: str | None, runs: int) -> Rows:
    task = corpora.treebank("eu-morph", data, 1000)
    matrices, peer = Matrices(task), CRFsuite(**PERCEPTRON).load(*task.train)
    [(ours, fast)] = race(runs, matrices.fitting(matrices.from_attributes()))
    name = "eu-morph-1k, from attributes against CRFsuite"
    yield times(f"{name}: fit", fast, timed(peer.train)[1])
    peers = accuracy(task.test.y, peer.predict(task.test.X))
    yield levels(f"{name}: accuracy", matrices.accuracy(ours), peers)


def orders(data: str | None, runs: int) -> Rows:
    matrices = Matrices(corpora.treebank("en-xpos", data))
    low_rank = DistroSSVM(DualCoordinateSSVM(DistroChainCRF(rank=20, order=2), C=0.2))
    (ours, fast), (peer, slow) = race(runs, *map(matrices.fitting, (low_rank, matrices.one_hot(2))))
    name = "en-xpos at second order, rank 20 against one-hot"
    yield multiple(f"{name}: fit", fast, slow)
    yield levels(f"{name}: accuracy", matrices.accuracy(ours), matrices.accuracy(peer))


def memory(data: str | None, runs: int) -> Rows:
    train = corpora.treebank("eu-morph", data).train

    def count_weights(tagger: DistroTagger) -> int:
        return int(tagger.fit(*train).n_weights_)

    for features, start in (("basic", "one-hot"), ("basic", "attributes"), ("default", "auto")):
        tagger = DistroTagger(features=features, label_vectors=start).fit(*train.sample(20))
        n, _, rise = isolated(partial(count_weights, tagger))
        what = f"eu-morph, {features} features, {start}: rise in memory, all included"
        yield [what, f"{rise:.0f} MB", f"{n:,} weights", f"{1e6 * rise / n:.1f} bytes a weight"]


def scaling(data: str | None, runs: int) -> Rows:
    matrices = Matrices(corpora.treebank("en-xpos", data))
    (X, Y), learner = matrices.train, matrices.one_hot()
    matrices.fitting(learner)

    def seconds(copies: int) -> float:
        learner.C = 0.1 / copies  # so that every size is the same problem
        return timed(lambda: learner.fit(X * copies, Y * copies))[1]

    (one, _, small), (ten, _, large) = (isolated(partial(seconds, n)) for n in (1, 10))
    yield multiple("en-xpos ten times over, against once: fit", ten, one)
    yield multiple("en-xpos ten times over, against once: memory", large, small, "MB")

    X, y = sparse.vstack(X, format="csr"), np.concatenate(Y)
    fits = (partial(matrices.one_hot().fit, [X[:n]], [y[:n]]) for n in (20_000, 2_000))
    (_, long), (_, short) = race(runs, *fits)
    yield multiple("one sentence of 20,000 tokens, against 2,000: fit", long, short)


def _python(*arguments: Any, checkout: Any = HERE, **environment: str) -> Callable[[], Any]:
    """Return the call that runs a new Python process on a checkout of the package."""
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    options = {"env": environment | {"PYTHONPATH": str(checkout)}, "cwd": checkout}
    return partial(subprocess.run, command, check=True, capture_output=True, **options)


def starting(data: str | None, runs: int) -> Rows:
    compileall.compile_dir(HERE / "pystruct_distro", quiet=1)  # as pip does, and did for numba
    tagger = DistroTagger().fit(*corpora.treebank("en-xpos", data).train)
    with tempfile.TemporaryDirectory() as folder:
        full, compact, text = (Path(folder, name) for name in ("full", "compact", "sentence.txt"))
        tagger.save(full)
        tagger.compact().save(compact)
        text.write_text("The tagger starts at once .\n")
        command = partial(_python, "-m", "pystruct_distro", "predict", "--format", "text")
        ours = [command(model, text) for model in (full, compact)]
        race(1, *ours)
        *timings, (_, imports) = race(3 * runs, *ours, _python("-c", "import numba, scipy.sparse"))
    for model, (_, whole) in zip((full, compact), timings, strict=True):
        what = f"a new process tags with a {model.name} model, against importing numba and scipy"
        yield [what, f"{whole:.2f} s", f"{imports:.2f} s", f"{whole - imports:+.2f} s"]


def compiling(data: str | None, runs: int) -> Rows:
    treebank = corpora.treebank_file(data, "eu_bdt", "dev").read_text(encoding="utf-8")

    def seconds(checkout: Path) -> float:
        """Return by how much the first training outlasts the second."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "few.conllu")
            path.write_text("\n\n".join(treebank.split("\n\n")[:100]) + "\n\n", encoding="utf-8")
            arguments = "train", path, "--label", "morph", "-o", Path(folder, "model.npz")
            train = _python(
                "-m", "pystruct_distro", *arguments, checkout=checkout, NUMBA_CACHE_DIR=folder
            )
            return timed(train)[1] - timed(train)[1]

    what, checkouts = "compiling for the first train", [HERE, AGAINST] if AGAINST else [HERE]
    ours, *other = np.median([[seconds(at.resolve()) for at in checkouts] for _ in range(runs)], 0)
    if other:
        yield multiple(f"{what}, against the other checkout", ours, *other)
    else:
        yield [what, f"{ours:.1f} s", "", ""]


PARTS = {
    "letters": letters,
    "news": news,
    "en-xpos": english,
    "en-xpos-words": english_words,
    "eu-morph-1k": small_basque,
    "scaling": scaling,
    "orders": orders,
    "memory": memory,
    "starting": starting,
    "compiling": compiling,
}

if __name__ == "__main__":
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    own.add_argument("--against", type=Path)
    known, sys.argv[1:] = own.parse_known_args()
    AGAINST = known.against
    options = harness.arguments(__doc__, PARTS)
    warm_up()
    rows = []
    for part in options.parts:
        # A process each, so that no part's memory counts against another.
        found, _, _ = isolated(lambda: list(PARTS[part](options.data, options.seeds)))  # noqa: B023
        harness.note("\n".join(" | ".join(row) for row in found))
        rows += found
    harness.table("Speed", ["Measure", "Ours", "Peer", "Result"], rows)
