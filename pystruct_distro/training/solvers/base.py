"""What the rounds need of whatever solves for the weights."""

import abc
import math
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from numpy.random import RandomState
from sklearn.exceptions import ConvergenceWarning

from ...checks import check_count, check_number
from ...core.types import Array, Matrix
from ...core.weights import Weights
from ...inference.threads import check_jobs
from .problem import Problem

Seed: TypeAlias = int | RandomState | None

#: The most passes under one ``A``, unless ``max_iter`` is given. A default ``C`` needs far fewer.
MAX_PASSES = 1000


@dataclass(frozen=True)
class SolverOptions:
    """What to minimise, and when to stop. `DualCoordinateSSVM` and `LikelihoodLearner` say more."""

    C: float
    loss: str = "hinge"
    l1: float = 0.0
    tol: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    random_state: Seed = 0
    #: The problem is this share of a larger one, and is to be solved by that one's method.
    share: float = 1.0

    def __post_init__(self) -> None:
        check_number(self.C, "C")
        check_number(self.l1, "l1", zero=True)
        if self.tol is not None:
            check_number(self.tol, "tol", zero=True)
        if self.max_iter is not None:
            check_count(self.max_iter, "max_iter")
        check_jobs(self.n_jobs)

    @property
    def max_passes(self) -> int:
        """The most passes over the data under one ``A``."""
        return self.max_iter or MAX_PASSES


def warn_of_gap(options: SolverOptions, gap: float, tol: float) -> None:
    """Warn that a solver ran out of passes, naming ``max_iter`` only if that was given."""
    if options.share < 1:  # the user never sees this model
        return
    if options.max_iter is None:
        limit, cure = str(MAX_PASSES), "Lower C"
    else:
        limit, cure = f"max_iter={options.max_iter}", "Raise max_iter, lower C"
    warnings.warn(
        f"training stopped after {limit} passes with a relative duality gap of {gap:.2g}, "
        f"above {tol:.2g}. {cure} or scale the features.",
        ConvergenceWarning,
        stacklevel=4,
    )


class Solution(NamedTuple):
    """Weights with their label vectors, and their objective."""

    weights: Weights
    objective: float


class Solver(abc.ABC):
    """Minimises an objective in ``w`` for one problem, under one ``A`` after another.

    Ours are made from the problem, the first ``A``, their `SolverOptions`, and the `variables` of
    an earlier solver, which they start from if those suit the problem.
    """

    #: Whether `gradient` is available.
    has_gradient = True

    def __init__(self, problem: Problem, C: float) -> None:
        self.problem, self.C = problem, check_number(C, "C")
        #: Called now and then with what a solve counts, such as "epoch", the count, and a note.
        self.report: Callable[[str, int, str], None] = lambda unit, n, note: None

    @property
    def variables(self) -> object:
        """What a later fit can start from, if anything."""
        return None

    def working(self) -> AbstractContextManager[None]:
        """Return the context that training runs in."""
        return nullcontext()

    @abc.abstractmethod
    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        """Solve under ``A``; it may stop once it has beaten ``to_beat``, or cannot."""

    def allow_rough_rounds(self, n_rounds: int) -> float:
        """Learn, before the first `solve`, that only the last round's solution will be used.

        Returns by what share of the objective the first step of ``A`` may then seem to lose.
        """
        return 0.0

    def finish(self, best: Solution, learned: bool) -> Solution:
        """Make up for a rough `solve`; ``learned`` tells whether ``A`` has moved."""
        return best

    def close(self, kept: Weights) -> None:
        """Learn that training is over, and which weights it keeps."""
        return

    def gradient(self, last: Solution) -> Array:
        """Return the gradient in ``A`` of the minimum over ``w``, at the last solution; (d, m)."""
        raise NotImplementedError

    def node_duals(self) -> Matrix | None:
        """Return the last solution's sparse (n_nodes, m) ``c``, if it has any to hand.

        The nodes' weights are ``X.T @ c @ A.T``.
        """
        return None

    @abc.abstractmethod
    def partial(self, A: Array) -> Weights:
        """Return the weights as they stand, even in the middle of the first `solve`."""


class Backend(Protocol):
    """A source of solvers other than our own two, such as one of pystruct's learners."""

    @property
    def takes_weights(self) -> bool:
        """Whether a problem's samples may have weights."""

    def __call__(self, problem: Problem, A: Array, C: float, seed: int, saved: object) -> Solver:
        """Return a solver for the problem, whose first vectors are ``A``."""
