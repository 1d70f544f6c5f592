"""A frozen pretrained network, whose hidden states describe each word in its sentence."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from ...core.types import Array
from .checkpoint import Checkpoint
from .encoder import Encoder, FrozenEncoder, PooledLayers
from .runtime import Network, Runtime, without_surrogates

#: The most pieces that a network sees at once. Attention costs the square of this.
MAX_WINDOW = 512
#: A longer word is read by its two ends, since the network would run on each of its pieces.
LONGEST_WORD = 10_000
_SPACE = "\u2581"  # SentencePiece's, which stands alone where it has no longer piece to start


def default_parts(runtime: Runtime, spans: bool) -> list[PooledLayers]:
    """Return the parts for the layers that a runtime gives, and for finding ``spans`` or not.

    On dev, entities were best in the middle layers, morphology gained from the top ones and from
    a word's last piece, and two parts beat the best single one by 0.3 points on Greek.
    """
    depth = runtime.depth
    low, high = depth // 3, 2 * depth // 3
    middle = tuple(layer for layer in runtime.layers if low < layer <= max(high, low + 1))
    top = tuple(layer for layer in runtime.layers if high < layer <= depth)
    parts = [("last", middle or top), ("mean", top)]
    if spans:
        parts.insert(0, ("mean", middle) if middle else ("first", top))
    return parts


class WordEncoder(FrozenEncoder["_WordReader"]):
    """Gives each word a vector that depends on its sentence.

    Parameters
    ----------
    source : Encoder
    spans : bool, default=False
        Whether the labels mark spans, which decides the default parts.
    running_text : bool, default=True
        If not, each word is cut into pieces by itself, and the network ends at the highest layer
        of the parts, so that any final norm applies to that.
    """

    preference = ("torch", "onnx")
    advantage = "gives every layer"
    of_words = True

    def __init__(self, source: Encoder, spans: bool = False, running_text: bool = True) -> None:
        super().__init__(source)
        self.spans, self.running_text = spans, running_text

    def embed(self, sentences: list[list[str]], verbose: int = 0) -> Array:
        """Return the words' vectors, as float32 of shape (n_tokens, width)."""
        return self.opened().embed(sentences, verbose)

    def record(self) -> dict[str, Any]:
        """Return what a model file keeps of it, as JSON data."""
        return self.source.settings() | {"running_text": self.running_text}

    @classmethod
    def restore(cls, record: dict[str, Any]) -> "WordEncoder":
        """Return the encoder of a `record`."""
        return cls(Encoder.of_record(record), running_text=bool(record.get("running_text")))

    def _reader_of(self, network: Network, checkpoint: Checkpoint) -> "_WordReader":
        runtime = network.runtime
        parts = self.source.parts or default_parts(runtime, self.spans)
        used = {layer for _, layers in parts for layer in layers}
        if max(used) > runtime.depth:
            raise ValueError(f"it has {runtime.depth} layers, so no layer {max(used)}")
        if lacking := used.difference(runtime.layers):
            given = list(runtime.layers)
            raise ValueError(f"its file gives the layers {given}, and not layer {min(lacking)}")
        # Many networks normalise their last layer's states, so the highest one used is not last.
        runtime.load(min(max(used) + 1, runtime.depth) if self.running_text else max(*used, 1))
        self.source = self.source.replaced(parts=parts)
        return _WordReader(network, parts, self.running_text)


def windows(n: int, size: int) -> Iterator[tuple[slice, slice]]:
    """Cover ``n`` pieces with overlapping windows; yield what each sees and what it answers for.

    Each piece is answered for once, with a quarter of a window on either side where there is any.
    """
    margin, done = size // 4, 0
    while done < n:
        start = max(min(done - margin, n - size), 0)
        stop = min(start + size, n)
        until = n if stop == n else stop - margin
        yield slice(start, stop), slice(done, until)
        done = until


class _Window(NamedTuple):
    """One input of the network, and for the ``kept`` positions, their words' rows and shares."""

    ids: list[int]
    kept: slice
    rows: Array
    shares: dict[str, Array]


class _WordReader:
    """Cuts sentences into pieces for an open network, and pools their states by word."""

    def __init__(self, network: Network, parts: list[PooledLayers], running_text: bool) -> None:
        self.network = network
        self.poolings = [pooling for pooling, _ in parts]
        self.groups = [layers for _, layers in parts]
        self.split = self._split if running_text else self._split_each
        added = network.tokenizer.get_added_tokens_decoder()
        self.specials = {number for number, piece in added.items() if piece.special}
        self.specials.discard(network.unknown)
        length = min(network.max_length or MAX_WINDOW, MAX_WINDOW)
        self.size = max(length - len(network.before) - len(network.after), 1)
        trial = network.run([[network.unknown]], self.groups, lambda i, states: states[0].shape[1])
        ((_, self.hidden),) = trial

    def embed(self, sentences: list[list[str]], verbose: int) -> Array:
        inputs = list(self._windows(sentences))

        def by_word(i: int, states: list[Array]) -> tuple[Array, Array]:
            _, kept, rows, shares = inputs[i]
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            parts = [
                np.add.reduceat(shares[pooling][:, None] * group[kept], starts)
                for pooling, group in zip(self.poolings, states, strict=True)
            ]
            return rows[starts], np.hstack(parts)

        X = np.zeros((sum(map(len, sentences)), len(self.groups) * self.hidden), dtype=np.float32)
        ids = [window.ids for window in inputs]
        for _, (rows, vectors) in self.network.run(ids, self.groups, by_word, verbose):
            X[rows] += vectors  # A word's pieces may lie in two windows.
        return X

    def _windows(self, sentences: list[list[str]]) -> Iterator[_Window]:
        first = 0
        for sentence in filter(None, sentences):
            ids, words, pooled = self._pieces(sentence)
            shares = {pooling: _shares(pooling, words, pooled) for pooling in self.poolings}
            for seen, answered in windows(len(ids), self.size):
                shift = len(self.network.before) - seen.start
                yield _Window(
                    ids[seen],
                    slice(answered.start + shift, answered.stop + shift),
                    first + words[answered],
                    {pooling: share[answered] for pooling, share in shares.items()},
                )
            first += len(sentence)

    def _pieces(self, sentence: list[str]) -> tuple[list[int], Array, Array]:
        """Return the ids of a sentence's pieces, their words, and whether each is pooled."""
        text = [without_surrogates(_shortened(word)) for word in sentence]
        pieces = [
            (word, not is_blank, number)
            for word, is_blank, number in self.split(text)
            # In running text there is no space before a comma.
            if not is_blank or any(map(str.isalnum, text[word]))
        ]
        # The tokenizer may drop a word whole, such as a soft hyphen.
        lost = set(range(len(text))) - {word for word, pooled, _ in pieces if pooled}
        pieces += [(word, True, self.network.unknown) for word in lost]
        words, pooled, ids = np.array(sorted(pieces, key=lambda piece: piece[0])).T
        return ids.tolist(), words, pooled > 0

    def _split(self, words: list[str]) -> Iterator[tuple[int, bool, int]]:
        """Yield each piece of the running text: its word, whether it is a lone space, its id."""
        kept = [i for i, word in enumerate(words) if word.strip()]
        text = " ".join(words[i].strip() for i in kept)
        following = list(accumulate(len(words[i].strip()) + 1 for i in kept))
        found = self.network.encode(text)
        for piece, number, (start, end) in zip(found.tokens, found.ids, found.offsets, strict=True):
            word = kept[bisect_right(following, start + 1, hi=len(kept) - 1)]
            if number in self.specials:  # SentencePiece lists them among its pieces of text.
                halves = map(self.network.tokenizer.model.tokenize, (piece[:1], piece[1:]))
                yield from ((word, False, half.id) for half in chain(*halves))
            else:
                yield word, piece == _SPACE or not text[start:end].strip(), number

    def _split_each(self, words: list[str]) -> Iterator[tuple[int, bool, int]]:
        """Yield the same for each word by itself."""
        tokenizer = self.network.tokenizer
        found = tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
        return zip(found.word_ids, map(_SPACE.__eq__, found.tokens), found.ids, strict=True)


def _shortened(word: str) -> str:
    half = LONGEST_WORD // 2
    return word if len(word) <= LONGEST_WORD else word[:half] + word[-half:]


def _shares(pooling: str, words: Array, pooled: Array) -> Array:
    """Return each piece's share in the vector of its word."""
    shares = np.zeros(len(words), dtype=np.float32)
    owners = words[pooled]
    if pooling == "first":
        shares[pooled] = np.diff(owners, prepend=-1)
    elif pooling == "last":
        shares[pooled] = np.diff(owners, append=owners[-1] + 1)
    else:
        shares[pooled] = 1 / np.bincount(owners)[owners]
    return shares
