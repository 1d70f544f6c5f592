"""The record of a fit."""

from dataclasses import dataclass, field


@dataclass
class History:
    """The objective and the dev score at the start and after each round, and how it ended."""

    objective_curve: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    interrupted: bool = False
    #: The seconds elapsed at the same points. Model files leave them out.
    timestamps: list[float] = field(default_factory=list)
