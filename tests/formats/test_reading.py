import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from format_samples import COLUMNS, CONLLU, SAMPLES, SAVED, SVMLIGHT, TEXT, read_labelled, save
from pystruct_distro.core.input import DataError, DataWarning
from pystruct_distro.formats import batches
from pystruct_distro.formats.base import MAX_SENTENCE_LINES

EXPECTED = {
    "conllu": ([["café", "'s"], ["#", "10 000", "_"]], [["NOUN", "PART"], ["SYM", "NUM", "PUNCT"]]),
    "columns": ([["Zoë", "runs"], ["#", "_", "Oslo"]], [["B-PER", "O"], ["O", "O", "B-LOC"]]),
    "svmlight": ([[0, 0.5, 0, 0, -20], [0, 0, 7, 1, 0], [0, 0, 0, 0, 0]], ["1", "-1", "1"]),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", EXPECTED)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, name, way):
    content, encoding = SAVED[way](SAMPLES[name])
    found, X, y = read_labelled(save(tmp_path, content), encoding=encoding)
    assert (found, X.toarray().tolist() if name == "svmlight" else X, y) == (name, *EXPECTED[name])


def test_xpos_and_morph(tmp_path):
    path = save(tmp_path, CONLLU)
    assert read_labelled(path, label="xpos").y == [["NN", "POS"], ["#", "CD", "NFP"]]
    assert read_labelled(path, label="morph").y[0] == ["NOUN|Case=Abs|Number=Sing", "PART"]


@pytest.mark.parametrize("rest", ["", "\t0\tROOT", "\t0\tROOT\t_\t_", "\t0\tROOT\t\t"])
def test_conll_x(tmp_path, rest):
    path = save(tmp_path, f"1\tetxea\tetxe\tIZE\tARR\tABS|NUMS{rest}\n")
    assert read_labelled(path, label="morph") == ("conllu", [["etxea"]], [["IZE|ABS|NUMS"]])


@pytest.mark.parametrize("inside", ["\xa0", "\u2028", "\x85", "\x0b", "\x1c"])
@pytest.mark.parametrize(("sample", "word"), [(CONLLU, "café"), (COLUMNS, "Zoë")])
def test_odd_white_space_belongs_to_the_word(tmp_path, sample, word, inside):
    odd = f"{inside}a{inside}b{inside}"
    assert read_labelled(save(tmp_path, sample.replace(word, odd))).X[0][0] == odd


@pytest.mark.parametrize(
    ("content", "X"),
    [
        ("New York\tB\nis\tO\n", [["New York", "is"]]),
        ("a DT\tB\nb NN\tO\n", [["a", "b"]]),
        ("a\tB\nb O\n", [["a", "b"]]),
        ("a\t\tB\nlonger  \tO\n", [["a", "longer"]]),
        ("# id = 7\n#\tB\n=\tO\n", [["#", "="]]),
        ("a B\n-DOCSTART-\nb O\n", [["a"], ["b"]]),
        ("12:30 CD\n1 CD\n", [["12:30", "1"]]),
    ],
)
def test_column_layouts(tmp_path, content, X):
    assert read_labelled(save(tmp_path, content))[:2] == ("columns", X)


def test_assumptions_are_told(tmp_path):
    with pytest.warns(DataWarning, match="line 1 is taken as a header"):
        assert read_labelled(save(tmp_path, "Wort\tArt\n" + "a\tO\n" * 4)).X == [["a"] * 4]
    with pytest.warns(DataWarning, match="every sentence has one word"):
        read_labelled(save(tmp_path, "a O\n\n" * 9))
    with pytest.warns(DataWarning, match="every word starts with 'en:'"):
        read_labelled(save(tmp_path, "en:It O\nen:rains O\nen:in O\nen:Oslo B-LOC\n"))
    with pytest.warns(DataWarning, match="'NOUN' and 'Noun' are taken as two labels"):
        read_labelled(save(tmp_path, "cats NOUN\ndogs Noun\n"))


BAD = {
    "the file is empty": "",
    "only blank lines and comments": "# sent_id = 1\n\n",
    r"line 3: UPOS \(--label upos\) is '_' throughout": CONLLU.split("2\t's")[0].replace(
        "NOUN", "_"
    ),
    "line 4: 9 tab-separated columns instead of 10": CONLLU.replace("\tPOS", ""),
    "line 2: no tabs": CONLLU.replace("\t", " "),
    "line 7: ID '1' .* a blank line must end": CONLLU.replace("\n\n", "\n"),
    "blank line inside": CONLLU.replace("\n", "\n\n"),
    "line 8: FORM is empty": CONLLU.replace("1\t#", "1\t"),
    "column 1 counts up": "1\tThe\tO\n2\tdog\tO\n",
    "line 4: 2 columns, but the other rows have 3": COLUMNS.replace(" VBZ", ""),
    "line 3: 1 column,": "a\tO\nb\tO\nNew York\nLos Angeles\tB\n",
    "one column only": "a\nb\n",
    "line 3: ID '1.0'": CONLLU.replace("\n1\t", "\n1.0\t"),
    "line 2: no label": "a O\nb _\n",
    "line 3: 1 column, but the other rows have 4": TEXT,
    "line 1: the sentence has more than": "a O\n" * (MAX_SENTENCE_LINES + 1),
    "line 3: the label is missing": SVMLIGHT.replace("-1 ", "1,,2 "),
    "line 4: the label '1.5' is not a class": SVMLIGHT.replace("1.0", "1.5"),
    "line 4: the label '1e999999' is not": SVMLIGHT.replace("1.0", "1e999999"),
    "line 4: the label is missing": SVMLIGHT.replace("1.0", "NaN"),
    "line 3: index 3 comes twice": SVMLIGHT.replace("2:7", "3:0"),
    "line 3: '-2:7' is not index:value": SVMLIGHT.replace("2:7", "-2:7"),
    "line 3: the index .* limit": SVMLIGHT.replace("2:7", "9999999999:7"),
    "line 3: the value of '2:nan'": SVMLIGHT.replace("2:7", "2:nan"),
    "line 3: the value of '2:1e999'": SVMLIGHT.replace("2:7", "2:1e999"),
    "line 2: the value of '1:0,5'": SVMLIGHT.replace("0.5", "0,5"),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_fault_is_named_with_its_line(tmp_path, cause):
    with pytest.raises(DataError, match=cause):
        read_labelled(save(tmp_path, BAD[cause]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "rows"}, "looks like the format conllu, but the model takes svmlight"),
        ({"kind": "documents"}, "the model takes a folder"),
        ({"format": "folder"}, "not a folder"),
        ({"format": "text"}, "has no labels"),
        ({"format": "xml"}, "unknown --format"),
        ({"labels": ["NN"]}, "--label"),
    ],
)
def test_options_that_do_not_fit_the_file(tmp_path, options, cause):
    with pytest.raises(DataError, match=cause):
        read_labelled(save(tmp_path, CONLLU), **options)


@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight_agrees_with_scikit_learn(tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr(batches, "BATCH_CHARS", 300)
    path = str(tmp_path / "data")
    X = sparse.random(60, 40, density=0.05, random_state=0, format="csr")
    dump_svmlight_file(X, np.arange(60) % 3 - 1, path, zero_based=zero_based, query_id=range(60))
    expected, y = load_svmlight_file(path, zero_based=True)
    corpus = read_labelled(path)
    np.testing.assert_array_equal(corpus.X.toarray(), expected.toarray())
    assert corpus.y == [str(int(label)) for label in y]
    np.testing.assert_array_equal(
        read_labelled(path, n_features=9).X.toarray(), expected[:, :9].toarray()
    )
    assert read_labelled(path, n_features=99).X.shape == (60, 99)


def test_a_real_treebank(data_dir):
    path = data_dir / "eu_bdt-train.conllu"
    corpus = read_labelled(path, label="morph")
    assert (len(corpus.X), len({label for labels in corpus.y for label in labels})) == (5396, 845)
    with pytest.raises(DataError, match=r"XPOS .* is '_' throughout"):
        read_labelled(path, label="xpos")


def test_an_exporters_comments_are_not_words(tmp_path):
    text = "# Exported: today\n# Source: notes\nAda NNP B-PER\n\n#tag: NN O\n# : O\n"
    assert read_labelled(save(tmp_path, text)).X == [["Ada"], ["#tag:", "#"]]


def test_labels_and_words_are_composed(tmp_path):
    _, X, y = read_labelled(save(tmp_path, "caf\u00e9 \u00c9\ncafe\u0301 E\u0301\n"))
    assert (X, y) == ([["caf\u00e9"] * 2], [["\u00c9"] * 2])


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("n_features", [2, 4, 5, 7, 9])
def test_svmlight_rows_with_labels_that_count_up_are_not_conllu(tmp_path, separator, n_features):
    rows = [[str(i), *(f"{j}:0.5" for j in range(n_features))] for i in (1, 2, 3)]
    found = read_labelled(save(tmp_path, "".join(separator.join(row) + "\n" for row in rows)))
    assert (found.format, found.y) == ("svmlight", ["1", "2", "3"])


def test_svmlight_label_lists(tmp_path):
    path, Y = str(tmp_path / "data"), np.array([[0, 1, 1], [1, 0, 0], [0, 0, 0]])
    dump_svmlight_file(np.eye(3), Y, path, multilabel=True)
    assert read_labelled(path).y == [["1", "2"], ["0"], []]
    with pytest.raises(DataError, match="line 1: the row has several labels"):
        read_labelled(path, kind="rows")
