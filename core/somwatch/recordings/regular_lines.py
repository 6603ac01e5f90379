"""Text in which every line is one full row, with the place of each cell."""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

# Bytes read by one process, from which the time saved pays for loading the kernels, and for numba as well.
_WORTH_KERNELS, _WORTH_NUMBA = 4_000_000, 150_000_000
FEW_CELLS = 1000  # up to here, Python is done before polars has started
_PIECE_BYTES = 1 << 17  # at once, so that numpy's steps stay in the cache
_FEWEST_BYTES = 8  # that the compiled pass can read
_NEWLINE, _QUOTE = b'\n"'

Bytes = NDArray[np.uint8]
Places = NDArray[np.int32]


_bytes_read = 0


def worth_compiled(file_bytes: int) -> bool:
    """Whether to read this file with the kernels. The result is the same either way."""
    global _bytes_read
    _bytes_read += file_bytes
    return _bytes_read >= (_WORTH_KERNELS if "numba" in sys.modules else _WORTH_NUMBA)


class RegularLines:
    """The bytes, and where their cells end: cell `k` lies between `edges[k]` and `edges[k + 1]`."""

    def __init__(self, content: bytes, edges: Places, separator: str, columns: list[str], compiled: bool):
        self.content, self.edges, self.separator, self.compiled = content, edges, separator, compiled
        self.codes = np.frombuffer(content, np.uint8)
        self.places = {name: k for k, name in enumerate(columns)}

    def bounds(self, cells: Places) -> tuple[Places, Places]:
        places = cells.astype(np.intp)
        return self.edges.take(places) + 1, self.edges[1:].take(places)

    def few_texts(self, cells: Places) -> list[str]:
        starts, ends = self.bounds(cells)
        return [self.content[a:b].decode() for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]

    def texts(self, cells: Places) -> pl.Series:
        """Null where a cell is empty."""
        if len(cells) <= FEW_CELLS:
            return pl.Series([text or None for text in self.few_texts(cells)], dtype=pl.String)
        starts, ends = self.bounds(cells)
        content, lengths = self.content, ends - starts
        longest = max(int(lengths.max()), 1)
        if 2 * longest * len(cells) < len(content):  # polars copies all that it is to cut from
            taken = np.minimum(starts, len(content) - longest)
            content = self.windows(taken, longest).tobytes()
            starts += np.arange(0, len(content), longest, dtype=np.int32) - taken
        offsets = pl.Series(starts).scatter(np.flatnonzero(lengths == 0), None)
        cut = pl.first().bin.slice(pl.lit(offsets), pl.lit(pl.Series(lengths)))
        return pl.Series([content]).to_frame().select(cut).to_series().cast(pl.String)

    def windows(self, starts: Places, length: int) -> Bytes:
        """(starts, length) bytes."""
        every: NDArray[np.void] = np.ndarray(
            len(self.codes) - length + 1, f"V{length}", self.codes, strides=(1,)
        )
        return every[starts].view(np.uint8).reshape(-1, length)

    def parse(self, firsts: Places, names: Sequence[str], kind: type[pl.DataType]) -> pl.DataFrame:
        """The rows that begin with these cells, by polars. A cell that is not of this kind is null."""
        packed = self.content.startswith(b"x")  # as polars might think, since zlib begins so
        frame = pl.read_csv(
            b"\n" * packed + self.content,
            has_header=False,
            skip_lines=int(packed),
            separator=self.separator,
            quote_char=None,
            schema=dict.fromkeys(self.places, kind),
            ignore_errors=True,
        )[list(names)]
        rows = firsts // len(self.places)
        return frame if np.array_equal(rows, np.arange(frame.height)) else frame[rows]

    def plain_numbers(self, firsts: Places, names: Sequence[str]) -> tuple[NDArray[np.float64], Places]:
        """(rows, columns) values, and the flat indices of the filled cells that were left NaN."""
        places = self.places_of(names)
        if self.compiled:
            from somwatch.recordings.line_kernels import plain_numbers

            return plain_numbers(self.codes, self.edges, firsts, places)
        values = self.parse(firsts, names, pl.Float64).to_numpy(order="c", writable=True)
        left = np.flatnonzero(np.isnan(values)).astype(np.int32)
        starts, ends = self.bounds(firsts[left // len(names)] + places[left % len(names)])
        return values, left[starts < ends]

    def places_of(self, names: Sequence[str]) -> Places:
        return np.array([self.places[name] for name in names], np.int32)


def regular_lines(content: bytes, separator: str, columns: list[str], compiled: bool) -> RegularLines | None:
    """None unless every line is one full row, with quotes only around whole cells."""
    width, codes = len(columns), np.frombuffer(content, np.uint8)
    if width == 1 or len(codes) < _FEWEST_BYTES:
        return None
    edges, lines = _cell_ends(codes, ord(separator), compiled)
    edges[0], edges[-1] = -1, len(codes)
    edges, lines = (edges[:-1], lines) if codes[-1] == _NEWLINE else (edges, lines + 1)
    if len(edges) - 1 != lines * width or (codes[edges[width:-1:width]] != _NEWLINE).any():
        return None
    if _QUOTE not in content:
        return RegularLines(content, edges, separator, columns, compiled)
    opened = np.flatnonzero(codes.take(edges[:-1] + 1, mode="clip") == _QUOTE)
    closing = edges[opened + 1] - 1
    paired = (codes[closing] == _QUOTE) & (closing > edges[opened] + 1)
    if not paired.all() or 2 * len(opened) != np.count_nonzero(codes == _QUOTE):
        return None
    return regular_lines(content.translate(None, b'"'), separator, columns, compiled)


def _cell_ends(codes: Bytes, separator: int, compiled: bool) -> tuple[Places, int]:
    """The places of separators and line feeds, with a spare one at each end; and how many are line feeds."""
    if compiled:
        from somwatch.recordings.line_kernels import cell_ends

        return cell_ends(codes, separator)
    lines, parts, spare = 0, [], np.empty(1, np.int32)
    for at in range(0, len(codes), _PIECE_BYTES):
        piece = codes[at : at + _PIECE_BYTES]
        feeds = piece == _NEWLINE
        lines += int(np.count_nonzero(feeds))
        parts.append((feeds | (piece == separator)).nonzero()[0].astype(np.int32) + at)
    return np.concatenate([spare, *parts, spare]), lines
