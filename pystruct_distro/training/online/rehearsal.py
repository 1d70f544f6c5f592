"""Learning the labels that a batch has far too many of, beside `stand_ins` for the past.

A batch of one label shows nothing of what that label is not, so a pass over it would give that
label to everything. Instead, this minimises over the change D of the weights

    |D|^2 / 2  +  C * (log loss of the batch)  +  C * sum of KL(before || after) over the stand-ins

where "before" is what the model said of a stand-in, with no chance for a label that is new. So the
stand-ins teach nothing, and only keep what the model knew (as in Li and Hoiem 2016).
"""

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
from .stand_ins import N_NODES, look_alikes, stand_ins

#: A label has too many examples if its odds are this many times its odds so far,
EXCESS = 3.0
#: and the log likelihood ratio for that is above this, which chance gives once in 250,000.
SURPRISE = 10.0
#: With less than this share of a batch's nodes, a label has enough against it there.
LEAST_SHARE = 0.002
#: The recent counts fade by this factor with each batch, so that a run of small ones is noticed.
FADING = 0.9
#: A tagger with more transitions than this would take seconds a batch, and does not rehearse.
MOST_TRANSITIONS = 100_000
#: The stand-ins count this many times, since they come less near a new label than real samples.
STAND_IN_WEIGHT = 3.0
#: The steps of L-BFGS. The labels that are predicted hardly change after these.
STEPS = 30
# Log odds that rule a label out.
_NEVER = -100.0


class Smoothing(NamedTuple):
    """The log loss that takes the place of another: ``slope * T * log_loss((s - margin) / T)``."""

    temperature: float
    margin: float
    slope: float


SMOOTHINGS = {
    "log": Smoothing(1.0, 0.5, 1.0),
    "hinge": Smoothing(0.15, 0.6, 1.0),
    "squared_hinge": Smoothing(0.2, 0.7, 2.0),
}
#: Under the hinge a tagger leaves many tokens inside the margin, and is less sure of its scores.
TAGGER_HINGE = Smoothing(0.4, 0.0, 1.0)


def add_recent(state: BatchState, data: Dataset) -> None:
    """Add a batch to the state's recent counts."""
    earlier = state.recent_label_counts if state.recent_label_counts.size else 0
    state.recent_label_counts = FADING * earlier + data.counts
    state.n_recent_nodes = FADING * state.n_recent_nodes + _n_labelled(
        data, data.counts, len(data.targets)
    )


def labels_to_rehearse(data: Dataset, counts: Array, state: BatchState, is_new: Array) -> Array:
    """Flag the labels that are new, or that the batch or the last few have too many of.

    ``counts`` are the labels' before the batch, which `add_recent` has added to the state.
    """
    m, n = len(counts), _n_labelled(data, data.counts, len(data.targets))
    nothing = np.zeros(m, dtype=bool)
    if not counts.any() or (data.order and m ** (data.order + 1) > MOST_TRANSITIONS):
        return nothing
    shares = counts / _n_labelled(data, counts, state.n_nodes)
    # A pass is too cautious to learn a label that `fit` never saw, so any excess of one will do.
    is_late = (state.fitted_label_counts == 0) & (state.n_fitted_nodes > 0)
    least_surprise = np.where(is_late, 0, SURPRISE)
    in_excess = _in_excess(data.counts, n, shares, least_surprise)
    in_excess |= _in_excess(state.recent_label_counts, state.n_recent_nodes, shares, least_surprise)
    flags = is_new | (in_excess & (data.counts > LEAST_SHARE * n))
    if not state.n_fitted_nodes and n - data.counts[flags].sum() >= N_NODES:
        return nothing  # the pass has as many real samples against them, and is free to use those
    return np.asarray(flags)


def _n_labelled(data: Dataset, counts: Array, n_samples: float) -> float:
    """Return how many nodes could have had each label."""
    return float(max(n_samples, counts.max()) if data.kind == "label sets" else counts.sum())


def _in_excess(counts: Array, n: float, shares: Array, least_surprise: Array) -> Array:
    others = (n - counts).clip(0)
    surprise = rel_entr(counts, n * shares) + rel_entr(others, n * (1 - shares))
    has_high_odds = counts * (1 - shares) > EXCESS * others * shares
    return np.asarray(has_high_odds & (surprise > least_surprise))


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
    data, A = batch.data, weights.A
    is_tagger_hinge = data.kind == "chains" and plan.loss == "hinge"
    T, margin, slope = TAGGER_HINGE if is_tagger_hinge else SMOOTHINGS[plan.loss]
    if data.kind == "label sets" and plan.loss != "log":
        T *= 2  # whose log loss doubles the scores
    bias = 0 if model.decision.bias is None else model.decision.bias
    if data.kind == "chains":  # tokens of unequal weight have no divergence
        class_weights = None

    def objective(samples: Dataset, weight: float, offsets: Array) -> Objective:
        problem = samples.problem(None, class_weights)
        made = Objective(problem, "log", weight * slope * plan.C / T, A, np.float64)
        made.score_offsets = (offsets + bias) / T
        return made

    made_up, other_scores = stand_ins(model, batch, weights, past, random)
    new = objective(data, 1, -margin * _true_labels(data))
    olds = [(made_up, STAND_IN_WEIGHT, other_scores)]
    if (alike := look_alikes(model, batch, weights, past, labels)) is not None:
        olds.append((alike, 1, np.zeros((len(alike.Y), len(labels)))))
    objectives = [new, *(objective(*old) for old in olds)]
    start = new.vector(weights) / T

    # The divergence is the log loss, less its tangent at the start with the new labels ruled out.
    ruled_out = _NEVER * T * (labels & (model.counts == 0))
    tangent = sum(objective(a, b, c + ruled_out).exact(start)[1] for a, b, c in olds)

    directions = _directions(weights, np.flatnonzero(labels))
    shape = len(weights["emission"]), len(directions)
    n_free = shape[0] * shape[1]

    def change(free: Array) -> Array:
        return np.r_[(free[:n_free].reshape(shape) @ directions).ravel(), free[n_free:]]

    def loss(free: Array) -> tuple[float, Array]:
        step = change(free)
        losses, gradients = zip(*(each.exact(start + step) for each in objectives), strict=True)
        emission, chain = new.split(sum(gradients) - tangent)
        gradient = np.r_[(emission @ directions.T).ravel(), chain]
        return sum(losses) - tangent @ step, gradient

    free = np.zeros(n_free + len(new.split(start)[1]))
    *_, (free, _, _) = islice(descend(loss, free, 0.0, np.ones(len(free))), STEPS)
    return new.weights(T * (start + change(free))).single()


def _true_labels(data: Dataset) -> Array:
    """Return 1 for each node's label and 0 for the others, or 1/2 and -1/2 in a set; (n, m)."""
    if data.kind == "label sets":
        return np.asarray(data.targets.matrix().toarray() - 0.5)
    return np.asarray(data.Y[:, None] == np.arange(len(data.labels)), float)


def _directions(weights: Weights, labels: Array) -> Array:
    """Return a row of length d for each label that moves its score alone, or else all d axes."""
    d, m = weights.A.shape
    wanted = np.equal.outer(labels, np.arange(m)).astype(float)
    if weights.one_hot:
        return wanted
    directions = wanted @ np.linalg.pinv(weights.A, 1e-3)
    return directions if np.allclose(directions @ weights.A, wanted, atol=0.01) else np.eye(d)
