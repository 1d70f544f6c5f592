"""Word vectors: every ordinary file gives the mapping's table, and any other names its fault."""

import gzip
import random
import unicodedata

import numpy as np
import pytest

from pystruct_distro.features.pretrained.vectors import (
    WordVectors,
    read_label_vectors,
    write_vectors,
)

VECTORS = {"the": [1.0, -2.0, 0.5], "café": [0.0, 4.0, 0.25], "3": [-1.0, 1.0, 0.0]}
GLOVE = "the 1 -2 0.5\ncafé 0 4 0.25\n3 -1 1 0\n"
WORD2VEC = "3 3\n" + GLOVE


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "v.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return WordVectors.of(path)

    return read


def test_columns_are_centred_and_scaled_whatever_their_size():
    expected = [[1, -1, 1], [0, 1, 0], [-1, 0, -1]]
    for factor, shift in [(1, 0), (1e-30, 0), (8e37, 0), (1, 1000)]:
        moved = {word: factor * np.array(row) + shift for word, row in VECTORS.items()}
        np.testing.assert_allclose(WordVectors.of(moved).table, expected, atol=1e-3)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        WORD2VEC,
        WORD2VEC.replace("\n", " \n"),  # as fastText writes
        WORD2VEC.replace("\n", "\r\n"),
        WORD2VEC.replace("\n", "\r"),
        "\n" + WORD2VEC.replace("\n", "\n\n"),
        GLOVE.replace(" ", "\t").strip(),
        GLOVE.replace(" ", "   ").replace("0.25", "+2.5E-01"),
        "\ufeff" + WORD2VEC,
        unicodedata.normalize("NFD", GLOVE),
        GLOVE + "the 9 9 9\n",
        GLOVE.encode("utf-16"),
        b"4 3\n" + ("語" * 40).encode()[:98] + b" 7 7 7\n" + GLOVE.encode(),  # as word2vec cuts
        gzip.compress(WORD2VEC.encode(), mtime=0),
    ],
)
def test_files_give_what_the_mapping_gives(read, content):
    found, expected = read(content), WordVectors.of(VECTORS)
    assert found.rows == expected.rows == {"the": 0, "café": 1, "3": 2}
    np.testing.assert_array_equal(found.table, expected.table)


def test_words_may_hold_blanks_and_marks(read):
    words = ["#", ". . .", "at a@b.c", "\xa0", "\x85", "a\u2028b", '"', "nan", "10\xa0000"]
    assert list(read("".join(f"{word} {i} 1\n" for i, word in enumerate(words))).rows) == words


def test_a_word_falls_back_on_its_lower_case_and_then_on_zero():
    vectors = WordVectors.of({"us": [1.0], "US": [-1.0]})
    assert vectors.embed([["us", "US"], [], ["Us", "them"]]).tolist() == [[1], [-1], [1], [0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "there are no vectors"),
        ("0 3\n", "there are no vectors"),
        ("the\ncat\n", "line 1: expected a word and 1 number, .* got 1 field"),
        ("the,1,2\n", "line 1: expected a word and 1 number"),
        (GLOVE + "cat 1 2\n", "line 4: expected a word and 3 numbers, .* got 3 fields"),
        (GLOVE + "cat 1 2 3 4\n", "line 4: expected a word and 3 numbers, .* got 5 fields"),
        ("3 2\n" + GLOVE, "line 2: expected a word and 2 numbers"),
        (GLOVE + "cat 1 0,5 3\n", "line 4: expected a finite number .* got '0,5'"),
        (GLOVE + "\ncat 1 nan 3\n", "line 5: expected a finite number"),
        (GLOVE + "cat 1 1e39 3\n", "line 4: expected a finite number"),
        ("4 3\n" + GLOVE, "announces 4 vectors, but there are 3"),
        (GLOVE.encode("cp1252"), "line 2: this is not UTF-8"),
        (b"1 2\nthe " + np.float32([2, 8]).tobytes(), "line 2: .* binary"),
        (gzip.compress(GLOVE.encode(), mtime=0)[:-9], "gzip data is truncated"),
        ("1 5000\n", "line 1: a vector must have 1 to 4,096 numbers"),
        ("999999999999 300\n", "line 1: .* GB of memory"),
        pytest.param("a" * 300_000, "line 1: a line may have at most", id="long"),
    ],
)
def test_a_bad_file_names_the_place_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=f"v.txt.*{message}"):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="none.vec: cannot read it"):
        WordVectors.of(tmp_path / "none.vec")


def test_reading_stops_when_memory_would_run_out(read, limit_memory):
    limit_memory(1e5)
    with pytest.raises(ValueError, match="1,001 vectors of 3 numbers needs"):
        read("".join(f"w{i} 1 2 3\n" for i in range(1001)) + "never reached\n")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "there are no vectors"),
        ({1: [1.0]}, "keys of vectors must be words, got 1"),
        ({"a": []}, "1 to 4,096 numbers, not 0"),
        ({"a": 1.0}, r"vectors\['a'\] must be a list of finite numbers"),
        ({"a": [[1.0]]}, "finite numbers"),
        ({"a": [None]}, "finite numbers"),
        ({"a": [1.0], "b": [1.0, 2.0]}, r"vectors\['b'\] has 2 numbers, but those before have 1"),
    ],
)
def test_a_bad_mapping_names_the_word(given, message):
    with pytest.raises(ValueError, match=message):
        WordVectors.of(given)


def test_vectors_for_other_words_are_noticed():
    vectors = WordVectors.of(VECTORS)
    with pytest.raises(ValueError, match="no training word has a vector; .* 'the', 'café'"):
        vectors.check_coverage([["le", "chat"]])
    with pytest.warns(UserWarning, match="only 1 of the 3 training tokens"):
        vectors.check_coverage([["le", "café", "noir"]])


def test_damaged_files_are_read_or_refused_by_name(read):
    draw, outcomes = random.Random(0), set()
    pieces = [b"", b" ", b"\n", b"\r", b"\0", b"\xff", b"-", b"e", b"9" * 50, b"nan", b"\xc2\xa0"]
    for _ in range(250):
        data = draw.choice([GLOVE, WORD2VEC]).encode()
        data = bytearray(gzip.compress(data, mtime=0) if draw.random() < 0.2 else data)
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(data))
            data[at : at + draw.randrange(3)] = draw.choice(pieces)
        try:
            found = read(bytes(data))
        except ValueError as error:
            assert "v.txt" in str(error)
            outcomes.add("refused")
        else:
            assert len(found.rows) == len(found.table) and np.abs(found.table).max() <= 1
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_labels_that_are_spelt_alike_keep_their_own_vectors(tmp_path):
    labels, path = ["a b", "a_b", "a\tb", "a_b#2", 1, "1", "", ("x", 2)], tmp_path / "b.vec"
    A = np.arange(16.0).reshape(2, 8)
    write_vectors(path, labels, A)
    found = read_label_vectors(path, labels[::-1])
    np.testing.assert_array_equal([found[label] for label in labels], A.T)
    with pytest.raises(ValueError, match="b.vec: it has no vector for the label 'c'"):
        read_label_vectors(path, ["c"])
    with pytest.raises(ValueError, match="either 'a_b' or 'a_b#2' may be the label 'a b'"):
        read_label_vectors(path, ["a b"])
