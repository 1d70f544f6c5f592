"""The sequence estimator."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..core.types import Array
from ..evaluation.predictions import match_predictions
from ..features.raw.annotated import holds_spans, rereadable
from ..features.raw.tokens import Token
from ..trained.compact import compacted
from ..trained.model import Trained
from ..trained.tagger import TrainedTagger
from ..training.data.prepare import prepare
from ..training.fit import fit
from ..training.online import fit_batch
from .base import DistroEstimator, documented_by

_documented = documented_by(TrainedTagger)


class Labellings(list[list[Any]]):
    """A list with the labels of each sentence, which ``cross_val_predict`` can join with others."""

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        # NumPy would first try to make a rectangle of each list.
        if function is np.concatenate and set(map(type, args[0])) == {Labellings}:
            return np.fromiter(chain.from_iterable(args[0]), dtype=object)
        return function.__wrapped__(*args, **kwargs)


class DistroTagger(DistroEstimator[TrainedTagger]):
    """A linear tagger in which labels are vectors, so that similar ones share weights.

    ``X`` is a list of sentences, and ``y`` a list of label sequences. A sentence is a list of
    words, which get built-in features; or a list of sklearn-crfsuite's feature dicts or lists;
    or a dense or sparse matrix of shape (n_tokens, n_features). ``X`` may also be a list of raw
    texts, with a list of ``(start, end, label)`` spans for each in ``y``, which may nest.
    Labels that are mostly spelt like their words, as lemmas are, are learned as edits of those.

    Parameters
    ----------
    rank : int, optional
        The dimension d of the label vectors, from 1 to the number of labels, m.
    C : float, optional
        The weight of each sentence's loss against ``|w|^2 / 2``. By default it is chosen from
        the loss, the features and the label vectors; see ``C_``.
    loss : {"auto", "hinge", "log"}, default="auto"
        The hinge trains a structured SVM, and ``"log"`` a CRF. ``"auto"`` is the ``learner``'s own,
        or else the hinge.
    features : str, path or list, default="auto"
        The features of words: ``"default"``, the smaller ``"basic"``, a template file, or a list
        of templates, word lists and functions. ``"auto"`` is ``"default"`` for words, and adds some
        for each column of ``(word, column, ...)`` tuples. ``"named"`` reads those as CRFsuite's.
    vectors : mapping or path, optional
        Word vectors as dense features: a mapping, or a word2vec, GloVe or fastText text file.
    encoder : str or path, optional
        A Hugging Face model, frozen, as dense features. It needs the extra ``onnx`` or ``encoder``.
    tokenizer : callable, optional
        Splits a raw text into its words, their ``(start, end)`` pairs, or spaCy's ``Doc``. By
        default it is split as the training tokens were.
    order : {1, 2}, default=1
        2 also scores label triples, and takes at most 150 labels.
    bio : bool or "auto", default="auto"
        Decode only valid BIO, BIOES or BILOU sequences. ``"auto"`` does if the labels are span
        tags and every training sequence is valid.
    class_weight : dict or "balanced", optional
        Makes each token of a label count as if it were repeated so often.
    warm_start : bool, default=False
        Have ``fit`` go on from the current labels, label vectors and vocabulary.
    n_jobs : int, optional
        Threads, as in scikit-learn: None is one, and -1 is one for each core. They share a large
        batch, and the two fits that a dev set of span tags chooses between. Results are the same.
    l1, scale, calibrate, label_vectors, sep, n_rounds, nuclear_penalty, labels, label_names,
    learner, verbose, random_state
        As for `DistroClassifier`.

    Attributes
    ----------
    classes_, label_counts_, label_vectors_, initial_label_vectors_, rank_, n_weights_, C_
        As for `DistroClassifier`.
    plan_, objective_curve_, dev_scores_, interrupted_, info_
        Likewise.
    n_features_in_ : int
        Only if the sentences were matrices.
    """

    _task = "tagger"

    def __init__(
        self,
        rank: int | None = None,
        C: float | None = None,
        *,
        loss: str = "auto",
        l1: float = 0.0,
        scale: bool | str = "auto",
        calibrate: bool = True,
        features: Any = "auto",
        vectors: Any = None,
        encoder: Any = None,
        tokenizer: Any = None,
        order: int = 1,
        bio: bool | str = "auto",
        label_vectors: Any = "auto",
        sep: str = "auto",
        n_rounds: int | str = "auto",
        nuclear_penalty: float = 0.0,
        labels: Any = None,
        label_names: Any = None,
        class_weight: Any = None,
        learner: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.rank = rank
        self.C = C
        self.loss = loss
        self.l1 = l1
        self.scale = scale
        self.calibrate = calibrate
        self.features = features
        self.vectors = vectors
        self.encoder = encoder
        self.tokenizer = tokenizer
        self.order = order
        self.bio = bio
        self.label_vectors = label_vectors
        self.sep = sep
        self.n_rounds = n_rounds
        self.nuclear_penalty = nuclear_penalty
        self.labels = labels
        self.label_names = label_names
        self.class_weight = class_weight
        self.learner = learner
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_dev: Any = None, y_dev: Any = None
    ) -> "DistroTagger":
        """Learn the weights and the label vectors. A fit that fails changes nothing.

        Parameters
        ----------
        X : list of n_sentences sentences, or of texts
        y : list of n_sentences sequences of hashable labels, or of (start, end, label) spans
            ``None`` is a token with no label, and a ``set`` a token with one of those labels.
        sample_weight : array-like of shape (n_sentences,), optional
        X_dev, y_dev : optional
            Keep the round that is most accurate on these, and stop when rounds no longer help.
            Span tags are judged by span F1, which also trades precision against recall.

        Returns
        -------
        self
        """
        with self._fitting() as options:
            previous = self._previous(self.warm_start)
            data = prepare(X, y, options, sample_weight, previous)
            self._adopt(fit(data, options, data.dev_set(X_dev, y_dev), previous))
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> "DistroTagger":
        """Go on from the present model with one pass over a batch. One that fails changes nothing.

        New labels and features join as they come. The other arguments are those of `fit`.

        Parameters
        ----------
        classes : list, optional
            Labels to know besides those seen so far.

        Returns
        -------
        self
        """
        with self._fitting() as options:
            previous = self._previous(True)
            data = prepare(X, y, options, sample_weight, previous, batch=True, classes=classes)
            self._adopt(fit_batch(data, options, previous))
        return self

    def compact(self, X: Any = None) -> "DistroTagger":
        """Shrink the model: drop the features that do not matter, and keep a byte a weight.

        Parameters
        ----------
        X : list of sentences, optional
            Only for feature dicts and matrices, whose values may have any size: sentences that
            show those sizes, such as the training set. Without them no feature is dropped.

        Returns
        -------
        self
        """
        self._adopt(replace(compacted(self.trained_, X), info=self.info_))
        return self

    @_documented
    def predict(self, X: Any, *, allowed: Any = None, forbidden: Any = None) -> list[list[Any]]:
        return Labellings(self._predictor.predict(X, allowed=allowed, forbidden=forbidden))

    @_documented
    def predict_spans(
        self, X: Any, *, confidence: bool = False, min_confidence: float | None = None
    ) -> list[list[Any]]:
        tagger = self._predictor
        return tagger.predict_spans(X, confidence=confidence, min_confidence=min_confidence)

    @_documented
    def predict_token_spans(
        self, X: Any, *, confidence: bool = False, min_confidence: float | None = None
    ) -> list[list[Any]]:
        tagger = self._predictor
        return tagger.predict_token_spans(X, confidence=confidence, min_confidence=min_confidence)

    @_documented
    def predict_confidence(self, X: Any) -> Array:
        return self._predictor.predict_confidence(X)

    @_documented
    def predict_k_best(
        self, X: Any, k: int, *, allowed: Any = None, forbidden: Any = None
    ) -> list[list[tuple[list[Any], float]]]:
        return self._predictor.predict_k_best(X, k, allowed=allowed, forbidden=forbidden)

    @_documented
    def predict_max_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        return self._predictor.predict_max_marginals(X, allowed=allowed, forbidden=forbidden)

    @available_if(lambda self: self._has_probabilities())
    @_documented
    def predict_marginals(
        self, X: Any, *, allowed: Any = None, forbidden: Any = None
    ) -> list[Array]:
        return self._predictor.predict_marginals(X, allowed=allowed, forbidden=forbidden)

    @available_if(lambda self: self._has_probabilities())
    @_documented
    def sequence_probability(
        self,
        X: Any,
        y: Any = None,
        *,
        log: bool = False,
        allowed: Any = None,
        forbidden: Any = None,
    ) -> Array:
        return self._predictor.sequence_probability(
            X, y, log=log, allowed=allowed, forbidden=forbidden
        )

    @_documented
    def tokenize(self, text: Any) -> list[Token]:
        return self._predictor.tokenize(text)

    @_documented
    def sentences(self, text: Any) -> list[list[Token]]:
        return self._predictor.sentences(text)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of labelled tokens tagged right; for texts with spans, their F1.

        A label unknown to the model counts as wrong.
        """
        X, y = rereadable(X), rereadable(y)
        metric = "span F1" if holds_spans(X, y) else "accuracy"
        match = match_predictions(self, X, y, "sentences")
        return match.score(metric).weighted(sample_weight, "sentence").value

    @_documented
    def is_known(self, word: str) -> bool:
        return self.trained_.is_known(word)

    @_documented
    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        return self.trained_.transition_scores()

    @property
    def _predictor(self) -> TrainedTagger:
        """The trained model, under the two settings that may change after training."""
        return self.trained_.using(tokenizer=self.tokenizer, n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags

    def _settings_within(self, trained: TrainedTagger) -> dict[str, Any]:
        # The record of the templates stands for any file or list that they came from.
        return {"features": trained.featuriser.setting}

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        self.__dict__.pop("n_features_in_", None)
        if self.trained_.featuriser.kind == "matrices":
            self.n_features_in_ = trained.n_features
