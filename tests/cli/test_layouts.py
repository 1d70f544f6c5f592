"""From files as users have them, through `train`, to `predict` and `evaluate`."""

import json

import pytest

import cli_samples
from format_samples import FAULTS, TABLES, save
from pystruct_distro import DistroClassifier, load, read


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model"


def scores(run, *arguments):
    return json.loads(run("evaluate", *arguments, "--json").out)


@pytest.mark.parametrize(
    "name", ["doccano-offsets.jsonl", "doccano-some-empty.jsonl", "labelstudio-ner.csv"]
)
def test_an_export_trains_a_tagger_whose_output_is_such_an_export(run, model, tmp_path, name):
    path = FAULTS / name
    said = run("train", path, "--dev", path, "-o", model).err
    assert "' -> PER" in said
    assert scores(run, model, path)["span_f1"] == 1
    run("predict", model, path, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == path.read_bytes()
    texts, spans = read(path)
    assert load(model).predict_spans(texts) == spans
    assert run("predict", model, "-", stdin=b"Ada, left").out.startswith("Ada/B-PER ,/")


def test_a_bad_span_is_named_by_its_line(refused, model, tmp_path):
    text = (FAULTS / "doccano-offsets.jsonl").read_text().replace("[9, 13,", "[1, 13,")
    assert "line 3: the spans" in refused("train", save(tmp_path, text), "-o", model)


def test_a_tagger_of_words_takes_raw_text(run, models, tmp_path):
    model, line = models["columns"], "Ada King met a cat."
    tags = ["B-人名", "I-人名", "O", "O", "O", "O"]
    given = json.dumps({"text": line}).encode()
    output = json.loads(run("predict", model, "-", stdin=given).out)
    assert (output["tokens"][-2:], output["prediction"]) == (["cat", "."], tags)
    output = json.loads(run("predict", model, "-", "--format", "doccano", stdin=given).out)
    assert output["label"] == [[0, 8, "人名"]]
    output = run("predict", model, save(tmp_path, f"id,text\n1,{line}\n")).out
    assert output == f"id,text,tokens,prediction\n1,{line},Ada King met a cat .,{' '.join(tags)}\n"
    for options, ending in [([], "cat/O ./O"), (["--format=text"], "cat./O")]:
        assert run("predict", model, "-", *options, stdin=line.encode()).out.endswith(ending)
    spans = save(tmp_path, json.dumps({"text": line, "label": [[0, 3, "人名"]]}))
    run("evaluate", model, spans, "--errors", tmp_path / "errors")
    assert "\t0\t3\tAda\t人名\t0\t8\tAda King" in (tmp_path / "errors").read_text("utf-8")


def test_a_tagger_of_characters_takes_an_unspaced_line(run, model):
    run("train", FAULTS / "chars.bmes", "-o", model)
    output = run("predict", model, "-", stdin="林月住在北京\n".encode()).out
    assert output == "林/B-PER 月/E-PER 住/O 在/O 北/B-LOC 京/E-LOC\n"


@pytest.mark.parametrize(
    ("train", "test"), [("chinese-train.tsv", "chinese-test.tsv"), ("hindi-train.csv",) * 2]
)
def test_documents_in_any_script(run, model, train, test):
    run("train", FAULTS / train, "-o", model)
    assert scores(run, model, FAULTS / test)["accuracy"] == 1


def test_multi_hot_labels_go_by_position(run, model, tmp_path):
    path = FAULTS / "setfit-multihot.jsonl"
    assert "3 labels, any number each" in run("train", path, "-o", model, "--C", 10).err
    rows = list(map(json.loads, run("predict", model, path).out.splitlines()))
    assert [row["prediction"] for row in rows] == [row["label"] for row in rows]
    wrong = save(tmp_path, json.dumps({"text": rows[0]["text"], "label": [1, 0, 1]}))
    assert scores(run, model, wrong)["accuracy"] == 0


def test_a_stray_tag_is_named_once_and_spans_are_still_scored(run, model):
    said = run("train", FAULTS / "one-zero.txt", "-o", model).err
    [warning] = [line for line in said.splitlines() if "warning" in line]
    assert warning.endswith("'0' on line 29")
    assert scores(run, model, FAULTS / "clean.txt")["span_f1"] == 1


def test_gaps_are_counted_and_neither_learned_nor_scored(run, model, tmp_path):
    path = save(tmp_path, cli_samples.conllu(30) + cli_samples.conllu(2, blank=[4]))
    assert (
        "192 words (12 without a label, first on line 273)" in run("train", path, "-o", model).err
    )
    found = scores(run, model, path)
    assert (found["count"], found["accuracy"]) == (180, 1)
    assert run("predict", model, path).out == cli_samples.conllu(30) + cli_samples.conllu(2)


def test_several_columns_are_learned_and_filled(run, refused, model, data, tmp_path):
    path = save(tmp_path, cli_samples.conllu(40) + cli_samples.conllu(2, blank=[5]))
    run("train", path, "--dev", path, "--label", "upos,xpos", "-o", model)
    assert ("NOUN", "NNS") in load(model).classes_.tolist()
    blank = save(tmp_path, cli_samples.conllu(5, seed=1, blank=[4, 5]))
    assert run("predict", model, blank).out == cli_samples.conllu(5, seed=1)
    found = scores(run, model, save(tmp_path, cli_samples.conllu(2).replace("\t.\t_", "\tX\t_")))
    assert (found["accuracy"], found["by_column"]) == (5 / 6, {"upos": 1, "xpos": 5 / 6})
    assert "NOUN|NNS" in run("inspect", model).out
    assert "only CoNLL-U" in refused("predict", model, data["columns"])
    assert "column twice" in refused("train", path, "--label", "upos,morph", "-o", model)


def test_named_integer_tags_are_span_tags(run, model, tmp_path):
    names = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG"]
    pairs = zip(*read(FAULTS / "clean.txt"), strict=True)
    rows = [{"tokens": words, "ner_tags": list(map(names.index, tags))} for words, tags in pairs]
    path = save(tmp_path, "\n".join(map(json.dumps, rows)))
    options = ["--label-names", save(tmp_path, "\n".join(names), "names")]
    assert "dev span F1" in run("train", path, "--dev", path, *options, "-o", model).err
    found = scores(run, model, path)
    assert (found["span_f1"], {row["type"] for row in found["by_type"]}) == (1, {"PER", "LOC"})
    assert scores(run, model, FAULTS / "doccano-offsets.jsonl")["span_f1"] == 1
    first = json.loads(run("predict", model, path).out.splitlines()[0])
    assert first["prediction"] == first["ner_tags"]
    output = run("predict", model, "-", stdin=b'{"text": "Ada"}\n{"text": "Lima."}').out
    assert [json.loads(line)["tokens"] for line in output.splitlines()] == [["Ada"], ["Lima", "."]]


def test_a_named_class_needs_no_example(run, model, data, tmp_path):
    names = save(tmp_path, "pets\tanimals\nmusic\tguitar and piano\n")
    run("train", data["folder"], "--label-names", names, "-o", model)
    assert load(model).label_names_["music"] == "guitar and piano"


def test_a_templates_word_list_is_an_input(refused, data, tmp_path):
    words, template = save(tmp_path, "cat\n", "words"), save(tmp_path, "w\nlist pets words\npets\n")
    options = ["train", data["columns"], "--features"]
    assert "this is an input" in refused(*options, template, "-o", words)
    assert "line 1: this is one of Wapiti's" in refused(
        *options, FAULTS / "wapiti.pattern", "-o", words
    )


def test_paths_survive_training_saving_predicting_and_scoring(run, model):
    path, columns = TABLES / "two-levels.csv", ["--label-column=category", "--label-column=3"]
    assert "-> safety|brakes" in run("train", path, *columns, "--dev", path, "-o", model).err
    assert ("wear", "tyres") in load(model).classes_.tolist()
    rows = [line.split(",") for line in run("predict", model, path).out.splitlines()[1:]]
    assert [row[3] for row in rows] == [f"{row[1]}|{row[2]}" for row in rows]
    assert scores(run, model, path)["accuracy"] == 1


def test_flags_in_several_files(run, model):
    paths = TABLES / "flag-columns.csv", TABLES / "row-for-each-label.csv"
    said = run("train", paths[0], paths[0], "-o", model).err
    assert "brakes, tyres, gears and lights, left out: id): 56 documents, 4 labels" in said
    assert scores(run, model, paths[0]) == scores(run, model, paths[1])


def test_a_subject_and_a_body_are_both_needed_later(run, refused, model, tmp_path):
    path = TABLES / "subject-and-body.csv"
    assert "texts: title and description" in run("train", path, "-o", model).err
    assert scores(run, model, path)["accuracy"] == 1
    assert "'title'" in refused("predict", model, save(tmp_path, "description,n\na b,1\n", "a.csv"))


@pytest.mark.parametrize("name", ["tickets.xlsx", "table.parquet"])
def test_a_binary_table_is_written_back_as_one(run, refused, model, tmp_path, name):
    run("train", TABLES / name, "-o", model)
    run("predict", model, TABLES / name, "-o", tmp_path / name)
    assert read(tmp_path / name, label_column="prediction") == read(TABLES / name)
    assert "not as .csv" in refused("predict", model, TABLES / name, "-o", tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["brat", "slots/train"])
def test_a_folder_trains_a_tagger(run, model, name):
    run("train", TABLES / name, "-o", model)
    assert scores(run, model, TABLES / name)["span_f1"] == 1
    assert "TOWN" in run("predict", model, TABLES / name).out


def test_labels_without_examples_are_counted_and_inner_nodes_are_no_labels(run, model, tmp_path):
    rows = ["intent,meaning,parent", "bike,a bicycle,", "Brakes,stopping,bike", "bell,ringing,bike"]
    options = ["--label-names", save(tmp_path, "\n".join(rows)), "--label-column", "intent"]
    said = run("train", TABLES / "intent-and-tags.csv", *options, "-o", model).err
    assert "left out: category and tags): 32 documents, 5 labels (1 with no example: bell)" in said
    assert load(model).label_names_["brakes"] == "stopping"


def test_extra_columns_are_inputs_of_documents(run, refused, model, tmp_path):
    cases = [(i % 2, i // 2 % 2, i // 4 % 2) for i in range(80)]
    parts, plans = ["brake", "tyre"], ["free", "gold"]
    rows = (
        f"my {parts[a]} is broken again,{plans[b]},{c * 90 + i / 8},k{a}{b}{c}\n"
        for i, (a, b, c) in enumerate(cases)
    )
    path = save(tmp_path, "text,plan,sum,label\n" + "".join(rows), "tickets.csv")
    said = run("train", path, "--extra-columns", "plan,sum", "--dev", path, "-o", model).err
    assert "extra inputs: plan and sum" in said
    in_python = DistroClassifier().fit(*read(path, extra_columns=["plan", "sum"]))
    in_python.save(tmp_path / "python")
    new = save(tmp_path, '{"SUM": 95, "text": "a tyre", "plan": "Gold"}\n{"text": "brake"}')
    for trained in (model, tmp_path / "python"):
        assert scores(run, trained, path)["accuracy"] == 1
        found = [json.loads(x)["prediction"] for x in run("predict", trained, new).out.splitlines()]
        assert found[0] == "k111" and found[1].startswith("k0")
        assert "'sum'" in refused("predict", trained, save(tmp_path, "text,plan\na b,x\n", "a.csv"))
        assert "plan=gold" in run("inspect", trained, "--about", "k111").out
    run("compare", path, path, "--extra-columns", "plan,sum", "--seeds", 1, "--time-limit", 0)
