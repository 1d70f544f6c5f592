"""A tagger with two labels, yes and no, in the few parts that it needs to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...checks import all_finite, require
from ...core.corpus import offsets_of
from ...core.types import Array
from ..sentences import Tokens
from ..templates.engine import Engine
from ..templates.lexicon import Lexicon
from ..templates.setting import FeatureSet
from ..templates.vocabulary import ArrayForms, State, Vocabulary, layout_of, sizes_of

_NO_WORDS = Lexicon()


@dataclass(frozen=True, eq=False)
class BinaryTagger:
    """Scores each token by itself. Above zero is yes, and a token with no known feature has zero.

    Attributes
    ----------
    engine : Engine
    vocabulary : Vocabulary
    weights : ndarray of float32, shape (n_features,)
    """

    engine: Engine
    vocabulary: Vocabulary
    weights: Array

    def scores(self, sentences: list[list[Any]]) -> Array:
        """Score the words, or tuples of columns, of some sentences; shape (n_tokens,)."""
        tokens = Tokens(sentences, offsets_of(list(map(len, sentences))), self.engine.columns)
        rows = self.engine.rows(tokens, self.vocabulary, _NO_WORDS, add=False)
        owners = np.arange(tokens.n).repeat(np.diff(rows.indptr))
        return np.bincount(owners, self.weights[rows.indices] * rows.values, tokens.n)

    def state(self) -> State:
        """Return what `restore` needs."""
        arrays = self.vocabulary.arrays() | {"weights": self.weights.astype("<f2")}
        return {**self.engine.features.state(), "sizes": sizes_of(arrays)}, arrays

    @staticmethod
    def layout(data: dict[str, Any]) -> ArrayForms:
        """Check the JSON data of a `state`; return the dtype and shape of each of its arrays."""
        return layout_of(Vocabulary.DTYPES | {"weights": "<f2"}, data.get("sizes"))

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "BinaryTagger":
        """Check a `state`, and return its tagger."""
        engine = Engine(FeatureSet.restore(data))
        vocabulary, weights = Vocabulary.restore(engine.kinds, arrays), arrays["weights"]
        is_sound = len(weights) == len(vocabulary) and all_finite(weights)
        require(is_sound, "its tokenizer's weights", weights, "a finite number for each feature")
        return cls(engine, vocabulary, weights.astype(np.float32))
