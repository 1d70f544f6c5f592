"""The forms that ``y`` and ``label_names`` come in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score

from pystruct_distro import DistroClassifier, DistroTagger, span_f1_scorer

TEXTS = ["a red hat", "a blue sock", "red and blue", "the red sock", "the blue hat", "plain"]
SETS = [["red"], ["blue"], ["blue", "red"], ["red"], ["blue"], []]


def test_a_frame_of_flags_names_its_labels():
    y = pd.DataFrame({name: [name in labels for labels in SETS] for name in ("red", "blue")})
    model = DistroClassifier().fit(TEXTS, y.astype({"blue": int}))
    assert model.classes_.tolist() == ["red", "blue"]
    assert model.score(TEXTS, y[["blue", "red"]]) == 1


def test_a_frame_of_levels_gives_a_tuple_a_row():
    y = pd.DataFrame({"colour": ["red", "blue"], "item": ["hat", "sock"]})
    assert DistroClassifier().fit(TEXTS[:2], y).predict(TEXTS[:1])[0] == ("red", "hat")


@pytest.mark.parametrize(
    ("library", "maker"), [("pandas", "Series"), ("polars", "Series"), ("pyarrow", "array")]
)
def test_columns_of_texts_and_of_lists(library, maker):
    column = getattr(pytest.importorskip(library), maker)
    model = DistroClassifier().fit(column(TEXTS), column(SETS))
    assert model.predict(column(TEXTS)) == SETS
    assert model.score(column(TEXTS), column(SETS)) == 1
    pairs = DistroClassifier().fit(TEXTS[:2], column([[10, 20], [20, 30]]))
    assert pairs.classes_.tolist() == [10, 20, 30]


def test_even_lists_of_numbers_are_told_to_be_sets():
    with pytest.raises(ValueError, match="give sets"):
        DistroClassifier().fit(TEXTS[:2], [[10, 20], [20, 30]])
    assert DistroClassifier().fit(TEXTS[:2], [{10, 20}, {20, 30}]).predict(TEXTS[:1]) == [[10, 20]]


def test_lists_of_labels_can_be_cross_validated():
    assert cross_val_score(DistroClassifier(), TEXTS * 2, SETS * 2, cv=KFold(2)).min() == 1


def test_a_list_of_names_goes_with_the_list_of_labels():
    model = DistroClassifier(labels=["z", "a"], label_names=["zname", "aname"])
    assert model.fit(np.eye(2), ["a", "z"]).label_names_ == {"a": "aname", "z": "zname"}


@pytest.mark.parametrize("spell", [int, str])
def test_name_k_belongs_to_the_label_k(spell):
    tags = ["O", *(f"{role}-{kind}" for kind in "abcdef" for role in "BI")]
    X, y = [[f"w{k}" for k in range(13)]] * 3, [list(map(spell, range(13)))] * 3
    tagger = DistroTagger(label_names=tags).fit(X, y)
    assert tagger.label_names_ == dict(zip(y[0], tags, strict=True))
    assert span_f1_scorer(tagger, X, y) == 1
