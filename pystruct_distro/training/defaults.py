"""The tuned defaults of training. Each was chosen on dev data, for the reason beside it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..checks import is_word
from ..core.corpus import Corpus
from ..core.rows import Rows
from ..core.types import Array
from ..core.weights import is_identity
from .solvers.base import SolverOptions
from .solvers.problem import Problem

if TYPE_CHECKING:
    from .data.dataset import Dataset
    from .options import Options

#: Rounds of learning the label vectors, for the estimators. Dev accuracy is flat after these.
ROUNDS = 10
#: Rounds without a better score on the dev set before stopping.
PATIENCE = 3

#: How far a label's vector moves in the first round. Vectors that already mean something overfit
#: if they move far; random ones must travel; and so must any whose rank a penalty is to lower.
INFORMED_STEP, RANDOM_STEP, PENALISED_STEP = 0.07, 0.35, 0.5
#: Vectors from likeness at a rank that is imposed have some way to go, but not all of it.
LIKENESS_STEP = 0.2
#: Vectors from pairs of attributes start near their best, and usual steps would undo their gain.
PAIRED_ROUNDS, PAIRED_STEP = 3, 0.02
#: Steps tried in one round, each half as long as the last, before the vectors count as settled.
ATTEMPTS = 5

#: The `Options.entity_margin` that a dev set may choose. From 2 to 8 did alike on WNUT-17's.
ENTITY_MARGIN = 4.0

#: With more labels than this, a classifier's default loss is the hinge.
MANY_LABELS = 30
#: A classifier's ``C`` under each loss, for rows of length 1.
UNIT_C = {"squared_hinge": 1.2, "hinge": 1.5, "log": 20.0}
#: Texts are nearly separable, and do best with this many times more.
TEXTS_C = 2.5

#: Without a ``rank``, attributes and random vectors get at most this many dimensions.
MAX_RANK = 100
#: A classifier has far fewer nodes than a tagger, so its vectors from likeness may have more.
MAX_CLASSIFIER_RANK = 256


class Gaps(NamedTuple):
    """Relative duality gaps: with ``A`` fixed, and at the first and last of its rounds.

    The epochs' own estimate sees only the labels that they try, and so runs low. An exact pass is
    dear, so on a large problem it waits until the estimate is down to ``aim`` times the gap.
    """

    fixed: float
    learning: float
    aim: float = 1.0


#: Where the dual solver stops.
GAPS = Gaps(0.01, 0.01)
#: On a large problem, closing the gap takes most of the time and dev accuracy ignores it. A chain
#: is as accurate after a settling epoch at these gaps as at any smaller one.
LARGE_GAPS, LARGE_CHAIN_GAPS = Gaps(0.03, 0.15, 0.8), Gaps(0.2, 0.4, 0.6)
#: Between the first and the last round of a large problem an epoch or two a round is enough, but
#: so rough a solve has an objective this much above that of a finished one.
ROUGHNESS = 0.6
#: The first step of ``A`` undoes much of the solve before it. With this many rounds to make up for
#: it, a large chain's first solve stops at this estimated gap, and dev accuracy is the same.
MANY_ROUNDS, ROUGH_START = 5, 0.6

#: Nodes x d x m from which a pass of inference is too slow to make in every round.
LARGE = 5e7


@dataclass(frozen=True)
class Schedule:
    """How closely the dual solver works on one problem.

    Attributes
    ----------
    gaps : Gaps
    estimates : bool
        Whether rounds trust the epochs' own estimate of the gap, so that only the final solve
        makes exact passes. So it is on a large problem with no ``tol``. Without a dev set, nobody
        sees such rounds' weights, and each stops as soon as it has beaten the one before.
    may_postpone : bool
        Whether a chain's triples may wait for the final solve. A step with them costs d^3, and
        ``A`` learns as well without; but the final solve then needs epochs to spare.
    may_start_rough : bool
        Whether the first solve may stop at `ROUGH_START`, if `MANY_ROUNDS` follow it.
    """

    gaps: Gaps
    estimates: bool = False
    may_postpone: bool = False
    may_start_rough: bool = False

    @classmethod
    def of(cls, problem: Problem, A: Array, options: SolverOptions, explores: bool) -> "Schedule":
        """Choose for a problem, whose dual state ``explores`` all labels in every epoch or not."""
        order = problem.structure.order
        if options.tol is not None:
            return cls(Gaps(options.tol, options.tol))
        if len(problem.labels) * A.size <= LARGE:
            return cls(GAPS)
        may_postpone = order == 2 and not is_identity(A) and options.max_iter >= 100
        return cls(LARGE_CHAIN_GAPS if order else LARGE_GAPS, not explores, may_postpone, order > 0)


def has_few_features(corpus: Corpus) -> bool:
    """Tell whether there are so many nodes a feature that long steps of ``A`` do not overfit."""
    n_nodes, n_features = corpus.features.shape
    return n_nodes > 20 * n_features


def default_loss(data: "Dataset", options: "Options") -> str:
    """Return the loss that ``"auto"`` means.

    With few labels, each against the rest is the more accurate, if each has a dimension of its
    own. With many, the hinge is: its costs spare it from forcing related labels far apart.
    But the first stays ahead on dense rows, and at finding labels from their names alone.
    """
    if data.kind == "chains":
        return "log" if options.l1 else "hinge"
    is_free = options.rank is None and not options.nuclear_penalty
    is_plain = is_free and is_word(options.label_vectors, "auto", "one-hot", "likeness")
    is_ahead = (data.has_vectors and data.featuriser is None) or len(data.only_named)
    are_few = len(data.labels) <= (MAX_CLASSIFIER_RANK if is_ahead else MANY_LABELS)
    return "squared_hinge" if options.l1 or (is_plain and are_few) else "hinge"


def default_C(data: "Dataset", options: "Options") -> float:
    """Return the ``C`` for a training set, and for options whose start is settled.

    Weights that average less than 1 are shares, as boosting gives, and ``C`` makes up for them.
    """
    unit = 1.0 if data.weights is None else min(data.weights[data.weights > 0].mean(), 1.0)
    if data.kind == "chains":
        return float(_tagger_C(data, options) / unit)
    return float(_classifier_C(data, options.loss, unit) / unit)


def _tagger_C(data: "Dataset", options: "Options") -> float:
    assert data.featuriser is not None
    shares = is_word(options.label_vectors, "likeness", "attributes", "pairs")
    if options.loss == "log":
        C = _calibrated_C(shares, data.corpus.features)
        # With an encoder, Greek and Basque are best calibrated at 1, and WNUT-17's F1 at 0.03.
        return min(C, 0.03 if data.has_spans else 1.0) if options.encoder is not None else C
    # An encoder's features overfit soonest, and for spans their part of a row is twice as long.
    if options.encoder is not None:
        return 0.01 if data.has_spans else 0.04
    # The default features' rows are twice as long as the basic ones.
    if data.featuriser.reads_tags:
        return 0.07
    return 0.2 if shares else 0.1  # vectors that overlap need larger weights for the same margin


def _classifier_C(data: "Dataset", loss: str, unit: float) -> float:
    """Return a classifier's ``C``. What it does depends on its product with a row's squared length.

    Where a label has many samples for each feature there is little to overfit, so it is larger.
    """
    assert data.scaling is not None
    if data.featuriser is not None:
        return TEXTS_C * UNIT_C[loss]
    n = len(data.corpus) if data.weights is None else data.weights.sum() / unit
    most = 10 if loss == "hinge" else 50  # the hinge's epochs grow with C
    plenty = np.clip((n / len(data.labels) / data.scaling.width / 4) ** 2, 1, most)
    return float(f"{UNIT_C[loss] * plenty / data.scaling.length**2:.2g}")


def _calibrated_C(shares: bool, X: Rows) -> float:
    """Return a tagger's ``C`` for the log loss. Dev accuracy is flat in it, so calibration decides.

    More features a token than the basic 16 make a model too sure of itself. Few tokens make a
    model too unsure, unless its labels share weights.
    """
    n = max(X.shape[0], 1)
    per_token = len(X.values) / n
    C = 4.0 if shares else 1.4 * np.cbrt(np.clip(2e5 / n, 1, 200))
    return round(float(C * 16 / np.clip(per_token, 16, 32)), 1)
