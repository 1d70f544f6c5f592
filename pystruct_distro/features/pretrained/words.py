"""A frozen pretrained network, whose hidden states describe each word in its sentence."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.progress import Progress
from ...core.types import Array
from . import checkpoint

#: How the pieces of a word give its vector.
POOLINGS = ("first", "last", "mean")
#: The most pieces that a network sees at once. Attention costs the square of this.
MAX_WINDOW = 512
#: A batch holds about this many pieces, with its padding.
BATCH_PIECES = 1024
_PRECISIONS = ("auto", "bfloat16", "float32")
_SPACE = "\u2581"  # SentencePiece's, which stands alone where it has no longer piece to start
_SURROGATE = re.compile("[\ud800-\udfff]")

Part = tuple[str, tuple[int, ...]]


def default_parts(depth: int, spans: bool = False) -> list[Part]:
    """Return the parts for a network of ``depth`` layers, and for finding ``spans`` or not.

    On dev, entities were best in the middle layers, morphology gained from the top ones and from
    a word's last piece, and two parts beat the best single one by 0.3 points on Greek.
    """
    low, high = depth // 3, 2 * depth // 3
    middle, top = range(low + 1, max(high, low + 1) + 1), range(high + 1, depth + 1)
    return [("mean", tuple(middle))] * spans + [("last", tuple(middle)), ("mean", tuple(top))]


class Encoder:
    """A Hugging Face model with settings of your own, to give as a tagger's ``encoder``.

    Parameters
    ----------
    name : str or path
        A name on the Hugging Face Hub, or a folder that ``save_pretrained`` wrote.
    revision : str, optional
        A branch, tag or commit on the Hub. By default the newest.
    parts : list of (pooling, layers), optional
        A word's vector is these parts side by side. Each is the mean of some layers, numbered
        from 1 with the embeddings as 0, at the word's ``"first"`` or ``"last"`` piece or as the
        ``"mean"`` of its pieces. At most one layer above the highest is run.
    precision : {"auto", "bfloat16", "float32"}, default="auto"
        ``"auto"`` is bfloat16 on a processor with instructions for it.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        revision: str | None = None,
        *,
        parts: Sequence[tuple[str, Sequence[int]]] | None = None,
        precision: str = "auto",
    ) -> None:
        if not isinstance(name, str | os.PathLike) or not os.fspath(name):
            raise ValueError(f"encoder must be a model's name or folder, got {name!r:.80}")
        if revision is not None and not (isinstance(revision, str) and revision):
            raise ValueError(f"revision must be a branch, tag or commit, got {revision!r:.80}")
        if not (isinstance(precision, str) and precision in _PRECISIONS):
            raise ValueError(f"precision must be one of {_PRECISIONS}, got {precision!r:.80}")
        self.name, self.revision, self.precision = os.fsdecode(name), revision, precision
        self.parts = None if parts is None else _checked_parts(parts)
        #: Whether it reads as models of format 2 were trained to: word by word, and with the
        #: network's final norm on the highest layer that it uses.
        self.format_2 = False
        self._network: _Network | None = None

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"Encoder({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_network": None}

    def settings(self) -> dict[str, Any]:
        """Return the arguments that make this encoder again, as JSON data."""
        parts = [[pooling, list(layers)] for pooling, layers in self.parts or ()]
        return {
            "name": self.name,
            "revision": self.revision,
            "parts": parts or None,
            "precision": self.precision,
        }

    def pinned(self, spans: bool = False) -> "Encoder":
        """Return a copy whose exact files and parts are settled, for finding ``spans`` or not."""
        with checkpoint.opening(self.name):
            folder, revision = checkpoint.locate(self.name, self.revision)
            depth = checkpoint.read_config(folder).num_hidden_layers
            parts = self.parts or default_parts(depth, spans)
        name = os.path.abspath(folder) if revision.startswith(checkpoint.DIGEST) else self.name
        return type(self)(name, revision, parts=parts, precision=self.precision)

    def embed(self, sentences: list[list[str]], verbose: int = 0) -> Array:
        """Return the words' vectors, as float32 of shape (n_tokens, width).

        The first call opens the network.
        """
        if self._network is None:
            with checkpoint.opening(self.name):
                folder, _ = checkpoint.locate(self.name, self.revision)
                self._network = _Network(folder, self.parts, self.precision, self.format_2)
        return self._network.embed(sentences, verbose)


def _checked_parts(parts: Any) -> list[Part]:
    try:
        checked = [(pooling, tuple(layers)) for pooling, layers in parts]
    except (TypeError, ValueError):
        checked = []
    if not checked or not all(
        isinstance(pooling, str)
        and pooling in POOLINGS
        and layers
        and all(type(layer) is int and layer >= 0 for layer in layers)
        for pooling, layers in checked
    ):
        raise ValueError(
            f"parts must list pairs of a pooling, one of {POOLINGS}, and layers from 0, "
            f"such as [('mean', [7, 8])], got {parts!r:.80}"
        )
    return checked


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


class _Network:
    """An open model: its tokenizer and the layers that the parts need."""

    def __init__(
        self, folder: Path, parts: list[Part] | None, precision: str, format_2: bool
    ) -> None:
        config = checkpoint.read_config(folder)
        tokenizer = checkpoint.read_tokenizer(folder)
        parts = parts or default_parts(config.num_hidden_layers)
        top = max(max(layers) for _, layers in parts)
        if top > config.num_hidden_layers:
            raise ValueError(f"it has {config.num_hidden_layers} layers, so no layer {top}")
        self.parts, self.splitter = parts, tokenizer.backend_tokenizer
        self.padding, self.unknown = tokenizer.pad_token_id or 0, tokenizer.unk_token_id or 0
        added = self.splitter.get_added_tokens_decoder()
        self.marks = {number for number, token in added.items() if token.special} - {self.unknown}
        self.split = self._split_each if format_2 else self._split
        framed = self.splitter.encode("a")
        inside = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
        self.before, self.after = framed.ids[: inside[0]], framed.ids[inside[-1] + 1 :]
        # RoBERTa and its kin keep two of their positions for padding.
        positions = getattr(config, "max_position_embeddings", 0) - 2
        size = min(tokenizer.model_max_length, MAX_WINDOW, positions if positions > 0 else np.inf)
        self.size = max(int(size) - len(self.before) - len(self.after), 1)
        # Many networks normalise their last layer's states, so the highest one used is not last.
        depth = max(top, 1) if format_2 else min(top + 1, config.num_hidden_layers)
        self.layers = checkpoint.read_network(folder, config, depth, precision)
        self.hidden = self._states([framed.ids])[0].shape[-1]

    def embed(self, sentences: list[list[str]], verbose: int) -> Array:
        X = np.zeros((sum(map(len, sentences)), len(self.parts), self.hidden), dtype=np.float32)
        # Longest first: a batch then needs little padding, and memory peaks at the start.
        waiting = sorted(self._windows(sentences), key=lambda window: -len(window.ids))
        at, total = 0, sum(len(window.rows) for window in waiting)
        with Progress("pieces encoded", total, verbose and total) as progress:
            while at < len(waiting):
                batch = waiting[at : at + max(BATCH_PIECES // len(waiting[at].ids), 1)]
                for p, states in enumerate(self._states([window.ids for window in batch])):
                    for (_, kept, rows, shares), own in zip(batch, states, strict=True):
                        shared = shares[self.parts[p][0]][:, None] * own[kept]
                        starts = np.flatnonzero(np.diff(rows, prepend=-1))
                        X[rows[starts], p] += np.add.reduceat(shared, starts)
                at += len(batch)
                progress.show(n=progress.n + sum(len(window.rows) for window in batch))
        return X.reshape(len(X), len(self.parts) * self.hidden)

    def _windows(self, sentences: list[list[str]]) -> Iterator[_Window]:
        first = 0
        for sentence in filter(None, sentences):
            ids, words, pooled = self._pieces(sentence)
            shares = {pooling: _shares(pooling, words, pooled) for pooling, _ in self.parts}
            for seen, own in windows(len(ids), self.size):
                shift = len(self.before) - seen.start
                yield _Window(
                    self.before + ids[seen] + self.after,
                    slice(own.start + shift, own.stop + shift),
                    first + words[own],
                    {pooling: share[own] for pooling, share in shares.items()},
                )
            first += len(sentence)

    def _pieces(self, sentence: list[str]) -> tuple[list[int], Array, Array]:
        """Return the ids of a sentence's pieces, their words, and whether each is pooled."""
        text = [_SURROGATE.sub("\ufffd", word) for word in sentence]
        pieces = [
            (word, not is_blank, number)
            for word, is_blank, number in self.split(text)
            # In running text there is no space before a comma.
            if not is_blank or any(map(str.isalnum, text[word]))
        ]
        # The tokenizer may drop a word whole, such as a soft hyphen.
        lost = set(range(len(text))) - {word for word, pooled, _ in pieces if pooled}
        pieces += [(word, True, self.unknown) for word in lost]
        words, pooled, ids = np.array(sorted(pieces, key=lambda piece: piece[0])).T
        return ids.tolist(), words, pooled > 0

    def _split(self, words: list[str]) -> Iterator[tuple[int, bool, int]]:
        """Yield each piece of the running text: its word, whether it is a lone space, its id."""
        kept = [i for i, word in enumerate(words) if word.strip()]
        text = " ".join(words[i].strip() for i in kept)
        following = list(accumulate(len(words[i].strip()) + 1 for i in kept))
        found = self.splitter.encode(text, add_special_tokens=False)
        for piece, number, (start, end) in zip(found.tokens, found.ids, found.offsets, strict=True):
            word = kept[bisect_right(following, start + 1, hi=len(kept) - 1)]
            if number in self.marks:  # SentencePiece lists them among its pieces of text.
                halves = map(self.splitter.model.tokenize, (piece[:1], piece[1:]))
                yield from ((word, False, own.id) for own in chain(*halves))
            else:
                yield word, piece == _SPACE or not text[start:end].strip(), number

    def _split_each(self, words: list[str]) -> Iterator[tuple[int, bool, int]]:
        """Yield the same for each word by itself."""
        found = self.splitter.encode(words, is_pretokenized=True, add_special_tokens=False)
        return zip(found.word_ids, map(_SPACE.__eq__, found.tokens), found.ids, strict=True)

    def _states(self, batch: list[list[int]]) -> list[Array]:
        """Return each part's mean of layers, of shape (len(batch), len(batch[0]), hidden)."""
        import torch

        gaps = [len(batch[0]) - len(ids) for ids in batch]
        padded = [ids + [self.padding] * gap for ids, gap in zip(batch, gaps, strict=True)]
        mask = [[1] * len(ids) + [0] * gap for ids, gap in zip(batch, gaps, strict=True)]
        with torch.inference_mode():
            states = self.layers(
                input_ids=torch.tensor(padded),
                attention_mask=torch.tensor(mask),
                output_hidden_states=True,
            ).hidden_states
            chosen = (torch.stack([states[layer] for layer in layers]) for _, layers in self.parts)
            return [layers.mean(0, dtype=torch.float32).numpy() for layers in chosen]


def _shares(pooling: str, words: Array, pooled: Array) -> Array:
    """Return each piece's share in the vector of its word."""
    shares, own = np.zeros(len(words), dtype=np.float32), words[pooled]
    if pooling == "first":
        shares[pooled] = np.diff(own, prepend=-1)
    elif pooling == "last":
        shares[pooled] = np.diff(own, append=own[-1] + 1)
    else:
        shares[pooled] = 1 / np.bincount(own)[own]
    return shares
