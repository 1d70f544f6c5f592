"""A model apart from ``w``: its arguments, the sizes and losses that follow, and its data."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..checks import SampleError, as_list, check_count
from ..core.corpus import Corpus, owner
from ..core.label_sets import LabelSets
from ..core.structure import Block, Layout
from ..core.types import Array
from ..core.weights import is_identity
from ..labels.names import MAX_STATES
from ..labels.vectors import check_vectors, initial_vectors, warn_of_equal_vectors
from ..training.vectors import likeness
from .inputs import (
    NodeLosses,
    check_aligned,
    check_labels,
    check_shapes,
    count_states,
    stack_labels,
    stack_parts,
)

_DRAWS_A = {"rank", "label_vectors", "random_state", "n_states", "n_labels", "l_n_states"}
_DRAWS_A |= {"n_states_per_label", "n_hidden_states"}
_DERIVED = {"_one_hot", "_layout", "_size", "_losses", "_made_shortcut", "_method", "_overridden"}
_DERIVED |= {"_state_labels", "edges_"}


class Definition(BaseEstimator):
    """The half of `DistroModel` that turns arguments into sizes, and data into a corpus.

    Arguments stay as given, which ``clone`` demands. So all that follows from them is derived
    lazily, and forgotten when any is assigned.
    """

    n_states: int | None
    inference_method: Any = None
    label_loss: Any = None
    # The nearest of a model's classes that is ours. Its fast paths stand for that class's methods.
    _built_in: ClassVar[type]
    # How many labels the first kinds of part see, as far as that is known without data.
    _orders: tuple[int, ...] = (1,)
    # The blocks that the data showed, for structures that do not declare theirs.
    _seen_blocks: tuple[Block, ...] | None = None
    # ``class_weight`` as given, and the array that was handed out for it, which may be written to.
    _given_weights: Any = None
    _lent_weights: Array | None = None
    # The ``A`` that came from data. Weights may depend on it, so it is never made again.
    _started: Array | None = None
    # A ``size_joint_feature`` that a subclass has assigned.
    _assigned_size: int | None = None

    def __init_subclass__(cls, built_in: bool = False, **others: Any) -> None:
        super().__init_subclass__(**others)
        if built_in:
            cls._built_in = cls

    def _keep_arguments(self, n_features: Any, rank: Any, vectors: Any, random_state: Any) -> None:
        """End ``__init__`` with the arguments that every model has."""
        self.n_features: int | None = n_features
        self.rank = rank
        self.label_vectors = vectors
        self.random_state = random_state
        self.inference_calls = 0
        if self._n_vectors is not None and n_features is not None:
            self._check_arguments()
        self._set_size_joint_feature()

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the parts of one sample, kind by kind.

        Returns
        -------
        kinds : list of (nodes, features)
            ``nodes``, integers of shape (n_parts, order), says whose labels each part sees.
            ``features`` is dense or sparse of shape (n_parts, F), or None. The first kind must
            be the nodes themselves, ``(np.arange(n_nodes), node_features)``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define parts(x)")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments, with those that a subclass passes on by ``*`` or ``**``."""
        names: set[str] = set()
        for cls in (cls for cls in type(self).__mro__ if "__init__" in vars(cls)):
            _, *parameters = inspect.signature(vars(cls)["__init__"]).parameters.values()
            named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            names.update(named)
            if len(named) == len(parameters):
                break
        stored = {name: "_weights" if name == "class_weight" else name for name in sorted(names)}
        return {name: getattr(self, key) for name, key in stored.items() if hasattr(self, key)}

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "A":
            raise ValueError("A is read-only: use set_params(label_vectors=...) to replace it")
        if name != "inference_calls":
            for derived in _DERIVED:
                self.__dict__.pop(derived, None)
            old = self.__dict__.get(name)
            numbers = isinstance(value, Integral) and isinstance(old, Integral)
            if name in _DRAWS_A and not (value is old or (numbers and value == old)):
                self.__dict__.pop("A", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # Workers get the model with every task, and the tables of losses can dwarf it.
        return {name: value for name, value in self.__dict__.items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if state.get("A") is not None:
            state["A"].flags.writeable = False

    # Sizes.

    @cached_property
    def A(self) -> Any:
        """The label vectors, of shape (d, m); None until the number of labels is known."""
        declared = self._n_vectors
        if declared is None and self.label_vectors is None:
            return None
        if declared is None:
            m = check_vectors(self.label_vectors, None).shape[1]
        else:
            m = check_count(declared, "the number of labels")
        if m > MAX_STATES:
            raise ValueError(f"at most {MAX_STATES:,} labels are supported, got {m:,}")
        A = initial_vectors(declared, self.rank, self.label_vectors, self.random_state)
        A.flags.writeable = False  # what is derived from it would go stale
        return A

    @property
    def size_joint_feature(self) -> Any:
        """The length of ``w``; None until the sizes are known."""
        return self._assigned_size or self._size

    @size_joint_feature.setter
    def size_joint_feature(self, size: int | None) -> None:
        self._assigned_size = size

    def _set_size_joint_feature(self) -> None:
        """pystruct's hook, for a subclass to set its own size whenever ours is set."""
        if "_set_size_joint_feature" in self._overridden:
            self._assigned_size = None  # the subclass may go on from ours

    @cached_property
    def _size(self) -> int | None:
        return None if self.A is None or not self._layout else int(self._layout.size(len(self.A)))

    @cached_property
    def _one_hot(self) -> bool:
        return is_identity(self.A)

    @cached_property
    def _layout(self) -> Any:
        if self.n_features is not None:
            check_count(self.n_features, "n_features")
        others = self._blocks()
        if others is None or self.n_features is None:
            return None
        return Layout({"emission": Block(1, self.n_features), **others})

    def _require_sizes(self) -> int:
        """Return the number of labels, or refuse to work without the sizes."""
        if self._size is None:
            raise NotFittedError(
                f"this {type(self).__name__} does not know its sizes yet: fit a learner with it, "
                "or call initialize(X, Y)"
            )
        return int(self.A.shape[1])

    # Losses.

    @property
    def class_weight(self) -> Any:
        """Once the labels are known, an array with the weight of each, which may be written to."""
        if (n := self._n_weights) is None:
            return self._weights
        if self._lent_weights is None or len(self._lent_weights) != n:
            self._lent_weights = NodeLosses(n, self._given_weights, None).class_weight
            self._as_lent = self._priced = self._lent_weights.tobytes()
        return self._lent_weights

    @class_weight.setter
    def class_weight(self, weights: Any) -> None:
        self._given_weights, self._lent_weights = weights, None

    def _set_class_weight(self) -> None:
        """pystruct's hook to check ``class_weight``, which subclasses call."""
        _ = self.class_weight

    @property
    def _weights(self) -> Any:
        """``class_weight`` as it was given, unless it has been written to since."""
        lent = self._lent_weights
        return self._given_weights if lent is None or lent.tobytes() == self._as_lent else lent

    def _notice_writes(self) -> None:
        """Forget what was derived from ``class_weight``, if that has been written to."""
        if self._lent_weights is not None and self._lent_weights.tobytes() != self._priced:
            self._priced = self._lent_weights.tobytes()  # as any assignment does

    @property
    def _loss(self) -> NodeLosses:
        self._notice_writes()
        return self._losses

    @cached_property
    def _losses(self) -> NodeLosses:
        if self.A is None:
            self._require_sizes()
        return self._new_losses()

    # Data.

    def _read_training_set(self, X: Any, Y: Any) -> tuple[Corpus, Array]:
        """Check and stack samples and labels. Only here does a model learn anything from data."""
        corpus = self._read_samples(X)
        if not corpus.offsets[-1]:
            raise ValueError("there are no samples to learn from, or all of them are empty")
        with self._all_or_nothing():
            self._take_sizes(corpus)
            labels = self._take_labels(corpus, Y)
        self._start_vectors(corpus, labels)
        self._set_size_joint_feature()
        warn_of_equal_vectors(self.A)
        return corpus, labels

    def _start_vectors(self, corpus: Corpus, labels: Array) -> None:
        """Replace the random vectors of a ``rank`` by those of the labels' likeness, once."""
        d, m = self.A.shape
        is_drawn = self.rank is not None and self.label_vectors is None
        if not is_drawn or d == 1 or self._started is self.A:
            return
        members = likeness.memberships(corpus, labels, m)
        K = likeness.of_examples(corpus, members)
        seed = int(abs(self.A[0, 0]) * (2**31 - 1))
        are_sets = isinstance(corpus, LabelSets)
        A = likeness.spread(K, d, members.getnnz(axis=1), seed, are_sets)
        A.flags.writeable = False
        self._started = self.__dict__["A"] = A

    def _read_labels(self, corpus: Corpus, Y: Any, m: int | None) -> Array:
        """Check and stack a corpus's labels, which lie below ``m`` if that is given."""
        Y = Y if corpus.shapes is None else as_list(Y, "Y")
        labels, offsets = self._stack_labels(Y, m)
        check_aligned(corpus.offsets, offsets)
        if corpus.shapes is not None:
            check_shapes(corpus.shapes, Y)
        if corpus.allowed and not (held := corpus.allowed.holds(labels)).all():
            node = int(held.argmin())
            i = owner(offsets, node)
            choices = np.flatnonzero(corpus.allowed.sets[corpus.allowed.which[node]])
            rule = f"which takes {choices[0]}..{choices[-1]}"
            raise SampleError(i, f" has label {labels[node]} at node {node - offsets[i]}, {rule}")
        return labels

    def _paired(self, Y: Any, Y_hat: Any) -> tuple[Array, Array, Array]:
        """Return the true labels, the guessed ones and the samples' offsets."""
        true, offsets = self._stack_labels(Y, None)
        guessed, guessed_offsets = self._stack_labels(Y_hat, None)
        check_aligned(guessed_offsets, offsets)
        return true, guessed, offsets

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Check the sizes that are taken from data, and leave no trace of data that is refused."""
        before = dict(self.__dict__)
        try:
            yield
            self._check_arguments()
        except ValueError:
            self.__dict__ = before
            raise

    # Subclasses.

    @cached_property
    def _overridden(self) -> frozenset[str]:
        """The names of our methods that a subclass, or an assignment, has replaced."""
        actual, ours = type(self), self._built_in
        names = {name for cls in actual.__mro__ if cls not in ours.__mro__ for name in vars(cls)}
        names = {name for name in names if getattr(actual, name) is not getattr(ours, name, None)}
        names = {name for name in (*names, *vars(self)) if callable(getattr(ours, name, None))}
        resized = self._assigned_size is not None and self._assigned_size != self._size
        return frozenset(names | {"size_joint_feature"} if resized else names)

    def _refuse(self, names: Iterable[str], user: str, cure: str = "") -> None:
        """Raise if any of these methods is overridden, since ``user`` would pass it by."""
        if found := sorted(self._overridden.intersection(names)):
            overrides = f"{type(self).__name__} overrides {', '.join(found)}"
            raise ValueError(f"{overrides}, which {user} would not use{cure}")

    # What a built-in structure overrides.

    @property
    def _n_vectors(self) -> int | None:
        """The number of columns of ``A``, if declared."""
        return self.n_states

    @property
    def _n_weights(self) -> int | None:
        """The length of ``class_weight``, if known."""
        return None if self.A is None else int(self.A.shape[1])

    def _blocks(self) -> dict[str, Block] | None:
        """Name the block of each kind of part; None while a size is unknown.

        That of the nodes, ``"emission"``, is a plain one unless it is named.
        """
        if self._seen_blocks is None:
            return None
        return {f"kind {k}": block for k, block in enumerate(self._seen_blocks) if k}

    def _new_losses(self) -> NodeLosses:
        return NodeLosses(self.A.shape[1], self._weights, self.label_loss)

    def _check_arguments(self) -> None:
        """Raise for bad arguments, as far as the sizes known so far can show."""
        _ = self._layout, self.A is None or self._loss

    def _read_samples(self, X: Any) -> Corpus:
        """Check and stack samples. A built-in structure may do so faster than ``parts`` allows."""
        samples = as_list(X, "X")
        parts = []
        for i, x in enumerate(samples):
            try:
                parts.append(self.parts(x))
            except ValueError as error:
                raise SampleError(i, f": {error}") from error
        return stack_parts(samples, parts, list((self._layout or {}).values()), self._orders)

    def _stack_labels(self, Y: Any, m: int | None) -> tuple[Array, Array]:
        labels, offsets = stack_labels(Y)
        return check_labels(labels, offsets, m), offsets

    def _take_sizes(self, corpus: Corpus) -> None:
        width = corpus.features.shape[1]
        if not width:
            raise ValueError("the samples have no features")
        if self.n_features not in (None, width):
            raise SampleError(0, f": expected {self.n_features} features, got {width}")
        self.n_features = width
        self._seen_blocks = tuple(
            Block(nodes.shape[1], None if features is None else features.shape[1])
            for nodes, features, _ in corpus.kinds
        )

    def _take_labels(self, corpus: Corpus, Y: Any) -> Array:
        """Read a training set's labels, and count them if their number was not declared."""
        declared = None if self.A is None else self.A.shape[1]
        labels = self._read_labels(corpus, Y, declared)
        if (declared or 1) == 1 and labels.min() == labels.max():
            raise ValueError(f"every sample has label {labels[0]}: one class is too few to learn")
        if declared is None:
            self.n_states = count_states(labels, corpus.offsets)
        else:
            self.__dict__["n_states"] = declared  # A stands if its own columns gave the number
        return labels
