import json
import re
from itertools import chain

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

from pystruct_distro import DistroClassifier, DistroTagger
from pystruct_distro.comparison import stock
from pystruct_distro.comparison.study import compare
from pystruct_distro.training import limits


def corpus(n, seed):
    """A stem gives the class and an ending the case, but one tag in ten is random."""
    rng = np.random.default_rng(seed)
    parts = rng.integers(0, 4, (n, 5, 2))
    tags = np.where(rng.random((n, 5, 1)) < 0.1, rng.integers(0, 4, parts.shape), parts)
    X = [[f"{'abcd'[i] * 3}{'wxyz'[j] * 3}" for i, j in row] for row in parts]
    return X, [[f"P{i}|Case={j}" for i, j in row] for row in tags]


TRAIN, TEST, DEV = corpus(12, 0), corpus(20, 1), corpus(10, 2)
TEST[0].append([]), TEST[1].append([])


def by_name(found):
    return {row["name"]: row for row in json.loads(json.dumps(found.scores))["systems"]}


def test_each_row_is_what_the_estimator_gives_by_itself():
    found = compare(TRAIN, TEST, DEV, seeds=2, random_state=5, rank=6, time_limit=0)
    rows = by_name(found)
    systems = {
        "one-hot": {"label_vectors": "one-hot"},
        "frozen": {"rank": 6, "n_rounds": 0},
        "learned": {"rank": 6},
    }
    assert list(rows) == list(systems)
    for name, settings in systems.items():
        tagger = DistroTagger(C=rows[name]["C"], random_state=6, **settings)
        tagger.fit(*TRAIN, X_dev=DEV[0], y_dev=DEV[1])
        assert rows[name]["accuracy"]["runs"][1] == tagger.score(*TEST)
        assert rows[name]["weights"] == tagger.n_weights_
    first = found.scores["differences"][0]
    assert (first["system"], first["against"]) == ("learned", "one-hot")
    gap = rows["learned"]["accuracy"]["mean"] - rows["one-hot"]["accuracy"]["mean"]
    assert first["low"] < first["mean"] == pytest.approx(gap)
    assert "ChainCRF is left out: the time limit is 0" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("settings", "start"),
    [
        ({}, "pairs"),
        ({"label_vectors": "pairs"}, "pairs"),
        ({"nuclear_penalty": 0.1}, "attributes"),
    ],
)
def test_frozen_vectors_are_those_that_the_estimator_would_start_from(settings, start):
    train = corpus(40, 0)
    rows = by_name(compare(train, TEST, seeds=1, time_limit=0, **settings))
    frozen = DistroTagger(label_vectors=start, n_rounds=0).fit(*train)
    assert rows["frozen"]["weights"] == frozen.n_weights_
    assert rows["learned"]["weights"] == DistroTagger(**settings).fit(*train).n_weights_
    assert len(frozen.label_vectors_) == {"pairs": 16, "attributes": 8}[start]


def test_each_set_is_featurised_once():
    seen = []

    def words(sentence, i):
        seen.append((*sentence, i))
        return {"word": sentence[i]}

    DistroTagger(features=[words]).fit(*TRAIN).predict(TEST[0] + DEV[0])
    once = sorted(seen)
    seen.clear()
    compare(TRAIN, TEST, DEV, seeds=2, features=[words], C=1.0, time_limit=0)
    assert sorted(seen) == once != []


def test_each_system_takes_the_estimators_C_for_the_whole_set():
    X, y = (part[:100] for part in load_iris(return_X_y=True))  # any C parts these two classes
    rows = by_name(compare((X, y), (X, y), seeds=1, loss="log", time_limit=0, n_rounds=1))
    settings = {"loss": "log", "label_vectors": "one-hot"}
    few, whole = (DistroClassifier(**settings).fit(X[::step], y[::step]) for step in (10, 1))
    assert rows["one-hot"]["C"] == whole.C_ != few.C_


def test_the_search_climbs_while_dev_improves_and_repeats_no_fit(capsys):
    X, y = load_iris(return_X_y=True)
    found = compare((X[::2], y[::2]), (X, y), (X[1::2], y[1::2]), seeds=1, time_limit=0, verbose=1)
    log, rows = capsys.readouterr().err, by_name(found)
    assert rows.pop("frozen")["C"] == rows["learned"]["C"] and "frozen" not in log  # no rounds
    for name, row in rows.items():
        trials = re.findall(rf"^{name}, C=(.+), seed 0: dev (.+)%", log, re.M)
        scores = {float(C): float(score) for C, score in trials}
        assert 3 <= len(trials) == len(scores) <= 5
        assert scores[float(f"{row['C']:g}")] == max(scores.values())


def test_threads_change_no_figure():
    one, two = (compare(TRAIN, TEST, DEV, seeds=2, time_limit=0, n_jobs=n) for n in (None, 2))
    for row in (*one.scores["systems"], *two.scores["systems"]):
        del row["seconds"]
    assert one.scores == two.scores


def test_ctrl_c_gives_no_table_of_half_trained_models(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("pystruct_distro.training.fit.dev_score", interrupt)
    with pytest.raises(KeyboardInterrupt):
        compare(TRAIN, TEST, DEV, seeds=1, time_limit=0)


@pytest.mark.parametrize("m", [4, 16])
def test_the_default_stands_beside_one_hot_whatever_the_labels_are_called(m):
    numbers = {tag: i % m for i, tag in enumerate(sorted(set(chain(*corpus(40, 0)[1]))))}
    train, test = ((X, [[numbers[t] for t in tags] for tags in y]) for X, y in (corpus(40, 0), DEV))
    found, tagger = compare(train, test, seeds=1, time_limit=0), DistroTagger().fit(*train)
    is_one_hot = np.array_equal(tagger.label_vectors_, np.eye(m))
    assert found.scores["default"] == ("one-hot" if is_one_hot else "learned")
    assert is_one_hot == (m == 4)
    assert by_name(found)[found.scores["default"]]["accuracy"]["runs"] == [tagger.score(*test)]
    assert found.scores["start"] == "how alike the labels' examples are"
    assert "frozen and learned are the same fits" in " ".join(str(found).split())


def test_the_stock_chain_agrees_with_one_hot():
    rows = by_name(compare(TRAIN, TEST, DEV, seeds=1, features="basic"))
    stock_row, ours = rows["ChainCRF"], rows["one-hot"]
    assert (stock_row["C"], stock_row["weights"]) == (ours["C"], ours["weights"])
    assert stock_row["accuracy"]["mean"] == pytest.approx(ours["accuracy"]["mean"], abs=0.05)


def test_a_real_gain_and_noise_are_told_apart():
    def rows(cells):
        """Only label vectors can name a cell that training never shows whole."""
        X = [np.eye(8)[i] + np.eye(8)[4 + j] for i, j in cells]
        return np.array(X), [f"r{i}|c{j}" for i, j in cells]

    cells = [(i, j) for i in range(4) for j in range(4)]
    train, test = rows([cell for cell in cells if cell[0] != cell[1]] * 5), rows(cells * 10)
    found = compare(train, test, seeds=2, labels=sorted(set(test[1])), time_limit=0)
    assert "Frozen against one-hot: better by 25.00 points of accuracy" in str(found)
    assert "Learned against frozen: the difference is noise" in str(found)


@pytest.mark.parametrize("form", [np.ndarray.tolist, sparse.coo_matrix])
def test_a_classifier_with_plain_labels(form):
    X, y = load_iris(return_X_y=True)
    train, test = (form(X[::2]), y[::2]), (form(X[1::2]), y[1::2])
    found = compare(train, test, seeds=1)
    rows = by_name(found)
    assert rows["one-hot"]["accuracy"]["runs"] == [DistroClassifier().fit(*train).score(*test)]
    assert rows["MultiClassClf"]["accuracy"]["mean"] > 0.9
    assert rows["MultiClassClf"]["weights"] == 3 * 5
    assert rows["learned"]["rare_accuracy"] is None


def test_texts_get_features():
    texts = ["cat fur", "moon star", "cat paw", "star orbit"], ["pet", "sky"] * 2
    rows = by_name(compare(texts, (["a cat", "the star"], ["pet", "sky"]), seeds=1, time_limit=0))
    assert rows["one-hot"]["accuracy"]["mean"] == 1


def test_several_labels_a_sample_are_compared_by_micro_f1():
    names = ["a|x", "a|y", "b|x"]
    X = np.random.default_rng(0).integers(0, 2, (40, 3))
    y = [np.array(names)[row > 0].tolist() for row in X]
    found = compare((X, y), (X[:10], [["a|x"]] * 10), seeds=1)
    assert (found.scores["metric"], found.scores["start"]) == (
        "micro_f1",
        "how alike the labels' examples are",
    )
    f1 = 2 * X[:10, 0].sum() / (X[:10].sum() + 10)
    assert {name: row["micro_f1"]["mean"] for name, row in by_name(found).items()} == dict.fromkeys(
        ["one-hot", "frozen", "learned", "MultiLabelClf"], f1
    )


def test_tokens_without_a_label_are_not_scored():
    train, test = ((X, [[None, set(tags[:2]), *tags[2:]] for tags in y]) for X, y in (TRAIN, DEV))
    found = compare(train, test, seeds=1)
    one_hot = DistroTagger(label_vectors="one-hot").fit(*train)
    assert by_name(found)["one-hot"]["accuracy"]["mean"] == pytest.approx(one_hot.score(*test))
    assert found.scores["count"] == 3 * len(DEV[0])
    assert found.scores["left_out"] == {"ChainCRF": "it needs a label for every token"}


def test_texts_with_spans_are_a_taggers_and_with_lists_of_labels_a_classifiers():
    texts = ["Ada King sang in Rome.", "Bo left Oslo."] * 2
    spans = [[(0, 8, "P"), (17, 21, "L")], [(0, 2, "P")]] * 2
    several = [["a", "b"], []] * 2, [[1, 1], [0, 0]] * 2
    for y, metric in ((spans, "span_f1"), *((y, "micro_f1") for y in several)):
        found = compare((texts, y), (texts, y), seeds=1, time_limit=0)
        assert by_name(found)["learned"][metric]["mean"] == 1


def test_spans_are_compared_by_f1():
    X, y = [["Ada", "King", "met", "Bo"]] * 6, [["B-x", "I-x", "O", "B-x"]] * 6
    found = compare((X, y), (X[:2], [y[0], ["B-x", "O", "O", "B-x"]]), seeds=1, time_limit=0)
    assert by_name(found)["learned"]["span_f1"]["mean"] == 3 / 4
    assert str(found).split()[:3] == ["C", "Span", "F1"]


def test_what_does_not_fit_is_left_out_with_the_reason(monkeypatch, limit_memory):
    monkeypatch.setattr(stock, "_PLANES", 10**12)
    monkeypatch.setattr(limits, "_WEIGHT_COPIES", 1e6)
    n_weights = DistroTagger(rank=2).fit(*TRAIN).n_weights_
    limit_memory(2 * 4e6 * n_weights)
    found = compare(TRAIN, TEST, seeds=1, rank=2)
    assert list(by_name(found)) == ["frozen", "learned"]
    assert {name: "GB of memory" in why for name, why in found.scores["left_out"].items()} == {
        "one-hot": True,
        "ChainCRF": True,
    }


@pytest.mark.parametrize(("rate", "why"), [(1, "would need over"), (1e30, "not converged after")])
def test_the_stock_model_keeps_to_its_time(monkeypatch, rate, why):
    monkeypatch.setattr(stock, "_PER_SECOND", rate)
    assert why in compare(ROWS, ROWS, seeds=1, time_limit=1e-9).scores["left_out"]["MultiClassClf"]


ROWS = np.eye(3), [0, 1, 2]


@pytest.mark.parametrize(
    ("sets", "options", "message"),
    [
        (("train.conllu", TEST), {}, r"train must be a pair \(X, y\)"),
        ((TRAIN, (TEST[0], TRAIN[1])), {}, "in the test set, got 21 sentences but labels for 12"),
        ((ROWS, ROWS, (np.eye(2), [0, 1])), {}, "in the dev set, .* 3"),
        ((ROWS, (np.eye(3), [0])), {}, "in the test set, .*3 samples but .*1"),
        (((np.eye(3), [0, 0, 0]), ROWS), {}, "one class"),
        (
            (ROWS, ROWS),
            {"order": 2},
            "order is not an argument of compare, nor of DistroClassifier",
        ),
        ((ROWS, ROWS), {"rank": 4}, "rank must be"),
        ((ROWS, ROWS), {"n_rounds": 0}, "nothing is learned"),
        ((ROWS, ROWS), {"seeds": 0}, "seeds must be"),
        ((ROWS, ROWS), {"time_limit": -1}, "time_limit must be"),
    ],
)
def test_bad_input_is_refused(sets, options, message):
    with pytest.raises(ValueError, match=message):
        compare(*sets, **options)


def test_the_columns_of_data_frames_must_match():
    frame = pytest.importorskip("pandas").DataFrame(ROWS[0], columns=list("abc"))
    with pytest.raises(ValueError, match="in the test set, the columns must be those"):
        compare((frame, ROWS[1]), (frame[list("cba")], ROWS[1]))
