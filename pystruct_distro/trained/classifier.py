"""A trained classifier."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..checks import check_count, check_probability
from ..core.corpus import chain_corpus, offsets_of
from ..core.matrices import as_matrix, finite_floats
from ..core.rows import Rows
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..features.featuriser import Featuriser
from ..features.frames.featuriser import FrameFeaturiser
from ..features.frames.records import as_numbers, as_records, column_names, with_means
from ..features.tfidf import DocumentFeaturiser, are_texts, as_texts
from ..inference.decoder import Decoder
from ..labels.targets import Targets
from ..labels.tree import NO_PARENT, Tree
from .decision import best_columns
from .model import Trained

_FIRST_ROW = np.arange(1)


@dataclass(kw_only=True, eq=False)
class TrainedClassifier(Trained):
    """Classifies texts, frames, or rows of features. `DistroClassifier` predicts through it.

    Attributes
    ----------
    featuriser : Featuriser or None
        What makes the features of texts or of a frame, if it was trained on those.
    columns : list of str, or None
        The column names of the frame of numbers that it was fitted on.
    column_means : ndarray of shape (n_features,), or None
        Those columns' means, which stand in for missing cells.
    multilabel : bool
        Whether a row has every label that scores above zero, rather than the one best.
    gives_lists : bool
        Whether such labels were given as lists, rather than as a matrix.
    """

    kind = "classifier"

    featuriser: Featuriser | None = None
    columns: list[str] | None = None
    column_means: Array | None = None
    multilabel: bool = False
    gives_lists: bool = False

    @property
    def feature_names(self) -> Sequence[str]:
        return self.featuriser.names if self.featuriser else self.columns or []

    @cached_property
    def tree(self) -> Tree | None:
        """The tree above the labels, if they have parents or are paths."""
        return Tree.of(self.labels)

    def predict(self, X: Any, *, min_confidence: float | None = None) -> Any:
        """Return each sample's best label, or its several labels in the form that ``fit`` got.

        Parameters
        ----------
        X : n_samples texts or dicts, a data frame, or a matrix of shape (n_samples, n_features)
        min_confidence : float, optional
            From 0 to 1. The answer is None for a sample whose `predict_confidence` is lower. With
            a tree, one label gives way first to its deepest ancestor that is sure enough.

        Returns
        -------
        ndarray of shape (n_samples,)
            If multi-label, a list of labels for each sample, or (n_samples, m) zeros and ones.
        """
        if min_confidence is None:
            is_one = type(X) is list and len(X) == 1 and type(X[0]) is str
            if is_one and (answer := self._answer_one(X)) is not None:
                return answer
            return self._answers(self.chosen(self.rows(X)))
        least = check_probability(min_confidence, "min_confidence")
        rows = self.rows(X)
        if self.tree and not self.multilabel:
            return self._sure_nodes(rows, self.known_shares(X), self.tree, least)
        is_unsure = self.confidence(rows, self.known_shares(X)) < least
        answers = self._answers(self.chosen(rows))
        if self.multilabel:
            pairs = zip(answers, is_unsure, strict=True)
            return [None if unsure else answer for answer, unsure in pairs]
        answers = answers.astype(object)
        answers[is_unsure] = None
        return answers

    def predict_k_best(self, X: Any, k: int) -> list[list[tuple[Any, float]]]:
        """Return each sample's ``k`` likeliest labels, or all if there are fewer.

        Returns
        -------
        list of list of (label, probability)
            For each sample, best first.
        """
        k = min(check_count(k, "k"), len(self.labels))
        found = []
        self.decision.required_temperature()
        for scores in self._chunks_of_scores(self.rows(X)):
            best = self._best_columns(scores, k)
            chances = np.exp(self.decision.log_probabilities(scores, self.multilabel, best))
            pairs = zip(self.labels.objects[best].tolist(), chances.tolist(), strict=True)
            found += [list(zip(labels, values, strict=True)) for labels, values in pairs]
        return found

    def predict_confidence(self, X: Any) -> Array:
        """Return the chance that each answer of `predict` is right, allowing that no label fits.

        For several labels a sample it is the chance that the whole set is right. A text with
        nothing that the model knows gets 0.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.confidence(self.rows(X), self.known_shares(X))

    def decision_function(self, X: Any) -> Array:
        """Score every label for every sample.

        Returns
        -------
        scores : ndarray of shape (n_samples, m)
            For two classes, unless multi-label, (n_samples,): the lead of ``classes_[1]``.
        """
        scores = self.scores(self.rows(X))
        is_binary = scores.shape[1] == 2 and not self.multilabel
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def predict_proba(self, X: Any) -> Array:
        """Return each label's probability, of shape (n_samples, m)."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`, which stay finite where that rounds to 0."""
        return self.decision.log_probabilities(self.scores(self.rows(X)), self.multilabel)

    def coefficients(self) -> Array:
        """Return each feature's weight for each label; shape (F, m)."""
        return self.weights.by_label(self.weights["emission"])

    def intercepts(self) -> Array:
        """Return what each label scores beside its weights; shape (m,)."""
        weights, bias = self.weights, self.decision.bias
        intercept = weights.by_label(weights.blocks.get("intercept", np.zeros(len(weights.A))))
        return intercept if bias is None else intercept + bias

    def rows(self, X: Any) -> Rows:
        """Check new samples, and return their features."""
        if isinstance(X, Rows):
            return X
        header = column_names(X)
        if header and self.columns and header != self.columns:
            raise ValueError(f"X must have the columns {self.columns!r:.80}, got {header!r:.80}")
        if header and self.column_means is not None:
            X = with_means(as_numbers(X), self.column_means)
        return rows_to_score(X, self.featuriser, self.n_features)

    def known_shares(self, X: Any) -> Array | None:
        """Return the share of each text's terms that the model knows; None for other samples."""
        if isinstance(self.featuriser, DocumentFeaturiser) and are_texts(X):
            return self.featuriser.known_shares(as_texts(X))
        return None

    def confidence(self, rows: Rows, known_shares: Array | None) -> Array:
        """Do `predict_confidence` for samples whose `rows` and `known_shares` are at hand."""
        chunks = self._chunks_with_shares(rows, known_shares)
        return np.concatenate([self.decision.confidence(s, self.multilabel, k) for s, k in chunks])

    def scores(self, rows: Rows) -> Array:
        """Score every label of every row, with the bias; shape (n, m)."""
        return np.concatenate(list(self._chunks_of_scores(rows)))

    def chosen(self, rows: Rows) -> Targets:
        """Return each row's best label, or the labels of its set."""
        chunks = self._chunks_of_scores(rows)
        if self.multilabel:
            flags = map(self.decision.members, chunks)
            numbers, sizes = zip(*((f.nonzero()[1], f.sum(axis=1)) for f in flags), strict=True)
            offsets = offsets_of(np.concatenate(sizes))
            return Targets("sets", self.labels, np.concatenate(numbers), offsets)
        best = np.concatenate([scores.argmax(axis=1) for scores in chunks])
        return Targets.of_numbers(self.labels, best)

    def _sure_nodes(
        self, rows: Rows, known_shares: Array | None, tree: Tree, least: float
    ) -> Array:
        """Climb from each row's best label to the first node that is sure enough, or to None."""
        found = []
        for scores, shares in self._chunks_with_shares(rows, known_shares):
            is_sure = self.decision.group_confidence(scores, tree.members, shares) >= least
            nodes = scores.argmax(axis=1)
            samples = np.arange(len(scores))
            while (climbs := (nodes != NO_PARENT) & ~is_sure[nodes, samples]).any():
                nodes[climbs] = tree.parents[nodes[climbs]]
            found.append(nodes)
        nodes = np.concatenate(found)
        answers = tree.nodes.objects[nodes]
        answers[nodes == NO_PARENT] = None
        return answers

    def _chunks_with_shares(
        self, rows: Rows, known_shares: Array | None
    ) -> Iterator[tuple[Array, Array]]:
        shares = np.ones(rows.shape[0]) if known_shares is None else known_shares
        for scores in self._chunks_of_scores(rows):
            in_chunk, shares = np.split(shares, [len(scores)])
            yield scores, in_chunk

    def _answer_one(self, texts: list[str]) -> Array | None:
        """Classify one text quickly. None leaves it to `chosen` and its errors."""
        if (featuriser := self._featuriser_of_one) is None:
            return None
        scorer = self._decoder.scorer
        scores = scorer.by_label(scorer.hidden(featuriser.transform(texts), _FIRST_ROW))
        best = int(scores.argmax())
        return self.classes_[best : best + 1].copy() if math.isfinite(scores.item(best)) else None

    @cached_property
    def _featuriser_of_one(self) -> Featuriser | None:
        """The featuriser, if `_answer_one` serves this model: of texts, dense, and one label."""
        is_plain = isinstance(self.weights, Weights) and not self.multilabel
        return self.featuriser if is_plain and type(self.featuriser) is DocumentFeaturiser else None

    def _answers(self, chosen: Targets) -> Any:
        if not self.multilabel:
            return self.classes_[chosen.numbers]
        return chosen.samples() if self.gives_lists else chosen.matrix().toarray().astype(np.int64)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.biased_weights, np.float64)  # in float32 a row depends on its batch

    def _chunks_of_scores(self, rows: Rows) -> Iterator[Array]:
        corpus = chain_corpus(rows, np.arange(rows.shape[0] + 1), 0)
        for start, stop in pairwise(self._decoder.chunk_bounds(corpus)):
            yield self._decoder.unary(corpus, start, stop)

    _best_columns = staticmethod(best_columns)


def rows_to_score(X: Any, featuriser: Featuriser | None, width: int) -> Rows:
    """Return new samples' features. A model of texts also takes a matrix of its own columns."""
    if isinstance(featuriser, FrameFeaturiser):
        if not (records := as_records(X, list(featuriser.columns))):
            raise ValueError("X has no rows")
        return featuriser.transform(records)
    if featuriser and (getattr(X, "shape", ())[1:] != (width,) or are_texts(X)):
        if not (texts := as_texts(X)):
            raise ValueError("there are no texts")
        return featuriser.transform(texts)
    if are_texts(X) and len(X):
        raise ValueError("this classifier was trained on rows of numbers, but X holds texts")
    return Rows.of(checked_rows(X, width))


def checked_rows(X: Any, width: int | None = None) -> Matrix:
    """Return samples as a dense or CSR matrix of finite floats, with ``width`` columns if given."""
    X = as_matrix(X, "X")
    if X.ndim != 2 or not X.shape[0] or width not in (None, X.shape[1]):
        raise ValueError(f"X must have shape (n_samples, {width or 'n_features'}), got {X.shape}")
    return finite_floats(X, np.arange(X.shape[0] + 1))
