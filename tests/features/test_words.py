import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pystruct_distro.features.words import TokenFeatures, token_features

WORDS = st.one_of(
    st.text("abAİ=1.", max_size=8),
    st.text(max_size=5),
    st.sampled_from(["<start>", "<end>", "bias", "w-1<start>", "\ud800", "a\nb", "\0"]),
)
CORPORA = st.lists(st.lists(WORDS, max_size=6), max_size=5)
SENTENCES = [["The", "cat", "is", "Sleeping"], [], ["Yes"]]


def assert_matches_oracle(features, sentences, result):
    X, offsets = result
    known = set(features.names)
    expected = [sorted(known.intersection(item)) for s in sentences for item in token_features(s)]
    rows = np.split(X.indices, X.indptr[1:-1])[: X.shape[0]]
    assert [sorted(features.names[j] for j in row) for row in rows] == expected
    assert X.shape == (len(expected), len(known)) and len(known) == len(features.names)
    assert (X.data == 1).all()
    assert offsets.tolist() == np.cumsum([0, *map(len, sentences)]).tolist()
    assert (X.format, X.dtype, offsets.dtype) == ("csr", np.float32, np.int64)
    assert X.indices.dtype == X.indptr.dtype == np.int32


def names_in(sentences):
    return {name for s in sentences for item in token_features(s) for name in item}


def test_names_of_a_sentence():
    short, long = token_features(["Is", "Sleeping"])
    expected = (
        "bias w=is shape=Xx pre1=i pre2=is suf1=s suf2=is "
        "w-2<start> w-1<start> w+1=sleeping w+2<end> suf3+1=ing"
    )
    assert sorted(short) == sorted(expected.split())
    expected = (
        "bias w=sleeping shape=Xx pre1=s pre2=sl pre3=sle pre4=slee suf1=g suf2=ng suf3=ing "
        "suf4=ping suf5=eping suf6=eeping w-2<start> w-1=is w+1<end> w+2<end>"
    )
    assert sorted(long) == sorted(expected.split())


@pytest.mark.parametrize(
    ("word", "shape"),
    [
        ("3.14", "d.d"),
        ("McCoy's", "XxXx'x"),
        ("...", "."),
        ("Москва", "Xx"),
        ("Cafe\u0301s", "Xx"),
        ("हिन्दी", "a"),
        ("می\u200cروم", "a"),
        ("١٩٨٤", "d"),
        ("食べる", "CH"),
        ("人々", "C"),
        ("コーヒー", "K"),
        ("", ""),
    ],
)
def test_shapes(word, shape):
    features = TokenFeatures()
    features.fit_transform([[word]])
    assert [name for name in features.names if name.startswith("shape")] == [f"shape={shape}"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(CORPORA, CORPORA)
def test_fit_transform_and_resume_equal_the_oracle(first, second):
    features = TokenFeatures()
    assert_matches_oracle(features, first, features.fit_transform(first))
    assert set(features.names) == names_in(first)
    before = list(features.names)

    restored = TokenFeatures(before)
    for each in (features, restored):
        assert_matches_oracle(each, second, each.transform(second))
        assert each.names == before
        assert_matches_oracle(each, second, each.fit_transform(second))
        assert each.names[: len(before)] == before
        assert set(each.names) == names_in(first + second)
    assert restored.names == features.names


def test_pickle_keeps_the_columns():
    features = TokenFeatures()
    X, _ = features.fit_transform(SENTENCES)
    copy = pickle.loads(pickle.dumps(features))
    assert copy.names == features.names
    assert (copy.transform(SENTENCES)[0] != X).nnz == 0


def test_columns_do_not_depend_on_the_hash_seed():
    code = (
        "from pystruct_distro.features.words import TokenFeatures\n"
        f"f = TokenFeatures(); f.fit_transform({SENTENCES}); print(f.names)"
    )
    features = TokenFeatures()
    features.fit_transform(SENTENCES)
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == str(features.names)


@pytest.mark.parametrize("container", [tuple, iter, np.array])
def test_other_containers(container):
    features = TokenFeatures()
    result = features.fit_transform(container(sentence) for sentence in SENTENCES)
    assert_matches_oracle(features, SENTENCES, result)
    assert {type(name) for name in features.names} == {str}


@pytest.mark.parametrize("token", [None, 3, float("nan"), b"word", ["a"], {"a": 1}])
def test_a_token_that_is_no_string_is_located_and_changes_nothing(token):
    features = TokenFeatures(["bias"])
    with pytest.raises(ValueError, match="sentence 2, token 1: expected a word"):
        features.fit_transform([["a"], [], ["b", token]])
    assert features.names == ["bias"]


@pytest.mark.parametrize("sentence", ["a cat", None, 3, {"a": 1}, {"a"}])
def test_a_sentence_that_is_no_list_is_refused(sentence):
    with pytest.raises(ValueError, match="sentence 1 must be a list of tokens"):
        TokenFeatures().transform([["a"], sentence])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["w=a", "w=a"], "repeated"),
        (["bias", "bias"], "repeated"),
        (["bias", "lemma=a"], "1, 'lemma=a', is not a token feature"),
        (["w"], "not a token feature"),
        (["bias", 3], "1 is 3, not a string"),
        ("bias", "not the string"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        TokenFeatures(names)


def test_a_treebank_equals_the_oracle(data_dir):
    blocks = (data_dir / "eu_bdt-dev.conllu").read_text(encoding="utf-8").split("\n\n")
    sentences = [
        [line.split("\t")[1] for line in block.split("\n") if line[:1].isdigit()]
        for block in blocks[:600]
    ]
    features = TokenFeatures()
    assert_matches_oracle(features, sentences[:300], features.fit_transform(sentences[:300]))
    assert_matches_oracle(features, sentences[300:], features.transform(sentences[300:]))


def test_both_spellings_of_an_accent_are_one_word():
    features = TokenFeatures()
    X, _ = features.fit_transform([["Caf\u00e9"], ["Cafe\u0301"]])
    assert set(X[0].indices) == set(X[1].indices) and "suf1=\u00e9" in features.names
