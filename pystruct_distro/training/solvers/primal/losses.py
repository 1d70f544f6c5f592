"""The losses of a batch, and their derivatives in its scores.

Each returns the batch's weighted loss, overwrites ``unary`` (n, m) with its derivative, and for
chains adds that of the ``table`` of transitions to ``slope``; see `kernels.forward_backward`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ....core.corpus import Allowed
from ....core.types import Array
from ....inference.chain import Transitions
from ....kernels.forward_backward import forward_backward, trellis_for


class Minibatch(NamedTuple):
    """Some whole samples: their offsets, and their nodes' rows, labels and weights.

    A sample with a set of labels is one node, whose entry in ``labels`` is a row of 0 and 1.
    ``draws`` holds a uniform number for each node, or nothing if the loss is to be exact.
    ``cost_rows`` names each node's row of the costs, and ``allowed`` is as in a `Problem`.
    """

    offsets: Array
    rows: Array
    labels: Array
    weights: Array
    draws: Array
    cost_rows: Array
    allowed: Allowed | None = None


class Chain(NamedTuple):
    """The order of a structure, its table of transitions, and that table's derivative."""

    order: int
    table: Array
    slope: Array


#: An estimate of the log loss keeps the labels with this share of the probability at a node, and
#: a sample of the rest. A tenth of it takes twice the time on 845 labels, and is no more accurate.
CUT = 0.1


def log_loss(unary: Array, chain: Chain, batch: Minibatch, costs: Array) -> float:
    """Minus the log probability of the true labels, or of all the labellings that may be true."""
    if chain.order and batch.allowed is None:
        return _sum_chains(unary, chain, batch, batch.labels, batch.weights)
    if batch.allowed is not None:  # log Z of all labellings, less log Z of those allowed
        within, none = unary.copy(), batch.labels[:0]
        batch.allowed.mask(within)
        loss = _sum_chains(unary, chain, batch, none, batch.weights)
        loss += _sum_chains(within, chain, batch, none, -batch.weights)
        unary += within
        return loss
    true = np.arange(len(unary)), batch.labels
    unary -= unary.max(axis=1, keepdims=True)
    true_scores = unary[true]
    totals = np.exp(unary, out=unary).sum(axis=1)
    unary *= (batch.weights / totals)[:, None]
    unary[true] -= batch.weights
    return float(batch.weights @ (np.log(totals) - true_scores))


def _sum_chains(
    unary: Array, chain: Chain, batch: Minibatch, labels: Array, weights: Array
) -> float:
    cut = CUT if len(batch.draws) else 0.0
    chains = batch.offsets, chain.table, chain.order, trellis_for(chain.table, batch.offsets, cut)
    results = forward_backward(unary, *chains, True, labels, weights, cut, batch.draws, chain.slope)
    return float(results.sum())


def hinge(unary: Array, chain: Chain, batch: Minibatch, costs: Array) -> float:
    """The most that a labelling's score and cost exceed the score of the best possible truth."""
    nodes = np.arange(len(unary))
    m = unary.shape[1]
    true = batch.labels
    unary += costs[batch.cost_rows]
    worst = unary.argmax(axis=1)
    if chain.order:
        table = chain.table.reshape(-1, m + 1, m + 1)
        pairs = table[-1, :m, :m]
        triples = table[:m, :m, :m] - pairs if chain.order == 2 else None
        transitions = Transitions(pairs, triples)
        worst = transitions.best(unary.copy(), batch.offsets)[0]
        if batch.allowed is not None:
            batch.allowed.mask(within := unary.copy())
            true = transitions.best(within, batch.offsets)[0]
    loss = batch.weights @ (unary[nodes, worst] - unary[nodes, true])
    unary[:] = 0
    for labels, weights in ((worst, batch.weights), (true, -batch.weights)):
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


def _log_of_margins(margins: Array) -> tuple[Array, Array]:
    return np.logaddexp(0, -2 * margins), -2 * expit(-2 * margins)


def _squared_hinge_of_margins(margins: Array) -> tuple[Array, Array]:
    lacking = np.maximum(1 - margins, 0)
    return lacking * lacking, -2 * lacking


def _hinge_of_margins(margins: Array) -> tuple[Array, Array]:
    return np.maximum(1 - 2 * margins, 0), np.where(2 * margins < 1, -2.0, 0.0)


class Loss(NamedTuple):
    """A loss, and what the optimisers must know of it.

    Attributes
    ----------
    of_chains : callable or None
        For chains and lone nodes. Without one, a lone node sets each label against the rest.
    of_margins : callable
        For a label that scores ``s`` if it is on and ``-s`` if off: the loss and its derivative,
        given the score of its true state.
    rate : float
        About how far AdaGrad's first step moves a node's scores; chosen on dev data.
    has_costs : bool
        Whether it reads the structure's costs, which hold the class weights already.
    """

    of_chains: Callable[[Array, Chain, Minibatch, Array], float] | None
    of_margins: Callable[[Array], tuple[Array, Array]]
    rate: float
    has_costs: bool = False

    def differentiate(self, unary: Array, chain: Chain, batch: Minibatch, costs: Array) -> float:
        """Do as the module describes."""
        on = batch.labels
        if on.ndim == 1:
            if self.of_chains:
                return self.of_chains(unary, chain, batch, costs)
            on = on[:, None] == np.arange(unary.shape[1])
        signs = 2 * on.astype(unary.dtype) - 1
        spared = (1 - costs.max()) / 2 if self.has_costs else 0  # where a mistake costs less than 1
        losses, slopes = self.of_margins(signs * unary + spared)
        unary[:] = slopes * signs * batch.weights[:, None]
        return float(batch.weights @ losses.sum(axis=1))


LOSSES = {
    "hinge": Loss(hinge, _hinge_of_margins, 1.5, has_costs=True),
    "log": Loss(log_loss, _log_of_margins, 6.0),
    "squared_hinge": Loss(None, _squared_hinge_of_margins, 1.0),
}
