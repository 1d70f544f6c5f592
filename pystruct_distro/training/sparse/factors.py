"""Learning from held-out samples what each kind of evidence counts for, and what labels share.

The weights stay as they are. A softmax over each sample's likeliest labels has a coefficient for
each kind of evidence, and normal priors keep those sane when samples are few.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ...core.corpus import runs
from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...inference.sparse import (
    EVIDENCE,
    Factors,
    LabelEvidence,
    SparseWeights,
    best_labels,
    log_sum_exp,
    rivals,
)
from .relatives import Relatives

#: A held-out sample is judged on this many of its best labels, for each that samples truly have,
SHORTLIST = 64
#: but on at most this many.
LONGEST_SHORTLIST = 256


class _Belief(NamedTuple):
    """What a coefficient is before any sample is held out, how far off that may be, its floor."""

    mean: float
    spread: float
    least: float = -np.inf


_EVIDENCE = {
    "weights": _Belief(0.6, 0.5, 0.05),
    "any_weights": _Belief(3.0, 3.0, 0.0),
    "name": _Belief(0.5, 2.0),
    "whole_name": _Belief(0.5, 2.0),
    "prototype": _Belief(8.0, 8.0, 0.0),
}
_COMMONNESS = _Belief(0.2, 1.0)
_UNSEEN = _Belief(-0.5, 1.5, -3.0)  # the floor lets a text that spells out a name find its label
#: In the order of `Factors.flat`, but for the rivalry.
_FACTORS = [*(_EVIDENCE[kind] for kind in 2 * EVIDENCE), _COMMONNESS, _UNSEEN]
_RIVALRY = _Belief(1.0, 0.5, 0.0)
#: In the order of `Relatives`.
_SHARES = [_Belief(0.1, 0.3, 0.0), _Belief(0.05, 0.3, 0.0), _Belief(0.05, 0.3, 0.0)]
#: The most that one kind of relatives counts for, beside a label's own dimension.
MOST_SHARE = 0.35
#: Like labels always share a trace, so that each label has nearest ones.
LEAST_SHARES = (0.001, 0.0, 0.0)
#: Weights that are trained under shares bear this many times what fixed weights do.
TRAINED_GAIN = 2.0


class HeldSamples(NamedTuple):
    """Held-out rows, their sparse labels (n, m), and the rest as in `HeldOutScores`."""

    rows: Rows
    Y: Matrix
    weights: Array
    known_shares: Array


class Shortlists(NamedTuple):
    """The k best labels of n held-out samples.

    Attributes
    ----------
    terms : ndarray of float32, shape (n, k, p)
        What each of the `Factors` but the rivalry multiplies, and then each of any shares.
    truth : ndarray of bool, shape (n, k)
    missed : ndarray of shape (n,)
        How many true labels are not among them.
    weights : ndarray of shape (n,)
    """

    terms: Array
    truth: Array
    missed: Array
    weights: Array


def first_factors(of_sets: bool) -> Factors:
    """Return the factors before any sample is held out."""
    return Factors.of(np.array([*(belief.mean for belief in _FACTORS), _RIVALRY.mean * of_sets]))


def first_shares() -> Array:
    """Return the shares of the `Relatives` before any sample is held out."""
    return np.array([belief.mean for belief in _SHARES])


def shortlist_length(Y: Matrix) -> int:
    """Return on how many labels to judge samples like those with the labels ``Y`` (n, m)."""
    wanted = np.clip(SHORTLIST * Y.nnz // Y.shape[0], SHORTLIST, LONGEST_SHORTLIST)
    return int(min(wanted, Y.shape[1]))


def shortlists(
    model: SparseWeights, held: HeldSamples, k: int, relatives: Relatives | None = None
) -> Shortlists:
    """Gather what a model that was not trained on some samples says of their k best labels."""
    rows, Y, weights, _ = held
    labels, terms = [], []
    for chunk in model.chunks(rows):
        evidence = model.evidence(chunk)
        best = best_labels(model.combined(evidence), k)
        shared = [_over_relatives(evidence["weights"], each, best) for each in relatives or ()]
        terms.append(np.stack([*_terms(model, evidence, best), *shared], -1, dtype=np.float32))
        labels.append(best)
    listed = np.concatenate(labels)
    truth = Y[np.arange(len(listed))[:, None], listed].toarray() != 0
    return Shortlists(np.concatenate(terms), truth, Y.getnnz(axis=1) - truth.sum(axis=1), weights)


def learned_factors(folds: Sequence[Shortlists], of_sets: bool) -> Factors:
    """Return the likeliest factors."""
    held = _joined(folds, len(_FACTORS))
    flat = _softmax_coefficients(held, _FACTORS)
    return Factors.of(np.r_[flat, _rivalry(held, flat) if of_sets else 0.0])


def learned_shares(folds: Sequence[Shortlists]) -> tuple[Array, float]:
    """Return the likeliest shares of the `Relatives`, from shortlists under one-hot vectors.

    The second result is the `mean_loss` that sharing gives with those vectors' weights.
    """
    held = _joined(folds, len(_FACTORS + _SHARES))
    flat = _softmax_coefficients(held, _FACTORS + _SHARES)
    loss = mean_loss(folds, flat)
    # Shares are measured against what a unit of its own dimension is worth to a true label.
    linear, curved = (
        EVIDENCE.index(kind) + np.array([0, len(EVIDENCE)]) for kind in ("weights", "any_weights")
    )
    sums = np.abs(held.terms[held.truth]).sum(axis=0)
    if not sums[linear].any():
        return first_shares(), loss
    worth = (sums[linear] @ flat[linear] + sums[curved] @ flat[curved]) / sums[linear].sum()
    shares = TRAINED_GAIN * flat[len(_FACTORS) :] / worth
    return np.asarray(shares.clip(LEAST_SHARES, MOST_SHARE)), loss


def mean_loss(folds: Sequence[Shortlists], coefficients: Array) -> float:
    """Return the softmax's loss. A true label that is not listed counts as the last that is."""
    held = _joined(folds, len(coefficients))
    scores = held.terms @ coefficients.astype(np.float32)
    losses = log_sum_exp(scores) - scores
    totals = (losses * held.truth).sum(axis=1) + held.missed * losses.max(axis=1)
    return float(held.weights @ totals / len(totals))


def _joined(folds: Sequence[Shortlists], n_terms: int) -> Shortlists:
    """Return all the folds' samples, with their first terms."""
    cut = [fold._replace(terms=fold.terms[..., :n_terms]) for fold in folds]
    return Shortlists(*map(np.concatenate, zip(*cut, strict=True)))


def _terms(model: SparseWeights, evidence: LabelEvidence, best: Array) -> list[Array]:
    """List what each factor multiplies for the labels ``best``; all of shape (n, k)."""
    listed = {kind: np.take_along_axis(values, best, axis=1) for kind, values in evidence.items()}
    kinds = [listed.get(kind, 0) for kind in EVIDENCE]
    rarity = model.rarity[best]
    frequent, rare = [each * (1 - rarity) for each in kinds], [each * rarity for each in kinds]
    return [*frequent, *rare, *(term[best] for term in model.bias_terms)]


def _over_relatives(z: Array, relatives: Matrix, best: Array) -> Array:
    """Return ``z @ relatives.T`` for only the labels ``best`` (n, k)."""
    starts = relatives.indptr[best.ravel()]
    lengths = relatives.indptr[best.ravel() + 1] - starts
    entries = runs(starts, lengths)
    places = np.arange(best.size).repeat(lengths)
    values = relatives.data[entries] * z[places // best.shape[1], relatives.indices[entries]]
    return np.bincount(places, values, best.size).reshape(best.shape)


def _softmax_coefficients(held: Shortlists, beliefs: Sequence[_Belief]) -> Array:
    targets = held.truth * held.weights[:, None].astype(np.float32)
    totals = targets.sum(axis=1, keepdims=True)

    def loss(scores: Array) -> tuple[float, Array]:
        logs = scores - log_sum_exp(scores)
        return -np.sum(targets * logs, dtype=float), totals * np.exp(logs) - targets

    centred = held.terms - held.terms.mean(axis=1, keepdims=True)  # a softmax is blind to this
    return _most_likely(centred, loss, beliefs)


def _rivalry(held: Shortlists, factors: Array) -> float:
    """Return the `Factors.rivalry` with which one threshold best tells the true labels."""
    scores = held.terms @ factors.astype(np.float32)

    def loss(odds: Array) -> tuple[float, Array]:
        losses = np.logaddexp(0, odds) - held.truth * odds
        return held.weights @ losses.sum(axis=1), held.weights[:, None] * (expit(odds) - held.truth)

    terms = np.stack(np.broadcast_arrays(scores, -rivals(scores), np.float32(1)), axis=-1)
    beliefs = [_Belief(1.0, 0.5, 0.05), _RIVALRY, _Belief(0.0, 10.0)]
    slope, rivalry, _ = _most_likely(terms, loss, beliefs)
    return float(min(rivalry / slope, 1.0))


def _most_likely(
    terms: Array, loss: Callable[[Array], tuple[float, Array]], beliefs: Sequence[_Belief]
) -> Array:
    """Minimise ``loss(terms @ factors)``, which also gives its gradient, under normal priors."""
    mean, spread, least = map(np.array, zip(*beliefs, strict=True))
    flat = terms.reshape(-1, len(mean))
    # In these units the objective curves about alike in every factor.
    squares = np.einsum("ij,ij->j", flat, flat) / terms.shape[1]
    units = 1 / np.sqrt(1 + squares * spread**2)

    def objective(moves: Array) -> tuple[float, Array]:
        deviations = moves * units
        factors = (mean + spread * deviations).astype(np.float32)
        value, slopes = loss((flat @ factors).reshape(terms.shape[:2]))
        gradient = spread * (slopes.astype(np.float32).ravel() @ flat) + deviations
        return value + deviations @ deviations / 2, gradient * units

    floors = (least - mean) / (spread * units)
    bounds = [(floor, None) for floor in floors]
    found = minimize(objective, 0 * mean, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6)
    return np.asarray(mean + spread * units * found.x)
