"""Planning a step of the chain epoch: how much mass moves from the worst path to the best.

A segment runs from where the paths part to where they have agreed on ``order`` labels again.
Moving mass along it leaves the marginals consistent, so each segment has an amount of its own.
"""

import numpy as np

from ..core.types import Array
from .chain_lattice import Lattice
from .duals import BITS, Data, Duals, Moves, find
from .jit import inner
from .transitions import Transitions, order_of, similarity


@inner
def plan_moves(
    data: Data,
    weights: Transitions,
    duals: Duals,
    base: int,
    n: int,
    lattice: Lattice,
    C: float,
    pace: float,
    moves: Moves,
) -> tuple[int, float]:
    """Fill ``moves`` with a stretch's; return their number, and the dual's slope along them.

    An amount is ``pace`` times what would be best if no two tokens shared a weight.
    """
    start, count, keys, mass, _, _ = duals
    nodes, sources, targets, amounts = moves
    paths: Array = lattice.paths
    order = order_of(weights.triples)
    fields = (np.int64(1) << BITS * (order + 1)) - 1
    source = target = end = np.int64(0)
    length, most, curvature, alike_before, alike_first, total = 0, 1.0, 0.0, 1.0, 1.0, 0.0
    for t in range(n):
        node, best, worst = base + t, paths[t, 0], paths[t, 1]
        source, target = (source << BITS | worst) & fields, (target << BITS | best) & fields
        if source == target:
            continue
        held = find(keys, start[node], count[node], source)
        wanted = find(keys, start[node], count[node], target)
        if held == start[node] + count[node] or wanted == start[node + 1]:
            most = 0.0  # the mass was only rounding, or there is no room until the next epoch
        else:
            most = min(most, mass[held])
        alike = 1.0
        if best != worst:
            alike = similarity(weights.V, best, worst)
            curvature += data.norms[node] * (2 - 2 * alike)
        curvature += 2 - 2 * alike * alike_before if t > 0 else 0.0
        curvature += 2 - 2 * alike * alike_before * alike_first if order == 2 and t > 1 else 0.0
        alike_before, alike_first = alike, alike_before
        nodes[end + length], sources[end + length], targets[end + length] = node, source, target
        length += 1
        if (source ^ target) << BITS & fields == 0 or t == n - 1:
            slope = lattice.lead[t + 1] - lattice.lead[t + 1 - length]
            amount = (
                most if pace * slope >= C * curvature * most else pace * slope / (C * curvature)
            )
            if slope > 0 and amount >= data.dust:
                for e in range(end, end + length):
                    amounts[e] = C * amount
                end += length
                total += C * amount * slope
            length, most, curvature, alike_before, alike_first = 0, 1.0, 0.0, 1.0, 1.0
    return end, total  # type: ignore[return-value]
