"""The classifier with sparse weights, on a made-up vocabulary."""

import io
import json
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from pystruct_distro import DistroClassifier, compare, evaluate, load
from pystruct_distro.cli.main import main

M, FAMILY = 600, 6
RNG = np.random.default_rng(0)
WORDS = RNG.integers(97, 123, (5 * M, 6), np.uint8).view("S6").ravel().astype(str)
# A label has a word that names it, another of its own, and two that its family shares.
NAMES = {f"c{j:03}": str(WORDS[j]) for j in range(M)}
LABELS = list(NAMES)
PARENTS = {label: f"family{j // FAMILY}" for j, label in enumerate(LABELS)}


def text_of(j, rng):
    family = 2 * M + 2 * (j // FAMILY)
    telling = rng.choice([j, M + j, family, family + 1], 3)
    return " ".join(WORDS[[*telling, *rng.integers(4 * M, 4 * M + 50, 2)]])


def singles(n, seed, among=range(M)):
    rng = np.random.default_rng(seed)
    numbers = rng.choice(among, n)
    return [text_of(j, rng) for j in numbers], [LABELS[j] for j in numbers]


def pairs(n, seed):
    (X, y), (more, others) = singles(n, seed, range(120)), singles(n, seed + 1, range(120))
    return list(map(" ".join, zip(X, more, strict=True))), list(
        map(sorted, map(set, zip(y, others, strict=True)))
    )


def classifier(**settings):
    return DistroClassifier(**{"labels": LABELS, "label_names": NAMES} | settings)


def micro_f1(found, gold):
    hits = sum(len({*a} & {*b}) for a, b in zip(found, gold, strict=True))
    return 2 * hits / sum(map(len, [*found, *gold]))


@pytest.fixture(scope="module")
def single():
    X, y = singles(1500, 0)
    return SimpleNamespace(X=X, y=y, model=classifier(label_parents=PARENTS).fit(X, y))


@pytest.fixture(scope="module")
def several():
    X, y = pairs(600, 0)
    return SimpleNamespace(X=X, y=y, model=DistroClassifier().fit(X, y))


def test_many_labels_get_sparse_weights_and_are_learned(single):
    model = single.model
    assert model.plan_.weights == "sparse" and model.n_weights_ < M * model.n_features_in_ / 50
    assert model.classes_.tolist() == LABELS  # and no inner node
    assert model.score(*singles(1000, 1)) > 0.78  # one text in eight shows only its family


def test_probabilities_sum_to_one_and_are_calibrated(single):
    X, y = singles(1000, 1)
    probabilities = single.model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.max(axis=1).mean() == pytest.approx(single.model.score(X, y), abs=0.04)
    best = single.model.predict_k_best(X[:3], 5)
    assert_allclose([[p for _, p in row] for row in best], -np.sort(-probabilities[:3])[:, :5])


@pytest.mark.parametrize("settings", [{}, {"loss": "log"}, {"calibrate": False}])
def test_sets_are_predicted_and_none_is_empty(several, settings):
    X, y = pairs(300, 5)
    model = DistroClassifier(**settings).fit(several.X, several.y)
    found = model.predict([*X, "nothing known"])
    assert model.plan_.weights == "sparse" and all(found)
    assert micro_f1(found[:-1], y) > 0.75


def test_texts_without_labels_teach_the_model_to_give_none(several):
    rng = np.random.default_rng(0)
    noise = [" ".join(WORDS[rng.integers(4 * M, 4 * M + 50, 8)]) for _ in range(400)]
    model = DistroClassifier().fit(several.X + noise[:300], several.y + [[]] * 300)
    assert sum(map(bool, model.predict(noise[300:]))) < 5
    assert micro_f1(model.predict(pairs(300, 5)[0]), pairs(300, 5)[1]) > 0.75


def test_the_order_of_the_samples_and_a_given_c_change_nothing(several):
    again = DistroClassifier(C=several.model.C_).fit(several.X[::-1], several.y[::-1])
    X, y = pairs(300, 5)
    assert micro_f1(again.predict(X), several.model.predict(X)) > 0.9
    same = DistroClassifier(C=several.model.C_).fit(several.X, several.y)
    assert_array_equal(same.decision_function(X), several.model.decision_function(X))


def test_vectors_relate_a_family_and_features_show_a_label(single):
    model = single.model
    nearest = [model.nearest_labels(label, 1)[0] for label in LABELS[::FAMILY]]
    assert np.mean([PARENTS[found] == f"family{k}" for k, (found, _) in enumerate(nearest)]) > 0.9
    A = model.label_vectors_
    assert sparse.issparse(A) and A.shape == (M, M)
    column = model.classes_.tolist().index(nearest[0][0])
    assert (A.T @ A)[0, column] == pytest.approx(nearest[0][1])
    assert_allclose((A.T @ A).diagonal(), 1, rtol=1e-5)
    assert NAMES["c007"] in [name for name, _ in model.top_features("c007", 3)]
    assert not hasattr(model, "coef_")
    assert classifier(label_vectors="one-hot").fit(single.X, single.y).label_vectors_.nnz == M


def test_the_tree_leads_to_a_label_that_has_no_example_and_no_name():
    X, y = singles(2500, 0, [j for j in range(M) if j % FAMILY])
    settings = {"labels": LABELS, "label_names": dict.fromkeys(LABELS, "")}
    related = DistroClassifier(**settings, label_parents=PARENTS).fit(X, y).nearest_labels("c006")
    assert {PARENTS[label] for label, cosine in related if cosine > 0} == {"family1"}


def test_the_data_decides_how_much_labels_without_examples_get():
    common = range(0, M, 10)
    (X, y), test = singles(1200, 0, common), singles(1000, 1, common)
    assert classifier().fit(X, y).score(*test) > 0.97  # although 90% of the labels are idle

    X, y = singles(100, 0)
    texts, gold = singles(1000, 1, [j for j, label in enumerate(LABELS) if label not in y])
    is_named = [NAMES[label] in text for text, label in zip(texts, gold, strict=True)]
    assert (classifier().fit(X, y).predict(texts) == gold)[is_named].mean() > 0.8


def test_names_alone_make_a_model():
    assert classifier().fit([], []).predict([f"about {NAMES['c123']}"]).tolist() == ["c123"]


def test_an_unsure_model_answers_with_an_ancestor(single):
    model, families = single.model, [f"family{k}" for k in range(M // FAMILY)]
    vague = [
        f"{a} {b} {WORDS[4 * M]}" for a, b in WORDS[2 * M :][: 2 * len(families)].reshape(-1, 2)
    ]
    assert np.mean(model.predict(vague, min_confidence=0.8) == families) > 0.5
    precise = f"{NAMES['c020']} {WORDS[M + 20]} {vague[3]}"
    assert model.predict([precise, ""], min_confidence=0.8).tolist() == ["c020", None]
    X, _ = singles(200, 1)
    is_label = model.predict(X, min_confidence=0.8) == model.predict(X)
    assert_array_equal(is_label, model.predict_confidence(X) >= 0.8)


def test_a_path_gives_way_to_a_shorter_one():
    paths = [("Care", "watering"), ("Care", "light"), ("Shop", "tools"), ("Shop", "seeds")]
    X = [
        f"{'plant' if k < 2 else 'price'} {WORDS[k if i % 2 else 9]} {WORDS[10 + i]}"
        for i in range(40)
        for k in range(4)
    ]
    model = DistroClassifier().fit(X, paths * 40)
    found = model.predict([f"plant {WORDS[1]}", f"plant {WORDS[9]}"], min_confidence=0.7)
    assert found.tolist() == [("Care", "light"), ("Care",)]


def test_evaluate_scores_each_level(single):
    X, y = singles(500, 1)
    found, report = single.model.predict(X), evaluate(single.model, X, y)
    families = np.mean([PARENTS[a] == PARENTS[b] for a, b in zip(found, y, strict=True)])
    top, leaves = report.scores["by_level"]
    assert (top["level"], top["labels"], top["f1"]) == (1, M // FAMILY, pytest.approx(families))
    assert leaves["f1"] == pytest.approx(report.scores["accuracy"]) and families > leaves["f1"]
    assert "Level" in str(report)


@pytest.mark.parametrize("case", ["single", "several"])
def test_a_saved_model_scores_and_goes_on_as_before(case, request):
    case, file = request.getfixturevalue(case), io.BytesIO()
    case.model.save(file)
    models = load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(case.model))
    assert models[0].get_params() == case.model.get_params()
    assert models[0].trained_.labels.parents == case.model.trained_.labels.parents
    for model in models:
        assert_array_equal(model.predict_proba(case.X[:50]), case.model.predict_proba(case.X[:50]))
        model.partial_fit(case.X[:50], case.y[:50])
    assert_array_equal(*(model.decision_function(case.X[:50]) for model in models))


@pytest.mark.parametrize(
    "member, value", [("emission_columns", M), ("A_lengths", 9999), ("names_values", 1e30)]
)
def test_a_damaged_file_is_refused(single, member, value, tmp_path):
    single.model.save(path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    arrays[member][0] = value
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="cannot load.*(outside|out of range)"):
        load(path)


def test_new_labels_join_and_the_old_ones_stay():
    old, new = [j for j in range(M) if j % 20], range(0, M, 20)
    X, y = singles(2000, 0, old)
    model = DistroClassifier(labels=[LABELS[j] for j in old], label_names=NAMES).fit(X, y)
    before = model.score(*singles(1000, 1, old))
    model.partial_fit(*singles(150, 2, new))
    assert model.classes_.tolist() == LABELS and model.label_counts_.sum() == 2150
    assert model.score(*singles(1000, 1, old)) > before - 0.02
    assert model.score(*singles(300, 3, new)) > 0.75
    assert PARENTS[model.nearest_labels("c020", 1)[0][0]] == "family3"


def test_batches_from_the_start_come_near_a_fit(single):
    model = classifier()
    for start in range(0, 1500, 300):
        model.partial_fit(single.X[start : start + 300], single.y[start : start + 300])
    assert model.plan_.weights == "sparse"
    assert model.score(*singles(1000, 1)) > single.model.score(*singles(1000, 1)) - 0.03


def test_weights_tip_a_tie(single):
    X, y = [*single.X, "tie", "tie"], [*single.y, "c001", "c300"]
    for heavy in (-2, -1):
        weights = np.ones(len(y))
        weights[heavy] = 8
        assert classifier().fit(X, y, weights).predict(["tie"])[0] == y[heavy]
        assert classifier(class_weight={y[heavy]: 8}).fit(X, y).predict(["tie"])[0] == y[heavy]


def test_rows_with_a_column_out_of_scale(several):
    X, Y = several.model.trained_.rows(several.X).tocsr(), several.model.predict(several.X)
    prices = np.random.default_rng(0).uniform(1e3, 1e5, (600, 1))
    X = sparse.hstack([X, prices], "csr")
    model = DistroClassifier().fit(X[:500], Y[:500])
    assert model.plan_.weights == "sparse" and micro_f1(model.predict(X[500:]), Y[500:]) > 0.7
    model.save(file := io.BytesIO())
    scores = load(io.BytesIO(file.getvalue())).decision_function(X[:9].toarray())
    assert_allclose(scores, model.decision_function(X[:9]), 1e-4)


def test_nothing_grows_as_the_square_of_the_labels():
    m, rng = 20_000, np.random.default_rng(0)
    centres, y = rng.normal(size=(m, 24)), np.r_[:m, :3000]
    X = centres[y] + 0.1 * rng.normal(size=(len(y), 24))
    tracemalloc.start()
    model = DistroClassifier().fit(X, y)
    accuracy, peak = model.score(centres[:2000], y[:2000]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.99 and peak < 100e6  # the scores of those 2,000 rows would take 160 MB


def test_a_wide_matrix_of_labels_is_answered_with_a_sparse_one():
    X = sparse.vstack([sparse.eye(50, format="csr")] * 3)
    Y = sparse.hstack([X, X, sparse.csr_matrix((150, 11_000))], "csr")
    found = DistroClassifier().fit(X, Y).predict(X)
    assert sparse.issparse(found) and found.shape == Y.shape and (found.getnnz(axis=1) > 0).all()
    assert found.multiply(Y).nnz == found.nnz


def test_what_is_too_large_is_refused_before_it_starts(single, monkeypatch):
    with pytest.raises(ValueError, match="this rank needs dense weights.*at most 10,000"):
        DistroClassifier(rank=5, labels=range(10_001)).fit(np.eye(2), [0, 1])
    monkeypatch.setattr("pystruct_distro.core.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("pystruct_distro.core.memory.memory_limit", lambda: 8e6)
    with pytest.raises(ValueError, match="600 labels, needs about.*partial_fit"):
        clone(single.model).fit(single.X, single.y)


def test_compare_sets_the_vectors_against_one_hot(several):
    found = compare((several.X, several.y), pairs(200, 5), seeds=1)
    assert "one-hot" in str(found) and "it has dense weights" in str(found)


def test_the_command_line_goes_from_a_vocabulary_to_suggestions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [f"{label}\t{NAMES[label]}\t{PARENTS[label]}" for label in LABELS]
    rows += [f"family{k}\tgroup {k}\t" for k in range(M // FAMILY)]
    (tmp_path / "names.tsv").write_text("\n".join(["label\tname\tparent", *rows]))
    samples = [json.dumps({"text": x, "label": y}) for x, y in zip(*singles(900, 0), strict=True)]
    (tmp_path / "train.jsonl").write_text("\n".join(samples))
    assert main(["train", "train.jsonl", "--label-names", "names.tsv", "-o", "model.npz"]) == 0
    model = load("model.npz")
    assert model.classes_.tolist() == LABELS and model.label_parents["c007"] == "family1"
    capsys.readouterr()
    for command, shown in [
        ("evaluate model.npz train.jsonl", "Level"),
        ("predict model.npz train.jsonl", "c007"),
        ("inspect model.npz", "nearest label"),
        ("inspect model.npz --about c007", NAMES["c007"]),
    ]:
        assert main(command.split()) == 0 and shown in capsys.readouterr().out


def test_shares_that_do_harm_are_dropped(several, monkeypatch):
    monkeypatch.setattr(
        "pystruct_distro.training.sparse.fit.learned_shares", lambda _: (np.full(3, 5.0), 0.0)
    )
    A = DistroClassifier().fit(several.X, several.y).label_vectors_
    assert A.diagonal().min() > 0.99


def test_sets_that_are_never_empty_spend_no_probability_on_the_empty_one():
    (X, y), (new, gold) = singles(900, 0, range(300)), singles(1500, 1, range(300))
    model = DistroClassifier().fit(X, [{label} for label in y])
    assert model.predict_proba(new).sum(axis=1).min() > 0.999  # the expected size of a set
    right = [found == [label] for found, label in zip(model.predict(new), gold, strict=True)]
    assert model.predict_confidence(new).mean() == pytest.approx(np.mean(right), abs=0.08)
