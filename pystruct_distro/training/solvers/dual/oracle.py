"""The dual state of any structure, advanced through the model's own decoder."""

import abc
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.contraction import Tally, join, merge
from ....core.corpus import stack_labellings
from ....core.rows import Rows
from ....core.structure import Block, Layout
from ....core.types import Array, Labelling, Labellings
from ....core.weights import Weights, is_identity
from ..problem import Problem, tally_gradient

# Steps on one sample in one visit. They work on a small Gram matrix, so they are nearly free.
_STEPS = 20
# An exact step leaves two labellings tied, and pystruct's max-product decodes a tie wrongly.
_ALMOST = 0.999


class LabellingDual(abc.ABC):
    """Most of a `DualState` in which each sample keeps a few whole labellings with masses."""

    #: A labelling covers a whole sample, so each epoch needs new ones to make progress.
    always_explores = True
    problem: Problem
    C: float
    weights: Weights

    def deferred(self) -> Weights:
        """Return the weights, which have no smaller form."""
        return self.weights

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        return self.C * sum(problem.loss(ys) for problem, ys in self._layers())

    def gradient(self) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, m)."""
        return tally_gradient(self.weights, self._combination())

    def _combination(self) -> list[Tally]:
        """Return the dual combination of parts, whose tensors are the weights."""
        m = self.problem.structure.n_states
        layers = [problem.combine([ys], [self.C]) for problem, ys in self._layers()]
        return [merge(join(kind, np.ones(len(kind))), m) for kind in zip(*layers, strict=True)]

    @abc.abstractmethod
    def _layers(self) -> list[tuple[Problem, Labellings]]:
        """Deal the labellings into batches of one per sample, each weighted by its masses."""


class OracleDual(LabellingDual):
    """Pairwise block-coordinate Frank-Wolfe, with one call of the decoder for each visit."""

    def __init__(self, problem: Problem, A: Array, C: float, variables: Any) -> None:
        self.problem, self.C = problem, C
        self.variables: list[tuple[list[Labelling], Array]] = variables or [
            ([y], np.ones(1)) for y in problem.corpus.split(problem.labels)
        ]
        self.rebase(A)

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""
        self.layout = self.problem.structure.layout
        self.A = A
        self.one_hot = is_identity(A)
        basis = None if self.one_hot else A
        self.w = self.layout.joint_feature(self._combination(), basis, A.shape[1])
        self.weights = self.layout.unpack(self.w, A, self.one_hot)

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap."""
        try:
            return sum(self._visit(i) for i in visit if self.problem.weights[i])
        finally:  # Ctrl-C keeps the weights reached
            self.weights = self.layout.unpack(self.w, self.A, self.one_hot)

    def offer(self, labellings: Labellings) -> None:
        """Do nothing: every visit decodes for itself."""

    def _layers(self) -> list[tuple[Problem, Labellings]]:
        layers = []
        for k in range(max(len(atoms) for atoms, _ in self.variables)):
            masses = np.array([mass[k] if k < len(mass) else 0.0 for _, mass in self.variables])
            ys = stack_labellings([atoms[k % len(atoms)] for atoms, _ in self.variables])
            layers.append((self.problem.weighted(masses), ys))
        return layers

    def _visit(self, i: int) -> float:
        sample, layout, places = self._narrowed(i)
        w = self.w[places]
        weights = layout.unpack(w, self.A, self.one_hot)
        found = sample.corpus.split(sample.most_violated(weights).labellings)[0]
        atoms, mass = self.variables[i]
        if not any(_same(found, atom) for atom in atoms):
            atoms, mass = [*atoms, found], np.append(mass, 0.0)
        if len(atoms) == 1:
            return 0.0

        # The sample's weight is inside its features and losses.
        labellings = [stack_labellings([atom]) for atom in atoms]
        features = np.array([sample.joint_feature(y, weights.basis) for y in labellings])
        features -= features[0].copy()
        scores = features @ w + [sample.loss(y) for y in labellings]
        gap = self.C * (scores.max() - mass @ scores)
        new_mass = _ascend(mass, scores, self.C * features @ features.T)

        self.w[places] += self.C * (mass - new_mass) @ features
        kept = np.flatnonzero(new_mass > 0)
        self.variables[i] = [atoms[k] for k in kept], new_mass[kept]
        return float(gap)

    def _narrowed(self, i: int) -> tuple[Problem, Layout, Array | slice]:
        """Return sample ``i`` with only the features that it uses, their layout, and its places."""
        sample = self.problem.cut(i, i + 1)
        nodes, *others = sample.corpus.kinds
        X = sample.corpus.features.matrix()
        d, width = len(self.A), X.shape[1]
        if sample.corpus.features.is_dense or self.layout["emission"].size(d) != d * width:
            return sample, self.layout, slice(None)
        columns, places = np.unique(X.indices, return_inverse=True)
        dense = np.zeros((X.shape[0], len(columns)))
        np.add.at(dense, (np.arange(len(dense)).repeat(np.diff(X.indptr)), places), X.data)
        corpus = replace(sample.corpus, kinds=[nodes._replace(features=Rows.of(dense)), *others])
        used = np.r_[(width * np.arange(d)[:, None] + columns).ravel(), d * width : len(self.w)]
        layout = Layout(self.layout, emission=Block(1, len(columns)))
        structure = replace(sample.structure, layout=layout)
        return replace(sample, structure=structure, corpus=corpus), layout, used


def _same(y: Labelling, z: Labelling) -> bool:
    return not isinstance(y, tuple) and not isinstance(z, tuple) and np.array_equal(y, z)


def _ascend(mass: Array, scores: Array, gram: Array) -> Array:
    """Move mass from the worst labelling that has any to the best, by line searches."""
    mass, scores = mass.copy(), scores.copy()
    for _ in range(_STEPS):
        best = scores.argmax()
        worst = np.where(mass > 0, scores, np.inf).argmin()
        slope = scores[best] - scores[worst]
        if slope <= 1e-8:
            break
        curvature = gram[best, best] - 2 * gram[best, worst] + gram[worst, worst]
        amount = mass[worst] if slope >= curvature * mass[worst] else _ALMOST * slope / curvature
        mass[worst] -= amount
        mass[best] += amount
        scores += amount * (gram[worst] - gram[best])
    return mass
