"""A training set, validated and stacked once, and the hinge's objective on it.

1/2 |w|^2 + C * sum_i sample_weight_i * hinge_i(w, A)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...checks import sample_weights
from ...core.contraction import Tally, join, label_gradient, merge
from ...core.corpus import Allowed, Corpus, chain_corpus, offsets_of, runs
from ...core.rows import plain_array
from ...core.structure import Structure
from ...core.types import Array, Labellings, Matrix
from ...core.weights import Weights
from ...inference.decoder import Decoded, Truth
from ...kernels.products import sum_of_squares

# The cost of a label that is not to be tried. It is finite, so that sums of costs stay so.
_NEVER = -1e4


def tally_gradient(weights: Weights, tallies: Sequence[Tally]) -> Array:
    """Differentiate ``-w . Phi_A(tallies)`` in ``A``, with ``w`` held fixed; shape (d, m).

    For a learner's dual combination this is the gradient of ``min_w f(w, A)``. For ``C`` times
    the true parts less the most violating ones, it is a subgradient of ``f(w, .)``.
    """
    pairs = zip(tallies, weights.tensors, strict=True)
    return -np.sum([label_gradient(tally, tensor, weights.A) for tally, tensor in pairs], axis=0)


@dataclass(frozen=True)
class Problem:
    """A structure and its training samples.

    Attributes
    ----------
    structure : Structure
    corpus : Corpus
    labels : ndarray of shape (n_nodes,)
    weights : ndarray of shape (n_samples,)
    allowed : Allowed, optional
        If some labels are not known: those that each node's truth may be. ``labels`` is then a
        guess from among them, and no label in a node's set counts as a mistake.
    fixed : ndarray of bool, shape (n_nodes,), optional
        The nodes that are only context: the hinge never tries another label for them.
    """

    structure: Structure
    corpus: Corpus
    labels: Array
    weights: Array
    allowed: Allowed | None = None
    fixed: Array | None = None

    @classmethod
    def of(cls, structure: Structure, corpus: Corpus, labels: Array, weights: Any) -> "Problem":
        """Check ``sample_weight``, which may be None, and apply the structure's own scales."""
        weights = sample_weights(weights, len(corpus))
        if structure.class_scales is not None:
            weights = sample_weights(weights * structure.class_scales[labels], len(corpus))
        return cls(structure, corpus, labels, weights)

    @property
    def node_weights(self) -> Array:
        """Each node's sample's weight, of shape (n_nodes,)."""
        return self.weights.repeat(np.diff(self.corpus.offsets))

    @property
    def seen(self) -> Array:
        """Which labels have an example, of shape (m,). In a set, one that is off counts too."""
        if self.structure.n_labels:
            return np.ones(self.structure.n_labels, dtype=bool)
        return np.bincount(self.labels, self.node_weights, self.structure.n_states) > 0

    @cached_property
    def truth(self) -> Truth:
        """The labels, with each node's loss for every guess."""
        costs, rows = self.structure.costs, self.labels
        if self.allowed is not None:
            costs = np.array([costs[members].min(axis=0) for members in self.allowed.sets])
            rows = self.allowed.which
        if self.fixed is not None:
            rows = np.where(self.fixed, len(costs) + self.labels, rows)
            costs = np.vstack([costs, _NEVER * (1 - np.eye(costs.shape[1]))])
        return Truth(self.labels, costs, rows)

    def cut(self, start: int, stop: int) -> "Problem":
        """Return the samples from ``start`` up to ``stop``."""
        nodes = self.corpus.nodes_of(start, stop)
        corpus = self.corpus.cut(start, stop)
        labels = self.labels[nodes]
        allowed = self.allowed and self.allowed.take(nodes)
        fixed = None if self.fixed is None else self.fixed[nodes]
        return Problem(self.structure, corpus, labels, self.weights[start:stop], allowed, fixed)

    def completed(self, weights: Weights) -> "Problem":
        """Return the problem whose ``labels`` are the allowed ones that score highest."""
        decoded = self.structure.decoder(weights).decode(self.corpus.within(self.allowed))
        return replace(self, labels=decoded.labellings)

    def weighted(self, factors: Array) -> "Problem":
        """Return the same samples, with their weights multiplied by ``factors``."""
        return replace(self, weights=self.weights * factors)

    def repeated(self, factors: Array) -> "Problem":
        """Return chains in which each token counts as often as its factor says; NaN for no matter.

        The hinge is one loss for a whole chain. So a chain counts as its lightest token does, and
        each run of heavier tokens follows for the rest of their weight, between its `fixed`
        neighbours.
        """
        offsets, lengths = self.corpus.offsets, np.diff(self.corpus.offsets)
        least = np.ones(len(lengths))
        least[lengths > 0] = np.fmin.reduceat(factors, offsets[:-1][lengths > 0])
        least = np.nan_to_num(least, nan=1.0)
        rest = np.nan_to_num(factors - least.repeat(lengths)) * self.node_weights
        edges = np.union1d(np.flatnonzero(np.diff(rest)) + 1, offsets)
        starts, stops = (ends[rest[edges[:-1]] > 0] for ends in (edges[:-1], edges[1:]))
        firsts = starts - ~np.isin(starts, offsets)
        lasts = stops + ~np.isin(stops, offsets)
        sizes, n = lasts - firsts, offsets[-1]
        again = runs(firsts, sizes)
        fixed = np.r_[
            np.zeros(n, bool), (again < starts.repeat(sizes)) | (again >= stops.repeat(sizes))
        ]
        nodes = np.r_[:n, again]
        offsets = np.r_[offsets[:-1], n + offsets_of(sizes)]
        corpus = chain_corpus(self.corpus.features.take(nodes), offsets, self.structure.order)
        weights = np.r_[self.weights * least, rest[starts]]
        allowed = self.allowed and self.allowed.take(nodes)
        return Problem(self.structure, corpus, self.labels[nodes], weights, allowed, fixed)

    def regulariser(self, weights: Weights) -> float:
        """Return ``|w|^2 / 2``."""
        rest = list(self.structure.layout.items())[1:]
        pieces = [block.flatten(weights[name]) for name, block in rest]
        return float(sum(map(sum_of_squares, [weights["emission"].ravel("K"), *pieces]))) / 2

    def most_violated(self, weights: Weights) -> Decoded:
        """Do loss-augmented inference."""
        costs = plain_array(self.truth.costs, weights["emission"].dtype)
        decoder = self.structure.decoder(weights)
        truth = self.truth._replace(costs=costs)
        decoded: Decoded = decoder.decode(self.corpus, truth, relaxed=True)
        return decoded

    def evaluate(self, weights: Weights, C: float) -> tuple[float, Labellings]:
        """Return the objective, and the labellings that the one pass of inference found."""
        decoded = self.most_violated(weights)
        hinge = float(self.weights @ np.maximum(decoded.scores - decoded.true_scores, 0))
        return self.regulariser(weights) + C * hinge, decoded.labellings

    def joint_feature(self, labellings: Labellings, basis: Array | None) -> Array:
        """Return the weighted sum of the samples' joint features under these labels."""
        layout, m = self.structure.layout, self.structure.n_states
        return layout.joint_feature(self.tally(labellings), basis, m)

    def tally(self, labellings: Labellings) -> list[Tally]:
        """Return the weighted parts of the samples under these labels."""
        return self.corpus.tally(labellings, self.structure.n_states, self.weights)

    def loss(self, labellings: Labellings) -> float:
        """Return the weighted loss of labels or of relaxed marginals."""
        _, costs, rows, _ = self.truth
        if not isinstance(labellings, list):
            return float(self.node_weights @ costs[rows, labellings])
        losses = [
            (costs[true] * y[0] if isinstance(y, tuple) else costs[true, y]).sum()
            for true, y in zip(self.corpus.split(rows), labellings, strict=True)
        ]
        return float(self.weights @ losses)

    def node_duals(self, nodes: Array, guesses: Array, amounts: Array) -> Matrix:
        """Sum these amounts into shape (n_nodes, m), at the nodes' labels less at the guesses."""
        entries = np.r_[nodes, nodes], np.r_[self.labels[nodes], guesses]
        shape = len(self.labels), self.structure.n_states
        return sparse.csr_matrix((np.r_[amounts, -amounts], entries), shape)

    def combine(self, labellings: Sequence[Labellings], alphas: Sequence[float]) -> list[Tally]:
        """Return ``sum_k alphas[k] * (true parts - parts of labellings[k])``, kind by kind."""
        m, truth = self.structure.n_states, self.tally(self.labels)
        none = np.arange(0)
        total = [merge(Tally(t.labels[none], t.weights[none], t.features), m, none) for t in truth]
        for y, alpha in zip(labellings, alphas, strict=True):
            for k, (true, other) in enumerate(zip(truth, self.tally(y), strict=True)):
                if isinstance(y, list) or self.structure.n_labels:
                    terms = [merge(true, m), merge(other, m)]
                else:  # most parts are right, and cancel
                    wrong = np.flatnonzero((true.labels != other.labels).any(axis=1))
                    terms = [
                        merge(Tally(t.labels[wrong], t.weights[wrong], t.features), m, wrong)
                        for t in (true, other)
                    ]
                total[k] = merge(join([total[k], *terms], [1.0, alpha, -alpha]), m)
        return total
