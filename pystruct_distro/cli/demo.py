"""``pystruct-distro demo``."""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pystruct.datasets import load_letters
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..core.tables import table
from ..learners.driver import DistroSSVM
from ..learners.dual.learner import DualCoordinateSSVM
from ..learners.interrupts import unswallowed
from ..models.chain import DistroChainCRF
from .console import announcing_compilation, note, report

SUMMARY = "Compare pystruct's ChainCRF with label vectors on handwritten words (two minutes)."

_C = 0.1
_N_LETTERS = 26


class _Words(NamedTuple):
    X: list[np.ndarray]  # Each of shape (n_letters, 128).
    Y: list[np.ndarray]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no options."""


def run(arguments: argparse.Namespace) -> None:
    # The matrices are small: on a busy machine, threads that wait for each other slow every fit.
    with threadpool_limits(1), announcing_compilation():
        report(compare())


def compare(n_words: int | None = None) -> list[str]:
    """Train and test every learner, and return the lines of the table.

    `n_words` cuts both sets down to that many words, plus those that complete the alphabet.
    """
    training, test = _letters(n_words)
    note("Warming up.")
    start = time.perf_counter()
    _warm_up(_sample(training, 0))
    compiling = time.perf_counter() - start

    rows = [["Learner", "Model", "Labels", "Accuracy", "Fit", "Weights", "In A"]]
    learners = list(_learners())
    for number, learner in enumerate(learners, 1):
        names = _names(learner)
        note(f"[{number}/{len(learners)}] {', '.join(names)}")
        seconds = _fit(learner, training)
        accuracy = np.mean(np.hstack(learner.predict(test.X)) == np.hstack(test.Y))
        learned = f"{learner.A.size:,}" if isinstance(learner, DistroSSVM) else "-"
        rows.append([*names, f"{accuracy:.1%}", f"{seconds:.1f} s", f"{learner.w.size:,}", learned])
    return [
        f"OCR letters: trained on {len(training.X):,} words, tested on {len(test.X):,}, C={_C}",
        "",
        *table(rows, "<<<>>>>"),
        "",
        "Accuracy is by letter. 'In A' counts the learned entries of the label vectors.",
        f"Compiling and warming up took {compiling:.1f} s, which is in none of the fits.",
    ]


def _learners(**limits: int) -> Iterator[Any]:
    def one_slack(model: Any) -> Any:
        return OneSlackSSVM(model, C=_C, tol=0.1, **limits)

    yield one_slack(ChainCRF(inference_method="max-product"))
    yield one_slack(DistroChainCRF())
    yield DistroSSVM(one_slack(DistroChainCRF(rank=25)))
    yield DistroSSVM(one_slack(DistroChainCRF(rank=15)))
    yield DualCoordinateSSVM(DistroChainCRF(), C=_C, **limits)
    yield DistroSSVM(DualCoordinateSSVM(DistroChainCRF(rank=25), C=_C, **limits))


def _names(learner: Any) -> list[str]:
    if isinstance(learner, DistroSSVM):
        base = learner.base_ssvm
        name = f"DistroSSVM({type(base).__name__})"
        return [name, type(base.model).__name__, f"rank {base.model.rank}"]
    return [type(learner).__name__, type(learner.model).__name__, "one-hot"]


def _letters(n_words: int | None) -> tuple[_Words, _Words]:
    letters = load_letters()
    sets = []
    for chosen in (letters["folds"] == 1, letters["folds"] != 1):
        rows = np.flatnonzero(chosen)
        words = _Words([letters["data"][i] for i in rows], [letters["labels"][i] for i in rows])
        sets.append(words if n_words is None else _sample(words, n_words))
    return sets[0], sets[1]


def _sample(words: _Words, n_words: int) -> _Words:
    """Take evenly spread words, and more until each letter occurs, as ``ChainCRF`` demands."""
    rows = np.linspace(0, len(words.Y) - 1, n_words, dtype=int).tolist()
    for letter in range(_N_LETTERS):
        if not any(letter in words.Y[i] for i in rows):
            rows.append(next(i for i, y in enumerate(words.Y) if letter in y))
    return _Words([words.X[i] for i in rows], [words.Y[i] for i in rows])


def _warm_up(words: _Words) -> None:
    for learner in tqdm(list(_learners(max_iter=3)), desc="learners", unit=""):
        if isinstance(learner, DistroSSVM):
            learner.n_rounds = 1
        with warnings.catch_warnings(), unswallowed():
            warnings.simplefilter("ignore")  # These fits are too short to converge.
            learner.fit(*words).predict(words.X)


def _fit(learner: Any, words: _Words) -> float:
    """Fit with a progress bar, and return the seconds that it took."""
    stock = isinstance(learner, OneSlackSSVM)
    bar = tqdm(desc="cutting planes", unit="", disable=not stock)
    with bar, warnings.catch_warnings(), unswallowed():
        warnings.filterwarnings("ignore", "interrupted")
        if stock:  # Its own `verbose` prints to standard output.
            learner.logger = lambda *_: bar.update()
        else:
            learner.verbose = 1
        start = time.perf_counter()
        learner.fit(*words)
        return time.perf_counter() - start
