"""The threads of a chain's epoch, and how two of them agree on the weights.

Each thread has a lane: a copy of the weights, which it steps on stretches of its own. Every
millisecond or so the two meet, and each takes over what the other did. So no thread ever reads what
another is writing, and the result does not depend on timing. The sum of two threads' steps can at
worst cancel their gains, but that of more could diverge, so there are never more than two.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ...core.types import Array
from ...core.weights import Weights
from ...inference import chain
from ...inference.scores import NodeScorer
from ...kernels.chain_epoch import chain_epoch, new_scratch
from ...kernels.duals import Data, Duals, Moves
from ...kernels.emissions import Rows, apply_moves, new_block
from ...kernels.transitions import Transitions
from .explore import renew_candidates


class Piece(NamedTuple):
    """The stretches of one call of the kernel, and their paces."""

    stretches: Array
    paces: Array


class Lane:
    """One thread's weights. ``V`` is what ``kernels.emissions`` takes for the labels' vectors."""

    def __init__(
        self, X: Rows, data: Data, weights: Weights, V: Array | None, transitions: Transitions
    ) -> None:
        self.X, self.data, self.V, self.transitions = X, data, V, transitions
        self.W, self.scorer = weights["emission"], NodeScorer(weights)
        self.tables = [table for table in transitions[:2] if table is not None]

    def prepare(self, duals: Duals, longest: int, places: int) -> None:
        """Get ready for an epoch whose stretches have at most these tokens and labels a token."""
        self.duals, self.scratch = duals, new_scratch(self.transitions, longest, places)

    def step(self, piece: Piece, tables: chain.Transitions | None) -> tuple[float, float, Moves]:
        """Explore if given ``tables``, and step; return the gap, the loss gained and the moves."""
        if tables is not None:
            renew_candidates(piece.stretches, self.scorer, tables, self.X, self.data, self.duals)
        n = int((piece.stretches[:, 2] - piece.stretches[:, 1]).sum())
        moves = Moves(*np.empty((3, n), np.int64), np.empty(n))
        weights = self.W, self.V, self.transitions
        gap, loss, n = chain_epoch(
            *piece, self.X, self.data, *weights, self.duals, self.scratch, moves
        )
        return gap, loss, Moves(*(column[:n] for column in moves))

    def apply(self, moves: Moves) -> None:
        """Apply moves to the emission weights."""
        apply_moves(self.X, self.W, self.V, moves, new_block(self.W.shape[1]))


class Helper:
    """A second thread, which ends when this object does."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)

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
        self, lanes: Sequence[Lane], pieces: Sequence[Piece], tables: chain.Transitions | None
    ) -> Array:
        """Step pieces in pairs, and leave the lanes alike; return the gap and the loss gained."""
        totals, news = np.zeros(2), [None, None]

        def work(k: int) -> Any:
            if news[1 - k] is not None:
                lanes[k].apply(news[1 - k])
            return lanes[k].step(pair[k], tables) if k < len(pair) else (0.0, 0.0, None)

        for pair in [*(pieces[i : i + 2] for i in range(0, len(pieces), 2)), ()]:  # noqa: B007
            before = [table.copy() for table in lanes[0].tables]
            results = self.map(work, (0, 1))
            news = [moves for _, _, moves in results]
            totals += np.sum([result[:2] for result in results], axis=0)
            for ours, theirs, old in zip(lanes[0].tables, lanes[1].tables, before, strict=True):
                ours += theirs - old
                theirs[:] = ours
        return totals
