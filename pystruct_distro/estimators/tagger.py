"""The sequence estimator."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import Any
from unicodedata import normalize

import numpy as np

from ..core.contraction import expand
from ..core.corpus import Corpus, chain_corpus
from ..core.labels import distinct
from ..core.types import Array
from ..features.featuriser import (
    Featuriser,
    as_labelled,
    as_sentences,
    chunks,
    kind_of,
    numbered_from,
)
from ..models.chain import DistroChainCRF
from ..models.chain_decoder import ChainDecoder
from ..models.constraints import Constraints
from ..models.validation import check_count
from .base import DistroEstimator, in_dev_set, is_flag, is_word, require, sample_weights
from .named_constraints import enforces_spans, number_allowed, number_forbidden
from .trained import Trained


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

    _kind = "tagger"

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
            Y, m = labels.encode(given), len(labels)
            weights = sample_weights(sample_weight, len(sentences), "sentence")
            counts = np.bincount(Y, minlength=m)
            totals = np.bincount(Y, weights.repeat(np.diff(offsets)), m)
            extras: dict[str, Any] = {} if sample_weight is None else {"sample_weight": weights}
            bio = enforces_spans(self.bio, labels, Y, offsets)
            if self.order == 2:  # The model knows its limit: ask before the slow steps.
                DistroChainCRF(m, 1, rank=1, order=2)

            featuriser = self._new_featuriser(sentences)
            corpus = chain_corpus(featuriser.fit_transform(sentences), offsets, self.order)
            arguments, n_rounds = self._plan(corpus.features, self.order, labels, totals)
            if X_dev is not None:
                with in_dev_set():
                    sentences, offsets, given = as_labelled(X_dev, y_dev)
                    distinct(given, "sentence", offsets)
                    dev = chain_corpus(featuriser.transform(sentences), offsets, self.order)
                    extras.update(X_dev=dev, Y_dev=dev.split(labels.encode(given)))
            model = DistroChainCRF(m, order=self.order, **arguments)
            Y_split = corpus.split(Y)
            trained = self._train(model, n_rounds, labels, counts, corpus, Y_split, **extras)
            trained.featuriser, trained.bio = featuriser, bio
            self._adopt(trained)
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
        names = self._fitted().labels.objects

        def best(decoder: ChainDecoder, corpus: Corpus) -> list[Any]:
            flat = names[decoder.decode(corpus).labellings].tolist()
            bounds = corpus.offsets.tolist()
            return [flat[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]

        return self._decode(X, allowed, forbidden, best)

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
        names, k = self._fitted().labels.objects, check_count(k, "k")

        def k_best(decoder: ChainDecoder, corpus: Corpus) -> list[Any]:
            found = (decoder.k_best(corpus, i, k) for i in range(len(corpus)))
            return [list(zip(names[Y].tolist(), s.tolist(), strict=True)) for Y, s in found]

        return self._decode(X, allowed, forbidden, k_best)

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

        def max_marginals(decoder: ChainDecoder, corpus: Corpus) -> list[Any]:
            return [decoder.max_marginals(corpus, i) for i in range(len(corpus))]

        return self._decode(X, allowed, forbidden, max_marginals)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of tokens tagged right. A label unknown to the model counts as wrong."""
        labels = self._fitted().labels
        sentences, offsets, given = as_labelled(X, y)
        distinct(given, "sentence", offsets)
        weights = sample_weights(sample_weight, len(sentences), "sentence").repeat(np.diff(offsets))
        found = self._decode(sentences, None, None, lambda d, chunk: [d.decode(chunk).labellings])
        return float(np.average(np.concatenate(found) == labels.encode(given), weights=weights))

    def is_known(self, word: str) -> bool:
        """Tell whether a word, in any case, stood in the training set of a tagger of words."""
        if self._featuriser().kind != "words":
            raise ValueError("only a tagger that was trained on lists of words knows words")
        require(isinstance(word, str), "word", word, "a string")
        return normalize("NFC", word).lower() in self._words

    def transition_scores(self) -> dict[tuple[Any, Any], float]:
        """Return the score of each ``(from, to)`` pair of labels, without the triples' share."""
        trained = self._fitted()
        table = expand(trained.transitions[0].astype(np.float64), trained.A, 2)
        pairs = product(trained.labels.names, trained.labels.names)
        return dict(zip(pairs, table.ravel().tolist(), strict=True))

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
            return Featuriser(self._featuriser().kind, self._featuriser().names)
        kind = kind_of(sentences)
        if kind is None:
            i = next(i for i, sentence in enumerate(sentences) if len(sentence))
            raise ValueError(
                f"sentence {i}, token 0: expected a word, a dict or list of features, "
                f"or a row of numbers, got {sentences[i][0]!r:.60}"
            )
        return Featuriser(kind)

    def _featuriser(self) -> Featuriser:
        featuriser = self._fitted().featuriser
        assert featuriser is not None
        return featuriser

    def _adopt(self, trained: Trained) -> None:
        super()._adopt(trained)
        for stale in ("_decoder", "_words", "n_features_in_"):
            self.__dict__.pop(stale, None)
        if self._featuriser().kind == "matrices":
            self.n_features_in_ = len(trained.emission)

    @cached_property
    def _words(self) -> set[str]:
        return {name[2:] for name in self._featuriser().names if name.startswith("w=")}

    @cached_property
    def _decoder(self) -> ChainDecoder:
        """The decoder, whose table of transitions already bans invalid spans."""
        trained = self._fitted()
        model = DistroChainCRF(label_vectors=trained.A, order=len(trained.transitions))
        decoder = model._decoder([trained.emission.T, *trained.transitions])
        assert isinstance(decoder, ChainDecoder)
        if not trained.bio:
            return decoder
        no_tokens = np.zeros(1, dtype=np.int64)
        spans = Constraints(no_tokens, decoder.m, None, None, trained.labels.names)
        return decoder.constrained(spans)

    def _decode(
        self, X: Any, allowed: Any, forbidden: Any, run: Callable[[ChainDecoder, Corpus], list[Any]]
    ) -> list[Any]:
        """Featurise one chunk at a time, and join what ``run`` makes of each."""
        labels, featuriser, decoder = self._fitted().labels, self._featuriser(), self._decoder
        sentences, offsets = as_sentences(X)
        allowed = number_allowed(allowed, labels, offsets)
        forbidden = number_forbidden(forbidden, labels)
        spans, results = decoder.constraints, []
        for start, stop in chunks(offsets):
            bounds = offsets[start : stop + 1] - offsets[start]
            with numbered_from(start):
                # Decoders read the tokens only, so the corpus need not list pairs or triples.
                corpus = chain_corpus(featuriser.transform(sentences[start:stop]), bounds, 0)
                chosen = decoder
                if spans or allowed is not None or forbidden is not None:
                    own = None if allowed is None else allowed[start:stop]
                    constraints = Constraints(bounds, len(labels), own, forbidden, None)
                    constraints.banned_ends = spans.banned_ends if spans else None
                    chosen = decoder.constrained(constraints)
                results += run(chosen, corpus)
        return results
