import random
import re

import pytest

from pystruct_distro.features.featuriser import Featuriser
from pystruct_distro.features.templates.notation import read_templates
from pystruct_distro.features.templates.presets import with_columns
from pystruct_distro.features.templates.setting import FeatureSet, check_features, columns_needed

CRFPP = """\
# Unigram
U00:%x[-2,0]
U01:%x[0,1]
U02:%x[-1,0]/%x[0,0]
U03:%x[1,1]/%x[2, 1]/%x[0,2]
U99:bias

# Bigram
B
"""
TRANSLATED = ["form-2", "col1", "form-1&form", "col1+1&col1+2&col2", "bias"]


def written(folder, text, name="templates", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding, "surrogatepass"))
    return folder / name


def test_a_template_that_comes_again_replaces_its_options():
    features = FeatureSet(["basic", " w-1 & w  value=.5 min=3", "w value=2"])
    by_name = {template.name: template[2:] for template in features.templates}
    assert len(by_name) == len(features.templates) == 20
    assert (by_name["w"], by_name["w-1&w"]) == ((1, 2), (3, 0.5))


def test_the_columns_that_a_setting_needs():
    assert [columns_needed(f) for f in ("auto", ["w&col2.suf1-1"], with_columns(4))] == [1, 3, 4]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (
            None,
            "features must be 'auto', 'default', 'basic', 'named'",
        ),
        ({"w"}, "features must be"),
        ([], "at least one"),
        ([3], "each entry of features must be a template"),
        ([""], "'' is not a part"),
        (["w&"], "'' is not a part"),
        (["w[-1]"], "'w[-1]' is not a part"),
        (["suffix3"], "in the template 'suffix3', 'suffix3' is no reading, cut or declared list; "),
        (["shpe-1"], "did you mean shape?"),
        (["suf3.col1"], "in that order"),
        (["suf0"], "from 1 to 50 characters"),
        (["w+51"], "from -50 to +50"),
        (["w+2..-2"], "offsets must rise"),
        (["col1000"], "col0 to col999"),
        (["col1.tags"], "tags reads the word"),
        (["tags.suf1"], "cannot be cut"),
        (["gram2&w-2..-1"], "only one part may give several"),
        (["&".join("w" * 9)], "at most 8 parts"),
        (["w min=0"], "'min=0' is no option"),
        (["w value=0.0"], "is no option"),
        (["w w-1"], "'w-1' is no option"),
        ([f"suf{n}-50..+50" for n in range(1, 21)], "at most 2,000 templates, got 2,020"),
        ([{"shape": ["a"]}], "already has a meaning"),
        ([{"my-list": ["a"]}], "letters, digits and _"),
        ([{"city": "cities.txt"}], "'city' must be a list of words, a mapping or a function"),
        ([{"city": iter(["a"])}], "'city' must be a list of words"),
        ([{"city": ["a", None]}], "each entry of 'city' must be a word or a phrase, got None"),
        ([{"city": {"a": 0.5}}], "each entry of 'city' must be a word and a string"),
        ([{"city": []}, {"city": []}], "declares 'city' twice"),
        ([lambda word: word], "must take a sentence and a position"),
    ],
)
def test_a_bad_setting_is_explained(features, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        check_features(features)


@pytest.mark.parametrize(
    "saved",
    [
        CRFPP,
        "\ufeff" + CRFPP.replace("\n", "\r\n") + "\x1a",
        CRFPP.replace("\n", "\r"),
        CRFPP.replace("\n", " \t\n\xa0").rstrip(),
    ],
)
def test_a_template_file_of_crfpp(tmp_path, saved):
    path = written(tmp_path, saved)
    assert read_templates(path) == TRANSLATED
    assert FeatureSet(path).setting == FeatureSet(str(path)).setting == TRANSLATED


def test_our_own_file_with_its_lists(tmp_path):
    written(tmp_path, "\ufeffNew York\r\n\r\n#1\r\n", "my cities.txt")
    written(tmp_path, "a\t01\nb \t 10\n", "clusters")
    text = "basic # old\nlist Urban my cities.txt\nlist B clusters\nUrban-1&w min=2\nB\nU:%x[0,0]"
    assert read_templates(written(tmp_path, text)) == [
        "basic",
        {"Urban": ["New York", "#1"]},
        {"B": {"a": "01", "b": "10"}},
        *("Urban-1&w min=2", "B", "form"),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("B01:%x[0,0]", "change B to U"),
        ("U01:%x[0]", "the only macro is %x[row,column]"),
        ("U01:%x[0,-1]", "the only macro"),
        ('U01:%t[0,0,"a"]', "Wapiti"),
        ("U01:%x[99,0]", "from -50 to +50"),
        ("city-1", "no reading, cut or declared list"),
        ("list city", "list NAME FILE"),
        ("list city absent", "cannot read"),
        ("list city blank", "blank is empty"),
        ("list city ragged", "ragged, line 3: every line must be"),
        ("list town words", "declared twice"),
        ("caf\udce9", "not UTF-8"),
    ],
)
def test_a_bad_line_is_located(tmp_path, line, message):
    for name, text in {"words": "a", "blank": "\n", "ragged": "a\t1\n\nb\n"}.items():
        written(tmp_path, text, name)
    path = tmp_path / "templates"
    path.write_bytes(f"list town words\n\n{line}\n".encode("utf-8", "surrogateescape"))
    with pytest.raises(ValueError, match=f"templates, line 3: .*{re.escape(message)}"):
        read_templates(path)


def test_files_that_hold_no_templates(tmp_path):
    with pytest.raises(ValueError, match="line 1: NUL bytes"):
        read_templates(written(tmp_path, CRFPP, encoding="utf-16-le"))
    with pytest.raises(ValueError, match="holds no template"):
        read_templates(written(tmp_path, "# nothing\nB\n"))
    with pytest.raises(ValueError, match="more than 1,048,576 characters"):
        read_templates(written(tmp_path, "w\n" * 600_000))
    with pytest.raises(ValueError, match="there is no file 'rich'"):
        FeatureSet("rich")


def test_a_mangled_file_is_refused_by_line_or_works(tmp_path):
    written(tmp_path, "a b\n", "words")
    text = CRFPP + "list own words\nown-1&col1.form.suf2+1 min=2\ngram2 value=0.5\nw-3..+2\n"
    rng, refused = random.Random(0), 0
    sentences = [[("a", "b", "c") * 334] * 3]
    for _ in range(300):
        mangled = list(text)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(mangled))
            mangled[at : at + rng.randrange(3)] = rng.choice(
                [*"&.-+09%[],:# \n\0²٣é", "", "9" * 30]
            )
        try:
            features = read_templates(written(tmp_path, "".join(mangled)))
        except ValueError as error:
            assert re.match(r".*templates, line \d+: ", str(error))
            refused += 1
            continue
        featuriser = Featuriser.of(sentences, features)
        featuriser.fit_transform(sentences).tocsr().check_format(full_check=True)
    assert 100 < refused < 250
