"""People's tables: each gives its right samples, or a refusal whose options then do."""

import gzip
import json
import re
import shlex

import pytest

from format_samples import TABLES, read_file, save, write_back
from pystruct_distro import read
from pystruct_distro.core.input import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::pystruct_distro.core.input.DataWarning")

RIGHT = json.loads((TABLES / "right.json").read_text())
# The files that are refused until their labels are named.
LABELS = {
    "argilla-flat.jsonl": "label.responses",
    "doccano-intent-slots.jsonl": "entities",
    "intent-and-tags.csv": "intent",
    "label1-label2.csv": "label,label2",
    "ls-two-questions.json": "category,subcategory",
    "share-columns.csv": "brakes,tyres,gears,lights",
    "two-levels.csv": "category,subcategory",
}


def samples(file):
    """Spell a file's samples as right.json does."""
    X, y = file.X, file.y
    if file.kind == "rows":
        X = [f"{row.nnz} features" for row in X]
    if file.kind == "spans":
        y = [[(x[a:b], label) for a, b, label in spans] for x, spans in zip(X, y, strict=True)]
    return json.loads(json.dumps(list(zip(X, y, strict=True))))


def table(tmp_path, header, *rows):
    lines = (f"text number {i},{row}\n" for i, row in enumerate(rows))
    return save(tmp_path, f"text,{header}\n" + "".join(lines), "table.csv")


@pytest.mark.parametrize("name", sorted(RIGHT.keys() - {"subject-and-body.csv"}))
def test_the_right_samples(name):
    if name in LABELS:
        with pytest.raises(DataError) as refusal:
            read(TABLES / name)
        advised = re.findall(r"--label-column (\S+)", str(refusal.value))
        assert LABELS[name] in shlex.split(" ".join(advised))
    assert samples(read_file(TABLES / name, label_column=LABELS.get(name))) == RIGHT[name]


@pytest.mark.parametrize("columns", [None, "title,description", ["title", 2]])
def test_a_subject_and_its_body_are_one_text(columns):
    X, y = read(TABLES / "subject-and-body.csv", text_column=columns)
    titles, bodies = zip(*(text.split("\n") for text in X), strict=True)
    assert list(map(list, zip(titles, y, strict=True))) == RIGHT["subject-and-body.csv"]
    assert all("as the title says" in body for body in bodies)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("slots", r"splits \(dev, test, train\); name one, such as .*train$"),
        ("rasa.json", "Rasa's JSON"),
        ("rasa.yml", "Rasa's YAML"),
        ("argilla.json", "Argilla's records"),
        ("dataturks.jsonl", "Dataturks"),
        ("annif.jsonl", "subjects holds .*nested objects"),
        ("mulan.arff", "ARFF"),
        ("ls-spaced-label.conll", "line 8: .*a label has a space in it"),
        ("doccano-shifted.jsonl", r"line 1: 24 of 24 .*cut a word.*one\[ brass bel\]l.*CR LF"),
        ("inclusive-ends.jsonl", r"line 1: 24 of 24 spans cut a word.*\[brass bel\]l"),
    ],
)
def test_a_true_cause(name, cause):
    with pytest.raises(DataError, match=cause):
        read(TABLES / name)


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("label,source", ["a,web", "b,web", "a,mail"], "could be the labels"),
        ("label,verified", ["0,1", "1,1", "1,0"], "could be the labels"),
        ("source,a,b", ["web,0,1", "web,1,1", "mail,1,0"], r"--label-column a,b \(or source"),
        ("reply,label", ["thanks for that,a", "we are sorry,b"], "could be the texts"),
        ("label,source", [f"c{i},{'ab'[i % 2]}" for i in range(30)], "could be the labels"),
        # Sorted by its labels, which do not change in the first rows.
        ("kind,source", [f"{i // 2500},{'ab'[i % 2]}" for i in range(2600)], "could be the labels"),
        ("label", ['"Paris, Texas"', "Paris", "Texas", "Rome"], "--label-sep none, or .* ','"),
        ("label", ["Paris Texas", "Paris", "Texas"], "--label-sep none, or --label-sep space"),
        ("label", [*"1234512345", '"1,5"', '"2,5"', '"3,5"'], "'1,5' may be one label"),
        ("label", ["", ""], "empty|no row has a label"),
    ],
    ids=range(10),
)
def test_what_is_ambiguous_is_refused(tmp_path, header, rows, cause):
    with pytest.raises(DataError, match=cause):
        read(table(tmp_path, header, *rows))


@pytest.mark.parametrize(
    ("header", "rows", "options", "y"),
    [
        (
            "id,made,label",
            ["k7,2024-01-02,a", "b2,2024-01-02,b", "c,2024-01-03,a"],
            {},
            list("aba"),
        ),
        ("label,lang", ["0,en", "1,en", "0,en"], {}, ["0", "1", "0"]),
        ("3D,Fine art", ["True,True", "False,True"], {}, [["3D", "Fine art"], ["Fine art"]]),
        ("label,prediction", ["a,b", "b,b", "a,a"], {}, list("aba")),
        ("label", ["very good", "good", "very bad", "bad"], {}, None),
        ("label", ["Paris;Texas", "Paris", "Texas"], {"label_sep": "none"}, None),
        ("label", ["[x]", "[y]"], {"label_sep": "none"}, None),
        ("label", ["a/b/", "c"], {"label_sep": "/"}, [["a", "b"], ["c"]]),
        ("label", ["a b", "c"], {"label_sep": "space"}, [["a", "b"], ["c"]]),
        ("label", ['"1,0"', "2"], {"label_sep": ","}, [["1", "0"], ["2"]]),
        ("label", ["\"{'a', 'b'}\"", "()"], {}, [["a", "b"], []]),
        ("a,b", ["TRUE,1.0", "false,0", ",", "no,yes"], {}, [["a", "b"], [], ["b"]]),
        ("a,b", ["x,x", ",", ",X"], {}, [["a", "b"], [], ["b"]]),
        ("a,b", ["1,0", "0,1", "1,0"], {}, list("aba")),
        ("a,b", ["p,q", "p,", ","], {"label_column": ["a", "b"]}, [("p", "q"), ("p",)]),
        ("a,b", ["up,up", "up,down"], {"label_column": "a,b"}, [("up", "up"), ("up", "down")]),
        ('"a,b",c', ["p,q", "r,s"], {"label_column": "a,b"}, ["p", "r"]),
    ],
    ids=range(17),
)
def test_what_is_not_ambiguous_is_read(tmp_path, header, rows, options, y):
    assert read(table(tmp_path, header, *rows), **options)[1] == (y or rows)


@pytest.mark.parametrize("missing", ["", "NaN", "#N/A", "n/a", "[]"])
def test_rows_without_a_label_are_left_out_and_counted(tmp_path, missing):
    with pytest.warns(DataWarning, match="left out 2 rows without a label, first on line 3"):
        file = read_file(table(tmp_path, "label", 0, missing, 1, missing))
    assert (file.X, file.y, file.lines) == (["text number 0", "text number 2"], ["0", "1"], [2, 4])


def test_a_stray_cell_among_flags_is_named(tmp_path):
    with pytest.raises(DataError, match="line 32: '-1' stands among"):
        read(table(tmp_path, "a,b", *["1,1"] * 30, "0,-1"))


def test_a_text_may_be_the_word_total(tmp_path):
    path = save(tmp_path, "text,label\n" + "so good,a\nso bad,b\n" * 3 + "total?,sum\n")
    assert read(path)[1][-1] == "sum"


def test_annotators_who_disagree_do_not_make_several_labels(tmp_path):
    rows = (f"text {i},{'ab'[i % 2 and j == 2]}\n" for i in range(20) for j in range(3))
    assert len(read(save(tmp_path, "text,label\n" + "".join(rows)))[1]) == 60
    assert len(read(TABLES / "row-for-each-label.csv", label_sep="none")[1]) == 40


def test_lists_of_rare_labels_are_read(data_dir, tmp_path):
    with gzip.open(data_dir / "codiesp-train.jsonl.gz", "rt") as file:
        lines = [next(file) for _ in range(60)]
    y = [json.loads(line)["labels"] for line in lines]
    assert read(save(tmp_path, "".join(lines)))[1] == y
    assert read(table(tmp_path, "codes", *map(";".join, y)), label_sep=";")[1] == y


def test_a_later_file_is_split_as_the_first_was(tmp_path):
    like = read_file(table(tmp_path, "label", '"a, b;c"', "c"), label_sep=";")
    assert read_file(table(tmp_path, "label", "c;d"), like=like).y == [["c", "d"]]
    assert b'"a, b;c"\n' in write_back(table(tmp_path, "n", 1), [["a, b", "c"]], like=like)


def test_extra_columns_make_a_dict_of_each_document(tmp_path):
    path = table(tmp_path, "sum,zip,label", '"3,5",01234,a', "n/a,,b", "-2,99999,a")
    X, _ = read(path, extra_columns="sum,zip")
    assert [list(row.values())[1:] for row in X] == [[3.5, "01234"], [None, None], [-2, "99999"]]
    assert list(X[0]) == ["text", "sum", "zip"]
    like = read_file(path, extra_columns=["sum"], label_column="label")
    with pytest.raises(DataError, match="line 2: 'sum' has 'much' where a number"):
        read_file(table(tmp_path, "sum,label", "much,a"), like=like)
    with pytest.raises(DataError, match="reads the column 'sum'"):
        read_file(table(tmp_path, "label", "a"), like=like)
    with pytest.raises(DataError, match="line 2: the comma in '1,234'"):
        read(table(tmp_path, "sum,label", '"1,234",a', "999,b"), extra_columns="sum")


def test_several_files_are_one(tmp_path):
    first = save(tmp_path, "text,label,kind\nso good,1,x\nso bad,0,y\n", "a.csv")
    second = save(tmp_path, '{"label": [1.0, 2], "text": "so so"}', "b.jsonl")
    X, y = read([first, second], label_column="label")
    assert (X, y) == (["so good", "so bad", "so so"], [["1"], ["0"], ["1", "2"]])
    rows = [save(tmp_path, "1 1:1\n", "a.svm"), save(tmp_path, "2 3:2\n", "b.svm")]
    assert read(rows)[0].toarray().tolist() == [[0, 1, 0, 0], [0, 0, 0, 2]]
    with pytest.raises(DataError, match="b.svm: .*svmlight"):
        read([first, rows[1]], label_column="label")


def test_words_may_have_several_columns_of_tags(tmp_path):
    path = save(tmp_path, "Ada NNP B-PER\nran VBD O\n", "a.conll")
    like = read_file(path, label_column="2,3")
    assert like.y == [[("NNP", "B-PER"), ("VBD", "O")]]
    assert write_back(path, like.y, like=like) == b"Ada NNP B-PER NNP|B-PER\nran VBD O VBD|O\n"


def test_postgresql_arrays_are_lists(tmp_path):
    path = table(tmp_path, "tags", '"{a,b}"', "{b}", "{}", "{c}")
    assert read(path)[1] == [["a", "b"], ["b"], [], ["c"]]


@pytest.mark.parametrize("sign", ["/", "&"])
def test_the_advice_for_a_spaced_sign_is_that_sign(tmp_path, sign):
    path = table(tmp_path, "tags", "ab", "cd", "ef", f"ab {sign} cd", f"cd {sign} ef")
    with pytest.raises(DataError, match=f"or --label-sep '{sign}'"):
        read(path)
    assert read(path, label_sep=sign)[1][3] == ["ab", "cd"]
