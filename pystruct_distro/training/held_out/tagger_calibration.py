"""A tagger's temperature, fitted to the answers that it gives for held-out sentences.

An answer is a predicted span, or a predicted label where the labels are no span tags. The fit
minimises the squared gap between each answer's probability and whether it was right. The likelihood
of the true labels would do worse: most tokens are plainly ``O``, and those would decide it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ...core.types import Array
from ...inference.lattice import Lattice
from ...labels.spans import SpanReader, Spans
from ...labels.targets import GAP
from ...trained.decision import Decision
from ...trained.tagger import TrainedTagger
from .sentences import TaggedFold

#: Where the fit starts, and stays if nothing can be held out.
TAGGER_TEMPERATURES = {"hinge": 0.25, "log": 1.0}
#: Weights grow with the training set, and the best temperature with this power of its size. That
#: was measured between an eighth and the whole of three treebanks and three sets of spans.
GROWTH = {"hinge": 0.14, "log": 0.08}
#: The weight of a penalty on any move from the start. It keeps a few easy answers from certainty.
MOVE_PENALTY = 0.5
#: Whole sentences are answers too. Together they weigh at most this share of the spans or labels.
WHOLE = 0.25
#: With more labels than this, sums over labellings are estimated from some of them.
MOST_EXACT_LABELS = 30
# The fit ends when the temperature moves by less than this share, which is below its noise.
_TOLERANCE = 0.03


class _Answers(NamedTuple):
    """The n answers for some held-out sentences.

    Attributes
    ----------
    chances : callable
        From a temperature and a shift to their probabilities, of shape (n,).
    are_right, weights : ndarray of shape (n,)
    """

    chances: Callable[[float, float], Array]
    are_right: Array
    weights: Array


def calibrate_tagger(tagger: TrainedTagger, held: Sequence[TaggedFold]) -> Decision:
    """Return a tagger's decision with the temperature and the shift that suit held-out answers."""
    usual = TAGGER_TEMPERATURES[tagger.loss]
    answers = [_answers(tagger, each) for each in held]

    def decision(point: Array) -> Decision:
        temperature = usual * np.exp(point[0])
        shift = point[1:].sum()
        return replace(tagger.decision, temperature=float(temperature), shift=float(shift))

    def gaps(point: Array) -> Array:
        tried = decision(point)
        found = [np.sqrt(MOVE_PENALTY) * point]
        for chances, are_right, weights in answers:
            gap = chances(tried.required_temperature(), tried.shift) - are_right
            found.append(np.sqrt(weights) * gap)
        return np.concatenate(found)

    has_shift = tagger.has_spans and tagger.span_reader.outside.any()
    return decision(_least_squares(gaps, np.zeros(2 if has_shift else 1)))


def _least_squares(gaps: Callable[[Array], Array], start: Array) -> Array:
    # The steps of the differences are relative, and must show in float32: so it works at 1, not 0.
    found = least_squares(
        lambda point: gaps(point - 1), start + 1, diff_step=0.01, xtol=_TOLERANCE, ftol=1e-3
    )
    return np.asarray(found.x - 1)


def _answers(tagger: TrainedTagger, held: TaggedFold) -> _Answers:
    """List the answers that can be checked: the spans or labels, and then the whole sentences."""
    gold, bias, m = held.samples.gold, tagger.decision.bias, len(tagger.labels)
    biased = held.lattice if bias is None else held.lattice.shifted(bias)
    best, scores = biased.best()
    thinning = biased.thinning() if m > MOST_EXACT_LABELS else 0.0
    is_checked = (gold.numbers != GAP) & np.isfinite(scores)[gold.owners]
    wholes = np.flatnonzero((gold.per_sample(~is_checked) == 0) & (np.diff(gold.offsets) > 0))
    if tagger.has_spans:
        reader = tagger.span_reader
        spans = _checked_spans(reader, best, is_checked, gold.offsets)
        expected = set(zip(*reader.read(np.minimum(gold.numbers, m), gold.offsets), strict=True))
        are_right = np.array([span in expected for span in zip(*spans, strict=True)], dtype=bool)
        tokens, outside = spans.first, reader.outside
    else:
        tokens = np.flatnonzero(is_checked)
        outside = np.zeros(m, bool)
        are_right = best[tokens] == gold.numbers[tokens]

    def of_parts(odds: Lattice) -> Array:
        if tagger.has_spans:
            return odds.span_probabilities(spans, reader.roles)
        return np.asarray(odds.marginals()[tokens, best[tokens]])

    def chances(temperature: float, shift: float) -> Array:
        odds = held.lattice.tempered(temperature * held.share ** GROWTH[tagger.loss])
        odds = odds.shifted(thinning + np.float32(shift) * outside)
        with np.errstate(invalid="ignore"):  # in a sentence that has no valid labelling
            return np.r_[of_parts(odds), np.exp(odds.log_probabilities(best)[wholes])]

    is_whole = gold.per_sample(best != gold.numbers)[wholes] == 0
    of_whole = min(WHOLE * max(len(tokens), 1) / max(len(wholes), 1), 1)
    weights = np.r_[held.weights[gold.owners[tokens]], of_whole * held.weights[wholes]]
    return _Answers(chances, np.r_[are_right, is_whole], weights)


def _checked_spans(reader: SpanReader, best: Array, is_checked: Array, offsets: Array) -> Spans:
    """Return the predicted spans whose tokens, and the two beside them, have gold labels."""
    spans = reader.read(best, offsets)
    n_unchecked = np.r_[0, np.cumsum(~is_checked)]
    before, after = np.maximum(spans.first - 1, 0), np.minimum(spans.last + 2, len(best))
    is_kept = n_unchecked[after] == n_unchecked[before]
    return Spans(*(column[is_kept] for column in spans))
