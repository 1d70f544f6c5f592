"""The loop around the dual epochs: when to look for new labels, check the gap, and stop."""

import copy
import math
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ....core.structure import Kind
from ....core.types import Array, Labellings
from ....core.weights import Weights
from ....inference.threads import check_jobs, using_threads
from ..base import Solution, Solver, SolverOptions
from ..problem import Problem
from .chain import ChainDual
from .flat import LabelSetDual, MulticlassDual
from .graph import GraphDual
from .oracle import OracleDual
from .schedule import MANY_ROUNDS, ROUGH_START, ROUGHNESS, Schedule

# What a settling epoch's estimate of the gap comes to, as a share of the epoch's before it.
_SETTLED_SHARE = 0.8
# Candidate labels are out of date once the labels' vectors have moved this far.
_STALE = 0.2
_OVERFLOW = "the weights overflowed: lower C or scale the features down"


class DualState(Protocol):
    """The dual variables of one problem, and the weights that they imply under some ``A``.

    One is made from the problem, ``A``, ``C``, and earlier `variables` or None.
    """

    #: Whether every visit looks at all labels. If not, it keeps candidates between searches.
    always_explores: bool

    @property
    def weights(self) -> Weights:
        """The weights as they stand."""

    @property
    def variables(self) -> object:
        """What a later fit on the same labels can start from."""

    def epoch(self, visit: Array, explore: bool, settle: bool = False) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap.

        To ``explore`` is to look among all labels for those worth trying. To ``settle`` is to take
        ever shorter steps, which calms the weights of common features as averaging would.
        """

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""

    def deferred(self) -> Weights:
        """Return the weights as they stand, in whatever form takes least memory."""

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""

    def offer(self, labellings: Labellings) -> None:
        """Have the next epochs consider the labels that exact inference found."""

    def gradient(self) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, m)."""


#: The dual state of each `Structure.kind`.
DUALS: dict[Kind, Callable[[Problem, Array, float, Any], DualState]] = {
    "rows": MulticlassDual,
    "chains": ChainDual,
    "label sets": LabelSetDual,
    "graphs": GraphDual,
    "general": OracleDual,
}


class SavedDuals(NamedTuple):
    """Dual variables. They stay feasible for any features, ``A`` and ``C``, given these labels."""

    key: tuple[Any, ...]
    variables: object

    def suited_to(self, key: tuple[Any, ...]) -> object:
        """Return a copy of the variables if they belong to a problem with this key, else None."""
        same = all(map(np.array_equal, self.key, key))
        return copy.deepcopy(self.variables) if same else None


def relative_gap(primal: float, dual: float) -> float:
    """Return the duality gap as a share of the objective."""
    return max(primal - dual, 0.0) / primal if primal else 0.0


class DualSolver(Solver):
    """Runs epochs until an exact pass of inference shows the duality gap to be small enough.

    On a large problem with no ``tol``, only `finish` makes such a pass: `solve` trusts the epochs'
    own estimate. ``max_iter`` bounds the epochs under any one ``A``, finishing
    included.
    """

    def __init__(
        self, problem: Problem, A: Array, options: SolverOptions, saved: object = None
    ) -> None:
        super().__init__(problem, options.C)
        structure = problem.structure
        self.max_iter, self.n_jobs = options.max_iter, check_jobs(options.n_jobs)
        self.random = check_random_state(copy.deepcopy(options.random_state))
        sizes = structure.n_states, len(structure.layout)
        self.key = problem.labels, problem.corpus.offsets, structure.kind, sizes
        variables = saved.suited_to(self.key) if isinstance(saved, SavedDuals) else None
        self.state = DUALS[structure.kind](problem, A, self.C, variables)
        self.schedule = Schedule.of(problem, A, options, self.state.always_explores)
        if variables is not None:
            self.schedule = replace(self.schedule, may_postpone=False)
        #: Whether only the last solution counts, and whether a chain's triples wait for it.
        self.hurried = self.postponed = False
        self.starts_rough = False
        #: Called with the weights after each epoch and its number, and at last with "final".
        self.on_epoch: Callable[[Weights, int | str], None] = lambda weights, epoch: None
        #: The epochs so far, and how many of them came before the present dual variables.
        self.n_epochs = self.born = 0
        #: The epoch that will next look for candidate labels, and the vectors when one last did.
        self.next_search, self.searched = 0, A
        #: The relative gap of the weights as they stand, if an exact pass has measured it.
        self.gap = math.inf
        #: The epochs spent under the present ``A``, and under that of the best solution.
        self.spent = self.spent_on_best = 0
        self.bound_on_best = 0.0
        self.started = time.perf_counter()
        #: The objective, its dual bound and the seconds elapsed, at each exact pass.
        self.checks: list[tuple[float, float, float]] = []
        #: The same, as the last epoch estimated them.
        self.latest = (math.inf, 0.0, 0.0)

    @property
    def variables(self) -> SavedDuals | None:
        return None if self.postponed else SavedDuals(self.key, self.state.variables)

    def working(self) -> AbstractContextManager[None]:
        return using_threads(self.n_jobs)

    def hurry(self, n_rounds: int) -> float:
        self.hurried = self.schedule.estimates
        self.starts_rough = self.schedule.may_start_rough and n_rounds >= MANY_ROUNDS
        if self.hurried and self.schedule.may_postpone:
            first_order = ChainDual(self.problem, self.state.weights.A, self.C, None, 1)
            self.postponed, self.state = True, first_order
        return ROUGHNESS if self.hurried else 0.0

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        if self.n_epochs:
            self.state.rebase(A)
        # A round that will be judged is solved as the first is, or it would seem worse than it is.
        judged = self.schedule.estimates and not self.hurried
        if judged or (
            self.schedule.estimates and np.linalg.norm(A - self.searched, axis=0).mean() > _STALE
        ):
            self.next_search = 0
        self.spent, is_trial = 0, to_beat < math.inf and not judged
        if self.starts_rough and not self.n_epochs:
            solution = self._rough_start()
        else:
            tol = self.schedule.gaps.fixed if is_trial else self.schedule.gaps.learning
            solution = self.run(tol, to_beat, exact=not self.schedule.estimates)
        if solution.objective < to_beat:
            self.spent_on_best, self.bound_on_best = self.spent, self.latest[1]
        return solution._replace(weights=self.state.deferred()) if self.hurried else solution

    def finish(self, best: Solution, learned: bool) -> Solution:
        tol = self.schedule.gaps.learning if learned else self.schedule.gaps.fixed
        if best.weights.A is self.state.weights.A and self.gap <= tol:
            return best
        self.spent, exact = self.spent_on_best, not self.schedule.estimates
        if self.spent == self.max_iter:
            last = best if exact else Solution(best.weights, self._evaluate(best.weights)[0])
            self.gap = relative_gap(last.objective, self.bound_on_best)
        else:
            if learned and not exact:
                self.next_search = 0
            if self.postponed:
                self.state = ChainDual(self.problem, best.weights.A, self.C, None)
                self.postponed, self.born = False, self.n_epochs
            elif not self.hurried or best.weights.A is not self.state.weights.A:
                self.state.rebase(best.weights.A)  # in new arrays, so that best keeps its own
            last, self.spent_on_best = self.run(tol), self.spent
        self.warn_unless_converged(tol)
        return best if exact and best.objective <= last.objective else last

    def close(self, kept: Weights) -> None:
        self.on_epoch(kept, "final")

    def gradient(self, last: Solution) -> Array:
        return self.state.gradient()

    def partial(self, A: Array) -> Weights:
        return self.state.weights

    def run(self, tol: float, to_beat: float = math.inf, exact: bool = True) -> Solution:
        """Run to a relative gap of ``tol``, or until it is clear whether ``to_beat`` is beaten."""
        # Weights that will be judged must reach ``tol`` even so, and end settled.
        on_trial, settle, next_check = to_beat < math.inf and (exact or self.hurried), False, 0
        must_settle = not self.state.always_explores and not on_trial
        aim = self.schedule.gaps.aim * tol if self.schedule.estimates else tol
        for epoch in range(self.max_iter - self.spent):
            settle = settle or (must_settle and self.spent + 1 == self.max_iter > 2)
            upper, dual = self._epoch(settle)
            if dual >= to_beat:
                return Solution(self.state.weights, math.inf)
            may_stop = (settle or not must_settle) and epoch >= next_check
            promising = upper - dual <= aim * upper or (on_trial and upper < to_beat)
            if (may_stop and promising) or self.spent == self.max_iter:
                objective = self._check() if exact else upper
                if not exact or self.gap <= tol or (on_trial and objective < to_beat):
                    break
                next_check = epoch + 2 + epoch // 16
            expected = _SETTLED_SHARE * (upper - dual)
            near = expected <= aim * (dual + expected) or (on_trial and dual + expected < to_beat)
            settle = must_settle and near and epoch + 1 >= next_check
        return Solution(self.state.weights, objective)

    def warn_unless_converged(self, tol: float) -> None:
        if self.gap > tol:
            warnings.warn(
                f"training stopped after max_iter={self.max_iter} epochs with a relative "
                f"duality gap of {self.gap:.2g}, above {tol:.2g}. Raise max_iter, lower C or scale "
                "the features.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _rough_start(self) -> Solution:
        """Solve roughly. The rounds must beat the minimum, which is about midway across the gap."""
        weights, _ = self.run(ROUGH_START / self.schedule.gaps.aim, exact=False)
        return Solution(weights, sum(self.latest[:2]) / 2)

    def _note_search(self) -> None:
        """New candidate labels turn up ever more rarely, so wait ever longer to look again."""
        self.searched = self.state.weights.A
        age = self.n_epochs - self.born
        self.next_search = self.born + age * (4 if self.schedule.estimates and age >= 4 else 2)

    def _epoch(self, settle: bool) -> tuple[float, float]:
        """Run an epoch; return its estimate of the objective, and the dual objective."""
        self.n_epochs, self.spent, self.gap = self.n_epochs + 1, self.spent + 1, math.inf
        visit = self.random.permutation(len(self.problem.corpus))
        due = self.state.always_explores or self.n_epochs >= self.next_search
        if explore := due and not settle:
            self._note_search()
        estimate = self.state.epoch(visit, explore, settle)
        dual = self.state.expected_loss() - self.problem.regulariser(self.state.weights)
        if not math.isfinite(dual):
            raise ValueError(_OVERFLOW)
        self.latest = dual + estimate, dual, time.perf_counter() - self.started
        share = estimate / max(dual + estimate, estimate, 1e-300)
        self.report("epoch", self.n_epochs, f"gap about {share:.2%}")
        self.on_epoch(self.state.weights, self.n_epochs - 1)
        return self.latest[:2]

    def _evaluate(self, weights: Weights) -> tuple[float, Labellings]:
        primal, labellings = self.problem.evaluate(weights, self.C)
        if not math.isfinite(primal):
            raise ValueError(_OVERFLOW)
        return primal, labellings

    def _check(self) -> float:
        """Measure the gap by an exact pass, and return the objective."""
        (primal, labellings), dual = self._evaluate(self.state.weights), self.latest[1]
        self.state.offer(labellings)
        self._note_search()
        self.gap = relative_gap(primal, dual)
        self.checks.append((primal, dual, time.perf_counter() - self.started))
        return primal
