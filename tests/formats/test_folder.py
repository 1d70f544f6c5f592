import gzip
import os

import pytest

from format_samples import TABLES, predict_all, read_labelled, save
from pystruct_distro.core.input import DataError, DataWarning
from pystruct_distro.formats import folders


@pytest.fixture
def corpus(tmp_path):
    save(tmp_path, "café\r\n".encode("utf-16"), "food/1")
    save(tmp_path, gzip.compress("café\n".encode()), "food/old/2.gz")
    save(tmp_path, "", "人名/3")
    for name in (".git/index", "food/.DS_Store", "food/Thumbs.db", "__MACOSX/food/1"):
        save(tmp_path, b"\0\0\0", name)
    return tmp_path


def test_a_folder_for_each_class(corpus):
    assert read_labelled(corpus) == ("folder", ["café\n", "café\n", ""], ["food", "food", "人名"])


def test_a_document_that_is_not_utf8_needs_its_encoding(corpus):
    save(corpus, b"a\ncaf\xe9", "a/1")
    with pytest.raises(DataError, match="a/1, line 2: this is not UTF-8 .*--encoding$"):
        read_labelled(corpus)
    assert read_labelled(corpus, encoding="latin-1").X[0] == "a\ncafé"


def test_files_outside_the_classes_are_skipped_with_a_warning(corpus):
    save(corpus, "About", "README")
    with pytest.warns(DataWarning, match="README"):
        assert len(read_labelled(corpus).X) == 3


def test_the_parent_of_train_and_test_is_not_taken_for_two_classes(tmp_path):
    save(tmp_path, "x", "train/a/1")
    save(tmp_path, "y", "test/a/1")
    with pytest.raises(DataError, match=r"splits \(test, train\)"):
        read_labelled(tmp_path)
    assert read_labelled(tmp_path, format="folder").y == ["test", "train"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(bytes(range(256))), "binary file"),
        (lambda path: path.write_bytes(gzip.compress(b"a" * 2000)), "more than 1,000 characters"),
        (lambda path: path.symlink_to("."), "leads back"),
        (lambda path: path.symlink_to("gone"), "broken link"),
        (os.mkfifo, "a pipe"),
    ],
)
def test_a_bad_document_is_named(corpus, monkeypatch, spoil, cause):
    monkeypatch.setattr(folders, "MAX_DOCUMENT_CHARS", 1000)
    spoil(corpus / "food" / "bad")
    with pytest.raises(DataError, match=f"food/bad.*{cause}"):
        read_labelled(corpus)


def test_predictions_are_listed_by_path(corpus):
    folder = corpus / "food"
    assert predict_all(folder, "documents") == f"{folder}/1\tTAG\n{folder}/old/2.gz\tTAG\n".encode()
    with pytest.raises(DataError, match="cannot be listed"):
        predict_all(folder, "documents", "a\nb")
    with pytest.raises(DataError, match="the model takes sentences"):
        predict_all(folder, "sentences")


def test_an_empty_folder(tmp_path):
    with pytest.raises(DataError, match="one folder for each class"):
        read_labelled(tmp_path)
    with pytest.raises(DataError, match="no documents"):
        predict_all(tmp_path, "documents")


def test_brats_spans_over_line_ends_and_with_gaps(tmp_path):
    save(tmp_path, "New\nYork or Oslo fjord\n", "a.txt")
    lines = (
        "T1\tLOC 0 3;4 8\tNew York\r\nR1\tNear Arg1:T1 Arg2:T2\r\nT2\tX 9 11;17 22\tor fjord\r\n"
    )
    save(tmp_path, lines, "a.ann")
    save(tmp_path, "Nobody read this.", "b.txt")
    with pytest.warns(DataWarning) as caught:
        assert read_labelled(tmp_path).y == [[(0, 8, "LOC"), (9, 11, "X"), (17, 22, "X")]]
    assert "b.txt" in str(caught[-1].message)
    assert predict_all(tmp_path, label=None).count(b'"label": "TAG"') == 2
    save(tmp_path, "T1\tLOC 0 3\tOld\n", "a.ann")
    with pytest.raises(DataError, match="a.ann, line 1: .*should be 'Old'"):
        read_labelled(tmp_path)


def test_a_split_has_tags_and_intents(tmp_path):
    split = TABLES / "slots" / "dev"
    assert read_labelled(split, label_column="label").y == ["order", "locate", "return"]
    assert predict_all(split, "documents") == b"TAG\n" * 3
    assert predict_all(split).startswith(b"TAG " * 7 + b"TAG\n")
    save(tmp_path, "a b\nc\n", "seq.in")
    for tags, cause in [("O O\n", "2 lines, but seq.out has 1"), ("O\nO\n", "line 1: 2 words")]:
        save(tmp_path, tags, "seq.out")
        with pytest.raises(DataError, match=cause):
            read_labelled(tmp_path)
