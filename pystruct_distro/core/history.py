"""The record of a fit."""

from dataclasses import dataclass, field

from .types import Array


@dataclass
class History:
    """How a fit went. None of it plays a part in prediction.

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
    """

    objective_curve: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    interrupted: bool = False
    timestamps: list[float] = field(default_factory=list)
    dev_metric: str = "accuracy"
    C: float | None = None
    first_vectors: Array | None = None
