"""The losses of a batch, and their derivatives in its scores.

Each returns the batch's weighted loss, overwrites ``unary`` (n, m) with its derivative, and for
chains adds that of the ``table`` of transitions to ``slope``; see `kernels.forward_backward`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.types import Array
from ...inference.chain import Transitions
from ...kernels.forward_backward import forward_backward, lattice_for


class Batch(NamedTuple):
    """Some whole samples: their offsets, and their nodes' rows, labels and weights.

    ``draws`` holds a uniform number for each node, or nothing if the loss is to be exact.
    """

    offsets: Array
    rows: Array
    labels: Array
    weights: Array
    draws: Array


class Chain(NamedTuple):
    """The order of a structure, its table of transitions, and room for that table's derivative."""

    order: int
    table: Array
    slope: Array


#: An estimate of the log loss keeps the labels with this share of the probability at a node, and
#: a sample of the rest. A tenth of it takes twice the time on 845 labels, and is no more accurate.
CUT = 0.1


def log_loss(unary: Array, chain: Chain, batch: Batch, costs: Array) -> float:
    """Minus the log probability of the true labels."""
    if chain.order:
        cut = CUT if len(batch.draws) else 0.0
        lattice = lattice_for(chain.table, batch.offsets, cut)
        truth = batch.labels, batch.weights, cut, batch.draws, chain.slope
        losses = forward_backward(
            unary, batch.offsets, chain.table, chain.order, lattice, True, *truth
        )
        return float(losses.sum())
    true = np.arange(len(unary)), batch.labels
    unary -= unary.max(axis=1, keepdims=True)
    own = unary[true]
    totals = np.exp(unary, out=unary).sum(axis=1)
    unary *= (batch.weights / totals)[:, None]
    unary[true] -= batch.weights
    return float(batch.weights @ (np.log(totals) - own))


def squared_hinge(unary: Array, chain: Chain, batch: Batch, costs: Array) -> float:
    """For lone nodes: the squares of what the true score lacks of 1, and the others of -1."""
    true = np.arange(len(unary)), batch.labels
    lacking = np.minimum(unary[true] - 1, 0)
    np.maximum(unary + 1, 0, out=unary)
    unary[true] = lacking
    loss = batch.weights @ np.einsum("ij,ij->i", unary, unary)
    unary *= 2 * batch.weights[:, None]
    return float(loss)


def hinge(unary: Array, chain: Chain, batch: Batch, costs: Array) -> float:
    """The most that a labelling's score and cost exceed the true labels' score."""
    nodes, m = np.arange(len(unary)), unary.shape[1]
    unary += costs[batch.labels]
    worst = unary.argmax(axis=1)
    if chain.order:
        table = chain.table.reshape(-1, m + 1, m + 1)
        pairs = table[-1, :m, :m]
        triples = table[:m, :m, :m] - pairs if chain.order == 2 else None
        worst = Transitions(pairs, triples).best(unary.copy(), batch.offsets)[0]
    loss = batch.weights @ (unary[nodes, worst] - unary[nodes, batch.labels])
    unary[:] = 0
    for labels, weights in ((worst, batch.weights), (batch.labels, -batch.weights)):
        unary[nodes, labels] += weights
        if chain.order:
            steps = _states(labels, batch.offsets, chain.order, m), labels
            np.add.at(chain.slope, steps, weights)
            loss += weights @ chain.table[steps]
    return float(loss)


def _states(labels: Array, offsets: Array, order: int, m: int) -> Array:
    """Return the state before each node."""
    place = np.arange(len(labels)) - offsets[:-1].repeat(np.diff(offsets))
    states = np.zeros_like(labels)
    for back in range(order, 0, -1):
        states = states * (m + 1) + np.where(place >= back, np.roll(labels, back), m)
    return states


class Loss(NamedTuple):
    """A loss, and what the optimisers must know of it.

    Attributes
    ----------
    differentiate : callable
    rate : float
        About how far AdaGrad's first step moves a node's scores; chosen on dev data.
    has_costs : bool
        Whether it reads the structure's costs, which hold the class weights already.
    has_chains : bool
    """

    differentiate: Callable[[Array, Chain, Batch, Array], float]
    rate: float
    has_costs: bool = False
    has_chains: bool = True


LOSSES = {
    "hinge": Loss(hinge, 1.5, has_costs=True),
    "log": Loss(log_loss, 6.0),
    "squared_hinge": Loss(squared_hinge, 1.0, has_chains=False),
}
