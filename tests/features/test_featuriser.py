import copy
import json
import pickle

import numpy as np
import pytest

from literal_features import named_rows
from pystruct_distro import DistroTagger
from pystruct_distro.checks import SampleError
from pystruct_distro.features.featuriser import DictFeaturiser, Featuriser, WordFeaturiser
from pystruct_distro.features.pretrained.dense import DenseFeatures

X = [["Ada", "likes", "New", "York"], ["Bo", "liked", "\ud800"], ["Ada", "likes", "Bo"], []]
LABELS = ["N", "V|a", "V|b"]
Y = np.array([0, 1, 0, 0, 0, 2, 0, 0, 1, 0])
MORE = [["Cy", "likes", "new", "york"], ["Bo", "likesit"]]
LISTS = {"city": ["New York"], "cluster": {"Bo": "0110"}}


def fitted(features="auto", dense=None):
    featuriser = Featuriser.of(X, features, dense)
    featuriser.fit_transform(X, Y, LABELS)
    return featuriser


def stored(featuriser):
    data, arrays = featuriser.state()
    return json.loads(json.dumps(data)), arrays


def rows_of(features, sentences):
    featuriser = Featuriser.of(sentences, features)
    rows = named_rows(featuriser, featuriser.fit_transform(sentences))
    assert rows == named_rows(featuriser, featuriser.transform(sentences))
    return [" ".join(name for name, _ in row) for row in rows]


@pytest.mark.parametrize("row", [tuple, list, np.array])
def test_rows_of_a_word_and_its_columns_get_the_words_features_and_more(row):
    sentences = [[row([word, word[-1]]) for word in sentence] for sentence in X]
    featuriser = Featuriser.of(sentences)
    featuriser.fit_transform(sentences, Y, LABELS)
    assert {*fitted().names, "col1=a", "col1-1=a"} <= {*featuriser.names}
    assert WordFeaturiser.restore(*stored(featuriser)).transform(sentences).shape[0] == len(Y)
    assert Featuriser.of(sentences, "named").kind == "features"


@pytest.mark.parametrize(
    "tokens",
    [
        [("a", "b"), ("c",)],
        [("bias", "a"), ("bias", "b")],
        [("w=a", "X"), ("w=b", "Y")],
        [["a"], ["b"]],
    ],
)
def test_other_rows_of_strings_are_crfsuites_features_unless_features_are_declared(tokens):
    assert Featuriser.of([tokens]).kind == "features"
    assert Featuriser.of([tokens], "default").kind == "words"


def test_sentences_of_another_kind_are_refused():
    for featuriser, token in ((fitted(), ("a", "b")), (fitted("basic"), {"a": 1})):
        with pytest.raises(
            ValueError, match="trained on lists of words, but the sentences are fea"
        ):
            featuriser.transform([[token]])


@pytest.mark.parametrize("sentences", [[[{"a": 1}]], [np.eye(2)]])
def test_settings_for_words_are_not_silently_ignored(sentences):
    with pytest.raises(ValueError, match="features= can only read words"):
        Featuriser.of(sentences, "basic")
    with pytest.raises(ValueError, match="vectors= and encoder= can only read words"):
        Featuriser.of(sentences, dense=DenseFeatures({"a": [1.0]}))


def test_a_list_marks_its_longest_entries_within_a_sentence():
    cities = {"city": ["new  YORK", "New York City", "York", "San Luis Obispo", "Malmo\u0308", ""]}
    sentences = [["New", "York", "city", "york", "new"], ["York", "San", "Luis"], ["MALMÖ", ""]]
    expected = ["B", "I", "I", "B", "", "B", "", "", "B", ""]
    assert [row.removeprefix("city=") for row in rows_of([cities], sentences)] == expected
    assert rows_of([cities, "city-1"], [["New York", "x"]]) == ["city-1<start> city=B", "city-1=B"]
    assert rows_of([cities, "col1.city"], [[("Yorks", "york")]]) == ["col1.city=B"]


def test_mappings_and_functions_of_a_word_are_readings():
    lists = {"code": {"US": "0110", "us": 7, "no": False}, "title": str.istitle, "size": len}
    assert rows_of([lists, "code.pre2&size"], [["US", "Us", "no"]]) == [
        "code.pre2&size=01|2 code=0110 size=2",
        "code=7 size=2 title=True",
        "size=2",
    ]
    with pytest.raises(ValueError, match=r"half\('a'\) must be a string, an integer"):
        rows_of([{"half": lambda word: 0.5}], [["a"]])


def test_functions_of_a_sentence_give_what_crfsuite_takes():
    def own(sentence, i):
        return {"place": i / 2, "last": i == len(sentence) - 1, "pos": sentence[i][1]}

    sentences = [[("a", "X"), ("b", "Y")], []]
    functions = [own, lambda s, i: ["one"] if i else None, lambda s, i: "two"]
    featuriser = Featuriser.of(sentences, ["w", *functions])
    first, second = named_rows(featuriser, featuriser.fit_transform(sentences))
    assert dict(first) == {"w=a": 1, "own:pos:X": 1, "<lambda>3:two": 1}
    shared = {"own:last": 1, "own:place": 0.5, "<lambda>:one": 1, "<lambda>3:two": 1}
    assert dict(second) == {"w=b": 1, "own:pos:Y": 1, **shared}
    assert dict(named_rows(featuriser, featuriser.transform([[("c", "Z")] * 2]))[1]) == shared
    assert rows_of(own, sentences)[0] == "own:pos:X"
    with pytest.raises(SampleError, match="sentence 1, token 0: feature '<lambda>' is nan"):
        rows_of([lambda s, i: np.nan], [[], ["a"]])


@pytest.mark.parametrize("item", [lambda sentence, i: None, {"lambda": str.upper}])
def test_a_function_cannot_be_saved(item):
    with pytest.raises(ValueError, match="a model file cannot keep the function '<?lambda>?'"):
        fitted(["w", item]).state()


def test_a_sentence_never_sees_its_own_tags_even_when_it_comes_again():
    sentences = [["only", "here"], ["only", "here"]]
    featuriser = Featuriser.of(sentences, ["tags"])
    for _ in range(2):
        matrix = featuriser.fit_transform(sentences, np.array([0, 1, 0, 1]), LABELS)
        assert named_rows(featuriser, matrix) == [[("tags=<unknown>", 1)]] * 4
    assert featuriser.lexicon.arrays()["features_entry_counts"].tolist() == [4, 4]
    with pytest.raises(ValueError, match="need the labels"):
        featuriser.fit_transform(sentences)


def test_tokens_without_a_label_teach_nothing():
    featuriser = Featuriser.of(X)
    featuriser.fit_transform([*X, *MORE], np.concatenate([Y, np.full(6, -1)]), LABELS)
    assert sorted(featuriser.names) == sorted(fitted().names)
    assert not featuriser.is_known("cy")


def test_a_copy_grows_and_the_original_stays():
    old = fitted()
    names, before = list(old.names), named_rows(old, old.transform(MORE))
    new = copy.copy(old)
    new.fit_transform(MORE, np.array([1, 0, 1, 1, 0, 0]), ["A", "N"])
    fresh = WordFeaturiser.restore(*stored(new))
    assert new.names[: len(names)] == names and new.width > old.width
    assert new.lexicon.tags == [*LABELS, "A"] and old.lexicon.tags == LABELS
    assert old.names == names and named_rows(old, old.transform(MORE)) == before
    assert named_rows(new, new.transform(MORE)) == named_rows(fresh, fresh.transform(MORE))
    assert new.is_known("cy") and not old.is_known("cy")


@pytest.mark.parametrize("features", ["auto", "basic", ["default", LISTS, "city-1&cluster"]])
def test_the_state_and_a_pickle_give_the_same_featuriser(features):
    original = fitted(features)
    data, arrays = stored(original)
    assert WordFeaturiser.layout(data) == {
        name: (a.dtype.str, a.shape) for name, a in arrays.items()
    }
    for array in arrays.values():
        array.flags.writeable = False
    for other in (WordFeaturiser.restore(data, arrays), pickle.loads(pickle.dumps(original))):
        assert other.names == original.names and other.setting == features
        assert (other.transform(MORE).tocsr() != original.transform(MORE).tocsr()).nnz == 0
        assert other.is_known("ADA") and not other.is_known("cy")
        grown = [
            each.fit_transform(MORE, Y[:6], LABELS).tocsr() for each in (other, copy.copy(original))
        ]
        assert (grown[0] != grown[1]).nnz == 0


def test_the_state_of_dicts():
    sentences = [[{"a": "b", "": 2.0}, ["\0"]]]
    named = Featuriser.of(sentences)
    matrix = named.fit_transform(sentences).tocsr()
    restored = DictFeaturiser.restore(*stored(named))
    assert (
        restored.names == ["a:b", "", "\0"]
        and (restored.transform(sentences).tocsr() != matrix).nnz == 0
    )


def test_a_saved_model_keeps_the_defaults_of_its_day():
    data, arrays = stored(fitted(["w", "suf2"]))
    data |= {"features": "auto", "presets": {"default": ["w", "suf2"]}}
    restored = WordFeaturiser.restore(data, arrays)
    assert named_rows(restored, restored.transform([["Ada"]])) == [[("suf2=da", 1), ("w=ada", 1)]]


def test_select_keeps_only_some_columns_and_their_strings():
    whole = fitted()
    kept = np.arange(1, whole.width, 3)
    part = whole.select(kept)
    assert part.names == [whole.names[j] for j in kept]
    assert (part.transform(X + MORE).tocsr() != whole.transform(X + MORE).tocsr()[:, kept]).nnz == 0
    assert len(part.vocabulary.strings) < len(whole.vocabulary.strings)
    assert WordFeaturiser.restore(*stored(part)).names == part.names and part.is_known("bo")


def test_dense_columns_come_first():
    vectors = {word: [len(word), i] for i, word in enumerate(X[0] + X[1][:2])}
    both, plain = fitted("default", DenseFeatures(vectors)), fitted()
    assert (
        both.names == ["vectors[0]", "vectors[1]", *plain.names] and both.width == plain.width + 2
    )
    rows = [[(word, "spare") for word in sentence] for sentence in MORE]
    for each in (both, WordFeaturiser.restore(*stored(both))):
        matrix = each.transform(rows)
        np.testing.assert_array_equal(matrix.dense, both.dense.transform(MORE))
        rest = matrix._replace(dense=None).tocsr()
        assert (rest[:, 2:] != plain.transform(MORE).tocsr()).nnz == rest[:, :2].nnz == 0
    assert both.select(np.array([0, 1, 3])).names[1:] == ["vectors[1]", plain.names[1]]
    with pytest.raises(ValueError, match="only the columns of named, sparse features"):
        both.select(np.array([1, 3]))


def test_copies_of_one_featuriser_grow_apart():
    first = fitted("basic")
    first.fit_transform([["room"]])  # It now has room to grow in place.
    before, copies = named_rows(first, first.transform(MORE)), [copy.copy(first) for _ in MORE]
    for each, sentence in zip(copies, MORE, strict=True):
        each.fit_transform([sentence])
    assert named_rows(first, first.transform(MORE)) == before
    found = [{"w=cy", "w=likesit"} & {*each.names} for each in (first, *copies)]
    assert found == [set(), {"w=cy"}, {"w=likesit"}]


def test_a_warm_start_counts_afresh_and_a_batch_adds(spans):
    def counted():
        return tagger.trained_.featuriser.lexicon.arrays()["features_entry_counts"].sum()

    tagger, n = DistroTagger(warm_start=True).fit(*spans).fit(*spans), sum(map(len, spans[0]))
    assert counted() == n
    tagger.partial_fit(*spans)
    assert counted() == 2 * n
