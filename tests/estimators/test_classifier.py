import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from pystruct_distro import DistroClassifier, DualCoordinateSSVM
from pystruct_distro.core.rows import Rows
from pystruct_distro.inference import decoder
from pystruct_distro.labels.reading import read_samples
from pystruct_distro.training.data import canonical
from pystruct_distro.training.solvers.dual import squared_hinge


# One check sets a class weight of 1,000 on classes that overlap.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@estimator_checks.parametrize_with_checks([DistroClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("it", DistroClassifier())


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def with_split_entries(X):
    """Store each value as two halves, in falling order of column."""
    X = sparse.csr_matrix(X[:, ::-1])
    halves = X.data.repeat(2) / 2, X.shape[1] - 1 - X.indices.repeat(2), 2 * X.indptr
    return sparse.csr_matrix(halves, shape=X.shape)


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.csc_matrix,
        sparse.coo_array,
        np.float32,
        np.uint8,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        read_only,
        with_split_entries,
    ],
)
def test_every_form_of_the_data_gives_the_same_model(blobs, convert):
    X, y = blobs
    X[:, -1] += 7  # a column to centre
    expected = DistroClassifier(3).fit(X, y).decision_function(X)
    found = DistroClassifier(3).fit(convert(X), y).decision_function(convert(X))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_callers_matrix_is_left_alone(blobs):
    X = with_split_entries(blobs[0]).astype(np.float32)
    before = X.data.copy(), X.indices.copy()
    DistroClassifier().fit(X, blobs[1]).predict(X)
    np.testing.assert_array_equal((X.data, X.indices), before)


def test_the_order_of_the_rows_does_not_matter(blobs):
    X, y = blobs
    forwards, backwards = DistroClassifier(2).fit(X, y), DistroClassifier(2).fit(X[::-1], y[::-1])
    np.testing.assert_array_equal(forwards.decision_function(X), backwards.decision_function(X))


def test_canonical_rows_are_the_distinct_pairs_with_summed_weights():
    random = np.random.default_rng(0)
    X, y = random.integers(-1, 2, (300, 3)), random.integers(3, size=300)
    weights = random.integers(1, 5, 300)
    expected = {}
    for row, label, weight in zip(X, y, weights, strict=True):
        expected[(*row, label)] = expected.get((*row, label), 0) + weight
    rows, targets = canonical.single_precision(Rows.of(X)), read_samples(y)
    kept, totals = canonical.distinct_samples(rows, targets, weights)
    found = zip(X[kept], y[kept], totals, strict=True)
    assert len(kept) == len(expected)
    assert {(*row, label): total for row, label, total in found} == expected


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_one_hot_equals_liblinear(blobs, fit_intercept):
    X, y = blobs
    settings = {"C": 0.05, "fit_intercept": fit_intercept, "class_weight": {0: 3.0}}
    ours = DistroClassifier(
        learner=DualCoordinateSSVM(None, tol=1e-5), scale=False, **settings
    ).fit(X, y)
    theirs = LinearSVC(multi_class="crammer_singer", tol=1e-5, **settings).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=0.01)
    assert ours.n_weights_ == 4 * (8 + fit_intercept)


@pytest.mark.filterwarnings("error")
def test_data_far_from_the_origin_is_as_easy(blobs):
    X, y = blobs
    near, far = DistroClassifier().fit(X + 1, y), DistroClassifier().fit(X + 10_000, y)
    assert far.score(X + 10_000, y) > 0.95
    assert far.objective_curve_[-1] == pytest.approx(near.objective_curve_[-1], rel=0.02)
    np.testing.assert_allclose(far.decision_function(np.zeros((1, 8)))[0], far.intercept_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"loss": "hinge"}, {"loss": "log"}, {"C": 1.0}])
def test_columns_in_very_different_units(settings):
    random = np.random.default_rng(0)
    age, income = random.uniform(18, 80, 1000), random.normal(40_000, 12_000, 1000)
    flag, ratio = random.random(1000) < 0.3, random.random(1000)
    X, y = np.c_[age, income, flag, ratio], age / 20 + income / 15_000 + flag - 3 * ratio > 3.8
    assert DistroClassifier(**settings).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) >= 0.97


def test_tf_idf_keeps_its_stop_words_small_and_a_tiny_column_beside_it_is_raised():
    random = np.random.default_rng(0)
    texts = [" ".join(["the", "of", *map(str, random.integers(100, 900, 30))]) for _ in range(100)]
    X, y = TfidfVectorizer().fit_transform(texts), np.arange(100) % 2
    chosen = DistroClassifier().fit(X, y)
    np.testing.assert_allclose(
        chosen.coef_, DistroClassifier(C=chosen.C_, scale=False).fit(X, y).coef_, atol=0.01
    )
    X = sparse.hstack([X, 1e-4 * (1 + y[:, None])], format="csr")
    assert DistroClassifier().fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.9


@pytest.mark.parametrize("large", [False, True])
def test_a_given_C_means_what_it_does_to_liblinear(blobs, large, monkeypatch):
    monkeypatch.setattr(squared_hinge, "SMALL", 0 if large else np.inf)
    monkeypatch.setattr(squared_hinge, "TOL", 1e-6)
    X, y = blobs[0] * [1, 1, 1, 1, 1, 1, 0.01, 20], blobs[1]
    ours = DistroClassifier(C=0.01, loss="squared_hinge", scale=False).fit(X, y)
    theirs = LinearSVC(C=0.01, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=0.01)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=0.01)


def test_a_row_with_two_labels_leaves_no_seed_far_from_the_minimum(monkeypatch):
    monkeypatch.setattr(squared_hinge, "SMALL", 0)
    X = normalize(sparse.random(80, 400, 0.05, random_state=0, format="csr"))
    X, y = sparse.vstack([X, X[0]]), np.r_[np.arange(80) % 4, 1]
    fits = (DistroClassifier(C=10, random_state=seed).fit(X, y) for seed in range(40))
    objectives = [fit.objective_curve_[-1] for fit in fits]
    assert min(objectives) >= (1 - squared_hinge.TOL) * max(objectives)


@pytest.mark.parametrize("multilabel", [False, True])
def test_both_solvers_of_the_squared_hinge_learn_the_same_vectors(blobs, multilabel, monkeypatch):
    X, y = blobs[0], np.eye(4)[blobs[1]] if multilabel else blobs[1]
    model = DistroClassifier(3, 0.02, loss="squared_hinge", label_vectors="random", n_rounds=2)
    monkeypatch.setattr("pystruct_distro.training.solvers.primal.solver.TOL", 1e-5)
    expected = model.fit(X, y).label_vectors_, model.objective_curve_
    monkeypatch.setattr(squared_hinge, "SMALL", 0)
    monkeypatch.setattr(squared_hinge, "TOL", 1e-5)
    np.testing.assert_allclose(model.fit(X, y).label_vectors_, expected[0], atol=0.03)
    np.testing.assert_allclose(model.objective_curve_, expected[1], rtol=0.02)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_coefficients_are_in_the_users_units(n_classes):
    X, y = load_wine(return_X_y=True)
    model = DistroClassifier(2, loss="log").fit(X, y % n_classes)
    scores = (X @ model.coef_.T + model.intercept_).squeeze()
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-3)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert SelectFromModel(model, max_features=2).fit_transform(X, y).shape == (178, 2)


def test_two_classes_have_one_score(blobs):
    X, y = blobs[0], np.where(blobs[1] == 0, "yes", "no")
    model = DistroClassifier().fit(X, y)
    assert model.decision_function(X).shape == (120,)
    np.testing.assert_array_equal(model.decision_function(X) > 0, model.predict(X) == "yes")
    np.testing.assert_allclose(model.decision_function(np.zeros((1, 8))), model.intercept_)


@pytest.mark.parametrize("seed", range(4))
def test_rank_one_separates_two_classes(blobs, seed):
    X, y = blobs[0], blobs[1] == 0
    assert DistroClassifier(1, random_state=seed).fit(X, y).score(X, y) > 0.95


def test_balanced_weights_are_inverse_counts(blobs):
    X, y = blobs[0], blobs[1] == 0
    balanced = DistroClassifier(C=0.01, class_weight="balanced").fit(X, y)
    given = DistroClassifier(C=0.01, class_weight={False: 60 / 90, True: 60 / 30}).fit(X, y)
    np.testing.assert_allclose(balanced.decision_function(X), given.decision_function(X))
    assert balanced.intercept_ > DistroClassifier(C=0.01).fit(X, y).intercept_


def test_batches_do_not_change_the_scores(blobs, monkeypatch):
    X, y = blobs
    model = DistroClassifier(3).fit(X, y)
    whole = model.decision_function(X)
    monkeypatch.setattr(
        decoder.Decoder, "chunk_bounds", lambda _, corpus: [*range(0, len(corpus), 7), len(corpus)]
    )
    for form in (X, sparse.csr_matrix(X)):
        np.testing.assert_allclose(model.decision_function(form), whole, atol=1e-5)


def test_memory_follows_the_data_and_not_samples_times_weights():
    def peak(n):
        random = np.random.default_rng(0)
        y = np.arange(n) % 5
        columns = np.c_[y, random.integers(5, 50_000, (n, 4))].ravel()
        X = sparse.csr_matrix((np.ones(5 * n), columns, 5 * np.arange(n + 1)), (n, 50_000))
        tracemalloc.start()
        try:
            DistroClassifier().fit(X, y).predict(X)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # compiles
    assert peak(4000) - peak(1000) < 3000 * 2000  # a dense row alone is 200,000 bytes


def test_in_a_pipeline_and_a_grid_search():
    topics = {"sport": "goal match team", "food": "soup bread salt", "space": "orbit moon star"}
    texts = [f"the {a} {b}" for t in topics.values() for a in t.split() for b in t.split()]
    y = np.repeat(list(topics), 9)
    pipeline = make_pipeline(TfidfVectorizer(), DistroClassifier())
    search = GridSearchCV(pipeline, {"distroclassifier__rank": [None, 2]}, cv=3).fit(texts, y)
    assert search.best_score_ == 1
    assert search.predict(["salt in the soup", "a star"]).tolist() == ["food", "space"]


@pytest.mark.parametrize("gap", [None, np.nan, -100, pd.NA])
def test_samples_without_a_label_are_left_out(blobs, gap):
    X, y = blobs
    holed = [gap if i % 3 == 0 else label for i, label in enumerate(y.tolist())]
    kept = np.arange(120) % 3 > 0
    model = DistroClassifier().fit(X, holed, X_dev=X, y_dev=holed)
    np.testing.assert_array_equal(
        model.intercept_, DistroClassifier().fit(X[kept], y[kept]).intercept_
    )
    assert model.score(X, holed) == model.score(X[kept], y[kept]) == model.dev_scores_[-1]


@pytest.mark.parametrize("label", [None, -100, ""])
def test_any_label_can_be_declared(blobs, label):
    X, y = blobs[0], [own or label for own in blobs[1].tolist()]
    assert DistroClassifier(labels=[label]).fit(X, y).predict(X[:1]).tolist() == [label]


def test_an_unseen_label_counts_as_wrong(blobs):
    X, y = blobs
    model = DistroClassifier().fit(X, y)
    truth = model.predict(X[:4]).tolist()[:3] + ["new"]
    assert model.score(X[:4], truth) == 0.75
    assert model.score(X[:4], truth, sample_weight=[1, 1, 0, 2]) == 0.5


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], ["a", "a"], "one class"),
        (np.empty((0, 2)), [], "0 sample"),
        ([[1], [np.nan]], [0, 1], "sample 1.*NaN"),
        (sparse.csr_matrix([[1], [np.inf]]), [0, 1], "sample 1.*infinity"),
        ([[1], [1e60]], [0, 1], "too large"),
        ([[1], [2]], [0], "2 samples but y has 1"),
        ([[1], [2]], [None, np.nan], "no sample has a label"),
        ([[1], [2]], ["a", ""], "sample 1 has the empty label"),
        ([[1], [2]], [0, 0.5], "continuous"),
        ([[1], [2]], [0, {}], "sample 1.*not hashable"),
        ([[1], [2]], [[0, 1], 1], "sample 1 has 1 for its labels"),
        ([[1], [2]], [{"a"}, {"b", ""}], "sample 1 has the empty label"),
        ([[1], [2]], [[], []], "no sample has a label"),
        ([[1], [2]], "ab", "y must be a list"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(ValueError, match=message):
        DistroClassifier().fit(X, y)


def test_an_unsorted_sparse_matrix_is_left_alone():
    X = sparse.csr_matrix(([1.0, 2.0, 3.0, 4.0], [1, 0, 2, 1], [0, 2, 4]), shape=(2, 3))
    assert DistroClassifier().fit(X, [0, 1]).score(X, [0, 1]) == 1
    assert (X.indices.tolist(), X.data.tolist()) == ([1, 0, 2, 1], [1, 2, 3, 4])


@pytest.mark.parametrize(("n_features", "multilabel"), [(5, False), (300, False), (300, True)])
def test_default_probabilities_are_calibrated(n_features, multilabel):
    random = np.random.default_rng(0)
    y = np.arange(3000) % 3
    X = random.standard_normal((3000, n_features)) + 1.5 * np.eye(3, n_features)[y]
    truth = np.eye(3)[y]
    model = DistroClassifier(loss="log").fit(X[:400], (truth if multilabel else y)[:400])
    P = model.predict_proba(X[400:])
    assert P[P > 0.5].mean() == pytest.approx(truth[400:][P > 0.5].mean(), abs=0.05)
