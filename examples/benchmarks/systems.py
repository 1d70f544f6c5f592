"""The systems under comparison, each as a function from settings and a seed to an estimator."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from corpora import Split
from harness import note, timed
from protocol import System, grid

from pystruct_distro import DistroClassifier, DistroTagger
from pystruct_distro.text.features import token_features

#: CRFsuite's averaged perceptron, as the speed targets name it.
PERCEPTRON = {"algorithm": "ap", "max_iterations": 10}


class CRFsuite:
    """python-crfsuite on the basic token features, with all transitions."""

    def __init__(self, algorithm: str, random_state: int = 0, **settings: Any) -> None:
        self.algorithm, self.random_state, self.settings = algorithm, random_state, settings

    def load(self, X: Any, y: Any) -> "CRFsuite":
        """Hand over the sentences. CRFsuite has no seed, so their order stands in for one."""
        import pycrfsuite

        settings = {**self.settings, "feature.possible_transitions": True}
        self.trainer = pycrfsuite.Trainer(self.algorithm, settings, verbose=False)
        for words, tags in zip(*Split(X, y).sample(None, self.random_state), strict=True):
            self.trainer.append(token_features(words), tags)
        return self

    def train(self) -> "CRFsuite":
        import pycrfsuite

        with tempfile.TemporaryDirectory() as folder:
            self.trainer.train(str(Path(folder, "model")))
            self.model = Path(folder, "model").read_bytes()
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open_inmemory(self.model)
        self.n_weights_ = self.trainer.logparser.featgen_num_features
        return self

    def fit(self, X: Any, y: Any) -> "CRFsuite":
        return self.load(X, y).train()

    def predict(self, X: Any) -> list[list[str]]:
        return [self.tagger.tag(token_features(words)) for words in X]


def crfsuite_systems() -> list[System]:
    """Return CRFsuite's online trainers and its L-BFGS, each with what it may choose on dev."""
    online = [{**PERCEPTRON, **epochs} for epochs in grid("max_iterations", 10, 20)]
    online += [{"algorithm": "pa", "max_iterations": 10, **c} for c in grid("c", 0.01, 0.1, 1.0)]
    lbfgs = partial(CRFsuite, "lbfgs", max_iterations=100)
    penalties = [grid("c2", 0.01, 0.1, 1.0), grid("c1", 0.01, 0.1)]
    return [
        System("CRFsuite, online", CRFsuite, [online]),
        System("CRFsuite, L-BFGS", lbfgs, penalties, seeded=False),
    ]


def tagger(**fixed: Any) -> Callable[..., DistroTagger]:
    """Return a maker of taggers, by default on the basic features, which CRFsuite gets too."""
    return partial(DistroTagger, **{"features": "basic", **fixed})


def warm_up() -> None:
    """Compile or load our kernels, so that no timing includes that."""

    def fit_small() -> None:
        words, tags = [["a", "b", "c"], ["c", "a"]] * 200, [["x", "y", "z"], ["z", "x"]] * 200
        for order in (1, 2):
            DistroTagger(rank=2, order=order, n_rounds=1).fit(words, tags).predict(words)
        DistroClassifier(rank=2, n_rounds=1).fit(np.eye(3), [0, 1, 2]).predict(np.eye(3))

    note(f"compiling or loading kernels: {timed(fit_small)[1]:.1f} s, in none of the timings")
