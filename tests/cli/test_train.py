import errno
import gzip
import json
import os
import signal

import numpy as np
import pytest

import cli_samples
from format_samples import LAYOUTS, OPTIONS, read_labelled, save
from pystruct_distro import DistroClassifier, DistroTagger, load, read
from pystruct_distro.training.solvers.dual.solver import DualSolver


@pytest.mark.parametrize("format", ["conllu", "columns", "svmlight", "folder"])
def test_every_format_trains_with_a_dev_set_and_generalises(run, data, tmp_path, format):
    if format == "folder":
        held_out = cli_samples.folder(tmp_path / "dev", 3, seed=1)
    else:
        held_out = save(tmp_path, getattr(cli_samples, format)(12, seed=1))
    result = run("train", data[format], "--dev", held_out, "-o", tmp_path / "m")
    assert result.data == b""
    assert f"dev {'span F1' if format == 'columns' else 'accuracy'} 100.00%" in result.err
    assert json.loads(run("evaluate", tmp_path / "m", held_out, "--json").out)["accuracy"] == 1


def test_the_options_give_the_model_that_python_gives(run, data, tmp_path):
    options = ["--rank", 3, "--C", 0.5, "--seed", 7, "--order", 2, "--label", "xpos"]
    piped = gzip.compress(data["conllu"].read_bytes())
    run("train", "-", "-o", tmp_path / "m", *options, stdin=piped)
    corpus = read_labelled(data["conllu"], label="xpos")
    expected = DistroTagger(3, 0.5, order=2, random_state=7).fit(corpus.X, corpus.y)
    np.testing.assert_array_equal(load(tmp_path / "m").label_vectors_, expected.label_vectors_)
    assert load(tmp_path / "m").n_weights_ == expected.n_weights_


def test_a_model_of_documents_is_the_one_that_python_gives(data, models):
    expected = DistroClassifier().fit(*read(data["folder"]))
    loaded, texts = load(models["folder"]), ["Cat cat CAT moon", "crème of the unseen", ""]
    np.testing.assert_array_equal(
        loaded.decision_function(texts), expected.decision_function(texts)
    )
    assert loaded.get_params() == expected.get_params()


def test_the_dev_score_at_the_end_is_the_saved_models(run, tmp_path):
    random = np.random.default_rng(0)
    for name in ("train", "dev"):
        pairs = [np.sort(random.choice(20, 2, replace=False)) for _ in range(60)]
        words = [np.unique(12 * own.repeat(3) + random.integers(12, size=6)) for own in pairs]
        rows = (" ".join(f"{word}:1" for word in own) for own in words)
        lines = (f"{a},{b} {row}\n" for (a, b), row in zip(pairs, rows, strict=True))
        (tmp_path / name).write_text("".join(lines))
    log = run("train", tmp_path / "train", "--dev", tmp_path / "dev", "-o", tmp_path / "m").err
    scores = json.loads(run("evaluate", tmp_path / "m", tmp_path / "dev", "--json").out)
    found = scores["label_averages"]["micro"]["f1"]
    assert f"dev micro F1 {found:.2%}" in log and found == max(load(tmp_path / "m").dev_scores_)


def test_a_dev_set_may_be_wider_or_in_another_format(run, data, tmp_path):
    run("train", data["svmlight"], "--dev", save(tmp_path, "0 2:1 99:5\n"), "-o", tmp_path / "m")
    tags = "\n".join("".join(f"{r[0]} {r[2]}\n" for r in s) for s in cli_samples.sentences(30))
    arguments = ["train", save(tmp_path, tags), "--dev", data["conllu"], "-o", tmp_path / "m"]
    assert "--label" in run(*arguments, status=2).err
    assert "dev accuracy 100.00%" in run(*arguments, "--label", "xpos").err


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "empty"),
        ("a X\nb X\n", [], "every label is 'X'"),
        ("a X\nb\nc Y\n", [], "line 2"),
        ("1 1:1\n2 2:nan\n", [], "line 2: the value of '2:nan'"),
        ("1 1:1\n2 2:1\n", ["--order", "2"], "--order is for taggers"),
        ("1 1:1\n2 2:1\n", ["--rank", "3"], "rank"),
        ("a X\nb Y\n", ["--label", "upos"], "--label chooses a CoNLL-U column"),
        ("a X\nb Y\n", ["--format", "text"], "no labels"),
        ("a X\nb Y\n", ["--encoding", "klingon"], "unknown --encoding"),
        ("a X\né Y\n".encode("cp1252"), [], "line 2: this is not UTF-8"),
        (cli_samples.conllu(2, blank=[5]), ["--label", "xpos"], "'_' throughout"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_data_gets_one_line_and_no_model(refused, tmp_path, content, options, cause):
    path = save(tmp_path, content)
    line = refused("train", path, "-o", tmp_path / "m", *options)
    assert cause in line
    assert str(path) in line
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "option", ["--rank=0", "--rank=1.5", "--C=0", "--C=nan", "--C=0,5", "--seed=-1", "--order=3"]
)
def test_bad_values_name_the_option(refused, data, tmp_path, option):
    assert option.partition("=")[0] in refused(
        "train", data["conllu"], "-o", tmp_path / "m", option
    )


def test_bad_dev_sets(refused, data, tmp_path):
    model = ["-o", tmp_path / "m"]
    assert "takes sentences" in refused("train", data["conllu"], "--dev", data["svmlight"], *model)
    assert "none of the" in refused("train", data["conllu"], "--dev", data["columns"], *model)
    assert "only one of" in refused("train", "-", "--dev", "-", *model)


def test_a_bad_output_is_found_before_the_data_is_read(refused, tmp_path):
    path, dev = save(tmp_path, b"\0"), save(tmp_path, b"\0", "dev")
    os.link(path, tmp_path / "link")
    assert "No such file" in refused("train", path, "-o", tmp_path / "no" / "m")
    assert "Is a directory" in refused("train", path, "-o", tmp_path)
    assert "name of a file" in refused("train", path, "-o", "-")
    for output in (path, dev, tmp_path / "link"):
        assert "this is an input" in refused("train", path, "--dev", dev, "-o", output)
    assert path.read_bytes() == dev.read_bytes() == b"\0"


def test_a_model_may_lie_beside_the_classes_but_not_in_one(run, refused, tmp_path):
    folder = cli_samples.folder(tmp_path, 2)
    assert "must be outside" in refused("train", folder, "-o", folder / "pets" / "0.txt")
    run("train", folder, "-o", folder / "m")
    assert "pystruct-distro: warning: " in run("train", folder, "-o", folder / "m").err


def test_a_job_too_large_for_memory_is_refused_with_the_estimate(run, tmp_path):
    rows = "".join(f"c{i % 2000} {i}:1 67000000:1\n" for i in range(2000))
    result = run("train", save(tmp_path, rows), "--rank", 2000, "-o", tmp_path / "m", status=2)
    assert " GB" in result.err.splitlines()[-1]
    assert not (tmp_path / "m").exists()


def _interrupt(*arguments, **options):
    signal.raise_signal(signal.SIGINT)


def _fill_disk(*arguments):
    raise OSError(errno.ENOSPC, "No space left on device")


def _exhaust_memory(*arguments, **options):
    raise MemoryError


@pytest.mark.parametrize(
    ("owner", "name", "fault", "status", "ending"),
    [
        (DualSolver, "solve", _interrupt, 130, "\n"),
        (DualSolver, "solve", _exhaust_memory, 1, "pystruct-distro: out of memory\n"),
        (os, "fsync", _interrupt, 130, "\n"),
        (os, "fsync", _fill_disk, 1, "model: No space left on device\n"),
    ],
)
def test_the_previous_model_survives(
    run, data, tmp_path, monkeypatch, owner, name, fault, status, ending
):
    model = save(tmp_path, b"previous", "model")
    monkeypatch.setattr(owner, name, fault)
    result = run("train", data["columns"], "-o", model, status=status)
    assert result.err.endswith(ending)
    assert "warning" not in result.err
    assert list(tmp_path.iterdir()) == [model]
    assert model.read_bytes() == b"previous"


@pytest.mark.parametrize("name", sorted(path.name for path in LAYOUTS.iterdir()))
def test_each_layout_is_learned_and_then_read_without_options(run, tmp_path, name):
    path, model = save(tmp_path, (LAYOUTS / name).read_bytes() * 5), tmp_path / "m"
    options = [f"--{key.replace('_', '-')}={n}" for key, n in OPTIONS.get(name, {}).items()]
    said = run("train", path, "-o", model, *options).err
    if name.startswith("documents"):
        assert "20 documents, 2 labels.\nIt begins: 'a good film, well made' -> pos;" in said
    else:
        assert "20 sentences, 120 words, 5 labels.\nIt begins: " in said
        assert "Mia/B-PER" in said
    assert json.loads(run("evaluate", model, path, "--json").out)["accuracy"] == 1
    label = "neg" if name.startswith("documents") else "B-ORG"
    assert run("predict", model, path).out.count(label) == 2 * path.read_text("utf-8").count(label)


def test_the_model_refuses_a_file_of_another_layout(run, refused, tmp_path):
    options = ["--word-column", 2, "--label-column", 3, "-o", tmp_path / "m"]
    said = run("train", LAYOUTS / "id-first.tsv", *options).err
    assert "(columns, words: column 2, labels: column 3, left out: column 1)" in said
    other = LAYOUTS / "space-after.txt"
    assert "--word-column 1" in refused("predict", tmp_path / "m", other)
    assert "Mia B-PER + B-PER" in run("predict", tmp_path / "m", other, "--word-column", 1).out
