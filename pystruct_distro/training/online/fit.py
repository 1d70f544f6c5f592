"""The one path of ``partial_fit``."""

from dataclasses import replace

import numpy as np

from ...core.types import Array
from ...labels.names import MAX_STATES
from ...trained.batch_state import BY_COLUMN
from ...trained.history import Plan
from ...trained.model import Trained
from ...trained.sparse import SparseClassifier
from ..data.dataset import Dataset
from ..data.samples import Samples
from ..facts import Facts
from ..options import Options
from ..plan import choose, continued
from ..sparse.fit import fit_sparse, fit_sparse_batch
from .batch import Batch
from .descent import one_pass
from .growth import first_model, grown_model
from .rehearsal import add_recent, labels_to_rehearse, rehearsed, started_behind
from .statistics import add_dense_columns, recalled, total_weight
from .temperature import tempered


def fit_batch(data: Dataset, options: Options, previous: Trained | None) -> Trained:
    """Go on from the ``previous`` model, if any, with a batch from `prepare`.

    If an earlier batch made ``previous``, the result takes over its arrays, and it is used up. A
    call that fails changes nothing.
    """
    if options.backend is not None:
        raise ValueError("partial_fit has its own way to learn: leave learner as None")
    options = options.seeded()
    if isinstance(data, Samples) and isinstance(previous, SparseClassifier):
        return fit_sparse_batch(data, options, previous)
    is_new = np.ones(len(data.labels), dtype=bool)
    if previous is None:
        plan = choose(replace(Facts.of(data, options), is_batch=True), options)
        if isinstance(data, Samples) and plan.weights == "sparse":
            return fit_sparse(data, options, plan)
        model = first_model(data, options, plan)
    elif len(data.labels) > MAX_STATES:
        raise ValueError(
            f"this model's dense weights take at most {MAX_STATES:,} labels, but there would be "
            f"{len(data.labels):,}. Declare them in labels from the start, or call fit"
        )
    else:
        plan = continued(data, options, previous)
        model = grown_model(data, options, plan, previous)
        is_new[data.labels.encode(previous.labels.values)] = False
    if isinstance(data, Samples) and not plan.use_names:
        data = data.without_names()
    _learn(model, data, options, plan, is_new)
    return model


def _learn(model: Trained, data: Dataset, options: Options, plan: Plan, is_new: Array) -> None:
    """Add a batch to a model that has its features and labels."""
    state = model.batch_state
    assert state is not None
    add_recent(state, data)
    lopsided = labels_to_rehearse(data, model.counts, state, is_new)
    rehearses = bool(lopsided.any())
    if (lopsided & is_new).any():
        model.weights = started_behind(model, np.flatnonzero(is_new), data.has_spans)

    batch = Batch.of(data, state)
    weights = batch.narrowed(model.weights)
    past = recalled(state, batch, weights, model.counts)
    class_weights = data.class_weights(options.class_weight, model.counts)
    random = np.random.default_rng([options.seed, int(state.n_nodes) + batch.n_nodes])

    if options.calibrate and not state.n_fitted_nodes:
        model.decision = tempered(model.decision, batch, weights, past, plan.loss, rehearses)
    if rehearses:
        weights = rehearsed(model, batch, weights, past, plan, class_weights, lopsided, random)
    pace = max(1 - data.counts[lopsided].sum() / batch.n_nodes, 0)
    weights, loss = one_pass(batch, weights, past, plan, options, class_weights, pace, random)
    add_dense_columns(past, batch.data, model.counts, random)
    past.total_weight += total_weight(data)

    # Nothing can fail from here on, so the arrays that earlier models share may be written to.
    for name in BY_COLUMN:
        getattr(state, name)[batch.columns] = getattr(past, name)
    model.batch_state = replace(past, **{name: getattr(state, name) for name in BY_COLUMN})
    model.weights = batch.merged(weights, model.weights)
    model.counts = model.counts + data.counts
    model.history.objective_curve = [loss]
