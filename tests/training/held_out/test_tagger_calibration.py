"""A tagger's held-out stage: its folds, and the probabilities that come of them."""

import io

import numpy as np
import pytest

from pystruct_distro import DistroTagger, load, read
from pystruct_distro.training.data.prepare import prepare
from pystruct_distro.training.held_out import folds
from pystruct_distro.training.held_out import sentences as held_sentences
from pystruct_distro.training.options import Options


def made_up(n, seed, tags=("B-A", "B-B")):
    """Sentences with one name, whose cue tells its type four times in five."""
    rng = np.random.default_rng(seed)
    cues = rng.integers(2, size=n)
    kinds = np.where(rng.random(n) < 0.8, cues, 1 - cues)
    X = [[("to", "by")[cue], f"N{rng.integers(10**6)}", "today"] for cue in cues]
    return X, [["O", tags[kind], "O"] for kind in kinds]


@pytest.mark.parametrize("loss", ["hinge", "log"])
@pytest.mark.parametrize("tags", [("B-A", "B-B"), ("noun", "verb")])
def test_answers_are_right_as_often_as_they_say(loss, tags):
    # Every name is new, so a model that saw its held-out labels would be sure of them.
    tagger, (X, y) = DistroTagger(loss=loss).fit(*made_up(500, 0, tags)), made_up(2000, 1, tags)
    share_right = np.mean([a == b for a, b in zip(tagger.predict(X), y, strict=True)])
    assert share_right < 0.85
    assert tagger.predict_confidence(X).mean() == pytest.approx(share_right, abs=0.1)
    of_names = [rows[1].max() for rows in tagger.predict_marginals(X)]
    assert np.mean(of_names) == pytest.approx(share_right, abs=0.04)


def test_copies_of_a_sentence_are_held_out_together():
    X, y = made_up(200, 0)
    copied, weighted = DistroTagger().fit(X * 4, y * 4), DistroTagger().fit(X, y, [4] * 200)
    temperatures = [each.trained_.decision.temperature for each in (copied, weighted)]
    assert temperatures[0] == pytest.approx(temperatures[1], rel=0.2)


@pytest.mark.parametrize(
    "token", [str, lambda word: {"w": word}, lambda word: [sum(word.encode())]]
)
def test_the_folds_do_not_follow_the_order_of_the_sentences(spans, token):
    dealt = []
    for order in (np.arange(48), np.random.default_rng(0).permutation(96) % 48):
        X = [list(map(token, spans[0][i])) for i in order]
        data = prepare(X, [spans[1][i] for i in order], Options(task="tagger"))
        dealt.append(order[data.distinct()[0]].tolist())
    assert dealt[0] == dealt[1] and len(dealt[0]) == 48


def test_calibration_changes_no_label_that_is_no_span_tag():
    X, y = made_up(200, 0, ("noun", "verb"))
    calibrated, plain = (DistroTagger(calibrate=flag).fit(X, y) for flag in (True, False))
    X_new, _ = made_up(200, 1)
    assert calibrated.predict_k_best(X_new, 2) == plain.predict_k_best(X_new, 2)


def test_a_large_set_trains_one_model_on_a_part_and_a_large_dev_set_none(monkeypatch):
    sizes, solve = [], folds.solve

    def counted(part, *arguments, **settings):
        sizes.append(len(part.Y))
        return solve(part, *arguments, **settings)

    monkeypatch.setattr(folds, "solve", counted)
    monkeypatch.setattr(held_sentences, "LEAST_TOKENS", 30)
    monkeypatch.setattr(held_sentences, "ENOUGH_TOKENS", 600)
    X, y = made_up(400, 0, ("noun", "verb"))
    DistroTagger().fit(X, y)
    assert len(sizes) == 1 and sizes[0] <= 1200 / 12 + 3
    assert DistroTagger().fit(X, y, X_dev=X[:200], y_dev=y[:200]).predict_confidence(X[:1]) < 1
    assert len(sizes) == 1


def test_ctrl_c_in_a_fold_keeps_the_whole_model(spans, monkeypatch):
    def interrupt(*arguments, **settings):
        raise KeyboardInterrupt

    monkeypatch.setattr(folds, "solve", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        tagger = DistroTagger().fit(*spans)
    assert tagger.interrupted_ and tagger.predict(spans[0]) == spans[1]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([["Ada", "sings"]], [["B-A", "O"]]),
        (
            [["Ada", "sings"], [], ["Bo"], ["a", "b"]],
            [["B-A", None], [], [None], ["O", {"O", "B-A"}]],
        ),
        ([["Ada", "Lee"], ["Bo", "Lee"], ["Cy"]], [["B", "I"], ["B", "I"], ["B"]]),
    ],
    ids=["one sentence", "gaps", "no O"],
)
def test_the_least_data_gives_probabilities(X, y):
    assert 0 < DistroTagger().fit(X, y).predict_confidence(X[:1])[0] < 1


def test_the_calibration_is_saved_and_survives_compact_and_a_batch():
    X, y = made_up(200, 0)
    tagger, file = DistroTagger().fit(X, y), io.BytesIO()
    expected, numbers = tagger.predict_confidence(X), tagger.trained_.decision.numbers()
    tagger.save(file)
    file.seek(0)
    np.testing.assert_array_equal(load(file).predict_confidence(X), expected)
    assert np.abs(tagger.compact().predict_confidence(X) - expected).mean() < 0.05
    assert tagger.partial_fit(X[:5], y[:5]).trained_.decision.numbers() == numbers


def test_the_spans_of_real_texts(data_dir):
    train, (texts, spans) = (read(data_dir / f"food-{x}.jsonl.gz") for x in ("train", "test"))
    found = DistroTagger().fit(*train).predict_spans(texts, confidence=True)
    pairs = [(x[3], x[:3] in gold) for each, gold in zip(found, spans, strict=True) for x in each]
    chance, share_right = np.mean(pairs, axis=0)
    assert chance == pytest.approx(share_right, abs=0.05)
