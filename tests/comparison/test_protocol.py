import numpy as np
import pytest

from pystruct_distro.comparison.protocol import Experiment, Split, System, Task, grid


def split(*y):
    return Split(np.zeros((len(y), 1)), np.array(y))


TRAIN, TEST, DEV = split(0, 1, 2, 2), split(2, 2, 2, 1), split(1, 1, 1, 0)


@pytest.fixture
def fits():
    return []


@pytest.fixture
def constant(fits):
    class Constant:
        n_weights_ = 1

        def __init__(self, random_state, label):
            self.seed, self.label = random_state, label

        def fit(self, X, y, **dev):
            fits.append((self.label, self.seed, len(y), *dev))

        def predict(self, X):
            return [self.label] * len(X)

    return Constant


def test_settings_are_chosen_on_dev_and_the_winning_fit_is_reused(constant, fits):
    system = System("constant", constant, [grid("label", 0, 1, 2)])
    result = Experiment(Task(TRAIN, TEST, TRAIN, DEV), [7, 8]).result(system)
    assert result.settings == {"label": 1}
    assert [(marks.accuracy.value, marks.by_label) for marks in result.marks] == [(0.25, 0.5)] * 2
    assert fits == [(0, 7, 4), (1, 7, 4), (2, 7, 4), (1, 8, 4)]


def test_a_dev_set_cut_from_train_is_not_given_to_the_final_fits(constant, fits):
    system = System("constant", constant, [grid("label", 0, 1)], seeded=False, takes_dev=True)
    Experiment(Task(TRAIN, TEST, TRAIN.take([0, 1]), DEV), [7, 8]).result(system)
    assert fits == [(0, 7, 2, "X_dev", "y_dev"), (1, 7, 2, "X_dev", "y_dev"), (1, 7, 4)]


def test_a_search_climbs_and_tries_nothing_twice(constant, fits):
    def around(best):
        return grid("label", best["label"] - 1, best["label"] + 1)

    system = System("constant", constant, [grid("label", 0), *[around] * 5])
    task = Task(TRAIN, TEST, TRAIN, split(1, 2, 2))
    assert Experiment(task, [0]).result(system).settings == {"label": 2}
    assert [label for label, *_ in fits] == [0, -1, 1, 2, 3]


def test_a_covering_sample_has_every_label():
    y = [["a"], ["a", "b"], [], ["b"], ["c"], ["a"]]
    assert Split(range(6), y).covering().X == [0, 1, 4]
    assert Split(range(6), y).covering(2).X == [0, 1, 4, 5]
