"""Files that are easy to misread: each gives its right labels, or a refusal that says why."""

import json
import re

import pytest

from format_samples import CONLLU, FAULTS, predict_all, read_file, save, write_back
from pystruct_distro import read
from pystruct_distro.core.input import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error")

WORDS, TAGS = read(FAULTS / "clean.txt")


def documents(*labels):
    rows = (f'some text {i},"{label}"\n' for i, label in enumerate(labels))
    return "text,label\n" + "".join(rows)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "name", ["atis.iob", "spaced-tags.csv", "spacy-pipe.iob", "docstart.conll"]
)
def test_sentences_in_other_layouts(name):
    X, y = read(FAULTS / name)
    assert (X[:6], y[:6]) == (WORDS[:6], TAGS[:6])


@pytest.mark.parametrize(
    "row",
    [
        lambda words, tags: f'"{words}","{tags}"',
        lambda words, tags: f'"{words}","{tags}"'.replace("', '", "' '"),
        lambda words, tags: f'{" ".join(words)},"{",".join(tags)}"',
        lambda words, tags: json.dumps({"text": " ".join(words), "labels": tags}),
        lambda words, tags: json.dumps({"text": " ".join(words), "labels": " ".join(tags)}),
        lambda words, tags: " ".join(map("{}_{}".format, words, tags)),
    ],
    ids=["pandas", "numpy", "commas", "list", "string", "underscores"],
)
def test_a_sentence_a_row(tmp_path, row):
    text = "\n".join(map(row, WORDS, TAGS))
    header = "tokens,tags\n" if text[-1] == '"' else ""
    assert read(save(tmp_path, header + text)) == (WORDS, TAGS)


def test_a_sentence_a_row_is_written_back_so(tmp_path):
    like = read_file(FAULTS / "spaced-tags.csv")
    output = predict_all(save(tmp_path, "text\nAda's e-mail .\n", "a.csv"), like=like)
    assert output == b"text,prediction\nAda's e-mail .,TAG TAG TAG\n"


@pytest.mark.parametrize(
    ("name", "n", "first", "n_labels"),
    [
        ("array.json", 36, ["food", "price"], 3),
        ("spacy-cats.jsonl", 4, ["FOOD", "PRICE"], 2),
        ("mostly-no-labels.jsonl", 63, [["food", "price"], []], 7),
        ("one-and-one-point-zero.csv", 40, ["0", "1"], 2),
        ("setfit-multihot.jsonl", 12, [["0", "1"], ["1"], ["2"]], 3),
    ],
)
def test_documents(name, n, first, n_labels):
    file = read_file(FAULTS / name)
    assert (len(file.X), file.y[: len(first)], len(file.labels)) == (n, first, n_labels)


@pytest.mark.parametrize(
    ("content", "y"),
    [
        (documents("+1", "1", "1,0", "-1.0", "0,0"), ["1", "1", "1", "-1.0", "0,0"]),
        (documents("1.1", "1.10", "01", "1"), ["1.1", "1.10", "01", "1"]),
        (documents("True", "TRUE", "None"), ["TRUE", "TRUE", "None"]),
        (documents("[1, 0, 1]", "[0 1 0]"), [["0", "2"], ["1"]]),
        (documents("['a', 'b c']", "[]", "['a']"), [["a", "b c"], [], ["a"]]),
        (documents("sport|golf", "sport", "art|film"), ["sport|golf", "sport", "art|film"]),
        (documents("Law, Tax", "Tax", "Art"), ["Law, Tax", "Tax", "Art"]),
        ("text,label\ngood film,NOT SPAM\nbad plot,IS SPAM\n", ["NOT SPAM", "IS SPAM"]),
        ("text,lower,label\nA b,a b,x\nC d e,c d e,y\nF g h i,f g h i,x\n", ["x", "y", "x"]),
        (lines({"text": "a b", "label": "x", "data": {"source": "web"}}), ["x"]),
        (documents("C#", "C", "F#"), ["C#", "C", "F#"]),
        (
            lines(*({"text": "a b", "label": x} for x in ([0, 1], [1], []))),
            [["0", "1"], ["1"], []],
        ),
        (lines({"text": "a b", "label": [True, False]}), [["0"]]),
        (lines({"text": "a b", "label": {"choices": ["a", "b"]}}), [["a", "b"]]),
        (lines({"text": "a b", "options": [], "accept": ["x"], "answer": "accept"}), ["x"]),
        ("__label__Arts,_Crafts a b\n__label__a\xa0b c, d\n", ["Arts,_Crafts", "a\xa0b"]),
    ],
    ids=range(16),
)
def test_spellings_of_classes(tmp_path, content, y):
    assert read(save(tmp_path, content, "data.txt"))[1] == y


@pytest.mark.parametrize("separator", ["#", ", ", "|", ";"])
def test_several_labels_in_a_cell(tmp_path, separator):
    text = re.sub(
        r",(\w+)#(\w+)", rf',"\1{separator}\2"', (FAULTS / "doccano-multi.csv").read_text()
    )
    with pytest.warns(DataWarning, match="is taken as several labels"):
        file = read_file(save(tmp_path, text))
    assert (file.y[:2], file.labels) == (
        [["food", "price"], ["price"]],
        {"food", "price", "staff"},
    )
    test = save(tmp_path, documents(f"price{separator}staff", ""))
    assert read_file(test, like=file).y == [["price", "staff"], []]


def test_rejected_rows_are_never_learned_as_true():
    path = FAULTS / "prodigy-binary.jsonl"
    rows = list(map(json.loads, path.read_text().splitlines()))
    with pytest.warns(DataWarning, match="left out 6 samples .* line 1"):
        found = list(zip(*read(path), strict=True))
    assert found == [(row["text"], row["label"]) for row in rows if row["answer"] == "accept"]
    assert read(path, label_column="answer")[1] == [row["answer"] for row in rows]


REFUSED = {
    "brat.ann": "brat",
    "wapiti.pattern": "feature templates",
    "single-quotes.csv": "line 2: .*single quotes",
    "eucjp.txt": "line 1: this is not UTF-8 .*with --encoding$",
    "fasttext-commas.txt": "line 1: fastText would take 'food,'",
    "last-column.tsv": "several columns .*--label-column gold",
    documents(*[0, 1] * 4, "see above"): "line 10: the label is 'see above'",
    documents("[1, 1, 0]", "[1, 0]"): "line 3: the label should be a list of 3 zeros",
    documents("[1, 1, 0]", "[0, 1, 0]", "[1, 0, 2]"): "line 4: the label should be a list",
    "id,label\n" + "".join(f"{i},{'ab'[i % 2]}\n" for i in range(9)): "column id counts up",
    "word,tag\n,X\n,Y\n,X\na,Y\n": "column word is mostly empty",
    "sentence_id,word,tag\n" + "1,,O\n1,,X\n2,,O\n2,,X\n": "column word is empty",
    "sentence_id,tag\n" + "1,O\n1,X\n2,O\n2,X\n": "no column holds|one column only",
    "n,tag\n" + "".join(f"{i // 3},{'OXY'[i % 3]}\n" for i in range(12)): r"repeats .*\)$",
    lines(*({"id": i, "text": "a b", "label": []} for i in range(30))): "label is empty",
    "id,text\n" + "".join(f"{i},a b\n" for i in range(30)): r"nearly every row.*\)$",
    '[\n{"text": "a b", "label": 1},\n{"text": "c d" "label": 1}]': "line 3: not valid JSON",
    '[{"text": "a b", "label": 1}\n': "item 1: not valid JSON",
    '[["Ada", "PER"]]': "must be a JSON object",
    documents("[0.2, 0.8]", "[0.9, 0.1]"): "line 2: the label is a list of scores",
    "text,tags,label\nto Oslo,O B-city,fly\nhi you,O O,greet\n": "--label-column tags .or label",
    "@relation x\n@attribute a numeric\n": "ARFF",
    "1 |f a:1 b\n-1 |f c:2 d\n": "Vowpal Wabbit",
    "a B-X\nb _\nc O\n": "line 2: no label: column 2 is '_'",
    "word,tag\na,X\nb,\n": "line 3: no label: column tag is ''",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=range(len(REFUSED)))
def test_refusals(tmp_path, content, cause):
    is_file = "\n" not in content and content[0] != "["
    with pytest.raises(DataError, match=cause):
        read(FAULTS / content if is_file else save(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "options", "y"),
    [
        (CONLLU.replace("NUM", "_"), {}, ["SYM", None, "PUNCT"]),
        ("a B-X\nb -\nc O\n", {}, ["B-X", None, "O"]),
        ("a NOUN\nb _\nc VERB\n", {}, ["NOUN", None, "VERB"]),
        ("a NN\n- -\n", {}, ["NN", "-"]),
        ('{"tokens": ["a", "b", "c"], "tags": [1, -100, null]}', {}, ["1", None, None]),
        (
            CONLLU.replace("SYM\t#", "NOUN\t_").replace("NUM\tCD", "_\t_"),
            {"label": "upos,xpos"},
            [{("NOUN", "NN")}, None, ("PUNCT", "NFP")],
        ),
    ],
)
def test_gaps(tmp_path, content, options, y):
    assert read(save(tmp_path, content), **options)[1][-1] == y


@pytest.mark.parametrize("layout", [{}, {"\t": " ", "  O": " O"}, {"\t": ",", " ,": ","}])
def test_a_blank_word_is_a_space(tmp_path, layout):
    text = (FAULTS / "blank-word.tsv").read_text()
    for old, new in layout.items():
        text = text.replace(old, new)
    with pytest.warns(DataWarning, match="line 4: the word is blank"):
        file = read_file(path := save(tmp_path, text))
        output = predict_all(path, like=file, label=None)
    assert (file.X[0][2:5], file.y[0][2:5]) == (["left", " ", "Cairo"], ["O", "O", "B-LOC"])
    assert output.count(b"TAG") == sum(map(len, file.X))


@pytest.mark.parametrize("start", ["-DOCSTART- -X- O", "-DOCSTART-"])
def test_docstart_is_as_wide_as_the_other_rows(tmp_path, start):
    text = (FAULTS / "docstart.conll").read_text().replace("-DOCSTART- -X- O", start)
    rows = predict_all(save(tmp_path, text), labels=["O"], label=None).decode().splitlines()
    assert {len(row.split()) for row in rows} == {0, 4}
    assert rows[0].endswith(" O O")


def test_crfsuite_weights_escapes_and_empty_values(tmp_path):
    path = save(tmp_path, "@weight:2\na\\:b\tw=:\tn:2\n\nO\tw=b\tn:1\n", "a.crfsuite")
    file = read_file(path)
    assert (file.X[0], file.y[0], file.weights) == ([{"w=": 1, "n": 2}], ["a:b"], [2, 1])
    assert write_back(path, file.y, "features").startswith(b"@weight:2\na\\:b\ta\\:b\tw=:")
    with pytest.warns(DataWarning, match="sample_weight"):
        read(path)


@pytest.mark.parametrize("gold", [[True, False], ["true", "false"], [[1, 0, 1], [0, 0, 0]]])
@pytest.mark.parametrize("indent", [None, 1])
def test_json_predictions_are_spelt_as_its_labels_are(tmp_path, gold, indent):
    records = [{"text": "so good", "label": label} for label in gold]
    file = read_file(path := save(tmp_path, json.dumps(records, indent=indent)))
    output = json.loads(write_back(path, file.y, like=file))
    assert json.dumps(output) == json.dumps([r | {"prediction": r["label"]} for r in records])
