"""The probability of a whole span: a sum over the labellings that have it, with both its ends.

After `forward_backward`, a chain's `Trellis` is a Markov chain from right to left: it holds each
state's probability, and the share of each way into it. So a span's probability is that of the
states after its last token, carried back to the token before its first along only the ways that
keep to the span. That takes time in step with the span, however long the sentence is.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .forward_backward import Trellis, forward_backward
from .jit import allocating, inner
from .products import fill


class Questions(NamedTuple):
    """Spans whose probabilities are wanted, in the order of their chains; all of shape (n_spans,).

    ``first`` and ``last`` are stacked nodes. ``layers`` has a bit for each layer of joined tags
    that must hold the span.
    """

    first: Array
    last: Array
    kind: Array
    layers: Array


@inner
def _keeps_to(roles: Array, layers: int, p: int, q: int, is_p_in: bool, is_q_in: bool) -> bool:
    """Tell whether label ``q`` after ``p`` suits a span, given which of their tokens are in it."""
    inside, opens, continues = roles[0], roles[1], roles[2]
    joined = opens[p] & continues[q] & layers
    if is_p_in and is_q_in:
        return bool(joined == layers)
    return bool(joined == 0 and inside[p if is_p_in else q] & layers == layers)


@inner
def _span_sum(
    table: Array, trellis: Trellis, first: int, last: int, roles: Array, layers: int, flows: Array
) -> float:
    """Return the probability of one span of the chain whose sums are in ``trellis``."""
    starts, states, width = trellis.starts, trellis.states, table.shape[1]
    top, scale = trellis.top, trellis.mass
    for k in range(starts[last + 2], starts[last + 3]):
        flows[k] = trellis.flows[k]
    for t in range(last + 1, first - 1, -1):  # from the label of token t to that of token t - 1
        fill(scale, 0)
        for k in range(starts[t + 1], starts[t + 2]):
            top[states[k]] = trellis.tops[k]
            scale[states[k]] = flows[k] / trellis.sums[k]
        for k in range(starts[t], starts[t + 1]):
            state, flows[k] = states[k], 0
            p, target = state % width, state * width % len(table)
            if t > first and roles[0, p] & layers != layers:
                continue
            for q in range(width):
                if scale[target + q] > 0 and _keeps_to(roles, layers, p, q, t > first, t <= last):
                    way = trellis.logs[k] + table[state, q]
                    flows[k] += scale[target + q] * np.exp(way - top[target + q])
    total = 0.0
    for k in range(starts[first], starts[first + 1]):
        total += flows[k]
    return total


@allocating
def span_sums(
    unary: Array,
    offsets: Array,
    table: Array,
    order: int,
    trellis: Trellis,
    questions: Questions,
    roles: Array,
) -> Array:
    """Return each span's probability. The first arguments are those of `forward_backward`.

    ``unary`` is destroyed. ``roles[kind]`` has shape (3, m + 1): a bit for each layer in which a
    label lies in a span of that type, may be followed in it, and may follow in it.
    """
    found, flows = np.zeros(len(questions.first)), np.empty_like(trellis.flows)
    no_labels, none, no_slope = offsets[:0], trellis.row[:0], table[:0]
    i = -1
    for j in range(len(found)):
        if questions.first[j] >= offsets[i + 1]:
            while questions.first[j] >= offsets[i + 1]:
                i += 1
            chain = unary, offsets[i : i + 2], table, order, trellis
            forward_backward(*chain, np.bool_(True), no_labels, none, 0.0, none, no_slope)
        first, last = questions.first[j] - offsets[i], questions.last[j] - offsets[i]
        found[j] = _span_sum(
            table, trellis, first, last, roles[questions.kind[j]], questions.layers[j], flows
        )
    return found
