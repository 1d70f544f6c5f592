import pytest

from format_samples import COLUMNS, CONLLU, SVMLIGHT, TEXT, read_batches, read_labelled, save
from pystruct_distro.core.input import DataError


def guess(folder, content, labels=("DT", "NN", "det", "noun", ".")):
    return next(read_batches(save(folder, content), None, labels=labels, label="upos")).reader.name


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CONLLU, "conllu"),
        (SVMLIGHT, "svmlight"),
        ("1:2 3:4\n2:1\n", "svmlight"),
        (COLUMNS, "columns"),
        ("The\ndog\n\nIt\nbarks\n", "columns"),
        ("The DT\ndog NN\n", "columns"),
        ("the det\ndog noun\n", "columns"),
        ("The DET\ndog NOUN\n\n", "columns"),
        ("The\tthe\ndogs\tdog\n", "columns"),
        (TEXT, "text"),
        ("Hello\n", "text"),
        ("The dog barks .\n", "text"),
        ("The dog barks .\nThe cat sleeps .\n", "text"),
        ("The dog barks .\n\nThe cat sleeps .\n\n", "text"),
        ("We leave at 12:30 .\n", "text"),
        ("1 dog barks\n2 cats sleep here\n", "text"),
        ("Class , listen\n", "text"),
        ("Yes , sir\nNo , not now\n", "text"),
        ("and/or\n", "text"),
        ("3:1\n", "svmlight"),
        ("dogs N,PL\nran V,PST\n\n" * 12, "columns"),
        ("a\tN|Case=Abs\nb\tV|Mood=Ind\n", "columns"),
        ("text,id\nso good,1\n", "csv"),
        ("#tags are words too\n", "text"),
    ],
)
def test_unlabelled_files(tmp_path, content, expected):
    assert guess(tmp_path, content) == expected


@pytest.mark.parametrize(
    "content",
    ["Hello\nThanks\n", "The DET\ndog NOUN\n", "The the\ndogs dog\n\n"],
)
def test_an_ambiguous_file_is_not_guessed(tmp_path, content):
    with pytest.raises(DataError, match="--format text or --format columns"):
        guess(tmp_path, content)


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        (lambda words, tags: " ".join(words), "text"),
        (lambda words, tags: "\n".join([*words, ""]), "columns"),
        (lambda words, tags: "".join(map("{} {}\n".format, words, tags)), "columns"),
    ],
)
def test_no_stretch_of_a_real_corpus_is_misread(tmp_path, data_dir, layout, expected):
    _, X, y = read_labelled(data_dir / "en_ewt-dev.conllu", label="xpos")
    labels = {tag for tags in y for tag in tags}
    found = []
    for i in range(0, len(X) - 3, 3):
        content = "\n".join(map(layout, X[i : i + 3], y[i : i + 3])) + "\n"
        try:
            # Sentences of one word are the same samples in both formats.
            if len(X[i]) + len(X[i + 1]) + len(X[i + 2]) > 3:
                found.append(guess(tmp_path, content, labels))
        except DataError:
            found.append(None)
    assert set(found) <= {expected, None}
    assert found.count(None) < 0.05 * len(found)


def test_the_name_breaks_a_tie(tmp_path):
    content = "good film,pos\nbad plot,neg\n"
    with pytest.raises(DataError, match="--format columns or --format csv"):
        read_labelled(save(tmp_path, content))
    assert read_labelled(save(tmp_path, content, "a.CSV")).X == ["good film", "bad plot"]
    assert read_labelled(save(tmp_path, content, "a.conll")).X == [["good", "bad"]]
