"""The settings of a fit, checked in one place."""

import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Literal

from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from ..checks import check_count, check_number, is_flag, is_sequence, is_word, require
from ..features.pretrained.dense import DenseFeatures
from ..features.pretrained.encoder import Encoder
from ..features.raw.tokens import Splitter
from ..features.templates.setting import check_features
from ..inference.threads import check_jobs
from .solvers.base import Backend, Seed
from .vectors.starts import STARTS

#: The losses that each task can be trained with.
LOSS_NAMES = {"tagger": ("hinge", "log"), "classifier": ("squared_hinge", "hinge", "log")}

Path = str | os.PathLike[str]
LabelName = str | tuple[Hashable, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """How to train. Making one raises a ``ValueError`` for what is wrong whatever the data.

    Attributes
    ----------
    task : {"tagger", "classifier"}
    backend : Backend, optional
        What makes the solver, in place of our own for the loss.

    The others are the arguments of `DistroTagger` and `DistroClassifier`.
    """

    task: Literal["tagger", "classifier"]
    rank: int | None = None
    C: float | None = None
    loss: str = "auto"
    l1: float = 0.0
    scale: bool | str = "auto"
    calibrate: bool = True
    label_vectors: Path | ArrayLike | Mapping[Hashable, ArrayLike] = "auto"
    sep: str = "auto"
    n_rounds: int | str = "auto"
    nuclear_penalty: float = 0.0
    labels: Collection[Hashable] | None = None
    label_names: Mapping[Hashable, LabelName] | Sequence[LabelName] | None = None
    label_parents: Mapping[Hashable, Hashable] | None = None
    class_weight: Mapping[Hashable, float] | str | None = None
    fit_intercept: bool = True
    features: Path | Sequence[str | Mapping[str, object] | Callable[..., object]] = "auto"
    vectors: Path | Mapping[str, ArrayLike] | None = None
    encoder: Path | Encoder | None = None
    tokenizer: Splitter | None = None
    order: int = 1
    bio: bool | str = "auto"
    backend: Backend | None = None
    n_jobs: int | None = None
    verbose: int = 0
    random_state: Seed = 0

    def __post_init__(self) -> None:
        self._check_labels()
        self._check_objective()
        require(is_flag(self.fit_intercept), "fit_intercept", self.fit_intercept, "True or False")
        require(is_flag(self.calibrate), "calibrate", self.calibrate, "True or False")
        is_scale = is_flag(self.scale) or is_word(self.scale, "auto")
        require(is_scale, "scale", self.scale, "a bool or 'auto'")
        require(check_count(self.order, "order") <= 2, "order", self.order, "1 or 2")
        require(is_flag(self.bio) or is_word(self.bio, "auto"), "bio", self.bio, "a bool or 'auto'")
        check_features(self.features)
        splitter = self.tokenizer
        require(splitter is None or callable(splitter), "tokenizer", splitter, "a function")
        DenseFeatures.of(self.vectors, self.encoder)
        check_jobs(self.n_jobs)
        require(isinstance(self.verbose, Integral), "verbose", self.verbose, "an integer")
        check_random_state(self.random_state)
        if is_flag(self.scale):  # NumPy's too
            object.__setattr__(self, "scale", bool(self.scale))

    def seeded(self) -> "Options":
        """Return these options with an integer for their ``random_state``."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return replace(self, random_state=int(seed))

    @property
    def seed(self) -> int:
        """The seed of `seeded` options."""
        assert isinstance(self.random_state, int)
        return self.random_state

    @property
    def limits_rank(self) -> bool:
        """Whether the user asks for few dimensions, by a ``rank`` or by a penalty."""
        return self.rank is not None or bool(self.nuclear_penalty)

    def _check_labels(self) -> None:
        if self.rank is not None:
            check_count(self.rank, "rank")
        if not is_word(self.n_rounds, "auto"):
            check_count(self.n_rounds, "n_rounds, unless 'auto',", 0)
        vectors, names = self.label_vectors, ("auto", *STARTS)
        is_file = isinstance(vectors, os.PathLike) or (
            isinstance(vectors, str) and os.path.exists(vectors)
        )
        if not (is_word(vectors, *names) or is_file or isinstance(vectors, Mapping)):
            wanted = f"{', '.join(map(repr, names))}, an array, a mapping or a file that exists"
            require(is_sequence(vectors), "label_vectors", vectors, wanted)
        require(isinstance(self.sep, str) and self.sep, "sep", self.sep, "a non-empty string")
        if self.labels is not None:
            listed = is_sequence(self.labels) or isinstance(self.labels, set | frozenset)
            require(listed, "labels", self.labels, "a list")
        is_tree = self.label_parents is None or isinstance(self.label_parents, Mapping)
        require(is_tree, "label_parents", self.label_parents, "a dict from a label to its parent")
        if (given := self.label_names) is not None:
            listed = isinstance(given, Mapping) or is_sequence(given)
            require(
                listed and isinstance(given, Sized), "label_names", given, "a mapping or a list"
            )
            for entry in given.values() if isinstance(given, Mapping) else given:
                require(isinstance(entry, str | tuple), "each of label_names", entry, "a string")

    def _check_objective(self) -> None:
        if self.C is not None:
            check_number(self.C, "C")
        check_number(self.nuclear_penalty, "nuclear_penalty", zero=True)
        weights, losses = self.class_weight, LOSS_NAMES[self.task]
        if weights is not None and not isinstance(weights, Mapping):
            require(is_word(weights, "balanced"), "class_weight", weights, "a dict or 'balanced'")
        require(is_word(self.loss, "auto", *losses), "loss", self.loss, f"one of {losses}")
        if check_number(self.l1, "l1", zero=True) and (self.loss == "hinge" or self.backend):
            raise ValueError("l1 needs a loss other than the hinge, such as 'log', and no learner")
