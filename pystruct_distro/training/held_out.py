"""The one stage that holds training samples out.

A model's scores on its own training set are too good to learn anything from. So the samples are
dealt into folds, and each fold is scored by a model that was trained on the others.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.types import Array
from ..trained.classifier import TrainedClassifier
from ..trained.history import Plan
from .data.samples import Samples
from .options import Options
from .solve import solve
from .unseen_labels import matching_names

FOLDS = 5
#: Folds are held out until so many samples have been scored, or all.
ENOUGH = 1500


class Scores(NamedTuple):
    """Held-out samples' scores (n, m), true labels as (n, m) flags, and weights (n,)."""

    scores: Array
    truth: Array
    weights: Array


class HeldOut:
    """The folds of one training set."""

    def __init__(self, data: Samples, options: Options) -> None:
        self.data, self.options = data, replace(options, verbose=0)

    def scores(self, plan: Plan, enough: int = ENOUGH) -> Scores | None:
        """Score the held-out samples under a plan; None if none can be held out."""
        data, found = self.data, []
        for rows in self._folds(enough):
            part, held = data.split(np.setdiff1d(np.arange(data.n_examples), rows), rows)
            model = solve(part, self.options, plan)
            if model.history.interrupted:
                raise KeyboardInterrupt
            assert isinstance(model, TrainedClassifier)
            scores = matching_names(model, data).scores(held.features)
            weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
            found.append(Scores(scores, held.gold.matrix().toarray() > 0, weights))
        return Scores(*map(np.concatenate, zip(*found, strict=True))) if found else None

    def _folds(self, enough: int) -> list[Array]:
        """List each fold's rows. A label's only sample stays in training."""
        data, n = self.data, self.data.n_examples
        labels = data.Y[:n] if data.kind == "rows" else np.zeros(n, dtype=np.int64)
        dealt = np.argsort(labels, kind="stable")
        dealt = dealt[np.bincount(labels)[labels[dealt]] > 1]
        folds = [dealt[k::FOLDS] for k in range(min(FOLDS, len(dealt)))]
        return folds[: 1 + enough * FOLDS // max(len(dealt), 1)]
