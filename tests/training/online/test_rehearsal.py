"""No small batch wrecks a model: old labels stay as a refit has them, and a new one is found."""

import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from seqeval.metrics import f1_score
from sklearn.datasets import load_digits

from pystruct_distro import DistroClassifier, DistroTagger, load, read
from pystruct_distro.training.online import rehearsal, stand_ins

LOSSES = ["hinge", "log", "squared_hinge"]
OLD_FILES = Path(__file__).parents[2] / "trained" / "data"


@cache
def digits():
    """Return the old classes' samples, 30 of a new one, a test set, and the new class."""
    X, y = load_digits(return_X_y=True)
    train, test = (X[::2], y[::2]), (X[1::2], y[1::2])
    is_new = train[1] == 8
    old = [list(part[~is_new]) for part in train]
    return old, [list(part[is_new][:30]) for part in train], test, 8


@cache
def texts():
    """Return the same of made-up texts, whose 9 topics each share words with their neighbours."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 5)) for _ in range(300)]

    def drawn(topics):
        numbers = [
            [*(8 * topic + random.integers(10, size=3)), *random.integers(90, 300, 4), 299]
            for topic in topics
        ]
        return [" ".join(words[j] for j in row) for row in numbers], list(topics)

    old = drawn([0, 1, 2, 3, 5, 6, 7, 8] * 40)
    return old, drawn([4] * 30), [np.array(part) for part in drawn([*range(9)] * 60)], 4


def refitted(model, old, batch):
    return copy.deepcopy(model).fit([*old[0], *batch[0]], [*old[1], *batch[1]])


def first(batch, n):
    return [part[:n] for part in batch]


def old_and_new(model, test, new):
    """Return the accuracy on the old classes, and on the new one."""
    is_right = model.predict(test[0]) == test[1]
    return is_right[test[1] != new].mean(), is_right[test[1] == new].mean()


@pytest.mark.parametrize("task", [digits, texts])
@pytest.mark.parametrize("settings", [*({"loss": loss} for loss in LOSSES), {"rank": 7}])
def test_a_batch_of_a_new_class_is_learned_as_by_a_refit(task, settings, tmp_path):
    old, more, test, new = task()
    model = DistroClassifier(**settings, calibrate=False).fit(*old)
    model.save(tmp_path / "model")
    for n in (1, 5, 30):
        later = load(tmp_path / "model").partial_fit(*first(more, n))
        kept, found = old_and_new(later, test, new)
        kept_by_refit, found_by_refit = old_and_new(refitted(model, old, first(more, n)), test, new)
        assert kept > kept_by_refit - 0.02
    # With too few dimensions for one of its own, a new label is learned more slowly.
    least_found = 0.3 if "rank" in settings else max(found_by_refit - 0.2, 0.45)
    assert found > least_found

    for start in range(0, 30, 3):
        model.partial_fit(more[0][start : start + 3], more[1][start : start + 3])
    kept, found = old_and_new(model, test, new)
    assert kept > kept_by_refit - 0.02 and found > least_found


@pytest.mark.parametrize("task", [digits, texts])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_model_of_batches_alone_takes_a_batch_of_one_class(task, loss):
    old, more, test, new = task()
    model, order = DistroClassifier(loss=loss), np.random.default_rng(0).permutation(len(old[1]))
    for part in np.array_split(np.r_[order, order], 10):
        model.partial_fit([old[0][i] for i in part], [old[1][i] for i in part])
    before, _ = old_and_new(model, test, new)
    zeros = [x for x, label in zip(*old, strict=True) if label == 0][:30]
    assert old_and_new(model.partial_fit(zeros, [0] * 30), test, new)[0] > before - 0.02
    kept, found = old_and_new(model.partial_fit(*more), test, new)
    assert kept > before - 0.03 and found > 0.4


@pytest.mark.parametrize("task", [digits, texts])
@pytest.mark.parametrize("lacks", ["centres", "everything"])
def test_what_an_older_file_lacks_is_guessed_safely(task, lacks):
    old, more, test, new = task()
    trained = DistroClassifier(calibrate=False).fit(*old).trained_
    before, _ = old_and_new(trained, test, new)
    state = replace(trained.batch_state, centres=np.zeros(0), spread=np.zeros(0))
    older = replace(trained, batch_state=state if lacks == "centres" else None)
    for n in (1, 30):
        model = DistroClassifier.from_trained(older).partial_fit(*first(more, n))
        assert old_and_new(model, test, new)[0] > before - 0.02


@pytest.mark.parametrize("name", ["tagger-v1", "compact-v2", "spans-v3"])
def test_a_tagger_of_an_older_format_takes_a_new_tag_and_keeps_its_answers(name, spans):
    tagger = load(OLD_FILES / f"{name}.npz")
    before = np.concatenate(tagger.predict(spans[0]))
    tagger.partial_fit([["zyx", "qwv"]], [["B-NEW", "I-NEW"]])
    after = np.concatenate(tagger.predict(spans[0]))
    assert "B-NEW" in tagger.classes_ and "B-NEW" not in after and np.mean(after == before) > 0.9


@pytest.mark.parametrize("loss", LOSSES)
def test_a_new_label_in_a_set_is_not_given_to_the_old_texts(loss):
    old, more, (X, y), new = texts()
    model = DistroClassifier(loss=loss).fit(old[0], [{label, 10 + label % 2} for label in old[1]])
    for n in (1, 30):
        later = copy.deepcopy(model).partial_fit(more[0][:n], [{new, 10}] * n)
        has_new = np.array([new in labels for labels in later.predict(X)])
        assert has_new[y != new].mean() < 0.02
    assert has_new[y == new].mean() > 0.5


def test_an_old_label_that_is_wrongly_in_the_new_labels_sets_leaves_them():
    X, y = ["red apple", "green apple", "fast car", "slow car"] * 3, ["fruit"] * 2 + ["car"] * 2
    model = DistroClassifier(calibrate=False).fit(X, [{label} for label in y * 3])
    batch = [f"apple {word}" for word in ("laptop", "phone", "tablet", "watch")]
    assert model.predict(batch) == [["fruit"]] * 4
    assert model.partial_fit(batch, [{"firm"}] * 4).predict(batch) == [["firm"]] * 4
    assert model.predict(X[:2]) == [["fruit"]] * 2


def test_a_declared_label_with_no_example_is_given_to_nothing():
    old, _, test, _ = digits()
    model = DistroClassifier(loss="squared_hinge", calibrate=False).fit(*old)
    assert 8 not in model.partial_fit(*first(old, 1), classes=[8]).predict(test[0])


def test_the_stand_ins_weigh_as_the_samples_did():
    old, more, test, new = digits()
    model = DistroClassifier(loss="log", C=1, calibrate=False).fit(*old)
    light = DistroClassifier(loss="log", C=100, calibrate=False).fit(*old, [0.01] * len(old[1]))
    found = old_and_new(model.partial_fit(*more), test, new)
    weighted = old_and_new(light.partial_fit(*more, sample_weight=[0.01] * 30), test, new)
    assert weighted == pytest.approx(found, abs=0.05)


@pytest.mark.parametrize("loss", ["hinge", "log"])
def test_a_new_span_type_leaves_the_old_one_alone(data_dir, loss):
    def only(tags, kinds):
        return [[tag if tag[2:] in kinds else "O" for tag in sentence] for sentence in tags]

    def people_f1(tagger):
        found = only(tagger.predict(X_dev), ["person"])
        return f1_score(only(y_dev, ["person"]), found)

    X, y = read(data_dir / "wnut17-train.conll")
    with_place = [i for i, tags in enumerate(y) if "B-location" in tags][:30]
    without = [i for i, tags in enumerate(y) if "B-location" not in tags][:1200]
    y, (X_dev, y_dev) = only(y, ["person", "location"]), read(data_dir / "wnut17-dev.conll")
    fitted = DistroTagger(loss=loss, calibrate=False)
    fitted.fit([X[i] for i in without], [y[i] for i in without])
    for model, n in [(fitted, 1), (fitted, 30), (copy.copy(fitted).compact(), 5)]:
        batch = [X[i] for i in with_place[:n]], [y[i] for i in with_place[:n]]
        later = copy.deepcopy(model).partial_fit(*batch)
        assert people_f1(later) > people_f1(model) - 0.02
        assert sum(tags.count("B-location") for tags in later.predict(X_dev)) < 2 * n + 2
        assert any("B-location" in tags for tags in later.predict(batch[0]))


@pytest.mark.parametrize("settings", [{}, {"loss": "log"}, {"order": 2}])
def test_one_sentence_teaches_a_new_span_type(spans, settings):
    batch = [["Ada", "likes", "Acme", "Inc"]], [["B-PER", "O", "B-FIRM", "I-FIRM"]]
    tagger = DistroTagger(**settings).fit(*spans)
    before = tagger.predict(spans[0])
    assert tagger.partial_fit(*batch).predict(batch[0]) == batch[1]
    assert tagger.predict(spans[0]) == before


def test_ordinary_batches_are_not_rehearsed(monkeypatch):
    (X, y), *_ = digits()
    model = DistroClassifier(calibrate=False).fit(X[:400], y[:400])
    monkeypatch.setattr(rehearsal, "stand_ins", None)
    for start in range(400, 800, 20):
        model.partial_fit(X[start : start + 20], y[start : start + 20])
    with pytest.raises(TypeError):
        model.partial_fit(X[:1] * 30, y[:1] * 30)


def test_a_tagger_of_many_tags_takes_a_new_one_by_a_pass_alone(monkeypatch):
    X, y = [[f"w{j}", f"w{j + 1}"] for j in range(40)], [[j, j + 1] for j in range(40)]
    tagger = DistroTagger(calibrate=False).fit(X * 3, y * 3)
    monkeypatch.setattr(rehearsal, "stand_ins", None)
    for _ in range(5):
        tagger.partial_fit([["w1", "zyx"]], [[1, 99]])
    assert tagger.predict([["w1", "zyx"]]) == [[1, 99]] and tagger.score(X, y) > 0.97


def test_drawn_features_have_the_means_and_the_wider_variances_that_are_asked_for():
    chances, values = np.array([[1.0, 0.1], [0.0, 0.5]]), np.array([2.0, -1.0])
    X = stand_ins._drawn(chances, values, np.array([10_000, 40_000]), np.random.default_rng(0))
    for label, rows in enumerate(np.split(X.toarray(), [10_000])):
        p = chances[:, label]
        assert rows.mean(axis=0) == pytest.approx(values * p, abs=0.02)
        variances = stand_ins.DISPERSION * values**2 * p * (1 - p)
        assert rows.var(axis=0) == pytest.approx(variances, rel=0.1)


def test_the_centres_and_the_spread_are_those_of_all_the_samples(blobs):
    X, y = blobs
    X = X + np.linspace(0, 0.1, len(X))[:, None]  # so that no two are merged
    model = DistroClassifier(fit_intercept=False, scale=False).fit(X[:80], y[:80])
    state = model.partial_fit(X[80:], y[80:]).trained_.batch_state
    centres = np.array([X[y == label].mean(axis=0) for label in range(4)])
    np.testing.assert_allclose(state.centres, centres, rtol=1e-5)
    variance = np.mean(state.spread**2, axis=0).sum() / state.n_nodes
    assert variance == pytest.approx((X - centres[y]).var(axis=0).sum(), rel=0.3)
