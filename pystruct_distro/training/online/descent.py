"""One stochastic pass over a batch.

The objective is that of ``fit`` on all the samples so far. So a feature's steps are as short as if
AdaGrad had seen all its earlier occurrences, and a batch applies the share of a feature's penalty
that it has of those.
"""

import math

import numpy as np

from ...core.types import Array
from ...core.weights import Weights
from ...trained.batch_state import BatchState
from ...trained.history import Plan
from ..options import Options
from ..solvers.primal.adagrad import AdaGrad, Past
from ..solvers.primal.objective import Objective
from ..vectors.starts import overlap_costs
from ..vectors.step import LabelStep
from .batch import Batch

#: The pace of the steps. They cannot slow down towards an end, so they are slower throughout.
PACE = 0.6
#: What each occurrence of a feature in ``fit`` counts for, as a share of a full gradient squared.
EXPERIENCE = 3.0
#: ``fit`` balances many samples at the margin, and one pass over new ones cannot. So after it, a
#: feature's rate is the share of its occurrences that came later, to this power. Rare features then
#: take in a batch, and common ones follow only once the batches weigh as much as ``fit``'s data.
CAUTION = 3
#: New tags raise those rates to their share of the batch, but to no more than this.
MOST_RATE_FOR_NEW_TAGS = 0.25
#: After ``fit`` the hinge asks for this share of its margin. New samples mostly lie inside the
#: whole margin, and pushing them out would trade the rare labels for the commonest.
MARGIN = 0.25
#: The share for several labels a sample. With less, labels that are off creep up to the threshold.
MARGIN_OF_SETS = 0.6
#: The label vectors move as far as in one round of ``fit`` for each this many nodes a label.
NODES_PER_ROUND = 50


def one_pass(
    batch: Batch,
    weights: Weights,
    past: BatchState,
    plan: Plan,
    options: Options,
    class_weights: Array | None,
    pace: float,
    random: np.random.Generator,
) -> tuple[Weights, float]:
    """Return the `Batch.narrowed` weights after the pass, and a node's mean loss during it.

    It adds the batch to ``past``, which is from `recalled`. ``pace`` is a share of `PACE`.
    """
    costs = overlap_costs(weights.A) if past.overlap_costs and not weights.one_hot else None
    problem = batch.data.problem(costs, class_weights, plan.loss == "hinge")
    objective = Objective(problem, plan.loss, plan.C, weights.A, np.float32)
    if past.n_fitted_nodes:
        objective.costs *= MARGIN_OF_SETS if batch.data.kind == "label sets" else MARGIN
    step = 0.0 if options.n_rounds == 0 else past.label_step
    objective.use(weights.A, differentiate_one_hot=step > 0)
    w, n = objective.vector(weights), len(objective.node_weights)

    earlier_counts, earlier_nodes = past.counts.copy(), past.n_nodes
    adagrad = AdaGrad(objective, _adagrad_past(past, objective, w, plan.C))
    past.chain_squares, past.n_nodes = adagrad.past.chain, float(adagrad.past.nodes)
    counts = past.counts.clip(1)
    least = 1e-9
    if batch.data.order and pace == 1:
        # A tag that `fit` never saw, and that was not rehearsed, needs the common features too.
        late_share = batch.data.counts[past.fitted_label_counts == 0].sum() / n
        least = float(np.clip(late_share, least, MOST_RATE_FOR_NEW_TAGS))
    chain_caution = _caution(past.n_fitted_nodes / past.n_nodes, least)
    adagrad.slow_down(_caution(past.fitted_counts / counts, least), float(chain_caution))
    batch_share = n / past.n_nodes
    shares = 1 - earlier_counts / counts, batch_share
    loss, _ = adagrad.epoch(w, random, pace * PACE, options.l1, shares)

    A = weights.A
    if step:
        length = step * (_travelled(past.n_nodes, A) - _travelled(earlier_nodes, A))
        mover = LabelStep(problem, plan.C, options.nuclear_penalty * batch_share)
        A = mover.along(A, objective.A_slope, length)
    return Weights(A, objective.weights(w).blocks), loss / plan.C / n


def _adagrad_past(past: BatchState, objective: Objective, w: Array, C: float) -> Past:
    """Return AdaGrad's view of ``past``, and fill in the columns that only ``fit`` has seen."""
    is_fitted = past.peaks == 0
    sizes, counts = past.sizes[is_fitted], past.counts[is_fitted]
    past.fitted_counts[is_fitted] = counts
    past.squares[is_fitted] = EXPERIENCE * C**2 * sizes
    past.peaks[is_fitted] = np.sqrt(sizes / counts.clip(1))
    emission, chain = objective.split(w)
    chain_squares = past.chain_squares
    if len(chain_squares) != len(chain):
        chain_squares = np.full(len(chain), EXPERIENCE * C**2 * past.n_nodes / emission.shape[1])
    return Past(past.squares, past.peaks, past.sizes, past.counts, chain_squares, past.n_nodes)


def _caution(fitted_share: Array | float, least: float) -> Array:
    """Return the factor on the rate of weights that owe this share of their samples to ``fit``."""
    return np.asarray(np.clip((1 - fitted_share) ** CAUTION, least, 1))


def _travelled(n_nodes: float, A: Array) -> float:
    """Integrate steps of ``1 / sqrt(1 + round)`` over the rounds that so many nodes stand for."""
    return 2 * math.sqrt(1 + n_nodes / NODES_PER_ROUND / A.shape[1])
