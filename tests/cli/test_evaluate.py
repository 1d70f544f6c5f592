import csv
import json
import unicodedata
from pathlib import Path

import pytest

from format_samples import save

# The model says B I O, O O O. One gold label is new to it, and so is one word.
GOLD = "Ada B-人名\nKing O\nmet O\n\nthe B-\x1b[2J\nzebra O\n. O\n\nAda B-人名\nKing I-人名\n\n"


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_scores_of_a_tagger(run, models, tmp_path):
    scores = strict(run("evaluate", models["columns"], save(tmp_path, GOLD), "--json").out)
    bands = scores["by_label_frequency"]
    released = {
        "unit": "word",
        "count": 8,
        "accuracy": 6 / 8,
        "confusions": [
            {"gold": "B-\x1b[2J", "predicted": "O", "count": 1},
            {"gold": "O", "predicted": "I-人名", "count": 1},
        ],
        "unknown_words": {"count": 1, "accuracy": 1},
        "sentences": {"count": 3, "accuracy": 1 / 3},
        "span_f1": 2 * 1 / (3 + 2),
    }
    assert {key: scores[key] for key in released} == released
    assert [(row["type"], row["f1"]) for row in scores["by_type"]] == [
        ("人名", 1 / 2),
        ("\x1b[2J", 0),
    ]
    assert [(band["count"], band["accuracy"]) for band in bands] == [
        (1, 0), (0, None), (3, 1), (4, 3 / 4), (0, None)
    ]  # fmt: skip


def test_the_report_has_the_same_figures_and_no_control_characters(run, models, tmp_path):
    out = run("evaluate", models["columns"], save(tmp_path, GOLD)).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[:4] == [
        "Span F1 40.00% of 3 spans: precision 50.00%, recall 33.33%",
        "Accuracy 75.00% of 8 words",
        "Unknown words 100.00% of 1 word",
        "Whole sentences 33.33% of 3 sentences",
    ]
    assert {"never 1 1 0.00%", "100 to 999 times 1 4 75.00%", r"1 B-\x1b[2J O"} <= set(lines)
    assert {"50.00% 50.00% 50.00% 2 人名", "50.00% 33.33% 40.00% 3 (micro average)"} <= set(lines)


def test_what_cannot_be_scored_is_null(run, models, data):
    scores = strict(run("evaluate", models["xpos"], data["conllu"], "--json").out)
    assert scores["accuracy"] == 1
    assert scores["unknown_words"] == {"count": 0, "accuracy": None}
    assert scores["span_f1"] is None
    assert "Span" not in run("evaluate", models["xpos"], data["conllu"]).out


def test_a_classifier_takes_any_spelling_of_a_number(run, models):
    out = run("evaluate", models["svmlight"], "-", stdin=b"+1 3:1\n-1.0 1:1 77:1\n0 1:1\n5 2:1").out
    assert out.split()[:5] == ["Accuracy", "50.00%", "of", "4", "rows"]


def test_labels_of_another_kind_get_a_warning(run, models, data):
    result = run("evaluate", models["conllu"], data["columns"])
    assert result.out.split()[1] == "0.00%"
    [line] = result.err.splitlines()
    assert line.startswith(f"pystruct-distro: warning: {data['columns']}: 360 of 360 words")


@pytest.mark.parametrize(("trained", "given"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_either_spelling_of_an_accent_is_the_same_word(run, tmp_path, trained, given):
    text = "x O\ny O\né E\n\nx O\ny O\nà A\n\n" * 9
    run("train", save(tmp_path, unicodedata.normalize(trained, text)), "-o", tmp_path / "m")
    path = save(tmp_path, unicodedata.normalize(given, text))
    scores = strict(run("evaluate", tmp_path / "m", path, "--json").out)
    assert (scores["accuracy"], scores["unknown_words"]["count"]) == (1, 0)
    assert unicodedata.normalize(given, "é E E\n") in run("predict", tmp_path / "m", path).out


def test_compositional_tags_are_scored_by_attribute(run, models, data):
    out = run("evaluate", models["morph"], data["conllu"], "--top", 2).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert {"Part of speech 360 100.00% 100.00%", "Tense 60 100.00% 100.00%"} <= set(lines)
    assert lines[-7] == "By label (the 2 commonest of 8)"


@pytest.mark.parametrize(("name", "delimiter"), [("errors.tsv", "\t"), ("errors.CSV", ",")])
def test_mistakes_are_written_in_their_context(run, models, tmp_path, name, delimiter):
    run("evaluate", models["columns"], save(tmp_path, GOLD), "--errors", tmp_path / name)
    with open(tmp_path / name, encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header[:6] == ["line", "sample", "error", "gold", "gold_start", "gold_end"]
    assert list(map("|".join, rows)) == [
        "1|1|wrong boundary|人名|0|1|Ada|人名|0|2|Ada King||met",
        r"5|2|missed|\x1b[2J|0|1|the||||||zebra .",
    ]


def test_a_wrong_word_is_written_with_its_line(run, models, tmp_path):
    gold = save(tmp_path, "the DET\ncat NOUN\n\nthe DET\ncat VERB\nmet VERB\n")
    run("evaluate", models["conllu"], gold, "--errors", tmp_path / "e.csv")
    assert (tmp_path / "e.csv").read_text().splitlines() == [
        "line,sentence,gold,predicted,before,word,after",
        "5,2,VERB,NOUN,the,cat,met",
    ]


def test_a_documents_mistake_names_its_file_and_cannot_become_a_formula(run, models, tmp_path):
    for name, text in (("pets", "=moon()\n\tstar"), ("space", "orbit")):
        (tmp_path / "d" / name).mkdir(parents=True)
        (tmp_path / "d" / name / "1.txt").write_text(text)
    run("evaluate", models["folder"], tmp_path / "d", "--errors", tmp_path / "e.tsv")
    header, [file, *rest] = (r.split("\t") for r in (tmp_path / "e.tsv").read_text().splitlines())
    assert header == ["file", "gold", "predicted", "text"]
    assert Path(file).parts[-2:] == ("pets", "1.txt")
    assert rest == ["pets", "space", "'=moon() star"]


def test_rows_with_several_labels(run, tmp_path):
    model, errors = tmp_path / "m", tmp_path / "e.tsv"
    run("train", save(tmp_path, "1 1:1\n2 2:1\n1,2 1:1 2:1\n" * 9, "a.svm"), "-o", model)
    test = save(tmp_path, "2,1 1:1 2:1\n1,7 1:1\n", "b.svm")
    scores = strict(run("evaluate", model, test, "--json", "--errors", errors).out)
    assert (scores["accuracy"], scores["hamming_loss"]) == (1 / 2, 1 / 6)
    assert {row["label"]: row["recall"] for row in scores["by_label"]} == {"1": 1, "2": 1, "7": 0}
    assert errors.read_text() == "line\tgold\tpredicted\n2\t1,7\t1\n"


def test_the_mistakes_cannot_overwrite_the_data(refused, models, data):
    path = data["columns"]
    assert "this is an input" in refused("evaluate", models["columns"], path, "--errors", path)
