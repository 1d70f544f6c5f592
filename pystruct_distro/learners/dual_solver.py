"""The loop around the dual epochs: when to explore, when to check the gap, when to stop."""

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ..core.types import Array
from ..models.base import DistroModel
from ..models.validation import check_count
from .compiled_dual import CompiledDual
from .oracle_dual import OracleDual
from .problem import Problem, check_number, regulariser
from .solver import Solution, Solver

# A problem is large if nodes x d x m exceeds this. There, closing the gap takes most of the time
# and dev accuracy ignores it, so the default gaps are wider.
_LARGE = 5e7


class _Gaps(NamedTuple):
    """Relative gaps: with ``A`` fixed, before the first step of ``A``, and after the last."""

    fixed: float
    first: float
    last: float


_SMALL_GAPS, _LARGE_GAPS = _Gaps(0.01, 0.01, 0.01), _Gaps(0.03, 0.6, 0.15)


class SavedDuals(NamedTuple):
    """Dual variables. They stay feasible for any features, ``A`` and ``C``, given these labels."""

    labels: Array
    offsets: Array
    order: int | None
    m: int
    variables: Any


class DualSolver(Solver):
    """Runs epochs until an exact pass of inference shows the duality gap to be small enough.

    ``on_epoch(gap)`` is called after each epoch with the estimated relative gap, and
    ``on_check(primal, dual)`` after each exact pass.
    """

    def __init__(
        self, learner: Any, model: DistroModel, problem: Problem, saved: SavedDuals | None = None
    ) -> None:
        self.C = check_number(learner.C, "C")
        self.gaps = _LARGE_GAPS if len(problem.labels) * model.A.size > _LARGE else _SMALL_GAPS
        if learner.tol is not None:
            self.gaps = _Gaps(*[check_number(learner.tol, "tol", zero=True)] * 3)
        self.max_iter = check_count(learner.max_iter, "max_iter")
        self.random = check_random_state(copy.deepcopy(learner.random_state))
        self.model, self.problem = model, problem
        self.key = (problem.labels, problem.corpus.offsets, model._chain_order, len(problem.costs))
        fits = saved is not None and all(map(np.array_equal, saved, self.key))  # type: ignore[arg-type]
        state = OracleDual if model._chain_order is None else CompiledDual
        self.state = state(
            model, problem, self.C, copy.deepcopy(saved[-1]) if saved and fits else None
        )
        self.n_epochs = self.last_search = 0
        self.gap = math.inf
        self.on_epoch: Callable[[float], None] = lambda gap: None
        self.on_check: Callable[[float, float], None] = lambda primal, dual: None

    @property
    def variables(self) -> SavedDuals:  # type: ignore[override]
        return SavedDuals(*self.key, self.state.variables)

    def solve(self, model: DistroModel, to_beat: float = math.inf) -> Solution:
        tol = self.gaps.fixed if to_beat < math.inf else self.gaps.first
        objective = self.run(model, tol, to_beat)
        return Solution(model, self.state.tensors(), objective)  # a new A gets new arrays

    def finish(self, best: Solution, learned: bool) -> Solution:
        tol = self.gaps.last if learned else self.gaps.fixed
        if best.model is self.model and self.gap <= tol:
            return best
        model = copy.copy(best.model)  # counts as new, so that best keeps its arrays
        objective = self.run(model, tol)
        self.warn_unless_converged(tol)
        return (
            Solution(model, self.state.tensors(), objective) if objective < best.objective else best
        )

    def gradient(self, last: Solution) -> Array:
        return self.state.gradient(last.model, last.tensors)

    def partial(self, model: DistroModel) -> Sequence[Array]:
        return self.state.tensors()

    def run(self, model: DistroModel, tol: float, to_beat: float = math.inf) -> float:
        """Run to a relative gap of ``tol``, or until ``to_beat`` is decided; return the primal."""
        if model is not self.model:
            self.model = model
            self.state.rebase(model)
        racing, dual, next_check = to_beat < math.inf, 0.0, 0
        for epoch in range(self.max_iter):
            self.n_epochs += 1
            # New candidates turn up ever more rarely, and each exact pass offers some too.
            explore = self.state.always_explores or self.n_epochs >= 2 * self.last_search
            self.last_search = self.n_epochs if explore else self.last_search
            estimate = self.state.epoch(self.random.permutation(len(self.problem.corpus)), explore)
            # The dual only rises, so an old value serves while the end is far off.
            if racing or explore or epoch == 0 or estimate <= 2 * tol * dual:
                dual = self._dual()
            if racing and dual >= to_beat:
                self.gap = math.inf
                return math.inf
            self.on_epoch(estimate / max(dual + estimate, 1e-300))
            promising = estimate <= tol * (dual + estimate) or (
                racing and dual + estimate < to_beat
            )
            if (promising and epoch >= next_check) or epoch == self.max_iter - 1:
                primal = self._check()
                if self.gap <= tol or (racing and primal < to_beat):
                    break
                next_check = epoch + 2 + epoch // 16
        return primal

    def warn_unless_converged(self, tol: float) -> None:
        if self.gap > tol:
            warnings.warn(
                f"DualCoordinateSSVM stopped after max_iter={self.max_iter} epochs with a relative "
                f"duality gap of {self.gap:.2g}, above {tol:.2g}. Raise max_iter, lower C or scale "
                "the features.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _dual(self) -> float:
        return self.state.expected_loss() - regulariser(self.model, self.state.tensors())

    def _check(self) -> float:
        primal, labellings = self.problem.evaluate(self.model, self.state.tensors(), self.C)
        if not math.isfinite(primal):
            raise ValueError("the weights overflowed: lower C or scale the features down")
        self.state.offer(labellings)
        self.last_search = self.n_epochs
        dual = self._dual()
        self.gap = max(primal - dual, 0.0) / primal if primal else 0.0
        self.on_check(primal, dual)
        return primal
