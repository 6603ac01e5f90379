import pytest

from somwatch.recordings import read_events
from tests.recordings.checks import noted


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["NORMAL ", "Seal leak", "seal_leak", "SEAL  LEAK"], ["normal", *["Seal leak"] * 3]),
        (["normal", "NA", "#N/A", "null", "-"], ["normal", "", "", "", ""]),
        (["0.00", "1.00", "1", "10"], ["normal", "1", "1", "10"]),
    ],
)
def test_spellings_of_a_label(parse, written, meant):
    assert parse("a,label\n" + "".join(f"1.5,{text}\n" for text in written)).labels.tolist() == meant


def test_the_first_spelling_holds_through_a_long_file_and_is_reported(parse, small_blocks):
    recording = parse("a,label\n" + "1.5,Leak\n" * 200 + "1.5,leak\n" * 200)
    assert set(recording.labels) == {"Leak"}
    assert noted(recording, "'leak' was read as 'Leak'")


def test_events_are_spelled_by_the_same_rules(write):
    rows = "".join(f"2025-03-13,2025-03-14,{text}\n" for text in ("Leak", "leak", "0", "Exclude"))
    events = read_events(write("start,end,label\n" + rows))
    assert [event.label for event in events] == ["Leak", "Leak", "normal", "exclude"]


def test_labels_under_another_name_are_pointed_out(parse):
    assert noted(parse("a,state\n1.5,NORMAL\n2.5,BROKEN\n"), "'state' looks like labels")
