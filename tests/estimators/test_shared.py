"""What holds for both estimators."""

import pickle
import subprocess
import sys
from importlib.metadata import version
from itertools import permutations

import numpy as np
import pytest
from pystruct.learners import FrankWolfeSSVM, LatentSSVM, NSlackSSVM, OneSlackSSVM
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate

import pystruct_distro
from pystruct_distro import DistroClassifier, DistroSSVM, DistroTagger, DualCoordinateSSVM, load
from pystruct_distro.labels.names import Labels
from pystruct_distro.training.vectors.step import LabelStep


@pytest.fixture(params=["classifier", "tagger"])
def case(request, blobs, chains):
    return (DistroClassifier, *blobs) if request.param == "classifier" else (DistroTagger, *chains)


def scores(model, X):
    if isinstance(model, DistroTagger):
        return np.vstack(model.predict_max_marginals(X))
    return model.decision_function(X)


def renamed(y, names):
    return [[names[i] for i in row] if np.ndim(row) else names[row] for row in y]


def typed(label):
    """Tell 1 from True at any depth. A repr would, but a frozenset's depends on the hash seed."""
    nested = isinstance(label, tuple | frozenset)
    return type(label), type(label)(map(typed, label)) if nested else label


def test_importing_is_light_and_the_version_is_the_packages():
    code = "import sys, pystruct_distro; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    assert pystruct_distro.__version__ == version("pystruct_distro")


@pytest.mark.parametrize(
    "names",
    [
        [1001, 1002, 7, 2**70],
        [-1, -100, 0, 1],
        ["B-人名", "a\0", "a", "line\nbreak \ud800"],
        [("N", 1), ("N", 2), ("V", (1, None)), ()],
        [1, "1", None, (1,)],
        [b"\xff", frozenset({1, "a"}), 2.5, True],
    ],
)
def test_labels_come_back_as_given(case, names, tmp_path):
    Estimator, X, y = case
    model = Estimator(labels=names).fit(X, renamed(y, names))
    model.save(tmp_path / "model")
    for fitted in (model, load(tmp_path / "model")):
        assert fitted.score(X, renamed(y, names)) > 0.9
        found = fitted.predict(X)
        flat = found.tolist() if Estimator is DistroClassifier else sum(found, [])
        assert set(map(typed, flat)) == set(map(typed, names[: np.hstack(y).max() + 1]))


def test_a_declared_label_need_not_occur(case):
    Estimator, X, y = case
    model = Estimator(labels=range(5)).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(model.label_counts_, np.bincount(np.hstack(y), minlength=5))
    assert model.score(X, y) > 0.9


def test_nothing_works_before_fit(case, tmp_path):
    Estimator, X, y = case
    calls = {"predict": [X], "score": [X, y], "nearest_labels": [0], "top_features": [0]}
    calls |= {"save": [tmp_path / "a"], "save_label_vectors": [tmp_path / "b"]}
    for name, arguments in calls.items():
        with pytest.raises(NotFittedError):
            getattr(Estimator(), name)(*arguments)
    assert not list(tmp_path.iterdir())


def test_repr_clone_and_pickle(case):
    Estimator, X, y = case
    model = Estimator(2, learner=DualCoordinateSSVM(None, tol=0.1))
    fresh = pickle.loads(pickle.dumps(clone(model)))
    assert repr(fresh) == repr(model)
    expected = scores(model.fit(X, y), X)
    assert repr(fresh) == repr(model)
    assert not hasattr(clone(model), "classes_")
    np.testing.assert_array_equal(scores(fresh.fit(X, y), X), expected)
    data = pickle.dumps(model)
    assert b"Decoder" not in data
    assert b"Duals" not in data
    np.testing.assert_array_equal(scores(pickle.loads(data), X), expected)


def test_the_seed_alone_decides_the_model(case):
    Estimator, X, y = case
    folds = [(np.arange(len(y)), np.arange(2))] * 2
    runs = [
        cross_validate(Estimator(2), X, y, cv=folds, n_jobs=n_jobs, return_estimator=True)
        for n_jobs in (1, 2)
    ]
    first, *others = runs[0]["estimator"] + runs[1]["estimator"]
    for other in others:
        np.testing.assert_array_equal(other.label_vectors_, first.label_vectors_)
        np.testing.assert_array_equal(scores(other, X), scores(first, X))
    for seed in (1, None, np.random.RandomState(0)):
        other = Estimator(2, random_state=seed).fit(X, y)
        assert not np.array_equal(other.label_vectors_, first.label_vectors_)


def test_a_second_fit_starts_afresh(case):
    Estimator, X, y = case
    model = Estimator(2).fit(X[:20], renamed(y[:20], "abcd"))
    model.predict(X)
    model.info_["note"] = 1
    np.testing.assert_array_equal(scores(model.fit(X, y), X), scores(Estimator(2).fit(X, y), X))
    assert model.info_ == {}


def test_a_failed_fit_changes_nothing(case):
    Estimator, X, y = case
    model = Estimator(rank=50)
    with pytest.raises(ValueError, match="rank"):
        model.fit(X, y)
    assert vars(model) == vars(Estimator(rank=50))
    expected = scores(model.set_params(rank=2).fit(X, y), X)
    with pytest.raises(ValueError, match="in the dev set"):
        model.fit([x[..., :3] for x in X], y, X_dev=X, y_dev=y)
    np.testing.assert_array_equal(scores(model, X), expected)


def test_warm_start_goes_on_also_after_loading(case, tmp_path):
    Estimator, X, y = case
    model = Estimator(2, n_rounds=1, warm_start=True).fit(X, y)
    A, reached = model.label_vectors_, model.objective_curve_[-1]
    model.save(tmp_path / "model")
    for resumed in (model, load(tmp_path / "model")):
        np.testing.assert_array_equal(resumed.set_params(n_rounds=0).fit(X, y).label_vectors_, A)
        assert resumed.set_params(n_rounds=10).fit(X, y).objective_curve_[-1] < reached
        with pytest.raises(ValueError, match="cannot change"):
            resumed.set_params(rank=3).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_start_reuses_the_dual_variables(case):
    Estimator, X, y = case
    model = Estimator(learner=DualCoordinateSSVM(None, max_iter=1), warm_start=True)
    objectives = [model.fit(X, y).objective_curve_[-1] for _ in range(10)]
    assert objectives[-1] < 0.98 * objectives[0]
    assert model.set_params(warm_start=False).fit(X, y).objective_curve_[-1] == objectives[0]


@pytest.mark.parametrize("settings", [{}, {"rank": 4}, {"label_vectors": "one-hot"}])
def test_warm_start_adds_labels_and_words(spans, settings):
    X, y = spans
    tagger = DistroTagger(C=1, warm_start=True, **settings).fit(X, y)
    more = [*X[:5], ["Ada", "likes", "Acme", "Inc"]], [*y[:5], ["B-PER", "O", "B-FIRM", "I-FIRM"]]
    with pytest.raises(ValueError, match="dev set"):
        tagger.fit(*more, X_dev=[[1]], y_dev=[["O"]])
    assert not tagger.is_known("Acme")
    assert tagger.fit(*more).predict(more[0]) == more[1]
    assert len(tagger.classes_) == 7
    assert tagger.is_known("Acme")
    assert "w=oort" in tagger.trained_.feature_names


def test_the_best_round_on_the_dev_set_is_kept(case):
    Estimator, X, y = case
    dev = X[16:], renamed(y[16:], [0, 1, "unseen", 3])
    model = Estimator(2).fit(X[:16], y[:16], X_dev=dev[0], y_dev=dev[1])
    assert len(model.dev_scores_) == len(model.objective_curve_)
    assert model.score(*dev) == pytest.approx(max(model.dev_scores_))
    with pytest.raises(ValueError, match="both X_dev and y_dev"):
        model.fit(X, y, X_dev=X)


def test_ctrl_c_keeps_a_usable_model(case, monkeypatch):
    Estimator, X, y = case
    assert not Estimator(3).fit(X, y).interrupted_

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(LabelStep, "along", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = Estimator(3).fit(X, y)
    assert model.interrupted_
    assert model.score(X, y) > 0.6


@pytest.mark.parametrize(
    "learner",
    [OneSlackSSVM(None, C=9, tol=0.01), NSlackSSVM(None), FrankWolfeSSVM(None, max_iter=50)],
    ids=lambda learner: type(learner).__name__,
)
def test_a_stock_learner_solves_the_same_problem(case, learner):
    Estimator, X, y = case
    X, y = [*X[:20], X[0]], [*y[:20], y[0]]
    before = dict(vars(learner))
    stock = clone(Estimator(C=0.05, learner=learner)).set_params(learner=learner).fit(X, y)
    ours = Estimator(C=0.05, loss="hinge").fit(X, y)
    assert stock.objective_curve_[-1] == pytest.approx(ours.objective_curve_[-1], rel=0.1)
    assert stock.score(X, y) == pytest.approx(ours.score(X, y), abs=0.1)
    assert vars(learner) == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("weight", "message"), [(0, "weight of zero"), (-1, "not negative")])
def test_bad_sample_weights(case, weight, message):
    Estimator, X, y = case
    with pytest.raises(ValueError, match=message):
        Estimator(class_weight="balanced").fit(X, y, [weight] * len(y))


def test_a_job_too_large_for_memory_is_refused(case, limit_memory):
    Estimator, X, y = case
    limit_memory(2e9)
    with pytest.raises(ValueError, match=r"9,000 labels.* about 3\.9 GB .* 2\.0 GB"):
        Estimator(labels=range(9000)).fit(X, y)


def test_a_huge_feature_space_is_refused_before_anything_is_allocated():
    X = sparse.csr_matrix(([1.0, 1.0], [0, 2**40], [0, 1, 2]))
    with pytest.raises(ValueError, match="GB of memory"):
        DistroClassifier().fit(X, [0, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rank": 0}, "rank must be"),
        ({"rank": 5}, "rank must be"),
        ({"rank": 1.5}, "rank must be"),
        ({"C": 0}, "C must be"),
        ({"n_rounds": "many"}, "n_rounds"),
        ({"nuclear_penalty": -1}, "nuclear_penalty"),
        ({"label_vectors": "onehot"}, "label_vectors must be"),
        ({"label_vectors": None}, "label_vectors must be"),
        ({"label_vectors": "one-hot", "rank": 2}, "cannot have rank=2"),
        ({"label_vectors": "attributes"}, "strings"),
        ({"label_vectors": np.ones((2, 7))}, "one column per label"),
        ({"label_vectors": [[1, 0, 1, 1]], "labels": [3]}, "column 1 .* is zero"),
        ({"label_vectors": {0: [1]}}, "no vector for the label 1"),
        ({"label_vectors": {0: [1], 1: [0]}}, r"label_vectors\[1\] must be"),
        ({"label_vectors": {0: [1], 1: [1, 2]}}, r"label_vectors\[1\] has length 2"),
        ({"sep": ""}, "sep must be"),
        ({"labels": "abc"}, "labels must be"),
        ({"labels": range(1_000_001)}, "at most (10,000|1,000,000) labels"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {"typo": 2}}, "class_weight, 'typo' is not"),
        ({"class_weight": {0: -1}}, "not negative"),
        ({"learner": OneSlackSSVM}, "learner must be"),
        ({"random_state": "x"}, "seed"),
    ],
)
def test_bad_settings(case, settings, message):
    Estimator, X, y = case
    with pytest.raises(ValueError, match=message):
        Estimator(**settings).fit(X, y)


@pytest.mark.parametrize("wrapper", [DistroSSVM, LatentSSVM])
def test_a_learner_that_wraps_another_is_refused_before_the_data_is_read(case, wrapper):
    with pytest.raises(ValueError, match=wrapper.__name__):
        case[0](learner=wrapper(OneSlackSSVM(None))).fit(None, None)


@pytest.mark.parametrize("wrap", [frozenset, lambda label: (0, frozenset(label))])
def test_sets_as_labels_have_one_order(wrap):
    names = [wrap(letters) for letters in ("a", "ab", "b", "bc", "c")]
    for y in permutations(names):
        assert Labels.of(y, []).values == Labels.of(names, []).values
    assert DistroClassifier().fit(np.eye(5), names[::-1]).classes_.tolist() == [
        names[i] for i in (1, 0, 3, 2, 4)
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", [["a-x", "a-y"], ["x", "y"]])
@pytest.mark.parametrize("seed", range(3))
def test_rank_1_tells_two_labels_apart(names, seed):
    assert DistroClassifier(1, random_state=seed).fit(np.eye(2), names).score(np.eye(2), names) == 1


@pytest.mark.filterwarnings("error")
def test_a_lower_rank_keeps_labels_apart_even_if_frozen():
    names = ["a-x", "a-y", "b-x", "b-y"]
    model = DistroClassifier(2, C=100, n_rounds=0).fit(np.eye(4), names)
    assert np.unique(model.label_vectors_.round(3), axis=1).shape[1] == 4


@pytest.mark.parametrize(
    "settings", [{"rank": 1}, {"label_vectors": {0: [1, 0], 1: [2, 0], 2: [0, 1], 3: [1, 1]}}]
)
def test_labels_that_share_a_vector_bring_a_warning(case, settings):
    Estimator, X, y = case
    with pytest.warns(UserWarning, match="labels have only [23] different vectors"):
        Estimator(**settings).fit(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["auto", "log"])
@pytest.mark.parametrize("scale", [1e12, 1e-12, [1e4, 1, 1e-3, 1, 1e5]])
def test_features_may_be_in_any_units(case, loss, scale):
    Estimator, X, y = case
    scaled = [x * np.resize(scale, x.shape[-1]) for x in X]
    expected = Estimator(loss=loss).fit(X, y).score(X, y)
    assert Estimator(loss=loss).fit(scaled, y).score(scaled, y) >= expected - 0.025


def test_weights_that_sum_to_one_train_as_fully_as_ones(case):
    estimator, X, y = case
    shares = np.full(len(X), 1 / len(X))
    plain, weighted = estimator().fit(X, y), estimator().fit(X, y, sample_weight=shares)
    np.testing.assert_allclose(scores(weighted, X), scores(plain, X), atol=0.01)


def test_one_sample_weight_stands_for_all(case):
    Estimator, X, y = case
    found, expected = Estimator(C=0.1).fit(X, y, sample_weight=2), Estimator(C=0.2).fit(X, y)
    np.testing.assert_allclose(scores(found, X), scores(expected, X), atol=1e-3)
