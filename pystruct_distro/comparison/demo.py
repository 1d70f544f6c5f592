"""The demo: pystruct's ``ChainCRF`` against label vectors, on its handwritten words."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from pystruct.datasets import load_letters
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF

from ..core.display import table
from ..core.types import Array
from ..evaluation.predictions import match_labels
from ..learners.driver import DistroSSVM
from ..learners.ours import DualCoordinateSSVM
from ..learners.stock import unswallowed
from ..models.chain import DistroChainCRF
from .outcome import interval
from .statistics import paired_difference
from .stock import TOLERANCE

_C = 0.1  # the same for every system
_N_LETTERS = 26
#: Each system's learner, model and rank.
_SYSTEMS = (
    (OneSlackSSVM, ChainCRF, None),
    (OneSlackSSVM, DistroChainCRF, None),
    (OneSlackSSVM, DistroChainCRF, 25),
    (OneSlackSSVM, DistroChainCRF, 15),
    (DualCoordinateSSVM, DistroChainCRF, None),
    (DualCoordinateSSVM, DistroChainCRF, 25),
)


def letters(n_words: int | None = None) -> list[tuple[list[Array], list[Array]]]:
    """Return the OCR words, each of shape (n_letters, 128), and their labels: fold 1, and the rest.

    `n_words` cuts both sets down to that many words, evenly spread, plus the first word with each
    letter, since ``ChainCRF`` demands them all.
    """
    data, sets = load_letters(), []
    for rows in map(np.flatnonzero, (data["folds"] == 1, data["folds"] != 1)):
        if n_words is not None:
            first = {letter: i for i in rows[::-1] for letter in data["labels"][i]}
            rows = np.union1d(
                rows[np.linspace(0, len(rows) - 1, n_words, dtype=int)], [*first.values()]
            )
        sets.append(([data["data"][i] for i in rows], [data["labels"][i] for i in rows]))
    return sets


def chain_learner(
    learner: Any, model: Any, C: float = _C, random_state: int = 0, **vectors: Any
) -> Any:
    """Put a chain model in a learner, and that in `DistroSSVM` if there are `vectors` to learn."""
    settings: dict[str, Any] = {"inference_method": "max-product"}
    if model is not ChainCRF:
        settings = {**vectors, "random_state": random_state}
    stopping = {"tol": TOLERANCE} if learner is OneSlackSSVM else {}
    base = learner(model(**settings), C=C, **stopping)
    return DistroSSVM(base) if any(value is not None for value in vectors.values()) else base


def demo(log: Callable[[str], None], n_words: int | None = None) -> list[str]:
    """Train and test every system, on `letters` of ``n_words``, and return the table's lines."""
    (X, Y), (X_test, Y_test) = letters(n_words)
    start = time.perf_counter()
    alphabet = letters(0)[0]
    for learner, model, rank in _SYSTEMS:
        with unswallowed():
            chain_learner(learner, model, C=1e-3, rank=rank).fit(*alphabet).predict(alphabet[0])
    compiling = time.perf_counter() - start

    scores = []
    rows = [["Learner", "Model", "Labels", "Accuracy", "Fit", "Weights", "In A", "Gain"]]
    for number, (learner, model, rank) in enumerate(_SYSTEMS, 1):
        name = f"DistroSSVM({learner.__name__})" if rank else learner.__name__
        names = [name, model.__name__, f"rank {rank}" if rank else "one-hot"]
        log(f"[{number}/{len(_SYSTEMS)}] {', '.join(names)}")
        start = time.perf_counter()
        with unswallowed():  # A learner would take Ctrl-C as a reason to stop early.
            fitted = chain_learner(learner, model, rank=rank).fit(X, Y)
        seconds = time.perf_counter() - start
        scores.append(match_labels(Y_test, fitted.predict(X_test), "sentences").accuracy)
        figures = [f"{scores[-1].value:.1%}", f"{seconds:.1f} s"]
        sizes = [f"{fitted.w.size:,}", f"{rank * _N_LETTERS:,}" if rank else "-"]
        gain = interval(paired_difference(scores[-1:], scores[:1])) if number > 1 else ""
        rows.append([*names, *figures, *sizes, gain])
    return [
        f"OCR letters: trained on {len(X):,} words, tested on {len(X_test):,}, C={_C}",
        "",
        *table(rows, "<<<>>>><"),
        "",
        "Accuracy is by letter. 'In A' counts the learned entries of the label vectors.",
        "'Gain' is over the first row, in points. If its 95% interval holds 0, it is noise.",
        f"Compiling and warming up took {compiling:.1f} s, which is in none of the fits.",
    ]
