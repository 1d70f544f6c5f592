"""The dual state of any structure, advanced through the model's own decoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.blocks import Block, unpack_weights
from ..core.contraction import Tally, join, merge
from ..core.corpus import Corpus, stack_labellings
from ..core.types import Array, Labelling, Labellings
from ..models.base import DistroModel
from .problem import Problem, tally_gradient

# Steps on one sample in one visit. They work on a small Gram matrix, so they are nearly free.
_STEPS = 20
# An exact step leaves two labellings tied, and pystruct's max-product decodes a tie wrongly.
_ALMOST = 0.999


class OracleDual:
    """Pairwise block-coordinate Frank-Wolfe: each sample keeps a few labellings with masses."""

    #: A labelling covers a whole sample, so each visit needs a new one to make progress.
    always_explores = True

    def __init__(self, model: DistroModel, problem: Problem, C: float, variables: Any) -> None:
        self.problem, self.C = problem, C
        self.variables: list[tuple[list[Labelling], Array]] = variables or [
            ([y], np.ones(1)) for y in problem.corpus.split(problem.labels)
        ]
        self.rebase(model)

    def rebase(self, model: DistroModel) -> None:
        """Rebuild the weights from the dual variables, under this model's ``A``."""
        self.model = model
        w = model._contract(self._combination())
        size = model._blocks[0].size(len(model.A))
        self.emission, self.rest = w[:size].reshape(len(model.A), -1), w[size:]

    def epoch(self, visit: Array, explore: bool) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap."""
        return sum(self._visit(i) for i in visit if self.problem.weights[i])

    def tensors(self) -> list[Array]:
        """Return the weights, one tensor per kind of part."""
        blocks = self.model._blocks[1:]
        return [self.emission, *unpack_weights(blocks, self.rest, len(self.emission))]

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        return self.C * sum(problem.loss(ys) for problem, ys in self._layers())

    def offer(self, labellings: Labellings) -> None:
        """Do nothing: every visit decodes for itself."""

    def gradient(self, model: DistroModel, tensors: Sequence[Array]) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, m)."""
        return tally_gradient(model, tensors, self._combination())

    def _combination(self) -> list[Tally]:
        """Return the dual combination of parts, whose tensors are the weights."""
        m = len(self.problem.costs)
        layers = [problem.combine([ys], [self.C]) for problem, ys in self._layers()]
        return [merge(join(kind, np.ones(len(kind))), m) for kind in zip(*layers, strict=True)]

    def _layers(self) -> list[tuple[Problem, Labellings]]:
        """Deal the labellings into rounds of one per sample, so that each round is one batch."""
        layers = []
        for k in range(max(len(atoms) for atoms, _ in self.variables)):
            masses = np.array([mass[k] if k < len(mass) else 0.0 for _, mass in self.variables])
            ys = stack_labellings([atoms[k % len(atoms)] for atoms, _ in self.variables])
            layers.append((self.problem.weighted(masses), ys))
        return layers

    def _visit(self, i: int) -> float:
        sample, columns = self._narrowed(i)
        model, d = self.model, len(self.emission)
        emission = self.emission[:, columns]
        w = np.concatenate([emission.ravel(), self.rest])
        tensors = unpack_weights([Block(1, emission.shape[1]), *model._blocks[1:]], w, d)
        found = sample.corpus.split(sample.most_violated(model, tensors).labellings)[0]
        atoms, mass = self.variables[i]
        if not any(_same(found, atom) for atom in atoms):
            atoms, mass = [*atoms, found], np.append(mass, 0.0)
        if len(atoms) == 1:
            return 0.0

        # The sample's weight is inside its features and losses.
        labellings = [stack_labellings([atom]) for atom in atoms]
        features = np.array([model._contract(sample.tally(y)) for y in labellings])
        features -= features[0].copy()
        scores = features @ w + [sample.loss(y) for y in labellings]
        gap = self.C * (scores.max() - mass @ scores)
        new_mass = _ascend(mass, scores, self.C * features @ features.T)

        change = self.C * (mass - new_mass) @ features
        self.emission[:, columns] += change[: emission.size].reshape(emission.shape)
        self.rest += change[emission.size :]
        kept = np.flatnonzero(new_mass > 0)
        self.variables[i] = [atoms[k] for k in kept], new_mass[kept]
        return float(gap)

    def _narrowed(self, i: int) -> tuple[Problem, Any]:
        """Return sample ``i`` with only the node features that it uses, and their columns."""
        sample = self.problem.cut(i, i + 1)
        nodes, *others = sample.corpus.kinds
        X: Any = nodes.features
        if isinstance(X, np.ndarray):
            return sample, slice(None)
        columns, places = np.unique(X.indices, return_inverse=True)
        dense = np.zeros((X.shape[0], len(columns)))
        np.add.at(dense, (np.arange(len(dense)).repeat(np.diff(X.indptr)), places), X.data)
        corpus = Corpus([nodes._replace(features=dense), *others], sample.corpus.samples)
        return Problem(corpus, sample.labels, sample.weights, sample.costs), columns


def _same(y: Labelling, z: Labelling) -> bool:
    return not isinstance(y, tuple) and not isinstance(z, tuple) and np.array_equal(y, z)


def _ascend(mass: Array, scores: Array, gram: Array) -> Array:
    """Move mass from the worst labelling that has any to the best, by line searches."""
    mass, scores = mass.copy(), scores.copy()
    for _ in range(_STEPS):
        best, worst = scores.argmax(), np.where(mass > 0, scores, np.inf).argmin()
        slope = scores[best] - scores[worst]
        if slope <= 1e-8:
            break
        curvature = gram[best, best] - 2 * gram[best, worst] + gram[worst, worst]
        amount = mass[worst] if slope >= curvature * mass[worst] else _ALMOST * slope / curvature
        mass[worst] -= amount
        mass[best] += amount
        scores += amount * (gram[worst] - gram[best])
    return mass
