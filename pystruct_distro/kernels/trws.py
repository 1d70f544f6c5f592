"""Sequential tree-reweighted message passing (TRW-S; Kolmogorov 2006) on pairwise graphs.

Nodes are visited in one order, then in its reverse. A node's belief ``b`` is its own scores plus
the messages into it. It hands the share ``g`` of that to each of its ``k`` later neighbours:

    message[q] = max_p(g * b[p] + T[p, q] - message_back[p]),    g = 1 / max(k, earlier neighbours)

Messages only move score about, so the sum over nodes of ``(1 - g * k) * max(b)`` bounds every
labelling's score from above. The bound falls with each sweep, at best to that of the linear
relaxation, and a labelling that reaches it is the best. A forest needs one sweep, from the leaves,
with ``g = 1``.

An edge keeps one message, the last one sent along it. Its two ends are numbered ``2 * e`` and
``2 * e + 1``. Scores must be finite.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .jit import allocating, inner
from .products import argmax, set_sum
from .simd import add, lanes, largest, load, maximum, multiply_add, splat, store


class _Graph(NamedTuple):
    """One sample. Node ``i`` has the edge ends ``ends[starts[i]:starts[i + 1]]``.

    Those before ``splits[i]`` lead to nodes that come earlier in ``order``. End ``s`` leads to
    ``others[s]``, and ``tables[table_of[s]]`` scores it, with a row for each label of its own node.
    """

    unary: Array
    tables: Array
    order: Array
    starts: Array
    splits: Array
    ends: Array
    others: Array
    table_of: Array


@inner
def _send(offer: Array, tables: Array, table: int, message: Array) -> float:
    """Set ``message[q] = max_p(offer[p] + T[p, q])`` less its peak, and return the peak."""
    m, peaks = len(offer), splat(offer, -np.inf)
    for q in range(0, m, lanes(offer)):
        best = splat(offer, -np.inf)
        for p in range(m):
            row = load(tables, (table * m + p) * m + q, m - q, -np.inf)
            best = maximum(best, add(splat(offer, offer[p]), row))
        store(message, q, m - q, best)
        peaks = maximum(peaks, best)
    peak = largest(peaks)
    for q in range(0, m, lanes(offer)):
        store(message, q, m - q, add(load(message, q, m - q, 0), splat(offer, -peak)))
    return peak  # type: ignore[no-any-return]


@inner
def _sweep(graph: _Graph, messages: Array, forward: bool, forest: bool, rows: Array) -> float:
    """Send a message along every edge, and return the bound."""
    n, m = graph.unary.shape
    belief, offer, bound = rows[0], rows[1], 0.0
    for k in range(n):
        i = graph.order[k if forward else n - 1 - k]
        first, split, last = graph.starts[i], graph.splits[i], graph.starts[i + 1]
        for q in range(0, m, lanes(belief)):
            sums = load(graph.unary, i * m + q, m - q, 0)
            for at in range(first, last):
                sums = add(sums, load(messages, (graph.ends[at] >> 1) * m + q, m - q, 0))
            store(belief, q, m - q, sums)
        begin, end = (split, last) if forward else (first, split)
        shares = 1 if forest else max(split - first, last - split, 1)
        if end - begin < shares:
            bound += (1 - (end - begin) / shares) * belief[argmax(belief)]
        share, minus = splat(belief, 1 / shares), splat(belief, -1)
        for at in range(begin, end):
            s = graph.ends[at]
            message = messages[s >> 1]
            for q in range(0, m, lanes(belief)):
                back = multiply_add(minus, load(message, q, m - q, 0), splat(belief, 0))
                store(offer, q, m - q, multiply_add(share, load(belief, q, m - q, 0), back))
            bound += _send(offer, graph.tables, graph.table_of[s], message)
    return bound


@inner
def _given(graph: _Graph, i: int, begin: int, end: int, labels: Array, out: Array) -> None:
    """Set ``out`` to a node's scores, given the labels of the neighbours at some of its ends."""
    m = len(out)
    for q in range(0, m, lanes(out)):
        sums = load(graph.unary, i * m + q, m - q, 0)
        for at in range(begin, end):
            s = graph.ends[at]
            row = graph.table_of[s ^ 1] * m + labels[graph.others[s]]
            sums = add(sums, load(graph.tables, row * m + q, m - q, 0))
        store(out, q, m - q, sums)


@inner
def _read_labels(graph: _Graph, messages: Array, forward: bool, labels: Array, row: Array) -> float:
    """Label the nodes in turn, after a sweep the other way; return the score."""
    n, score = len(labels), 0.0
    for k in range(n):
        i = graph.order[k if forward else n - 1 - k]
        first, split, last = graph.starts[i], graph.splits[i], graph.starts[i + 1]
        begin, end = (first, split) if forward else (split, last)
        _given(graph, i, begin, end, labels, row)
        for at in range(split if forward else first, last if forward else split):
            set_sum(row, row, messages[graph.ends[at] >> 1])
        labels[i] = label = argmax(row)
        score += row[label]
        for at in range(split if forward else first, last if forward else split):
            score -= messages[graph.ends[at] >> 1, label]
    return score


@inner
def _polish(graph: _Graph, labels: Array, row: Array) -> float:
    """Change one label at a time while that raises the score; return the gain."""
    gain = 0.0
    for _ in range(len(labels)):
        before = gain
        for i in range(len(labels)):
            _given(graph, i, graph.starts[i], graph.starts[i + 1], labels, row)
            best = argmax(row)
            if row[best] > row[labels[i]]:
                gain += row[best] - row[labels[i]]
                labels[i] = best
        if gain == before:
            break
    return gain


@inner
def _group_ends(others: Array, rank: Array, starts: Array, splits: Array, ends: Array) -> None:
    """List each node's ends, those that lead to a lower ``rank`` first. Loops are left out."""
    for i in range(len(starts)):
        starts[i] = 0
    for s in range(len(others)):
        starts[others[s ^ 1]] += others[s] != others[s ^ 1]
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    for earlier in (False, True):  # each node's stretch fills from the back
        for s in range(len(others) - 1, -1, -1):
            i, j = others[s ^ 1], others[s]
            if i != j and (rank[j] < rank[i]) == earlier:
                starts[i] -= 1
                ends[starts[i]] = s
        if not earlier:
            for i in range(len(splits)):
                splits[i] = starts[i]


@inner
def _order_forest(graph: _Graph, rank: Array) -> bool:
    """Order the nodes breadth first, and tell whether the graph is a forest."""
    n, done, n_trees = len(rank), 0, 0
    for i in range(n):
        rank[i] = -1
    for root in range(n - 1, -1, -1):  # from the last, so that a chain's ties break as in Viterbi
        if rank[root] < 0:
            n_trees, found = n_trees + 1, done + 1
            graph.order[done], rank[root] = root, done
            while done < found:
                i = graph.order[done]
                done += 1
                for at in range(graph.starts[i], graph.starts[i + 1]):
                    j = graph.others[graph.ends[at]]
                    if rank[j] < 0:
                        graph.order[found], rank[j] = j, found
                        found += 1
    return graph.starts[n] == 2 * (n - n_trees)  # type: ignore[no-any-return]


@inner
def _search(
    graph: _Graph,
    forest: bool,
    max_iter: int,
    tol: float,
    messages: Array,
    rows: Array,
    trial: Array,
    labels: Array,
) -> tuple[float, float]:
    """Fill ``labels`` with the best labelling met; return its score and the bound."""
    best, bound, before = -np.inf, np.inf, np.inf
    for sweep in range(2 * max_iter):
        forward = sweep % 2 == 1
        bound = min(bound, _sweep(graph, messages, forward, forest, rows))
        score = _read_labels(graph, messages, not forward, trial, rows[0])
        if not forest:
            score += _polish(graph, trial, rows[0])
        if score > best or sweep == 0:
            best = score
            for i in range(len(labels)):
                labels[i] = trial[i]
        if forest or bound - best <= 1e-12 * abs(bound):
            break
        if forward:
            if before - bound <= tol * (bound - best):
                break
            before = bound
    return best, max(bound, best)


@allocating
def trws(
    unary: Array,
    offsets: Array,
    edges: Array,
    edge_offsets: Array,
    tables: Array,
    which: Array,
    max_iter: int,
    tol: float,
) -> tuple[Array, Array, Array]:
    """Return the labels of stacked graphs, their scores and the bounds.

    ``unary`` is (n_nodes, m), and ``tables[which[e], p, q]`` scores ``p`` and ``q`` at the ends of
    ``edges[e]``. A graph is done after ``max_iter`` pairs of sweeps, or when one pair closes no
    more than the share ``tol`` of the gap between bound and score.
    """
    n_tables, m, unary = len(tables), unary.shape[1], unary.copy()  # loops are added to it
    both = np.empty((2 * n_tables, m, m), dtype=unary.dtype)
    for k in range(n_tables):
        for p in range(m):
            for q in range(m):
                both[2 * k, p, q] = both[2 * k + 1, q, p] = tables[k, p, q]
    labels = np.zeros(len(unary), dtype=np.int64)
    scores, bounds = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    rows = np.empty((2, m), dtype=unary.dtype)
    for g in range(len(scores)):
        start, stop, n_edges = offsets[g], offsets[g + 1], edge_offsets[g + 1] - edge_offsets[g]
        n = stop - start
        by_node, by_end = np.empty((5, n + 1), np.int64), np.empty((3, 2 * n_edges), np.int64)
        order, rank, splits, trial = by_node[0, :n], by_node[1, :n], by_node[2, :n], by_node[3, :n]
        starts, ends, others, table_of = by_node[4], by_end[0], by_end[1], by_end[2]
        for e in range(n_edges):
            i, j = edges[edge_offsets[g] + e, 0], edges[edge_offsets[g] + e, 1]
            k = which[edge_offsets[g] + e]
            others[2 * e], others[2 * e + 1] = j - start, i - start
            table_of[2 * e], table_of[2 * e + 1] = 2 * k, 2 * k + 1
            for p in range(m if i == j else 0):
                unary[i, p] += tables[k, p, p]
        graph = _Graph(unary[start:stop], both, order, starts, splits, ends, others, table_of)
        forest = False
        for breadth_first in (False, True, False):  # a graph with cycles keeps its own order
            if breadth_first:
                forest = _order_forest(graph, rank)
            else:
                for i in range(n):
                    order[i] = rank[i] = i
            _group_ends(others, rank, starts, splits, ends)
            if forest:
                break
        messages = np.zeros((n_edges, m), dtype=unary.dtype)
        scores[g], bounds[g] = _search(
            graph, forest, max_iter, tol, messages, rows, trial, labels[start:stop]
        )
    return labels, scores, bounds


@allocating
def graph_scores(
    unary: Array,
    offsets: Array,
    edges: Array,
    edge_offsets: Array,
    tables: Array,
    which: Array,
    labels: Array,
) -> Array:
    """Score given labels of graphs that are stacked as for `trws`."""
    scores = np.zeros(len(offsets) - 1)
    for g in range(len(scores)):
        for i in range(offsets[g], offsets[g + 1]):
            scores[g] += unary[i, labels[i]]
        for e in range(edge_offsets[g], edge_offsets[g + 1]):
            scores[g] += tables[which[e], labels[edges[e, 0]], labels[edges[e, 1]]]
    return scores


@allocating
def are_forests(edges: Array, n_nodes: int) -> bool:
    """Tell whether edges between the nodes 0..n_nodes-1 close no cycle."""
    parents = np.arange(n_nodes)
    for e in range(len(edges)):
        i, j = _root(parents, edges[e, 0]), _root(parents, edges[e, 1])
        if i == j:
            return False
        parents[i] = j
    return True


@inner
def _root(parents: Array, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i
