"""The dual solver's decisions: how closely to solve, when to search all labels, when to stop."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ....core.types import Array
from ....core.weights import is_identity
from ..base import SolverOptions
from ..problem import Problem


class Gaps(NamedTuple):
    """Relative duality gaps: with ``A`` fixed, and at the first and last of its rounds.

    The epochs' estimate sees only the labels that they try, and so runs low. An exact pass is
    dear, so on a large problem it waits until the estimate is down to ``aim`` times the gap.
    """

    fixed: float
    learning: float
    aim: float = 1.0


#: Nodes x d x m from which a pass of inference is too slow to make in every round.
LARGE = 5e7
#: Where the dual solver stops.
GAPS = Gaps(0.01, 0.01)
#: On a large problem, closing the gap takes most of the time and dev accuracy ignores it.
LARGE_GAPS = Gaps(0.03, 0.15, 0.8)
#: A large chain is as accurate after an annealed epoch at these gaps as at any smaller one.
LARGE_CHAIN_GAPS = Gaps(0.2, 0.4, 0.6)
#: A rough round takes an epoch or two, and has an objective this much above a finished one's.
ROUGHNESS = 0.6
#: The first step of ``A`` undoes much of the solve before it, so a large chain's first solve may
#: stop at this estimated gap.
ROUGH_START = 0.6
#: This many rounds make up for a rough start: dev accuracy is the same.
MANY_ROUNDS = 5
# A solve that starts afresh with a chain's triples needs this many epochs to be safe.
_EPOCHS_FOR_TRIPLES = 100
# An annealed epoch's estimate of the gap comes to this share of the estimate before it.
_ANNEALED_SHARE = 0.8
# Candidate labels are out of date once the labels' vectors have moved this far on average.
_STALE = 0.2


@dataclass(frozen=True)
class Schedule:
    """How closely the dual solver works on one problem.

    Attributes
    ----------
    gaps : Gaps
    estimates : bool
        Whether rounds trust the epochs' estimate of the gap, so that only the final solve makes
        exact passes. So it is on a large problem with no ``tol``.
    may_postpone : bool
        Whether a chain's triples may wait for the final solve. A step with them costs d^3, and
        ``A`` learns as well without.
    may_start_rough : bool
        Whether the first solve may stop at `ROUGH_START`, if `MANY_ROUNDS` follow it.
    rough_rounds : bool
        Whether each round stops as soon as it has beaten the one before.
    rough_start : bool
        Whether the first solve does stop at `ROUGH_START`.
    """

    gaps: Gaps
    estimates: bool = False
    may_postpone: bool = False
    may_start_rough: bool = False
    rough_rounds: bool = False
    rough_start: bool = False

    @classmethod
    def of(cls, problem: Problem, A: Array, options: SolverOptions, explores: bool) -> "Schedule":
        """Choose for a problem, whose dual state ``explores`` all labels in every epoch or not."""
        order = problem.structure.order
        if options.tol is not None:
            return cls(Gaps(options.tol, options.tol))
        if len(problem.labels) * A.size <= options.share * LARGE:
            return cls(GAPS)
        has_costly_triples = order == 2 and not is_identity(A)
        return cls(
            LARGE_CHAIN_GAPS if order else LARGE_GAPS,
            estimates=not explores,
            may_postpone=has_costly_triples and options.max_passes >= _EPOCHS_FOR_TRIPLES,
            may_start_rough=order > 0,
        )

    def for_last_of(self, n_rounds: int) -> "Schedule":
        """Return the schedule for rounds of which only the last one's weights will be used."""
        rough_start = self.may_start_rough and n_rounds >= MANY_ROUNDS
        return replace(self, rough_rounds=self.estimates, rough_start=rough_start)


class Searches:
    """When an epoch searches all labels for candidates. New ones turn up ever more rarely."""

    def __init__(self, A: Array, is_large: bool) -> None:
        self.is_large = is_large
        #: The vectors at the last search.
        self.vectors = A
        #: The epoch of the next search.
        self.next_epoch = 0
        #: The epochs that came before the present dual variables.
        self.first_epoch = 0

    def note(self, epoch: int, A: Array) -> None:
        """Record a search. The next is at twice the variables' age, or later on a large problem."""
        age = epoch - self.first_epoch
        factor = 4 if self.is_large and age >= 4 else 2
        self.next_epoch = self.first_epoch + factor * age
        self.vectors = A

    def bring_forward(self) -> None:
        """Have the next epoch search."""
        self.next_epoch = 0

    def are_stale(self, A: Array) -> bool:
        """Tell whether the vectors have moved far since the last search."""
        return bool(np.linalg.norm(A - self.vectors, axis=0).mean() > _STALE)


@dataclass
class StoppingRule:
    """Decides, from the epochs' estimates, when one run of them may have reached its goal.

    Attributes
    ----------
    aim : float
        The estimated relative gap that is enough.
    enough : float
        An objective below this is enough too, whatever the gap.
    ends_annealed : bool
        Whether the run must end with an annealed epoch.
    """

    aim: float
    enough: float = -math.inf
    ends_annealed: bool = False
    #: Whether the next epoch is to be annealed.
    anneals: bool = False
    #: The first epoch after which the run may stop.
    earliest: int = 0

    def may_stop(self, epoch: int, primal: float, dual: float) -> bool:
        """Tell whether the epoch just run seems to have reached the goal."""
        is_ready = self.anneals or not self.ends_annealed
        return is_ready and epoch >= self.earliest and self._is_met(primal, dual)

    def put_off(self, epoch: int) -> None:
        """Wait after an exact pass has shown the estimate to be wrong; longer in a long run."""
        self.earliest = epoch + 2 + epoch // 16

    def plan_next(self, epoch: int, primal: float, dual: float) -> None:
        """Anneal the next epoch if that should reach the goal."""
        expected = dual + _ANNEALED_SHARE * (primal - dual)
        is_near = self._is_met(expected, dual)
        self.anneals = self.ends_annealed and is_near and epoch + 1 >= self.earliest

    def _is_met(self, primal: float, dual: float) -> bool:
        return primal - dual <= self.aim * primal or primal < self.enough
