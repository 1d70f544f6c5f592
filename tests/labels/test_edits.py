"""Lemmas as edits."""

import random

import numpy as np
import pytest

from pystruct_distro import DistroTagger, evaluate
from pystruct_distro.labels import edits as module
from pystruct_distro.labels.edits import Edit, Edits
from raw_samples import saved

X = [["cats", "walked"], ["dogs", "jumped"], ["Birds", "talked"], ["was", "gesagt"]]
Y = [["cat", "walk"], ["dog", "jump"], ["bird", "talk"], ["be", "sagen"]]
NEW, LEMMAS = [["Goats", "climbed"], ["was"]], [["goat", "climb"], ["be"]]


@pytest.mark.parametrize(
    ("word", "lemma", "name"),
    [
        ("Flies", "fly", "lower -3 +'y'"),
        ("OSLO", "Oslo", "title"),
        ("iPhones", "iPhone", "same -1"),
        ("gesagt", "sagen", "lower 'ge'>'' -1 +'en'"),
        ("was", "be", "new +'be'"),
    ],
)
def test_edits(word, lemma, name):
    assert Edit.between(word, lemma).name == name


def test_every_lemma_comes_back_and_the_table_is_that_of_trying_each_edit(monkeypatch):
    monkeypatch.setattr(module, "_FEW_EDITS", 5)
    chance = random.Random(0)

    def piece(least):
        return "".join(chance.choices("abAßİ", k=chance.randint(least, 2)))

    stems = [piece(1) + chance.choice(["", "stem"]) for _ in range(400)]
    pairs = [(piece(0) + stem + piece(0), piece(0) + stem + piece(0)) for stem in stems]
    edits = Edits().including(pairs[:200]).including(pairs[200:])
    assert edits.irregular
    assert all(edits.lemma(word, edits.label(word, lemma)) == lemma for word, lemma in pairs)
    words, names = [word for word, _ in pairs[:40]] + ["x", "astemx"], list(edits.by_name)
    for word, row in zip(words, edits.preferences(words, names, 1.0), strict=True):
        results = [edits.applied(word, name) for name in names]
        expected = [module._UNFIT if x is None else x in edits.lemmas for x in results]
        assert row.tolist() == [
            0 if x[:3] == "new" else y for x, y in zip(names, expected, strict=True)
        ]


def test_a_tagger_gives_the_lemmas_of_new_words():
    tagger = DistroTagger(loss="log").fit(X * 2, Y * 2)
    for each in (tagger, saved(tagger), saved(tagger).compact()):
        assert each.predict(NEW) == LEMMAS and each.predict(NEW[:1]) == LEMMAS[:1]
    assert tagger.predict(["Goats climbed"]) == LEMMAS[:1]
    assert tagger.score(NEW, [["goat", "climbe"], ["be"]]) == pytest.approx(2 / 3)
    assert evaluate(tagger, NEW, LEMMAS).scores["accuracy"] == 1
    assert [best[0][0] for best in tagger.predict_k_best(NEW, 2)] == LEMMAS
    assert np.allclose(tagger.sequence_probability(NEW, LEMMAS), tagger.sequence_probability(NEW))
    assert tagger.sequence_probability([["cats"]], [["horse"]]) == 0


def test_gaps_batches_and_dev_sets_take_lemmas():
    tagger = DistroTagger().fit([*X, ["a", "rats"]], [*Y, [None, "rat"]], X_dev=NEW, y_dev=LEMMAS)
    assert max(tagger.dev_scores_) == tagger.score(NEW, LEMMAS) == 1
    tagger = saved(tagger).partial_fit([["flies"], ["spies"]] * 5, [["fly"], ["spy"]] * 5)
    assert tagger.predict([["tries"], *NEW]) == [["try"], *LEMMAS]


def test_tags_and_declared_labels_stay_as_they_are():
    tagger = DistroTagger().fit([["a", ",", ".", "to"]], [["DT", ",", ".", "TO"]])
    assert tagger.classes_.tolist() == [",", ".", "DT", "TO"]
    assert "cat" in DistroTagger(labels=["cat"]).fit(X, Y).classes_


@pytest.mark.parametrize("others", [[], ["x1", "total", "town", "price", "users", "id"]])
def test_tags_that_are_spelt_like_keywords_are_no_lemmas(others):
    keywords = ["select", "from", "where", "order", "limit"]
    tags = [word.upper() for word in keywords] + ["NAME"] * len(others)
    assert set(DistroTagger().fit([keywords + others], [tags]).classes_) == set(tags)
