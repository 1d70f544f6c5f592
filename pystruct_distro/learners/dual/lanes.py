"""The threads of a chain's epoch, and how two of them agree on the weights.

Each thread has a lane: a copy of the weights, which it steps on stretches of its own. A few
times an epoch the two meet, and each takes over what the other did. So no thread ever reads what
another is writing, and the result does not depend on timing.

Both threads would correct the same error in the weight of a common feature, and their sum would
overshoot. So these weights and the transitions move twice as far in each lane, which is sized into
its steps, and the lanes' are averaged. The rarer features' moves are simply replayed.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ...core.types import Array
from ...core.weights import Weights
from ...inference.scores import NodeScorer
from ...kernels.chain_epoch import chain_epoch, new_scratch
from ...kernels.duals import Data, Duals, Moves
from ...kernels.emissions import Rows, apply_moves, new_block
from ...kernels.transitions import Transitions
from .explore import Snapshot, renew_candidates

# A feature is common if this share of the tokens have it.
_COMMON = 0.05


def _room_for_moves(n: int) -> Moves:
    nodes, sources, targets = np.empty((3, n), np.int64)
    return Moves(nodes, sources, targets, np.empty(n))


class Piece(NamedTuple):
    """The stretches of one call of the kernel, and their paces."""

    stretches: Array
    paces: Array


class _News(NamedTuple):
    """What a lane brings to a meeting: its steps' results, and the weights to be averaged."""

    gap: float
    loss: float
    moves: list[Moves]
    shared: list[Array]


class Lane:
    """One thread's weights. ``V`` is what ``kernels.emissions`` takes for the labels' vectors."""

    def __init__(
        self,
        X: Rows,
        data: Data,
        weights: Weights,
        V: Array | None,
        transitions: Transitions,
        rates: Array | None,
    ) -> None:
        self.X, self.data, self.V, self.transitions, self.rates = X, data, V, transitions, rates
        self.W, self.scorer = weights["emission"], NodeScorer(weights)
        self.tables = [table for table in transitions[:2] if table is not None]

    def prepare(self, duals: Duals, longest: int, places: int) -> None:
        """Get ready for an epoch whose stretches have at most these tokens and labels a token."""
        self.duals, self.scratch = duals, new_scratch(self.transitions, longest, places)

    def step(self, piece: Piece, tables: Snapshot | None) -> tuple[float, float, Moves]:
        """Explore if given ``tables``, and step; return the gap, the loss gained and the moves."""
        if tables is not None:
            renew_candidates(piece.stretches, self.scorer, tables, self.X, self.data, self.duals)
        n = int((piece.stretches[:, 2] - piece.stretches[:, 1]).sum())
        moves = _room_for_moves(n)
        weights = self.W, self.V, self.rates, self.transitions
        gap, loss, n = chain_epoch(
            *piece, self.X, self.data, *weights, self.duals, self.scratch, moves
        )
        return gap, loss, Moves(*(column[:n] for column in moves))

    def apply(self, moves: Moves, with_dense: bool = True) -> None:
        """Apply moves to the emission weights."""
        X = self.X if with_dense else self.X._replace(dense=None)
        apply_moves(X, self.W, self.V, moves, new_block(self.W.shape[1]))


class Helper:
    """A second thread, which ends when this object does, and what the two need to know of ``X``."""

    def __init__(self, X: Rows, n_features: int) -> None:
        self._pool = ThreadPoolExecutor(1)
        stride = 1 + 2 * (len(X.indices) >> 18)  # a sample will do
        counts = stride * np.bincount(X.indices[::stride].view(np.int32), minlength=n_features)
        is_common = counts > _COMMON * (len(X.indptr) - 1)
        is_common[: 0 if X.dense is None else X.dense.shape[1]] = True
        self.common, self.rates = np.flatnonzero(is_common), is_common + np.float32(1)

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Do ``map``, the first half here and the second in the other thread."""
        half = len(items) // 2
        later = self._pool.submit(lambda: list(map(function, items[half:])))
        try:
            first = list(map(function, items[:half]))
        finally:
            later.exception()  # so that nothing is still at work after an error
        return first + later.result()

    def step(
        self,
        lanes: Sequence[Lane],
        pieces: Sequence[Piece],
        turn: int,
        tables: Snapshot | None,
    ) -> Array:
        """Step the pieces, and leave the lanes alike; return the gap and the loss gained.

        Each lane takes ``turn`` pieces between two meetings.
        """
        totals, news = np.zeros(2), None

        def work(k: int) -> _News:
            lane = lanes[k]
            if news:
                for moves in news[1 - k].moves:
                    lane.apply(moves, with_dense=False)
                means = [(a + b) / 2 for a, b in zip(news[0].shared, news[1].shared, strict=True)]
                lane.W[self.common] = means.pop()
                for table, mean in zip(lane.tables, means, strict=True):
                    table[:] = mean
            steps = [lane.step(piece, tables) for piece in group[k::2]]
            gaps, losses, made = ([step[j] for step in steps] for j in range(3))
            shared = [*map(np.copy, lane.tables), lane.W[self.common]]
            return _News(sum(gaps), sum(losses), made, shared)  # type: ignore[arg-type]

        groups = [pieces[i : i + 2 * turn] for i in range(0, len(pieces), 2 * turn)]
        for group in [*groups, []]:  # noqa: B007
            news = self.map(work, (0, 1))
            totals += news[0].gap + news[1].gap, news[0].loss + news[1].loss
        return totals
