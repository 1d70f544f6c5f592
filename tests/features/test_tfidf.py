"""The terms of texts, against spelling them out one text at a time."""

import copy
import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from pystruct_distro.features import terms as terms_module
from pystruct_distro.features import tfidf
from pystruct_distro.features.terms import split_words
from pystruct_distro.features.tfidf import DocumentFeaturiser, phrase_of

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
    assert split_words(text) == words


def test_ascii_is_split_as_any_other_text():
    text = "a".join(map(chr, range(128))) + "".join(map(chr, range(128)))
    assert split_words(text + " é") == [*split_words(text), "é"]


def parts_of(word):
    ends = len(word) + 2
    return [
        f"{'*' * (start > 0)}{word[max(start - 1, 0) : start + n - 1]}{'*' * (start + n < ends)}"
        for n in range(2, min(6, ends))
        for start in range(ends - n + 1)
    ]


def test_parts_and_phrases():
    assert parts_of("cat") == ["c*", "*ca*", "*at*", "*t", "ca*", "*cat*", "*at", "cat*", "*cat"]
    assert {
        phrase_of(name) for name in ("card_not_working", "CardNotWorking", "card/not.working")
    } == {"card not working"}


def literal_terms(text, reading):
    words = split_words(text)
    stems = [word[: 4 if reading == "parts" else 6] for word in words]
    in_parts = [word for word in words if reading == "parts" or "ฟ" in word]
    parts = [part for word in in_parts for part in parts_of(word)]
    return stems, list(map(" ".join, pairwise(stems))), parts


def random_texts():
    """Enough terms to fill the table, the block of look-ups and a run of texts several times."""
    random = np.random.default_rng(0)
    lengths = random.integers(1, 12, 1500)
    words = ["".join(random.choice(list("abcdefgéฟ"), n)) for n in lengths]
    return [" ".join(random.choice(words, n)) for n in random.integers(0, 120, 60)] + ["ab" * 999]


@pytest.mark.parametrize("texts", [TEXTS, random_texts()], ids=["few", "many"])
@pytest.mark.parametrize(
    ("reading", "shares", "power"),
    [("parts", [5 / 13, 3 / 13, 5 / 13], 0.75), ("words", [0.7, 0.3, 0.7], 1)],
)
def test_rows_equal_the_literal_tf_idf(texts, reading, shares, power, monkeypatch):
    monkeypatch.setattr(terms_module, "_RUN", 5000)
    if reading == "words":
        monkeypatch.setattr(tfidf, "LONG", 1)
        monkeypatch.setattr(tfidf, "MANY", 1)
    featuriser = DocumentFeaturiser()
    X = featuriser.fit_transform(texts).tocsr().toarray()
    stem = 4 if reading == "parts" else 6
    columns = [
        name if "*" in name else " ".join(word[:stem] for word in name.split())
        for name in featuriser.names
    ]
    terms = [literal_terms(text, reading) for text in texts]
    holders = Counter(term for kinds in terms for term in set().union(*kinds))
    for row, (stems, pairs, parts) in zip(X, terms, strict=True):
        pairs = [pair for pair in pairs if reading == "parts" or holders[pair] > 1]
        expected = {}
        for share, kind in zip(shares, map(Counter, (stems, pairs, parts)), strict=True):
            n_holders = np.array([holders[term] for term in kind])
            idf = (1 + np.log((1 + len(texts)) / (1 + n_holders))) ** power
            values = (1 + np.log(list(kind.values()))) * idf
            expected |= zip(kind, values * np.sqrt(share) / np.linalg.norm(values), strict=True)
        found = {columns[j]: row[j] for j in np.flatnonzero(row)}
        assert found == pytest.approx(expected)
    restored = DocumentFeaturiser.restore(*featuriser.state())
    for other in (featuriser, restored, pickle.loads(pickle.dumps(featuriser))):
        assert other.names == featuriser.names
        np.testing.assert_allclose(other.transform(texts[::-1]).tocsr().toarray(), X[::-1], 1e-6)


def test_a_copy_grows_while_the_original_stays_as_it_was():
    first = DocumentFeaturiser()
    first.fit_transform(TEXTS)
    names, before = first.names, first.transform(["my new cards"]).tocsr().toarray()
    for text in ("new cardigans", "newer"):
        grown = copy.copy(first)
        assert grown.fit_transform([text]).width == len(grown.names) > len(names)
        assert grown.names[: len(names)] == names == first.names
        np.testing.assert_array_equal(first.transform(["my new cards"]).tocsr().toarray(), before)


def test_a_stem_is_named_after_its_commonest_word():
    featuriser = DocumentFeaturiser()
    featuriser.fit_transform(TEXTS)
    assert {"cards", "my cards"} <= set(featuriser.names) and "card" not in featuriser.names
