"""From a model's scores to its answers and their probabilities."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.types import Array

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
        Added to the log odds of each label in a set.
    noise : float
        The share of single labels that could be any, whatever the scores.
    scope : (slope, intercept) or None
        The log odds that any label fits a sample, as a line in its `leads`.
    """

    bias: Array | None = None
    temperature: float | None = None
    shift: float = 0.0
    noise: float = 0.0
    scope: tuple[float, float] | None = None

    @classmethod
    def of_loss(cls, loss: str, of_sets: bool = False) -> "Decision":
        """Return what is known with no held-out samples: the log loss trains log odds itself."""
        if loss != "log":
            return cls()
        return cls(temperature=0.5 if of_sets else 1.0)  # off scores minus what on does

    def numbers(self) -> dict[str, Any]:
        """Return all but the bias as JSON data."""
        names = "temperature", "shift", "noise", "scope"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def of_numbers(cls, data: dict[str, Any], bias: Array | None) -> "Decision":
        """Invert `numbers`, and refuse what no training could have given."""
        temperature, shift = data.get("temperature"), data.get("shift", 0.0)
        noise, scope = data.get("noise", 0.0), data.get("scope")
        is_line = isinstance(scope, list) and len(scope) == 2 and all(map(_is_finite, scope))
        is_sound = (
            (temperature is None or _is_finite(temperature, 1e-30))
            and _is_finite(shift)
            and _is_finite(noise)
            and 0 <= noise < 1
            and (scope is None or is_line)
        )
        if not is_sound:
            raise ValueError(f"its decision cannot be {data!r:.80}")
        return cls(bias, temperature, shift, noise, scope and (scope[0], scope[1]))

    def with_labels(self, places: Array, m: int) -> "Decision":
        """Return the decision for m labels, among which the present ones have these places."""
        if self.bias is None:
            return self
        bias = np.zeros(m, np.float32)
        bias[places] = self.bias
        return replace(self, bias=bias)

    def log_probabilities(self, scores: Array, of_sets: bool) -> Array:
        """Turn a classifier's scores, of shape (n, m) and with the bias, into log probabilities."""
        odds = scores / self.required_temperature()
        if of_sets:
            return np.asarray(-np.logaddexp(0, -odds - self.shift))
        odds -= odds.max(axis=1, keepdims=True)
        odds -= np.log(np.exp(odds).sum(axis=1, keepdims=True))
        if not self.noise:
            return np.asarray(odds)
        uniform = math.log(self.noise / scores.shape[1])
        return np.asarray(np.logaddexp(odds + math.log1p(-self.noise), uniform))

    def confidence(self, scores: Array, of_sets: bool, known_shares: Array) -> Array:
        """Return the chance that each of n answers is right, from scores as above; shape (n,).

        ``known_shares`` has the share of each text's terms that the model knows.
        """
        chances = np.exp(self.log_probabilities(scores, of_sets))
        if of_sets:  # every label must be rightly on or off
            found = np.where(scores > 0, chances, 1 - chances).prod(axis=1)
        else:
            found = chances.max(axis=1)
        if self.scope is not None:
            slope, intercept = self.scope
            odds = slope * leads(scores, scores.max(axis=1), known_shares) + intercept
            found = np.minimum(found, np.exp(-np.logaddexp(0, -odds)))
        return np.asarray(found * (known_shares > 0))

    def required_temperature(self) -> float:
        """Return the temperature, or say how to get one."""
        if self.temperature is None:
            raise ValueError(
                "this model has no probabilities, since it was trained with calibrate=False or by "
                "an earlier release. Refit it to get them"
            )
        return self.temperature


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


def _is_finite(value: Any, least: float = -math.inf) -> bool:
    return type(value) in (int, float) and least < value < math.inf
