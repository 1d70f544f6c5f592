"""numba versions of pystruct's three Cython functions. Added to pystruct by pystruct_distro.

numba checks no bounds, so shapes and labels are checked before anything is written.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:  # Neither the install nor the home folder can hold a cache.
        return numba.njit(function)


def crammer_singer_joint_feature(X: np.ndarray, Y: np.ndarray, out: np.ndarray) -> None:
    """Add each sample to the row of `out` that its label names.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    Y : integer ndarray of shape (n_samples,)
    out : float ndarray of shape (n_classes, n_features)
    """
    if not (isinstance(X, np.ndarray) and X.ndim == out.ndim == 2 and X.shape[1] == out.shape[1]):
        raise ValueError(
            f"Expected a dense array with {out.shape[-1]} columns, "
            f"got {type(X).__name__} of shape {np.shape(X)}."
        )
    _add_rows(X, _checked_labels(Y, len(X), len(out)), out)


def loss_augment_unaries(
    unary_potentials: np.ndarray, y: np.ndarray, class_weight: np.ndarray
) -> None:
    """Add the weight of each node's true label to its other states, in place.

    Parameters
    ----------
    unary_potentials : float ndarray of shape (n_nodes, n_states)
    y : integer ndarray of shape (n_nodes,)
    class_weight : ndarray of shape (n_states,)
    """
    n_nodes, n_states = unary_potentials.shape
    if unary_potentials.dtype.kind != "f":
        raise ValueError(f"Unary potentials must be floats, got {unary_potentials.dtype}.")
    weights = np.asarray(class_weight, dtype=np.float64)
    if weights.ndim != 1 or len(weights) < n_states:
        raise ValueError(f"Expected {n_states} class weights, got shape {weights.shape}.")
    _add_losses(unary_potentials, _checked_labels(y, n_nodes, n_states), weights)


def viterbi(score: np.ndarray, trans_score: np.ndarray) -> np.ndarray:
    """Find the best labelling of a chain. Ties go to the lower state.

    Parameters
    ----------
    score : float ndarray of shape (n_nodes, n_states)
    trans_score : float ndarray of shape (n_nodes - 1, n_states, n_states)

    Returns
    -------
    ndarray of shape (n_nodes,)
    """
    n_nodes, n_states = score.shape
    if n_nodes == 0:
        return np.empty(0, dtype=np.intp)
    if n_states == 0 or trans_score.shape != (n_nodes - 1, n_states, n_states):
        raise ValueError(
            f"Scores of shape {score.shape} and transitions of shape {trans_score.shape} "
            "do not make a chain."
        )
    return _best_path(score, trans_score)


def _checked_labels(labels: np.ndarray, n_labels: int, n_states: int) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.shape != (n_labels,):
        raise ValueError(f"Expected {n_labels} labels, got an array of shape {labels.shape}.")
    if n_labels and labels.dtype.kind not in "iu":
        raise ValueError(f"Labels must be integers, got {labels.dtype}.")
    indices = labels.astype(np.intp, copy=False)  # One compiled version serves every integer type.
    bad = _first_outside(indices, n_states)
    if bad >= 0:
        raise ValueError(f"Label {labels[bad]} at position {bad} is not in 0..{n_states - 1}.")
    return indices


@_compile
def _first_outside(labels: np.ndarray, n_states: int) -> int:
    for i in range(len(labels)):
        if not 0 <= labels[i] < n_states:
            return i
    return -1


@_compile
def _add_rows(X: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(labels)):
        sample, total = X[i], out[labels[i]]
        for feature in range(len(sample)):
            total[feature] += sample[feature]


@_compile
def _add_losses(unaries: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
    for node in range(len(labels)):
        truth = labels[node]
        kept, loss = unaries[node, truth], weights[truth]
        for state in range(unaries.shape[1]):
            unaries[node, state] += loss
        unaries[node, truth] = kept


@_compile
def _best_path(unaries: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    n_nodes, n_states = unaries.shape
    best = np.empty((n_nodes, n_states))
    came_from = np.empty((n_nodes, n_states), dtype=np.intp)
    for state in range(n_states):
        best[0, state] = unaries[0, state]
    for node in range(1, n_nodes):
        for state in range(n_states):
            top, source, unary = -np.inf, 0, unaries[node, state]
            for previous in range(n_states):
                # Summed in the order of the Cython version, so that near-ties fall the same way.
                total = best[node - 1, previous] + unary + transitions[node - 1, previous, state]
                if total > top:
                    top, source = total, previous
            best[node, state] = top
            came_from[node, state] = source
    path = np.empty(n_nodes, dtype=np.intp)
    path[-1] = best[-1].argmax()
    for node in range(n_nodes - 1, 0, -1):
        path[node - 1] = came_from[node, path[node]]
    return path
