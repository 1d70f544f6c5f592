"""Learning the labels that a batch has far too many of, beside `stand_ins` for the past.

A batch of one label shows nothing of what that label is not, so a pass over it would give that
label to everything. Instead, this minimises over the change D of the weights

    |D|^2 / 2  +  C * (log loss of the batch)  +  C * sum of KL(before || after) over the stand-ins

where "before" is what the model said of a stand-in, with no chance for a label that is new. So the
stand-ins teach nothing, and only keep what the model knew (as in Li and Hoiem 2016).
"""

from collections import deque
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from ...core.types import Array
from ...core.weights import Weights
from ...trained.batch_state import BatchState
from ...trained.history import Plan
from ...trained.model import Trained
from ..data.dataset import Dataset
from ..solvers.primal.lbfgs import descend
from ..solvers.primal.objective import Objective
from .batch import Batch
from .stand_ins import look_alikes, stand_ins

#: A label has too many examples if its odds are this many times its odds so far,
EXCESS = 3.0
#: and the log likelihood ratio for that is above this, which chance gives once in 250,000.
SURPRISE = 10.0
#: That bound for a tagger, whose tokens come in runs and so stray further by chance.
SURPRISE_OF_TOKENS = 30.0
#: A model that has had only batches needs no stand-ins beside this many nodes of other labels,
ENOUGH_OTHERS = 500
#: if they are this share of the batch.
OTHERS_SHARE = 0.95
#: With less than this share of a batch's nodes, a label has enough against it there.
LEAST_SHARE = 0.002
#: The recent counts cover about this many batches, so that a run of small ones is noticed.
RECENT_BATCHES = 10
#: A span tagger with more transitions than this would take many seconds, and does not rehearse.
MOST_SPAN_TRANSITIONS = 10_000
#: The bound for other taggers. Among many tags a new one is routine, and a pass does no harm.
MOST_TRANSITIONS = 1000
#: A new span tag starts with this share of the scores of "O". With all of them, the two would tie.
OUTSIDE_SHARE = 0.9
#: The steps of L-BFGS. The labels that are predicted hardly change after these.
STEPS = 40
# Log odds that rule a label out.
_NEVER = -100.0


class Smoothing(NamedTuple):
    """The log loss that takes the place of another: ``slope * T * log_loss((s - margin) / T)``."""

    temperature: float
    margin: float
    slope: float


# Each was chosen on dev data to find a new label about as often as a refit does.
OF_LOG = Smoothing(1.0, 0.5, 1.0)
OF_HINGE = Smoothing(0.15, 0.6, 2.5)
OF_SQUARED_HINGE = Smoothing(0.2, 0.8, 2.5)
#: Under either hinge. Dense rows have no rare features to earn a margin with, at no cost to others.
OF_DENSE_ROWS = Smoothing(0.3, 0.4, 6.0)
#: Under the hinge. Its ``C`` is too small for one label's weights to make up a whole margin alone.
OF_TAGGER = Smoothing(0.25, 0.3, 5.0)


def add_recent(state: BatchState, data: Dataset) -> None:
    """Add a batch to the state's recent counts."""
    n = _n_labelled(data, data.counts, len(data.targets))
    # However large the earlier batches were, they count for no more than a few of this one.
    kept = min(1 - 1 / RECENT_BATCHES, RECENT_BATCHES * n / max(state.n_recent_nodes, 1))
    earlier = state.recent_label_counts if state.recent_label_counts.size else 0
    state.recent_label_counts = kept * earlier + data.counts
    state.n_recent_nodes = kept * state.n_recent_nodes + n


def labels_to_rehearse(data: Dataset, counts: Array, state: BatchState, is_new: Array) -> Array:
    """Flag the labels that are new, or that the batch or the last few have too many of.

    ``counts`` are the labels' before the batch, which `add_recent` has added to the state.
    """
    m = len(counts)
    n = _n_labelled(data, data.counts, len(data.targets))
    nothing = np.zeros(m, dtype=bool)
    most_transitions = MOST_SPAN_TRANSITIONS if data.has_spans else MOST_TRANSITIONS
    if not counts.any() or (data.order and m ** (data.order + 1) > most_transitions):
        return nothing
    shares = counts / _n_labelled(data, counts, state.n_nodes)
    # A pass is too cautious to learn a label that `fit` never saw, so any excess of one will do.
    is_late = (state.fitted_label_counts == 0) & (state.n_fitted_nodes > 0)
    least_surprise = np.where(is_late, 0, SURPRISE_OF_TOKENS if data.order else SURPRISE)
    in_excess = _in_excess(data.counts, n, shares, least_surprise)
    in_excess |= _in_excess(state.recent_label_counts, state.n_recent_nodes, shares, least_surprise)
    flags = is_new | (in_excess & (data.counts > LEAST_SHARE * n))
    n_others = n - data.counts[flags].sum()
    is_balanced = not state.n_fitted_nodes and n_others >= max(ENOUGH_OTHERS, OTHERS_SHARE * n)
    return nothing if is_balanced else np.asarray(flags)


def _n_labelled(data: Dataset, counts: Array, n_samples: float) -> float:
    """Return how many nodes could have had each label."""
    return float(max(n_samples, counts.max()) if data.kind == "label sets" else counts.sum())


def _in_excess(counts: Array, n: float, shares: Array, least_surprise: Array) -> Array:
    others = (n - counts).clip(0)
    surprise = rel_entr(counts, n * shares) + rel_entr(others, n * (1 - shares))
    has_high_odds = counts * (1 - shares) > EXCESS * others * shares
    return np.asarray(has_high_odds & (surprise > least_surprise))


def started_behind(model: Trained, new_labels: Array, has_spans: bool) -> Weights:
    """Return the weights with new labels that are nowhere the best, as a score of 0 may be.

    They score as the mean old label does. Span tags score nearly as ``"O"``, which their tokens
    were until now, so that they go on to take from it and not from the old spans.
    """
    weights, tags, A = model.weights, model.labels.label_names, model.weights.A
    directions = _own_directions(weights, new_labels)
    if directions is None:
        return weights
    if has_spans and "O" in tags:
        copied = OUTSIDE_SHARE * A[:, tags.index("O")]
    else:
        copied = A[:, model.counts > 0].mean(axis=1)
    wanted = copied[:, None] - A[:, new_labels]

    def moved(block: Array, axis: int) -> Array:
        change = np.moveaxis(block, axis, -1) @ wanted @ directions
        return np.asarray(block + np.moveaxis(change, -1, axis).astype(np.float32))

    blocks = {"emission": moved(weights["emission"], 1)}
    for name in weights.blocks.keys() - {"emission"}:
        blocks[name] = reduce(moved, range(weights[name].ndim), weights[name])
    return weights.replaced(**blocks)


def rehearsed(
    model: Trained,
    batch: Batch,
    weights: Weights,
    past: BatchState,
    plan: Plan,
    class_weights: Array | None,
    labels: Array,
    random: np.random.Generator,
) -> Weights:
    """Return the `Batch.narrowed` weights after learning the flagged ``labels``."""
    data = batch.data
    T, margin, slope = _smoothing(data, plan.loss)
    bias = 0 if model.decision.bias is None else model.decision.bias
    if data.kind == "chains":  # whose loss is no divergence if their tokens differ in weight
        class_weights = None

    def log_loss(samples: Dataset, offsets: Array) -> Objective:
        problem = samples.problem(None, class_weights)
        objective = Objective(problem, "log", slope * plan.C / T, weights.A, np.float64)
        objective.score_offsets = (offsets + bias) / T
        return objective

    objectives = [log_loss(data, -margin * _true_labels(data))]
    start = objectives[0].vector(weights) / T
    # The divergence is the log loss, less its tangent at the start with the new labels ruled out.
    tangent = np.zeros_like(start)
    ruled_out = _NEVER * T * (labels & (model.counts == 0))
    n_examples = (model.counts + data.counts)[labels].max()
    made_up = stand_ins(model, batch, weights, past, n_examples, random)
    alike = look_alikes(model, batch, weights, past, labels)
    for samples, scores in filter(None, [made_up, alike]):
        objectives.append(log_loss(samples, scores))
        tangent += log_loss(samples, scores + ruled_out).exact(start)[1]

    directions = _own_directions(weights, np.flatnonzero(labels))
    # In a set a new label displaces no other, so those that are wrongly on must move as well.
    if directions is None or data.kind == "label sets":
        directions = np.eye(len(weights.A))
    end = _minimum(objectives, tangent, start, directions)
    return objectives[0].weights(T * end).single()


def _smoothing(data: Dataset, loss: str) -> Smoothing:
    if loss == "log":
        return OF_LOG
    if data.kind == "chains":
        return OF_TAGGER
    if data.has_dense_rows:
        return OF_DENSE_ROWS
    return OF_HINGE if loss == "hinge" else OF_SQUARED_HINGE


def _minimum(objectives: list[Objective], tangent: Array, start: Array, directions: Array) -> Array:
    """Minimise ``sum(losses at w) - tangent @ w + |w - start|^2 / 2``.

    Each feature's weights move only along the rows of ``directions``, by amounts that are what the
    last term measures. The transitions are free.
    """
    split = objectives[0].split
    emission, chain = split(start)
    n_amounts = len(emission) * len(directions)

    def change(free: Array) -> Array:
        amounts = free[:n_amounts].reshape(len(emission), -1)
        return np.concatenate([(amounts @ directions).ravel(), free[n_amounts:]])

    def loss(free: Array) -> tuple[float, Array]:
        step = change(free)
        losses, gradients = zip(*(each.exact(start + step) for each in objectives), strict=True)
        emission_slope, chain_slope = split(sum(gradients) - tangent)
        gradient = np.concatenate([(emission_slope @ directions.T).ravel(), chain_slope])
        return sum(losses) - tangent @ step, gradient

    zeros = np.zeros(n_amounts + len(chain))
    points = descend(loss, zeros, l1=0.0, curvature=np.ones_like(zeros))
    ((free, _, _),) = deque(islice(points, STEPS), maxlen=1)
    return np.asarray(start + change(free))


def _true_labels(data: Dataset) -> Array:
    """Return 1 for each node's label and 0 for the others, or 1/2 and -1/2 in a set; (n, m)."""
    if data.kind == "label sets":
        return np.asarray(data.targets.matrix().toarray() - 0.5)
    return np.asarray(data.Y[:, None] == np.arange(len(data.labels)), float)


def _own_directions(weights: Weights, labels: Array) -> Array | None:
    """Return a row of length d for each label that moves its score alone, if each has one."""
    wanted = np.equal.outer(labels, np.arange(weights.A.shape[1])).astype(float)
    if weights.one_hot:
        return wanted
    directions = wanted @ np.linalg.pinv(weights.A, 1e-3)
    return directions if np.allclose(directions @ weights.A, wanted, atol=0.01) else None
