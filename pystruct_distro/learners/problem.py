"""A training set, validated and stacked once, and the objective that every learner minimises.

1/2 |w|^2 + C * sum_i sample_weight_i * hinge_i(w, A)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..core.contraction import Tally, join, label_gradient, merge
from ..core.corpus import Corpus
from ..core.types import Array, Labellings
from ..kernels.products import sum_of_squares
from ..models.base import DistroModel
from ..models.decoder import Decoded, Truth
from ..models.validation import check_weights


def check_number(value: Any, name: str, *, zero: bool = False) -> float:
    """Return an argument that must be finite and positive, or also zero if ``zero``."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (zero and number == 0)):
        raise ValueError(f"{name} must be {'zero or ' * zero}a positive number, got {value!r}")
    return number


def check_model(model: Any, learner: str) -> DistroModel:
    """Return a learner's model if it is one of ours."""
    if not isinstance(model, DistroModel):
        raise ValueError(
            f"{learner} needs a DISTRO model such as DistroChainCRF or DistroMultiClass, "
            f"got {type(model).__name__}"
        )
    return model


def regulariser(model: DistroModel, tensors: Sequence[Array]) -> float:
    """Return ``|w|^2 / 2`` for weights held as tensors."""
    rest = zip(model._blocks[1:], tensors[1:], strict=True)
    pieces = [tensors[0].ravel(order="K"), *(block.flatten(tensor) for block, tensor in rest)]
    return float(sum(sum_of_squares(piece) for piece in pieces)) / 2


def tally_gradient(model: DistroModel, tensors: Sequence[Array], tallies: Sequence[Tally]) -> Array:
    """Differentiate ``-w . Phi_A(tallies)`` in ``A``, with ``w`` held fixed; shape (d, m).

    For a learner's dual combination this is the gradient of ``min_w f(w, A)``. For ``C`` times
    the true parts less the most violating ones, it is a subgradient of ``f(w, .)``.
    """
    pairs = zip(tallies, tensors, strict=True)
    return -np.sum([label_gradient(tally, weights, model.A) for tally, weights in pairs], axis=0)


@dataclass(frozen=True)
class Problem:
    """Samples, their labels (n_nodes,), their weights (n_samples,) and the table of losses."""

    corpus: Corpus
    labels: Array
    weights: Array
    costs: Array

    @classmethod
    def of(cls, model: DistroModel, X: Any, Y: Any, sample_weight: Any = None) -> "Problem":
        """Validate a training set, and initialize the model from it."""
        corpus, labels = model._prepare(X, Y)
        weights = np.ones(len(corpus))
        if sample_weight is not None:
            weights = check_weights(sample_weight, len(corpus), "sample_weight", "sample")
        own = model._sample_weights(labels)
        weights = weights if own is None else weights * own
        if not weights.any():
            raise ValueError("every sample has a weight of zero")
        return cls(corpus, labels, weights, model._costs)

    def cut(self, start: int, stop: int) -> "Problem":
        """Return the samples from ``start`` up to ``stop``."""
        nodes = slice(self.corpus.offsets[start], self.corpus.offsets[stop])
        corpus = self.corpus.cut(start, stop)
        return Problem(corpus, self.labels[nodes], self.weights[start:stop], self.costs)

    def weighted(self, factors: Array) -> "Problem":
        """Return the same samples, with their weights multiplied by ``factors``."""
        return Problem(self.corpus, self.labels, self.weights * factors, self.costs)

    def most_violated(self, model: DistroModel, tensors: Sequence[Array]) -> Decoded:
        """Do loss-augmented inference."""
        truth = Truth(self.labels, self.costs.astype(tensors[0].dtype, copy=False))
        return model._decoder(tensors).decode(self.corpus, truth, relaxed=True)

    def evaluate(
        self, model: DistroModel, tensors: Sequence[Array], C: float
    ) -> tuple[float, Labellings]:
        """Return the objective, and the labellings that the one pass of inference found."""
        decoded = self.most_violated(model, tensors)
        hinge = float(self.weights @ np.maximum(decoded.scores - decoded.true_scores, 0))
        return regulariser(model, tensors) + C * hinge, decoded.labellings

    def tally(self, labellings: Labellings) -> list[Tally]:
        """Return the weighted parts of the samples under these labels."""
        return self.corpus.tally(labellings, len(self.costs), self.weights)

    def loss(self, labellings: Labellings) -> float:
        """Return the weighted loss of labels or of relaxed marginals."""
        if not isinstance(labellings, list):
            weights = self.weights.repeat(np.diff(self.corpus.offsets))
            return float(weights @ self.costs[self.labels, labellings])
        total = 0.0
        for weight, true, y in zip(
            self.weights, self.corpus.split(self.labels), labellings, strict=True
        ):
            costs = self.costs[true] * y[0] if isinstance(y, tuple) else self.costs[true, y]
            total += weight * costs.sum()
        return float(total)

    def combine(self, labellings: Sequence[Labellings], alphas: Sequence[float]) -> list[Tally]:
        """Return ``sum_k alphas[k] * (true parts - parts of labellings[k])``, kind by kind."""
        m, truth = len(self.costs), self.tally(self.labels)
        none = np.arange(0)
        total = [merge(Tally(t.labels[none], t.weights[none], t.features), m, none) for t in truth]
        for y, alpha in zip(labellings, alphas, strict=True):
            for k, (true, other) in enumerate(zip(truth, self.tally(y), strict=True)):
                if isinstance(y, list):
                    terms = [merge(true, m), merge(other, m)]
                else:  # most parts are right, and cancel
                    wrong = np.flatnonzero((true.labels != other.labels).any(axis=1))
                    terms = [
                        merge(Tally(t.labels[wrong], t.weights[wrong], t.features), m, wrong)
                        for t in (true, other)
                    ]
                total[k] = merge(join([total[k], *terms], [1.0, alpha, -alpha]), m)
        return total
