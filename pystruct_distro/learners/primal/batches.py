"""Learning from one batch after another, for ``partial_fit``."""

import math

import numpy as np

from ...core.weights import Weights
from ..label_step import LabelStep
from ..problem import Problem
from .adagrad import AdaGrad, State
from .objective import Objective

#: The pace of the steps. They cannot slow down towards an end, so they are slower throughout.
PACE = 0.6
#: The label vectors move as far as in one round of ``fit`` for each this many nodes a label.
NODES_PER_ROUND = 50


def learn_batch(
    weights: Weights,
    state: State,
    problem: Problem,
    *,
    loss: str,
    C: float,
    l1: float = 0.0,
    vector_step: float = 0.0,
    nuclear_penalty: float = 0.0,
    seed: int = 0,
) -> tuple[Weights, State, float]:
    """Make one pass over a batch. Nothing that is passed in is changed.

    The objective is that of ``fit`` on all the batches so far, so each gets the share of the
    regulariser that it has of their nodes.

    Parameters
    ----------
    weights : Weights
        With a row for each of the problem's features, and a vector for each of its labels.
    state : dict of arrays
        What the last call returned, or an empty dict; see `AdaGrad`. It holds four numbers a
        feature and one a transition's weight, however many batches there have been.
    problem : Problem
    loss : {"hinge", "log", "squared_hinge"}
    C, l1, nuclear_penalty : float
    vector_step : float, default=0.0
        How far a label's vector would move in the first round of ``fit``. With 0 they stay.
    seed : int, default=0

    Returns
    -------
    weights : Weights
    state : dict of arrays
    loss : float
        The batch's loss per node, each node scored before it was learned from.
    """
    objective = Objective(problem, loss, C, weights.A, np.float32)
    if not (n := len(objective.labels)):
        return weights, state, 0.0
    objective.use(weights.A, differentiate_one_hot=vector_step > 0)
    w = objective.vector(weights)
    adagrad = AdaGrad(objective, w, state)
    seen = int(adagrad.state["nodes"][0])
    total, _ = adagrad.epoch(w, np.random.default_rng([seed, seen]), PACE, l1, n / seen)
    learned = objective.weights(w)
    if vector_step:
        rounds = [nodes / NODES_PER_ROUND / weights.A.shape[1] for nodes in (seen - n, seen)]
        length = 2 * vector_step * (math.sqrt(1 + rounds[1]) - math.sqrt(1 + rounds[0]))
        step = LabelStep(problem, C, nuclear_penalty * n / seen)
        learned = Weights(step.along(weights.A, objective.A_slope, length), learned.blocks)
    return learned, adagrad.state, total / C / n
