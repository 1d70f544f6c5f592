"""Featurisers, one for each kind of input: from samples to a matrix with a row for each node.

A new kind is a subclass of `Featuriser`, which `trained.header` lists for model files.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..checks import SampleError, is_word, numbered_from, require
from ..core.matrices import stack_features
from ..core.rows import Rows
from ..core.types import Array
from ..labels.names import stable_repr
from ..labels.spans import layers_of
from .dicts import named_features
from .pretrained.dense import DenseFeatures
from .sentences import Tokens, as_sentences, count_columns, first_token, kind_of
from .templates.engine import Engine, Reader, after, has_entries, renumbered
from .templates.lexicon import Lexicon
from .templates.presets import with_columns
from .templates.setting import FeatureSet
from .templates.spelling import composed, lowered
from .templates.vocabulary import NAMED, ArrayForms, State, Vocabulary, layout_of, sizes_of
from .tokenizer import FutureTokenizer, Tokenizer

_DESCRIPTIONS = {
    "words": "lists of words",
    "features": "feature dicts or lists",
    "matrices": "matrices of numbers",
}


class Featuriser(ABC):
    """Stacks samples of one kind in a matrix.

    Fitting replaces its members and never changes them, so a ``copy.copy`` can grow while the
    original is still in use.

    Attributes
    ----------
    kind : str
        What it reads, as a model file's ``input`` names it.
    dense : DenseFeatures or None
        If there is one, its columns come first.
    tokenizer : FutureTokenizer or None
        What makes words of raw text, if it reads words alone.
    """

    kind: ClassVar[str]
    dense: DenseFeatures | None = None
    tokenizer: FutureTokenizer | None = None

    @staticmethod
    def of(
        sentences: list[Any], features: Any = "auto", dense: DenseFeatures | None = None
    ) -> "Featuriser":
        """Return an empty featuriser for sentences from `as_sentences`, and a ``features=``."""
        kind, token = kind_of(sentences), first_token(sentences)
        if kind == "features" and is_word(features, "auto") and (n := count_columns(sentences)):
            features = with_columns(n)
        declared = not is_word(features, "auto", "named")
        if declared and kind == "features" and not isinstance(token, Mapping | set | frozenset):
            kind = "words"  # tuples of columns
        if kind is None:
            i = next(i for i, sentence in enumerate(sentences) if len(sentence))
            wanted = "a word, a dict or list of features, or a row of numbers"
            raise SampleError(i, f", token 0: expected {wanted}, got {token!r:.60}", "sentence")
        if kind == "words":
            return WordFeaturiser(FeatureSet(features if declared else "auto"), dense)
        if declared or dense is not None:
            raise ValueError(
                f"{'features=' if declared else 'vectors= and encoder='} can only read words, but "
                f"the sentences are {_DESCRIPTIONS[kind]}"
            )
        return DictFeaturiser() if kind == "features" else MatrixFeaturiser()

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of columns, F."""

    @property
    def names(self) -> list[str]:
        """The columns' names, if they have any."""
        return []

    @property
    def setting(self) -> Any:
        """The ``features=`` that it was made from, with any file read."""
        return "auto"

    @property
    def n_columns(self) -> int:
        """How many columns a token must have; 1 for the word alone."""
        return 1

    @property
    def reads_tags(self) -> bool:
        """Whether it reads the words' training labels, as the default templates do."""
        return False

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set."""
        raise ValueError("only a tagger that was trained on lists of words knows words")

    @abstractmethod
    def fit_transform(
        self, sentences: list[Any], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        """Append a column for each new feature, and return the matrix to train on.

        Parameters
        ----------
        sentences : list, from `as_sentences`
        Y : ndarray of shape (n_tokens,), optional
            Each token's place in ``labels``, or -1 if nothing is to be learned from it. A
            token with a choice of labels has ``len(labels)``: its features count, but no tag does.
            Only templates that read the lexicon need it.
        labels : sequence of labels

        Returns
        -------
        X : Rows of shape (n_tokens, width)
            As from `transform`, but no sentence sees its own tags in the lexicon.
        """

    @abstractmethod
    def transform(self, sentences: list[Any], offsets: Array | None = None) -> Rows:
        """Return the tokens' features, (n_tokens, width), leaving out those with no column."""

    def recounting(self) -> "Featuriser":
        """Return a copy that keeps its columns, but forgets how often words had which labels."""
        return copy.copy(self)

    def reader(self) -> Reader | None:
        """Return a new `Reader`, which beats `transform` on one sentence, if it has any."""
        return None

    def select(self, kept: Array) -> "Featuriser":
        """Return a featuriser of only these columns, which rise and include the dense ones."""
        raise ValueError("only the columns of named, sparse features can be dropped")

    def state(self) -> State | None:
        """Return what `restore` needs, or None if the width says all."""
        return None

    @classmethod
    def layout(cls, data: dict[str, Any]) -> ArrayForms:
        """Check the JSON data of a `state`; return the dtype and shape of each of its arrays."""
        raise NotImplementedError

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "Featuriser":
        """Return the featuriser of a `state`, whose arrays are as `layout` says; check the rest."""
        raise NotImplementedError

    def _refuse(self, kind: str | None) -> None:
        """Raise if sentences are of another kind than its own."""
        if kind not in (None, self.kind):
            raise ValueError(
                f"this tagger was trained on {_DESCRIPTIONS[self.kind]}, "
                f"but the sentences are {_DESCRIPTIONS[str(kind)]}"
            )


class MatrixFeaturiser(Featuriser):
    """Reads sentences that are matrices already. Fitting fixes their ``width``."""

    kind = "matrices"

    def __init__(self, width: int | None = None) -> None:
        self._width = width

    @property
    def width(self) -> int:
        return self._width or 0

    def fit_transform(
        self, sentences: list[Any], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        X = self.transform(sentences)
        self._width = X.width
        return X

    def transform(self, sentences: list[Any], offsets: Array | None = None) -> Rows:
        self._refuse(kind_of(sentences))
        with numbered_from(0, "sentence"):
            return Rows.of(stack_features(sentences, self._width)[0])


class DictFeaturiser(Featuriser):
    """Reads tokens that are CRFsuite's dicts or lists of named features."""

    kind = "features"

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = Vocabulary([NAMED]) if vocabulary is None else vocabulary

    @property
    def width(self) -> int:
        return len(self.vocabulary)

    @property
    def names(self) -> list[str]:
        return self.vocabulary.names

    def fit_transform(
        self, sentences: list[Any], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        self._refuse(kind_of(sentences))
        vocabulary = self.vocabulary.fork()
        X = Rows.of(named_features(sentences, vocabulary, add=True))
        self.vocabulary = vocabulary
        return X

    def transform(self, sentences: list[Any], offsets: Array | None = None) -> Rows:
        self._refuse(kind_of(sentences))
        return Rows.of(named_features(sentences, self.vocabulary, add=False))

    def select(self, kept: Array) -> Featuriser:
        return DictFeaturiser(self.vocabulary.select(kept))

    def state(self) -> State:
        arrays = self.vocabulary.arrays()
        return {"kind": self.kind, "sizes": sizes_of(arrays)}, arrays

    @classmethod
    def layout(cls, data: dict[str, Any]) -> ArrayForms:
        return layout_of(Vocabulary.DTYPES, data.get("sizes"))

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> Featuriser:
        return cls(Vocabulary.restore([NAMED], arrays))


class WordFeaturiser(Featuriser):
    """Reads words, or tuples of a word and its columns, through templates.

    Attributes
    ----------
    engine : Engine
    vocabulary : Vocabulary
    lexicon : Lexicon
    """

    kind = "words"

    def __init__(self, features: FeatureSet, dense: DenseFeatures | None = None) -> None:
        self.engine, self.dense = Engine(features), dense
        self.vocabulary = Vocabulary(self.engine.kinds)
        self.lexicon = Lexicon()
        self.tokenizer = Tokenizer() if features.n_columns == 1 else None

    @property
    def width(self) -> int:
        return len(self.vocabulary) + (self.dense.width if self.dense else 0)

    @property
    def names(self) -> list[str]:
        return self.dense.names + self.vocabulary.names if self.dense else self.vocabulary.names

    @property
    def setting(self) -> Any:
        return copy.deepcopy(self.engine.features.setting)

    @property
    def n_columns(self) -> int:
        return self.engine.features.n_columns

    @property
    def reads_tags(self) -> bool:
        return self.engine.reads_tags

    def is_known(self, word: str) -> bool:
        require(isinstance(word, str), "word", word, "a string")
        return lowered(composed([word]))[0] in self.lexicon

    def fit_transform(
        self, sentences: list[Any], Y: Array | None = None, labels: Sequence[Hashable] = ()
    ) -> Rows:
        tokens = self._tokens(sentences, None)
        learned = np.ones(len(tokens.types[0]), dtype=bool) if Y is None else Y >= 0
        types, lexicon = tokens.types[0][learned], self.lexicon
        if self.reads_tags:
            if Y is None:
                raise ValueError("these features read the training tags, so they need the labels")
            # Of nested spans, the innermost says most about the word itself.
            innermost = (layers_of(label)[-1] for label in labels)
            tags = [label if isinstance(label, str) else stable_repr(label) for label in innermost]
            tagged = learned & np.less(Y, len(labels))
            types, folds = tokens.types[0][tagged], tokens.folds[tagged]
            lexicon = lexicon.with_tokens(tokens.words, types, tags, Y[tagged], folds)
        else:
            lexicon = lexicon.with_words(tokens.words, types)
        met = Vocabulary(self.engine.kinds)
        vocabulary = self.vocabulary.fork()
        rows = self.engine.rows(tokens, met, lexicon, add=True)

        # A feature that is new must be as common as its template asks.
        common = has_entries(rows, learned, self.engine.least[met.column_kinds()])
        columns = np.full(len(met), -1, np.int32)
        if len(vocabulary):
            columns[~common] = vocabulary.columns_of(met, ~common, add=False)
        columns[common] = vocabulary.columns_of(met, common, add=True)
        rows = renumbered(rows, columns, len(vocabulary))
        if self.dense:
            rows = after(self.dense.fit_transform(tokens.sentences_of_words()), rows)
        self.vocabulary, self.lexicon = vocabulary, lexicon
        return rows

    def transform(self, sentences: list[Any], offsets: Array | None = None) -> Rows:
        tokens = self._tokens(sentences, offsets)
        rows = self.engine.rows(tokens, self.vocabulary, self.lexicon, add=False)
        if self.dense:
            return after(self.dense.transform(tokens.sentences_of_words()), rows)
        return rows

    def recounting(self) -> Featuriser:
        new = copy.copy(self)
        new.lexicon = Lexicon((), self.lexicon.tags) if self.reads_tags else self.lexicon
        return new

    def reader(self) -> Reader | None:
        is_plain = self.engine.reads_words_alone and not self.dense
        return Reader(self.engine, self.vocabulary, self.lexicon) if is_plain else None

    def select(self, kept: Array) -> Featuriser:
        k = self.dense.width if self.dense else 0
        if not np.array_equal(kept[:k], np.arange(k)):
            return super().select(kept)
        new = copy.copy(self)
        new.vocabulary = self.vocabulary.select(kept[k:] - k)
        new.tokenizer = self.tokenizer and replace(self.tokenizer.ready(), examples=None)
        return new

    def state(self) -> State:
        arrays = self.vocabulary.arrays() | self.lexicon.arrays()
        data = {"kind": self.kind, **self.engine.features.state(), "sizes": sizes_of(arrays)}
        if self.tokenizer:
            data["tokenizer"], tokenizer_arrays = self.tokenizer.ready().state()
            arrays |= tokenizer_arrays
        if self.dense:
            data["dense"], dense_arrays = self.dense.state()
            arrays |= dense_arrays
        return data, arrays

    @classmethod
    def layout(cls, data: dict[str, Any]) -> ArrayForms:
        dense = DenseFeatures.layout(data["dense"]) if "dense" in data else {}
        tokenizer = Tokenizer.layout(data["tokenizer"]) if "tokenizer" in data else {}
        return layout_of(Vocabulary.DTYPES | Lexicon.DTYPES, data.get("sizes")) | dense | tokenizer

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> Featuriser:
        dense = DenseFeatures.restore(data["dense"], arrays) if "dense" in data else None
        self = cls(FeatureSet.restore(data), dense)
        self.vocabulary = Vocabulary.restore(self.engine.kinds, arrays)
        self.lexicon = Lexicon.restore(arrays)
        if "tokenizer" in data:
            self.tokenizer = Tokenizer.restore(data["tokenizer"], arrays)
        return self

    def _tokens(self, sentences: list[Any], offsets: Array | None) -> Tokens:
        kind = kind_of(sentences)
        if kind == "features" and self.engine.features.setting != "auto":
            kind = kind if isinstance(first_token(sentences), Mapping | set | frozenset) else None
        self._refuse(kind)
        offsets = as_sentences(sentences)[1] if offsets is None else offsets
        return Tokens(sentences, offsets, self.engine.columns)
