"""Workbooks and Parquet, read and written back."""

import io
import json
import sys

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from format_samples import TABLES, read_file, save, write_back
from pystruct_distro import read
from pystruct_distro.core.input import DataError, DataWarning
from pystruct_distro.formats.tables import binary


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            if cell.value == "=1+1 is text":
                cell.data_type = "s"
    book.save(tmp_path / "book")
    return tmp_path / "book"


def parquet_file(tmp_path, columns, features=None):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    parquet.write_table(pa.table(columns, metadata=metadata), tmp_path / "table")
    return tmp_path / "table"


def test_a_sheet_is_read_as_any_table(tmp_path):
    rows = [["Tickets"], [], ["text", "label"], ['a "b";\nc', 1], [], ["d, e", 2.0], ["f g"]]
    with pytest.warns(DataWarning) as caught:
        assert read(workbook(tmp_path, notes=[["About"]], data=rows)) == (
            ['a "b";\nc', "d, e"],
            ["1", "2"],
        )
    assert "first on line 7" in str(caught[-1].message)


def test_a_workbook_comes_back_with_its_text_as_text(tmp_path):
    rows = [["text", "label", "n"], ["=1+1 is text", "a", 3], [], ["b c", "b", 4, "=C4*2"]]
    path = workbook(tmp_path, notes=[["About", "us"]], data=rows)
    output = write_back(path, ["=cmd()", "007"], "documents", sheet="Data")
    book = openpyxl.load_workbook(io.BytesIO(output))
    assert list(book["data"].values) == [
        ("text", "label", "n", None, "prediction"),
        ("=1+1 is text", "a", 3, None, "=cmd()"),
        (None,) * 5,
        ("b c", "b", 4, "=C4*2", "007"),
    ]
    assert [book["data"][cell].data_type for cell in ("A2", "E2", "D4")] == ["s", "s", "f"]
    assert book["notes"]["A1"].value == "About"
    with pytest.raises(DataError, match="--sheet with one of 'notes', 'data'"):
        read(path)


@pytest.mark.parametrize("wrap", [lambda x: {"feature": x, "_type": "List"}, lambda x: [x]])
def test_hugging_faces_names(tmp_path, wrap):
    names = {"names": ["O", "B-PER"], "_type": "ClassLabel"}
    columns = {"tokens": [["Ada", "ran"]], "ner_tags": [[1, 0]]}
    path = parquet_file(tmp_path, columns, {"ner_tags": wrap(names)})
    assert read(path) == ([["Ada", "ran"]], [["B-PER", "O"]])
    path = parquet_file(tmp_path, {"text": ["a b", "c d"], "label": [1, -1]}, {"label": names})
    with pytest.warns(DataWarning, match="left out 1 row"):
        assert read(path) == (["a b"], ["B-PER"])


def test_parquet_comes_back_with_its_columns_as_they_were(tmp_path):
    columns = {"text": ["a\nb c", "d é"], "labels": [["x", "y"], []], "n": [float("nan"), None]}
    path = parquet_file(tmp_path, columns | {"blob": [b"\xff\0", b""]})
    like = read_file(path, label_column="labels")
    output = parquet.read_table(io.BytesIO(write_back(path, [[], ["y"]], like=like)))
    assert output["prediction"].to_pylist() == [[], ["y"]]
    assert str(output.drop_columns("prediction")) == str(parquet.read_table(path))


@pytest.mark.parametrize(
    ("name", "library"), [("tickets.xlsx", "openpyxl"), ("table.parquet", "pyarrow")]
)
def test_refusals(tmp_path, monkeypatch, name, library):
    with pytest.raises(DataError, match="cannot read it as"):
        read(save(tmp_path, (TABLES / name).read_bytes()[:-300]))
    monkeypatch.setattr(binary, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(DataError, match="unpacks to more than 100 bytes"):
        read(TABLES / name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DataError, match=r"pip install 'pystruct_distro\[tables\]'"):
        read(TABLES / name)
