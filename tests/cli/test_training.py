"""The options of `train` that set the estimator, and what `predict` makes of such models."""

import json

import numpy as np
import pytest

import cli_samples
from format_samples import save
from pystruct_distro import DistroTagger, load
from pystruct_distro.formats.reading import read


@pytest.fixture
def train(run, tmp_path):
    def train(path, *options):
        run("train", path, "-o", tmp_path / "model", *options)
        return tmp_path / "model"

    return train


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (
            "--label-vectors random --rounds 1 --nuclear-penalty 0.1 --sep - --features basic",
            {
                "label_vectors": "random",
                "n_rounds": 1,
                "nuclear_penalty": 0.1,
                "sep": "-",
                "features": "basic",
            },
        ),
        ("--loss log --l1 0.5", {"loss": "log", "l1": 0.5}),
        ("--class-weight O=0.5 --class-weight B-人名=3", {"class_weight": {"O": 0.5, "B-人名": 3}}),
        ("--class-weight balanced --jobs 2", {"class_weight": "balanced", "n_jobs": 2}),
    ],
)
def test_options_reach_the_estimator(train, data, options, settings):
    found = load(train(data["columns"], *options.split())).get_params()
    assert found == DistroTagger(**settings).get_params()


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("columns", "--class-weight PER=2", "no label 'PER'"),
        ("columns", "--class-weight 2", "neither balanced"),
        ("columns", "--class-weight O=2 --class-weight balanced", "not both"),
        ("columns", "--label-vectors attribute", "label_vectors must be 'auto'"),
        ("columns", "--loss squared_hinge", "loss must be"),
        ("columns", "--features absent.txt", "absent.txt"),
        ("columns", "--features basic --extra-columns 2", "read 0 columns beside"),
        ("svmlight", "--compact", "--compact is for taggers"),
        ("svmlight", "--vectors words.txt", "--vectors is for taggers"),
    ],
)
def test_options_that_do_not_suit(refused, data, tmp_path, name, options, cause):
    assert cause in refused("train", data[name], "-o", tmp_path / "m", *options.split())


def test_label_vectors_from_another_model(run, refused, train, models, data, tmp_path):
    path = tmp_path / "vectors"
    run("inspect", models["morph"], "--vectors", path)
    model = train(data["conllu"], "--label", "morph", "--label-vectors", path, "--rounds", 0)
    expected = load(models["morph"]).label_vectors_
    np.testing.assert_allclose(load(model).label_vectors_, expected, atol=1e-6)
    options = ["train", data["columns"], "--label-vectors", path]
    assert "no vector for the label" in refused(*options, "-o", model)
    assert "this is an input" in refused(*options, "-o", path)
    path.unlink()
    np.testing.assert_allclose(load(model).label_vectors_, expected, atol=1e-6)


def test_label_vectors_of_labels_that_are_written_alike(run, train, tmp_path):
    path, vectors = save(tmp_path, "x\ta b\ny\ta_b\nz\tc\n\n" * 4), tmp_path / "vectors"
    model = train(path, "--rank", 2, "--label-vectors", "random")
    expected = load(model).label_vectors_
    run("inspect", model, "--vectors", vectors)
    model = train(path, "--label-vectors", vectors, "--rounds", 0)
    np.testing.assert_allclose(load(model).label_vectors_, expected, atol=1e-6)


def test_probabilities_are_the_estimators(run, train, data):
    model = train(data["columns"], "--loss", "log")
    output = run("predict", model, "-", "--probabilities", stdin=b"Ada met zebras").out
    [marginals] = load(model).predict_marginals([["Ada", "met", "zebras"]])
    written = [float(token.split("/")[2]) for token in output.split()]
    np.testing.assert_allclose(written, marginals.max(axis=1), atol=1e-4)

    model = train(data["svmlight"], "--loss", "log")
    output = run("predict", model, data["svmlight"], "--probabilities").out
    written = [float(line.rpartition("=")[2]) for line in output.splitlines()]
    expected = load(model).predict_proba(read(data["svmlight"])[0]).max(axis=1)
    np.testing.assert_allclose(written, expected, atol=1e-4)


# Only the second column tells the label.
COLUMNS = "".join(f"w {tag} {tag.upper()}\nw {tag} {tag.upper()}\n\n" for tag in ["aa", "bb"] * 8)


@pytest.mark.parametrize("template", [None, "# Unigram\nU00:%x[0,1]\n\nB\n"])
def test_extra_columns_are_inputs(run, refused, train, tmp_path, template):
    options = ["--features", save(tmp_path, template, "t")] if template else ["--extra-columns", 2]
    model = train(save(tmp_path, COLUMNS), "--word-column", 1, "--label-column", 3, *options)
    assert run("predict", model, "-", stdin=b"w bb\nw bb\n\n").out == "w bb BB\nw bb BB\n\n"
    assert json.loads(run("evaluate", model, tmp_path / "data", "--json").out)["accuracy"] == 1
    assert "beside the words" in refused("predict", model, "-", "--format=text", stdin=b"w w")


def test_a_template_cannot_read_the_labels(refused, data, tmp_path):
    template = save(tmp_path, "U00:%x[0,2]\n")
    line = refused("train", data["columns"], "-o", tmp_path / "m", "--features", template)
    assert "read 2 columns beside the words, but there are 1" in line


def test_word_vectors_reach_words_unseen_in_training(run, train, tmp_path):
    vectors = save(tmp_path, "cat 1 0\ndog 1 0\nran 0 1\nsat 0 1\n", "vectors")
    model = train(save(tmp_path, "cat N\n\nran V\ncat N\n\nran V\n\n" * 9), "--vectors", vectors)
    vectors.unlink()
    assert run("predict", model, "-", "--format=text", stdin=b"sat\ndog").out == "sat/V\ndog/N"


def test_a_compact_model_is_smaller_and_as_good_here(run, train, models, data):
    model = train(data["columns"], "--compact")
    assert model.stat().st_size < models["columns"].stat().st_size
    assert json.loads(run("evaluate", model, data["columns"], "--json").out)["accuracy"] == 1


@pytest.mark.parametrize(
    ("content", "given", "expected"),
    [
        ("1,2 1:1 2:1\n1 1:1\n2 2:1\n3 3:1\n", "1:1 2:1\n3:1\n", "1,2 1:1 2:1\n3 3:1\n"),
        (
            "__label__a __label__b cat moon\n__label__a cat\n__label__b moon\n__label__c soup\n",
            "moon cat\nsoup\n",
            "moon cat\ta,b\nsoup\tc\n",
        ),
    ],
)
def test_several_labels_a_row(run, train, tmp_path, content, given, expected):
    path = save(tmp_path, content * 8)
    model = train(path, "--dev", path)
    format = "svmlight" if ":" in given else "text"
    assert run("predict", model, "-", "--format", format, stdin=given.encode()).out == expected
    assert json.loads(run("evaluate", model, path, "--json").out)["accuracy"] == 1


def test_training_off_a_terminal_writes_a_few_plain_lines(run, tmp_path):
    path = save(tmp_path, cli_samples.conllu(20))
    said = run("train", path, "--label", "morph", "-o", tmp_path / "m").err
    assert "\r" not in said
    assert 3 <= len(said.splitlines()) < 16
