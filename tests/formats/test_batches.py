import gzip
import io
import random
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
from pystruct_distro.formats import reading
from pystruct_distro.formats.errors import DataError, DataWarning

KINDS = {"conllu": "sentences", "columns": "sentences", "text": "sentences", "svmlight": "rows"}
# What is replaced in each sample when every prediction is TAG.
CHANGES = {
    "conllu": {f"\t{upos}\t": "\tTAG\t" for upos in ("NOUN", "PART", "SYM", "NUM", "PUNCT")},
    "columns": {end: end[:-1] + " TAG\n" for end in ("PER\n", "Z O\n", "# O\n", "M O\n", "LOC\n")},
    "svmlight": {"+1 ": "TAG ", "-1 ": "TAG ", "1.0": "TAG"},
    "text": {word: word + "/TAG" for word in SAMPLES["text"].split()},
}


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_predictions_change(tmp_path, monkeypatch, name, way, size):
    monkeypatch.setattr(reading, "BATCH_CHARS", size)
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
    monkeypatch.setattr(reading, "BATCH_CHARS", 10_000)

    def peak(copies):
        data = io.BytesIO(gzip.compress(CONLLU.encode() * copies))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(data))
        tracemalloc.start()
        try:
            n = sum(batch.n_samples for batch in read_batches("-", "sentences", label="upos"))
            assert n == 2 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(5000) < 1.3 * peak(1000)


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
TOKENS = st.tuples(WORDS, st.sampled_from(["O", "B-人名", "#"]), st.sampled_from(["X", "$"]))


@settings(derandomize=True, deadline=None)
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


@pytest.mark.filterwarnings("ignore::pystruct_distro.formats.errors.DataWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, name):
    rng = random.Random(0)
    pieces = [b"", *(char.encode() for char in "\t\n\r #:_|.-e09\0\x85\ufeff\u2028\f"), b"\xff"]
    messages = []
    for _ in range(400):
        content, encoding = SAVED[rng.choice(list(SAVED))](SAMPLES[name])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content) + 1)
            content = content[:at] + rng.choice(pieces) + content[at + rng.choice([0, 1, 9]) :]
        path = save(tmp_path, content)
        options = {"encoding": encoding, "format": rng.choice([None, name]), "label": "morph"}
        for read in (read_labelled, predict_all):
            try:
                read(path, kind=KINDS[name], **options)
            except DataError as error:
                messages.append(str(error))
    assert 0 < len(messages) < 800
    assert all(text.startswith(str(path)) and text.isprintable() for text in messages)
