"""Excel's workbooks and Parquet, which are read as the lines of a CSV and of JSON Lines.

So they go the way of any other table. Each turns those lines, once they hold predictions, back
into a file of its own kind.
"""

import csv
import io
import json
import re
import warnings
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, ClassVar

from ...core.input import DataError, error_at, quote

MAX_UNPACKED_BYTES = 1 << 30
# Excel keeps 15 digits of a number.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_PROBABILITY = re.compile(r"[01]\.[0-9]{4}")


class BinaryTable(ABC):
    """A table that is held in memory. Its `format` is also its files' extension."""

    format: ClassVar[str]
    library: ClassVar[str]

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content
        try:
            import_module(self.library)
        except ImportError:
            remedy = "pip install 'pystruct_distro[tables]'"
            raise error_at(name, None, f"{self.format} needs {self.library}: {remedy}") from None

    @abstractmethod
    def lines(self) -> Iterator[str]:
        """Yield one string for each row, even if its cells have line ends in them."""

    @abstractmethod
    def rewritten(self, lines: list[str]) -> bytes:
        """Give the file with the cells that `lines` change or add. They are one for each row."""

    def check_size(self, n_bytes: int) -> None:
        """Refuse a file that unpacks to too much."""
        if n_bytes > MAX_UNPACKED_BYTES:
            cause = f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes"
            raise error_at(self.name, None, f"{cause}; split it, or save it as CSV or JSON Lines")

    @contextmanager
    def naming_faults(self, action: str) -> Iterator[None]:
        """Turn whatever the library raises into a `DataError`."""
        try:
            yield
        except (DataError, MemoryError):
            raise
        except Exception as error:
            raise error_at(self.name, None, f"cannot {action} as {self.format}: {error}") from None


def open_binary(name: str, file: io.BufferedReader, sheet: str | None) -> BinaryTable | None:
    """Read `file` whole if it starts as Parquet or a workbook does, and else leave it unread."""
    start = file.peek(512)
    if start.startswith(b"PAR1\x15"):
        return ParquetTable(name, file.read())
    parts = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"xl/")
    if start.startswith(b"PK\x03\x04") and start[30:].startswith(parts):
        return Workbook(name, file.read(), sheet)
    return None


class Workbook(BinaryTable):
    """One sheet of an .xlsx file. A formula is read as the value that was last saved for it."""

    format = "xlsx"
    library = "openpyxl"

    def __init__(self, name: str, content: bytes, sheet: str | None) -> None:
        super().__init__(name, content)
        with self.naming_faults("read it"):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if not any(member.filename == "xl/workbook.xml" for member in members):
                raise error_at(name, None, "this is an Office file, but not an .xlsx workbook")
            self.check_size(sum(member.file_size for member in members))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They are about styles and drawings.
                chosen = self._choose(self._load(read_only=True, data_only=True), sheet)
                self._title = chosen.title
                rows = [list(map(_cell_text, row)) for row in chosen.values]
        width = max((i for row in rows for i, cell in enumerate(row, 1) if cell), default=0)
        self._rows = [row[:width] + [""] * (width - len(row)) for row in rows]

    def lines(self) -> Iterator[str]:
        return map(csv_line, self._rows)

    def rewritten(self, lines: list[str]) -> bytes:
        with self.naming_faults("write it back"):
            book = self._load(rich_text=True)
            sheet = book[self._title]
            # A column of formulas without saved values looks empty, but must not be overwritten.
            filled = (cell for row in sheet.iter_rows() for cell in row if cell.value is not None)
            width = max((cell.column for cell in filled), default=0)
            for number, (old, new) in enumerate(zip(self._rows, csv.reader(lines), strict=True), 1):
                for column, (before, after) in enumerate(zip(old, new, strict=False), 1):
                    if before != after:
                        _set(sheet.cell(number, column), after)
                for column, added in enumerate(new[len(old) :], width + 1):
                    _set(sheet.cell(number, column), added)
            book.save(buffer := io.BytesIO())
        return buffer.getvalue()

    def _load(self, **options: bool) -> Any:
        from openpyxl import load_workbook

        return load_workbook(io.BytesIO(self.content), **options)

    def _choose(self, book: Any, asked: str | None) -> Any:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record them wrongly.
        if asked is not None:
            found = [s for s in book.worksheets if s.title.casefold() == asked.casefold()]
            cause = f"no sheet is called {quote(asked)}"
        else:
            visible = [s for s in book.worksheets if s.sheet_state == "visible"]
            found = [s for s in visible if any(map(any, s.values))] or visible[:1]
            # Notes in one column are no rival to a longer table.
            tables = [s for s in found if any(any(row[1:]) for row in s.values)]
            if found[1:] and tables == [max(found, key=lambda s: sum(map(any, s.values)))]:
                found = tables
            cause = "several sheets have content"
        if len(found) != 1:
            titles = ", ".join(quote(sheet.title) for sheet in found or book.worksheets)
            raise error_at(self.name, None, f"{cause}; give --sheet with one of {titles}")
        return found[0]


def csv_line(cells: list[str]) -> str:
    """Spell a row with every cell in quotes."""
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(cells)
    return buffer.getvalue()


def _cell_text(value: Any) -> str:
    if isinstance(value, str) and "_x" in value:  # Excel spells a CR as _x000D_.
        return value.replace("_x000D_", "\r")
    return "" if value is None else str(value)


def _set(cell: Any, text: str) -> None:
    if _INTEGER.fullmatch(text) or _PROBABILITY.fullmatch(text):
        cell.value = json.loads(text)
    elif text:
        cell.value = text
        cell.data_type = "s"  # openpyxl takes a string that starts with = for a formula.


class ParquetTable(BinaryTable):
    """A Parquet file. Labels that Hugging Face stores as numbers are read as their names."""

    format = "parquet"
    library = "pyarrow"

    def __init__(self, name: str, content: bytes) -> None:
        super().__init__(name, content)
        import pyarrow
        from pyarrow import parquet

        with self.naming_faults("read it"):
            file = parquet.ParquetFile(pyarrow.BufferReader(content))
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self.check_size(sum(group.total_byte_size for group in groups))
            self._table = file.read()
        if len(set(self._table.column_names)) < self._table.num_columns:
            raise error_at(name, None, "two columns have the same name")
        self._class_names = _class_names(self._table.schema.metadata or {})

    def lines(self) -> Iterator[str]:
        with self.naming_faults("read it"):
            for batch in self._table.to_batches(max_chunksize=1000):
                for row in batch.to_pylist():
                    for key in self._class_names.keys() & row.keys():
                        row[key] = _named(row[key], self._class_names[key])
                    yield json.dumps(row, ensure_ascii=False, default=_as_json) + "\n"

    def rewritten(self, lines: list[str]) -> bytes:
        import pyarrow
        from pyarrow import parquet

        table = self._table
        old, new = (list(map(json.loads, rows)) for rows in (self.lines(), lines))
        with self.naming_faults("write it back"):
            for key in dict.fromkeys(key for row in new for key in row):
                values = [row.get(key) for row in new]
                if key not in table.column_names:
                    table = table.append_column(key, pyarrow.array(values))
                elif repr(values) != repr([row[key] for row in old]):  # NaN differs from itself.
                    at = table.column_names.index(key)
                    table = table.set_column(at, key, pyarrow.array(values))
            parquet.write_table(table, buffer := io.BytesIO())
        return buffer.getvalue()


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str | None]]:
    """Map each of Hugging Face's ``ClassLabel`` columns, or lists of them, to its names."""
    found: dict[str, dict[int, str | None]] = {}
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        for key, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            match feature:
                case {"feature": inner} | [inner]:
                    feature = inner
            match feature:
                case {"_type": "ClassLabel", "names": list(names)}:
                    found[key] = {-1: None, **dict(enumerate(names))}  # -1 is no label.
    return found


def _named(value: Any, names: dict[int, str | None]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names.get(value, value)


def _as_json(value: Any) -> str:
    """Spell what JSON has no type for. Some writers do not mark their strings as such."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
