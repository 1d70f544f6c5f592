"""Choosing among a plan's candidates, by how they do on held-out samples.

A candidate replaces the plan so far if it is more accurate, and its calibrated probabilities
fit the held-out labels better by more than chance would. That fit uses every score of every sample,
so it tells two models apart on far fewer samples than their accuracy does.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...evaluation.match import Ratio
from ...trained.history import Plan
from ..facts import Facts
from ..options import Options
from ..plan import candidates, choose
from .classifier_calibration import best_f1, fit_probabilities
from .samples import HeldOutScores, SampleFolds

#: The factor between one ``C`` that is tried and the next.
C_FACTOR = 4.0
#: The most such steps away from the rules' ``C``.
MOST_STEPS = 4
#: The standard errors by which a candidate must lead. The rules were tuned on clean labels,
LEAD_IF_CLEAN = 2.0
#: so they count for less against noisy ones.
LEAD_IF_NOISY = 1.0
#: A candidate that leads by this many standard errors needs no further fold.
DECISIVE_LEAD = 2.5
#: One that trails by this many, for each fold that is left, is given up.
HOPELESS_LAG = 0.25
#: ``C`` starts one step lower for each of these that the labels' `noise_share` reaches.
NOISE_LEVELS = (0.12, 0.3)


def select(plan: Plan, facts: Facts, options: Options, held_out: SampleFolds) -> Plan:
    """Return the best of a plan from `choose` and its candidates.

    A ``C`` of the user's plays no part, and only replaces the one that is found. So giving a
    model's own ``C_`` gives that model again. A nuclear penalty is set against the plan's loss and
    ``C``, and another of either could undo it, so those stay.
    """
    if options.nuclear_penalty:
        return plan
    has_choices = options.C is None or candidates(facts, options, plan)
    if not (has_choices and held_out.n_folds) or options.backend is not None:
        return plan
    found = _Search(facts, replace(options, C=None), held_out).best()
    return found if options.C is None else found.changed(plan.reasons["C"], C=plan.C)


def noise_share(held: HeldOutScores) -> float:
    """Estimate the share of single labels that say nothing of their sample.

    Such a label ranks anywhere among a sample's scores, and others seldom in the lower half.
    """
    m = held.scores.shape[1]
    n_higher = (held.scores > held.scores[held.truth][:, None]).sum(axis=1)
    n_lower_ranks = m // 2
    is_low = n_higher >= m - n_lower_ranks
    return float(np.average(is_low, weights=held.weights) * m / n_lower_ranks)


class _Search:
    """Goes through the candidates once, and then up or down in ``C``."""

    def __init__(self, facts: Facts, options: Options, held_out: SampleFolds) -> None:
        self.facts, self.options, self.held_out = facts, options, held_out
        self.of_sets = facts.kind == "label sets"
        #: What has been changed so far: settings, steps of ``C``, and the reasons for both.
        self.settings: dict[str, Any] = {}
        self.steps = 0
        self.reasons: dict[str, str] = {}
        self._measures: dict[tuple[Plan, int], tuple[Ratio, float]] = {}

    @property
    def plan(self) -> Plan:
        """The best so far."""
        return self._plan_with(self.settings, self.steps)

    def best(self) -> Plan:
        """Return the plan that no candidate beats."""
        held = self.held_out.scores(self.plan, self.held_out.n_to_calibrate)
        if not held.weights.any():
            return self.plan
        noise = 0.0 if self.of_sets else noise_share(held)
        lead = LEAD_IF_CLEAN
        if n_levels := int(np.searchsorted(NOISE_LEVELS, noise, side="right")):
            self.reasons["C"] = f"lowered, since {min(noise, 1):.0%} of the labels look like noise"
            self.steps, lead = -n_levels, LEAD_IF_NOISY
        for settings in candidates(self.facts, self.options, self.plan):
            self._try(settings, self.steps, lead)
        # With noisy labels a lower C is the likelier, so any lead will do. Texts' C is high enough.
        has_fallen = self._walk(-1, 0.0 if n_levels else lead)
        if not has_fallen and (n_levels > 1 or not (n_levels or self.facts.inputs == "documents")):
            self._walk(1, lead)
        return self.plan

    def _plan_with(self, settings: dict[str, Any], steps: int) -> Plan:
        as_options = {name: value for name, value in settings.items() if hasattr(Options, name)}
        ruled = choose(self.facts, replace(self.options, **as_options))
        reasons = {**ruled.reasons, **self.reasons}
        return replace(ruled, **settings, C=ruled.C * C_FACTOR**steps, reasons=reasons)

    def _walk(self, direction: int, lead: float) -> bool:
        """Step ``C`` for as long as that wins; tell whether it did at all."""
        first = self.steps
        while abs(self.steps) < MOST_STEPS and self._try({}, self.steps + direction, lead):
            pass
        return self.steps != first

    def _try(self, settings: dict[str, Any], steps: int, lead: float) -> bool:
        """Take some settings, and a ``C`` so many steps from theirs, if they win by ``lead``."""
        rival = self._plan_with(self.settings | settings, steps)
        if self._lead_of(rival, may_tie=lead < LEAD_IF_CLEAN) <= lead:
            return False
        for name in settings or ["C"]:
            self.reasons[name] = f"it beat {getattr(self.plan, name)!r} on held-out samples"
        self.settings, self.steps = self.settings | settings, steps
        return True

    def _lead_of(self, rival: Plan, may_tie: bool) -> float:
        """Return by how many standard errors a rival leads, on as few folds as show that."""
        n_folds = self.held_out.n_folds
        for k in range(1, n_folds + 1):
            (fit, accuracy), (old_fit, old_accuracy) = (
                self._measure(plan, k) for plan in (rival, self.plan)
            )
            error = np.linalg.norm(fit.influence - old_fit.influence)
            lead = (fit.value - old_fit.value) / (error + 1e-9)
            is_decisive = lead > DECISIVE_LEAD and accuracy > old_accuracy
            if is_decisive or lead <= -HOPELESS_LAG * (n_folds - k):
                break
        is_accurate = accuracy > old_accuracy or (may_tie and accuracy == old_accuracy)
        return float(lead) if is_accurate else -np.inf

    def _measure(self, plan: Plan, n_folds: int) -> tuple[Ratio, float]:
        """Return a plan's mean log likelihood on the first folds, and its accuracy or F1."""
        if (plan, n_folds) not in self._measures:
            held = self.held_out.scores(plan, n_folds)
            _, likelihoods = fit_probabilities(held, self.of_sets)
            if self.of_sets:
                accuracy = best_f1(held)[0]
            else:
                is_right = held.truth[np.arange(len(held.truth)), held.scores.argmax(axis=1)]
                accuracy = Ratio(held.weights * is_right, held.weights).value
            fit = Ratio(held.weights * likelihoods, held.weights)
            self._measures[plan, n_folds] = fit, accuracy
        return self._measures[plan, n_folds]
