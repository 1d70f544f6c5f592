"""Training: rounds of solving for the weights and stepping the label vectors.

`DistroSSVM` and the estimators all come here. A round steps ``A``, solves for ``w``, and halves
the step until the objective falls.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np

from ...core.progress import Progress
from ...core.types import Array
from ...core.weights import Weights
from ...trained.history import History
from ..vectors.step import INFORMED, LabelStep, StepRule
from .base import Solution, Solver

#: Rounds without a better score on the dev set before stopping.
PATIENCE = 3
#: Steps tried in one round, each half as long as the last, before the vectors count as converged.
ATTEMPTS = 5


@dataclass(frozen=True)
class Rounds:
    """How the label vectors are learned; see `DistroSSVM`."""

    n_rounds: int
    nuclear_penalty: float = 0.0
    rule: StepRule = INFORMED
    at_fixed_weights: bool = False
    step_size: float | None = None


def train(
    solver: Solver,
    A: Array,
    rounds: Rounds,
    judge: Callable[[Weights], float] | None = None,
    verbose: Any = 0,
    on_round: Callable[[Weights, History], None] | None = None,
    stop: Event | None = None,
) -> tuple[Weights, History]:
    """Learn from the vectors ``A``; keep the last round, or the one that ``judge`` scores highest.

    Ctrl-C ends it with the best weights so far. Another thread that sets ``stop`` makes it raise.
    """
    step = LabelStep(solver.problem, solver.C, rounds.nuclear_penalty)
    history = History()
    kept = None
    started = time.perf_counter()
    curve, scores = history.objective_curve, history.dev_scores

    def out_of_patience() -> bool:
        return bool(scores) and len(scores) - int(np.argmax(scores)) > PATIENCE

    def report(unit: str, n: int, note: str) -> None:
        if stop is not None and stop.is_set():
            raise CancelledError
        progress.show(f"{unit} {n}, {note}")

    with Progress("rounds", rounds.n_rounds, verbose) as progress, solver.working():
        solver.report = report
        try:
            for t, solution in _descend(solver, step, A, rounds, out_of_patience, bool(judge)):
                score = judge(solution.weights) if judge else 0.0
                _note_objective(curve, t, float(step.total(solution)))
                history.timestamps[t:] = [time.perf_counter() - started]
                if score >= max(scores, default=0.0):
                    kept = solution.weights
                if judge:
                    scores[t:] = [max([score, *scores[t:]])]
                on_dev = f", dev {score:.2%}" if judge else ""
                progress.show(f"objective {curve[-1]:.6g}{on_dev}", t)
                if on_round:
                    on_round(solution.weights, history)
        except KeyboardInterrupt:
            note_interrupt(history)
    kept = kept or solver.partial(A)
    solver.close(kept)
    return kept, history


def note_interrupt(history: History) -> None:
    """Record that Ctrl-C ended a fit, and say so."""
    history.interrupted = True
    warnings.warn("interrupted: keeping the best model so far", stacklevel=4)


def _note_objective(curve: list[float], t: int, value: float) -> None:
    """Keep the lowest so far. A finished round's is exact, so no estimate may lie below it."""
    if t == len(curve):
        curve.append(min([value, *curve]))
    else:
        curve[:] = [*(max(earlier, value) for earlier in curve[:t]), value]


def _slope(solver: Solver, step: LabelStep, best: Solution, rounds: Rounds) -> Array | None:
    """Return the direction to move ``A`` against; None to find it at fixed weights."""
    if rounds.at_fixed_weights or not solver.has_gradient:
        return None
    slope = solver.gradient(best)
    duals = solver.node_duals() if rounds.rule.discount else None
    if duals is None:
        return slope
    return step.discounted(slope, solver.partial(best.weights.A), duals, rounds.rule.discount)


def _descend(
    solver: Solver,
    step: LabelStep,
    A: Array,
    rounds: Rounds,
    stop: Callable[[], bool],
    judged: bool,
) -> Iterator[tuple[int, Solution]]:
    """Yield each round's number and solution, then the last number again if finishing helps."""

    def attempt(A: Array) -> Solution | None:
        to_beat = step.total(best) * (1 + (slack if t == 0 else 0)) - step.cost(A)
        trial = solver.solve(A, to_beat) if to_beat > 0 else None
        return trial if trial and trial.objective < to_beat else None

    slack = 0.0 if judged else solver.allow_rough_rounds(rounds.n_rounds)
    best, t = solver.solve(A), 0
    start = step.total(best)
    yield t, best
    length = rounds.step_size or step.first_length(best, rounds.rule)
    while t < rounds.n_rounds and not stop():
        slope = _slope(solver, step, best, rounds)
        for _ in range(ATTEMPTS):
            distance = length / math.sqrt(t + 1)
            if slope is None:
                better = attempt(step.at_fixed_weights(solver.problem, best.weights, distance))
            else:
                better = attempt(step.along(best.weights.A, slope, distance))
            if better:
                break
            length /= 2
        if not better:
            break
        best, t = better, t + 1
        yield t, best
    finished = solver.finish(best, learned=t > 0)
    if slack and t > 0 and step.total(finished) > start:  # the rough rounds led nowhere
        del finished  # so that its weights are not held beside the next
        finished = solver.finish(solver.solve(A), learned=True)
    if finished is not best:
        yield t, finished
