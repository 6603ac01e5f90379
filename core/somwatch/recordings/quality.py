"""Columns of qualities: telling one from a sensor, and which readings it marks as bad."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somwatch.recordings.notes import Notes, quoted
from somwatch.recordings.patterns import key
from somwatch.recordings.table import as_text, encode
from somwatch.values import OPC_UA_UNCERTAIN, QualityCode, is_no_value, is_quality_text, number, quality

BAD_QUALITY = "bad quality"


def is_quality(name: str, cells: list[str], of_one_value: bool) -> bool:
    """Whether a wide table's column holds qualities. A `pump_status` of 0 and 1 is a sensor.

    OK and Fault are a machine's states, unless the column is `of_one_value`: the status of a lone point.
    """
    texts = {cell.lower().removesuffix(".0") for cell in cells}
    codes = {int(text) for text in texts if re.fullmatch("[0-9]{1,10}", text)}
    good = {text for text in texts if not text.isdecimal() and quality(text) is QualityCode.GOOD}
    words = {text for text in texts if is_quality_text(text) or (good and is_no_value(text))}
    words |= {text for text in texts if text[0] + text[-1] == "[]" and good}
    if of_one_value and good - {"true"}:
        return True
    if not all(text in words or text in (*good, "false") or text.isdecimal() for text in texts):
        return False
    opc_ua = max(codes, default=0) >= OPC_UA_UNCERTAIN and re.search("qual|code", key(name))
    if words or 192 in codes or opc_ua:
        return True
    # Under the very name it is enough that all codes are good ones, unless they could be a product's grades.
    all_good = all(quality(code) is not QualityCode.BAD for code in codes) and min(codes, default=0) < 256
    return "qual" in key(name) and all_good and bool(texts - {"ok"})


def holds_flags(cells: list[str]) -> bool:
    """Whether a column holds flags in braces, which are qualities under any name."""
    return bool(cells) and all(cell[0] == "{" and is_quality_text(cell) for cell in cells)


class QualityReader:
    """Reads one column of qualities. The column is one source, so 192 in it makes 0 bad."""

    def __init__(self, name: str, notes: Notes) -> None:
        self._name, self._notes = name, notes
        self._opc_da = bool(re.search("dataintegrity|.quality", key(name)))
        # The one good code, where the column has codes of its own instead of OPC's; 0 where it has not.
        self._own_code: float | None = 1 if re.search("valid|good", key(name)) else None

    def bad(self, cells: pl.Series) -> NDArray[np.bool_]:
        texts, rows = encode(cells)
        codes = list(map(quality, texts))
        self._opc_da |= QualityCode.OPC_DA_GOOD in codes
        if self._own_code is None and not self._opc_da:
            self._own_code = self._commonest(as_text(cells).cast(pl.Float64, strict=False).drop_nulls())
        own = None if self._opc_da else self._own_code or None
        good = [
            code.is_good(self._opc_da or own is not None) or (own is not None and number(text) == own)
            for text, code in zip(texts, codes, strict=True)
        ]
        return ~np.array(good, np.bool_)[rows]

    def _commonest(self, codes: pl.Series) -> float | None:
        if codes.is_empty():
            return None
        if (codes >= OPC_UA_UNCERTAIN).any():
            return 0
        usual: float = codes.mode().sort()[0]
        self._notes.add(f"in {quoted(self._name)}, the commonest code, {usual:g}, was taken to mean good.")
        return usual if quality(usual) is QualityCode.BAD else 0
