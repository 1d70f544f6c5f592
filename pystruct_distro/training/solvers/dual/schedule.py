"""How closely the dual solver works on a problem: the duality gaps at which it stops."""

from dataclasses import dataclass
from typing import NamedTuple

from ....core.types import Array
from ....core.weights import is_identity
from ..base import SolverOptions
from ..problem import Problem


class Gaps(NamedTuple):
    """Relative duality gaps: with ``A`` fixed, and at the first and last of its rounds.

    The epochs' own estimate sees only the labels that they try, and so runs low. An exact pass is
    dear, so on a large problem it waits until the estimate is down to ``aim`` times the gap.
    """

    fixed: float
    learning: float
    aim: float = 1.0


#: Where the dual solver stops.
GAPS = Gaps(0.01, 0.01)
#: On a large problem, closing the gap takes most of the time and dev accuracy ignores it. A chain
#: is as accurate after a settling epoch at these gaps as at any smaller one.
LARGE_GAPS, LARGE_CHAIN_GAPS = Gaps(0.03, 0.15, 0.8), Gaps(0.2, 0.4, 0.6)
#: Between the first and the last round of a large problem an epoch or two a round is enough, but
#: so rough a solve has an objective this much above that of a finished one.
ROUGHNESS = 0.6
#: The first step of ``A`` undoes much of the solve before it. With this many rounds to make up for
#: it, a large chain's first solve stops at this estimated gap, and dev accuracy is the same.
MANY_ROUNDS, ROUGH_START = 5, 0.6

#: Nodes x d x m from which a pass of inference is too slow to make in every round.
LARGE = 5e7


@dataclass(frozen=True)
class Schedule:
    """How closely the dual solver works on one problem.

    Attributes
    ----------
    gaps : Gaps
    estimates : bool
        Whether rounds trust the epochs' own estimate of the gap, so that only the final solve
        makes exact passes. So it is on a large problem with no ``tol``. Without a dev set, nobody
        sees such rounds' weights, and each stops as soon as it has beaten the one before.
    may_postpone : bool
        Whether a chain's triples may wait for the final solve. A step with them costs d^3, and
        ``A`` learns as well without; but the final solve then needs epochs to spare.
    may_start_rough : bool
        Whether the first solve may stop at `ROUGH_START`, if `MANY_ROUNDS` follow it.
    """

    gaps: Gaps
    estimates: bool = False
    may_postpone: bool = False
    may_start_rough: bool = False

    @classmethod
    def of(cls, problem: Problem, A: Array, options: SolverOptions, explores: bool) -> "Schedule":
        """Choose for a problem, whose dual state ``explores`` all labels in every epoch or not."""
        order = problem.structure.order
        if options.tol is not None:
            return cls(Gaps(options.tol, options.tol))
        if len(problem.labels) * A.size <= LARGE:
            return cls(GAPS)
        may_postpone = order == 2 and not is_identity(A) and options.max_iter >= 100
        return cls(LARGE_CHAIN_GAPS if order else LARGE_GAPS, not explores, may_postpone, order > 0)
