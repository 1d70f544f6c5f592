"""The dual state of chains, and the cutting of an epoch into stretches and pieces."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.layout import UndirectedBlock
from ...core.types import Array
from ...core.weights import Weights
from ...kernels.simd import padded
from ...kernels.transitions import Transitions
from ..problem import Problem
from .compiled import CompiledDual, paces_for, runs
from .explore import Snapshot
from .lanes import Helper, Lane, Piece

# Tokens in one call of the kernel. Ctrl-C is heard between calls.
_TOKENS_PER_CALL = 1 << 14
# Tokens x labels that are explored at once: few enough to stay in the processor's cache.
_EXPLORED = 1 << 17
# Tokens explored under one snapshot of the transitions, unless those are very many.
_TOKENS_PER_SNAPSHOT = 8192
# A sentence of more than _LONG tokens is cut about every _STRETCH, and its parts are shuffled as
# sentences are. But it stays whole in one epoch of _WHOLE, so that a long run can change at once.
_LONG, _STRETCH, _WHOLE = 96, 32, 4
# Two threads meet this often in an epoch: more often they wait, and less often they drift apart.
# That is worth it from this many tokens x dimensions.
_MEETINGS, _WORTH_SHARING = 12, 2_000_000


class ChainDual(CompiledDual):
    """Each token keeps a mass for a few pairs or triples of labels, and a few candidate labels."""

    # The last candidate is the exact pass's.
    n_candidates, spare_entries = 5, 3

    def __init__(
        self,
        problem: Problem,
        A: Array,
        C: float,
        variables: Any,
        n_threads: int = 1,
        order: int = 0,
    ) -> None:
        super().__init__(problem, C, variables, order or problem.structure.chain_order or 1)
        shares = n_threads > 1 and len(problem.labels) * len(A) >= _WORTH_SHARING
        self.helper, self.n_epochs = Helper(self.X, self.n_features) if shares else None, 0
        self.rebase(A)
        self.loss = super().expected_loss()

    def rebase(self, A: Array) -> None:
        self.lanes: list[Lane] = []
        self._clear(A)
        self.lanes.append(self._lane(self.weights, self.tables))
        if self.helper:
            twin = self.weights.replaced(emission=np.zeros(self.lanes[0].W.shape, np.float32))
            self.lanes.append(self._lane(twin, list(map(padded, self.tables))))
        moves = self.moves
        self._map(lambda lane: lane.apply(moves), self.lanes)

    def epoch(self, visit: Array, explore: bool, settle: bool = False) -> float:
        self._prepare_epoch()
        self.n_epochs += 1
        stretches, (m, _), n_nodes = self._stretches(visit), self.V.shape, len(self.position)
        places = min(int(self.duals.count.max()) + self.n_candidates, m)
        for lane in self.lanes:
            lane.prepare(self.duals, int((stretches[:, 2] - stretches[:, 1]).max()), places)
        size = min(_TOKENS_PER_CALL, n_nodes // (8 * _MEETINGS) + 1 if self.helper else n_nodes)
        if explore:
            size = min(size, max(_EXPLORED // m, 512), max(n_nodes // 16, 64))
        pieces = _pieces(stretches, paces_for(len(stretches), settle), size)
        # Pieces that a thread takes between two meetings, and those that share a snapshot.
        turn = -(-len(pieces) // (2 * _MEETINGS)) if self.helper else 1
        per_snapshot = len(pieces)
        if explore:
            tokens = max(_TOKENS_PER_SNAPSHOT, m * m // 32)
            per_snapshot = -(-tokens // (2 * turn * size)) * 2 * turn

        totals = np.zeros(2)
        for first in range(0, len(pieces), per_snapshot):
            totals += self._step(pieces[first : first + per_snapshot], turn, explore)
        self.loss += totals[1]
        return float(totals[0])

    def expected_loss(self) -> float:
        return float(self.loss)

    def _step(self, pieces: list[Piece], turn: int, explore: bool) -> Array:
        """Step some pieces under one snapshot; return their gap, and the loss gained."""
        tables = Snapshot(self.weights, self.order, self.data.costs) if explore else None
        if self.helper:
            return self.helper.step(self.lanes, pieces, turn, tables)
        return np.array([self.lanes[0].step(piece, tables)[:2] for piece in pieces]).sum(axis=0)

    def _map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return self.helper.map(function, items) if self.helper else super()._map(function, items)

    def _lane(self, weights: Weights, tables: list[Array]) -> Lane:
        transitions = Transitions(
            tables[0],
            tables[1] if self.order == 2 else None,
            None if weights.one_hot else self.V,
            isinstance(self.layout["pairs"], UndirectedBlock) or None,
        )
        rates = self.helper.rates if self.helper else None
        return Lane(self.X, self.data, weights, self.node_vectors, transitions, rates)

    def _stretches(self, visit: Array) -> Array:
        """Return the sample, the first node and the end of each stretch, in the order of visits."""
        offsets, lengths = self.data.offsets, np.diff(self.data.offsets)
        filled = visit[lengths[visit] > 0]
        if lengths.max() <= _LONG or self.n_epochs % _WHOLE == _WHOLE - 1:
            return np.stack([filled, offsets[filled], offsets[filled + 1]], axis=1)
        # A cut needs ``order`` tokens on each side with mass on one label only.
        long = np.flatnonzero(lengths > _LONG)
        cuts = runs(offsets[long] + self.order, lengths[long] - 2 * self.order + 1)
        cuts = cuts[(self.duals.count[cuts] == 1) & (self.duals.count[cuts + self.order - 1] == 1)]
        random = np.random.default_rng([self.n_epochs, *visit[:4]])
        bins = (cuts + random.integers(_STRETCH)) // _STRETCH
        starts = np.sort(np.r_[offsets[filled], cuts[np.diff(bins, prepend=-1) > 0]])
        samples = np.searchsorted(offsets, starts, side="right") - 1
        stops = np.append(starts[1:], offsets[-1])
        return np.stack([samples, starts, stops], axis=1)[random.permutation(len(starts))]


def _pieces(stretches: Array, paces: Array, size: int) -> list[Piece]:
    """Group stretches into pieces of about ``size`` tokens."""
    ends = np.cumsum(stretches[:, 2] - stretches[:, 1])
    cuts = np.unique(np.r_[np.searchsorted(ends, np.arange(0, ends[-1], size)), len(ends)])
    return [Piece(stretches[a:b], paces[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)]
