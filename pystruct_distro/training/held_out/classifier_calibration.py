"""A classifier's `Decision`, fitted to the scores of held-out samples."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from ...core.types import Array
from ...trained.decision import Decision, best_scores, leads
from ...trained.history import Plan
from ..data.samples import Samples
from .samples import HeldOutScores, SampleFolds

#: With nothing to hold out, as with one example a label, a margin loss gets this temperature.
CLASSIFIER_TEMPERATURES = {"hinge": 0.1, "squared_hinge": 0.15}
#: Held-out samples with fewer labels than this are too few to move the threshold of several labels.
LEAST_FOR_THRESHOLD = 30
#: The threshold moves only until its F1 is this near the best: more costs precision, for little.
NEAR_BEST_F1 = 0.02
#: A model of n times the samples has larger scores: its temperature grows as n to this power.
TEMPERATURE_GROWTH = 0.1
#: Labels that have only a name may win this share of the others' held-out samples, times their
#: own share of the labels.
SACRIFICE = 0.14
# The shares of noise that are tried, each 1.3 times the one before.
_NOISE_SHARES = np.geomspace(1e-4, 0.9, 36)


def decide(data: Samples, plan: Plan, held_out: SampleFolds, has_intercept: bool) -> Decision:
    """Return the decision that suits the held-out samples of a plan."""
    of_sets, unseen = data.kind == "label sets", data.only_named
    decision = Decision.of_loss(plan.loss, of_sets)
    if not plan.calibrate:
        return decision
    held = held_out.scores(plan, held_out.n_to_calibrate) if held_out.n_folds else None
    if held is None or not held.weights.any():
        return replace(
            decision, temperature=decision.temperature or CLASSIFIER_TEMPERATURES[plan.loss]
        )

    bias = np.zeros(len(data.labels), np.float32)
    if of_sets and has_intercept and held.truth.sum() >= LEAST_FOR_THRESHOLD:
        bias += best_f1(held.without(unseen), NEAR_BEST_F1)[1]
    if len(unseen):
        bias[unseen] += _unseen_bias(held.scores + bias, held.truth, held.weights, unseen, of_sets)
    decision = calibrate_classifier(held._replace(scores=held.scores + bias), of_sets)
    growth = 1.0 if of_sets else held_out.part_share**-TEMPERATURE_GROWTH
    temperature = growth * decision.required_temperature()
    return replace(decision, temperature=temperature, bias=bias if bias.any() else None)


def calibrate_classifier(held: HeldOutScores, of_sets: bool) -> Decision:
    """Return the probabilities and the confidence that suit some scores, which hold any bias."""
    decision, _ = fit_probabilities(held, of_sets)
    return replace(decision, scope=_fit_scope(held))


def fit_probabilities(held: HeldOutScores, of_sets: bool) -> tuple[Decision, Array]:
    """Return the decision under which the labels are likeliest, and their (n,) log likelihoods."""
    weights = held.weights / (held.weights.mean() or 1)
    if not of_sets:
        return _fit_softmax(held, weights)
    each = weights.repeat(held.scores.shape[1])
    slope, shift = _fit_logistic(held.scores.ravel(), held.truth.ravel(), each)
    odds = slope * held.scores + shift
    likelihoods = log_expit(np.where(held.truth, odds, -odds)).sum(axis=1)
    return Decision(temperature=1 / slope, shift=shift), likelihoods


def best_f1(held: HeldOutScores, tolerance: float = 0.0) -> tuple[float, float]:
    """Return the best micro F1 of sets, and the mildest bias that is within ``tolerance`` of it.

    A label with few examples is nearly always off in training, so new samples seldom get it.
    """
    order = np.argsort(-held.scores, axis=None, kind="stable")
    scores = held.scores.ravel()[order]
    weights = held.weights[order // held.scores.shape[1]]
    hits = np.cumsum(weights * held.truth.ravel()[order])
    f1 = 2 * hits / (np.cumsum(weights) + hits[-1] + 1e-12)
    # The bias that gives the first i + 1 scores lies between the last of those and the next.
    least = -scores
    most = -np.append(scores[1:], scores[-1] - 1e-6)
    is_good = (f1 >= f1[least < most].max() - tolerance) & (least < most)
    biases = np.where((least < 0) & (most >= 0), 0, (least + most) / 2)[is_good]
    return float(f1[is_good].max()), float(biases[np.abs(biases).argmin()])


def _unseen_bias(
    scores: Array, truth: Array, weights: Array, unseen: Array, of_sets: bool
) -> float:
    """Return the most that the ``unseen`` labels' held-out scores can gain, within `SACRIFICE`."""
    margins = -scores[:, unseen].max(axis=1)
    at_stake = np.ones(len(scores), dtype=bool)
    if not of_sets:
        best = np.delete(scores, unseen, axis=1).max(axis=1)
        margins = margins + best
        at_stake = scores[truth] >= best
    if not at_stake.any():
        return 0.0
    order = np.flatnonzero(at_stake)[np.argsort(margins[at_stake])]
    allowed = SACRIFICE * len(unseen) / scores.shape[1] * weights.sum()
    last = min(np.searchsorted(np.cumsum(weights[order]), allowed), len(order) - 1)
    # Where not even one sample may be lost, they come only that part of the way to the nearest.
    part = allowed / max(weights[order[0]], allowed) if margins[order[0]] > 0 else 1.0
    return float(part * margins[order[last]])


def _fit_softmax(held: HeldOutScores, weights: Array) -> tuple[Decision, Array]:
    """Fit a temperature, and a share of labels that are noise and so could be any."""
    behind = (held.scores - held.scores.max(axis=1, keepdims=True)).astype(np.float32)
    true_behind, m = behind[held.truth], behind.shape[1]
    # At this temperature the mean label is as far behind as in a model that is usually right.
    usual = float(-behind.mean(dtype=float) or 1) / (np.log(m) + 2)
    noise = _NOISE_SHARES[:, None]

    def best_at(log_factor: float) -> tuple[float, Decision, Array]:
        temperature = np.float32(usual * np.exp(log_factor))
        chances = np.exp(true_behind / temperature) / np.exp(behind / temperature).sum(axis=1)
        likelihoods = np.log((1 - noise) * chances + noise / m)
        # The two priors keep a few easy samples from giving certainty.
        totals = likelihoods @ weights + 0.25 * np.log(_NOISE_SHARES) - log_factor**2
        k = totals.argmax()
        decision = Decision(temperature=float(temperature), noise=float(_NOISE_SHARES[k]))
        return float(totals[k]), decision, likelihoods[k]

    search = minimize_scalar(lambda x: -best_at(x)[0], bounds=(-4, 3), options={"xatol": 0.03})
    return best_at(search.x)[1:]


def _fit_scope(held: HeldOutScores) -> tuple[float, float] | None:
    """Fit the log odds that any label fits a sample, as a line in its `leads`.

    No sample that lacks a label is at hand. So each stands in for one too, with its true labels and
    their nearest rival taken away.
    """
    n_true = held.truth.sum(axis=1)
    is_usable = (n_true > 0) & (held.scores.shape[1] - n_true >= 3)
    if not held.weights[is_usable].any():
        return None
    held = HeldOutScores(*(part[is_usable] for part in held))
    unrelated = best_scores(np.where(held.truth, -np.inf, held.scores), 2)[:, 1]
    real = leads(held.scores, held.scores.max(axis=1), held.known_shares)
    made_up = leads(held.scores, unrelated, held.known_shares)
    weights = held.weights / held.weights.mean()
    fits = np.arange(2 * len(real)) < len(real)
    return _fit_logistic(np.r_[real, made_up], fits, np.r_[weights, weights])


def _fit_logistic(x: Array, is_true: Array, weights: Array) -> tuple[float, float]:
    """Return the positive slope and the intercept of the log odds, by Newton's method."""
    centre = x.mean()
    size = x.std() or 1.0
    design = np.column_stack([(x - centre) / size, np.ones(len(x))])
    # Platt's targets, which are short of 0 and 1, keep the slope finite where a cut parts the two.
    n_true, n_false = weights @ is_true, weights @ ~is_true
    targets = np.where(is_true, (n_true + 1) / (n_true + 2), 1 / (n_false + 2))

    def loss(line: Array) -> float:
        odds = design @ line
        return float(weights @ (np.logaddexp(0, odds) - targets * odds))

    line = np.array([0.0, np.log((n_true + 1) / (n_false + 1))])
    value = loss(line)
    for _ in range(50):
        chances = expit(design @ line)
        gradient = (weights * (chances - targets)) @ design
        curvature = (design.T * (weights * chances * (1 - chances))) @ design
        step = np.linalg.solve(curvature + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-3:
            break
        while (lower := loss(line - step)) > value:
            step /= 2
        line, value = line - step, lower
    slope = max(line[0], 1e-3) / size
    return float(slope), float(line[1] - slope * centre)
