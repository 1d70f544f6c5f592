"""A tree over a classifier's labels, from ``label_parents`` or from labels that are paths."""

from collections.abc import Container, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core import sparse
from ..core.types import Array, Matrix
from .names import Labels, plain
from .reading import is_gap, is_hashable

#: The parent of a node at the top.
NO_PARENT = -1
#: A label has a row's worth of ancestors in several tables, so a chain may not be endless.
MAX_DEPTH = 100


@dataclass(frozen=True, eq=False)
class Tree:
    """The labels and their ancestors. It may have several roots, and a label may have children.

    Attributes
    ----------
    nodes : Labels
        The m labels, and after them the ancestors that are no labels.
    parents : ndarray of int64, shape (n_nodes,)
        Each node's parent, or `NO_PARENT`.
    n_labels : int
    """

    nodes: Labels
    parents: Array
    n_labels: int

    @classmethod
    def of(cls, labels: Labels) -> "Tree | None":
        """Return the tree above some labels, or None if none has a parent.

        A tuple that `Labels.parents` lacks is a path: its parent is itself less its last item.
        """
        nodes = list(labels.values)
        numbers = dict(labels.numbers)
        found = []
        for node in nodes:  # the list grows as ancestors turn up
            shorter_path = node[:-1] if isinstance(node, tuple) and len(node) > 1 else None
            parent = labels.parents.get(node, shorter_path)
            if parent is not None and parent not in numbers:
                numbers[parent] = len(nodes)
                nodes.append(parent)
            found.append(NO_PARENT if parent is None else numbers[parent])
        if max(found) == NO_PARENT:
            return None
        return cls(Labels(nodes), np.array(found, dtype=np.int64), len(labels))

    def __post_init__(self) -> None:
        if len(too_deep := np.flatnonzero(self.depths > MAX_DEPTH)):
            raise ValueError(_endless_chain(self.nodes.values[too_deep[0]], self.as_mapping()))

    @cached_property
    def depths(self) -> Array:
        """How many ancestors each node has, counted up to ``MAX_DEPTH + 1``; shape (n_nodes,)."""
        depths, above = np.zeros(len(self.parents), np.int64), self.parents
        for _ in range(MAX_DEPTH + 1):
            has_more = above != NO_PARENT
            if not has_more.any():
                break
            depths += has_more
            above = np.where(has_more, self.parents[above], NO_PARENT)
        return depths

    def as_mapping(self) -> dict[Hashable, Hashable]:
        """Return each node's parent, for those that have one."""
        children = np.flatnonzero(self.parents != NO_PARENT)
        objects = self.nodes.objects
        return dict(zip(objects[children], objects[self.parents[children]], strict=True))

    def parent_matrix(self) -> Matrix:
        """Return a CSR matrix of shape (n_nodes, n_nodes), in which a row flags a node's parent."""
        children = np.flatnonzero(self.parents != NO_PARENT)
        n = len(self.parents)
        flags = np.ones(len(children), np.float32)
        return sparse.csr_matrix((flags, (children, self.parents[children])), (n, n))

    @cached_property
    def members(self) -> Matrix:
        """Flags of the labels at or under each node: a CSR matrix of shape (n_nodes, m)."""
        step_up = self.parent_matrix()
        lineage = level = sparse.eye(self.n_labels, len(self.parents), dtype="f4", format="csr")
        while level.nnz:
            level = level @ step_up
            lineage = lineage + level
        return lineage.T.tocsr()

    def at_depth(self, depth: int) -> Array:
        """Return each node's ancestor at a depth, or itself if it is no deeper; (n_nodes,)."""
        nodes = np.arange(len(self.parents))
        while (is_deeper := self.depths[nodes] > depth).any():
            nodes[is_deeper] = self.parents[nodes[is_deeper]]
        return nodes


def checked_parents(
    label_parents: Mapping[Hashable, Any], labels: Labels, named: Container[Hashable] = ()
) -> dict[Hashable, Hashable]:
    """Return ``label_parents`` as a dict, unless it has a cycle or a key that is not known.

    A key is known if it is a label, the parent of another key, or ``named`` in ``label_names``.
    """
    parents = {}
    for child, parent in label_parents.items():
        if not is_hashable(parent):
            raise ValueError(f"label_parents must give {child!r} one parent, got {parent!r:.60}")
        is_root = is_gap(parent, labels) or parent == ""  # as a table's empty cell
        parents[plain(child)] = None if is_root else plain(parent)
    inner = set(parents.values())
    for child in parents:
        if child not in labels and child not in inner and child not in named:
            raise ValueError(
                f"label_parents has {child!r:.80}, which is neither a label nor a parent. "
                "If it is a label without examples, list it in labels"
            )
    if parents:
        Tree.of(Labels(parents, parents=parents))  # finds a cycle, also one that is above no label
    return parents


def _endless_chain(node: Hashable, parents: Mapping[Hashable, Hashable]) -> str:
    """Say why a node has too many ancestors."""
    start = node
    places: dict[Hashable, int] = {}
    while node is not None and node not in places:
        places[node] = len(places)
        node = parents.get(node)
    if node is None:
        return f"in label_parents, {start!r:.80} has more than {MAX_DEPTH} ancestors"
    cycle = " -> ".join(map(repr, [*list(places)[places[node] :], node]))
    return f"label_parents has a cycle: {cycle:.300}"
