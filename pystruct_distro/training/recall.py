"""Trading precision against recall in a tagger of spans, by its span F1 on a dev set."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np

from ..core.corpus import chain_corpus
from ..inference.chain import ChainDecoder
from ..inference.threads import check_jobs, n_threads, using_threads
from ..trained.history import Plan
from ..trained.model import Trained
from .data.dataset import ScoringSet
from .data.sentences import Sentences
from .options import Options
from .solve import solve
from .solvers.rounds import note_interrupt

#: The `Options.entity_margin` that a dev set may choose. From 2 to 8 did alike on WNUT-17's.
ENTITY_MARGIN = 4.0
#: What may be added to the score of ``"O"``, the mildest first.
BIASES = (0.0, -0.25, 0.25, -0.5, 0.5, -0.75, -1.0, 1.0, -1.5, -2.0, -3.0, -4.0)
#: A choice must gain this much span F1 over the plainer one.
LEAST_GAIN = 0.002


def fit_for_span_f1(
    data: Sentences, options: Options, plan: Plan, dev: ScoringSet, previous: Trained | None
) -> Trained:
    """Return the model, among two margins and some biases of ``"O"``, that does best on dev."""

    def judge(trained: Trained) -> float:
        return _with_best_bias(trained, data, dev)[0]

    def fit(options: Options, stop: Event | None) -> Trained:
        return solve(data, options, plan, judge, previous, stop)

    # The log loss has no margin, and class weights are the user's own choice of recall.
    if options.class_weight is None and "O" in data.labels.titles and plan.loss == "hinge":
        fits = _side_by_side(fit, options, replace(options, entity_margin=ENTITY_MARGIN, verbose=0))
    else:
        fits = [fit(options, None)]
    best = -np.inf
    for score, trained in (_with_best_bias(each, data, dev) for each in fits):
        if score > best + LEAST_GAIN:
            best, kept = score, trained
    kept.history.interrupted = any(each.history.interrupted for each in fits)
    return kept


def _with_best_bias(trained: Trained, data: Sentences, dev: ScoringSet) -> tuple[float, Trained]:
    """Return the best span F1 over the `BIASES`, and the model that has it."""
    outside = np.array([tag == "O" for tag in data.labels.titles], dtype=np.float32)
    decoder = ChainDecoder(trained.weights, data.labels.titles if data.bio else None)
    corpus, n = chain_corpus(dev.features, dev.gold.offsets, 0), len(dev.gold)
    unary = decoder.unary(corpus, 0, n)
    best, chosen = -np.inf, 0.0
    for bias in BIASES if outside.any() else BIASES[:1]:
        found = decoder.search(corpus, 0, n, unary + bias * outside, None, False).labellings
        score = data.match_numbers(np.asarray(found), dev).spans.f1().value
        if score > best + LEAST_GAIN:
            best, chosen = score, bias
    decision = replace(trained.decision, bias=chosen * outside if chosen else None)
    return best, replace(trained, decision=decision)


def _side_by_side(
    solve: Callable[[Options, Event | None], Trained], first: Options, second: Options
) -> list[Trained]:
    """Make two fits, on two cores if there are two. Ctrl-C may leave only the first."""
    with using_threads(check_jobs(first.n_jobs)), ThreadPoolExecutor(1) as pool:
        # pystruct's learners keep global state. Ctrl-C reaches only this thread.
        has_two_cores, stop = n_threads() > 1 and first.backend is None, Event()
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
