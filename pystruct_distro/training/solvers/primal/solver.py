"""Which optimiser runs, and for how long: L-BFGS to a proven gap, or a few stochastic epochs."""

import copy
import math
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ....core.types import Array
from ....core.weights import Weights, is_identity
from ..base import Solution, Solver, SolverOptions, warn_of_gap
from ..problem import Problem
from .adagrad import AdaGrad, Past
from .lbfgs import descend
from .objective import Objective

#: A problem is large if an iteration of L-BFGS takes more multiplications than this: about 30 ms.
#: With label vectors it is a tenth of that, since each round of learning them is another solve.
LARGE = 5e7
#: The gap at which L-BFGS stops by default. The true gap is usually a hundredth of its bound.
TOL = 1e-3
#: The pace of each epoch under the first ``A``. Later rounds keep the last pace.
FIRST_PACES = (1.0, 1.0, 0.8, 0.6)
#: The epochs that finish with ``A`` fixed, as shares of that pace. Falling steps average noise out.
FIXED_PACES = (0.9, 0.75, 0.6, 0.45, 0.3, 0.15)
#: Fewer finish after ``A`` has been learned, since each round has had epochs too.
LEARNED_PACES = (0.7, 0.4, 0.15)
#: The epochs that a new ``A`` has to lower the objective.
TRIAL_EPOCHS = 3
#: See `AdaGrad`. It gains 0.3 points on chains with label vectors, and nothing elsewhere.
DROPOUT = 0.6
# The guess of a loss's second derivative at an average node. Most nodes are easy.
_CURVATURE = 0.001


class _Best(NamedTuple):
    """The best solution's vector; its gradient in ``A``, if known; and the passes spent on it."""

    w: Array
    A_slope: Array | None
    spent: int


class PrimalSolver(Solver):
    """Minimises ``|w|^2 / 2 + l1 * |w|_1 + C * loss``, for any of the `LOSSES`.

    A small problem, or any with a ``tol``, goes to L-BFGS in double precision. A large one gets
    AdaGrad's epochs, in single precision: as a start for L-BFGS, or without a ``tol`` as all.
    """

    def __init__(
        self, problem: Problem, A: Array, options: SolverOptions, saved: object = None
    ) -> None:
        super().__init__(problem, options.C)
        self.options = options
        self.l1, self.max_iter = float(options.l1), options.max_passes
        self.tol = TOL if options.tol is None else options.tol
        seed = check_random_state(copy.deepcopy(options.random_state)).randint(2**31 - 1)
        self.random = np.random.default_rng(seed)
        work = _work(problem, len(A)) / options.share
        large = work > (LARGE if is_identity(A) else LARGE / 10)
        # Under the squared hinge, a few epochs end far from the minimum.
        self.exact = options.tol is not None or not large or options.loss == "squared_hinge"
        dtype = np.float64 if self.exact else np.float32
        self.objective = objective = Objective(problem, options.loss, self.C, A, dtype)
        self.w = np.zeros(objective.size, dtype=dtype)
        sizes = A.shape, self.partial(A).size
        if isinstance(saved, Weights) and (saved.A.shape, saved.size) == sizes:
            self.w = objective.vector(saved)
        dropout = DROPOUT if objective.order and not (self.exact or objective.one_hot) else 0.0
        self.adagrad = AdaGrad(objective, _past_of(objective, self.w), dropout) if large else None
        self.best = _Best(self.w, None, 0)
        #: The passes so far, and those under the present ``A``.
        self.n_passes = self.spent = 0
        #: The pace of the last epoch.
        self.pace = 1.0
        self.gap = math.nan
        self.curve: list[float] = []

    @property
    def variables(self) -> Weights:
        return self.objective.weights(self.best.w)

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        self.w = self.best.w.copy()
        self.spent = 0
        value = math.inf
        self.objective.use(A)
        if not self.n_passes and self.adagrad:
            value = self._epochs(FIRST_PACES)
        elif not self.exact:
            value = self._epochs((self.pace,) * TRIAL_EPOCHS, to_beat)
        if self.exact:
            value = self._converge(to_beat)
        return self._solution(value, to_beat)

    def finish(self, best: Solution, learned: bool) -> Solution:
        self.w, self.spent = self.best.w.copy(), self.best.spent
        if self.exact or self.spent >= self.max_iter:
            return best
        self.objective.use(best.weights.A)
        shares = LEARNED_PACES if learned else FIXED_PACES
        value = self._epochs(tuple(self.pace * share for share in shares))
        return self._solution(value, best.objective) if value < best.objective else best

    def gradient(self, last: Solution) -> Array:
        w, slope, _ = self.best
        if slope is None:
            self.objective.use(last.weights.A, differentiate_one_hot=True)
            for batch in self.objective.batches(4096, None if self.exact else self.random):
                self.objective.slopes(w, batch, self.objective.X)
            slope = self.objective.A_slope
        return slope

    def partial(self, A: Array) -> Weights:
        return self.objective.weights(self.w)

    def _solution(self, value: float, to_beat: float) -> Solution:
        if value < to_beat:
            known = not (self.exact or self.objective.one_hot)
            self.best = _Best(self.w, self.objective.A_slope if known else None, self.spent)
        return Solution(self.objective.weights(self.w), value)

    def _epochs(self, paces: tuple[float, ...], to_beat: float = -math.inf) -> float:
        """Run an epoch at each pace, until ``to_beat`` is beaten; return the objective."""
        assert self.adagrad is not None
        for pace in paces[: self.max_iter - self.spent]:
            self.pace = pace
            self.objective.use(self.objective.A)
            value = sum(self.adagrad.epoch(self.w, self.random, pace, self.l1))
            self._count(value)
            if value < to_beat:
                break
        return value

    def _converge(self, to_beat: float) -> float:
        """Run L-BFGS until the gap is closed or ``to_beat`` is out of reach."""
        points = descend(self.objective.exact, self.w, self.l1, _curvature(self.objective))
        for step, (w, value, gap) in enumerate(points):
            self.w = w
            self.gap = gap / value if value else 0.0
            if step:
                self._count(value)
            if self.gap <= self.tol or value - gap >= to_beat:
                break
            if self.spent >= self.max_iter:
                warn_of_gap(self.options, self.gap, self.tol)
                break
        return value

    def _count(self, value: float) -> None:
        self.n_passes += 1
        self.spent += 1
        self.curve.append(value)
        self.report("pass", self.n_passes, f"objective {value:.6g}")


def _work(problem: Problem, d: int) -> float:
    """Count roughly the multiplications in an iteration of L-BFGS."""
    X, m = problem.corpus.features, problem.structure.n_states
    lattice = m ** (problem.structure.order + 1)
    return float(X.nnz * d + X.shape[0] * (d * m + 4 * lattice) + 30 * X.shape[1] * d)


def _curvature(objective: Objective) -> Array:
    """Guess the diagonal of the Hessian from the sizes of the features."""
    X = objective.X
    weights = objective.node_weights
    F, d = objective.shape
    squares = np.zeros(F)
    squares += np.bincount(X.indices, X.values**2 * weights.repeat(np.diff(X.indptr)), F)
    squares[: objective.dense.shape[1]] += weights @ objective.dense**2
    chain = np.full(objective.size - F * d, weights.sum() / d)
    return 1 + _CURVATURE * np.r_[squares.repeat(d), chain]


def _past_of(objective: Objective, w: Array) -> Past:
    """Count the weights of a warm start as having had gradients of ten times their size."""
    emission, chain = objective.split(w)
    squares = 100 * np.einsum("ij,ij->i", emission, emission, dtype=float)
    peaks, sizes, counts = np.zeros((3, len(squares)))
    return Past(squares, peaks, sizes, counts, 100 * chain**2, 0)
