"""The tuned defaults of training. Each was chosen on dev data, for the reason beside it."""

from typing import TYPE_CHECKING

import numpy as np

from ..checks import is_word
from ..core.rows import Rows

if TYPE_CHECKING:
    from .data.dataset import Dataset
    from .options import Options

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
