"""Dual coordinate ascent for the squared hinge of each label against the rest (Hsieh et al. 2008).

Label ``j`` of sample ``i`` has the sign ``s``, the loss ``max(0, 1 - s x W a_j) ** 2`` and one
dual variable, its ``mass``. The weights are ``W = sum C_i mass s x (x) a_j``. It takes a fraction
of the passes of L-BFGS, and keeps nothing as large as the weights beside them.
"""

import math

import numpy as np

from ....core.memory import require_memory
from ....core.types import Array
from ....core.weights import Weights, is_identity
from ....kernels.emissions import hidden_rows, new_buffer
from ....kernels.flat_epochs import LabelTables, squared_hinge_epoch
from ....kernels.gradients import add_gradient
from ....kernels.products import sum_of_squares
from ....kernels.simd import padded
from ..base import Solution, Solver, SolverOptions, warn_of_gap
from ..problem import Problem

#: The relative duality gap at which it stops. Dev accuracy is the same at any smaller one.
TOL = 0.02
#: L-BFGS is quick, and closer, where a pass takes fewer multiplications than this.
SMALL = 2e5
#: The epochs grow with ``C`` times a row's squared length, and those of L-BFGS hardly do. Beyond
#: this product, L-BFGS is the quicker.
STIFF = 30.0
#: The same limit where features outnumber samples, since those then hardly disturb each other.
STIFF_IF_WIDE = 1e5
# Samples in one call of the kernel. Ctrl-C is heard between calls.
_SAMPLES_PER_CALL = 2048


class SquaredHingeSolver(Solver):
    """Runs epochs until their own estimate of the duality gap is small enough, and then the gap.

    The estimate alone will not do. A sample with a twin of another label takes a long step, and if
    that comes late in an epoch, few samples are left to notice how far the weights have moved.
    """

    def __init__(self, problem: Problem, A: Array, options: SolverOptions) -> None:
        super().__init__(problem, options.C)
        self.X = problem.corpus.features.astype(np.float32)
        n, m = self.X.shape[0], A.shape[1]
        require_memory(16 * n * m, f"the squared hinge of {n:,} samples and {m:,} labels")
        on = problem.labels.reshape(n, -1)
        on = on if problem.structure.n_labels else on == np.arange(m)
        self.signs = 2 * on.astype(np.int8) - 1
        self.norms, self.scales = self.X.squared_norms(), self.C * problem.weights
        self.options = options
        self.tol = TOL if options.tol is None else options.tol
        self.random = np.random.default_rng(options.random_state)
        #: The masses of the best solution so far.
        self.best = np.zeros((n, m), np.float32)
        #: The weights that the epochs change.
        self.W = np.zeros((self.X.width, len(A)), np.float32)
        self.n_epochs = 0

    @staticmethod
    def suits(problem: Problem, A: Array, options: SolverOptions) -> bool:
        """Tell whether it can solve a problem, and should be quicker at it than L-BFGS."""
        X = problem.corpus.features
        if options.loss != "squared_hinge" or options.l1 or (X.nnz + 30 * X.width) * len(A) < SMALL:
            return False
        stiffness = options.C * np.mean(problem.weights * X.squared_norms())
        return bool(stiffness <= (STIFF_IF_WIDE if X.width > X.shape[0] else STIFF))

    def solve(self, A: Array, to_beat: float = math.inf) -> Solution:
        V = None if is_identity(A) else np.array(A.T, np.float32, order="C")
        mass, n = self.best.copy(), len(self.best)
        self.W = W = np.zeros((self.X.width, len(A)), np.float32)
        if mass.any():
            pulls = self._pulls(mass)
            add_gradient(self.X, np.arange(n), pulls if V is None else pulls @ V, W)
        tables = LabelTables() if V is None else LabelTables(V, V @ V.T, padded(A))
        rest = self.X, self.norms, self.scales, self.signs, tables, W, mass, new_buffer(len(A))
        for _ in range(self.options.max_passes):
            pieces = np.array_split(self.random.permutation(n), 1 + n // _SAMPLES_PER_CALL)
            gap = sum(squared_hinge_epoch(visit, *rest) for visit in pieces)
            regulariser = sum_of_squares(W.ravel()) / 2
            bound = self.scales @ (mass - mass**2 / 4).sum(axis=1) - regulariser
            self.n_epochs += 1
            self.report("epoch", self.n_epochs, f"objective {bound + gap:.6g}")
            if gap <= self.tol * (bound + gap) or bound >= to_beat:
                objective = regulariser + self._loss(W, V)
                if objective - bound <= self.tol * objective or bound >= to_beat:
                    break
        else:
            objective = regulariser + self._loss(W, V)
            warn_of_gap(self.options, 1 - bound / objective, self.tol)
        self.best = mass if objective < to_beat else self.best
        return Solution(self.partial(A), objective)

    def gradient(self, last: Solution) -> Array:
        return -(self._hidden(last.weights["emission"]).T @ self._pulls(self.best)).astype(float)

    def partial(self, A: Array) -> Weights:
        return Weights(A, {"emission": self.W})

    def _loss(self, W: Array, V: Array | None) -> float:
        scores = self._hidden(W) if V is None else self._hidden(W) @ V.T
        lacking = np.maximum(1 - self.signs * scores, 0)
        return float(self.scales @ (lacking**2).sum(axis=1))

    def _hidden(self, W: Array) -> Array:
        hidden = np.empty((self.X.shape[0], W.shape[1]), np.float32)
        hidden_rows(self.X, np.arange(len(hidden)), W, hidden)
        return hidden

    def _pulls(self, mass: Array) -> Array:
        """Return each sample's and label's coefficient in the weights."""
        return np.asarray(mass * self.signs * self.scales[:, None].astype(np.float32))
