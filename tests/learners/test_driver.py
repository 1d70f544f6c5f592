import pickle
import signal

import cvxopt.solvers
import numpy as np
import pytest
from pystruct.learners import (
    FrankWolfeSSVM,
    LatentSSVM,
    NSlackSSVM,
    OneSlackSSVM,
    StructuredPerceptron,
    SubgradientLatentSSVM,
    SubgradientSSVM,
)
from pystruct.models import ChainCRF
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

import oracles
from pystruct_distro import (
    DistroChainCRF,
    DistroMultiClass,
    DistroSSVM,
    DualCoordinateSSVM,
    LikelihoodLearner,
)
from pystruct_distro.inference.decoder import Decoder
from structures import BY_NAME, TREES, each

CHAIN = BY_NAME["chain"]
LEARNERS = {
    "dual-coordinate": lambda model: DualCoordinateSSVM(model, C=0.5),
    "one-slack": lambda model: OneSlackSSVM(model, C=0.5, tol=0.01),
    "n-slack": lambda model: NSlackSSVM(model, C=0.5),
    "frank-wolfe": lambda model: FrankWolfeSSVM(model, C=0.5, max_iter=20),
    "subgradient": lambda model: SubgradientSSVM(model, C=0.5, max_iter=10, shuffle=True),
    "perceptron": lambda model: StructuredPerceptron(model, max_iter=5, average=True),
}


def planted(n, seed):
    """Twelve classes whose scores have rank 2: the sectors of a plane hidden in ten dimensions."""
    angles = 2 * np.pi * np.arange(12) / 12
    A = np.array([np.cos(angles), np.sin(angles)])
    X = np.random.default_rng(seed).standard_normal((n, 10))
    return X, (X[:, :2] @ A).argmax(axis=1), A


def drawn(case):
    """A model with random vectors. Those of a rank can start at their best on so few labels."""
    m = case.initialized().A.shape[1]
    return case.model(label_vectors=np.random.default_rng(0).standard_normal((2, m)))


def check_fit(case, driver, X, Y):
    curve = driver.objective_curve_
    assert len(curve) > 1 and (np.diff(curve) < 0).all()
    np.testing.assert_allclose(np.linalg.norm(driver.A, axis=0), 1)
    penalty = driver.nuclear_penalty * np.linalg.norm(driver.A, "nuc")
    literal = oracles.objective(case, driver.A, X, Y, driver.w, driver.base_ssvm.C)
    assert curve[-1] == pytest.approx(literal + penalty, rel=1e-5)


@each(TREES)
@pytest.mark.parametrize(
    ("learner", "label_step"),
    [("dual-coordinate", "dual"), ("one-slack", "dual"), ("dual-coordinate", "fixed_w")],
)
def test_learns_every_structure_and_records_the_true_objective(case, learner, label_step):
    driver = DistroSSVM(LEARNERS[learner](drawn(case)), 3, 0.1, label_step)
    check_fit(case, driver.fit(*case.data(10, sparse=True)), *case.data(10))


@each(["multiclass", "chain"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_wraps_every_learner_repeatably_and_changes_nothing_else(case, learner):
    base = LEARNERS[learner](drawn(case))
    cvxopt.solvers.options.clear()
    before = pickle.dumps(base), pickle.dumps(np.random.get_state())  # noqa: NPY002
    driver = DistroSSVM(base, n_rounds=2).fit(*case.data(10, sparse=True))
    assert (pickle.dumps(base), pickle.dumps(np.random.get_state())) == before  # noqa: NPY002
    assert cvxopt.solvers.options == {}
    check_fit(case, driver, *case.data(10))
    w, A = driver.w, driver.A
    driver.fit(*case.data(10, sparse=True))
    np.testing.assert_array_equal(driver.w, w)
    np.testing.assert_array_equal(driver.A, A)


def test_learns_through_relaxed_inference():
    case = BY_NAME["edges-symmetries"]
    base = OneSlackSSVM(case.model(rank=2, inference_method="lp"), C=0.2, tol=0.1)
    check_fit(case, DistroSSVM(base, n_rounds=1).fit(*case.data(4)), *case.data(4))


@pytest.mark.parametrize("learner", ["dual-coordinate", "one-slack"])
def test_recovers_a_planted_structure(learner):
    X, Y, truth = planted(400, 0)
    driver = DistroSSVM(LEARNERS[learner](DistroMultiClass(rank=2)), n_rounds=25).fit(X, Y)
    assert np.corrcoef((driver.A.T @ driver.A).ravel(), (truth.T @ truth).ravel())[0, 1] > 0.97
    one_hot = DualCoordinateSSVM(DistroMultiClass(), C=0.5).fit(X, Y)
    held_out = planted(2000, 1)[:2]
    assert driver.score(*held_out) > one_hot.score(*held_out) + 0.05


@pytest.mark.parametrize("learner", ["dual-coordinate", "one-slack", "perceptron"])
def test_unsorted_sparse_rows_are_left_alone_and_give_the_same_model(learner):
    X, Y, _ = planted(60, 0)
    tidy = sparse.csr_matrix(X)
    columns = np.tile(np.arange(10)[::-1], 60)
    unsorted = sparse.csr_matrix((X[:, ::-1].ravel(), columns, tidy.indptr), shape=X.shape)
    objectives = [
        DistroSSVM(LEARNERS[learner](DistroMultiClass(rank=2)), 1).fit(rows, Y).objective_curve_[-1]
        for rows in (tidy, unsorted)
    ]
    np.testing.assert_array_equal(unsorted.indices, np.tile(np.arange(10)[::-1], 60))
    assert objectives[1] == pytest.approx(objectives[0], rel=0.02)


def test_a_larger_penalty_lowers_the_rank():
    X, Y, _ = planted(400, 0)
    base = DualCoordinateSSVM(DistroMultiClass(rank=12), C=0.5)
    ranks = [DistroSSVM(base, 20, penalty).fit(X, Y).rank_ for penalty in (0, 1, 3000)]
    assert ranks[0] > ranks[1] > ranks[2] >= 1


def test_ends_no_higher_than_with_A_fixed():
    X, Y, truth = planted(300, 0)
    learner = DualCoordinateSSVM(DistroMultiClass(label_vectors=truth))
    fixed = clone(learner).fit(X, Y).primal_objective_curve_[-1]
    curve = DistroSSVM(learner, step_size=2).fit(X, Y).objective_curve_
    assert curve[-1] <= curve[0] <= fixed


def test_no_rounds_is_the_wrapped_learner():
    X, Y = CHAIN.data(20)
    driver = DistroSSVM(OneSlackSSVM(DistroChainCRF(), C=0.5, tol=1e-4), n_rounds=0).fit(X, Y)
    np.testing.assert_array_equal(driver.A, np.eye(3))
    np.testing.assert_allclose(
        driver.w, OneSlackSSVM(ChainCRF(), C=0.5, tol=1e-4).fit(X, Y).w, atol=0.02
    )


def test_dev_set_stops_early_and_keeps_the_best_pair():
    X, Y, _ = planted(300, 0)
    X_dev, Y_dev, _ = planted(100, 1)
    Y_dev = (Y_dev + 3) % 12  # so that learning makes the dev score worse
    Y_dev[0] = 50  # unseen in training
    driver = DistroSSVM(DualCoordinateSSVM(DistroMultiClass(rank=2)), n_rounds=30)
    driver.fit(X, Y, X_dev=X_dev, Y_dev=Y_dev)
    scores = driver.dev_scores_
    assert len(scores) == len(driver.objective_curve_) == np.argmax(scores) + 4
    assert driver.score(X_dev, Y_dev) == pytest.approx(max(scores))


def test_warm_start_goes_on_from_the_last_fit():
    X, Y, _ = planted(300, 0)
    driver = DistroSSVM(DualCoordinateSSVM(DistroMultiClass(rank=2)), n_rounds=2)
    first = driver.fit(X, Y).objective_curve_
    second = driver.fit(X, Y, warm_start=True).objective_curve_
    assert second[0] == pytest.approx(first[-1], rel=0.02) and second[-1] < first[-1]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("share", [0.0, 0.7])
def test_ctrl_c_leaves_a_usable_model(learner, share, monkeypatch):
    X, Y = CHAIN.data(12)
    decode, calls, fatal = Decoder.decode, [], [-1]

    def counted(*args, **kwargs):
        calls.append(None)
        if len(calls) == fatal[0]:
            signal.raise_signal(signal.SIGINT)
        return decode(*args, **kwargs)

    monkeypatch.setattr(Decoder, "decode", counted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        driver = DistroSSVM(LEARNERS[learner](CHAIN.model(rank=2)), n_rounds=4)
        assert not driver.fit(X, Y).interrupted_
        fatal[0] = 1 + int(share * len(calls))
        calls.clear()
        with pytest.warns(UserWarning, match="interrupted"):
            driver.fit(X, Y)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    assert driver.interrupted_ and len(calls) <= fatal[0] + len(X)  # pystruct's last objective
    assert [len(y) for y in driver.predict(X)] == [len(y) for y in Y]
    if share:
        literal = oracles.objective(CHAIN, driver.A, X, Y, driver.w, driver.base_ssvm.C)
        assert driver.objective_curve_[-1] == pytest.approx(literal, rel=1e-5)


def test_repr_clone_pickle_and_progress(capfd):
    X, Y = CHAIN.data(12)
    cvxopt.solvers.options.clear()
    driver = DistroSSVM(LEARNERS["one-slack"](CHAIN.model(rank=2)), n_rounds=2, verbose=1)
    assert repr(pickle.loads(pickle.dumps(driver))) == repr(clone(driver))
    with pytest.raises(NotFittedError):
        driver.predict(X)
    assert driver.fit(X, Y) is driver
    out, err = capfd.readouterr()
    assert not out and "objective" in err
    assert pickle.loads(pickle.dumps(driver)).score(X, Y) == driver.score(X, Y)
    assert not hasattr(clone(driver), "w")
    np.testing.assert_array_equal(clone(driver.model_).A, driver.A)


def test_grid_search_reaches_the_model():
    driver = DistroSSVM(DualCoordinateSSVM(DistroChainCRF(n_states=3)), n_rounds=2)
    search = GridSearchCV(driver, {"base_ssvm__model__rank": [1, 2]}, cv=2).fit(*CHAIN.data(40))
    assert search.best_estimator_.A.shape == (2, 3)


@pytest.mark.parametrize(
    ("settings", "fitting", "message"),
    [
        ({"n_rounds": -1}, {}, "n_rounds must be"),
        ({"nuclear_penalty": -1}, {}, "nuclear_penalty must be"),
        ({"step_size": 0}, {}, "step_size must be"),
        ({"label_step": "newton"}, {}, "label_step must be"),
        ({"base_ssvm": NSlackSSVM(CHAIN.model()), "label_step": "dual"}, {}, "not NSlackSSVM"),
        ({"base_ssvm": NSlackSSVM(CHAIN.model())}, {"sample_weight": np.ones(8)}, "sample_weight"),
        ({"base_ssvm": OneSlackSSVM(ChainCRF())}, {}, "needs a DISTRO model"),
        ({"base_ssvm": LikelihoodLearner(CHAIN.model()), "label_step": "fixed_w"}, {}, "hinge"),
        ({"base_ssvm": CHAIN.model()}, {}, "must be a learner"),
        ({"base_ssvm": LatentSSVM(NSlackSSVM(CHAIN.model()))}, {}, "non-latent"),
        ({"base_ssvm": SubgradientLatentSSVM(CHAIN.model())}, {}, "non-latent"),
        ({}, {"X_dev": [np.ones((2, 5))]}, "both its samples and its labels"),
        ({}, {"X_dev": [np.ones((2, 5))], "Y_dev": [[0]]}, "dev set, sample 0 has 2"),
    ],
)
def test_refuses_bad_arguments(settings, fitting, message):
    driver = DistroSSVM(**{"base_ssvm": OneSlackSSVM(CHAIN.model()), **settings})
    with pytest.raises(ValueError, match=message):
        driver.fit(*CHAIN.data(), **fitting)


@each(["multiclass", "chain", "graph-directed"])
@pytest.mark.parametrize("n_rounds", [0, 2])
@pytest.mark.parametrize("with_dev", [False, True])
def test_max_iter_bounds_the_epochs_under_each_A(case, n_rounds, with_dev):
    (X, Y), calls = case.data(12), []

    def logger(learner, iteration):
        calls.append((learner.model.A.tobytes(), iteration, learner.score(X, Y)))

    base = DualCoordinateSSVM(case.model(rank=2), C=10, max_iter=3, tol=1e-9, logger=logger)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        dev = {"X_dev": X, "Y_dev": Y} if with_dev else {}
        driver = DistroSSVM(base, n_rounds).fit(X, Y, **dev)
    vectors, iterations, scores = zip(*calls, strict=True)
    assert iterations == (*range(len(calls) - 1), "final")
    assert max(map(vectors[:-1].count, vectors)) == 3
    assert scores[-1] == driver.score(X, Y) and not hasattr(base, "w")
