"""A tagger's scores for a dev set, and for the sentences that each fold holds out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.rows import Rows
from ...core.types import Array
from ...inference.lattice import Lattice
from ...labels.spans import SpanReader
from ...labels.targets import GAP, Targets
from ...trained.history import Plan
from ...trained.model import Trained
from ..data.dataset import ScoringSet
from ..data.sentences import Sentences, sentences_of
from ..options import Options
from .folds import fold_model, make_folds

#: A tagger's temperature from this many spans is within a tenth of the best,
ENOUGH_SPANS = 1000
#: and from this many tokens, if its labels are no span tags.
ENOUGH_TOKENS = 4000
#: No more scores than this, a token's for each label, are kept of one set of sentences.
MOST_SCORES = 1_500_000
#: A tagger's fold is trained on this share of the tokens, which adds a fifth to the time of a fit,
TRAINED_SHARE_OF_TOKENS = 1 / 12
#: but on at least this many,
LEAST_TOKENS = 4000
#: and on at least this many spans. With fewer, the temperature says little of the whole set's.
LEAST_SPANS = 2500
#: No more tokens than this are taken for the sake of their spans.
MOST_TOKENS_FOR_SPANS = 70_000


class TaggedFold(NamedTuple):
    """How n sentences scored under a tagger that was not trained on them.

    Attributes
    ----------
    lattice : Lattice
    samples : ScoringSet
    weights : ndarray of shape (n,)
    share : float
        Of the training set's tokens, those that this tagger was trained on.
    """

    lattice: Lattice
    samples: ScoringSet
    weights: Array
    share: float


class SentenceFolds:
    """The folds of a tagger's training set. Copies of a sentence count as one, and a heavier one.

    Attributes
    ----------
    has_whole_folds : bool
        Whether each fold's model so far was trained on all the other sentences, and not on a part.
    """

    def __init__(self, data: Sentences, options: Options) -> None:
        self._data, self._options = data, options
        self.has_whole_folds = True
        #: The spans or tokens that are yet to be scored.
        self._wanted = ENOUGH_SPANS if data.has_spans else ENOUGH_TOKENS

    def tagged(self, trained: Trained, plan: Plan, dev: ScoringSet | None) -> list[TaggedFold]:
        """Score a dev set under the model that was ``trained``, and then folds, as needed."""
        found = []
        # A dev set has lemmas where the model has edits.
        if dev is not None and self._data.edits is None:
            n = len(dev.gold)
            shuffled = np.random.default_rng(self._options.seed).permutation(n)
            found.append(self._scored(trained, dev, shuffled, np.ones(n), 1.0))
        folds = self._fold_results(plan)
        while self._wanted > 0 and self.has_whole_folds and (fold := next(folds, None)):
            found.append(fold)
        return found

    def _fold_results(self, plan: Plan) -> Iterator[TaggedFold]:
        data, targets = self._data, self._data.targets
        sentences, weights = data.distinct()
        n_tokens = np.diff(targets.offsets)[sentences].sum()
        for others, held_out in make_folds(np.zeros_like(sentences), self._options.seed):
            trained_on = others[: self._n_trained(targets.take(sentences[others]), n_tokens)]
            self.has_whole_folds &= len(trained_on) == len(others)  # a large set affords one fold
            part = data.part(sentences[trained_on], weights[trained_on])
            part, columns = _narrowed(part)
            # The methods for small and for large sets give scores of unlike sizes.
            model = fold_model(part, self._options, plan, share=len(part.Y) / len(data.Y))
            if model.history.interrupted:
                raise KeyboardInterrupt
            samples = ScoringSet(data.features, targets)
            share = len(part.Y) / n_tokens
            held = sentences[held_out]
            yield self._scored(model, samples, held, weights[held_out], share, columns)

    def _scored(
        self,
        model: Trained,
        samples: ScoringSet,
        sentences: Array,
        weights: Array,
        share: float,
        columns: Array | None = None,
    ) -> TaggedFold:
        """Score as many of some sentences as are wanted, from the first on."""
        gold = samples.gold.take(sentences)
        sizes = self._n_answers(gold)
        lengths = np.diff(gold.offsets)
        most_tokens = MOST_SCORES / len(self._data.labels)
        n = min(_n_to_reach(sizes, self._wanted), _n_to_reach(lengths, most_tokens))
        self._wanted = 0 if n < len(sentences) else self._wanted - sizes.sum()
        held = sentences_of(samples, sentences[:n])
        if columns is not None:
            held = held._replace(features=_renumbered(held.features, columns))
        lattice = self._data.lattice(model, held)
        return TaggedFold(lattice, held, weights[:n] / weights[:n].mean(), share)

    def _n_trained(self, gold: Targets, n_tokens: int) -> int:
        """Return how many of these sentences to train on, of a set with so many tokens."""
        lengths = np.diff(gold.offsets)
        n = _n_to_reach(lengths, max(TRAINED_SHARE_OF_TOKENS * n_tokens, LEAST_TOKENS))
        if not self._data.has_spans:
            return n
        affordable = gold.take(np.arange(_n_to_reach(lengths, MOST_TOKENS_FOR_SPANS)))
        return max(n, _n_to_reach(self._n_answers(affordable), LEAST_SPANS))

    def _n_answers(self, gold: Targets) -> Array:
        """Count each sentence's spans, or else its labels."""
        is_answer = gold.numbers != GAP
        if self._data.has_spans:
            firsts = SpanReader(gold.labels.label_names).read(gold.numbers, gold.offsets).first
            is_answer &= np.isin(np.arange(len(is_answer)), firsts)
        return gold.per_sample(is_answer)


def _narrowed(part: Sentences) -> tuple[Sentences, Array | None]:
    """Leave out the features that a part lacks, whose weights would take much of its time.

    The second value has each feature's new column. Those that are left out share the last one.
    """
    X = part.features
    if X.dense is not None or part.column_scaling is not None:
        return part, None
    is_used = np.zeros(X.width, dtype=bool)
    is_used[X.indices] = True
    columns = np.where(is_used, is_used.cumsum() - 1, is_used.sum()).astype(np.uint32)
    return replace(part, features=_renumbered(X, columns)), columns


def _renumbered(X: Rows, columns: Array) -> Rows:
    return X._replace(indices=columns[X.indices], width=int(columns.max()) + 1)


def _n_to_reach(sizes: Array, total: float) -> int:
    """Return how many of the first sizes add up to a total; all of them, if they fall short."""
    return min(int(np.searchsorted(np.cumsum(sizes), total)) + 1, len(sizes))
