import csv
import gzip
import io
import sys
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from format_samples import (
    CONLLU,
    SAMPLES,
    SAVED,
    predict_all,
    read_batches,
    read_labelled,
    save,
    write_back,
)
from pystruct_distro.core.input import DataError, DataWarning
from pystruct_distro.formats import batches, source

KINDS = {"conllu": "sentences", "columns": "sentences", "text": "sentences", "svmlight": "rows"}
# What is replaced in each sample when every prediction is TAG.
CHANGES = {
    "conllu": {f"\t{upos}\t": "\tTAG\t" for upos in ("NOUN", "PART", "SYM", "NUM", "PUNCT")},
    "columns": {end: end[:-1] + " TAG\n" for end in ("PER\n", "Z O\n", "# O\n", "M O\n", "LOC\n")}
    | {"-X- O": "-X- O O"},
    "svmlight": {"+1 ": "TAG ", "-1 ": "TAG ", "1.0": "TAG"},
    "text": {word: word + "/TAG" for word in SAMPLES["text"].split()},
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_predictions_change(tmp_path, monkeypatch, name, way):
    monkeypatch.setattr(batches, "BATCH_CHARS", 1)
    tagged = SAMPLES[name]
    for old, new in CHANGES[name].items():
        tagged = tagged.replace(old, new)
    expected, _ = SAVED["clean" if way == "gzip" else way](tagged)
    content, encoding = SAVED[way](SAMPLES[name])
    assert predict_all(save(tmp_path, content), KINDS[name], encoding=encoding) == expected


def test_morph_fills_upos_and_feats_of_a_file_without_labels(tmp_path):
    path = save(tmp_path, "1\ta\t_\t_\t_\t_\r\n2\tb\t_\t\t_\tOld=1\r\n")
    output = write_back(path, [["N|A=1|B=2", "V"]], label="morph")
    assert output == b"1\ta\t_\tN\t_\tA=1|B=2\r\n2\tb\t_\tV\t_\t_\r\n"


@pytest.mark.parametrize(
    ("content", "kind", "options", "expected"),
    [
        ("a\nb\n\n", "sentences", {}, "a\t7\nb\t7\n\n"),
        ("1:2 9:1 # c\nqid:1 2:1", "rows", {"n_features": 3}, "7 1:2 9:1 # c\n7 qid:1 2:1"),
        ("1\n-1\n", "rows", {}, "7\n7\n"),
        ("One post\n\nTwo\n", "documents", {"format": "text"}, "One post\t7\n\nTwo\t7\n"),
        ("", "sentences", {}, ""),
        ("\ufeff", "sentences", {}, "\ufeff"),
        ("\n# nothing\n", "rows", {"n_features": 3}, "\n# nothing\n"),
    ],
)
def test_files_without_gold_labels(tmp_path, content, kind, options, expected):
    assert predict_all(save(tmp_path, content), kind, "7", **options) == expected.encode()


@pytest.mark.parametrize(
    ("name", "label"),
    [("conllu", "a\tb"), ("conllu", ""), ("columns", "a b"), ("text", "S/NP"), ("svmlight", "a:b")],
)
def test_a_label_that_the_format_cannot_hold(tmp_path, name, label):
    with pytest.raises(DataError, match=r"line \d: the label .* cannot be written in this format"):
        predict_all(save(tmp_path, SAMPLES[name]), KINDS[name], label)


def test_a_label_that_the_encoding_cannot_hold(tmp_path):
    path = save(tmp_path, CONLLU.encode("cp1252"))
    with pytest.raises(DataError, match=r"line 3: .*'人名'.* cp1252"):
        predict_all(path, answer="B-人名", encoding="cp1252")


def test_a_no_break_space_in_text_is_kept_with_a_warning(tmp_path):
    with pytest.warns(DataWarning, match=r"line 1: U\+00A0"):
        assert predict_all(save(tmp_path, "10\xa0000 km")) == "10\xa0000/TAG km/TAG".encode()


def test_memory_does_not_grow_with_the_input(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CHARS", 10_000)

    def peak(copies):
        data = io.BytesIO(gzip.compress(CONLLU.encode() * copies))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(data))
        tracemalloc.start()
        try:
            n = sum(len(batch.inputs) for batch in read_batches("-", "sentences", label="upos"))
            assert n == 2 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(source, "_BLOCK", 1 << 13)
    assert peak(1500) < 1.3 * peak(500)


def test_the_validators_files_round_trip(data_dir):
    paths = sorted((data_dir / "conllu-valid").iterdir())
    assert paths
    for path in paths:
        y = read_labelled(path, label="morph").y if path.stat().st_size else []
        assert write_back(path, y, label="morph") == path.read_bytes()


def test_udeval_accepts_the_output(tmp_path, data_dir):
    udeval = pytest.importorskip("udtools.udeval")
    gold = data_dir / "en_ewt-dev.conllu"
    output = save(tmp_path, predict_all(gold, answer="NOUN|Number=Sing", label="morph"))
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, output)))
    tags = [tag for tags in read_labelled(gold).y for tag in tags]
    assert scores["UPOS"].f1 == pytest.approx(tags.count("NOUN") / len(tags))
    assert scores["LAS"].f1 == scores["XPOS"].f1 == 1


WORDS = st.text("ab#_=1:é人\xa0\x85\u2028", min_size=1, max_size=3)
TOKENS = st.tuples(WORDS, st.sampled_from(["N", "X-人名", "N$"]), st.sampled_from(["X", "X$"]))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    sentences=st.lists(st.lists(TOKENS, min_size=1, max_size=4), min_size=1, max_size=4),
    layout=st.sampled_from(["{1} {2}", "{1}\tx\t{2}", "{0}\t{1}\t_\t{2}" + "\t_" * 6]),
    end=st.sampled_from(["\n", "\r\n", "\r", " \n"]),
)
def test_what_is_written_is_read_back(tmp_path_factory, sentences, layout, end):
    folder = tmp_path_factory.getbasetemp()
    content = end.join(
        "".join(layout.format(i, *token) + end for i, token in enumerate(sentence, 1))
        for sentence in sentences
    )
    X, gold, predicted = ([[token[i] for token in s] for s in sentences] for i in range(3))
    name = "conllu" if "{0}" in layout else "columns"
    assert read_labelled(save(folder, content)) == (name, X, gold)
    output = write_back(folder / "data", predicted, format=name, label="upos")
    assert read_labelled(save(folder, output), format=name) == (name, X, predicted)


@pytest.mark.parametrize(
    ("content", "kind", "expected"),
    [
        (
            "1\ta\t_\t_\t_\t_\t0\tx\t_\tA=b\n",
            "sentences",
            "\tT\t_\t_\t0\tx\t_\tA=b|Probability=0.2500\n",
        ),
        ("It rains", "sentences", "It/T/0.2500 rains/T/0.2500"),
        ("word tag\nIt O\n", "sentences", "word tag prediction probability\nIt O T 0.2500\n"),
        (
            "text,label\nso bad,neg",
            "documents",
            "text,label,prediction,probability\nso bad,neg,T,0.2500",
        ),
        ('{"words": ["a"]}', "sentences", '["a"], "prediction": ["T"], "probability": [0.25]}'),
        ("3 1:1\n", "rows", "T 1:1 # probability=0.2500\n"),
        ("__label__a b", "documents", "__label__a b __predicted__T __probability__0.2500"),
        ("\tw=a\n", "features", "T:0.2500\tw=a\n"),
    ],
)
def test_probabilities_follow_their_labels(tmp_path, content, kind, expected):
    output = predict_all(save(tmp_path, content), kind, "T", probabilities=True)
    assert output.decode().endswith(expected)


@pytest.mark.parametrize("label", ["=1+1", "+x", "-2+3", "@SUM(A1)", '=A("b";1),c'])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_label_never_becomes_a_formula(tmp_path, label, delimiter):
    path = save(tmp_path, f'text{delimiter}id\r\n"a ""b"" c"{delimiter}=7\r\n')
    output = predict_all(path, "documents", label).decode()
    assert list(csv.reader(io.StringIO(output), delimiter=delimiter)) == [
        ["text", "id", "prediction"],
        ['a "b" c', "=7", f"'{label}"],
    ]


@pytest.mark.parametrize(
    ("content", "kind", "answer", "expected"),
    [
        (
            'text,Prediction\n"a\nb c",-1\n,\n',
            "documents",
            "-1",
            'text,Prediction,prediction_2\n"a\nb c",-1,-1\n,\n',
        ),
        ("text\nso bad\n", "documents", "a,b", 'text,prediction\nso bad,"a,b"\n'),
        (
            '{"text":"\\u00e9 b", "n": 1.0 }\n',
            "documents",
            "é",
            '{"text":"\\u00e9 b", "n": 1.0, "prediction": "\\u00e9" }\n',
        ),
        (
            '{"tokens": ["a"]}\n{"tokens": []}',
            "sentences",
            "3",
            '{"tokens": ["a"], "prediction": [3]}\n{"tokens": [], "prediction": []}',
        ),
        (
            '{"word": "a"}\n\n{"word": "b"}',
            "sentences",
            "T",
            '{"word": "a", "prediction": "T"}\n\n{"word": "b", "prediction": "T"}',
        ),
        (
            "__label__a x y\nz\n",
            "documents",
            ("a", "b"),
            "__label__a x y __predicted__a __predicted__b\n__label__a __label__b z\n",
        ),
        ("1 1:1\n2 2:1\n", "rows", ("1", "2"), "1,2 1:1\n1,2 2:1\n"),
        ("O\tw=a\n\tw=b\n", "features", "T", "T\tO\tw=a\nT\tw=b\n"),
    ],
)
def test_labels_are_added_and_nothing_is_lost(tmp_path, content, kind, answer, expected):
    assert predict_all(save(tmp_path, content), kind, answer).decode() == expected
