"""The one form of ``y``, gold or predicted, for training and for scoring."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Any, Literal
from unicodedata import normalize

import numpy as np

from ..core import sparse
from ..core.corpus import Allowed, offsets_of, runs
from ..core.types import Array, Matrix
from .names import Labels

#: A label for each token, one label for each sample, or any number for each sample.
TargetKind = Literal["sentences", "labels", "sets"]
#: The number of a gap: a token or a sample whose label is not known.
GAP = -1


@dataclass(frozen=True, eq=False)
class Targets:
    """The labels of n samples, stacked as numbers. `labels.reading` makes them from ``y``.

    Attributes
    ----------
    kind : {"sentences", "labels", "sets"}
    labels : Labels
        What the numbers stand for. It has every label that occurs, known to a model or not.
    numbers : ndarray of int64, shape (n_entries,)
        A sample whose set of labels is not known has the one entry `GAP`.
    offsets : ndarray of int64, shape (n + 1,)
        Sample i has ``numbers[offsets[i]:offsets[i + 1]]``.
    choices : dict of int to frozenset
        For the gaps that are tokens with one of a few labels: those labels, by entry.
    is_matrix : bool
        Whether sets came as a matrix of zeros and ones.
    """

    kind: TargetKind
    labels: Labels
    numbers: Array
    offsets: Array
    choices: Mapping[int, frozenset[Hashable]] = field(default_factory=dict)
    is_matrix: bool = False

    @classmethod
    def of_numbers(cls, labels: Labels, numbers: Array) -> "Targets":
        """Return one label for each sample, from their numbers of shape (n,)."""
        return cls("labels", labels, numbers, np.arange(len(numbers) + 1))

    @classmethod
    def of_matrix(cls, labels: Labels, flags: Matrix) -> "Targets":
        """Return sets of labels, from a dense or sparse matrix of flags of shape (n, m)."""
        rows = sparse.csr_matrix(flags != 0)
        return cls("sets", labels, rows.indices.astype(np.int64), rows.indptr.astype(np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> Array:
        """Each entry's sample, of shape (n_entries,)."""
        return np.arange(len(self)).repeat(np.diff(self.offsets))

    @property
    def complete(self) -> Array:
        """Which samples have no gap, of shape (n,)."""
        return np.asarray(self.per_sample(self.numbers == GAP) == 0)

    def per_sample(self, flags: Array) -> Array:
        """Count each sample's entries that are flagged; from shape (n_entries,) to (n,)."""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.offsets))

    def counts(self, weights: Array | None = None) -> Array:
        """Count each label, or sum the weights of its samples; shape (m,)."""
        known = self.numbers != GAP
        each = None if weights is None else weights[self.owners[known]]
        return np.bincount(self.numbers[known], each, len(self.labels))

    def matrix(self) -> Matrix:
        """Count each sample's labels, in a CSR matrix of int8 and shape (n, m)."""
        known = self.numbers != GAP
        entries = np.ones(np.count_nonzero(known), np.int8), self.numbers[known]
        indptr = offsets_of(self.per_sample(known))
        return sparse.csr_matrix((*entries, indptr), (len(self), len(self.labels)))

    def samples(self) -> list[list[Any]]:
        """List each sample's labels, with None for a gap."""
        values = np.append(self.labels.objects, np.array([None]))[self.numbers].tolist()
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def take(self, samples: Array) -> "Targets":
        """Return the samples with these indices, in their order."""
        lengths = np.diff(self.offsets)[samples]
        entries = runs(self.offsets[samples], lengths)
        chosen = np.flatnonzero(np.isin(entries, list(self.choices))).tolist()
        choices = {place: self.choices[entries[place]] for place in chosen}
        numbers = self.numbers[entries]
        return replace(self, numbers=numbers, offsets=offsets_of(lengths), choices=choices)

    def extended(self, numbers: Array) -> "Targets":
        """Return these samples, and after them one for each of the labels with these numbers."""
        ends = self.offsets[-1] + np.arange(1, len(numbers) + 1)
        return replace(
            self, numbers=np.r_[self.numbers, numbers], offsets=np.r_[self.offsets, ends]
        )

    def under(self, known: Labels) -> "Targets":
        """Renumber so that ``known`` labels have their numbers, and any others follow them.

        Another Unicode spelling of a known label is that label.
        """
        if self.labels is known:
            return self
        values = list(self.labels.values)
        if any(isinstance(value, str) and value not in known for value in values):
            spellings = {in_nfc(value): value for value in known.values}
            values = [v if v in known else spellings.get(in_nfc(v), v) for v in values]
        if others := [value for value in dict.fromkeys(values) if value not in known]:
            known = Labels([*known.values, *others], [*known.label_names, *others])
        return self._renumbered(known, values)

    def within(self, labels: Labels) -> "Targets":
        """Renumber for ``labels``, which have every label that occurs."""
        return self._renumbered(labels, self.labels.values)

    def renamed(self, values: Sequence[Hashable]) -> "Targets":
        """Put ``values`` in the place of the labels. Those that get the same value become one."""
        return self._renumbered(Labels(dict.fromkeys(values)), values)

    def allowed(self) -> Allowed | None:
        """Return the labels that each token may have; None if there is no gap.

        The first m sets are the single labels, and the next one holds them all.
        """
        m, gaps = len(self.labels), self.numbers == GAP
        if not gaps.any():
            return None
        rows = dict(zip(dict.fromkeys(self.choices.values()), count(m + 1)))
        sets = np.eye(m + 1 + len(rows), m, dtype=bool)
        sets[m] = True
        for members, row in rows.items():
            sets[row, self.labels.encode(list(members))] = True
        which = np.where(gaps, m, self.numbers)
        which[list(self.choices)] = [rows[members] for members in self.choices.values()]
        return Allowed(sets, which)

    def _renumbered(self, labels: Labels, values: Sequence[Hashable]) -> "Targets":
        new_numbers = np.append(labels.encode(values), GAP)
        return replace(self, labels=labels, numbers=new_numbers[self.numbers])


def in_nfc(label: Hashable) -> Hashable:
    """Return a string in Unicode's composed spelling, and any other label as it is."""
    return normalize("NFC", label) if isinstance(label, str) else label
