"""The sequence estimator."""

import warnings
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..checks import check_count, is_flag, is_word, require, sample_weights
from ..core.corpus import chain_corpus
from ..core.labels import Labels, distinct
from ..core.spans import bio_constraints, is_bio
from ..core.types import Array
from ..errors import in_dev_set
from ..features.featuriser import Featuriser, as_labelled, kind_of
from ..inference.chain import ChainDecoder, check_second_order
from ..learners.defaults import tagger_C
from ..learners.training import Judge
from ..models.chain import DistroChainCRF
from ..trained.tagger import TrainedTagger
from .base import DistroEstimator
from .limits import warn_of_scale
from .start import Start

# What other tools put in place of a label, to pad a sentence or skip a token.
_PADDING = (-100, -1)


class DistroTagger(DistroEstimator):
    """A chain SVM in which labels are vectors, so that similar ones share weights.

    ``X`` is a list of sentences, and ``y`` a list of label sequences. A sentence is a list of
    words, which get built-in features; or a list of sklearn-crfsuite's feature dicts or lists;
    or a dense or sparse matrix of shape (n_tokens, n_features).

    Parameters
    ----------
    rank : int, optional
        The dimension d of the label vectors, from 1 to the number of labels, m.
    C : float, optional
        The weight of each sentence's hinge loss against ``|w|^2 / 2``. By default 0.2 for
        vectors that start from attributes, else 0.1.
    order : {1, 2}, default=1
        2 also scores label triples, and takes at most 150 labels.
    bio : bool or "auto", default="auto"
        Decode only valid BIO, BIOES or BILOU sequences. ``"auto"`` does if the labels are span
        tags and every training sequence is valid.
    class_weight : dict or "balanced", optional
        Multiplies the loss for mislabelling a token of each true label.
    warm_start : bool, default=False
        Have ``fit`` go on from the current labels, label vectors and vocabulary.
    label_vectors, sep, n_rounds, nuclear_penalty, labels, learner, verbose, random_state
        As for `DistroClassifier`.

    Attributes
    ----------
    classes_, label_counts_, label_vectors_, rank_, n_weights_
        As for `DistroClassifier`.
    objective_curve_, dev_scores_, interrupted_, info_
        Likewise.
    n_features_in_ : int
        Only if the sentences were matrices.
    """

    def __init__(
        self,
        rank: int | None = None,
        C: float | None = None,
        *,
        order: int = 1,
        bio: bool | str = "auto",
        label_vectors: Any = "auto",
        sep: str = "auto",
        n_rounds: int | str = "auto",
        nuclear_penalty: float = 0.0,
        labels: Any = None,
        class_weight: Any = None,
        learner: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.rank = rank
        self.C = C
        self.order = order
        self.bio = bio
        self.label_vectors = label_vectors
        self.sep = sep
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.labels = labels
        self.class_weight = class_weight
        self.learner = learner
        self.warm_start = warm_start
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_dev: Any = None, y_dev: Any = None
    ) -> "DistroTagger":
        """Learn the weights and the label vectors. A fit that fails changes nothing.

        Parameters
        ----------
        X : list of n_sentences sentences
        y : list of n_sentences sequences of hashable labels
        sample_weight : array-like of shape (n_sentences,), optional
        X_dev, y_dev : optional
            Keep the round that is most accurate on these, and stop when rounds no longer help.

        Returns
        -------
        self
        """
        with self._fitting(X_dev, y_dev):
            sentences, offsets, given = as_labelled(X, y)
            labels = self._label_set(distinct(given, "sentence", offsets))
            Y = labels.encode(given)
            _warn_of_padding(labels)
            if sample_weight is not None:
                sample_weight = sample_weights(sample_weight, len(sentences), "sentence")
            bio = _enforces_spans(self.bio, labels, Y, offsets)
            if self.order == 2:
                check_second_order(len(labels))

            featuriser = self._new_featuriser(sentences)
            corpus = chain_corpus(featuriser.fit_transform(sentences), offsets, self.order)
            if featuriser.kind != "words":
                warn_of_scale(corpus.features, self.C or tagger_C(False), len(labels))
            judge = None if X_dev is None else _judge(featuriser, labels, bio, X_dev, y_dev)
            model = partial(DistroChainCRF, len(labels), order=self.order)
            learned = self._learn(model, labels, corpus, Y, sample_weight, judge)
            self._adopt(TrainedTagger(**learned, featuriser=featuriser, bio=bio))
        return self

    def predict(self, X: Any, *, allowed: Any = None, forbidden: Any = None) -> list[list[Any]]:
        """Return the best labels of each sentence.

        Parameters
        ----------
        X : list of sentences, of the kind that the tagger was trained on
        allowed : list, optional
            For each sentence None, or for each of its tokens None, a label, or a list or set of
            the labels to choose from. None allows any.
        forbidden : list of (from, to) pairs of labels, optional
            Transitions never to decode.

        Returns
        -------
        y : list of list of labels

        Raises
        ------
        ValueError
            Naming the sentence, if no labelling of it satisfies the constraints.
        """
        return list(self.trained_.predict(X, allowed, forbidden))

    def predict_k_best(
        self, X: Any, k: int, *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[tuple[list[Any], float]]]:
        """Return the ``k`` best labellings of each sentence, or all if there are fewer.

        The other arguments are those of `predict`.

        Returns
        -------
        list of list of (labels, score)
            For each sentence, best first.
        """
        return list(self.trained_.k_best(X, k, allowed, forbidden))

    def predict_max_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        """Return, for each token and label, the best score of a labelling that has it there.

        These are scores, not probabilities. The gap between a token's two highest says how sure
        the tagger is of it. The arguments are those of `predict`.

        Returns
        -------
        list of ndarray of shape (n_tokens, m)
            Columns are in the order of ``classes_``. A label that is ruled out has -inf.
        """
        return list(self.trained_.max_marginals(X, allowed, forbidden))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of tokens tagged right. A label unknown to the model counts as wrong."""
        encode = self.trained_.labels.encode
        sentences, offsets, given = as_labelled(X, y)
        distinct(given, "sentence", offsets)
        weights = sample_weights(sample_weight, len(sentences), "sentence").repeat(np.diff(offsets))
        found = list(chain.from_iterable(self.trained_.predict(sentences)))
        return float(np.average(encode(found) == encode(given), weights=weights))

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set of a tagger of words."""
        return bool(self.trained_.is_known(word))

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels, without the triples' share."""
        return dict(self.trained_.transition_scores())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    def _check_settings(self) -> None:
        super()._check_settings()
        require(check_count(self.order, "order") <= 2, "order", self.order, "1 or 2")
        require(is_flag(self.bio) or is_word(self.bio, "auto"), "bio", self.bio, "a bool or 'auto'")

    def _new_featuriser(self, sentences: list[Any]) -> Featuriser:
        if self._previous():  # A copy, so that a failed fit leaves the vocabulary as it was.
            return Featuriser(self.trained_.featuriser.kind, self.trained_.featuriser.names)
        kind = kind_of(sentences)
        if kind is None:
            i = next(i for i, sentence in enumerate(sentences) if len(sentence))
            raise ValueError(
                f"sentence {i}, token 0: expected a word, a dict or list of features, "
                f"or a row of numbers, got {sentences[i][0]!r:.60}"
            )
        return Featuriser(kind)

    def _choose_C(self, start: Start) -> float:
        return float(self.C or tagger_C(start.attributes is not None))

    def _adopt(self, trained: TrainedTagger) -> None:
        super()._adopt(trained)
        self.__dict__.pop("n_features_in_", None)
        if trained.featuriser.kind == "matrices":
            self.n_features_in_ = trained.n_features


def _judge(featuriser: Featuriser, labels: Labels, bio: bool, X: Any, y: Any) -> Judge:
    """Check a dev set, and return what gives the accuracy of some weights on it."""
    with in_dev_set():
        sentences, offsets, given = as_labelled(X, y)
        distinct(given, "sentence", offsets)
        corpus, Y = chain_corpus(featuriser.transform(sentences), offsets, 0), labels.encode(given)
    spans = labels.names if bio else None
    return lambda weights: float(
        np.mean(ChainDecoder(weights, spans).decode(corpus).labellings == Y)
    )


def _enforces_spans(bio: Any, labels: Labels, Y: Array, offsets: Array) -> bool:
    """Settle the ``bio`` setting, given the stacked training labels."""
    automatic = isinstance(bio, str)
    if not bio or (automatic and not is_bio(labels.names)):
        return False
    first, pairs, last = bio_constraints(labels.names)
    if not automatic:
        return True
    edges = np.unique(offsets)
    follows = pairs[Y[:-1], Y[1:]]
    follows[edges[1:-1] - 1] = True
    return bool(follows.all() and first[Y[edges[:-1]]].all() and last[Y[edges[1:] - 1]].all())


def _warn_of_padding(labels: Labels) -> None:
    for label in _PADDING:
        if label in labels:
            warnings.warn(
                f"the label {label} is learned like any other. If it is padding, as in other "
                "tools, leave those tokens out: sentences need not have one length",
                stacklevel=3,
            )
