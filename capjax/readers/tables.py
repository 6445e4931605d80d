"""Tables as spreadsheets save them: Excel workbooks, and CSV in the usual encodings and delimiters."""

import csv
import io
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from capjax.errors import CapjaxError, missing_extra

MAX_BYTES = 2**29
"""Of a file, and of a workbook once unpacked."""
MAX_ROWS, MAX_COLUMNS = 1_100_000, 256
_HEADER_WITHIN = 50
_Grid = Iterator[Sequence[Any]]


def read_table(path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields ("file:row", cells by column) for each row that is not blank.

    The header is the first row that holds all of `columns`, in any case and order; rows above it are ignored.
    """
    if not path.is_file():
        raise CapjaxError(f"{path}: there is no such file; check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    for grid in _workbook(path) if zipfile.is_zipfile(path) else _delimited(path):
        rows = ((number, [_text(cell) for cell in row]) for number, row in enumerate(grid, start=1))
        if header := _find_header(rows, columns, path):
            for number, cells in rows:
                if number > MAX_ROWS:
                    raise CapjaxError(f"{path}: is over the limit of {MAX_ROWS:,} rows; split it.")
                if any(cells):
                    yield (
                        f"{path}:{number}",
                        {name: cells[at] if at < len(cells) else "" for name, at in header.items()},
                    )
            return
    raise CapjaxError(f"{path}: has no header row with the columns {', '.join(columns)}; restore them.")


def _find_header(rows: Iterator[tuple[int, list[str]]], columns: Collection[str], path: Path) -> dict[str, int]:
    for _, (number, cells) in zip(range(_HEADER_WITHIN), rows, strict=False):
        names = [cell.lower() for cell in cells]
        if all(column in names for column in columns):
            if repeated := [column for column in columns if names.count(column) > 1]:
                raise CapjaxError(f"{path}:{number}: has two columns named {repeated[0]}; keep one.")
            return {column: names.index(column) for column in columns}
    return {}


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _workbook(path: Path) -> Iterator[_Grid]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra("reading a workbook", "sheets") from None
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise _too_large(path)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # Of features that we do not read.
            sheets = openpyxl.load_workbook(file, read_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs state them wrongly.
            grids = [[row[:MAX_COLUMNS] for row in sheet.iter_rows(values_only=True)] for sheet in sheets]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        raise CapjaxError(f"{path}: is not a readable Excel workbook; save it as .xlsx or .csv.") from None
    return map(iter, grids)


def _delimited(path: Path) -> Iterator[_Grid]:
    try:
        import charset_normalizer
    except ImportError:
        raise missing_extra("reading a table", "sheets") from None
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1, preemptive_behaviour=False).best()
    if text is None or "\0" in str(text):
        raise CapjaxError(f"{path}: is neither text nor an Excel workbook; save it as .xlsx or as UTF-8 .csv.")
    return (_csv_rows(path, str(text), delimiter) for delimiter in ",;\t")


def _csv_rows(path: Path, text: str, delimiter: str) -> _Grid:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise CapjaxError(f"{path}:{reader.line_num}: is not valid CSV ({error}); save it again.") from None


def _too_large(path: Path) -> CapjaxError:
    return CapjaxError(f"{path}: is over the limit of {MAX_BYTES // 2**20} MiB; save it as .csv, or split it.")
