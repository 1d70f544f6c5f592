"""Solving for ``w`` with any stock learner, from scratch in each round."""

import copy
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cvxopt.solvers
import numpy as np
from sklearn.base import clone

from ..core.types import Array
from ..models.base import DistroModel
from ..models.samples import as_samples
from .interrupts import Watch, unswallowed
from .problem import Problem, check_number
from .solver import Solution, Solver


class StockSolver(Solver):
    """Fits a fresh clone each time: a used one would carry over weights from another ``A``."""

    has_duals = False

    def __init__(self, learner: Any, problem: Problem, seed: int) -> None:
        self.template, self.problem, self.seed = learner, problem, seed
        self.C = check_number(learner.C, "C")
        self.learner: Any = None

    def solve(self, model: DistroModel, to_beat: float = math.inf) -> Solution:
        with self._guarded() as watch:
            self._fit(model, watch)
        tensors = model._unpack(self.learner.w.copy())
        return Solution(model, tensors, self.problem.evaluate(model, tensors, self.C)[0])

    def partial(self, model: DistroModel) -> Sequence[Array]:
        w = getattr(self.learner, "w", None)
        return model._unpack(np.zeros(model.size_joint_feature) if w is None else w)

    def _fit(self, model: DistroModel, watch: Watch) -> None:
        corpus = self.problem.corpus
        if self.learner is None:
            model._warn_of_memory(len(corpus))
        X = corpus.samples
        if model._chain_order == 0:
            X = as_samples(corpus.features)
        elif X is None:
            X = [corpus.cut(i, i + 1).features for i in range(len(corpus))]
        self.learner = self._clone(model)
        if getattr(self.learner, "random_state", 0) is None:
            self.learner.random_state = self.seed
        if self.template.logger is not None:
            self.learner.logger = lambda _, iteration: watch.call(self._log, model, iteration)
        self.learner.fit(X, model._unstack(corpus, self.problem.labels), initialize=False)

    def _clone(self, model: Any) -> Any:
        bare = copy.copy(self.template)
        bare.model, bare.logger = None, None  # the logger is the user's own, not to be copied
        learner = clone(bare)
        learner.model = model
        return learner

    def _log(self, model: DistroModel, iteration: Any) -> None:
        """Show the user's logger a learner that can be pickled and can predict."""
        shown = copy.copy(self.learner)
        shown.__dict__.update(self.template.get_params(deep=False), model=model)
        for name, value in self.learner.__dict__.items():
            if name.startswith("_") and callable(value):
                delattr(shown, name)
        self.template.logger(shown, iteration)

    @contextmanager
    def _guarded(self) -> Iterator[Watch]:
        """Seed, then restore, the global state that stock learners use."""
        options = dict(cvxopt.solvers.options)
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(self.seed)  # noqa: NPY002
        cvxopt.solvers.options["show_progress"] = False
        try:
            with unswallowed() as watch:
                yield watch
        finally:
            np.random.set_state(state)  # noqa: NPY002
            cvxopt.solvers.options.clear()
            cvxopt.solvers.options.update(options)
