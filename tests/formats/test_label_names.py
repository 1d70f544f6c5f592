import pytest

from format_samples import save
from pystruct_distro.core.input import DataError
from pystruct_distro.formats.label_names import read_label_names


def names_in(tmp_path, content, labels, titles=()):
    return read_label_names(str(save(tmp_path, content)), set(labels), titles)


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("a b\r\nc, d\r\n\r\n", "01"),
        ("name\na b\nc, d\n", "01"),
        ("0: a b\n1: c, d\n", "01"),
        ("\ufeff1\tc, d\n0\ta b\n", "01"),
        ('nummer,wort\n0,a b\n1.0,"c, d"\n', "01"),
        ('["a b", "c, d"]', "01"),
        ('{\n "0": "a b",\n "1": "c, d"}', "01"),
        ('label,name\nx,a b\ny,"c, d"\n', "xy"),
        ('intent,meaning\nX,a b\nY,"c, d"\n', "xy"),
        ('Our list,\n\nlabel,name\nx,a b\ny,"c, d"\n', "xy"),
        ("sep=;\nlabel;name\nx;a b\ny;c, d\n", "xy"),
        ("Absicht;Sinn\nx;a b\ny;c, d\n", "xy"),
        ('x,a b,\ny,"c, d",\n', "xy"),
        ('x,a b,7\ny,"c, d",8\n', "xy"),
        ('x,"a\nb"\ny,"c,\r\nd"\n', "xy"),
        ("description\tn\tcode\na b\t1\tx\nc, d\t2\ty\n", "xy"),
        ("Top Up\ta b\nlost-card\tc, d\n", ["top_up", "lost_card"]),
        ("p|q\ta b\np\tc, d\n", [("p", "q"), ("p",)]),
    ],
)
def test_however_the_table_is_written(tmp_path, content, labels):
    found = names_in(tmp_path, content, labels, ["absicht"])
    assert found == (dict(zip(labels, ["a b", "c, d"], strict=True)), {})


def test_parents_and_labels_without_examples(tmp_path):
    content = 'label\tname\tparent\nall\tAll\t\nx\tan "x\tall\nz\tzed\tX\n'
    names, parents = names_in(tmp_path, content, "x")
    assert (names, parents) == ({"all": "All", "x": 'an "x', "z": "zed"}, {"x": "all", "z": "x"})


@pytest.mark.parametrize("task", ["codiesp", "makupalat", "jobs-esco"])
def test_real_files(data_dir, task):
    path = data_dir / f"{task}-names.tsv"
    rows = [line.split("\t") for line in path.read_text("utf-8").split("\n")[1:-1]]
    names, parents = read_label_names(str(path), {row[0] for row in rows[::2]})
    assert names == {label: " ".join(name.split()) for label, name, _ in rows}
    assert parents == {label: parent for label, _, parent in rows if parent}


@pytest.mark.parametrize(
    ("content", "labels", "cause"),
    [
        ("a\n", "01", "no name for the label '1'"),
        ("x\ta\ny b\n", "xy", "line 2: a tab or a comma"),
        ("x\ta\nx\tb\n", "xy", "line 2: .* has a name already"),
        ("x,a\ny,b, c\n", "xy", "line 2: 3 columns.*put quotes"),
        ("AB,a\n", ["ab", "Ab"], "'AB' could be the label 'Ab' or 'ab'"),
        ('["a", "b"]', "xy", "not numbers from 0"),
    ],
)
def test_names_that_do_not_fit(tmp_path, content, labels, cause):
    with pytest.raises(DataError, match=cause):
        names_in(tmp_path, content, labels)


def test_a_header_in_unknown_words_never_becomes_a_label(tmp_path):
    rows = "Kürzel,Bedeutung\nx,a b\ny,c\n"
    with pytest.raises(DataError, match="line 1: 'Kürzel' may be a header"):
        names_in(tmp_path, rows, "xy")
    assert names_in(tmp_path, f"label,name\n{rows}", "xy").names["Kürzel"] == "Bedeutung"
