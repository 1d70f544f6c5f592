"""Looking inside a fitted estimator."""

import os
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from ..core.files import atomic_write
from ..core.labels import is_sequence, plain
from ..models.validation import check_count
from .trained import Trained


class Inspection:
    """The methods that both estimators offer on their labels and weights."""

    _trained: Trained

    def __sklearn_is_fitted__(self) -> bool:
        return "_trained" in self.__dict__

    def _fitted(self) -> Trained:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit(X, y)")
        return self._trained

    def nearest_labels(self, label: Hashable, k: int = 5) -> list[tuple[Any, float]]:
        """List the ``k`` other labels whose vectors are closest to a label's.

        Returns
        -------
        list of (label, cosine)
            Closest first. Between one-hot vectors every cosine is 0.
        """
        trained = self._fitted()
        own = trained.labels.number(label)
        cosines = np.clip(trained.A[:, own] @ trained.A, -1, 1)
        ranking = np.argsort(-cosines, kind="stable")
        nearest = ranking[ranking != own][: check_count(k, "k")]
        return [(trained.labels.names[j], float(cosines[j])) for j in nearest]

    def top_features(
        self, label: Hashable, k: int = 10, feature_names: Any = None
    ) -> list[tuple[Any, float]]:
        """List the ``k`` features that most favour a label over the others.

        Parameters
        ----------
        label : hashable
        k : int, default=10
        feature_names : sequence of length F, optional
            By default the model's own names, or else ``x0``, ``x1`` and so on.

        Returns
        -------
        list of (name, weight)
            Heaviest first. A weight is the label's less the mean over all labels, since what
            every label gets from a feature decides nothing.
        """
        trained = self._fitted()
        direction = trained.A[:, trained.labels.number(label)] - trained.A.mean(axis=1)
        weights = trained.emission @ direction.astype(np.float32)
        names = trained.featuriser.names if trained.featuriser else trained.columns
        if feature_names is not None:
            names = list(feature_names) if is_sequence(feature_names) else []
            if len(names) != len(weights):
                raise ValueError(f"feature_names must list {len(weights)} names, got {len(names)}")
        k = min(check_count(k, "k"), len(weights))
        best = np.flatnonzero(weights >= np.partition(weights, -k)[-k])
        best = best[np.argsort(-weights[best], kind="stable")[:k]]
        return [(plain(names[j]) if names else f"x{j}", float(weights[j])) for j in best]

    def save_label_vectors(self, path: str | os.PathLike[str]) -> None:
        """Write the label vectors in word2vec's text format, as UTF-8, in ``classes_`` order.

        The format has no quoting, so white space in a name becomes ``_``. Names that would then
        clash get ``#2``, ``#3`` and so on.
        """
        trained = self._fitted()
        with atomic_write(path) as file:
            file.write(f"{len(trained.labels)} {len(trained.A)}\n".encode())
            for name, vector in zip(_single_words(trained.labels.names), trained.A.T, strict=True):
                file.write(f"{name} {' '.join(f'{x:.9g}' for x in vector.tolist())}\n".encode())


def _single_words(labels: Iterable[Hashable]) -> list[str]:
    given = list(labels)
    words = [
        "".join(c if c.isprintable() or _is_joiner(c) else "_" for c in str(label)) or "_"
        for label in given
    ]
    words = [word.replace(" ", "_") for word in words]
    # A label that needed no change keeps its name, wherever it stands.
    taken = {word for word, label in zip(words, given, strict=True) if word == label}
    for i, (word, label) in enumerate(zip(words, given, strict=True)):
        if word != label:
            n = 1
            while words[i] in taken:
                n += 1
                words[i] = f"{word}#{n}"
            taken.add(words[i])
    return words


def _is_joiner(character: str) -> bool:
    """Python calls these unprintable, but Persian and Indic words are spelt with them."""
    return character in "\u200c\u200d"
