"""The loop around the dual epochs: when to look for new labels, check the gap, and stop."""

import copy
import math
import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ...checks import check_count, check_number
from ...core.structure import Structure
from ...core.types import Array
from ...core.weights import Weights
from ..defaults import Gaps, default_gaps
from ..problem import Problem
from ..solver import Solution, Solver
from .compiled import CompiledDual
from .label_sets import LabelSetDual
from .oracle import OracleDual


class SavedDuals(NamedTuple):
    """Dual variables. They stay feasible for any features, ``A`` and ``C``, given these labels."""

    key: tuple[Any, ...]
    variables: Any


def _state_class(structure: Structure) -> Any:
    """Choose the compiled epochs where the structure has any."""
    if structure.n_labels and len(structure.layout) == 1:
        return LabelSetDual
    return OracleDual if structure.chain_order is None else CompiledDual


class DualSolver(Solver):
    """Runs epochs until an exact pass of inference shows the duality gap to be small enough.

    The learner's ``max_iter`` bounds the epochs under any one ``A``, finishing included.
    """

    def __init__(
        self, learner: Any, problem: Problem, A: Array, seed: int = 0, saved: Any = None
    ) -> None:
        super().__init__(learner, problem, A, seed)
        self.gaps = default_gaps(len(problem.labels), *A.shape)
        if learner.tol is not None:
            self.gaps = Gaps(*[check_number(learner.tol, "tol", zero=True)] * 3)
        self.max_iter = check_count(learner.max_iter, "max_iter")
        self.random = check_random_state(copy.deepcopy(learner.random_state))
        order = problem.structure.chain_order
        self.key: Any = (
            problem.labels,
            problem.corpus.offsets,
            order,
            problem.structure.n_states,
            len(problem.structure.layout),
        )
        fits = isinstance(saved, SavedDuals) and all(map(np.array_equal, saved.key, self.key))
        start = copy.deepcopy(saved.variables) if fits else None
        self.state = _state_class(problem.structure)(problem, A, self.C, start)
        self.n_epochs = self.last_search = 0
        self.gap = math.inf
        #: The epochs spent under the present ``A``, and under that of the best solution.
        self.spent = self.spent_on_best = 0
        self.started = time.perf_counter()
        #: The objective, its dual bound and the seconds elapsed, at each exact pass.
        self.checks: list[tuple[float, float, float]] = []

    @property
    def variables(self) -> SavedDuals:
        return SavedDuals(self.key, self.state.variables)

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        if self.n_epochs:
            self.state.rebase(A)
        self.spent = 0
        solution = self.run(self.gaps.fixed if to_beat < math.inf else self.gaps.first, to_beat)
        self.spent_on_best = self.spent if solution.objective < to_beat else self.spent_on_best
        return solution

    def finish(self, best: Solution, learned: bool) -> Solution:
        tol = self.gaps.last if learned else self.gaps.fixed
        if best.weights.A is self.state.weights.A and self.gap <= tol:
            return best
        last, self.spent = best, self.spent_on_best
        if self.spent < self.max_iter:
            self.state.rebase(best.weights.A)  # in new arrays, so that best keeps its own
            last, self.spent_on_best = self.run(tol), self.spent
        self.warn_unless_converged(tol)
        return last if last.objective < best.objective else best

    def close(self, kept: Weights) -> None:
        self._log(kept, "final")

    def gradient(self, last: Solution) -> Array:
        return self.state.gradient()

    def partial(self, A: Array) -> Weights:
        return self.state.weights

    def run(self, tol: float, to_beat: float = math.inf) -> Solution:
        """Run to a relative gap of ``tol``, or until it is clear whether ``to_beat`` is beaten."""
        on_trial, dual, next_check = to_beat < math.inf, 0.0, 0
        for epoch in range(self.max_iter - self.spent):
            self.n_epochs, self.spent = self.n_epochs + 1, self.spent + 1
            # New candidate labels turn up ever more rarely, and each exact pass finds some too.
            explore = self.state.always_explores or self.n_epochs >= 2 * self.last_search
            self.last_search = self.n_epochs if explore else self.last_search
            estimate = self.state.epoch(self.random.permutation(len(self.problem.corpus)), explore)
            # The dual only rises, so an old value serves while the end is far off.
            if on_trial or explore or epoch == 0 or estimate <= 2 * tol * dual:
                dual = self._dual()
            upper = max(dual + estimate, 1e-300)
            self.report(f"epoch {self.n_epochs}, gap about {estimate / upper:.2%}")
            self._log(self.state.weights, self.n_epochs - 1)
            if on_trial and dual >= to_beat:
                self.gap = math.inf
                return Solution(self.state.weights, math.inf)
            promising = estimate <= tol * upper or (on_trial and upper < to_beat)
            if (promising and epoch >= next_check) or self.spent == self.max_iter:
                primal = self._check()
                if self.gap <= tol or (on_trial and primal < to_beat):
                    break
                next_check = epoch + 2 + epoch // 16
        return Solution(self.state.weights, primal)

    def record(self, learner: Any, weights: Weights) -> None:
        """Give a learner the attributes of a fitted one."""
        learner.w = self.problem.structure.layout.flatten(weights)
        learner.n_iter_, learner.duality_gap_ = self.n_epochs, self.gap
        curves = np.reshape(self.checks, (-1, 3)).T.tolist()
        learner.primal_objective_curve_, learner.objective_curve_, learner.timestamps_ = curves

    def warn_unless_converged(self, tol: float) -> None:
        if self.gap > tol:
            warnings.warn(
                f"DualCoordinateSSVM stopped after max_iter={self.max_iter} epochs with a relative "
                f"duality gap of {self.gap:.2g}, above {tol:.2g}. Raise max_iter, lower C or scale "
                "the features.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _log(self, weights: Weights, iteration: int | str) -> None:
        """Show the learner's logger, if it has one, a learner that predicts with these weights."""
        shown = self.learner
        if shown.logger is not None:
            if weights.A is not shown.model.A:
                shown = copy.copy(shown)
                shown.model = shown.model.with_vectors(weights.A)
            self.record(shown, weights)
            shown.logger(shown, iteration)

    def _dual(self) -> float:
        return self.state.expected_loss() - self.problem.regulariser(self.state.weights)

    def _check(self) -> float:
        primal, labellings = self.problem.evaluate(self.state.weights, self.C)
        if not math.isfinite(primal):
            raise ValueError("the weights overflowed: lower C or scale the features down")
        self.state.offer(labellings)
        self.last_search = self.n_epochs
        dual = self._dual()
        self.gap = max(primal - dual, 0.0) / primal if primal else 0.0
        self.checks.append((primal, dual, time.perf_counter() - self.started))
        return primal
