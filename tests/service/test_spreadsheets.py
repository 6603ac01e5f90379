import csv
import io

import pytest

from somwatch_service.spreadsheets import as_plain_text


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@Ana", " =1+1", "\tx", "\rx"])
def test_what_a_spreadsheet_would_run_gets_an_apostrophe(text):
    assert as_plain_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "Pump 1", "a=b", "line-2", "worn; see the log", "1,-2"])
def test_other_text_stays(text):
    assert as_plain_text(text) == text


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("text", ["x;=1+1;", "x; @a", "x\t-1\t", "x\n=1+1;", "\n=1+1", 'x;"=1+1";', "x,=1+1"])
def test_no_cell_is_a_formula_however_the_line_is_split(text, delimiter):
    file = io.StringIO(newline="")
    csv.writer(file).writerow(["first", as_plain_text(text), "last"])
    rows = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=delimiter)
    assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] == []
