import numpy as np
import pytest
from scipy import stats

from pystruct_distro.comparison.statistics import Quality, paired_difference, rare_labels
from pystruct_distro.evaluation.match import Ratio
from pystruct_distro.evaluation.predictions import match_labels


def test_rare_labels_are_the_rarer_half_of_those_that_training_has():
    counts = np.array([4, 3, 2, 1, 0])
    match = match_labels([0, 1, 2, 3, 3, 5, None], [0, 1, 2, 3, 0, 0, 0], "labels")
    quality = Quality.of(match, "accuracy", counts)
    assert rare_labels(counts).tolist() == [2, 3]
    assert (quality.accuracy.value, quality.n_rare, quality.rare_hits) == (4 / 6, 3, 2)
    assert not len(rare_labels(np.array([2, 2])))


def test_with_one_seed_the_interval_is_the_paired_bootstraps():
    rng = np.random.default_rng(0)
    sizes, ease = rng.integers(1, 30, 400), rng.uniform(0.5, 0.95, 400)
    first, second = rng.binomial(sizes, ease + 0.02), rng.binomial(sizes, ease)
    found = paired_difference([Ratio(first, sizes)], [Ratio(second, sizes)])
    draws = rng.integers(0, 400, (4000, 400))
    gaps = (first - second)[draws].sum(axis=1) / sizes[draws].sum(axis=1)
    assert found.mean == pytest.approx((first - second).sum() / sizes.sum())
    assert found[1:] == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=0.001)


def test_on_a_vast_test_set_the_interval_is_welchs_over_the_seeds():
    values = [[0.80, 0.83, 0.84], [0.79, 0.80, 0.795]]
    sizes = np.full(100, 10**9)
    found = paired_difference(*([Ratio(v * sizes, sizes) for v in own] for own in values))
    assert found[1:] == pytest.approx(
        stats.ttest_ind(*values, equal_var=False).confidence_interval()
    )


@pytest.mark.parametrize(("n", "luck_of_the_seed"), [(15, 0), (300, 0), (300, 0.03)])
def test_equal_systems_are_seldom_told_apart(n, luck_of_the_seed):
    rng = np.random.default_rng(0)

    def system(sizes, ease):
        own = ease + rng.normal(0, 0.1, n)  # It has its own good and bad sentences.
        chances = (own + rng.normal(0, luck_of_the_seed, (3, 1))).clip(0, 1)
        return [Ratio(earned, sizes) for earned in rng.binomial(sizes, chances)]

    tests = ((rng.integers(1, 30, n), rng.uniform(0.4, 0.8, n)) for _ in range(400))
    alarms = sum(not paired_difference(system(*t), system(*t)).is_noise for t in tests)
    assert 1 <= alarms <= 28


@pytest.mark.parametrize(("n", "wins", "noise"), [(1, 1, True), (900, 4, True), (900, 8, False)])
def test_a_handful_of_wins_is_noise(n, wins, noise):
    ones, fewer = np.ones(n), 1.0 * (np.arange(n) >= wins)
    assert paired_difference([Ratio(ones, ones)], [Ratio(fewer, ones)]).is_noise is noise
