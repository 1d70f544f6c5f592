"""The shortcut for first-order chains under Viterbi, which also takes small batches."""

from collections.abc import Callable
from operator import attrgetter, is_
from typing import Any

import numpy as np

from ..core.contraction import expand
from ..core.corpus import offsets_of
from ..core.types import Array
from ..inference.chain import Transitions
from ..kernels import one_sample as kernels
from ..kernels.one_sample import MOST_LABELS, decode_bytes, decode_scores
from .shortcuts import GraphShortcut, Unusual, floats, integers

# Scores in a batch. The general way, with its chunks and threads, is as fast on a larger one.
_MOST_SCORES = 1 << 18
_FORM = attrgetter("dtype", "ndim", "flags.c_contiguous")


class Stacker:
    """Joins lists of arrays with rows of shape ``row``, if they have up to ``most`` rows in all.

    It holds the last list's arrays, so as to check their types and shapes only once. Their values
    are read afresh each time, so a change in place is seen.
    """

    def __init__(self, row: tuple[int, ...], kinds: str, most: int) -> None:
        self.row, self.kinds, self.most = row, kinds, most
        self.last: tuple[tuple[Array, ...], Array, Callable[[], Array]] | None = None
        self.slices: tuple[Array | None, list[slice]] = None, []

    def __call__(self, arrays: Any) -> tuple[Array, Array]:
        """Return the arrays as one, which must not be changed, and their offsets."""
        if type(arrays) is not list and not (type(arrays) is np.ndarray and arrays.ndim):
            raise Unusual
        last = self.last
        if last is None or len(arrays) != len(last[0]) or not all(map(is_, arrays, last[0])):
            last = self.last = self._checked(tuple(arrays))
        return last[2](), last[1]

    def split(self, stacked: Array, offsets: Array) -> list[Array]:
        """Return the pieces of a stacked array, and be ready to be called with them."""
        known, slices = self.slices
        if known is not offsets:
            bounds = offsets.tolist()
            slices = list(map(slice, bounds, bounds[1:]))
            self.slices = offsets, slices
        pieces = list(map(stacked.__getitem__, slices))
        self.last = tuple(pieces), offsets, lambda: stacked
        return pieces

    def _checked(self, arrays: tuple[Any, ...]) -> Any:
        if len(arrays) > self.most or set(map(type, arrays)) != {np.ndarray}:
            raise Unusual
        dtype, row = arrays[0].dtype, self.row
        if dtype.kind not in self.kinds or set(map(_FORM, arrays)) != {(dtype, 1 + len(row), True)}:
            raise Unusual
        offsets = offsets_of(list(map(len, arrays)))
        if not 0 < offsets[-1] <= self.most or {x.shape[1:] for x in arrays} != {row}:
            raise Unusual
        views = [x.data for x in arrays]  # memoryviews join several times faster than arrays do

        def join() -> Array:
            return np.frombuffer(bytearray().join(views), dtype).reshape(-1, *row)

        return arrays, offsets, join


class ChainShortcut(GraphShortcut):
    """It also takes small batches, which ``OneSlackSSVM`` passes hundreds of times."""

    def __init__(self, *arguments: Any, **others: Any) -> None:
        super().__init__(*arguments, **others)
        most = _MOST_SCORES // self.m
        self.samples = Stacker(self.row, "biuf", most)
        self.truths = Stacker((), "iu", most)
        self.guesses = Stacker((), "iu", most)

    def batch_inference(self, X: Any, Y: Any, w: Any) -> list[Array]:
        rows, offsets = self._stacked(X)
        w = floats(w, self.size)
        true = None if Y is None else _labels(self.truths, Y, offsets)
        tensor = self.pairs.unpack(w[self.n_emission :], self.d)
        if rows.dtype.kind == "f" or self.m > MOST_LABELS:
            unary = self._unary(floats(rows, self.row, rows=True), true, w)
            return self.guesses.split(self._viterbi(unary, offsets, tensor), offsets)
        costs = np.zeros((1, self.m)) if true is None else self.losses.costs
        true = np.zeros(len(rows), np.int64) if true is None else true
        if not kernels.are_sound(w[None], true[:, None], self.m):
            raise Unusual
        emission = expand(w[: self.n_emission].reshape(self.d, -1), self.basis, 1).T.copy()
        pairs = expand(tensor, self.basis, 2).copy()
        labels = decode_bytes(rows, offsets, emission, costs, true, pairs)
        return self.guesses.split(labels, offsets)

    def batch_joint_feature(self, X: Any, Y: Any) -> Array:
        if not self.one_hot:
            raise Unusual
        rows, offsets = self._stacked(X)
        out = np.zeros(self.size)
        m = self.m
        labels = _labels(self.guesses, Y, offsets)
        if not kernels.add_nodes(rows, labels, self.vectors, out):
            raise Unusual
        follows = np.ones(len(labels) + 1)
        follows[offsets] = 0
        counts = np.bincount(labels[:-1] * m + labels[1:], follows[1:-1], m * m)
        out[self.n_emission :] = self.pairs.pack(counts.reshape(m, m))
        return out

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        true, offsets = self.truths(Y)
        guessed = _labels(self.guesses, Y_hat, offsets)
        losses = np.zeros(len(true) + 1)
        if kernels.node_losses(integers(true), guessed, self.losses.costs, losses) < 0:
            raise Unusual
        return np.add.reduceat(losses, offsets[:-1]) * (offsets[1:] > offsets[:-1])

    def _stacked(self, X: Any) -> tuple[Array, Array]:
        """Return a batch's rows of features, and its offsets."""
        rows, offsets = self.samples(X)
        # Bytes, as pictures come, are read as they are. Each further type would be compiled anew.
        return np.ascontiguousarray(rows, np.uint8 if rows.dtype.char in "B?" else float), offsets

    def _best(self, unary: Array, edges: Array, features: Any, tensor: Array, relaxed: Any) -> Any:
        return self._viterbi(unary, np.array((0, len(unary))), tensor)

    def _viterbi(self, unary: Array, offsets: Array, tensor: Array) -> Array:
        pairs = expand(tensor, self.basis, 2)
        if self.m > MOST_LABELS:
            return Transitions(pairs, None).best(unary, offsets)[0]
        return decode_scores(unary, offsets, pairs.copy())  # type: ignore[no-any-return]


def _labels(stacker: Stacker, Y: Any, offsets: Array) -> Array:
    labels, found = stacker(Y)
    if not np.array_equal(found, offsets):
        raise Unusual
    return integers(labels)
