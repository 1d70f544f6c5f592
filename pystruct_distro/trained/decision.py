"""From a model's scores to its answers and their probabilities."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.types import Array, Matrix

#: A sample's `leads` are measured against the mean of at most this many of its best scores.
LABELS_IN_VIEW = 100


@dataclass(frozen=True, eq=False)
class Decision:
    """What held-out samples taught about the scores. Training in batches leaves it alone.

    Attributes
    ----------
    bias : ndarray of float32, shape (m,), or None
        Added to each label's score. It is the threshold of a label in a set, a tagger's trade of
        precision for recall, and the help for a label that has only a name.
    temperature : float or None
        Scores over this are log odds. None if nothing is known of that.
    shift : float
        Added to the log odds of each label in a set, or of a token outside spans.
    noise : float
        The share of single labels that could be any, whatever the scores.
    scope : (slope, intercept) or None
        The log odds that any label fits a sample, as a line in its `leads`.
    gives_best : bool
        Whether a set always has its best label, since no sample in training had none. Its
        probabilities are then those given that it is not empty.
    """

    bias: Array | None = None
    temperature: float | None = None
    shift: float = 0.0
    noise: float = 0.0
    scope: tuple[float, float] | None = None
    gives_best: bool = False

    @classmethod
    def of_loss(cls, loss: str, of_sets: bool = False) -> "Decision":
        """Return what is known with no held-out samples: the log loss trains log odds itself."""
        if loss != "log":
            return cls()
        return cls(temperature=0.5 if of_sets else 1.0)  # off scores minus what on does

    def numbers(self) -> dict[str, Any]:
        """Return all but the bias as JSON data."""
        names = "temperature", "shift", "noise", "scope", "gives_best"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def of_numbers(cls, data: dict[str, Any], bias: Array | None) -> "Decision":
        """Invert `numbers`, and refuse what no training could have given."""
        temperature, shift = data.get("temperature"), data.get("shift", 0.0)
        noise, scope = data.get("noise", 0.0), data.get("scope")
        gives_best = data.get("gives_best", False)
        is_line = isinstance(scope, list) and len(scope) == 2 and all(map(_is_finite, scope))
        is_sound = (
            (temperature is None or _is_finite(temperature, 1e-30))
            and _is_finite(shift)
            and _is_finite(noise)
            and 0 <= noise < 1
            and (scope is None or is_line)
            and isinstance(gives_best, bool)
        )
        if not is_sound:
            raise ValueError(f"its decision cannot be {data!r:.80}")
        return cls(bias, temperature, shift, noise, scope and (scope[0], scope[1]), gives_best)

    def with_labels(self, places: Array, m: int) -> "Decision":
        """Return the decision for m labels, among which the present ones have these places."""
        if self.bias is None:
            return self
        bias = np.zeros(m, np.float32)
        bias[places] = self.bias
        return replace(self, bias=bias)

    def members(self, scores: Array) -> Array:
        """Flag the labels in each sample's set, from scores of shape (n, m) with the bias."""
        flags = scores > 0
        flags[np.arange(len(scores)), scores.argmax(axis=1)] |= self.gives_best
        return flags

    def log_probabilities(self, scores: Array, of_sets: bool, labels: Array | None = None) -> Array:
        """Turn a classifier's scores, of shape (n, m) and with the bias, into log probabilities.

        They are those of all labels, or of each sample's ``labels``, which has shape (n, k).
        """
        temperature = self.required_temperature()
        wanted = scores if labels is None else np.take_along_axis(scores, labels, axis=1)
        if of_sets:
            alone = _log_sigmoid(wanted / temperature + self.shift)
            return np.asarray(np.minimum(alone - self._log_possible(scores), 0))
        top = scores.max(axis=1, keepdims=True)
        total = np.exp((scores - top) / temperature).sum(axis=1, keepdims=True)
        logarithms = (wanted - top) / temperature - np.log(total)
        if not self.noise:
            return np.asarray(logarithms)
        uniform = math.log(self.noise / scores.shape[1])
        return np.asarray(np.logaddexp(logarithms + math.log1p(-self.noise), uniform))

    def confidence(self, scores: Array, of_sets: bool, known_shares: Array) -> Array:
        """Return the chance that each of n answers is right, from scores as above; shape (n,).

        ``known_shares`` has the share of each text's terms that the model knows.
        """
        if not of_sets:
            best = scores.argmax(axis=1, keepdims=True)
            chances = np.exp(self.log_probabilities(scores, of_sets, best))
            return self._in_scope(chances.ravel(), scores, scores.max(axis=1), known_shares)
        members, odds = self.members(scores), scores / self.required_temperature() + self.shift
        rightly = _log_sigmoid(np.where(members, odds, -odds)).sum(axis=1, keepdims=True)
        found = np.exp(np.minimum(rightly - self._log_possible(scores), 0)).ravel()
        capped = self._in_scope(found, scores, scores.max(axis=1), known_shares)
        # The empty set is the right answer where no label fits.
        return np.where(members.any(axis=1), capped, found * (known_shares > 0))

    def group_confidence(self, scores: Array, groups: Matrix, known_shares: Array) -> Array:
        """Return the chance that a sample's one label is in each of some groups; shape (g, n).

        ``groups`` flags their labels, in a sparse matrix of shape (g, m).
        """
        chances = np.exp(self.log_probabilities(scores, False))
        found = groups @ chances.T
        with np.errstate(divide="ignore"):  # a group scores as one label of its probability would
            gains = self.required_temperature() * np.log(found / chances.max(axis=1))
        tops = scores.max(axis=1) + gains.clip(0)
        return self._in_scope(found, scores, tops, known_shares)

    def _log_possible(self, scores: Array) -> Array | float:
        """Return the log chance that labels drawn each by itself make a set that can occur."""
        if not self.gives_best:
            return 0.0
        odds = scores / self.required_temperature() + self.shift
        return log_any(_log_sigmoid(-odds).sum(axis=1, keepdims=True))

    def _in_scope(self, chances: Array, scores: Array, top: Array, known_shares: Array) -> Array:
        """Cap the chances of answers that score ``top`` at the chance that any label fits."""
        if self.scope is not None:
            slope, intercept = self.scope
            odds = slope * leads(scores, top, known_shares) + intercept
            chances = np.minimum(chances, np.exp(_log_sigmoid(odds)))
        return np.asarray(chances * (known_shares > 0))

    def required_temperature(self) -> float:
        """Return the temperature, or say how to get one."""
        if self.temperature is None:
            raise ValueError(
                "this model has no probabilities, since it was trained with calibrate=False or by "
                "an earlier release. Refit it to get them"
            )
        return self.temperature


def best_columns(scores: Array, k: int) -> Array:
    """Return each row's k best columns, best first. Of a tie, the first comes first."""
    least = np.partition(scores, -k, axis=1)[:, [-k]]
    rows, columns = np.nonzero(scores >= least)
    order = np.lexsort((-scores[rows, columns], rows))
    starts = np.searchsorted(rows, np.arange(len(scores)))
    return np.asarray(columns[order][starts[:, None] + np.arange(k)])


def best_scores(scores: Array, k: int) -> Array:
    """Return each row's k highest scores, or all, from the highest down."""
    k = min(k, scores.shape[1])
    return np.sort(np.partition(scores, -k, axis=1)[:, -k:], axis=1)[:, ::-1]


def leads(scores: Array, top: Array, known_shares: Array) -> Array:
    """Measure how strongly each of n samples points to the label that scores ``top``.

    A row has the same length however few of its text's terms are known, and that is undone here:
    ``(top - mean score) * known_share ** 2``.
    """
    return np.asarray((top - best_scores(scores, LABELS_IN_VIEW).mean(axis=1)) * known_shares**2)


def log_any(log_none: Array) -> Array:
    """Return the log chance that any label is on, given the log chance that none is."""
    return np.asarray(np.log(np.maximum(-np.expm1(log_none), np.finfo(np.float32).tiny)))


def _log_sigmoid(odds: Array) -> Array:
    return np.asarray(np.minimum(odds, 0) - np.log1p(np.exp(-np.abs(odds))))  # logaddexp is slower


def _is_finite(value: Any, least: float = -math.inf) -> bool:
    return type(value) in (int, float) and least < value < math.inf
