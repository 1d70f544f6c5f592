"""A tagger's training set."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.corpus import Allowed, Corpus, chain_corpus
from ...core.rows import Rows
from ...core.structure import Block, Layout, Structure
from ...core.types import Array
from ...core.weights import Weights
from ...evaluation.match import Match
from ...features.featuriser import Featuriser
from ...features.raw.annotated import holds_spans, rereadable
from ...features.sentences import as_sentences
from ...features.tokenizer import Tokenizer
from ...inference.chain import ChainDecoder
from ...inference.lattice import Lattice
from ...labels.edits import Edits
from ...labels.reading import as_sequences, read_sentences
from ...labels.spans import (
    is_bio,
)
from ...labels.targets import GAP, Targets
from ...trained.decision import Decision
from ...trained.history import History
from ...trained.model import Trained
from ...trained.tagger import TrainedTagger
from ..partial_labels import guessed
from ..solvers.problem import Problem
from .canonical import distinct_sentences, feature_hashes
from .dataset import Dataset, ScoringSet
from .spans import tagged_dev_texts, weights_of_tags


@dataclass(frozen=True, eq=False, kw_only=True)
class Sentences(Dataset):
    """Sentences with a label for each token.

    Attributes
    ----------
    chain_order : {1, 2}
    bio : bool
        Whether only valid spans are to be decoded.
    edits : Edits or None
        What the labels stand for, if ``y`` held lemmas.
    word_hashes : ndarray of shape (n_sentences,), or None
        If the tokens are words, what tells the sentences apart.
    """

    kind = "chains"

    featuriser: Featuriser
    chain_order: int = 1
    bio: bool = False
    edits: Edits | None = None
    word_hashes: Array | None = None

    @cached_property
    def allowed(self) -> Allowed | None:
        """The labels that each token may have, if some token's is not known."""
        return self.targets.allowed()

    @cached_property
    def has_spans(self) -> bool:
        return self.bio or is_bio(self.labels.label_names)

    @property
    def metric(self) -> str:
        return "span F1" if self.has_spans else "accuracy"

    @property
    def shows_all_labels(self) -> bool:
        """Whether every label has an example, if only as one of a token's choices."""
        shown = self.counts > 0
        if self.allowed is not None:
            shown |= self.allowed.sets[~self.allowed.sets.all(axis=1)].any(axis=0)
        return bool(shown.all())

    def _make_corpus(self) -> Corpus:
        return chain_corpus(self.features, self.targets.offsets, self.chain_order)

    def problem(
        self, costs: Array | None = None, class_weight: Array | None = None, repeats: bool = False
    ) -> Problem:
        if repeats and class_weight is not None:
            return self.problem(costs).repeated(np.append(class_weight, np.nan)[self.Y])
        m = len(self.labels)
        costs = 1 - np.eye(m) if costs is None else costs
        if class_weight is None:
            class_weight = np.ones(m)
        else:  # it only widens the label's margin, as in pystruct
            costs = class_weight[:, None] * costs
        layout = Layout(emission=Block(1, self.features.width), pairs=Block(2))
        if self.order == 2:
            layout["triples"] = Block(3)
        structure = Structure(
            self.kind, layout, costs, class_weight, ChainDecoder, self.kind, self.order
        )
        Y = self.Y if self.allowed is None else guessed(self.allowed)
        return replace(Problem.of(structure, self.corpus, Y, self.weights), allowed=self.allowed)

    def trained(self, weights: Weights, loss: str, history: History) -> TrainedTagger:
        return TrainedTagger(
            labels=self.labels,
            counts=self.counts,
            weights=weights,
            decision=Decision.of_loss(loss),
            loss=loss,
            history=history,
            featuriser=self.featuriser,
            bio=self.bio,
            edits=self.edits,
        )

    def class_weights(
        self, class_weight: Mapping[Hashable, float] | str | None, earlier: Array | int = 0
    ) -> Array | None:
        if self.has_spans and isinstance(class_weight, Mapping):
            class_weight = weights_of_tags(class_weight, self.labels.values)
        return super().class_weights(class_weight, earlier)

    def like(self, X: Any, y: Any) -> ScoringSet:
        X, y = rereadable(X), rereadable(y)
        texts = None
        if holds_spans(X, y):
            X, y, texts = tagged_dev_texts(X, y, (self.featuriser.tokenizer or Tokenizer()).ready())
        sequences = as_sequences(y)
        sentences, offsets = as_sentences(X)
        gold = read_sentences(sequences, offsets, self.labels).under(self.labels)
        if (gold.numbers == GAP).all():
            raise ValueError("there are no labels to score: no token has a label of its own")
        return ScoringSet(self.featuriser.transform(sentences, offsets), gold, sentences, texts)

    def match(self, trained: TrainedTagger, samples: ScoringSet) -> Match:
        corpus = chain_corpus(samples.features, samples.gold.offsets, 0)
        if self.edits:
            lemmas = trained.best_labels(corpus, list(samples.sentences))
            return Match(samples.gold, read_sentences(lemmas, None, {}).under(self.labels))
        decoder = ChainDecoder(
            trained.biased_weights, self.labels.label_names if trained.bio else None
        )
        return self.match_numbers(np.asarray(decoder.decode(corpus).labellings), samples)

    def match_numbers(self, found: Array, samples: ScoringSet) -> Match:
        """Set the decoded labels of the samples' tokens against the gold ones."""
        tags = Targets("sentences", self.labels, found, samples.gold.offsets)
        return Match(samples.gold, tags, samples.texts.match(tags) if samples.texts else None)

    def lattice(self, trained: Trained, samples: ScoringSet) -> Lattice:
        """Return a model's scores for some sentences, without the bias of its decision."""
        decoder = ChainDecoder(trained.weights, self.labels.label_names if self.bio else None)
        corpus = chain_corpus(samples.features, samples.gold.offsets, 0)
        return Lattice(decoder.unary(corpus, 0, len(corpus)), corpus.offsets, decoder.transitions)

    def distinct(self) -> tuple[Array, Array]:
        """List the distinct sentences that have labels and weight, and their summed weights.

        Their content decides their order.
        """
        targets, hashes = self.targets, self.word_hashes
        if hashes is None:
            hashes = feature_hashes(self.features, targets.offsets, self.featuriser.names)
        weights = np.ones(len(targets)) if self.weights is None else self.weights
        has_labels = targets.per_sample(targets.numbers != GAP) > 0
        return distinct_sentences(hashes, targets, weights * has_labels)

    def part(self, sentences: Array, weights: Array) -> "Sentences":
        """Return some of the sentences, with these weights.

        They keep their features. Those hide a sentence's own labels from it, as
        `features.templates.lexicon` says, so the sentences that are left out can be scored.
        """
        features, targets, *_ = sentences_of(ScoringSet(self.features, self.targets), sentences)
        # A label whose examples are all left out is not thereby one that has only a name.
        counts = np.maximum(targets.counts(), self.counts > 0)
        part = replace(self, features=features, targets=targets, weights=weights, counts=counts)
        return replace(part, word_hashes=None)

    def select(self, columns: Array) -> "Sentences":
        """Return the sentences with only these columns, which rise, of their named features."""
        features = Rows.of(self.features.tocsr()[:, columns])
        featuriser = self.featuriser.select(columns)
        return replace(self, features=features, featuriser=featuriser, column_scaling=None)


def sentences_of(samples: ScoringSet, sentences: Array) -> ScoringSet:
    """Return the features and labels of the sentences with these indices."""
    offsets = samples.gold.offsets
    features = samples.features.take_runs(offsets[sentences], offsets[sentences + 1])
    return ScoringSet(features, samples.gold.take(sentences))
