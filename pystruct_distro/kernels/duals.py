"""The dual variables of the compiled epochs, and the training set that they belong to.

The dual of the structured SVM gives each sample a distribution over labellings. Only its
marginals matter, so each node keeps a short list of entries: a key, naming the node's label and
the ``order`` labels before it, and that key's mass. A node's masses sum to 1, and neighbouring
nodes agree on the labels they share. Memory follows the support, whatever the number of labels.
"""

from typing import NamedTuple

from ..core.types import Array
from .jit import inner

#: A key holds labels in fields of this many bits, the node's own label lowest.
BITS = 16
MASK = (1 << BITS) - 1


class Duals(NamedTuple):
    """Node ``t`` has ``count[t]`` entries from ``start[t]`` on, and room up to ``start[t + 1]``.

    ``candidates``, of shape (n_nodes, k), lists further labels worth trying, padded with -1.
    ``live`` is False where a node is known to have just one label to choose from.
    """

    start: Array
    count: Array  # type: ignore[assignment]
    keys: Array
    mass: Array
    candidates: Array
    live: Array


class Data(NamedTuple):
    """The training set but for its features: their squared row norms, labels, and each C.

    A mass below ``dust`` is rounding error, and its entry is dropped.
    """

    norms: Array
    offsets: Array
    labels: Array
    costs: Array
    C: Array
    dust: float


class Moves(NamedTuple):
    """Mass, times C, that goes from one key to another, in order of node.

    Each move adds to the weights its amount times the source's features less the target's.
    """

    nodes: Array
    sources: Array
    targets: Array
    amounts: Array


def labels_of(keys: Array, reach: int) -> Array:
    """View keys as the ``reach`` labels before each node and then its own; shape (n, reach + 1)."""
    return keys.astype("<i8", copy=False).view("<u2").reshape(-1, 64 // BITS)[:, reach::-1]


@inner
def find(values: Array, first: int, count: int, wanted: int) -> int:
    """Return where ``wanted`` stands among ``count`` values from ``first`` on, or else the end."""
    end = first + count
    while first < end and values[first] != wanted:
        first += 1
    return first


@inner
def move_mass(duals: Duals, t: int, source: int, target: int, amount: float, dust: float) -> None:
    """Move mass at node ``t`` from the key ``source`` to the key ``target``; there is room."""
    start, count, keys, mass, _, _ = duals
    first, n = start[t], count[t]
    out, to = find(keys, first, n, source), find(keys, first, n, target)
    if to == first + n:
        keys[to], mass[to] = target, 0.0
        n += 1
    mass[to] += amount
    mass[out] -= amount
    if mass[out] < dust:
        n -= 1
        keys[out], mass[out] = keys[first + n], mass[first + n]
    count[t] = n
