"""What a library must offer to run an encoder, and the framing and batching that all of them share.

A new runtime is a class that follows `Runtime`, and a line in `encoder.RUNTIMES`.
"""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from ...core.progress import Progress
from ...core.types import Array
from .checkpoint import Checkpoint

#: As the number of a layer, the network's output.
TOP_LAYER = -1
#: A terminal is shown the progress through this many pieces, or more, without being asked.
MANY_PIECES = 50_000

# RoBERTa and its kin keep this many of their positions for padding.
_RESERVED_POSITIONS = 2
_SURROGATE = re.compile("[\ud800-\udfff]")


class Pieces(NamedTuple):
    """How a model cuts text into the pieces that its network reads.

    Attributes
    ----------
    tokenizer : tokenizers.Tokenizer
    padding, unknown : int
        The ids of those pieces.
    max_length : int or None
        The most pieces in an input, if the tokenizer's settings give it.
    """

    tokenizer: Any
    padding: int
    unknown: int
    max_length: int | None


class Runtime(Protocol):
    """A frozen network in one library: from the ids of pieces, and a mask, to their states.

    It is safe between threads and across a fork, and runs no code that comes with the model.

    Attributes
    ----------
    extra : str
        The extra that installs it.
    packages : tuple of str
        What it imports, as pip names them.
    precisions : tuple of str
        Those that it offers, besides ``"auto"``.
    depth : int
        The network's number of layers.
    layers : sequence of int
        Those whose states it can give, from 1 with the embeddings as 0.
    positions : int or None
        How many positions the network has embeddings for.
    batch_pieces : int
        A batch holds about this many pieces, with its padding.
    """

    extra: ClassVar[str]
    packages: ClassVar[tuple[str, ...]]
    precisions: ClassVar[tuple[str, ...]]
    depth: int
    layers: Sequence[int]
    positions: int | None
    batch_pieces: int

    def __init__(self, checkpoint: Checkpoint, file: str, precision: str) -> None: ...

    @staticmethod
    def candidates(checkpoint: Checkpoint, precision: str) -> list[str]:
        """List the names that its file of weights may have, the best first."""

    @staticmethod
    def patterns(file: str) -> tuple[str, ...]:
        """Match the files that decide what it computes, given that of the weights."""

    def pieces(self, of_words: bool) -> Pieces:
        """Open the tokenizer. If it is ``of_words``, the first word is read like the others."""

    def load(self, depth: int) -> None:
        """Get ready to run the lowest ``depth`` layers, or more."""

    def n_workers(self) -> int:
        """Return how many batches to run at once."""

    def states(self, ids: Array, mask: Array, groups: Sequence[Sequence[int]]) -> list[Array]:
        """Return the mean of each group of layers, as float32 of shape (*ids.shape, hidden).

        ``mask`` is True where ``ids``, of shape (n_inputs, length), is not padding.
        """


class Network:
    """A runtime with its tokenizer, which runs inputs of any lengths in batches.

    Attributes
    ----------
    runtime : Runtime
    tokenizer : tokenizers.Tokenizer
        It reads ``[SEP]`` or ``<s>`` in a text as text.
    padding, unknown : int
    before, after : list of int
        The special pieces that frame each input.
    max_length : int or None
        The most pieces in an input, with its frame, if the model sets a limit.
    """

    def __init__(self, runtime: Runtime, of_words: bool) -> None:
        self.runtime = runtime
        self.tokenizer, self.padding, self.unknown, max_length = runtime.pieces(of_words)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True
        framed = self.tokenizer.encode("a")
        inside = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
        self.before: list[int] = framed.ids[: inside[0]]
        self.after: list[int] = framed.ids[inside[-1] + 1 :]
        positions = max((runtime.positions or 0) - _RESERVED_POSITIONS, 0)
        self.max_length = min(filter(None, (max_length, positions)), default=None)

    def encode(self, text: str) -> Any:
        """Return a text's pieces, without their frame, as a ``tokenizers.Encoding``."""
        return self.tokenizer.encode(without_surrogates(text), add_special_tokens=False)

    def run(
        self,
        inputs: list[list[int]],
        groups: Sequence[Sequence[int]],
        summarise: Callable[[int, list[Array]], Any],
        verbose: int = 0,
    ) -> Iterator[tuple[int, Any]]:
        """Frame each input and run it; yield its number and its summary, in no useful order.

        ``summarise`` gets an input's number, and for each group of layers the mean of its states,
        of shape (n_pieces with the frame, hidden).
        """
        framed = [self.before + ids + self.after or [self.padding] for ids in inputs]

        def run_batch(batch: list[int]) -> list[tuple[int, Any]]:
            lengths = [len(framed[i]) for i in batch]
            mask = np.arange(lengths[0]) < np.array(lengths)[:, None]
            ids = np.full(mask.shape, self.padding, dtype=np.int64)
            ids[mask] = [piece for i in batch for piece in framed[i]]
            states = self.runtime.states(ids, mask, groups)
            return [
                (i, summarise(i, [group[row, :length] for group in states]))
                for row, (i, length) in enumerate(zip(batch, lengths, strict=True))
            ]

        batches = list(_batches(list(map(len, framed)), self.runtime.batch_pieces))
        if len(batches) < 2 and not (verbose and batches):
            for batch in batches:
                yield from run_batch(batch)
            return
        total = sum(map(len, inputs))
        is_long = total >= MANY_PIECES
        is_shown = verbose or (is_long and sys.stderr is not None and sys.stderr.isatty())
        with Progress("pieces encoded", total, is_shown) as progress:
            for summaries in _map(run_batch, batches, self.runtime.n_workers()):
                yield from summaries
                done = progress.n + sum(len(inputs[i]) for i, _ in summaries)
                passes_a_tenth = is_long and 10 * done // total > 10 * progress.n // total
                progress.show(f"{done / total:.0%}" if passes_a_tenth else "", done)


def _batches(lengths: list[int], size: int) -> Iterator[list[int]]:
    """Group inputs, the longest first: little padding is needed, and memory peaks at the start."""
    order = sorted(range(len(lengths)), key=lambda i: -lengths[i])
    start = 0
    while start < len(order):
        stop = start + max(size // lengths[order[start]], 1)
        yield order[start:stop]
        start = stop


def _map(function: Callable[[Any], Any], items: list[Any], n_workers: int) -> Iterator[Any]:
    """Do ``map`` in threads that end with it, so that there are none for a fork to lose."""
    if n_workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(n_workers)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)


def without_surrogates(text: str) -> str:
    """Replace what is no character, and which tokenizers therefore refuse."""
    return _SURROGATE.sub("\ufffd", text)
