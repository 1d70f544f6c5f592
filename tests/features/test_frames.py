"""Data frames of texts, categories and numbers."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

from pystruct_distro import DistroClassifier, load, load_predictor
from pystruct_distro.features.frames import columns
from pystruct_distro.features.frames.featuriser import FrameFeaturiser
from pystruct_distro.features.frames.records import as_records, is_frame
from pystruct_distro.features.tfidf import DocumentFeaturiser


def tickets(n, seed=0):
    """Each column holds one part of the label. The amount's part is not linear in it."""
    rng = np.random.default_rng(seed)
    part, plan, size = rng.integers(2, size=n), rng.integers(2, size=n), rng.integers(3, size=n)
    X = {
        "text": [f"the {['brake', 'tyre'][i]} broke on day {rng.integers(99)}" for i in part],
        "plan": np.array(["free", "Gold"])[plan],
        "amount": 10.0 ** (2 * size) * rng.uniform(1, 2, n),
    }
    return pd.DataFrame(X), 4 * part + 2 * plan + (size == 1)


def featurised(X):
    records = as_records(X)
    featuriser = FrameFeaturiser.for_records(records)
    return featuriser, featuriser.fit_transform(records).tocsr().toarray()


@pytest.fixture(scope="module")
def model():
    return DistroClassifier().fit(*tickets(400))


def test_every_column_is_learned(model):
    assert model.score(*tickets(200, seed=1)) > 0.97
    assert model.feature_names_in_.tolist() == ["text", "plan", "amount"]
    assert model.n_features_in_ == 3
    assert "plan=gold" in dict(model.top_features(2, 5))


def test_the_features_are_those_of_each_column_by_their_formulas():
    X = tickets(30)[0].assign(amount=[*range(29), None])
    featuriser, found = featurised(X)
    texts = DocumentFeaturiser().fit_transform(list(X["text"])).tocsr().toarray()
    plans = columns.CATEGORY_VALUE * pd.get_dummies(X["plan"].str.lower()).to_numpy(float)
    numbers, x = featuriser.columns["amount"], np.arange(29.0)
    bins = [np.interp(x, numbers.centres, peak) for peak in np.eye(columns.N_BINS)]
    deviations = columns.DEVIATION_VALUE * (x - numbers.mean) / numbers.deviation
    amounts = np.c_[deviations, columns.BIN_VALUE * np.transpose(bins)]
    assert numbers.mean == pytest.approx(14)
    np.testing.assert_allclose(
        found, np.c_[texts, plans, np.r_[amounts, 0 * amounts[:1]]], atol=1e-6
    )


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["mail", "chat"] * 10, "categories"),
        (["New York", "Oslo"] * 10, "categories"),
        (["please call me back today", "it broke"] * 10 + ["a b c d e f"], "texts"),
        ([f"error {i}" for i in range(20)], "texts"),
        (["打印机坏了请尽快维修", "我想退货因为尺寸不对"] * 10, "texts"),
        ([True, False] * 10, "categories"),
        ([["a", "b"], []] * 10, "categories"),
        (pd.Categorical(range(20)), "categories"),
        (pd.array([1, None] * 10, dtype="Int64"), "numbers"),
        ([7.0] * 20, "numbers"),
        ([None] * 20, "categories"),
    ],
    ids=range(11),
)
def test_what_a_column_holds(cells, kind):
    featuriser, rows = featurised(pd.DataFrame({"a": cells, "b": "x"}))
    assert featuriser.columns["a"].kind == kind
    assert np.isfinite(rows).all()


def test_other_inputs_go_their_own_way():
    X = tickets(9)[0]
    assert is_frame(X) and is_frame(X.to_dict("records")) and is_frame(pa.table(X))
    assert not any(map(is_frame, [X[["text"]], X[["amount"]], X["text"], X.to_numpy(), []]))


def test_columns_are_found_by_name_in_any_kind_of_frame(model):
    X = tickets(20, seed=2)[0]
    scores = model.decision_function(X)
    other = X[["amount", "plan", "text"]].assign(plan=X["plan"].str.upper(), day=pd.Timestamp(0))
    for same in (other, other.astype({"plan": "category"}), pa.table(other), X.to_dict("records")):
        np.testing.assert_array_equal(model.decision_function(same), scores)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
def test_a_missing_cell_is_nothing(model, missing):
    X = pd.DataFrame([dict.fromkeys(["text", "plan", "amount"], missing)])
    np.testing.assert_allclose(model.decision_function(X)[0], model.intercept_, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X.drop(columns="plan"), "no column 'plan'"),
        (lambda X: X[["amount"]], "no column 'text'"),
        (lambda X: [{"text": "a", "plan": "b"}], "no column 'amount'"),
        (lambda X: X.assign(amount=[1, "much", 3]), "1 has 'much' .* the column 'amount'"),
        (lambda X: X.assign(amount=np.inf), "0 has inf"),
        (lambda X: list(X["text"]), "dict of its columns"),
        (lambda X: X.to_numpy(), "a data frame"),
        (lambda X: pd.concat([X, X["plan"]], axis=1), "several columns called 'plan'"),
    ],
)
def test_bad_frames(model, change, cause):
    with pytest.raises(ValueError, match=cause):
        model.predict(change(tickets(3)[0]))


def test_a_column_of_another_type_is_named():
    X, y = tickets(20)
    with pytest.raises(ValueError, match="a Timestamp, .* the column 'day'"):
        DistroClassifier().fit(X.assign(day=pd.Timestamp(0)), y)


def test_a_saved_model_needs_no_pandas(model, tmp_path):
    X = tickets(5, seed=3)[0]
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.decision_function(X), model.decision_function(X))
    code = f"""
import sys
from pystruct_distro import load_predictor
found = load_predictor({str(tmp_path / "model")!r}).predict({X.to_dict("records")})
assert found.tolist() == {model.predict(X).tolist()}
assert not {{"sklearn", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_batch_adds_features_and_moves_none():
    X, y = tickets(200)
    model = DistroClassifier().fit(X, y)
    names = list(model.trained_.feature_names)
    model.partial_fit(X[:4].assign(plan="trial", text="the chain slips again"), y[:4])
    assert model.trained_.feature_names[: len(names)] == names
    assert {"plan=trial", "text: chain"} <= set(model.trained_.feature_names[len(names) :])
    assert model.score(X, y) > 0.9


def test_frames_without_texts_or_with_several_labels():
    X, y = tickets(150)
    named = np.array(["small", "large", "gold small", "gold large"])[y % 4]
    assert cross_val_score(DistroClassifier(), X.drop(columns="text"), named, cv=2).min() > 0.9
    lists = [["tyre"] * (label > 3) + ["gold"] * (label % 4 > 1) for label in y.tolist()]
    assert DistroClassifier().fit(X, lists).score(X, lists) > 0.97


def test_a_column_counts_as_far_as_it_tells_labels_apart():
    X, y = tickets(90)
    X["noise"] = np.random.default_rng(1).normal(size=90)
    records = as_records(X)
    featuriser = FrameFeaturiser.for_records(records)
    plain = featuriser.fit_transform(records)
    weighed = featuriser.weighed(plain, sparse.csr_matrix(np.eye(8)[y]))
    np.testing.assert_allclose(weighed.values, featuriser.transform(records).values)
    amounts = plain.tocsr().toarray()[:, featuriser.places["amount"]]
    amounts -= amounts.mean(axis=0)
    between = sum((y == k).sum() * (amounts[y == k].mean(axis=0) ** 2).sum() for k in range(8))
    by_chance = (amounts**2).sum() * 7 / 89
    assert featuriser.factors["amount"] == pytest.approx((1 - by_chance / between) ** 0.5)
    assert featuriser.factors["noise"] < 0.5 < featuriser.factors["plan"]


@pytest.mark.parametrize(
    "damage", [{"factor": 2.0}, {"centres": [2.0, 1.0]}, {"centres": [1.0]}, {"deviation": None}]
)
def test_a_damaged_column_is_refused(model, damage):
    data, arrays = model.trained_.featuriser.state()
    data["columns"][-1][1].update(damage)
    with pytest.raises(ValueError, match="column"):
        FrameFeaturiser.restore(data, arrays)


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_a_missing_cell_among_numbers_alone_is_its_columns_mean(dtype, tmp_path):
    X = pd.DataFrame({"a": [1, 2, None, 9, 10, 8], "b": [5, 6, 4, 1, None, 2]}, dtype=dtype)
    y, filled = [0, 0, 0, 1, 1, 1], X.fillna(X.mean())
    expected = DistroClassifier().fit(filled, y).decision_function(filled)
    for train in (X, filled):
        DistroClassifier().fit(train, y).save(tmp_path / "model")
        for model in (load(tmp_path / "model"), load_predictor(tmp_path / "model")):
            assert np.allclose(model.decision_function(X), expected)
    assert load(tmp_path / "model").partial_fit(X, y).score(X, y) == 1
    with pytest.raises(ValueError, match="NaN"):
        DistroClassifier().fit(X.to_numpy(float, na_value=np.nan), y)


def test_a_predictor_takes_arrow_numbers_and_one_column_of_texts_has_gaps(tmp_path):
    X, y = pa.table({"a": [1.0, None, 9.0, 8.0], "b": [5, 6, 1, None]}), [0, 0, 1, 1]
    DistroClassifier().fit(X, y).save(tmp_path / "model")
    assert load_predictor(tmp_path / "model").predict(X).tolist() == y
    texts = ["red bike", None, "blue car", "blue van"]
    model = DistroClassifier().fit(pd.DataFrame({"text": texts}), y)
    assert model.predict_confidence(pa.table({"text": texts}))[1] == 0
