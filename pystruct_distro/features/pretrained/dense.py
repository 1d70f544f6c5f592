"""The dense features of words: their sources side by side, each standardised and scaled."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.memory import require_memory
from ...core.types import Array
from ..templates.vocabulary import ArrayForms, State
from .encoder import Encoder
from .vectors import WordVectors
from .words import WordEncoder

#: The typical length of each source's part of a token, beside sparse features that are each 1.
#: The encoder's was chosen on dev together with its ``C``; 3 to 5 did alike. For word vectors,
#: 2 to 4 did alike on English tags and entities.
LENGTHS = {"vectors": 2.0, "encoder": 4.0}
#: The encoder's, if the labels mark spans. New text has new names, where spelling says little.
LENGTH_FOR_SPANS = 8.0
# A column that varies by less than this share of its mean holds only rounding.
_CONSTANT = 1e-4
# Rows are centred this many at a time, so that no float64 copy of them all is made.
_BLOCK_ROWS = 4096


class _Standardised(NamedTuple):
    """Its features are ``(embedder.embed(sentences) - mean) * scale``."""

    embedder: Any
    mean: Array
    scale: Array


class DenseFeatures:
    """Turns sentences of words in NFC into one dense row a token. Once fitted, it never changes.

    Parameters
    ----------
    vectors : mapping from words to vectors, or path of a text file of them, optional
    encoder : str, path or Encoder, optional
    verbose : int, default=0
        Show progress bars while fitting.
    spans : bool, default=False
        Whether the labels mark spans, such as entities.
    fitted : dict, optional
        For `restore`.
    """

    def __init__(
        self,
        vectors: Any = None,
        encoder: Any = None,
        verbose: int = 0,
        spans: bool = False,
        fitted: dict[str, _Standardised] | None = None,
    ) -> None:
        if not isinstance(vectors, Mapping | str | os.PathLike | None):
            raise ValueError(
                f"vectors must map words to vectors, or be a file's path, got {vectors!r:.80}"
            )
        self._vectors = vectors
        self._encoder = None if encoder is None else Encoder.of(encoder)
        self._sources = fitted or {}
        self.verbose, self._spans = verbose, spans

    @classmethod
    def of(
        cls, vectors: Any = None, encoder: Any = None, verbose: int = 0, spans: bool = False
    ) -> "DenseFeatures | None":
        """Return None if there is neither source. Nothing is read before `fit_transform`."""
        if vectors is None and encoder is None:
            return None
        return cls(vectors, encoder, verbose, spans)

    @property
    def width(self) -> int:
        """The number of columns, once fitted."""
        return sum(len(source.mean) for source in self._sources.values())

    @property
    def encoder(self) -> WordEncoder | None:
        """The encoder, if there is one, once fitted."""
        return self._sources["encoder"].embedder if "encoder" in self._sources else None

    @property
    def names(self) -> list[str]:
        """The columns' names, such as ``encoder[0]``."""
        sources = self._sources.items()
        return [f"{kind}[{i}]" for kind, source in sources for i in range(len(source.mean))]

    def fit_transform(self, sentences: list[list[str]]) -> Array:
        """Open the sources and measure their columns, unless that is done; then `transform`."""
        if self._sources:
            return self._transform(sentences, self.verbose)
        embedders: dict[str, Any] = {}
        if self._vectors is not None:
            embedders["vectors"] = WordVectors.of(self._vectors, self.verbose)
            embedders["vectors"].check_coverage(sentences)
        if self._encoder is not None:
            embedders["encoder"] = WordEncoder(self._encoder, self._spans)
        _check_memory(sentences, sum(each.embed([]).shape[1] for each in embedders.values()))
        blocks = {kind: each.embed(sentences, self.verbose) for kind, each in embedders.items()}
        lengths = LENGTHS | {"encoder": LENGTH_FOR_SPANS} if self._spans else LENGTHS
        self._sources = {
            kind: _Standardised(embedders[kind], *_standardiser(X, lengths[kind]))
            for kind, X in blocks.items()
        }
        self._vectors = self._encoder = None
        return self._joined(blocks)

    def transform(self, sentences: list[list[str]]) -> Array:
        """Return the tokens' features, as float32 of shape (n_tokens, width)."""
        return self._transform(sentences, 0)

    def _transform(self, sentences: list[list[str]], verbose: int) -> Array:
        sources = self._sources.items()
        _check_memory(sentences, self.width)
        return self._joined({kind: s.embedder.embed(sentences, verbose) for kind, s in sources})

    def _joined(self, blocks: dict[str, Array]) -> Array:
        for kind, X in blocks.items():
            _, mean, scale = self._sources[kind]
            if X.shape[1] != len(mean):
                raise ValueError(f"the {kind} gives {X.shape[1]} numbers a word, not {len(mean)}")
            if not np.isfinite(X.sum(dtype=np.float64)):
                raise ValueError(f"the {kind} gives NaN or infinity")
            X -= mean
            X *= scale
        return X if len(blocks) == 1 else np.hstack(list(blocks.values()))

    def state(self) -> State:
        """Return what `restore` needs: JSON data, and arrays by name."""
        data: dict[str, Any] = {}
        arrays: dict[str, Array] = {}
        for kind, (embedder, mean, scale) in self._sources.items():
            arrays |= {f"dense_{kind}_mean": mean, f"dense_{kind}_scale": scale}
            if kind == "vectors":
                data[kind] = {"width": len(mean), "words": list(embedder.rows)}
                arrays["dense_vectors_table"] = embedder.table
            else:
                data[kind] = {"width": len(mean), **embedder.record()}
        return data, arrays

    @staticmethod
    def layout(data: Any) -> ArrayForms:
        """Return the dtype and shape of each array that a state's JSON data calls for."""
        if not (isinstance(data, dict) and data and set(data) <= set(LENGTHS)):
            raise ValueError(f"dense features must be vectors or an encoder, got {data!r:.60}")
        arrays: ArrayForms = {}
        for kind, record in data.items():
            match kind, record:
                case "vectors", {"width": int(width), "words": list(words)} if width > 0 and words:
                    arrays["dense_vectors_table"] = ("<f2", (len(words), width))
                case "encoder", {
                    "width": int(width),
                    "name": str(),
                    "revision": str(),
                    "parts": list(),
                    "precision": str(),
                } if width > 0:
                    pass
                case _:
                    raise ValueError(f"its record of the {kind} is incomplete: {record!r:.60}")
            arrays |= {f"dense_{kind}_{name}": ("<f4", (width,)) for name in ("mean", "scale")}
        return arrays

    @classmethod
    def restore(cls, data: Any, arrays: Mapping[str, Array]) -> "DenseFeatures":
        """Return the features of a `state`. An encoder is opened by the first `transform`."""
        kinds = filter(data.__contains__, LENGTHS)
        return cls(fitted={kind: _restored(kind, data[kind], arrays) for kind in kinds})


def _restored(kind: str, data: dict[str, Any], arrays: Mapping[str, Array]) -> _Standardised:
    mean, scale = arrays[f"dense_{kind}_mean"], arrays[f"dense_{kind}_scale"]
    if kind == "encoder":
        return _Standardised(WordEncoder.restore(data), mean, scale)
    words = data["words"]
    if set(map(type, words)) != {str} or len(set(words)) != len(words):
        raise ValueError("the words of its vectors must be distinct strings")
    return _Standardised(WordVectors(words, arrays["dense_vectors_table"]), mean, scale)


def _standardiser(X: Array, length: float) -> tuple[Array, Array]:
    """Return the means, and factors that give columns one variance and rows this mean length."""
    mean = X.mean(axis=0, dtype=np.float64)
    blocks = (X[start : start + _BLOCK_ROWS] - mean for start in range(0, len(X), _BLOCK_ROWS))
    deviation = np.sqrt(sum(np.square(block).sum(axis=0) for block in blocks) / len(X))
    varies = deviation > np.maximum(_CONSTANT * np.abs(mean), 1e-20)
    scale = np.zeros(len(mean), dtype=np.float32)
    scale[varies] = length / (deviation[varies] * np.sqrt(varies.sum()))
    return mean.astype(np.float32), scale


def _check_memory(sentences: list[list[str]], width: int) -> None:
    n = sum(map(len, sentences))
    require_memory(4 * n * width, f"a table of {width:,} dense features for each of {n:,} tokens")
