"""L-BFGS, kept to one orthant a step if there is an L1 term (Andrew and Gao 2007).

SciPy's would need twice the variables for L1, and takes no scaling.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import daxpy

from ....core.types import Array

# Steps remembered. Each takes two vectors as large as the weights.
_MEMORY = 8
# A step must gain this share of what the slope promises: Armijo's rule, with its usual constant.
_SUFFICIENT = 1e-4
# After this many halvings a step is lost in rounding.
_HALVINGS = 40


def descend(
    loss: Callable[[Array], tuple[float, Array]], w: Array, l1: float, curvature: Array
) -> Iterator[tuple[Array, float, float]]:
    """Minimise ``loss(w) + |w|^2 / 2 + l1 * |w|_1`` from ``w``, until rounding stops it.

    ``loss`` also returns its gradient, and ``curvature`` guesses the Hessian's diagonal. Yield the
    start and each new point, with its objective and how far that can be above the minimum: half
    the squared length of the shortest subgradient, since the regulariser's curvature is 1.
    """

    def evaluate(w: Array) -> tuple[float, Array]:
        value, gradient = loss(w)
        gradient += w
        return value + float(w @ w) / 2 + (l1 * float(np.abs(w).sum()) if l1 else 0.0), gradient

    value, gradient = evaluate(w)
    history: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    while True:
        slope = gradient
        if l1:
            slope = gradient + np.where(w == 0, np.clip(-gradient, -l1, l1), l1 * np.sign(w))
        yield w, value, float(slope @ slope) / 2
        direction = _direction(slope, history, curvature)
        if l1:  # a weight leaves zero only downhill, and stops there on its way back
            orthant = np.where(w == 0, -np.sign(slope), np.sign(w))
        for halving in range(_HALVINGS):
            trial = w + direction * 0.5**halving
            if l1:
                trial *= trial * orthant > 0
            step = trial - w
            trial_value, trial_gradient = evaluate(trial)
            if -np.inf < trial_value < value + _SUFFICIENT * min(float(slope @ step), 0):
                break
        else:
            return
        change = trial_gradient - gradient
        if l1:  # the weights that stay at zero say nothing of the others' curvature
            change *= step != 0
        if (product := float(step @ change)) > 0:
            history.append((step, change, product))
        w, value, gradient = trial, trial_value, trial_gradient


def _direction(slope: Array, history: deque[tuple[Array, Array, float]], curvature: Array) -> Array:
    """Return minus the slope times the inverse Hessian that the history implies."""
    direction, shares = -slope, []
    for step, change, product in reversed(history):
        shares.append(float(step @ direction) / product)
        direction = daxpy(change, direction, a=-shares[-1])
    direction /= curvature
    if history:
        _, change, product = history[-1]
        direction *= product / float(change @ (change / curvature))
    for (step, change, product), share in zip(history, reversed(shares), strict=True):
        direction = daxpy(step, direction, a=share - float(change @ direction) / product)
    return direction
