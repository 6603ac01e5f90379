"""Opening a file as a table. Its first bytes say what kind it is, whatever it is called."""

import csv
import fnmatch
import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from somwatch.recordings.delimited import text_table
from somwatch.recordings.header import SAMPLE_ROWS, find_header
from somwatch.recordings.notes import Notes, listed, quoted
from somwatch.recordings.table import Table, block_rows, frame_table, numbered

MAX_WORKBOOK_BYTES = 1 << 30  # unpacked; a workbook cannot be read a part at a time
MAX_SHEET_CELLS = 50_000_000
_PARQUET_BLOCKS = 10  # read at once

_DAMAGED = (EOFError, gzip.BadGzipFile, zlib.error, zipfile.BadZipFile, csv.Error, pl.exceptions.PolarsError)


@contextmanager
def open_table(path: Path, sheet: str | None) -> Iterator[Table]:
    """The file's table. Damage that is found while the block runs is reported as the file's."""
    notes = Notes(path.name)
    if path.exists() and not path.is_file():
        raise Notes(str(path)).error("a file is needed here, not a folder or a pipe.")
    with path.open("rb") as file:
        magic = file.read(4)
    try:
        if magic == b"PAR1":
            yield _parquet_table(path, notes)
        elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            yield _workbook_table(path, sheet, notes)
        else:
            yield text_table(path, magic.startswith(b"\x1f\x8b"), Notes(path.name, "line"))
    except _DAMAGED as error:
        raise notes.error(f"it is damaged or cut short ({_first_line(error)}). Export it again.") from error


def _parquet_table(path: Path, notes: Notes) -> Table:
    scan = pl.scan_parquet(path, glob=False)
    names = scan.collect_schema().names()

    def frames(columns: list[str]) -> Iterator[pl.DataFrame]:
        # By slices, since polars' own batches read ahead by gigabytes.
        rows = block_rows(len(columns))
        for start in range(0, scan.select(pl.len()).collect().item(), rows * _PARQUET_BLOCKS):
            part = scan.slice(start, rows * _PARQUET_BLOCKS).collect()
            yield from part.rename(dict(zip(names, columns, strict=True))).iter_slices(rows)

    def reader(columns: list[str]) -> Iterator[pl.DataFrame]:
        return numbered(frames(columns), 1)

    return Table(["" if name == "__index_level_0__" else name for name in names], (), reader, notes)


def _workbook_table(path: Path, sheet: str | None, notes: Notes) -> Table:
    import fastexcel

    if zipfile.is_zipfile(path):
        _check_workbook_size(path, notes)
    try:
        book = fastexcel.read_excel(path)
        names = book.sheet_names
        if sheet is None:
            sheet = max(names, key=lambda name: book.load_sheet(name, n_rows=0).total_height)
            if len(names) > 1:
                notes.add(f"read the longest of its sheets, {quoted(sheet)}. --sheet picks another.")
        elif sheet not in names:
            raise notes.error(f"it has no sheet {quoted(sheet)}, only {listed(names)}.")
        texts, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        raise notes.error(f"it is not a readable workbook ({_first_line(error)}).") from error
    top = [[(cell or "").strip() for cell in row] for row in texts.head(SAMPLE_ROWS).rows()]
    header = find_header(top, notes)
    cells = pl.DataFrame([_exact(text, numbers[text.name]) for text in texts]).slice(header.first_row)
    return frame_table(cells, header.names, notes, header.units, header.first_row + 1, header.above)


def _check_workbook_size(path: Path, notes: Notes) -> None:
    """The library makes room for the whole rectangle around a sheet's cells, and aborts if there is none."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise notes.error("it unpacks to more than 1 GB. Save it as CSV.")
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"', sheet.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    cell = (corner[1] + corner[2]).decode()
                    raise notes.error(
                        f"a sheet reaches to cell {cell}. Clear stray cells, or save it as CSV."
                    )


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Text with every digit of its numbers: as text, the library rounds them to nine places."""
    if texts.str.contains(r"[0-9]\.[0-9]{3},[0-9]").any():
        return texts  # numbers typed as text, among which the library would misread 1.234
    # A fourth decimal keeps a true number such as 1.234 from being taken for a thousand and more.
    exact = numbers.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"(\.[0-9]{3})$", "${1}0")
    return exact.zip_with(texts.str.contains(r"^-?[0-9]+(\.[0-9]+)?$").fill_null(False), texts)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:120]
