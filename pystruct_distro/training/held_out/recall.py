"""Trading precision against recall in a tagger of spans, by its span F1 on held-out text."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np

from ...core.types import Array
from ...evaluation.match import Ratio
from ...inference.lattice import Lattice
from ...inference.threads import check_jobs, n_threads, using_threads
from ...trained.history import Plan
from ...trained.model import Trained
from ..data.dataset import ScoringSet
from ..data.sentences import Sentences
from ..options import Options
from ..solve import solve
from ..solvers.rounds import note_interrupt
from .sentences import TaggedFold

#: The `Plan.entity_margin` that a dev set may choose. From 2 to 8 did alike on WNUT-17's. It pays
#: on text unlike the training set's, and gained nothing on folds of three sets, so those skip it.
ENTITY_MARGIN = 4.0
#: What may be added to the score of ``"O"``, the mildest first.
BIASES = (0.0, -0.25, 0.25, -0.5, 0.5, -0.75, -1.0, 1.0, -1.5, -2.0, -3.0, -4.0)
#: A choice must gain this much span F1 over the plainer one.
LEAST_GAIN = 0.002
#: A bias from folds must lead by this many standard errors, since it serves another model.
LEAD = 1.0


def fit_for_span_f1(
    data: Sentences, options: Options, plan: Plan, dev: ScoringSet, previous: Trained | None
) -> Trained:
    """Return the model, among two margins and some biases of ``"O"``, that does best on dev."""

    def judge(trained: Trained) -> float:
        return _with_best_bias(trained, data, dev)[0]

    def fit(tried: Plan, stop: Event | None) -> Trained:
        shown = options if tried is plan else replace(options, verbose=0)
        return solve(data, shown, tried, judge, previous, stop)

    # The log loss has no margin, and class weights are the user's own choice of recall.
    if options.class_weight is None and "O" in data.labels.label_names and plan.loss == "hinge":
        wider = plan.changed("it beat 1.0 on the dev set", entity_margin=ENTITY_MARGIN)
        fits = _side_by_side(fit, plan, wider, options)
    else:
        fits = [fit(plan, None)]
    best = -np.inf
    for score, trained in (_with_best_bias(each, data, dev) for each in fits):
        if score > best + LEAST_GAIN:
            best, kept = score, trained
    kept.history.interrupted = any(each.history.interrupted for each in fits)
    return kept


def bias_from_folds(data: Sentences, folds: Sequence[TaggedFold]) -> Array | None:
    """Return the bias of each label that gives folds the best span F1, if that is beyond noise."""

    def f1(bias: float) -> Ratio:
        each = [_f1(data, x.lattice, x.samples, bias).weighted(x.weights) for x in folds]
        return Ratio(*map(np.concatenate, zip(*each, strict=True)))

    scores = {bias: f1(bias) for bias in BIASES}
    chosen = _best_of(scores)
    error = np.linalg.norm(scores[chosen].influence - scores[0].influence)
    return _of_outside(data, chosen if scores[chosen].value > scores[0].value + LEAD * error else 0)


def _with_best_bias(trained: Trained, data: Sentences, dev: ScoringSet) -> tuple[float, Trained]:
    """Return the best span F1 over the `BIASES`, and the model that has it."""
    lattice = data.lattice(trained, dev)
    scores = {bias: _f1(data, lattice, dev, bias) for bias in BIASES}
    chosen = _best_of(scores)
    decision = replace(trained.decision, bias=_of_outside(data, chosen))
    return scores[chosen].value, replace(trained, decision=decision)


def _best_of(scores: dict[float, Ratio]) -> float:
    chosen = 0.0
    for bias in BIASES:
        if scores[bias].value > scores[chosen].value + LEAST_GAIN:
            chosen = bias
    return chosen


def _f1(data: Sentences, lattice: Lattice, samples: ScoringSet, bias: float) -> Ratio:
    biases = _of_outside(data, bias)
    found, _ = (lattice if biases is None else lattice.shifted(biases)).best()
    return data.match_numbers(found, samples).spans.f1()


def _of_outside(data: Sentences, bias: float) -> Array | None:
    """Return each label's bias, given that of ``"O"``; None if all are 0."""
    biases = np.array([bias * (tag == "O") for tag in data.labels.label_names], dtype=np.float32)
    return biases if biases.any() else None


def _side_by_side(
    solve: Callable[[Plan, Event | None], Trained], first: Plan, second: Plan, options: Options
) -> list[Trained]:
    """Make two fits, on two cores if there are two. Ctrl-C may leave only the first."""
    with using_threads(check_jobs(options.n_jobs)), ThreadPoolExecutor(1) as pool:
        # pystruct's learners keep global state. Ctrl-C reaches only this thread.
        has_two_cores = n_threads() > 1 and options.backend is None
        stop = Event()
        other = pool.submit(solve, second, stop) if has_two_cores else None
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
