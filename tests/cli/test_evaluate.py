import json
import unicodedata

import pytest

from format_samples import save
from pystruct_distro.cli.scores import score_labels

# The model says B I O, O O O. One gold label is new to it, and so is one word.
GOLD = "Ada B-人名\nKing O\nmet O\n\nthe B-\x1b[2J\nzebra O\n. O\n\nAda B-人名\nKing I-人名\n\n"


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_scores_of_a_tagger(run, models, tmp_path):
    scores = strict(run("evaluate", models["columns"], save(tmp_path, GOLD), "--json").out)
    bands = scores.pop("by_label_frequency")
    assert scores == {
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
    assert [(band["count"], band["accuracy"]) for band in bands] == [
        (1, 0), (0, None), (3, 1), (4, 3 / 4), (0, None)
    ]  # fmt: skip


def test_the_report_has_the_same_figures_and_no_control_characters(run, models, tmp_path):
    out = run("evaluate", models["columns"], save(tmp_path, GOLD)).out
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert lines[:4] == [
        "Accuracy 75.00% of 8 words",
        "Unknown words 100.00% of 1 word",
        "Whole sentences 33.33% of 3 sentences",
        "Span F1 40.00%",
    ]
    assert {"never 1 1 0.00%", "100 to 999 times 1 4 75.00%", r"1 B-\x1b[2J O"} <= set(lines)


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


def test_the_bands_meet():
    counts = {str(n): n for n in (1, 9, 10, 99, 100, 999, 1000, 10**9)}
    labels = ["new", *counts]
    bands = score_labels(labels, labels, counts)["by_label_frequency"]
    assert [band["labels"] for band in bands] == [1, 2, 2, 2, 2]


def test_confusions_are_the_ten_commonest():
    gold = [str(n) for n in range(1, 13) for _ in range(n)]
    confusions = score_labels(gold, ["x"] * len(gold), {})["confusions"]
    assert [entry["count"] for entry in confusions] == list(range(12, 2, -1))
