"""The rounds: step ``A``, solve for ``w``, and halve the step until the objective falls."""

import math
from collections.abc import Callable, Iterator

from ..core.types import Array
from ..models.base import DistroModel
from .label_step import LabelStep, with_vectors
from .restart import low_rank_guess
from .solver import Solution, Solver

# How far a column moves in the first round. Vectors that already mean something overfit if they
# move far; random ones must travel; and so must any whose rank a strong penalty is to lower.
_INFORMED_STEP, _RANDOM_STEP, _PENALISED_STEP = 0.07, 0.35, 0.5
# Steps tried in one round, each half as long as the last, before A counts as settled.
_ATTEMPTS = 5


class Descent:
    """Lowers the objective from a model's ``A``. ``step_size`` may be None for the default."""

    def __init__(
        self, solver: Solver, step: LabelStep, use_duals: bool, step_size: float | None
    ) -> None:
        self.solver, self.step, self.use_duals, self.step_size = solver, step, use_duals, step_size

    def value(self, solution: Solution) -> float:
        """Return the whole objective, penalty included."""
        return solution.objective + self.step.cost(solution.model.A)

    def run(
        self, model: DistroModel, n_rounds: int, stop: Callable[[], bool]
    ) -> Iterator[tuple[int, Solution]]:
        """Yield each round's number and pair, then the last number again if polishing helps."""
        is_random = model.rank is not None and model.label_vectors is None
        best, t = self.solver.solve(model), 0
        yield t, best
        length = self.step_size or self._default_length(best, is_random)
        while t < n_rounds and not stop():
            slope = self.solver.gradient(best) if self.use_duals else None
            guess = low_rank_guess(self.step.problem, model.A) if is_random and t == 0 else None
            better = None if guess is None else self._try(best, guess)
            for _ in range(0 if better else _ATTEMPTS):
                distance = length / math.sqrt(t + 1)
                if slope is None:
                    better = self._try(best, self.step.at_fixed_weights(best, distance))
                else:
                    better = self._try(best, self.step.along(best.model.A, slope, distance))
                if better:
                    break
                length /= 2
            if not better:
                break
            best, t = better, t + 1
            yield t, best
        polished = self.solver.finish(best, learned=t > 0)
        if polished is not best:
            yield t, polished

    def _default_length(self, start: Solution, is_random: bool) -> float:
        length = _RANDOM_STEP if is_random else _INFORMED_STEP
        share = self.step.cost(start.model.A) / max(self.value(start), 1e-300)
        return length + (_PENALISED_STEP - length) * min(3 * share, 1.0)

    def _try(self, best: Solution, A: Array) -> Solution | None:
        to_beat = self.value(best) - self.step.cost(A)
        if to_beat <= 0:
            return None
        trial = self.solver.solve(with_vectors(best.model, A), to_beat)
        return trial if trial.objective < to_beat else None
