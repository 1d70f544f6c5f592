"""The record of a fit: what was planned, and how it went. It plays no part in prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..core.types import Array


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Every choice that a fit makes. Print it to see each with its reason.

    Attributes
    ----------
    weights : {"dense", "sparse"}
        Whether each feature has a weight in every dimension, or for only some labels.
    loss : {"hinge", "squared_hinge", "log"}
    C : float
    label_vectors : str
        The name of their start, or ``"given"``.
    rank : int
        Their dimensions.
    n_rounds : int
        The most updates that they get.
    use_names : bool
        Whether the name of a label that has examples counts as one more text.
    scale : bool
        Whether columns in very different units are put on one footing.
    calibrate : bool
        Whether held-out samples set the probabilities and thresholds.
    entity_margin : float
        For span tags under the hinge: a factor on the margin of all but ``"O"``, for more recall.
    runtime : {"onnx", "torch"} or None
        What runs the encoder, if there is one.
    reasons : mapping of str to str
        By the name of each choice. A choice with no reason does not apply to the data.
    """

    weights: str = "dense"
    loss: str
    C: float
    label_vectors: str
    rank: int
    n_rounds: int
    use_names: bool = True
    scale: bool
    calibrate: bool
    entity_margin: float = 1.0
    runtime: str | None = None
    reasons: Mapping[str, str] = field(compare=False, repr=False)

    def changed(self, reason: str, **choices: Any) -> "Plan":
        """Return the plan with other values for some choices, for one reason."""
        return replace(self, **choices, reasons={**self.reasons, **dict.fromkeys(choices, reason)})

    def as_json(self) -> dict[str, Any]:
        """Return the plan as a model file keeps it."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_json(cls, data: dict[str, Any] | None) -> "Plan | None":
        """Invert `as_json`. Choices that this release does not know are left out."""
        if data is None:
            return None
        reasons = data.get("reasons")
        if not isinstance(reasons, dict) or not set(map(type, reasons.values())) <= {str}:
            raise ValueError("its plan must give its reasons as strings")
        return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})

    def __str__(self) -> str:
        names = [each.name for each in fields(self) if each.name in self.reasons]
        choices = [f"{name}={getattr(self, name)!r}" for name in names]
        width = max(map(len, choices), default=0)
        rows = zip(choices, names, strict=True)
        return "\n".join(f"{choice:{width}}  {self.reasons[name]}" for choice, name in rows)


@dataclass
class History:
    """How a fit went.

    Attributes
    ----------
    objective_curve, dev_scores, timestamps : list of float
        The objective, the dev score and the seconds elapsed, at the start and after each round.
        Model files leave the seconds out.
    interrupted : bool
        Whether Ctrl-C ended it.
    dev_metric : {"accuracy", "span F1", "micro F1"}
    C : float or None
        The value used, if that is known.
    first_vectors : ndarray of float32, shape (d, m), or None
        Where the label vectors started, if they moved and that is known.
    plan : Plan or None
        Files before format 4 have none.
    """

    objective_curve: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    interrupted: bool = False
    timestamps: list[float] = field(default_factory=list)
    dev_metric: str = "accuracy"
    C: float | None = None
    first_vectors: Array | None = None
    plan: Plan | None = None
