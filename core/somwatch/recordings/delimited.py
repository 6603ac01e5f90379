"""Text files with one row a line: CSV, TSV and blank-separated, plain or gzipped."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from somwatch.recordings.header import FEWEST_SAMPLE_ROWS, SAMPLE_ROWS, Header, find_header
from somwatch.recordings.headings import REMARKS
from somwatch.recordings.line_block import line_block
from somwatch.recordings.notes import Notes
from somwatch.recordings.patterns import CLOCK, is_number, is_time, key
from somwatch.recordings.regular_lines import regular_lines, worth_compiled
from somwatch.recordings.table import ROW, Block, Table, block_rows
from somwatch.recordings.text_file import open_text

if TYPE_CHECKING:
    from _csv import Reader

BLOCK_CHARACTERS = 8_000_000
_SAMPLE_CHARACTERS = 60_000
_BLANK = " "
_SEPARATORS = ("\t", ";", "|", ",")  # on a tie the comma loses, since it may be a decimal mark


def text_table(path: Path, zipped: bool, notes: Notes) -> Table:
    with open_text(path, zipped, notes) as text:
        lines, size = [], 0
        for line in islice(text.lines(), SAMPLE_ROWS):
            lines.append(line)
            if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(lines) >= FEWEST_SAMPLE_ROWS:
                break
    separator = _separator(lines)
    rows, line_after = [], [0]
    reader = csv.reader(_tidy(lines, separator), delimiter=separator, skipinitialspace=True)
    for row in reader:
        rows.append(list(map(str.strip, row)))
        line_after.append(reader.line_num)
    if separator == _BLANK:
        rows = [row[1:] if row[:1] == ["#"] and len(row) == len(rows[-1]) + 1 else row for row in rows]
    header = find_header(rows, notes)
    if separator == _BLANK:
        header = _align(header, rows[-1])
    blocks = partial(_Delimited(path, zipped, notes).blocks, separator, line_after[header.first_row])
    return Table(header.names, header.units, blocks, notes, header.above)


def _separator(lines: list[str]) -> str:
    """The separator that gives the most lines the same number of cells."""
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    text = "".join(lines)

    @cache
    def agreement(separator: str) -> int:
        if separator not in text:
            return 0
        if '"' in text:
            widths = list(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True)))
        else:
            widths = [line.count(separator) + 1 for line in lines]
        split = [width for width in widths if width > 1]
        enough = split and (2 * len(split) >= min(len(widths), 40) or widths[-5:] == split[-1:] * 5)
        return max(Counter(split).values()) if enough else 0

    best = max(_SEPARATORS, key=agreement)
    if not agreement(best):
        return _BLANK if any(len(line.split()) > 1 for line in lines[len(lines) // 2 :]) else ";"
    if best == "," and not any("," in line for line in lines[:1]):
        # Blank-separated numbers with decimal commas, or one column of them.
        words = lines[-1].split()
        if all(word.count(",") < 2 and not word.endswith(",") and _is_value(word) for word in words):
            return _BLANK
    return best


def _is_value(word: str) -> bool:
    return is_number(word) or is_time(word) or bool(re.fullmatch(r"[\d:]+", word))


def _tidy(lines: list[str], separator: str) -> list[str]:
    return [" ".join(line.split()) + "\n" for line in lines] if separator == _BLANK else lines


def _align(header: Header, row: list[str]) -> Header:
    """Between blanks, a date and its clock time are two cells under one name, and row numbers have none."""
    if len(row) != len(header.names) + 1:
        return header
    at = next((k for k in range(1, len(row)) if is_time(row[k - 1]) and re.match(CLOCK, row[k])), 0)
    names, units = ([*cells[:at], "", *cells[at:]] for cells in (header.names, header.units))
    return replace(header, names=names, units=units)


@dataclass(frozen=True)
class _Delimited:
    path: Path
    zipped: bool
    notes: Notes

    def blocks(self, separator: str, skip: int, columns: list[str]) -> Iterator[Block]:
        compiled = worth_compiled(self.path.stat().st_size * (4 if self.zipped else 1))
        with open_text(self.path, self.zipped, self.notes) as text:
            rest = text.lines()
            for _ in range(skip):
                next(rest)
            line = skip + 1
            while block := text.block(BLOCK_CHARACTERS):
                if not block.isascii() and (lost := block.find("\ufffd".encode())) >= 0:
                    remark = "some characters could not be read, and show as \ufffd. Save it as UTF-8."
                    self.notes.tally(remark, [line + block.count(b"\n", 0, lost)])
                if separator == _BLANK:
                    block = "".join(_tidy(block.decode().removesuffix("\n").split("\n"), separator)).encode()
                regular = regular_lines(block, separator, columns, compiled)
                if regular is None:
                    lines = io.StringIO(block.decode()).readlines()
                    reader = csv.reader(
                        chain(lines, rest), delimiter=separator, skipinitialspace=True, strict=True
                    )
                    yield from self._read_irregular(reader, len(lines), line, columns)
                    line += reader.line_num
                else:
                    yield (rows := line_block(regular, line))
                    line += rows.height

    def _read_irregular(
        self, reader: "Reader", lines: int, first_line: int, columns: list[str]
    ) -> Iterator[pl.DataFrame]:
        """Row by row, to know each one's line. A quoted cell may run on past the block's `lines`."""
        width, remarks = len(columns), bool(re.fullmatch(REMARKS, key(columns[-1])))
        rows: list[list[str]] = []
        numbers: list[int] = []
        while reader.line_num < lines:
            line = first_line + reader.line_num
            try:
                row = next(reader)
            except csv.Error as error:
                raise self.notes.error(f"its quotes do not pair up ({error}).", line) from None
            if len(row) != width or width == 1:
                row = self._fit(row, width, line, reader.dialect.delimiter, remarks)
            if row:
                rows.append(row)
                numbers.append(line)
            if rows and (len(rows) == block_rows(width) or reader.line_num >= lines):
                cells = dict(zip(columns, zip(*rows, strict=True), strict=True))
                frame = pl.DataFrame(cells, schema=dict.fromkeys(columns, pl.String))
                yield frame.select(pl.all().replace("", None)).hstack([pl.Series(ROW, numbers)])
                rows, numbers = [], []

    def _fit(self, row: list[str], width: int, line: int, separator: str, remarks: bool) -> list[str]:
        """A row of the table's width, or none for a blank line or a comment. It may lack its `remarks`."""
        if len(row) < 2 and not "".join(row).strip():
            return [""] if width == 1 else []  # in a lone column, that is how a missing value looks
        if len(row) == width:
            return row
        if row[0].startswith(("#", "```")):
            self.notes.tally("skipped as comments: {rows}.", [line])
            return []
        has_values = sum(map(_is_value, row)) > 1
        if has_values and (any(map(str.strip, row[width:])) or separator == _BLANK):
            remedy = (
                "Write NaN for a missing value" if len(row) < width else "Quote cells that hold the separator"
            )
            raise self.notes.error(f"it has {len(row)} cells, but the header has {width}. {remedy}.", line)
        if len(row) < width - remarks:
            self.notes.tally("cells are lacking in {rows}; the last columns count as empty there.", [line])
        elif any(map(str.strip, row[width:])):
            self.notes.tally("text beyond the last column was left out of {rows}.", [line])
        return row[:width] + [""] * (width - len(row))
