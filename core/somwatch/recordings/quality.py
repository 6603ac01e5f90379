"""Which readings a column of qualities marks as bad."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.patterns import key
from somwatch.recordings.table import as_text

BAD_QUALITY = "bad quality"

_GOOD = r"^(?:good|ok|true|valid|normal|gut)"
_WORDS = r"good|bad|uncertain|questionable"
_OPC_GOOD = (192, 255)
_OPC_UA_UNCERTAIN = 0x40000000  # this and above is not good


def is_quality(name: str, cells: list[str]) -> bool:
    """Whether a wide table's column holds qualities. A `pump_status` of 0 and 1 is a sensor."""
    words = {cell.lower() for cell in cells} - {"ok"}  # alone, OK may be a machine's state
    if words and all(re.match(_WORDS, word) for word in words):
        return True
    codes = {cell.removesuffix(".0") for cell in cells}
    return all(code.isdecimal() for code in codes) and (
        "192" in codes or (codes == {"0"} and "qual" in key(name))
    )


class QualityReader:
    """Reads one column of qualities. An empty cell is good."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._good: tuple[float, float] | None = None

    def bad(self, cells: pl.Series) -> NDArray[np.bool_]:
        text = as_text(cells).str.to_lowercase()
        codes = text.cast(pl.Float64, strict=False)
        good = text.str.contains(_GOOD) | (text == "")
        if codes.count():
            self._good = self._good or self._good_codes(cells.name, codes.drop_nulls())
            good |= codes.is_between(*self._good).fill_null(False)
        return ~good.to_numpy()

    def _good_codes(self, name: str, codes: pl.Series) -> tuple[float, float]:
        """Systems disagree on what 0 means, so the codes present and the column's name have to tell."""
        plain = key(name)
        if (
            codes.is_between(*_OPC_GOOD).any()
            or plain in ("dataintegrity", "opcquality")
            or re.search(".quality", plain)
        ):
            return _OPC_GOOD
        if re.search("valid|good", plain):
            return 1, 1
        if (codes >= _OPC_UA_UNCERTAIN).any():
            return 0, _OPC_UA_UNCERTAIN - 1
        usual = codes.mode().sort()[0]
        self._notes.add(f"in {quoted(name)}, the commonest code, {usual:g}, was taken to mean good.")
        return usual, usual
