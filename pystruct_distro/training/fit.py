"""The one path of a fit, for the estimators, `CRF`, `compare` and the command line."""

from dataclasses import replace
from functools import partial

from ..trained.classifier import TrainedClassifier
from ..trained.history import Plan
from ..trained.model import Trained
from ..trained.sparse import SparseClassifier
from ..trained.tagger import TrainedTagger
from .data.dataset import Dataset, ScoringSet
from .data.samples import Samples
from .data.sentences import Sentences
from .facts import Facts
from .held_out.classifier_calibration import decide
from .held_out.recall import bias_from_folds, fit_for_span_f1
from .held_out.samples import SampleFolds
from .held_out.selection import select
from .held_out.sentences import SentenceFolds
from .held_out.tagger_calibration import calibrate_tagger
from .online import state_after_fit
from .options import Options
from .plan import choose
from .solve import solve
from .solvers.rounds import note_interrupt
from .sparse.fit import fit_sparse
from .unseen_labels import matching_names


def fit(
    data: Dataset,
    options: Options,
    dev: ScoringSet | None = None,
    previous: Trained | None = None,
    plan: Plan | None = None,
) -> Trained:
    """Plan a fit, and carry it out. Ctrl-C ends it with the best model so far.

    Parameters
    ----------
    data : Dataset
        From `prepare`.
    options : Options
    dev : ScoringSet, optional
        From ``data.like``. The round that scores best on it is kept. For span tags it also trades
        precision against recall.
    previous : Trained, optional
        The model whose label vectors to go on from, as `prepare` was given it.
    plan : Plan, optional
        In place of the one that `choose` gives.

    Returns
    -------
    TrainedTagger or TrainedClassifier
    """
    options = options.seeded()
    facts = replace(Facts.of(data, options), is_resumed=previous is not None)
    plan = plan or choose(facts, options)
    if isinstance(data, Samples) and plan.weights == "sparse":
        return _fit_sparse(data, options, plan, dev)
    if isinstance(previous, SparseClassifier):
        previous = None  # dense vectors cannot go on from its sparse ones
    if isinstance(data, Samples):
        return _fit_classifier(data, facts, options, plan, dev, previous)
    assert isinstance(data, Sentences)
    trained = _fit_tagger(data, options, plan, dev, previous)
    return replace(trained, batch_state=state_after_fit(data.scaled(plan.scale)))


def dev_score(data: Dataset, dev: ScoringSet, trained: Trained) -> float:
    """Score a model of ``data`` on a dev set."""
    return data.match(trained, dev).score(data.metric).value


def _fit_tagger(
    data: Sentences, options: Options, plan: Plan, dev: ScoringSet | None, previous: Trained | None
) -> Trained:
    """Train first and calibrate after, so that Ctrl-C never leaves only a fold's model."""
    if data.has_spans and dev is not None:
        trained = fit_for_span_f1(data, options, plan, dev, previous)
    else:
        trained = solve(data, options, plan, dev and partial(dev_score, data, dev), previous)
    assert isinstance(trained, TrainedTagger) and trained.history.plan is not None
    if trained.history.interrupted or not plan.calibrate:
        return trained
    held_out = SentenceFolds(data, options)
    try:
        plan = replace(plan, entity_margin=trained.history.plan.entity_margin)
        held = held_out.tagged(trained, plan, dev)
        # A dev set has set the recall already, and class weights are the user's own choice of it.
        is_recall_open = data.has_spans and dev is None and options.class_weight is None
        if is_recall_open and held and held_out.has_whole_folds:
            decision = replace(trained.decision, bias=bias_from_folds(data, held))
            trained = replace(trained, decision=decision)
        return replace(trained, decision=calibrate_tagger(trained, held))
    except KeyboardInterrupt:
        note_interrupt(trained.history)
        return trained


def _fit_sparse(data: Samples, options: Options, plan: Plan, dev: ScoringSet | None) -> Trained:
    trained = fit_sparse(data, options, plan)
    if dev is not None:
        trained.history.dev_scores = [dev_score(data, dev, trained)]
    return trained


def _fit_classifier(
    data: Samples,
    facts: Facts,
    options: Options,
    plan: Plan,
    dev: ScoringSet | None,
    previous: Trained | None,
) -> Trained:
    held_out = SampleFolds(data, options)
    try:
        plan = select(plan, facts, options, held_out)
        decision = decide(data, plan, held_out, options.fit_intercept)
    except KeyboardInterrupt:
        # A label that has only a name is hardly ever found before the stage has ended.
        if held_out.first_model is None or len(data.only_named):
            raise
        note_interrupt(held_out.first_model.history)
        return held_out.first_model
    del held_out  # before the largest arrays are made
    data = data if plan.use_names else data.without_names()

    def finished(trained: Trained) -> Trained:
        assert isinstance(trained, TrainedClassifier)
        return replace(matching_names(trained, data), decision=decision)

    def judge(trained: Trained) -> float:
        assert dev is not None
        return dev_score(data, dev, finished(trained))

    trained = finished(solve(data, options, plan, dev and judge, previous))
    return replace(trained, batch_state=state_after_fit(data.scaled(plan.scale)))
