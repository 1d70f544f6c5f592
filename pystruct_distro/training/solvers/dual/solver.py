"""The loop around the dual epochs. Its `schedule` says when to search, to check and to stop."""

import copy
import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.utils import check_random_state

from ....core.structure import Kind
from ....core.types import Array, Labellings, Matrix
from ....core.weights import Weights
from ....inference.threads import check_jobs, using_threads
from ....kernels.duals import MASK
from ..base import Solution, Solver, SolverOptions, warn_of_gap
from ..problem import Problem
from .chain import ChainDual
from .compiled import CompiledDual
from .flat import LabelSetDual, MulticlassDual
from .graph import GraphDual
from .oracle import OracleDual
from .schedule import ROUGH_START, ROUGHNESS, Schedule, Searches, StoppingRule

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

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap.

        To ``explore`` is to look among all labels for those worth trying. To ``anneal`` is to take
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


class Bounds(NamedTuple):
    """The objective, its dual lower bound, and the seconds that it took to reach them."""

    primal: float
    dual: float
    seconds: float


class DualSolver(Solver):
    """Runs epochs until an exact pass of inference shows the duality gap to be small enough.

    On a large problem with no ``tol``, only `finish` makes such a pass: `solve` trusts the epochs'
    estimate. ``max_iter`` bounds the epochs under any one ``A``, finishing included.
    """

    def __init__(
        self, problem: Problem, A: Array, options: SolverOptions, saved: object = None
    ) -> None:
        super().__init__(problem, options.C)
        structure = problem.structure
        self.options = options
        self.random = check_random_state(copy.deepcopy(options.random_state))
        sizes = structure.n_states, len(structure.layout)
        self.key = problem.labels, problem.corpus.offsets, structure.kind, sizes
        variables = saved.suited_to(self.key) if isinstance(saved, SavedDuals) else None
        self.state = DUALS[structure.kind](problem, A, self.C, variables)
        self.schedule = Schedule.of(problem, A, options, self.state.always_explores)
        if variables is not None:
            self.schedule = replace(self.schedule, may_postpone=False)
        self.searches = Searches(A, self.schedule.estimates)
        #: Whether a chain's triples are waiting for the final solve.
        self.postponed = False
        #: Called with the weights after each epoch and its number, and at last with "final".
        self.on_epoch: Callable[[Weights, int | str], None] = lambda weights, epoch: None
        self.n_epochs = 0
        #: The epochs under the present ``A``.
        self.spent = 0
        #: The epochs under the best solution's ``A``, and its dual bound.
        self.spent_on_best, self.bound_on_best = 0, 0.0
        #: The relative gap of the weights as they stand, if an exact pass has measured it.
        self.gap = math.inf
        self.started = time.perf_counter()
        #: What each exact pass found.
        self.checks: list[Bounds] = []
        #: What the last epoch estimated.
        self.latest = Bounds(math.inf, 0.0, 0.0)

    @property
    def variables(self) -> SavedDuals | None:
        return None if self.postponed else SavedDuals(self.key, self.state.variables)

    def working(self) -> AbstractContextManager[None]:
        return using_threads(check_jobs(self.options.n_jobs))

    def allow_rough_rounds(self, n_rounds: int) -> float:
        self.schedule = self.schedule.for_last_of(n_rounds)
        if not self.schedule.rough_rounds:
            return 0.0
        if self.schedule.may_postpone:
            self.state = ChainDual(self.problem, self.state.weights.A, self.C, None, order=1)
            self.postponed = True
        return ROUGHNESS

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        schedule = self.schedule
        if self.n_epochs:
            self.state.rebase(A)
        self.spent = 0
        # A round that will be judged is solved as the first is, or it would seem worse than it is.
        is_judged = schedule.estimates and not schedule.rough_rounds
        if is_judged or (schedule.estimates and self.searches.are_stale(A)):
            self.searches.bring_forward()
        if schedule.rough_start and not self.n_epochs:
            solution = self._rough_start()
        else:
            is_trial = to_beat < math.inf and not is_judged
            tol = schedule.gaps.fixed if is_trial else schedule.gaps.learning
            solution = self.run(tol, to_beat, exact=not schedule.estimates)
        if solution.objective < to_beat:
            self.spent_on_best, self.bound_on_best = self.spent, self.latest.dual
        if schedule.rough_rounds:
            return solution._replace(weights=self.state.deferred())
        return solution

    def finish(self, best: Solution, learned: bool) -> Solution:
        tol = self.schedule.gaps.learning if learned else self.schedule.gaps.fixed
        if best.weights.A is self.state.weights.A and self.gap <= tol:
            return best
        is_exact = not self.schedule.estimates
        self.spent = self.spent_on_best
        if self.spent == self.options.max_passes:
            last = best if is_exact else Solution(best.weights, self._evaluate(best.weights)[0])
            self.gap = relative_gap(last.objective, self.bound_on_best)
        else:
            if learned and not is_exact:
                self.searches.bring_forward()
            self._resume(best.weights.A)
            last = self.run(tol)
            self.spent_on_best = self.spent
        self.warn_unless_converged(tol)
        return best if is_exact and best.objective <= last.objective else last

    def close(self, kept: Weights) -> None:
        self.on_epoch(kept, "final")

    def gradient(self, last: Solution) -> Array:
        return self.state.gradient()

    def node_duals(self) -> Matrix | None:
        if not isinstance(self.state, CompiledDual):
            return None
        nodes, _, targets, amounts = self.state.moves
        return self.problem.node_duals(nodes, targets & MASK, amounts)

    def partial(self, A: Array) -> Weights:
        return self.state.weights

    def run(self, tol: float, to_beat: float = math.inf, exact: bool = True) -> Solution:
        """Run to a relative gap of ``tol``, or until it is clear whether ``to_beat`` is beaten."""
        rule = self._stopping_rule(tol, to_beat, exact)
        most = self.options.max_passes
        for epoch in range(most - self.spent):
            is_last = self.spent + 1 == most
            if is_last and most > 2:  # with fewer epochs, full steps gain more
                rule.anneals = rule.ends_annealed
            primal, dual, _ = self._epoch(rule.anneals)
            if dual >= to_beat:
                return Solution(self.state.weights, math.inf)
            if is_last or rule.may_stop(epoch, primal, dual):
                objective = self._check() if exact else primal
                if not exact or self.gap <= tol or objective < rule.enough:
                    break
                rule.put_off(epoch)
            rule.plan_next(epoch, primal, dual)
        return Solution(self.state.weights, objective)

    def warn_unless_converged(self, tol: float) -> None:
        if self.gap > tol:
            warn_of_gap(self.options, self.gap, tol)

    def _stopping_rule(self, tol: float, to_beat: float, exact: bool) -> StoppingRule:
        """A trial need only beat ``to_beat``. Weights that will be used must reach ``tol``."""
        aim = self.schedule.gaps.aim * tol if self.schedule.estimates else tol
        if to_beat < math.inf and (exact or self.schedule.rough_rounds):
            return StoppingRule(aim, enough=to_beat)
        return StoppingRule(aim, ends_annealed=not self.state.always_explores)

    def _rough_start(self) -> Solution:
        """Solve roughly. The rounds must beat the minimum, which is about midway across the gap."""
        weights, _ = self.run(ROUGH_START / self.schedule.gaps.aim, exact=False)
        return Solution(weights, (self.latest.primal + self.latest.dual) / 2)

    def _resume(self, A: Array) -> None:
        """Make the state ready for the final solve, under the best solution's ``A``."""
        if self.postponed:
            self.state = ChainDual(self.problem, A, self.C, None)
            self.postponed = False
            self.searches.first_epoch = self.n_epochs
        elif not self.schedule.rough_rounds or A is not self.state.weights.A:
            self.state.rebase(A)  # in new arrays, so that the best solution keeps its weights

    def _epoch(self, anneal: bool) -> Bounds:
        """Run an epoch, and return what it estimates."""
        self.n_epochs += 1
        self.spent += 1
        self.gap = math.inf
        visit = self.random.permutation(len(self.problem.corpus))
        is_due = self.state.always_explores or self.n_epochs >= self.searches.next_epoch
        explore = is_due and not anneal
        if explore:
            self.searches.note(self.n_epochs, self.state.weights.A)
        estimate = self.state.epoch(visit, explore, anneal)
        dual = self.state.expected_loss() - self.problem.regulariser(self.state.weights)
        if not math.isfinite(dual):
            raise ValueError(_OVERFLOW)
        self.latest = Bounds(dual + estimate, dual, time.perf_counter() - self.started)
        share = estimate / max(dual + estimate, estimate, 1e-300)
        self.report("epoch", self.n_epochs, f"gap about {share:.2%}")
        self.on_epoch(self.state.weights, self.n_epochs - 1)
        return self.latest

    def _evaluate(self, weights: Weights) -> tuple[float, Labellings]:
        primal, labellings = self.problem.evaluate(weights, self.C)
        if not math.isfinite(primal):
            raise ValueError(_OVERFLOW)
        return primal, labellings

    def _check(self) -> float:
        """Measure the gap by an exact pass, and return the objective."""
        primal, labellings = self._evaluate(self.state.weights)
        self.state.offer(labellings)
        self.searches.note(self.n_epochs, self.state.weights.A)
        self.gap = relative_gap(primal, self.latest.dual)
        self.checks.append(Bounds(primal, self.latest.dual, time.perf_counter() - self.started))
        return primal
