"""From a model's scores to its answers and their probabilities."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.types import Array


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
    """

    bias: Array | None = None
    temperature: float | None = None
    shift: float = 0.0

    @classmethod
    def of_loss(cls, loss: str, of_sets: bool = False) -> "Decision":
        """Return what is known with no held-out samples: the log loss trains log odds itself."""
        if loss != "log":
            return cls()
        return cls(temperature=0.5 if of_sets else 1.0)  # off scores minus what on does

    def numbers(self) -> dict[str, Any]:
        """Return all but the bias as JSON data."""
        return {"temperature": self.temperature, "shift": self.shift}

    @classmethod
    def of_numbers(cls, data: dict[str, Any], bias: Array | None) -> "Decision":
        """Invert `numbers`, and refuse what no training could have given."""
        temperature, shift = data.get("temperature"), data.get("shift", 0.0)
        is_sound = _is_finite(shift) and (temperature is None or _is_finite(temperature, 1e-30))
        if not is_sound:
            raise ValueError(f"its decision cannot be {data!r:.80}")
        return cls(bias, temperature, shift)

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
        return np.asarray(odds - np.log(np.exp(odds).sum(axis=1, keepdims=True)))

    def required_temperature(self) -> float:
        """Return the temperature, or say how to get one."""
        if self.temperature is None:
            raise ValueError(
                "this model has no probabilities, since it was trained with calibrate=False or by "
                "an earlier release. Refit it to get them"
            )
        return self.temperature


def _is_finite(value: Any, least: float = -math.inf) -> bool:
    return type(value) in (int, float) and least < value < math.inf
