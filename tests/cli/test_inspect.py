import sys

import numpy as np
import pytest

from format_samples import save
from pystruct_distro import DistroClassifier, load
from pystruct_distro.core.display import table


def section(out, title):
    [found] = [block for block in out.split("\n\n") if block.startswith(title)]
    return [line.split() for line in found.splitlines()[1:]]


def test_the_summary(run, models):
    out = run("inspect", models["morph"], "--top", 3).out
    assert f"{load(models['morph']).n_weights_:,}\n" in out
    assert "--label morph" in out
    assert f"C={load(models['morph']).C_:g}," in out
    assert "the 3 commonest of 8" in out
    counts = [int(row[0]) for row in section(out, "Labels")[1:]]
    assert counts == sorted(load(models["morph"]).label_counts_, reverse=True)[:3]


def test_a_labels_neighbours_features_and_transitions(run, models):
    out = run("inspect", models["morph"], "--about", "DET|Definite=Def", "--top", 2).out
    assert section(out, "Nearest")[0][1] == "DET|Definite=Ind"
    assert len(section(out, "Strongest")) == 2
    assert section(out, "Best labels after")[0][1].startswith("NOUN")


def test_an_attributes_labels_features_and_transitions(run, models):
    out = run("inspect", models["morph"], "--about", "Tense=Past", "--top", 99).out
    assert section(out, "Commonest") == [[out.split(")")[0].split()[-1], "VERB|Tense=Past"]]
    assert section(out, "Nearest attributes")[0][1] == "VERB"
    weights = {
        row[-1]: float(row[0]) for row in section(out, "Strongest features, against Tense=Pres")
    }
    assert weights["w=met"] > 0 >= weights.get("w=sees", 0)
    out = run("inspect", models["morph"], "--about", "DET", "--top", 1).out
    assert section(out, "Best attributes after")[0][1] == "NOUN"


def test_what_moved_is_listed_from_the_start_to_now(run, tmp_path):
    X, y = np.eye(4), ["a|x", "a|y", "b|x", "b"]
    model = DistroClassifier(label_vectors="attributes").fit(X, y)
    model.save(tmp_path / "m")
    out = run("inspect", tmp_path / "m", "--about", "a|x").out
    shown = {row[3]: (float(row[0]), float(row[2])) for row in section(out, "Cosines")}
    now = dict(model.nearest_labels("a|x", 3))
    for label, start in {"a|y": 0.5, "b|x": 0.5, "b": 0}.items():
        assert shown[label] == pytest.approx((start, now[label]), abs=0.0051)
    both = run("inspect", tmp_path / "m", "--about", "b").out
    assert "Nearest labels" in both and "b (in 2 labels; count in training: 2)" in both


def test_a_key_alone_gets_its_values_as_a_hint(refused, models):
    assert "Tense=Past" in refused("inspect", models["morph"], "--about", "tense")


def test_features_are_named_as_in_the_data(run, models):
    out = run("inspect", models["folder"], "--about", "space", "--top", 4).out
    words = {"orbit", "moon", "rocket", "star", "space"}  # The label's name is one more example.
    assert {row[1] for row in section(out, "Strongest")} < words
    out = run("inspect", models["svmlight"], "--about=-1", "--top", 99).out
    assert section(out, "Strongest")[0][1] == "x1"


def test_the_transition_table_is_the_models(run, models):
    tagger = load(models["conllu"])
    rows = section(run("inspect", models["conllu"], "--transitions").out, "Scores")[1:]
    labels, scores = [row[-1] for row in rows], tagger.transition_scores()
    assert sorted(labels) == list(tagger.classes_)
    shown = np.array([row[1:-1] for row in rows], dtype=float)
    np.testing.assert_allclose(shown, [[scores[a, b] for b in labels] for a in labels], atol=0.0051)


def test_vectors_and_plot(run, models, tmp_path):
    pytest.importorskip("matplotlib")
    run("inspect", models["columns"], "--vectors", tmp_path / "v", "--plot", tmp_path / "p.PNG")
    tagger = load(models["columns"])
    rows = [line.split() for line in (tmp_path / "v").read_text("utf-8").splitlines()[1:]]
    assert [row[0] for row in rows] == ["B-人名", "I-人名", "O"]
    vectors = np.array([row[1:] for row in rows], dtype=float)
    np.testing.assert_allclose(vectors.T, tagger.label_vectors_, atol=1e-5)
    assert (tmp_path / "p.PNG").read_bytes().startswith(b"\x89PNG")


def test_refusals_write_nothing(refused, models, tmp_path, monkeypatch):
    start = ["inspect", models["folder"], "--vectors", tmp_path / "v.svg"]
    assert "no label 'SPACE'; try space" in refused(*start, "--about", "SPACE")
    assert "for taggers" in refused(*start, "--transitions")
    assert ".png, .pdf or .svg" in refused(*start, "--plot", tmp_path / "p.doc")
    assert "a file each" in refused(*start, "--plot", tmp_path / "v.svg")
    assert "this is an input" in refused(*start, "--vectors", models["folder"])
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "extra 'plot'" in refused(*start, "--plot", tmp_path / "p.png")
    assert not list(tmp_path.iterdir())


def test_control_characters_are_escaped(run, tmp_path):
    label = "\x1b]0;x\x07\x9b\u202e"
    run("train", save(tmp_path, f"a\x1b {label}\nb O\n"), "-o", tmp_path / "m")
    for options in ([], ["--transitions"], ["--about", label, "--top", 99]):
        out = run("inspect", tmp_path / "m", *options).out
        assert r"\x1b]0;x\x07\x9b\u202e" in out
        assert out.replace("\n", "").isprintable()


def test_wide_and_combining_characters_keep_columns_aligned():
    rows = [["人名", "1"], ["e\u0301", "22"]]
    assert table(rows, "<>") == ["人名   1", "e\u0301     22"]
