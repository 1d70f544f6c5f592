import pickle
from collections import Counter, OrderedDict
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pystruct_distro.features.featuriser import DictFeaturiser, WordFeaturiser
from pystruct_distro.features.sentences import as_sentences
from pystruct_distro.features.templates.setting import FeatureSet
from pystruct_distro.text.features import token_features
from pystruct_distro.trained.legacy import featuriser_of

TEXT = st.text("ab:人", max_size=2)
LEAVES = st.one_of(
    TEXT,
    st.booleans(),
    st.integers(-3, 3),
    st.integers(-8, 8).map(lambda n: n / 4),
    st.lists(TEXT, max_size=3),
    st.sets(TEXT, max_size=3),
)
VALUES = st.recursive(LEAVES, lambda inner: st.dictionaries(TEXT, inner, max_size=3), max_leaves=5)
ITEMS = st.dictionaries(TEXT, VALUES, max_size=4) | st.lists(TEXT, max_size=4)
CORPORA = st.lists(st.lists(ITEMS, max_size=3), max_size=3)


def pairs(item):
    if not isinstance(item, dict):
        return [(name, 1) for name in item]
    found = []
    for key, value in item.items():
        if isinstance(value, str):
            found.append((f"{key}:{value}", 1))
        elif isinstance(value, (dict, list, set)):
            found += [(f"{key}:{name}", weight) for name, weight in pairs(value)]
        else:
            found.append((key, value))
    return found


def assert_matches_oracle(features, sentences, X):
    items = [item for sentence in sentences for item in sentence]
    expected = np.zeros((len(items), len(features.names)))
    for row, item in enumerate(items):
        for name, weight in pairs(item):
            if name in features.names:
                expected[row, features.names.index(name)] += weight
    np.testing.assert_array_equal(X.toarray(), expected)
    assert X.nnz == np.count_nonzero(expected)
    assert (X.format, X.dtype) == ("csr", np.float32)
    assert X.indices.dtype == X.indptr.dtype == np.int32


def as_dict(item):
    features = DictFeaturiser()
    X = features.fit_transform([[item]]).tocsr()
    return dict(zip(features.names, X.toarray()[0].tolist(), strict=True))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(CORPORA, CORPORA)
def test_fit_transform_and_resume_equal_the_oracle(first, second):
    features = DictFeaturiser()
    assert_matches_oracle(features, first, features.fit_transform(first).tocsr())
    before = list(features.names)
    seen = {name for sentence in first + second for item in sentence for name, _ in pairs(item)}
    for each in (featuriser_of("features", before), pickle.loads(pickle.dumps(features)), features):
        assert_matches_oracle(each, second, each.transform(second).tocsr())
        assert each.names == before
        assert_matches_oracle(each, second, each.fit_transform(second).tocsr())
        assert each.names[: len(before)] == before
        assert sorted(each.names) == sorted(seen)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(ITEMS)
def test_names_and_values_equal_crfsuites(item):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    (theirs,) = pycrfsuite.ItemSequence([item]).items()
    ours = as_dict(item)
    assert ours.keys() == theirs.keys()
    # Their items() shows only the last of the features that share a name.
    single = [name for name, n in Counter(name for name, _ in pairs(item)).items() if n == 1]
    assert [ours[name] for name in single] == [theirs[name] for name in single]


def test_crfsuite_also_adds_up_repeated_features(tmp_path):
    pycrfsuite = pytest.importorskip("pycrfsuite")
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.append([["a"], ["b"]], ["A", "B"])
    trainer.train(str(tmp_path / "model"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "model"))

    def marginal(item):
        tagger.set([item])
        return tagger.marginal("A", 0)

    assert marginal(["a", "a"]) == pytest.approx(marginal(as_dict(["a", "a"])))
    assert marginal(["a", "a"]) > marginal(["a"])


def test_other_types_of_key_and_value():
    item = OrderedDict(
        a=np.float32(-1.5), b=np.True_, c=np.int8(3), d=np.str_("x"), e="人".encode(), f=("x", b"y")
    )
    item |= {b"g": Decimal("0.5"), np.str_("h"): np.float64(2)}
    expected = {
        "a": -1.5,
        "b": 1,
        "c": 3,
        "d:x": 1,
        "e:人": 1,
        "f:x": 1,
        "f:y": 1,
        "g": 0.5,
        "h": 2,
    }
    assert as_dict(item) == expected
    for names in (("a", b"b"), np.array(["a", "b"]), {"a", "b"}, iter("ab")):
        assert as_dict(names) == {"a": 1, "b": 1}


def test_sets_give_the_same_columns_in_every_process():
    letters = list("abcdefgh")
    assert list(as_dict(set(letters))) == letters
    assert list(as_dict({"k": set(letters)})) == [f"k:{letter}" for letter in letters]


def test_a_corpus_of_many_chunks():
    sentences = [[{"w": str(i % 7), "x": i / 2, "on": i % 3 == 0}] * 3 for i in range(1500)]
    features = DictFeaturiser()
    assert_matches_oracle(features, sentences, features.fit_transform(sentences).tocsr())


def test_named_token_features_give_the_same_matrix():
    sentences = [["The", "cat", "sleeps"], ["Yes"]]
    words = WordFeaturiser(FeatureSet("basic"))
    X = words.fit_transform(sentences).tocsr()
    named = (
        featuriser_of("features", words.names)
        .transform(list(map(token_features, sentences)))
        .tocsr()
    )
    assert (named != X).nnz == 0


LOOP = {}
LOOP["k"] = LOOP


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ({"k": float("nan")}, "'k' is nan"),
        ({"k": {"j": -np.inf}}, "'k:j' is -inf"),
        ({"k": np.float32("nan")}, "'k' is nan"),
        ({"k": 1e39}, "'k' is 1e.39, but must be finite in float32"),
        ({"k": 10**400}, "'k' is inf"),
        ({"k:j": 3e38, "k": {"j": 3e38}}, "'k:j' add up"),
        ({"k": None}, "'k' must be a string, .* got NoneType"),
        ({"k": np.complex64(1)}, "'k' must be"),
        ({"k": np.ones(1)}, "'k' must be"),
        ({"k": [0.5]}, "an element of 'k' must be a string"),
        ({"k": b"\xff"}, "'k' is not UTF-8"),
        ({3: 1}, "a key must be a string, got int 3"),
        ({"k": {3: 1}}, "a key under 'k' must be a string"),
        (LOOP, "nested more than"),
        (["a", 3], "a feature name must be a string, got int 3"),
        ("word", "expected a dict or a list of features, got str"),
        (None, "expected a dict or a list"),
    ],
)
def test_bad_input_is_located_and_changes_nothing(item, message):
    features = featuriser_of("features", ["old"])
    with pytest.raises(ValueError, match=f"sentence 2, token 1: .*{message}"):
        features.fit_transform([[["new"]], [], [["new"], item]])
    assert features.names == ["old"]
    assert features.transform([[["new", "old"]]]).tocsr().toarray().tolist() == [[1]]


def test_a_flat_list_of_dicts_is_refused():
    with pytest.raises(ValueError, match="sentence 0 must be a list of tokens, got {"):
        as_sentences([{"a": 1}])


def test_crfsuites_item_sequence_is_a_sentence():
    pycrfsuite = pytest.importorskip("pycrfsuite")
    items = [{"w": "a", "x": -0.5}, ["b"]]
    sentences, offsets = as_sentences([pycrfsuite.ItemSequence(items), pycrfsuite.ItemSequence([])])
    assert sentences == [[{"w:a": 1, "x": -0.5}, {"b": 1}], []] and offsets.tolist() == [0, 2, 2]


def test_repeated_names_are_refused():
    with pytest.raises(ValueError, match="'b' is repeated"):
        featuriser_of("features", ["a", "b", "b"])
