"""Users' labels, of any hashable type, as the integers that the models take."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count, pairwise, repeat
from typing import Any

import numpy as np

from ..checks import SampleError, check_weights, is_flag, is_sequence
from ..core.corpus import owner
from ..core.types import Array

#: The most labels of a model with dense weights, which has tables of pairs of labels.
MAX_STATES = 10_000
#: The most labels of a classifier with sparse weights.
MAX_LABELS = 1_000_000

_NATIVE_DTYPES = {bool: np.bool_, int: np.int64, float: np.float64}


class Labels:
    """The distinct labels of a model, in the order of their numbers.

    Attributes
    ----------
    values : list of m hashable
        The labels as they stand in ``y``.
    label_names : list of m hashable
        Each label's entry in the setting ``label_names``, or else the label itself.
        Attributes and span tags are read from these.
    parents : dict
        What ``label_parents`` gives as the parents of labels and of their ancestors.
    """

    def __init__(
        self,
        values: Iterable[Hashable],
        label_names: Iterable[Hashable] | None = None,
        parents: Mapping[Hashable, Hashable] | None = None,
    ) -> None:
        self.values = list(values)
        self.parents = dict(parents or {})
        self.label_names = self.values if label_names is None else list(label_names)
        self.numbers = dict(zip(self.values, count()))
        self.objects = np.fromiter(self.values, dtype=object, count=len(self.values))

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of(cls, seen: Sequence[Hashable], declared: Iterable[Hashable]) -> "Labels":
        """Sort the distinct labels of a training set together with some that it may lack."""
        values = list(dict.fromkeys([*seen, *declared]))
        with suppress(TypeError):
            ranked: list[Any] = sorted(values)  # type: ignore[type-var]
            if all(a < b for a, b in pairwise(ranked)):  # not so for sets, where < means subset
                return cls(ranked)
        return cls(sorted(values, key=lambda label: (type(label).__name__, stable_repr(label))))

    def with_label_names(self, label_names: Any, old: "Labels | None", declared: Any) -> "Labels":
        """Return these labels with some ``label_names``, or else those of the ``old`` labels.

        ``declared`` is the estimator's ``labels``, with which a list of names goes in step.
        """
        names = dict(zip(old.values, old.label_names, strict=True)) if old else {}
        if label_names is not None:
            names |= self._by_label(label_names, declared)
        return Labels(self.values, [plain(names.get(label, label)) for label in self.values])

    def _by_label(self, label_names: Any, declared: Any) -> dict[Hashable, Hashable]:
        if isinstance(label_names, Mapping):
            if label_names and not any(label in label_names for label in self.values):
                raise ValueError(
                    f"label_names has the key {next(iter(label_names))!r}, but the labels are such "
                    f"as {self.values[0]!r}. A list of names, in the order of classes_, fits any"
                )
            return dict(label_names)
        names = list(label_names)
        if is_sequence(declared) and len(declared := list(declared)) == len(names):
            return dict(zip(declared, names, strict=True))
        in_order: list[Any] = self.values
        if all(map(_is_index, in_order)):
            in_order = sorted(in_order, key=int)
            if int(in_order[-1]) < len(names):  # a fold or a batch may lack some of the numbers
                return {label: names[int(label)] for label in in_order}
        if len(names) != len(self):
            raise ValueError(f"label_names lists {len(names)} names for {len(self)} labels")
        return dict(zip(in_order, names, strict=True))

    def array(self) -> Array:
        """Return the labels as numbers if they are all of one such type, else as objects."""
        kind, *others = set(map(type, self.values))
        if not others and kind in _NATIVE_DTYPES:
            try:
                return np.array(self.values, dtype=_NATIVE_DTYPES[kind])
            except OverflowError:
                pass
        return self.objects.copy()

    def encode(self, labels: Sequence[Hashable]) -> Array:
        """Number some labels. One that is unknown gets m, which no model ever predicts."""
        return np.fromiter(map(self.numbers.get, labels, repeat(len(self))), np.int64, len(labels))

    def __contains__(self, label: Any) -> bool:
        try:
            return label in self.numbers
        except TypeError:
            return False

    def number(self, label: Any, where: str = "") -> int:
        """Return the number of a label that must be known."""
        # True equals 1, so a row of a mask would otherwise pass for a list of labels.
        if label not in self or (is_flag(label) and not is_flag(self.values[self.numbers[label]])):
            raise ValueError(f"{where}{label!r:.80} is not one of the model's {len(self)} labels")
        return self.numbers[label]

    def weights(self, class_weight: Any, totals: Array) -> Array | None:
        """Turn ``class_weight`` into an array, given each label's weighted count."""
        if class_weight is None:
            return None
        if not isinstance(class_weight, Mapping):
            seen = totals > 0
            return np.where(seen, totals.sum() / seen.sum() / np.where(seen, totals, 1), 1.0)
        # A fold may lack a label, so a stray key is a mistake only if some label goes without.
        strays = [label for label in class_weight if label not in self]
        if strays and len(class_weight) - len(strays) < len(self):
            self.number(strays[0], "in class_weight, ")
        given = [class_weight.get(label, 1.0) for label in self.values]
        return check_weights(given, len(self), "class_weight", "label")


def _is_index(label: Hashable) -> bool:
    """Tell whether a label is a whole number from 0 up, or a file's spelling of one."""
    return label.isdecimal() if isinstance(label, str) else type(label) is int and label >= 0


def stable_repr(label: Any) -> str:
    """Do ``repr``, but list a set's members in an order that the hash seed does not change."""
    if isinstance(label, frozenset):
        return f"{{{', '.join(sorted(map(stable_repr, label)))}}}"
    if type(label) is tuple:
        return f"({', '.join(map(stable_repr, label))}{',' * (len(label) == 1)})"
    return repr(label)


def distinct(labels: Sequence[Any], unit: str, offsets: Array | None = None) -> list[Hashable]:
    """Return the distinct labels, with NumPy's scalars as Python's; refuse unusable ones."""
    try:
        values = list(dict.fromkeys(labels))
        if not any(map(_fault, values)):
            return [plain(label) for label in values]
    except TypeError:
        pass
    i, fault = next((i, fault) for i, fault in enumerate(map(_fault, labels)) if fault)
    place = i if offsets is None else owner(offsets, i)
    raise SampleError(place, f" has the label {labels[i]!r:.60}, which is {fault}", unit)


def plain(value: Any) -> Any:
    """Return a NumPy number or string as Python's own, and anything else as it is."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufUS":
        return value.item()
    return value


def _fault(label: Any) -> str | None:
    try:
        hash(label)
    except TypeError:
        return "not hashable"
    try:
        return None if label == label else "a missing value (NaN)"
    except TypeError:  # pandas.NA
        return "a missing value"
