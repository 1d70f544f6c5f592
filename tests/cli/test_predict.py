import gzip
import sys
import tracemalloc

import pytest

import cli_samples
from format_samples import CONLLU, SAVED, save
from pystruct_distro.cli import predict
from pystruct_distro.cli.main import main
from pystruct_distro.formats import batches, source


def without(data, *columns):
    rows = (line.split(b"\t") for line in data.split(b"\n"))
    return [[field for k, field in enumerate(row, 1) if k not in columns] for row in rows]


@pytest.mark.parametrize(("model", "blank"), [("conllu", [4]), ("xpos", [5]), ("morph", [4, 6])])
def test_conllu_gets_its_missing_columns_back(run, models, tmp_path, model, blank):
    path = save(tmp_path, cli_samples.conllu(9, seed=1, blank=blank))
    assert run("predict", models[model], path)[1:] == (cli_samples.conllu(9, seed=1).encode(), "")


@pytest.mark.parametrize("way", ["crlf", "utf-16", "cp1252", "gzip"])
def test_conllu_however_it_was_saved(run, models, tmp_path, way):
    content, encoding = SAVED[way](cli_samples.conllu(5, seed=1, blank=[4]))
    options = ["--encoding", encoding] if encoding else []
    expected = SAVED[way](cli_samples.conllu(5, seed=1))[0]
    output = run("predict", models["conllu"], save(tmp_path, content), *options).data
    assert output == (gzip.decompress(expected) if way == "gzip" else expected)


def test_only_words_are_tagged(run, models):
    output = run("predict", models["xpos"], "-", stdin=CONLLU.encode()).data
    assert without(output, 5) == without(CONLLU.encode(), 5)
    changed = set(output.splitlines()) - set(CONLLU.encode().splitlines())
    assert changed
    assert all(line.split(b"\t")[0].isdigit() for line in changed)


def test_the_validators_edge_cases_round_trip(run, models, data_dir):
    paths = sorted((data_dir / "conllu-valid").glob("*.conllu"))
    assert paths
    for path in paths:
        output = run("predict", models["morph"], path).data
        assert without(output, 4, 6) == without(path.read_bytes(), 4, 6), path.name


def test_udeval_accepts_the_output(run, models, tmp_path):
    udeval = pytest.importorskip("udtools.udeval")
    gold = save(tmp_path, cli_samples.conllu(9, seed=1), "gold")
    blank = save(tmp_path, cli_samples.conllu(9, seed=1, blank=[4, 5, 6]))
    run("predict", models["morph"], blank, "-o", tmp_path / "out")
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(p)) for p in (gold, tmp_path / "out")))
    assert [scores[name].f1 for name in ("UPOS", "UFeats", "XPOS")] == [1, 1, 0]


@pytest.mark.parametrize(
    ("model", "options", "given", "expected"),
    [
        ("columns", [], "Ada NNP O\nKing NNP O\n\n", "Ada NNP O B-人名\nKing NNP O I-人名\n\n"),
        ("conllu", [], "the cat met\n\n.\n", "the/DET cat/NOUN met/VERB\n\n./PUNCT\n"),
        ("conllu", ["--label", "upos"], "", ""),
        ("svmlight", [], "7 1:1 900:3 # a\r\n3:1\r\n", "-1 1:1 900:3 # a\r\n1 3:1\r\n"),
        ("folder", ["--format", "text"], "a moon\nSoup!\n", "a moon\tspace\nSoup!\t料理\n"),
    ],
)
def test_the_other_formats(run, models, model, options, given, expected):
    assert run("predict", models[model], "-", *options, stdin=given.encode()).out == expected


def test_a_folder_gets_a_line_for_each_document(run, models, tmp_path):
    first, second = save(tmp_path, "dog fur", "a"), save(tmp_path, "the rocket", "b/c")
    assert run("predict", models["folder"], tmp_path).out == f"{first}\tpets\n{second}\tspace\n"


def test_a_late_fault_leaves_no_output(refused, models, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CHARS", 5000)
    good = cli_samples.conllu(300)
    path, output = save(tmp_path, good + "1\tbroken\n"), save(tmp_path, "previous", "out")
    for options in ([], ["-o", output]):
        line = refused("predict", models["conllu"], path, *options)
        assert f"{path}, line {len(good.splitlines()) + 1}: " in line
    assert output.read_text() == "previous"
    assert set(tmp_path.iterdir()) == {path, output}


def test_what_does_not_fit_the_model_is_refused(refused, models, data, tmp_path):
    tagger, path = models["conllu"], data["conllu"]
    assert "trained with --label upos" in refused("predict", tagger, path, "--label", "xpos")
    assert "format is columns" in refused("predict", tagger, data["columns"], "--label", "upos")
    assert "--label upos|xpos|morph" in refused("predict", models["columns"], path)
    assert "takes sentences" in refused("predict", tagger, data["svmlight"])
    assert "takes a folder" in refused("predict", models["folder"], path)
    assert "No such file" in refused("predict", tagger, tmp_path / "absent")
    for output in (tagger, path):
        assert "this is an input" in refused("predict", tagger, path, "-o", output)


def test_memory_does_not_grow_with_the_input(models, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CHARS", 20_000)
    monkeypatch.setattr(source, "_BLOCK", 1 << 13)
    monkeypatch.setattr(predict, "_SPOOL_BYTES", 1000)

    def peak(n):
        # Every word is new, so a cache of words would show.
        lines = (f"w{i}a w{i}b {'long' * 50}{i}\n" for i in range(n))
        arguments = ["predict", str(models["conllu"]), str(save(tmp_path, "".join(lines)))]
        arguments += ["--format", "text"]
        with open(tmp_path / "out", "w") as stream:
            monkeypatch.setattr(sys, "stdout", stream)
            tracemalloc.start()
            try:
                assert main(arguments) == 0
                used = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()
        assert (tmp_path / "out").read_bytes().count(b"/") == 3 * n
        return used

    peak(10)
    assert peak(6000) < 1.25 * peak(2200)
