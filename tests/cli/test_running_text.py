"""From plain text to CoNLL-U."""

import re

import pytest

from format_samples import save
from pystruct_distro import read
from pystruct_distro.cli.main import main
from pystruct_distro.formats import running
from raw_samples import treebank


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("running")
    data = save(folder, treebank(60)[0], "train.conllu")
    for label in ("upos", "lemma"):
        arguments = ["train", data, "--label", label, "--loss", "log", "-o", folder / label]
        assert main(list(map(str, arguments))) == 0
    return folder


def rebuilt(conllu):
    def unescaped(spaces):
        return spaces.replace(r"\s", " ").encode().decode("unicode_escape")

    text, inside = "", 0
    for row in (line.split("\t") for line in conllu.split("\n") if line[:1].isdigit()):
        if inside:
            inside -= 1
            continue
        first, _, last = row[0].partition("-")
        inside = int(last) - int(first) + 1 if last else 0
        misc = dict(item.split("=") for item in row[9].split("|") if item != "_")
        after = "" if "SpaceAfter" in misc else unescaped(misc.get("SpacesAfter", " "))
        text += unescaped(misc.get("SpacesBefore", "")) + row[1] + after
    return text


def test_one_predict_piped_into_another_gives_the_treebank(run, trained):
    gold, texts = treebank(12, seed=1)
    text = (" ".join(texts) + " ").encode()
    tags = run("predict", trained / "upos", "-", "--format", "raw", "--to", "conllu", stdin=text)
    both = run("predict", trained / "lemma", "-", stdin=tags.data).out
    assert re.findall(r"# sent_id = (\d+)", both) == [str(i + 1) for i in range(12)]
    assert re.sub(r"# (sent_id|newpar).*\n", "", both) == gold


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_text_can_be_rebuilt(run, trained, tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(running, "_PASSAGE_CHARS", 10)
    text = "\n  Bo didn't\r\nwalk\xa0im  towns.\tZoe\u0308 #1 _ a|b\n\n\n"
    text += " \u200eP.\u200e \x97 東京\u2028!"
    path, output = save(tmp_path, text.encode(encoding), "a.txt"), tmp_path / "a.conllu"
    run("predict", trained / "upos", path, "--format", "raw", "-o", output)
    written = output.read_bytes().decode()
    assert rebuilt(written) == text
    assert "# text = Bo didn't walk im towns.\n" in written and written.count("# newpar") == 2
    forms = re.findall(r"^\d+\t(.*?)\t", written, re.M)
    assert {"\u200eP.\u200e", "\x97"} < set(forms)  # as UD's tools expect


def test_the_output_name_implies_conllu_and_tokenised_lines_stay(run, trained, tmp_path):
    output = tmp_path / "out.conllu"
    for text, forms in (
        ("Bo didn't walk, Ada did.\n", "Bo didn't did n't walk , Ada did ."),
        ("Bo didn't walk . Ada did .\n", "Bo didn't walk . Ada did ."),
        ("\n", ""),
    ):
        run("predict", trained / "upos", save(tmp_path, text, "a.txt"), "-o", output)
        assert re.findall(r"^\d\S*\t(\S+)", output.read_text(), re.M) == forms.split()
        assert text.strip() or not output.read_text()


def test_labels_of_other_data_find_a_column(run, refused, models, data):
    options = ["-", "--format", "raw", "--to", "conllu"]
    out = run("predict", models["columns"], *options, stdin=b"Ada King.").out
    assert "2\tKing\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No|NER=I-人名\n" in out
    assert "only a tagger" in refused("predict", models["folder"], *options, stdin=b"A dog.")
    line = refused("predict", models["columns"], data["columns"], "--to", "conllu")
    assert "this is the format columns" in line


def test_a_long_line_is_tagged_by_the_sentence(run, trained):
    text = "Bo walked im towns. " * 9000
    out = run("predict", trained / "upos", "-", "--format", "raw", stdin=text.encode()).out
    assert out == "Bo/PROPN walked/VERB in/ADP dem/DET towns/NOUN ./PUNCT " * 9000


def test_lemmas_are_read_as_they_are_spelt(tmp_path, recwarn):
    lemmas = ["1980", "1980.", "1.0", "1", "NaN", "-100", "True", "true"]
    rows = (f"{i}\t{x}\t{x}" + "\t_" * 7 + "\n" for i, x in enumerate(lemmas, 1))
    assert read(save(tmp_path, "".join(rows)), label="lemma")[1] == [lemmas] and not recwarn


def test_lemmas_are_scored_and_have_probabilities(run, trained, tmp_path):
    gold = save(tmp_path, treebank(5, seed=2)[0].replace("goat", "horse"), "test.conllu")
    result = run("evaluate", trained / "lemma", gold, "--json")
    assert '"accuracy": 1.0' in result.out and not result.err
    out = run("predict", trained / "lemma", gold, "--probabilities").out
    assert min(map(float, re.findall(r"Probability=([\d.]+)", out))) > 0.5
    assert "lower -2" in run("inspect", trained / "lemma").out
