"""The one reader of ``y``, in all the forms that users and other models give it.

None, NaN and -100 mean that a label is not known, unless they are among the ``declared`` labels.
"""

from collections.abc import Collection, Container, Hashable
from dataclasses import replace
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np

from ..checks import SampleError, is_flag, is_sequence
from ..core import sparse
from ..core.corpus import offsets_of, owner
from ..core.matrices import as_matrix
from ..core.types import Array
from .names import Labels, distinct, plain
from .targets import GAP, Targets

# What holds several labels. A tuple or a frozenset is one label.
_SEVERAL = list | set | np.ndarray


def is_gap(entry: Any, declared: Container[Hashable]) -> bool:
    """Tell whether an entry of ``y`` means no label."""
    if isinstance(entry, str | list | np.ndarray):
        return False
    if entry is None or (isinstance(entry, Real) and entry == -100):
        return entry not in declared
    unequal = entry != entry  # pandas.NA is neither equal nor unequal to itself
    return not is_flag(unequal) or bool(unequal)


def read_sentences(y: Any, offsets: Array | None = None, declared: Container[Any] = ()) -> Targets:
    """Read a sequence of labels for each sentence. A ``set`` is a token with one of those labels.

    Parameters
    ----------
    y : sequence of n sequences
        The labels of a grid may be a matrix.
    offsets : ndarray of shape (n + 1,), optional
        Where the sentences that ``y`` must match start and end.
    declared : container of labels
    """
    sequences = as_sequences(y)
    lengths = list(map(len, sequences))
    if offsets is not None:
        _check_lengths(lengths, np.diff(offsets).tolist())
    offsets = offsets_of(lengths)
    entries = list(chain.from_iterable(sequences))
    choices = {}
    if any(issubclass(kind, set) for kind in set(map(type, entries))):
        choices = _take_choices(entries, offsets, declared)
    labels, numbers = _numbered(entries, offsets, declared, "sentence")
    numbers[list(choices)] = GAP
    if choices:
        labels = Labels(dict.fromkeys(chain(labels.values, *choices.values())))
    return Targets("sentences", labels, numbers, offsets, choices)


def as_sequences(y: Any) -> list[list[Any]]:
    """Return a tagger's ``y`` as a list of labels for each sentence."""
    if not is_sequence(y):
        raise ValueError(f"y must be a list of label sequences, got {type(y).__name__}")
    sequences = _as_rows(y)
    for i, labels in enumerate(sequences):
        if type(labels) is list:
            continue
        if not is_sequence(labels):
            fault = f" must have a sequence of labels, one per token, got {labels!r:.60}"
            cure = "For one label per sample, use DistroClassifier"
            raise SampleError(i, f"{fault}. {cure}", "sentence")
        sequences[i] = list(labels.ravel() if isinstance(labels, np.ndarray) else labels)
    return sequences


def read_samples(
    y: Any, n: int | None = None, declared: Collection[Hashable] = (), several: bool | None = None
) -> Targets:
    """Read a classifier's ``y``: a label for each sample, or several as lists, sets or a matrix.

    Parameters
    ----------
    y : sequence, column, data frame or matrix
    n : int, optional
        The number of samples that it must have.
    declared : collection of labels
        They name the columns of a matrix, in their order. If there are none, a data frame's
        header does, or else the columns' numbers.
    several : bool, optional
        Whether a sample has any number of labels, where that is known already.
    """
    if y is None:
        raise ValueError("DistroClassifier requires y to be passed, but the target y is None")
    if not (sparse.issparse(y) or hasattr(y, "__array__") or is_sequence(y)):
        raise ValueError(f"y must be a list with one label per sample, got {type(y).__name__}")
    header = list(getattr(y, "column_names", None) or getattr(y, "columns", ()))
    if hasattr(y, "__array__"):
        y = np.asarray(y)
    is_wide = len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1
    if sparse.issparse(y) or (is_wide and several is not False and _holds_flags(y, header)):
        targets = _read_matrix(y, header, declared)
    elif is_wide and header:
        targets = _read_labels(list(map(tuple, y.tolist())), declared)
    elif getattr(y, "ndim", 1) != 1 and y.shape[1:] != (1,):
        raise ValueError(f"y must hold one label per sample, got the shape {y.shape}")
    else:
        targets = _read_column(y, declared, several)
    if several is False and targets.kind == "sets":
        raise ValueError("y must hold one label per sample, since the model gives one")
    if n not in (None, len(targets)):
        raise ValueError(f"X has {n} samples but y has {len(targets)} labels")
    return targets


def check_trainable(targets: Targets, declared: Container[Hashable]) -> None:
    """Refuse labels that are likelier to be a mistake than something to learn."""
    labels, of_tokens = targets.labels, targets.kind == "sentences"
    numeric = [label for label in labels.values if isinstance(label, int | float)]
    doubtful: list[Hashable] = [""]
    if of_tokens and (len(numeric) == 1 or (0 in numeric and min(numeric) == -1 <= -max(numeric))):
        doubtful.append(-1)  # padding, unless it is one of a few numbers such as -1 and 1
    for label in doubtful:
        if label in labels and label not in declared:
            places = np.flatnonzero(targets.numbers == labels.numbers[label]).tolist()
            places += [t for t, members in targets.choices.items() if label in members]
            shown = f"label {label!r}" if of_tokens else "empty label"
            cure = "If that means no label, use None. If it is a label, list it in labels="
            unit = "sentence" if of_tokens else "sample"
            raise SampleError(
                owner(targets.offsets, min(places)), f" has the {shown}. {cure}", unit
            )
    fractions = [label for label in numeric if isinstance(label, float) and not label.is_integer()]
    if fractions and len(numeric) == len(labels) and not of_tokens:
        raise ValueError(
            f"Unknown label type: continuous. y holds {fractions[0]}, but labels that are numbers "
            "must be whole, without NaN or infinity; make them strings if they are classes"
        )
    if len(targets.numbers) and not len(labels):
        unit = "token" if of_tokens else "sample"
        raise ValueError(f"no {unit} has a label: y holds only None, NaN or -100")


def _as_rows(y: Any) -> list[Any]:
    """List the entries of a sequence, or of a column of pandas, polars or Arrow."""
    if not hasattr(y, "__array__"):
        return list(y)
    column = np.asarray(y)
    return list(column) if column.dtype.kind in "mM" or column.ndim > 2 else column.tolist()


def _check_lengths(lengths: list[int], expected: list[int]) -> None:
    if len(lengths) != len(expected):
        raise ValueError(f"got {len(expected)} sentences but labels for {len(lengths)}")
    for i, (n_labels, n_tokens) in enumerate(zip(lengths, expected, strict=True)):
        if n_labels != n_tokens:
            raise SampleError(i, f" has {n_tokens} tokens but {n_labels} labels", "sentence")
    if not any(lengths):
        raise ValueError("there are no sentences, or all of them are empty")


def _take_choices(
    entries: list[Any], offsets: Array, declared: Container[Hashable]
) -> dict[int, frozenset[Hashable]]:
    """Put a member in the place of each set, and return the sets of several by their place."""
    choices = {}
    for t, entry in enumerate(entries):
        if not isinstance(entry, set):
            continue
        if not entry or any(is_gap(label, declared) for label in entry):
            fault = f" has the label {entry!r:.60}, which is no choice of labels"
            raise SampleError(owner(offsets, t), f"{fault}: use None for any label", "sentence")
        entries[t] = next(iter(entry))
        if len(entry) > 1:
            choices[t] = frozenset(map(plain, entry))
    return choices


def _numbered(
    entries: list[Any], offsets: Array, declared: Container[Hashable], unit: str
) -> tuple[Labels, Array]:
    """Return the distinct labels among stacked entries, and each entry's number or `GAP`."""
    try:
        found = dict.fromkeys(entries)
    except TypeError:
        t = next(t for t, entry in enumerate(entries) if not is_hashable(entry))
        fault = f" has the label {entries[t]!r:.60}, which is not hashable"
        cure = ". For a choice of labels, use a set" if unit == "sentence" else ""
        raise SampleError(owner(offsets, t), fault + cure, unit) from None
    labels = Labels(plain(entry) for entry in found if not is_gap(entry, declared))
    return labels, np.fromiter(
        map(labels.numbers.get, entries, repeat(GAP)), np.int64, len(entries)
    )


def is_hashable(entry: Any) -> bool:
    """Tell whether something can be a label."""
    try:
        hash(entry)
    except TypeError:
        return False
    return True


def _holds_flags(table: Array, header: list[Any]) -> bool:
    """Tell a column for each label from a data frame with a column for each level of a path."""
    if header:
        return all(cell in (0, 1) for cell in set(table.ravel().tolist()))
    return table.dtype.kind in "biuf" or isinstance(table.flat[0], Real)


def _read_column(y: Any, declared: Collection[Hashable], several: bool | None) -> Targets:
    """Read a list, or an array with one column."""
    entries = _as_rows(y.ravel() if isinstance(y, np.ndarray) else y)
    kinds = set(map(type, entries))
    if not several and not any(issubclass(kind, _SEVERAL) for kind in kinds):
        return _read_labels(entries, declared)
    sizes = {len(entry) if isinstance(entry, list | np.ndarray) else -1 for entry in entries}
    if sizes == {1} and not several:  # a column, as scikit-learn takes it
        return _read_labels([entry[0] for entry in entries], declared)
    if len(sizes) == 1 and min(sizes) > 1 and isinstance(entries[0][0], Real | np.bool_):
        is_flags = all(cell in (0, 1) for entry in entries for cell in entry)
        if several and declared:  # a model's lists of labels may be 0 and 1 too
            is_flags = is_flags and min(sizes) >= len(declared)
        if is_flags or not (isinstance(y, np.ndarray) or several):
            return _read_matrix(entries, [], declared)
    return _read_sets(entries, declared, bool(several) and tuple not in map(type, declared))


def _read_labels(entries: list[Any], declared: Container[Hashable]) -> Targets:
    return Targets.of_numbers(*_numbered(entries, np.arange(len(entries) + 1), declared, "sample"))


def _read_sets(entries: list[Any], declared: Container[Hashable], takes_tuples: bool) -> Targets:
    """Read several labels a sample. A tuple is several only if no label can be one."""
    members: list[list[Any]] = []
    for i, entry in enumerate(entries):
        is_several = isinstance(entry, _SEVERAL) or (takes_tuples and isinstance(entry, tuple))
        if is_several and all(map(is_hashable, entry)):
            members.append([label for label in dict.fromkeys(entry) if not is_gap(label, ())])
        elif not is_several and is_gap(entry, ()):
            members.append([np.nan])
        else:
            rule = "with several labels a sample, each sample must have a list of them"
            raise SampleError(i, f" has {entry!r:.60} for its labels, but {rule}")
    offsets = offsets_of(list(map(len, members)))
    labels, numbers = _numbered(list(chain.from_iterable(members)), offsets, declared, "sample")
    return Targets("sets", labels, numbers, offsets)


def _read_matrix(y: Any, header: list[Any], declared: Collection[Hashable]) -> Targets:
    flags = sparse.csr_matrix(as_matrix(y, "y"))
    if (is_stray := (flags.data != 0) & (flags.data != 1)).any():
        place = int(is_stray.argmax())
        fault = f" has {flags.data[place]} in column {flags.indices[place]} of y"
        rule = "a matrix y holds only 0 and 1. For several labels that are numbers, give sets"
        raise SampleError(owner(flags.indptr, place), f"{fault}, but {rule}")
    m = flags.shape[1]
    names: Any = declared
    if header and (not declared or any(name in declared for name in header)):
        names = header
    elif set(declared) == set(range(len(declared))) and len(declared) < m:
        names = [*declared, *range(len(declared), m)]
    labels = Labels(distinct(list(names), "in labels, entry"))
    if len(labels) != m:
        raise ValueError(
            f"y has {m} columns, but there are {len(labels)} labels: labels must name each of "
            f"the {m} columns of y once, in order"
        )
    return replace(Targets.of_matrix(labels, flags), is_matrix=True)
