"""What the classifier and the tagger share: their settings, training, and the fitted state."""

import copy
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from pystruct.learners.ssvm import BaseSSVM
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from ..core.corpus import Corpus
from ..core.label_vectors import attribute_loss, is_identity, numerical_rank
from ..core.labels import Labels, distinct, is_sequence
from ..core.types import Array, Matrix
from ..learners.driver import DistroSSVM
from ..learners.dual_coordinate import DualCoordinateSSVM
from ..learners.problem import check_number
from ..models.base import DistroModel
from ..models.validation import check_count, check_weights
from .inspection import Inspection
from .memory import check_training_fits
from .model_file import Saved, write_model
from .trained import Trained
from .vectors import NAMED_STARTS, choose_start, default_C, resumed

# Rebuilt when needed, or as large as the training set.
_TRANSIENT = ("_decoder", "_duals", "_words")


class DistroEstimator(Inspection, BaseEstimator):
    """The base of `DistroClassifier` and `DistroTagger`."""

    _kind: ClassVar[str]

    rank: int | None
    C: Any
    label_vectors: Any
    sep: str
    n_rounds: int | str
    nuclear_penalty: float
    labels: Any
    class_weight: Any
    learner: Any
    warm_start: bool
    verbose: int
    random_state: Any

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to exactly ``path``, as an ``.npz`` file that `load` reads.

        The file holds no pickle. If writing fails, a previous file at ``path`` stays intact.

        Raises
        ------
        ValueError
            If ``info_`` is not JSON, or a label is not made of strings, bytes, numbers, None,
            tuples and frozensets.
        """
        trained = self._fitted()
        self._check_settings()
        write_model(path, Saved(self._kind, self.get_params(deep=False), trained, self.info_))

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in _TRANSIENT}

    def _check_settings(self) -> None:
        """Raise for what is wrong whatever the data."""
        if self.rank is not None:
            check_count(self.rank, "rank")
        if self.C is not None or self._kind != "tagger":
            check_number(self.C, "C")
        check_number(self.nuclear_penalty, "nuclear_penalty", zero=True)
        if not is_word(self.n_rounds, "auto"):
            check_count(self.n_rounds, "n_rounds, unless 'auto',", 0)
        vectors = self.label_vectors
        if not (is_word(vectors, *NAMED_STARTS) or isinstance(vectors, Mapping)):
            require(is_sequence(vectors), "label_vectors", vectors, _VECTOR_CHOICES)
        require(isinstance(self.sep, str) and self.sep, "sep", self.sep, "a non-empty string")
        if self.labels is not None:
            listed = is_sequence(self.labels) or isinstance(self.labels, set | frozenset)
            require(listed, "labels", self.labels, "a list")
        weights = self.class_weight
        if weights is not None and not isinstance(weights, Mapping):
            require(is_word(weights, "balanced"), "class_weight", weights, "a dict or 'balanced'")
        if self.learner is not None:
            wanted = "a pystruct learner, such as OneSlackSSVM(None)"
            require(isinstance(self.learner, BaseSSVM), "learner", self.learner, wanted)
        require(is_flag(self.warm_start), "warm_start", self.warm_start, "True or False")
        require(isinstance(self.verbose, Integral), "verbose", self.verbose, "an integer")
        check_random_state(self.random_state)

    @contextmanager
    def _fitting(self, X_dev: Any, y_dev: Any) -> Iterator[None]:
        """Check the settings, and put everything back as it was if the block fails."""
        self._check_settings()
        if (X_dev is None) != (y_dev is None):
            raise ValueError("a dev set needs both X_dev and y_dev")
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _previous(self) -> Trained | None:
        """Return the model that this fit resumes, if any."""
        return self.__dict__.get("_trained") if self.warm_start else None

    def _label_set(self, seen: Sequence[Hashable]) -> Labels:
        previous = self._previous()
        declared = [] if self.labels is None else distinct(list(self.labels), "in labels, entry")
        return Labels.of(seen, [*declared, *(previous.labels.names if previous else ())])

    def _plan(
        self, X: Matrix, order: int, labels: Labels, totals: Array
    ) -> tuple[dict[str, Any], int]:
        """Return the model's arguments and the number of rounds, if the job fits in memory."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        seed = int(seed)
        start, previous = choose_start(labels, self, seed), self._previous()
        if previous:
            start = resumed(start, labels, previous.labels, previous.A, self.rank, seed)
        check_training_fits(X, start.dimension(len(labels)), len(labels), order)
        arguments = {
            "rank": start.rank,
            "label_vectors": start.vectors,
            "label_loss": None if start.attributes is None else attribute_loss(start.attributes),
            "class_weight": labels.weights(self.class_weight, totals),
            "random_state": seed,
        }
        return arguments, start.n_rounds

    def _train(
        self,
        model: DistroModel,
        n_rounds: int,
        labels: Labels,
        counts: Array,
        corpus: Corpus,
        Y: Any,
        **fit_arguments: Any,
    ) -> Trained:
        seed = model.random_state
        learner = DualCoordinateSSVM(model, random_state=seed)
        if self.learner is not None:
            learner = copy.copy(self.learner)
        learner.model, learner.C = model, self.C or default_C(model.label_loss is not None)
        ssvm = DistroSSVM(
            learner, n_rounds, self.nuclear_penalty, verbose=self.verbose, random_state=seed
        )
        if self._previous():
            ssvm.model_, ssvm._duals = model, self.__dict__.get("_duals")
        ssvm.fit(corpus, Y, warm_start=self.warm_start, **fit_arguments)
        self._duals = ssvm._duals
        emission, *transitions = ssvm.model_._unpack(ssvm.w)
        return Trained(
            labels,
            counts,
            ssvm.A,
            np.ascontiguousarray(emission.T, dtype=np.float32),
            [np.ascontiguousarray(table, dtype=np.float32) for table in transitions],
            [float(value) for value in ssvm.objective_curve_],
            [float(value) for value in ssvm.dev_scores_],
            ssvm.interrupted_,
        )

    def _adopt(self, trained: Trained) -> None:
        """Become fitted, after training or loading."""
        trained.A.flags.writeable = False
        weights = [trained.emission, *trained.transitions, trained.bias]
        self._trained = trained
        self.classes_ = trained.labels.array()
        self.label_counts_ = trained.counts
        self.label_vectors_ = trained.A
        self.rank_ = len(trained.A) if is_identity(trained.A) else numerical_rank(trained.A)
        self.n_weights_ = sum(block.size for block in weights if block is not None)
        self.objective_curve_ = trained.objective_curve
        self.dev_scores_ = trained.dev_scores
        self.interrupted_ = trained.interrupted
        self.info_: dict[str, Any] = {}


_VECTOR_CHOICES = f"{', '.join(map(repr, NAMED_STARTS))}, an array or a mapping"


def require(condition: Any, name: str, value: Any, wanted: str) -> None:
    """Refuse a setting unless the condition holds."""
    if not condition:
        raise ValueError(f"{name} must be {wanted}, got {value!r:.80}")


def is_word(value: Any, *words: str) -> bool:
    """Compare a setting, which may be an array, with some strings."""
    return isinstance(value, str) and value in words


def is_flag(value: Any) -> bool:
    """Tell whether a setting is True or False."""
    return isinstance(value, bool | np.bool_)


def sample_weights(given: Any, n: int, unit: str) -> Array:
    """Return ``sample_weight`` as ``n`` weights that are not all zero; by default ones."""
    if given is None:
        return np.ones(n)
    weights = np.asarray(given) if hasattr(given, "__array__") else given
    weights = check_weights(weights, n, "sample_weight", unit)
    if not weights.any():
        raise ValueError(f"every {unit} has a weight of zero")
    return weights


@contextmanager
def in_dev_set() -> Iterator[None]:
    """Have errors say that they are about the dev set."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the dev set, {error}") from None
