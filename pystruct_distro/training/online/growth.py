"""The model that a batch starts from: the one so far, with zeros for new features and labels."""

from dataclasses import replace

import numpy as np

from ...core.types import Array
from ...core.weights import Weights, is_identity
from ...trained.batch_state import BY_COLUMN, BatchState
from ...trained.decision import Decision
from ...trained.history import History, Plan
from ...trained.model import Trained
from ..data.dataset import Dataset
from ..limits import check_training_fits
from ..options import Options
from ..solve import start_settings
from ..vectors.starts import make_start, resumed
from ..vectors.step import INFORMED

#: A buffer has this share of spare rows, so that new features seldom make a batch copy it.
SPARE = 0.25


def first_model(data: Dataset, options: Options, plan: Plan) -> Trained:
    """Return a model of the batch's labels and features that has learned nothing."""
    start = make_start(data, start_settings(options, plan))
    step = start.rule.length if plan.n_rounds else 0.0
    if plan.loss == "hinge":  # whose subgradients, from one pass, are too rough for long steps
        step = min(step, INFORMED.length)
    has_intercept = _has_intercept(data, options)
    state = BatchState(
        height=float(has_intercept),
        fitted_label_counts=np.zeros(len(data.labels)),
        label_step=step,
        overlap_costs=start.costs is not None,
    )
    blocks = _zero_blocks(data, len(start.vectors), has_intercept)
    model = _model(data, plan, start.vectors, blocks, state)
    model.counts = np.zeros_like(data.counts)
    return model


def grown_model(data: Dataset, options: Options, plan: Plan, previous: Trained) -> Trained:
    """Return the ``previous`` model with the batch's labels and features. It may share arrays."""
    m, has_intercept = len(data.labels), _has_intercept(data, options)
    if has_intercept != ("intercept" in previous.weights.blocks):
        raise ValueError("partial_fit cannot change fit_intercept")
    settings = start_settings(options, plan)
    settings = settings._replace(start=options.label_vectors, rank=options.rank or m)
    A = resumed(previous.weights.A, previous.labels, data.labels, settings)
    places = data.labels.encode(previous.labels.values)

    def by_label(values: Array) -> Array:
        moved = np.zeros((m, *values.shape[1:]), values.dtype)
        moved[places] = values
        return moved

    state = replace(previous.batch_state or _unrecorded_state(previous))
    if not state.fitted_label_counts.size:
        state.fitted_label_counts = previous.counts.astype(float)
    for name in ("fitted_label_counts", "recent_label_counts", "centres"):
        if getattr(state, name).size:
            setattr(state, name, by_label(getattr(state, name)))

    blocks = _zero_blocks(data, len(A), has_intercept)
    # One-hot dimensions move with their labels.
    is_one_hot = previous.weights.one_hot and is_identity(A)
    _fill(blocks, previous.weights, places if is_one_hot else np.arange(len(previous.weights.A)))
    model = _model(data, plan, A, blocks, state)
    model.counts = by_label(previous.counts)
    if previous.loss == plan.loss:
        model.decision = _kept_decision(data, previous, places, model.counts)
    return model


def _has_intercept(data: Dataset, options: Options) -> bool:
    return data.kind != "chains" and bool(options.fit_intercept)


def _unrecorded_state(model: Trained) -> BatchState:
    """Return the state of a model that has none, as far as its labels' counts tell."""
    n_nodes = float(model.counts.sum())
    return BatchState(
        n_nodes=n_nodes,
        total_weight=n_nodes,
        n_fitted_nodes=n_nodes,
        height=float("intercept" in model.weights.blocks),
    )


def _zero_blocks(data: Dataset, d: int, has_intercept: bool) -> dict[str, Array]:
    """Return blocks of d dimensions, with no features yet."""
    check_training_fits(data.features, d, len(data.labels), data.order)
    blocks: dict[str, Array] = {"emission": np.zeros((0, d), np.float32)}
    if data.order >= 1:
        blocks["pairs"] = np.zeros((d, d), np.float32)
    if data.order == 2:
        blocks["triples"] = np.zeros((d, d, d), np.float32)
    if has_intercept:
        blocks["intercept"] = np.zeros(d)
    return blocks


def _fill(blocks: dict[str, Array], old: Weights, dimensions: Array) -> None:
    """Put the ``old`` weights into the blocks, at these dimensions."""
    for name in blocks.keys() & old.blocks.keys() - {"emission"}:
        blocks[name][np.ix_(*[dimensions] * old[name].ndim)] = old[name]
    d = blocks["emission"].shape[1]
    emission = np.asarray(old["emission"], np.float32)
    if d == len(dimensions):
        blocks["emission"] = emission
    else:
        blocks["emission"] = np.zeros((len(emission), d), np.float32)
        blocks["emission"][:, dimensions] = emission


def _model(
    data: Dataset, plan: Plan, A: Array, blocks: dict[str, Array], state: BatchState
) -> Trained:
    """Return the model with these weights and this state, both extended to the new features."""
    F, may_reuse = data.features.width, state.has_spare_rows
    blocks["emission"] = _extended(blocks["emission"], F, may_reuse)
    for name in BY_COLUMN:
        setattr(state, name, _extended(getattr(state, name), F + bool(state.height), may_reuse))
    if state.means.size:
        state.means = _extended(state.means, F, may_reuse)
    if state.scales.size:
        state.scales = _extended(state.scales, F, may_reuse, fill=1)
    state.has_spare_rows = True

    weights = Weights(A if is_identity(A) else np.ascontiguousarray(A), blocks)
    history = History(C=plan.C, dev_metric=data.metric, plan=replace(plan, rank=len(A)))
    return replace(data.trained(weights, plan.loss, history), batch_state=state)


def _extended(array: Array, n: int, may_reuse: bool, fill: float = 0) -> Array:
    """Return ``array`` with rows of ``fill`` added up to n: in its buffer, if that has as many."""
    buffer = array.base if may_reuse else None
    if buffer is None or len(buffer) < n:
        buffer = np.zeros((int(n * (1 + SPARE)), *array.shape[1:]), array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : n] = fill
    return buffer[:n]


def _kept_decision(data: Dataset, previous: Trained, places: Array, counts: Array) -> Decision:
    """Return the decision so far. A label with its first examples gets the others' bias.

    That is the threshold of a label in a set, without the help for one that has only a name.
    """
    decision = previous.decision.with_labels(places, len(counts))
    if decision.gives_best and not np.diff(data.targets.offsets).all():
        decision = replace(decision, gives_best=False)
    if decision.bias is None or data.kind == "chains" or not counts.any():
        return decision
    has_first_examples = (counts == 0) & (data.counts > 0)
    usual = np.median(decision.bias[counts > 0])
    return replace(decision, bias=np.where(has_first_examples, usual, decision.bias))
