"""Solving for ``w`` with the stock ``OneSlackSSVM``: packed, warm-started, with its duals."""

from functools import partial
from typing import Any

import numpy as np
from pystruct.learners import OneSlackSSVM

from ...core.types import Array, Labellings
from ..interrupts import Watch
from ..problem import Problem, tally_gradient
from ..solver import Solution, Solver, solver_class
from .packed import Guess, PackedModel
from .refit import StockSolver

# With inference_cache, the learner keeps that many dense vectors for each block.
_CACHE_BYTES = 1 << 28


class OneSlackSolver(StockSolver):
    """Keeps the labelling behind each cutting plane, since a plane is valid for one ``A`` only."""

    has_gradient = True
    takes_weights = True

    def __init__(
        self, learner: Any, problem: Problem, A: Array, seed: int = 0, saved: Any = None
    ) -> None:
        super().__init__(learner, problem, A, seed)
        # By the id of the plane, which is held here so that the id cannot be reused.
        self.labellings: dict[int, tuple[Array, Labellings]] = {}

    def gradient(self, last: Solution) -> Array:
        alphas = np.array([history[-1] for history in self.fitted.alphas])
        active = np.flatnonzero(alphas > 1e-7 * alphas.sum())
        labellings = [self._labelling(self.fitted.constraints_[k][0]) for k in active]
        combination = self.problem.combine(
            labellings, list(alphas[active] / len(self.problem.corpus))
        )
        return tally_gradient(last.weights, combination)

    def _fit(self, model: Any, watch: Watch) -> None:
        warm = self.fitted is not None
        if warm:
            self.fitted.model.model = model
            self._rebuild_planes()
        else:
            self._start(model)
        learner, blocks = self.fitted, self.fitted.model.blocks
        self.has_solved = False
        learner._find_new_constraint = partial(watch.call, self._find)
        learner._constraint_from_cache = partial(watch.call, self._from_cache)
        if self.learner.logger is not None:
            learner.logger = lambda _, iteration: watch.call(self._log, model, iteration)
        learner.fit(blocks, blocks, warm_start=warm, initialize=False)

    def _start(self, model: Any) -> None:
        cached = self.learner.inference_cache
        room = _CACHE_BYTES // (8 * model.size_joint_feature * (cached + 1))
        n_blocks = int(np.clip(room, 1, len(self.problem.corpus))) if cached else 1
        packed = PackedModel(model, self.problem, n_blocks, self.learner.n_jobs)
        self.fitted = self._clone(packed)
        self.fitted.C, self.fitted.n_jobs = self.C / packed.scale, 1

    def _rebuild_planes(self) -> None:
        learner, packed = self.fitted, self.fitted.model
        truth = packed.joint_feature(self.problem, self.problem)
        for plane, _ in learner.constraints_:
            guess = packed.joint_feature(self.problem, Guess(self._labelling(plane)))
            plane[:] = (truth - guess) / len(packed.blocks)
        learner.inference_cache_ = None
        learner.alphas.pop()  # the QP expects its last plane to be new
        if len(learner.constraints_) > 1:
            learner._solve_1_slack_qp(learner.constraints_, len(packed.blocks))
        else:
            learner.alphas.append([learner.C])

    def _labelling(self, plane: Array) -> Labellings:
        """Return the labelling behind a plane; the learner's own first plane is the truth's."""
        return self.labellings.get(id(plane), (plane, self.problem.labels))[1]

    def _find(self, X: Any, Y: Any, truth: Array, planes: list[Any]) -> Any:
        # The learner fails if it stops before its first QP, so its first plane is always taken.
        find = type(self.fitted)._find_new_constraint
        found = find(self.fitted, X, Y, truth, planes, check=self.has_solved)
        self.has_solved = True
        return self._keep(found, planes)

    def _from_cache(self, X: Any, Y: Any, truth: Array, planes: list[Any]) -> Any:
        found = type(self.fitted)._constraint_from_cache(self.fitted, X, Y, truth, planes)
        return self._keep(found, planes)

    def _keep(self, found: Any, planes: list[Any]) -> Any:
        guesses, plane, _ = found
        alive = {id(old) for old, _ in planes}
        self.labellings = {key: kept for key, kept in self.labellings.items() if key in alive}
        labellings = self.fitted.model.join(guesses)
        if not isinstance(labellings, list):
            labellings = labellings.astype(np.int16)
        self.labellings[id(plane)] = plane, labellings
        return found


@solver_class.register(OneSlackSSVM)
def _(learner: Any) -> type[Solver]:
    return OneSlackSolver
