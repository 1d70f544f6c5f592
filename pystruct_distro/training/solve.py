"""One plan carried out once: from the first label vectors, through the rounds, to a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from ..core.types import Array
from ..core.weights import Weights, is_identity
from ..labels.vectors import warn_of_equal_vectors
from ..trained.history import History, Plan
from ..trained.model import Trained
from .data.dataset import Dataset
from .limits import check_training_fits
from .options import Options
from .partial_labels import labelled_part, n_completions
from .solvers.base import Solver, SolverOptions
from .solvers.dual.solver import DualSolver
from .solvers.dual.squared_hinge import SquaredHingeSolver
from .solvers.primal.solver import PrimalSolver
from .solvers.problem import Problem
from .solvers.rounds import Rounds, train
from .vectors.starts import Start, StartSettings, make_start, resumed
from .vectors.step import INFORMED, StepRule


def solve(
    data: Dataset,
    options: Options,
    plan: Plan,
    judge: Callable[[Trained], float] | None = None,
    previous: Trained | None = None,
    stop: Event | None = None,
    tol: float | None = None,
    share: float = 1.0,
) -> Trained:
    """Learn the weights and the label vectors. Ctrl-C ends it with the best model so far.

    Parameters
    ----------
    data : Dataset
    options : Options
        From `Options.seeded`. The ``plan`` overrules what it has chosen.
    plan : Plan
    judge : callable, optional
        Scores the model of each round. The best is kept.
    previous : Trained, optional
        The model whose label vectors and solver to go on from.
    stop : Event, optional
        Another thread sets it to make the fit raise.
    tol : float, optional
        The relative gap at which our solvers stop, in place of their own.
    share : float, default=1
        For a part of a training set: its share. It is then solved by the method of the whole.
    """
    data = data.scaled(plan.scale)
    start = first_vectors(data, options, plan, previous)
    A, problem = start.vectors, _problem(data, start.costs, options, plan)
    rounds = Rounds(plan.n_rounds, options.nuclear_penalty, start.rule)
    run = partial(train, A=A, rounds=rounds, verbose=options.verbose, stop=stop)

    def model(weights: Weights, history: History) -> Trained:
        history.C, history.dev_metric = plan.C, data.metric
        history.plan = replace(plan, rank=len(A))
        return data.trained(data.unscaled(weights.single()), plan.loss, history)

    settings = SolverOptions(
        plan.C, plan.loss, options.l1, tol, None, options.n_jobs, options.seed, share
    )
    if problem.allowed and plan.loss == "hinge":
        part = labelled_part(problem)
        for _ in range(n_completions(problem.allowed)):
            weights, history = run(_solver(part, A, options, settings, None))
            if history.interrupted:
                return model(weights, history)
            part = problem = problem.completed(weights)
    solver = _solver(problem, A, options, settings, previous and previous.saved)
    score = None if judge is None else lambda weights: judge(model(weights, History()))
    weights, history = run(solver, judge=score)
    if plan.n_rounds and not np.array_equal(weights.A, A):
        history.first_vectors = A.astype(np.float32)
    return replace(model(weights, history), saved=solver.variables)


def start_settings(options: Options, plan: Plan) -> StartSettings:
    """Return what a start needs of the options and the plan."""
    return StartSettings(
        start=options.label_vectors if plan.label_vectors == "given" else plan.label_vectors,
        rank=plan.rank,
        is_rank_given=options.rank is not None,
        is_penalised=bool(options.nuclear_penalty),
        is_learned=plan.n_rounds > 0,
        loss=plan.loss,
        sep=options.sep,
        seed=options.seed,
    )


def first_vectors(data: Dataset, options: Options, plan: Plan, previous: Trained | None) -> Start:
    """Return the start of the label vectors, unless training from it would not fit in memory."""
    settings = start_settings(options, plan)
    start = make_start(data, settings)
    if previous:
        vectors = resumed(previous.weights.A, previous.labels, data.labels, settings)
        # Trained vectors have no long way to go.
        rule = StepRule(min(start.rule.length, INFORMED.length))
        start = start._replace(vectors=vectors, rule=rule)
    check_training_fits(data.features, len(start.vectors), len(data.labels), data.order)
    if is_identity(start.vectors):
        return start
    warn_of_equal_vectors(start.vectors)
    return start._replace(vectors=np.array(start.vectors, order="C"))


def _problem(data: Dataset, costs: Array | None, options: Options, plan: Plan) -> Problem:
    if plan.entity_margin != 1:
        margins = [[1.0 if name == "O" else plan.entity_margin] for name in data.labels.label_names]
        costs = np.array(margins) * (1 - np.eye(len(margins)) if costs is None else costs)
    repeats = plan.loss == "hinge" and (options.backend is None or options.backend.takes_weights)
    return data.problem(costs, data.class_weights(options.class_weight), repeats)


def _solver(
    problem: Problem, A: Array, options: Options, settings: SolverOptions, saved: object
) -> Solver:
    if options.backend is not None:
        if problem.allowed and not options.backend.takes_weights:
            raise ValueError("tokens without a label need one of our learners, or OneSlackSSVM")
        return options.backend(problem, A, settings.C, options.seed, saved)
    if SquaredHingeSolver.suits(problem, A, settings):
        return SquaredHingeSolver(problem, A, settings)
    solver = DualSolver if settings.loss == "hinge" else PrimalSolver
    return solver(problem, A, settings, saved)
