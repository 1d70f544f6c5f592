"""What a comparison measures of each fit, and how two systems are compared in pairs."""

from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..core.types import Array
from ..evaluation.match import Match, Ratio

#: The share of intervals that hold the true difference.
CONFIDENCE = 0.95


class Quality(NamedTuple):
    """How good some predictions are.

    Attributes
    ----------
    accuracy : Ratio
    headline : Ratio
        What systems are tuned and compared by: F1 for spans and for sets, or else the accuracy.
    n_rare, rare_hits : int
        How many of the gold labels are `rare_labels`, and how many of those were found.
    """

    accuracy: Ratio
    headline: Ratio
    n_rare: int
    rare_hits: int

    @classmethod
    def of(cls, match: Match, metric: str, counts: Array) -> "Quality":
        """Measure a match, given how often each of the model's labels stood in training."""
        expected, _, hits = match.by_label()
        rare = rare_labels(counts)
        n_rare, rare_hits = int(expected[rare].sum()), int(hits[rare].sum())
        return cls(match.accuracy, match.score(metric), n_rare, rare_hits)


def rare_labels(counts: Array) -> Array:
    """Return the rarer half of the labels that training has, and any that tie with those."""
    seen = counts[counts > 0].tolist() or [0]
    most = min(median_low(seen), max(seen) - 1)  # The commonest are never rare.
    return np.flatnonzero((counts > 0) & (counts <= most))


class Difference(NamedTuple):
    """By how much one system's mean score exceeds another's, with its interval."""

    mean: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        """Whether chance could account for it."""
        return self.low <= 0 <= self.high


def paired_difference(first: Sequence[Ratio], second: Sequence[Ratio]) -> Difference:
    """Compare two systems, given the score of each of their seeds on the same samples.

    Two things vary by chance, and their variances add. The test set is a draw of whole samples:
    its share is the spread of what each sample adds to the difference (the delta method), so
    mistakes that both systems make cancel. Each system's runs are a draw of seeds. The interval
    is Student's, with Welch's degrees of freedom, so few seeds or few samples widen it.
    """
    values = [np.array([ratio.value for ratio in runs]) for runs in (first, second)]
    mean = float(values[0].mean() - values[1].mean())
    shares = _shares(first) - _shares(second)
    n = int(np.count_nonzero(sum(ratio.possible for ratio in (*first, *second))))
    if n < 2:
        return Difference(mean, -1.0, 1.0)
    # As if one more sample had told them apart: a handful that all point one way prove nothing.
    floor = 1 / max(np.mean([ratio.possible.sum() for ratio in (*first, *second)]), 1) ** 2
    # Each source of chance has a variance, and degrees of freedom.
    parts = [(shares @ shares * n / (n - 1) + floor, n - 1)]
    parts += [(runs.var(ddof=1) / len(runs), len(runs) - 1) for runs in values if len(runs) > 1]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / df for part, df in parts)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * np.sqrt(variance))
    return Difference(mean, max(mean - margin, -1.0), min(mean + margin, 1.0))


def _shares(runs: Sequence[Ratio]) -> Array:
    """Give how far each sample lifts the mean score, of shape (n_samples,)."""
    return np.mean([ratio.influence for ratio in runs], axis=0)
