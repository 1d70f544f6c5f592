"""From a training set and options to a trained model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from ..core.types import Array
from ..core.weights import Weights
from ..inference.decoder import Decoder
from ..inference.threads import check_jobs, n_threads, using_threads
from ..labels.vectors import warn_of_equal_vectors
from ..trained.model import History, Trained, TrainedClassifier
from .calibration import adjust
from .data.dataset import Dataset
from .defaults import ENTITY_MARGIN
from .judge import LEAST_GAIN, Judge
from .limits import check_training_fits
from .online import state_after_fit
from .options import Options
from .partial_labels import labelled_part, n_completions
from .solvers.base import Solver
from .solvers.dual.solver import DualSolver
from .solvers.dual.squared_hinge import SquaredHingeSolver
from .solvers.primal.solver import PrimalSolver
from .solvers.problem import Problem
from .solvers.rounds import Rounds, note_interrupt, train
from .vectors.starts import Start, make_start, resumed


def fit(
    data: Dataset, options: Options, dev: Dataset | None = None, previous: Trained | None = None
) -> Trained:
    """Learn the weights and the label vectors. Ctrl-C ends it with the best model so far.

    Parameters
    ----------
    data : Dataset
        From `prepare`. It is not changed, so it can serve many fits.
    options : Options
    dev : Dataset, optional
        From ``data.like``. The round that scores best on it is kept. For span tags it also trades
        precision against recall.
    previous : Trained, optional
        The model whose label vectors to go on from, as `prepare` was given it.

    Returns
    -------
    TrainedTagger or TrainedClassifier
    """
    options = options.resolved(data)
    trained = _fit(data, options, dev, previous)
    can_hold_out = options.backend is None or options.backend.takes_weights
    if isinstance(trained, TrainedClassifier) and can_hold_out and not trained.history.interrupted:
        quiet = replace(options, verbose=0)
        adjust(trained, data, lambda part: _fit(part, quiet, None, None))
    return trained


def dev_score(trained: Trained, data: Dataset, dev: Dataset) -> float:
    """Return the dev score of the model that `fit` made from ``data``, with its final threshold."""
    return replace(_judge(data, dev), decoder=data.decoder).as_given(trained.weights)


def _fit(data: Dataset, options: Options, dev: Dataset | None, previous: Trained | None) -> Trained:
    start, A = _start(data, options, previous)
    judge = None if dev is None else _judge(data, dev)
    solve = partial(_solve, data, start, A, judge, previous and previous.saved)
    if judge is None or judge.metric != "span F1":
        return solve(options, None)
    # The log loss has no margin, and class weights are the user's own choice of recall.
    if options.class_weight is None and "O" in data.labels.titles and options.loss == "hinge":
        wide = replace(options, entity_margin=ENTITY_MARGIN, verbose=0)
        fits = _side_by_side(solve, options, wide)
    else:
        fits = [solve(options, None)]
    best = -np.inf
    for trained in fits:
        score, trained.weights = judge.tuned(trained.weights)
        if score > best + LEAST_GAIN:
            best, kept = score, trained
    kept.history.dev_metric = judge.metric
    kept.history.interrupted = any(trained.history.interrupted for trained in fits)
    return kept


def _side_by_side(
    solve: Callable[[Options, Event | None], Trained], first: Options, second: Options
) -> list[Trained]:
    """Make two fits, on two cores if there are two. Ctrl-C may leave only the first."""
    with using_threads(check_jobs(first.n_jobs)), ThreadPoolExecutor(1) as pool:
        # pystruct's learners keep global state. Ctrl-C reaches only this thread.
        has_room, stop = n_threads() > 1 and first.backend is None, Event()
        other = pool.submit(solve, second, stop) if has_room else None
        try:
            fits = [solve(first, None)]
            if not fits[0].history.interrupted:
                try:
                    fits.append(other.result() if other else solve(second, None))
                except KeyboardInterrupt:
                    note_interrupt(fits[0].history)
            return fits
        finally:
            stop.set()


def _solve(
    data: Dataset,
    start: Start,
    A: Array,
    judge: Judge | None,
    saved: object,
    options: Options,
    stop: Event | None,
) -> Trained:
    """Run the rounds once from the vectors ``A``."""
    problem = _problem(data, start.costs, options)
    rounds = Rounds(start.n_rounds, options.nuclear_penalty, start.is_random, False, start.step)
    run = partial(train, A=A, rounds=rounds, verbose=options.verbose, stop=stop)
    if problem.allowed and options.loss == "hinge":
        part = labelled_part(problem)
        for _ in range(n_completions(problem.allowed)):
            weights, history = run(_solver(part, A, options, None))
            if history.interrupted:
                return _trained(data, options, weights, history)
            part = problem = problem.completed(weights)
    solver = _solver(problem, A, options, saved)
    weights, history = run(solver, judge=judge)
    history.first_vectors = None if np.array_equal(weights.A, A) else A.astype(np.float32)
    return replace(_trained(data, options, weights, history), saved=solver.variables)


def _problem(data: Dataset, costs: Array | None, options: Options) -> Problem:
    if options.entity_margin != 1:
        margins = [[1.0 if title == "O" else options.entity_margin] for title in data.labels.titles]
        costs = np.array(margins) * (1 - np.eye(len(margins)) if costs is None else costs)
    repeats = options.loss == "hinge" and (options.backend is None or options.backend.takes_weights)
    return data.problem(costs, data.class_weights(options.class_weight), repeats)


def _start(data: Dataset, options: Options, previous: Trained | None) -> tuple[Start, Array]:
    """Return the start with its vectors, unless training from it would not fit in memory."""
    start, m = make_start(data, options), len(data.labels)
    if previous:
        vectors = resumed(previous.weights.A, previous.labels, data.labels, options)
        start = start._replace(vectors=vectors, is_random=False)
    d = m if start.vectors is None else len(start.vectors)
    check_training_fits(data.corpus.features, d, m, data.order)
    A = np.eye(m) if start.vectors is None else np.array(start.vectors, order="C")
    warn_of_equal_vectors(A)
    return start, A


def _solver(problem: Problem, A: Array, options: Options, saved: object) -> Solver:
    if options.backend is not None:
        if problem.allowed and not options.backend.takes_weights:
            raise ValueError("tokens without a label need one of our learners, or OneSlackSSVM")
        return options.backend(problem, A, options.solver.C, options.seed, saved)
    if SquaredHingeSolver.suits(problem, A, options.solver):
        return SquaredHingeSolver(problem, A, options.solver)
    solver = DualSolver if options.loss == "hinge" else PrimalSolver
    return solver(problem, A, options.solver, saved)


def _judge(data: Dataset, dev: Dataset) -> Judge:
    def decoder(weights: Weights) -> Decoder:
        return data.decoder(data.as_trained(weights))

    metric = (
        "span F1" if data.has_spans else "micro F1" if data.kind == "label sets" else "accuracy"
    )
    return Judge(decoder, dev.corpus, dev.Y, metric, data.labels.titles)


def _trained(data: Dataset, options: Options, weights: Weights, history: History) -> Trained:
    history.C = options.solver.C
    trained = data.trained(data.as_trained(weights.single()), options.loss, history)
    trained.batch_state = state_after_fit(data)
    return trained
