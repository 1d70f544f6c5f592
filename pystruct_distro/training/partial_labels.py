"""Learning from sentences in which some tokens have no label, or one of a set of labels.

The log loss sums over all that the truth may be, and needs nothing from here. The hinge takes the
best-scoring truth, as for hidden states, and counts no label of a token's set as a mistake::

    max over labellings (score + loss)  -  max over the allowed labellings (score)

That is not convex, so it matters where it starts. A first model learns from the `labelled_part`,
and its best allowed labels then stand as the truth for the model that is kept.
"""

import numpy as np

from ..core.corpus import Allowed, chain_corpus
from ..core.types import Array
from .solvers.problem import Problem


def guessed(allowed: Allowed) -> Array:
    """Draw a label from each node's set, in proportion to how often the sets name it."""
    sets, which = allowed
    sizes = sets.sum(axis=1)
    uses = np.bincount(which, minlength=len(sets))
    evidence = np.where(sizes < sets.shape[1], uses / sizes, 0) @ sets + 1e-9
    labels = sets.argmax(axis=1)[which]
    random = np.random.default_rng(0)
    nodes = np.split(np.argsort(which, kind="stable"), uses.cumsum())
    for row in np.flatnonzero((sizes > 1) & (uses > 0)):
        chances = evidence * sets[row]
        labels[nodes[row]] = random.choice(len(chances), uses[row], p=chances / chances.sum())
    return labels


def labelled_part(problem: Problem) -> Problem:
    """Cut out of a problem's chains the tokens that may have any label. The rest keep features."""
    assert problem.allowed is not None
    corpus, (sets, which) = problem.corpus, problem.allowed
    kept = np.flatnonzero(sets.sum(axis=1)[which] < sets.shape[1])
    if not len(kept):
        raise ValueError("no token has a label: each has none, or the choice of them all")
    owners = np.searchsorted(corpus.offsets, kept, side="right") - 1
    starts = np.flatnonzero(np.diff(kept + owners, prepend=-2) > 1)
    offsets = np.append(starts, len(kept))
    pieces = chain_corpus(corpus.features.take(kept), offsets, problem.structure.order)
    weights = problem.weights[owners[starts]]
    allowed = problem.allowed.take(kept)
    return Problem(problem.structure, pieces, problem.labels[kept], weights, allowed)


def n_completions(allowed: Allowed) -> int:
    """Return how many models, one after another, fill in the labels before the one that is kept.

    More than one gains nothing for gaps. But the first has seen only a draw from each choice.
    """
    sizes = allowed.sets.sum(axis=1)
    return 3 if ((sizes > 1) & (sizes < allowed.sets.shape[1])).any() else 1
