"""The tuned defaults of training. Each was chosen on dev data, for the reason beside it."""

from typing import NamedTuple

#: Rounds of learning the label vectors, for the estimators. Dev accuracy is flat after these.
ROUNDS = 10
#: Rounds without a better score on the dev set before stopping.
PATIENCE = 3

#: How far a label's vector moves in the first round. Vectors that already mean something overfit
#: if they move far; random ones must travel; and so must any whose rank a penalty is to lower.
INFORMED_STEP, RANDOM_STEP, PENALISED_STEP = 0.07, 0.35, 0.5
#: Steps tried in one round, each half as long as the last, before the vectors count as settled.
ATTEMPTS = 5

#: Without a ``rank``, attributes and random vectors get at most this many dimensions.
MAX_RANK = 100


class Gaps(NamedTuple):
    """Relative duality gaps: with ``A`` fixed, before the first step of ``A``, after the last."""

    fixed: float
    first: float
    last: float


def default_gaps(n_nodes: int, d: int, m: int) -> Gaps:
    """Return where the dual solver stops.

    On a large problem, closing the gap takes most of the time and dev accuracy ignores it.
    """
    return Gaps(0.03, 0.6, 0.15) if n_nodes * d * m > 5e7 else Gaps(0.01, 0.01, 0.01)


def tagger_C(from_attributes: bool) -> float:
    """Return a tagger's ``C``. Vectors that overlap need larger weights for the same margin."""
    return 0.2 if from_attributes else 0.1
