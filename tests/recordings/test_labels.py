import numpy as np
import pytest

from somwatch.recordings import Recording, read_events
from somwatch.recordings.labels import with_one_spelling
from tests.recordings.checks import noted


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["NORMAL ", "Seal leak", "seal_leak", "SEAL  LEAK"], ["normal", *["Seal leak"] * 3]),
        (["normal", "NA", "#N/A", "null", "-"], ["normal", "", "", "", ""]),
        (["Healthy", "no_fault", "Leak", "leak."], ["normal", "normal", "Leak", "Leak"]),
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


def test_a_fault_spelled_two_ways_in_two_recordings_is_one():
    first, second = (
        Recording(("a",), np.zeros((2, 1)), labels=np.array(labels, object), advice={labels[1]: "Look."})
        for labels in (["", "seal_leak"], ["Normal", "Seal leak"])
    )
    _, respelled = with_one_spelling([first, second])
    assert (respelled.labels.tolist(), respelled.advice) == (["normal", "seal_leak"], {"seal_leak": "Look."})
    assert "The label 'Seal leak' was read as 'seal_leak'." in respelled.notes
    assert second.labels[1] == "Seal leak"


def test_a_control_character_in_a_recordings_label_is_read_as_a_blank():
    recording = Recording(("a",), np.zeros((1, 1)), labels=np.array(["worn\r\nseal\x1b"], object))
    (read,) = with_one_spelling([recording])
    assert (read.labels.tolist(), len(read.notes)) == (["worn seal"], 1)
