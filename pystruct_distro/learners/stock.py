"""Solving for ``w`` with any of pystruct's learners, from scratch under each ``A``.

With ``h`` ranging over hidden states, its latent learners minimise::

    1/2 |w|^2 + C * sum_i (max_h (score + loss) - max_{h of the true labels} score)

Once each sample's best true states are fixed, that is an ordinary problem, with states as labels.
"""

import copy
import math
import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cvxopt.solvers
import numpy as np
from sklearn.base import clone

from ..core.structure import Structure
from ..core.types import Array
from ..core.weights import Weights
from ..models.base import warn_of_memory
from ..models.inputs import as_samples
from ..training.solvers.base import Solution, Solver
from ..training.solvers.problem import Problem
from .ours import with_vectors


def with_model(learner: Any, model: Any) -> Any:
    """Return a copy of a learner that holds this model."""
    other = copy.copy(learner)
    if "base_ssvm" in vars(other):  # LatentSSVM keeps its model and its weights there
        other.base_ssvm = copy.copy(other.base_ssvm)
    other.model = model
    return other


class Watch:
    """Remembers an interrupt, so that it can be raised again once the learner returns."""

    def __init__(self) -> None:
        self.interrupted = False

    def call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call one of our hooks from inside the learner, noting an interrupt on its way out."""
        try:
            return function(*args, **kwargs)
        except KeyboardInterrupt:
            self.interrupted = True
            raise


@contextmanager
def unswallowed() -> Iterator[Watch]:
    """Raise ``KeyboardInterrupt`` on leaving if there was one inside, whatever became of it.

    In a learner's first pass it comes out as ``UnboundLocalError`` or ``IndexError``.
    """
    watch = Watch()
    previous = signal.getsignal(signal.SIGINT)
    listening = callable(previous) and threading.current_thread() is threading.main_thread()
    if listening:
        signal.signal(signal.SIGINT, lambda *args: watch.call(previous, *args))  # type: ignore[arg-type]
    try:
        yield watch
    except Exception:
        if not watch.interrupted:
            raise
    finally:
        if listening:
            signal.signal(signal.SIGINT, previous)
    if watch.interrupted:
        raise KeyboardInterrupt


class StockSolver(Solver):
    """Fits a fresh clone each time: a used one would carry over weights from another ``A``.

    A stock learner speaks pystruct's interface, so this is where the model itself is needed.
    """

    has_gradient = False

    def __init__(self, learner: Any, problem: Problem, seed: int) -> None:
        super().__init__(problem, learner.C)
        self.learner, self.seed = learner, seed
        self.fitted: Any = None
        #: The structure under the learner's ``switch_to``, if it has one.
        self.switched = self._switched(getattr(learner, "switch_to", None))

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        model = with_vectors(self.learner.model, A)
        with self._guarded() as watch:
            self._fit(model, watch)
        if self.switched and self.fitted.model.inference_method == self.learner.switch_to:
            self.learner.model.inference_method = self.learner.switch_to  # and so it stays
            self.problem = replace(self.problem, structure=self.switched)
        weights = self.problem.structure.layout.unpack(self.fitted.w.copy(), A)
        return Solution(weights, self.problem.evaluate(weights, self.C)[0])

    def partial(self, A: Array) -> Weights:
        layout = self.problem.structure.layout
        return layout.unpack(getattr(self.fitted, "w", np.zeros(layout.size(len(A)))), A)

    def _fit(self, model: Any, watch: Watch) -> None:
        if self.fitted is None:
            warn_of_memory(model, len(self.problem.corpus))
        self.fitted = self._clone(model)
        if getattr(self.fitted, "random_state", 0) is None:
            self.fitted.random_state = self.seed
        if self.learner.logger is not None:
            self.fitted.logger = lambda _, iteration: watch.call(self._log, model, iteration)
        self.fitted.fit(*self._training_set(), initialize=False)

    def _training_set(self) -> tuple[Any, Any]:
        """Return the problem's samples and labels as a stock learner takes them."""
        corpus = self.problem.corpus
        Y = corpus.as_given(self.problem.labels)
        if corpus.is_rows:
            return as_samples(corpus.features.matrix()), Y
        return [corpus.sample(i) for i in range(len(corpus))], Y

    def _switched(self, method: Any) -> Structure | None:
        if method is None:
            return None
        model = copy.copy(self.learner.model)
        model.inference_method = method
        try:
            return model.describe_structure(*self._training_set()).structure  # type: ignore[no-any-return]
        except ValueError as error:
            learner = f"{type(self.learner).__name__}(switch_to={method!r})"
            raise ValueError(f"{learner} cannot train this model: {error}") from None

    def _clone(self, model: Any) -> Any:
        bare = copy.copy(self.learner)
        bare.model, bare.logger = None, None  # the logger is the user's own, not to be copied
        learner = clone(bare)
        learner.model = model
        return learner

    def _log(self, model: Any, iteration: Any) -> None:
        """Show the user's logger a learner that can be pickled and can predict."""
        shown = copy.copy(self.fitted)
        shown.__dict__.update(self.learner.get_params(deep=False), model=model)
        for name, value in self.fitted.__dict__.items():
            if name.startswith("_") and callable(value):
                delattr(shown, name)
        self.learner.logger(shown, iteration)

    @contextmanager
    def _guarded(self) -> Iterator[Watch]:
        """Seed, then restore, the global state that stock learners use."""
        options = dict(cvxopt.solvers.options)
        start_method = multiprocessing.get_start_method(allow_none=True)  # joblib would fix it
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(self.seed)  # noqa: NPY002
        cvxopt.solvers.options["show_progress"] = False
        try:
            with unswallowed() as watch:
                yield watch
        finally:
            np.random.set_state(state)  # noqa: NPY002
            multiprocessing.set_start_method(start_method, force=True)
            cvxopt.solvers.options.clear()
            cvxopt.solvers.options.update(options)


class LatentSolver(Solver):
    """Its ``problem`` holds the best solution's states, so a state keeps its meaning as A moves."""

    inner: Any = None

    def __init__(
        self,
        learner: Any,
        problem: Problem,
        inner: Callable[[Problem, Array], Solver],
        saved: object,
    ) -> None:
        super().__init__(problem, learner.C)
        self.learner, self.new_inner = learner, inner
        self.best: Weights | None = saved if isinstance(saved, Weights) else None
        self.problem = problem if self.best is None else problem.completed(self.best)

    @property
    def variables(self) -> Weights | None:
        return self.best

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        weights, completed = self._fit(A)
        objective = completed.evaluate(weights, self.C)[0]
        if objective < to_beat:
            self.best, self.problem = weights, completed
        return Solution(weights, objective)

    def close(self, kept: Weights) -> None:
        self.best = kept

    def partial(self, A: Array) -> Weights:
        return self.inner.partial(A)  # type: ignore[no-any-return]

    def _fit(self, A: Array) -> tuple[Weights, Problem]:
        """Return the weights under ``A``, and the problem with their best true states."""
        raise NotImplementedError


class AlternatingSolver(LatentSolver):
    """As ``LatentSSVM``: solves for ``w`` with its base learner, finds the states, and repeats."""

    def gradient(self, last: Solution) -> Array:
        return self.inner.gradient(last)  # type: ignore[no-any-return]

    def _fit(self, A: Array) -> tuple[Weights, Problem]:
        problem = self.problem
        for iteration in range(self.learner.latent_iter):
            if self.inner is None or not np.array_equal(self.inner.problem.labels, problem.labels):
                self.inner = self.new_inner(problem, A)
                self.inner.report = self.report
            weights = self.inner.finish(self.inner.solve(A), learned=False).weights
            self._log(weights, iteration)
            problem = problem.completed(weights)
            if np.array_equal(self.inner.problem.labels, problem.labels):
                break
        return weights, problem

    def _log(self, weights: Weights, iteration: int) -> None:
        if self.learner.logger is not None:
            shown = with_model(self.learner, with_vectors(self.learner.model, weights.A))
            shown.w = self.problem.structure.layout.flatten(weights)
            self.learner.logger(shown, iteration)


class ResumingSolver(StockSolver):
    """Starts from ``start``, since a random ``w`` would deal the states out anew."""

    start: Weights | None = None

    def _training_set(self) -> tuple[Any, Any]:
        X, states = super()._training_set()
        return X, list(map(self.learner.model.label_from_latent, states))

    def _clone(self, model: Any) -> Any:
        learner = super()._clone(model)
        if self.start is not None:
            learner.w = self.problem.structure.layout.flatten(self.start)
        return learner


class SubgradientSolver(LatentSolver):
    """Runs ``SubgradientLatentSSVM``, which finds each sample's states as it goes."""

    has_gradient = False

    def _fit(self, A: Array) -> tuple[Weights, Problem]:
        self.inner = self.inner or self.new_inner(self.problem, A)
        self.inner.start = self.best
        weights = self.inner.solve(A).weights
        return weights, self.problem.completed(weights)
