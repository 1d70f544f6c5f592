import os
import random
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from string import ascii_letters

import numpy as np
import pytest

from literal_features import named_rows, released_features, tag_counts, template_features
from pystruct_distro import DistroTagger
from pystruct_distro.checks import SampleError
from pystruct_distro.features.featuriser import Featuriser, WordFeaturiser
from pystruct_distro.features.sentences import as_sentences
from pystruct_distro.features.templates import engine
from pystruct_distro.features.templates.notation import LEXICON, SPELLING
from pystruct_distro.features.templates.presets import DEFAULT
from pystruct_distro.features.templates.setting import FeatureSet
from pystruct_distro.text.features import token_features
from pystruct_distro.trained.legacy import featuriser_of

ODD = ["", "<start>", "<end>", "bias", "w-1<start>", "\ud800", "a\nb", "\0", "İ=1.", "ΟΔΟΣ", "😀"]
SENTENCES = [["The", "cat", "is", "Sleeping"], [], ["Yes"]]
LABELS = ["A|x", "A|y", "B|x", "C"]
VARIED = [
    *("form", "col1", "col1-1&col1&w+1", "col1.suf1+2", "col1.form.first2", "shape.last2-1", "tag"),
    *("gram1-1 value=0.25", "w-3..+2", "gram2&col1", "col1&w+1..+3", "w-1&tags", "tag.pre1+1"),
    *("gram2-1..+1", "tags-2..-1&suf1", "sureparts+1&w"),
]


def corpus(seed, odd=ODD):
    rng = random.Random(seed)
    spelt = ("".join(rng.choices("aabÁ", k=rng.randint(1, 9))) for _ in range(25))
    words = [*spelt, *odd, "ab" * 30, "aaba", "aab", "A\u0301b"]
    return [rng.choices(words, k=rng.randrange(7)) for _ in range(12)]


def assert_basic(featuriser, sentences, X):
    known = set(featuriser.names)
    items = [item for sentence in sentences for item in released_features(sentence)]
    assert named_rows(featuriser, X) == [sorted((n, 1) for n in known & {*item}) for item in items]
    assert X.shape == (len(items), len(known)) and featuriser.width == len(known)


def names_in(sentences):
    return {name for s in sentences for item in released_features(s) for name in item}


def test_names_of_a_sentence():
    short, long = token_features(["Is", "Sleeping"])
    assert " ".join(short) == (
        "bias w=is shape=Xx w-2<start> w-1<start> w+1=sleeping w+2<end> "
        "pre1=i pre2=is suf1=s suf2=is suf3+1=ing"
    )
    assert " ".join(long) == (
        "bias w=sleeping shape=Xx w-2<start> w-1=is w+1<end> w+2<end> pre1=s pre2=sl pre3=sle "
        "pre4=slee suf1=g suf2=ng suf3=ing suf4=ping suf5=eping suf6=eeping"
    )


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
    featuriser = Featuriser.of([[word]], ["shape"])
    featuriser.fit_transform([[word]])
    assert featuriser.names == [f"shape={shape}"]


@pytest.mark.parametrize("seed", range(8))
def test_the_basic_features_are_the_released_ones(seed):
    first, second = corpus(seed), corpus(seed + 100)
    assert list(map(token_features, first)) == list(map(released_features, first))
    featuriser = Featuriser.of(first, "basic")
    assert_basic(featuriser, first, featuriser.fit_transform(first))
    assert set(featuriser.names) == names_in(first)

    before = list(featuriser.names)
    for each in (featuriser, featuriser_of("words", before)):
        assert_basic(each, second, each.transform(second))
        assert each.names == before
        assert_basic(each, second, each.fit_transform(second))
        assert each.names[: len(before)] == before
        assert set(each.names) == names_in(first + second)


@pytest.mark.parametrize("templates", [DEFAULT, VARIED, ["gram1&w+1"]])
@pytest.mark.parametrize("seed", range(3))
def test_templates_equal_their_definition(templates, seed):
    rng = random.Random(seed)
    odd = [word for word in ODD if "<" not in word]  # Their names would look like the padding's.
    both = [[(w, rng.choice(["P", "Qr", ""])) for w in s] for s in corpus(seed, odd) * 2]
    train, test = both[:9] + both[12:15], both[9:12] + both[15:18]
    tags = [rng.choices(LABELS, k=len(sentence)) for sentence in train]
    featuriser = Featuriser.of(train, templates)
    Y = np.array([LABELS.index(tag) for labelling in tags for tag in labelling])
    X = featuriser.fit_transform(train, Y, LABELS)

    rows = [r for s in train for r in template_features(templates, s, tag_counts(train, tags, s))]
    least = {t.split()[0]: int(t.split("min=")[1][0]) for t in templates if "min=" in t}
    counts = Counter(name for row in rows for name, _ in row)
    known = {name for name, n in counts.items() if n >= least.get(re.split("[=<]", name)[0], 1)}
    assert sorted(featuriser.names) == sorted(known)
    assert named_rows(featuriser, X) == [[e for e in row if e[0] in known] for row in rows]

    # A second batch adds its counts, and its features that are new and common within it.
    train, tags = train + test[:2], tags + [rng.choices(LABELS, k=len(s)) for s in test[:2]]
    Y = np.array([LABELS.index(tag) for labelling in tags[-2:] for tag in labelling], np.int64)
    X = featuriser.fit_transform(test[:2], Y, LABELS)
    rows = [
        r for s in test[:2] for r in template_features(templates, s, tag_counts(train, tags, s))
    ]
    counts = Counter(name for row in rows for name, _ in row)
    known |= {name for name, n in counts.items() if n >= least.get(re.split("[=<]", name)[0], 1)}
    assert sorted(featuriser.names) == sorted(known)
    assert named_rows(featuriser, X) == [[e for e in row if e[0] in known] for row in rows]

    rows = [r for s in test for r in template_features(templates, s, tag_counts(train, tags))]
    expected = [[e for e in row if e[0] in known] for row in rows]
    assert named_rows(featuriser, featuriser.transform(test)) == expected
    alone = [row for s in test for row in named_rows(featuriser, featuriser.transform([s]))]
    assert alone == expected
    if reader := featuriser.reader():
        rows = [r for s in test * 2 if s for r in named_rows(featuriser, reader([w for w, _ in s]))]
        assert rows == expected * 2


@pytest.mark.parametrize("reading", [*SPELLING, *LEXICON])
def test_every_reading_of_the_notation_equals_its_definition(reading):
    test_templates_equal_their_definition([reading, f"{reading}+1&suf1"], 0)


def test_long_lists_outgrow_the_room_that_was_guessed():
    templates = ["gram2", "gram1&w-1", "gram3+1"]
    sentences = [[(ascii_letters[i % 9 :] + str(i),) for i in range(j, j + 9)] for j in range(40)]
    featuriser = Featuriser.of(sentences, templates)
    expected = [row for s in sentences for row in template_features(templates, s, {})]
    for make in (featuriser.fit_transform, featuriser.transform):
        assert named_rows(featuriser, make(sentences)) == expected


@pytest.mark.parametrize("features", ["basic", "default"])
def test_one_sentence_a_call_in_threads_gives_what_a_batch_does(features, monkeypatch):
    monkeypatch.setattr(engine, "KEPT_WORDS", 32)  # so that readers fill up and start afresh
    rng, train = random.Random(0), corpus(0) + corpus(1)
    tags = [rng.choices(["B-x", "I-x", "O"], k=len(sentence)) for sentence in train]
    tagger = DistroTagger(features=features, bio=True).fit(train, tags)
    test = [*train, *corpus(2), *corpus(3), ["a"] * 300, ["b" * 5000]] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda s: tagger.predict([s])[0], test)) == tagger.predict(test)
    with pytest.raises(SampleError, match="sentence 0, token 1: expected a word"):
        tagger.predict([["a", None]])


def test_a_large_batch_in_threads_gives_the_same_tags_and_errors(spans):
    tagger, X = DistroTagger(n_jobs=3).fit(*spans), spans[0] * 30
    assert tagger.predict(X) == spans[1] * 30
    with pytest.raises(SampleError, match=f"sentence {len(X)}, token 0: expected a word"):
        tagger.predict([*X, [None]])


def test_the_tables_grow_and_keep_every_feature_apart():
    sentences = [[f"{i:x}", "x" * (i % 50)] for i in range(0, 60_000, 7)]
    featuriser = Featuriser.of(sentences, ["form", "form&form+1"])
    X = featuriser.fit_transform(sentences)
    expected = [[(f"form&form+1={a}|{b}", 1), (f"form={a}", 1)] for a, b in sentences]
    assert named_rows(featuriser, X)[::2] == expected
    assert len(set(featuriser.names)) == featuriser.width == 2 * len(sentences) + 100


def test_a_word_is_never_taken_for_the_edge_or_for_two_words():
    sentences = [["<start>", "a|b", "c"], ["a", "b|c"]]
    X = Featuriser.of(sentences, ["w-1&w"]).fit_transform([*sentences, ["a|b"]])
    assert sorted(X.indices) == list(range(6))


def test_no_tokens_give_no_rows():
    featuriser = Featuriser.of(SENTENCES, "basic")
    width = featuriser.fit_transform(SENTENCES).width
    assert featuriser.transform([]).shape == featuriser.transform([[]]).shape == (0, width)


def test_columns_do_not_depend_on_the_hash_seed():
    code = (
        "import numpy as np\n"
        "from pystruct_distro.features.featuriser import Featuriser\n"
        "X = [[w, 'is'] for w in 'abcdefgh']\n"
        "f = Featuriser.of(X, ['default', {'some': set('abcd')}])\n"
        "f.fit_transform(X, np.arange(16) % 2, [frozenset('pqr'), frozenset('stu')])\n"
        "result = ascii((f.names, f.state()[0]))"
    )
    here = {}
    exec(code, here)
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code + "\nprint(result)"], env=env)
    assert printed.decode().strip() == here["result"]


@pytest.mark.parametrize("container", [tuple, iter, np.array])
def test_other_containers(container):
    featuriser = WordFeaturiser(FeatureSet("basic"))
    sentences, _ = as_sentences(container(sentence) for sentence in SENTENCES)
    assert_basic(featuriser, SENTENCES, featuriser.fit_transform(sentences))


@pytest.mark.parametrize("row", [tuple, list, np.array])
def test_tokens_may_be_any_rows_and_have_columns_to_spare(row):
    sentences, _ = as_sentences([[row(["a", "X", "spare"]), row(["b", "Y"])]])
    featuriser = Featuriser.of(sentences, ["col1&w"])
    featuriser.fit_transform(sentences)
    assert featuriser.names == ["col1&w=X|a", "col1&w=Y|b"] and featuriser.n_columns == 2


@pytest.mark.parametrize("token", [None, 3, float("nan"), b"word", (), (3, "a"), {"a": 1}])
def test_a_token_that_is_no_string_is_located_and_changes_nothing(token):
    featuriser = featuriser_of("words", ["bias"])
    with pytest.raises(SampleError, match="sentence 2, token 1: expected a word"):
        featuriser.fit_transform([["a"], [], ["b", token]])
    assert featuriser.names == ["bias"] and not featuriser.is_known("a")


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ("ab", "the features read col1, so a token must be a tuple of at least 2"),
        (("a",), "the features read col1"),
        (("a", 3), "col1 must be a string, got 3"),
    ],
)
def test_a_missing_column_is_located(token, message):
    sentences = [[("a", "X")], [token]]
    with pytest.raises(SampleError, match=f"sentence 1, token 0: {message}"):
        Featuriser.of(sentences, ["col1"]).fit_transform(sentences)


@pytest.mark.parametrize("sentence", ["a cat", None, 3, {"a": 1}, {"a"}])
def test_a_sentence_that_is_no_list_is_refused(sentence):
    with pytest.raises(SampleError, match="sentence 1 must be a list of tokens"):
        as_sentences([["a"], sentence])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["w=a", "w=a"], "'w=a' is repeated"),
        (["bias", "bias"], "repeated"),
        (["bias", "lemma=a"], "1, 'lemma=a', is not a token feature"),
        (["w"], "not a token feature"),
        (["bias=a"], "not a token feature"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        featuriser_of("words", names)


def test_a_treebank_has_the_released_features(data_dir):
    blocks = (data_dir / "eu_bdt-dev.conllu").read_text(encoding="utf-8").split("\n\n")
    sentences = [
        [line.split("\t")[1] for line in block.split("\n") if line[:1].isdigit()]
        for block in blocks[:600]
    ]
    featuriser = WordFeaturiser(FeatureSet("basic"))
    assert_basic(featuriser, sentences[:300], featuriser.fit_transform(sentences[:300]))
    assert_basic(featuriser, sentences[300:], featuriser.transform(sentences[300:]))


def test_both_spellings_of_an_accent_are_one_word():
    featuriser = WordFeaturiser(FeatureSet("basic"))
    X = featuriser.fit_transform([["Caf\u00e9"], ["Cafe\u0301"]]).tocsr()
    assert set(X[0].indices) == set(X[1].indices) and "suf1=\u00e9" in featuriser.names
    assert featuriser.is_known("CAFE\u0301") and not featuriser.is_known("cafe")


def test_kin_and_sure_parts_of_known_and_unknown_words():
    featuriser = Featuriser.of([["a"]], ["kinswap&kintag", "sureparts"])
    words = ["walked", "walking", "talked", "talking", "cuts"]
    sentences = [[word, str(i)] for word in words for i in range(5)]
    Y = np.repeat([0, 1, 0, 1, 2], 10)
    Y[[40, 42]] = 3  # Two of the five "cuts" are nouns.
    featuriser.fit_transform(sentences, Y, ["V|Past", "V|Ger", "V|s", "N|s"])
    rows = named_rows(featuriser, featuriser.transform([["walking", "cuts", "jumped"]]))
    assert [[name for name, _ in row] for row in rows] == [
        ["kinswap&kintag=ing/ed|V|Past", "sureparts=Ger", "sureparts=V"],
        ["sureparts=s"],
        ["sureparts=Past", "sureparts=V"],
    ]
