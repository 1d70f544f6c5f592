"""Data on which the rules alone go wrong, and the folds that notice."""

import uuid

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine, make_blobs

from pystruct_distro import DistroClassifier, read
from pystruct_distro.training.held_out import folds as folds_module
from pystruct_distro.training.held_out.folds import make_folds


def topics(n, m, seed, wrong=0.0):
    """Texts of ten made-up words, of which three belong to their label."""
    random, y = np.random.default_rng(seed), np.arange(n) % m
    words = [
        "".join(w) for w in np.random.default_rng(0).choice(list("abcdefghijklmnop"), (900, 5))
    ]
    telling = 12 * y[:, None] + random.integers(12, size=(n, 3))
    rows = np.c_[telling, random.integers(900, size=(n, 7))]
    y = np.where(random.random(n) < wrong, random.integers(m, size=n), y)
    return [" ".join(words[k] for k in row) for row in rows], y, words


def accuracy(X, y, n, **settings):
    return DistroClassifier(**settings).fit(X[:n], y[:n]).score(X[n:], y[n:])


def test_blobs_in_a_plane():
    X, y = make_blobs(1500, 2, centers=12, cluster_std=0.4, center_box=(-20, 20), random_state=0)
    assert accuracy(X, y, 600) >= 0.99 > accuracy(X, y, 600, loss="squared_hinge") + 0.05


def test_ordered_grades():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 20))
    total = X.sum(axis=1) + random.normal(size=4000)
    y = np.searchsorted(np.quantile(total, [0.2, 0.4, 0.6, 0.8]), total)
    assert accuracy(X, y, 1000) > 0.73


def test_small_columns_of_noise_are_not_scaled_up():
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 1000)) * np.r_[np.ones(5), np.full(995, 0.05)]
    y = X[:, :5].sum(axis=1) + 0.5 * random.normal(size=1600) > 0
    assert accuracy(X, y, 600) > 0.91 > accuracy(X, y, 600, scale=True) + 0.1


@pytest.mark.parametrize("m", [30, 31])
def test_wrong_labels_lower_C(data_dir, m):
    (X, y), test = (read(data_dir / f"banking77-{split}.csv") for split in ("train", "test"))
    random, labels = np.random.default_rng(0), sorted(set(y))[:m]
    rows = [i for label in labels for i in np.flatnonzero(np.equal(y, label))[:60]]
    given = [random.choice(labels) if random.random() < 0.2 else y[i] for i in rows]
    test = list(zip(*(pair for pair in zip(*test, strict=True) if pair[1] in labels), strict=True))
    model, fixed = (DistroClassifier(C=C).fit([X[i] for i in rows], given) for C in (None, 0.5))
    assert model.C_ < 1 and model.score(*test) > fixed.score(*test) - 0.01


@pytest.mark.parametrize("m", [2, 6])
def test_names_that_mislead_cost_nothing(m):
    (X, y, words), test = topics(20 * m, m, 0), topics(600, m, 1)[:2]
    names = [" ".join(words[12 * k : 12 * k + 3]) for k in np.roll(range(m), 1)]
    named = DistroClassifier(label_names=names).fit(X, y)
    assert not named.plan_.use_names
    assert named.score(*test) >= DistroClassifier().fit(X, y).score(*test) - 0.01
    assert DistroClassifier(label_names=np.roll(names, -1).tolist()).fit(X, y).plan_.use_names


def test_codes_are_no_names():
    (X, y, _), test, random = topics(120, 40, 0), topics(600, 40, 1)[:2], np.random.default_rng(0)
    plain = DistroClassifier().fit(X, y)
    uuids = [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(40)]
    assert DistroClassifier(label_names=uuids).fit(X, y).n_weights_ == plain.n_weights_
    queues = [f"team{k % 5}_queue{k // 5}" for k in random.permutation(41)]
    declared = DistroClassifier(labels=range(41), label_names=queues).fit(X, y)
    assert declared.score(*test) > plain.score(*test) - 0.015


def test_codes_that_the_texts_use_are_names():
    model = DistroClassifier(labels=["x264"]).fit(["an mp3 or x264", "a wav"], ["mp3", "wav2"])
    assert model.predict(["x264"])[0] == "x264"


def cases():
    X, y, _ = topics(240, 12, 0, wrong=0.3)
    sets = [[f"a{k % 3}", f"b{k // 3}"] for k in y]
    return [
        (X, y),
        (X, sets),
        load_wine(return_X_y=True),
        make_blobs(300, 2, centers=9, random_state=0),
    ]


@pytest.mark.parametrize(("X", "y"), cases(), ids=["noisy texts", "sets", "wine", "blobs"])
def test_neither_its_own_C_nor_the_order_of_the_rows_changes_a_model(X, y):
    model, order = DistroClassifier().fit(X, y), np.random.default_rng(0).permutation(len(y))
    shuffled = ([part[i] for i in order] for part in (X, y))
    for other in (DistroClassifier(C=model.C_).fit(X, y), DistroClassifier().fit(*shuffled)):
        assert other.plan_ == model.plan_
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("n_columns", "sure"), [(3, 0.9), (7, 0.9), (3, 1.0)])
def test_a_few_rows_over_and_over_keep_their_probabilities(n_columns, sure):
    random = np.random.default_rng(0)
    X = random.integers(2, size=(5000, n_columns))
    y = np.where(random.random(5000) < sure, X[:, 0], 1 - X[:, 0])
    P = DistroClassifier().fit(X, y).predict_proba(X)
    assert np.abs(P[np.arange(5000), X[:, 0]] - sure).max() < 0.05


def test_large_weights_are_not_taken_for_rows_that_recur():
    (X, y, _), (X_test, y_test, _) = (topics(240, 12, seed, wrong=0.3) for seed in (0, 1))
    model = DistroClassifier().fit(X, y, np.full(240, 5))
    assert model.predict_proba(X_test).max(axis=1).mean() < model.score(X_test, y_test) + 0.08


def test_calibration_changes_no_single_label():
    X, y, _ = topics(240, 12, 0, wrong=0.3)
    with_it, without = (DistroClassifier(calibrate=flag).fit(X, y) for flag in (True, False))
    np.testing.assert_array_equal(with_it.decision_function(X), without.decision_function(X))


def test_folds_are_disjoint_fair_and_keep_a_labels_only_sample():
    strata = np.repeat(np.arange(5), [30, 12, 3, 2, 1])
    folds = make_folds(strata, seed=0)
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(47))
    for trained_on, held in folds:
        assert sorted([*trained_on, *held]) == list(range(48))
        assert set(strata[trained_on]) == set(range(5))
        assert abs(np.sum(strata[held] == 0) - 10) <= 1
    assert not np.array_equal(make_folds(strata, seed=1)[0].held_out, folds[0].held_out)
    assert make_folds(np.arange(4), seed=0) == []


def test_large_data_uses_a_part(monkeypatch):
    sizes, solve = [], folds_module.solve

    def counting(data, *arguments, **settings):
        sizes.append(len(data.targets))
        return solve(data, *arguments, **settings)

    monkeypatch.setattr(folds_module, "solve", counting)
    X = sparse.random(12_000, 300, 0.02, "csr", random_state=0)
    DistroClassifier().fit(X, X[:, :150].sum(axis=1).A1 > X[:, 150:].sum(axis=1).A1)
    assert 0 < max(sizes) <= 3000 and sum(sizes) <= 2 * 12_000


@pytest.mark.filterwarnings("ignore:interrupted")
@pytest.mark.parametrize("only_named", [False, True])
def test_ctrl_c_in_the_stage_leaves_a_usable_model_or_is_raised(monkeypatch, only_named):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("pystruct_distro.training.fit.decide", interrupt)
    X, y, _ = topics(120, 4, 0)
    names = ["north", "south", "east", "west", "up"][: 4 + only_named]
    model = DistroClassifier(labels=names)
    if only_named:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, [names[k] for k in y])
    else:
        model.fit(X, [names[k] for k in y])
        assert model.interrupted_ and model.score(X, [names[k] for k in y]) > 0.9


def test_no_larger_C_undoes_a_nuclear_penalty():
    random = np.random.default_rng(0)
    X = random.standard_normal((300, 5))
    y = (X[:, :2] @ random.standard_normal((2, 12))).argmax(axis=1)
    model = DistroClassifier(label_vectors="random", nuclear_penalty=30).fit(X, y)
    assert model.rank_ < len(model.classes_)
