"""The dual state of pairwise graphs.

Inference is dear, and a step among the labellings that a sample already has is cheap. So an epoch
decodes every sample once, and then makes several passes without decoding (Shah et al. 2015).
"""

import numpy as np
from scipy import sparse

from ....core.corpus import Parts
from ....core.structure import Block
from ....core.types import Array, Labellings, Matrix
from ....core.weights import Weights, is_identity
from ....kernels.graph_epoch import Mixture, PartKind, graph_steps
from ..problem import Problem
from .oracle import LabellingDual

# An epoch decodes its samples in this many runs, each under the weights that the last one left.
_RUNS = 32
# The passes without decoding in each epoch.
_CHEAP_PASSES = 10
# Epochs stop TRW-S after this many sweeps, and twice as late after each exact pass.
_FIRST_SWEEPS = 8


class GraphDual(LabellingDual):
    """The labellings are rows of one array, and the weights are in double precision."""

    def __init__(self, problem: Problem, A: Array, C: float, variables: Mixture | None) -> None:
        self.problem, self.C = problem, C
        n = len(problem.corpus)
        self.true = problem.labels.astype(np.int16)
        self.costs = problem.truth.costs.astype(float)
        self.variables = variables or Mixture(
            self.true[None].copy(), np.ones((n, 1)), np.zeros((n, 1))
        )
        self.cuts = np.unique(np.linspace(0, n, _RUNS + 1).astype(int)).tolist()
        self.runs = [problem.cut(*ends) for ends in zip(self.cuts, self.cuts[1:], strict=False)]
        self.parts = list(map(_numbered, problem.corpus.kinds, problem.corpus.matrices))
        self.sweeps, self.offered = _FIRST_SWEEPS, self.true[:0]
        self.rebase(A)

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""
        layout, one_hot = self.problem.structure.layout, is_identity(A)
        d, m = A.shape
        w = layout.joint_feature(self._combination(), None if one_hot else A, m)
        kinds = []
        tensors = layout.unpack(w, A).tensors
        for block, tensor, parts in zip(layout.values(), tensors, self.parts, strict=True):
            most = np.diff(parts[-1]).max()
            size = max(d, m)
            scratch = [np.empty((most, k ** (block.order - 1), k)) for k in (m, d)]
            weights = _by_feature(tensor, block), *_ties(block, d)
            fields = block.order, *parts, *weights, *scratch, np.empty((size, size))
            kinds.append(PartKind._make(fields))
        self.kinds = tuple(kinds)
        _, name = layout
        pairs = kinds[1].weights.transpose(1, 2, 0).reshape(layout[name].shape(d))
        self.weights = Weights(A, {"emission": kinds[0].weights[:, 0], name: pairs}, one_hot)
        self.bases = [
            np.array(B[: 0 if one_hot else None], np.float64, order="C") for B in (A, A.T)
        ]

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        """Visit the samples in about this order; return a running estimate of the duality gap."""
        if len(self.offered):
            self._add_slots()
            self._steps(visit, self.offered)
            self.offered = self.true[:0]
        self._add_slots()
        found, gap = np.empty_like(self.true), 0.0
        homes = np.searchsorted(self.cuts, visit, side="right") - 1
        for run in dict.fromkeys(homes.tolist()):
            nodes = self.problem.corpus.nodes_of(*self.cuts[run : run + 2])
            decoder = self.problem.structure.decoder(self.weights).with_max_iter(self.sweeps)
            samples = self.runs[run]
            truth = samples.truth._replace(costs=self.costs, scored=False)
            found[nodes] = decoder.decode(samples.corpus, truth).labellings
            gap += self._steps(visit[homes == run], found)
        random = np.random.default_rng(visit[:4])
        for _ in range(_CHEAP_PASSES):
            self._steps(random.permutation(visit), found[:0])
        return gap

    def offer(self, labellings: Labellings) -> None:
        """Have the next epoch start with the labellings that a full search found."""
        self.offered = np.array(labellings, dtype=np.int16)
        self.sweeps = 2 * self.sweeps

    def _steps(self, visit: Array, found: Array) -> float:
        truth = self.true, self.costs, self.problem.truth.rows, self.C * self.problem.weights
        return float(graph_steps(visit, self.kinds, *self.bases, *truth, self.variables, found))

    def _add_slots(self) -> None:
        """See that every sample has a slot without mass, for a new labelling."""
        labels, mass, scores = self.variables
        if mass.all(axis=1).any():
            more = (0, 4 + len(labels) // 4)
            self.variables = Mixture(
                np.pad(labels, (more, (0, 0)), mode="edge"),
                np.pad(mass, ((0, 0), more)),
                np.pad(scores, ((0, 0), more), constant_values=-np.inf),
            )

    def _layers(self) -> list[tuple[Problem, Labellings]]:
        each = zip(self.variables.labels, self.variables.mass.T, strict=True)
        return [(self.problem.weighted(mass), y.astype(np.int64)) for y, mass in each if mass.any()]


def _numbered(parts: Parts, features: Matrix | None) -> tuple[Array, ...]:
    """Return the fields of a `PartKind` that hold the data, from ``nodes`` to ``starts``."""
    nodes, _, offsets = parts
    X = sparse.csr_matrix(np.ones((len(nodes), 1)) if features is None else features)
    indptr, width = X.indptr.astype(np.int64), X.shape[1]
    owners = np.arange(len(offsets) - 1).repeat(np.diff(indptr[offsets]))
    used, places = np.unique(owners * width + X.indices[: indptr[-1]], return_inverse=True)
    starts = np.searchsorted(used, width * np.arange(len(offsets)))
    entries = indptr, (places - starts[owners]).astype(np.int32), X.data.astype(np.float64)
    return np.ascontiguousarray(nodes[:, [0, -1]]), offsets.copy(), *entries, used % width, starts


def _by_feature(tensor: Array, block: Block) -> Array:
    """Return a copy of a block's tensor with one matrix for each feature."""
    d = len(tensor)
    return np.array(tensor.reshape(d ** (block.order - 1), d, -1).transpose(2, 0, 1), order="C")


def _ties(block: Block, d: int) -> tuple[Array, Array]:
    """Find `PartKind.direct` and `PartKind.mirrored`, by passing probes through the block."""
    none = np.empty((0, 0, 0))
    if type(block) is Block:
        return none, none

    def response(probe: Array) -> Array:
        tensor = np.broadcast_to(probe.T, block.shape(d)[::-1]).T
        return _by_feature(block.unpack(block.pack(np.array(tensor)), d), block)

    if block.order == 1:
        return response(np.ones(d)), none
    lower = np.tri(d)
    from_lower, from_upper = response(lower), response(1 - lower)
    return np.where(lower, from_lower, from_upper), np.where(lower, from_upper, from_lower)
