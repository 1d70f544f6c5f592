"""The terms of texts, against spelling them out one text at a time."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from pystruct_distro.features import tfidf
from pystruct_distro.features.tfidf import DocumentFeaturiser, parts_of, phrase_of, words_of

TEXTS = ["My cards, my card!", "", "cardinal", "?", "a my cards 股票 ฟุตบอล", "my"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Straße ＡＢ co\xadop", ["strasse", "ab", "coop"]),
        ("Cafe\u0301 don't $5", ["café", "don", "t", "$", "5"]),
        ("买iPhone手机", ["买", "iphone", "手", "机"]),
        ("खाना मीठा।", ["खाना", "मीठा"]),
        ("ok👍🏽❤️🇳🇴", ["ok", "👍", "❤", "🇳🇴"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


def test_parts_and_phrases():
    assert parts_of("cat") == ["c*", "*ca*", "*at*", "*t", "ca*", "*cat*", "*at", "cat*", "*cat"]
    assert {
        phrase_of(name) for name in ("card_not_working", "CardNotWorking", "card/not.working")
    } == {"card not working"}


def literal_terms(text, reading):
    words = words_of(text)
    stems = [word[: 4 if reading == "parts" else 6] for word in words]
    pairs = list(map(" ".join, pairwise(stems)))
    if reading == "parts":
        return stems, pairs, [part for word in words for part in parts_of(word)]
    common = [pair for pair in pairs if pair == "my cards"]
    return stems, common, parts_of("ฟุตบอล") * ("ฟุตบอล" in words)


@pytest.mark.parametrize(
    ("reading", "shares", "power"),
    [("parts", [5 / 13, 3 / 13, 5 / 13], 0.75), ("words", [0.7, 0.3, 0.7], 1)],
)
def test_rows_equal_the_literal_tf_idf(reading, shares, power, monkeypatch):
    if reading == "words":
        monkeypatch.setattr(tfidf, "LONG", 1)
        monkeypatch.setattr(tfidf, "MANY", 1)
    featuriser = DocumentFeaturiser()
    X = featuriser.fit_transform(TEXTS).tocsr().toarray()
    terms = [literal_terms(text, reading) for text in TEXTS]
    holders = Counter(term for kinds in terms for term in set().union(*kinds))
    for row, kinds in zip(X, terms, strict=True):
        expected = {}
        for share, kind in zip(shares, map(Counter, kinds), strict=True):
            idf = (1 + np.log(7 / (1 + np.array([holders[term] for term in kind])))) ** power
            values = (1 + np.log(list(kind.values()))) * idf
            expected |= zip(kind, values * np.sqrt(share) / np.linalg.norm(values), strict=True)
        found = {name: value for name, value in zip(featuriser.columns, row, strict=True) if value}
        assert found == pytest.approx(expected)
    np.testing.assert_allclose(featuriser.transform(TEXTS[::-1]).tocsr().toarray(), X[::-1])


def test_a_stem_is_named_after_its_commonest_word():
    featuriser = DocumentFeaturiser()
    featuriser.fit_transform(TEXTS)
    assert {"cards", "my cards"} <= set(featuriser.names) and "card" not in featuriser.names
