"""Model files that `train` did not write."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import cli_samples
from format_samples import read_labelled, save
from pystruct_distro import DistroClassifier, DistroTagger, load
from pystruct_distro.formats.base import ColumnRoles


@pytest.mark.parametrize("label", ["upos", "morph", "xpos"])
def test_a_tagger_from_python_is_given_its_column_or_asks(run, refused, data, tmp_path, label):
    corpus, model = read_labelled(data["conllu"], label=label), tmp_path / "m"
    DistroTagger().fit(corpus.X, corpus.y).save(model)
    options = ["--label", "xpos"] if label == "xpos" else []
    if options:
        assert "--label upos|xpos|morph" in refused("evaluate", model, data["conllu"])
    assert run("evaluate", model, data["conllu"], *options).out.split()[1] == "100.00%"
    assert run("predict", model, data["conllu"], *options).data == data["conllu"].read_bytes()


def test_labels_that_are_numbers(run, tmp_path):
    DistroTagger().fit([["a", "b"]] * 9, [[1001, 1002]] * 9).save(tmp_path / "m")
    assert run("predict", tmp_path / "m", "-", "--format=text", stdin=b"a b").out == "a/1001 b/1002"
    assert "1002" in run("inspect", tmp_path / "m", "--about", "1001").out


def test_a_classifier_from_python_reads_svmlight(run, data, tmp_path):
    path, model = data["svmlight"], tmp_path / "m"
    DistroClassifier().fit(*load_svmlight_file(str(path), zero_based=True)).save(model)
    result = run("predict", model, path)
    assert result.data == path.read_bytes()
    assert "zero_based=True" in result.err
    assert run("predict", model, "-", stdin=b"0:1 3:1\n")[1:] == (b"1 0:1 3:1\n", "")
    assert run("evaluate", model, path).out.split()[1] == "100.00%"


@pytest.mark.parametrize("sentence", [[{"w": "a"}, {"w": "b"}], np.eye(2)])
def test_a_tagger_with_its_own_features_can_only_be_inspected(
    run, refused, data, tmp_path, sentence
):
    DistroTagger().fit([sentence] * 3, [["X", "Y"]] * 3).save(tmp_path / "m")
    for command in ("predict", "evaluate"):
        assert "not on words" in refused(command, tmp_path / "m", data["columns"])
    assert "in Python" in run("inspect", tmp_path / "m").out
    assert "Strongest" in run("inspect", tmp_path / "m", "--about", "X", "--transitions").out


@pytest.mark.parametrize(
    "change",
    [
        lambda info: [],
        lambda info: {**info, "kind": "sentences"},
        lambda info: {**info, "label": "upos"},
        lambda info: {**info, "label": {}},
        lambda info: {**info, "multi_hot": 10**9},
        lambda info: {**info, "layout": {"word": 0}},
        lambda info: {**info, "layout": {**ColumnRoles([""], [1], [])._asdict()}},
    ],
)
def test_damaged_information_is_refused(refused, models, tmp_path, change):
    estimator = load(models["folder"])
    estimator.info_["command_line"] = change(estimator.info_["command_line"])
    estimator.save(tmp_path / "m")
    assert f"{tmp_path / 'm'}: the model file is damaged" in refused("inspect", tmp_path / "m")


def test_files_that_are_not_models(refused, models, data, tmp_path):
    np.savez(tmp_path / "other.npz", x=np.arange(3))
    truncated = save(tmp_path, models["conllu"].read_bytes()[:-200])
    swapped = save(tmp_path, cli_samples.conllu(1), "swapped")
    for path in (tmp_path / "other.npz", truncated, swapped, tmp_path / "absent", tmp_path):
        assert str(path) in refused("predict", path, data["conllu"])


def test_models_that_the_first_release_trained(run, refused, tmp_path):
    tagger, classifier = (Path(__file__).parent / f"data/{n}-v1.npz" for n in ("xpos", "folder"))
    blank = save(tmp_path, cli_samples.conllu(3, blank=[5]))
    rows = [line.split("\t") for line in run("predict", tagger, blank).out.splitlines()]
    # As the release itself tagged them, mistakes included.
    expected = "DT NN VBD DT NN . DT NN VBD DT NNS . NNP NNP . DT NNS ."
    assert " ".join(row[4] for row in rows if row[1:]) == expected
    assert "--label xpos" in refused("predict", tagger, blank, "--label", "upos")
    given = "".join(f"{row[1]}\tx\n" for row in rows[:8] if row[1:])
    assert (
        run("predict", tagger, "-", stdin=given.encode()).out.split()[2::3] == expected.split()[:6]
    )
    folder = cli_samples.folder(tmp_path / "documents", 2)
    assert run("evaluate", classifier, folder).out.split()[1] == "100.00%"
