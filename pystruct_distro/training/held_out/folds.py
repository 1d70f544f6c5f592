"""Dealing samples into folds, and training a fold's model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...core.types import Array
from ...trained.history import Plan
from ...trained.model import Trained
from ..data.dataset import Dataset
from ..options import Options
from ..solve import solve

#: Three folds give twice the evidence of five for the same training time, and choose as well.
FOLDS = 3
#: No more samples than this are held out in all. They show a gain of about one point.
MOST_HELD_OUT = 2000
#: The most rounds that a fold's label vectors get. Later ones change its scores little.
MOST_ROUNDS = 2


class Fold(NamedTuple):
    """The indices of the samples that are trained on, and of those that are then scored."""

    trained_on: Array
    held_out: Array


def make_folds(
    strata: Array,
    seed: int,
    n_folds: int = FOLDS,
    holds_out_singles: bool = False,
    most: int = MOST_HELD_OUT,
) -> list[Fold]:
    """Deal n samples into folds, each with its share of every stratum.

    Parameters
    ----------
    strata : ndarray of int, shape (n,)
        Each sample's label, or zeros. The samples are in an order that their content decides.
    seed : int
    n_folds : int
        There are fewer once the ``most`` samples are in them.
    holds_out_singles : bool
        Whether the only sample of a stratum is held out too.
    most : int

    Returns
    -------
    list of Fold
        Any first part of a fold's ``trained_on`` has its share of every stratum too.
    """
    random = np.random.default_rng(seed)
    sizes = np.bincount(strata, minlength=1)
    shuffled = random.permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    stratum = strata[grouped]
    # Each stratum's samples are spaced evenly from 0 to 1, so any run of places is a fair draw.
    ranks = np.arange(len(stratum)) - np.searchsorted(stratum, stratum)
    places = (ranks + random.random(len(sizes))[stratum]) / sizes[stratum]
    dealt = grouped[np.argsort(places, kind="stable")]
    is_single = (sizes[strata[dealt]] == 1) & (not holds_out_singles)
    singles, dealt = dealt[is_single], dealt[~is_single]

    size = min(-(-len(dealt) // n_folds), most)
    starts = range(0, min(len(dealt), most), size) if len(strata) > 1 and size else ()
    return [
        Fold(np.r_[singles, dealt[start + size :], dealt[:start]], dealt[start : start + size])
        for start in starts
    ]


def fold_model(part: Dataset, options: Options, plan: Plan, **solving: Any) -> Trained:
    """Train a fold's model by our own solver, in silence and in few rounds."""
    quick = replace(plan, n_rounds=min(plan.n_rounds, MOST_ROUNDS))
    return solve(part, replace(options, verbose=0, backend=None), quick, **solving)
