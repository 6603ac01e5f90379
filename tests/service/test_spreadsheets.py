import pytest

from somwatch_service.spreadsheets import as_plain_text


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@Ana", " =1+1", "\n=1+1", "\tx", "\rx"])
def test_what_a_spreadsheet_would_run_gets_an_apostrophe(text):
    assert as_plain_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "Pump 1", "a=b", "line-2"])
def test_other_text_stays(text):
    assert as_plain_text(text) == text
