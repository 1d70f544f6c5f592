"""predict's --probabilities, --top, --min-confidence and --least-sure, in each kind of format."""

import csv
import io
import json

import pytest

import cli_samples
from format_samples import save
from pystruct_distro import load
from pystruct_distro.cli.main import main
from pystruct_distro.evaluation.probabilities import doubts
from pystruct_distro.formats import batches

TEXTS = ["cat dog fur paw", "moon cat", "zebra"]
POOL = ["Ada met the cat", "Zed King Quill Ada", "the cat sees a cat", "Quill met King", "a Zed"]
EXPORTS = {
    "prodigy": lambda text, spans: {
        "text": text,
        "spans": [{"start": a, "end": b, "label": "PER"} for a, b in spans],
    },
    "doccano": lambda text, spans: {"text": text, "label": [[a, b, "PER"] for a, b in spans]},
    "labelstudio": lambda text, spans: {
        "data": {"body": text},
        "annotations": [{"result": [region(a, b) for a, b in spans]}],
    },
}


def region(start, end):
    value = {"start": start, "end": end, "labels": ["PER"]}
    return {"from_name": "who", "to_name": "doc", "type": "labels", "value": value}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parsed(output):
    return list(map(json.loads, output.splitlines()))


def near(value):
    return pytest.approx(value, abs=1e-4)


@pytest.fixture(scope="module")
def taggers(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("taggers"), {}
    texts = [" ".join(row[0] for row in rows) for rows in cli_samples.sentences(30)]
    spans = [[(at, at + 8) for at in range(len(x)) if x.startswith("Ada", at)] for x in texts]
    for tool, record in EXPORTS.items():
        paths[tool] = folder / f"{tool}.npz"
        data = save(folder, jsonl(map(record, texts, spans)), tool)
        assert main(["train", str(data), "-o", str(paths[tool])]) == 0
    return paths


def test_the_best_labels_in_each_format(run, models, tmp_path):
    model = models["folder"]
    [best] = load(model).predict_k_best(TEXTS[1:2], 2)
    (a, b), (p, q) = [label for label, _ in best], [f"{chance:.4f}" for _, chance in best]
    for name, given, expected in [
        ("a.txt", "moon cat\n", f"moon cat\t{a},{b}\t{p},{q}\n"),
        (
            "a.csv",
            "id,text\n1,moon cat\n",
            f'id,text,prediction,probability\n1,moon cat,"{a},{b}","{p},{q}"\n',
        ),
        (
            "a.ft",
            "moon cat\n",
            f"__label__{a} __label__{b} moon cat __probability__{p} __probability__{q}\n",
        ),
    ]:
        assert (
            run("predict", model, save(tmp_path, given, name), "--top", 2, "--probabilities").out
            == expected
        )
    path = save(tmp_path, '{"text": "moon cat"}\n')
    assert parsed(run("predict", model, path, "--top", 1).out)[0]["prediction"] == [a]
    assert len(parsed(run("predict", model, path, "--top", 99).out)[0]["prediction"]) == 3
    least = (best[0][1] + best[1][1]) / 2
    out = run("predict", model, path, "--top", 3, "--min-confidence", least).out
    assert parsed(out)[0]["prediction"] == [a]

    path = save(tmp_path, '[{"data": {"text": "moon cat"}}]')
    [task] = json.loads(run("predict", model, path, "--top", 2, "--probabilities").out)
    found = [(x["result"][0]["value"]["choices"], x["score"]) for x in task["predictions"]]
    assert found == [([a], float(p)), ([b], float(q))]


def test_an_unsure_document_gets_no_label(run, models, tmp_path):
    model = load(models["folder"])
    least = model.predict_confidence(TEXTS)[0] - 1e-6
    assert list(model.predict(TEXTS, min_confidence=least)) == ["pets", None, None]

    def predict(content, name, *options):
        path = save(tmp_path, content, name)
        return run("predict", models["folder"], path, "--min-confidence", least, *options).out

    lines = "\n".join(TEXTS) + "\n"
    assert predict(lines, "a.txt").splitlines() == [f"{TEXTS[0]}\tpets", "moon cat\t", "zebra\t"]
    assert predict(lines, "a.ft") == f"__label__pets {lines}"
    table = predict("id,text\n" + "".join(f"7,{x}\n" for x in TEXTS), "a.csv", "--probabilities")
    assert list(csv.reader(io.StringIO(table)))[2] == ["7", "moon cat", "", ""]
    records = parsed(predict(jsonl({"text": x} for x in TEXTS), "a.jsonl", "--probabilities"))
    assert [(x["prediction"], x["probability"]) for x in records[:2]] == [
        ("pets", near(model.predict_proba(TEXTS)[0].max())),
        (None, None),
    ]
    out = run("predict", models["svmlight"], "-", "--min-confidence", 1, stdin=b"1 4:1\n").out
    assert out == "_ 4:1\n"


def test_among_sets_unsure_is_not_the_empty_set(run, tmp_path):
    rows = [{"text": "cat", "labels": ["a", "b"]}, {"text": "moon", "labels": []}] * 9
    run("train", save(tmp_path, jsonl(rows)), "-o", model := tmp_path / "m")
    for least, cell, value in ((0, "", []), (1, "_", None)):
        options = "-", "--min-confidence", least
        assert run("predict", model, *options, stdin=b"moon\n").out == f"moon\t{cell}\n"
        out = run("predict", model, *options, stdin=b'{"text": "moon"}\n').out
        assert parsed(out)[0]["prediction"] == value


def test_span_scores_stand_where_each_tool_keeps_them(run, taggers, tmp_path):
    text, found = "Ada King met Ada King .", {}
    for tool, record in EXPORTS.items():
        path = save(tmp_path, jsonl([record(text, []) | {"meta": {"page": 3}}]))
        [found[tool]] = parsed(run("predict", taggers[tool], path, "--probabilities").out)
    tagger = load(taggers["prodigy"])
    scores = near([span[3] for span in tagger.predict_spans([text], confidence=True)[0]])
    whole = near(tagger.predict_confidence([text])[0])
    assert [span["score"] for span in found["prodigy"]["spans"]] == scores
    assert found["prodigy"]["meta"] == {"page": 3, "score": whole}
    assert found["doccano"]["label"] == [[0, 8, "PER"], [13, 21, "PER"]]
    assert found["doccano"]["span_probabilities"] == scores
    [prediction] = found["labelstudio"]["predictions"]
    assert ([x["score"] for x in prediction["result"]], prediction["score"]) == (scores, whole)

    path = save(tmp_path, f"id,text\n1,{text}\n", "a.csv")
    [row] = csv.DictReader(
        io.StringIO(run("predict", taggers["doccano"], path, "--probabilities").out)
    )
    assert json.loads(row["span_probabilities"]) == scores
    assert float(row["prediction_confidence"]) == whole


def test_unsure_spans_and_words_are_left_out(run, taggers, models):
    text = "Ada King met Zed King ."
    [[sure, unsure]] = load(taggers["doccano"]).predict_spans([text], confidence=True)
    options = "predict", taggers["doccano"], "-", "--min-confidence", (sure[3] + unsure[3]) / 2
    [record] = parsed(run(*options, stdin=jsonl([{"text": text}]).encode()).out)
    assert record["label"] == [[0, 8, "PER"]]
    assert run(*options, stdin=text.encode()).out == "Ada/B-PER King/I-PER met/O Zed/O King/O ./O"

    [P] = load(models["conllu"]).predict_marginals([["the", "cat", "zzz"]])
    options = "predict", models["conllu"], "-", "--min-confidence", P[2].max() + 1e-6
    assert run(*options, stdin=b"the cat zzz").out == "the/DET cat/NOUN zzz/_"


def least_sure(model, n):
    order = (-doubts(load(model).trained_, POOL)).argsort(kind="stable")
    return [POOL[i] for i in order[:n]]


@pytest.mark.parametrize("tool", EXPORTS)
def test_plain_text_becomes_a_queue_for_the_models_tool(run, taggers, tool, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CHARS", 100)
    pool = "\n\n".join(POOL * 2).encode()
    out = run("predict", taggers[tool], "-", "--least-sure", 3, stdin=pool).out
    if tool == "labelstudio":
        texts = [task["data"]["body"] for task in json.loads(out) if task["predictions"]]
    else:
        assert parsed(out)[0].keys() == EXPORTS[tool]("", []).keys()
        texts = [record["text"] for record in parsed(out)]
    assert texts == least_sure(taggers[tool], 3) != POOL[:3]


@pytest.mark.parametrize("n", [1, 99])
def test_a_queue_is_a_sound_file_of_the_same_format(run, taggers, models, tmp_path, n):
    model, expected = taggers["doccano"], least_sure(taggers["doccano"], n)

    def queue(content, name):
        return run("predict", model, save(tmp_path, content, name), "--least-sure", n).out

    records = [{"text": text} for text in POOL]
    assert [
        x["text"] for x in json.loads(queue(json.dumps(records, indent=1), "a.json"))
    ] == expected
    out = queue("\ufeff" + jsonl(records).rstrip(), "a.jsonl")
    assert [x["text"] for x in parsed(out.removeprefix("\ufeff"))] == expected
    out = queue("id,text\r\n" + "\r\n".join(f"7,{text}" for text in POOL), "a.csv")
    assert [row["text"] for row in csv.DictReader(io.StringIO(out, newline=""))] == expected

    path = save(tmp_path, cli_samples.conllu(6, seed=1).rstrip())
    whole, part = (
        run("predict", models["conllu"], path, *x).out for x in ([], ["--least-sure", n])
    )
    assert part.endswith("\n\n") and part.count("sent_id") == min(n, 6)
    assert set(part.strip().split("\n\n")) <= set(whole.split("\n\n"))


def test_a_classifiers_queue_starts_with_its_lowest_confidence(run, models):
    out = run(
        "predict", models["folder"], "-", "--least-sure", 2, stdin="\n".join(TEXTS).encode()
    ).out
    order = load(models["folder"]).predict_confidence(TEXTS).argsort()
    assert [line.split("\t")[0] for line in out.splitlines()] == [TEXTS[i] for i in order[:2]]


def test_what_cannot_be_done_is_refused(run, refused, models, data, tmp_path):
    assert "for classifiers" in refused("predict", models["conllu"], data["conllu"], "--top", 2)
    assert "no text to choose" in refused("predict", models["folder"], "-", "--least-sure", 2)
    for option, value in (("--min-confidence", "80"), ("--min-confidence", "nan"), ("--top", 0)):
        assert "is not a" in refused("predict", models["folder"], "-", option, value)
    run("train", data["svmlight"], "--loss", "hinge", "--no-calibrate", "-o", tmp_path / "m")
    for options in (
        ["--probabilities"],
        ["--top", 1],
        ["--min-confidence", 0],
        ["--least-sure", 1],
    ):
        assert "Refit" in refused("predict", tmp_path / "m", data["svmlight"], *options)
