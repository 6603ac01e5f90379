"""Plain files that must not be taken for something else, and exports in other languages and habits."""

from datetime import UTC, datetime

import numpy as np
import pytest

from somwatch.recordings import ReadOptions, TagMap, as_recordings, read, read_events

START = datetime(2025, 3, 13, 6, tzinfo=UTC).timestamp()
ROWS = 120


def at(minute):
    return f"{datetime.fromtimestamp(START + 60 * minute, UTC):%Y-%m-%d %H:%M}"


@pytest.fixture
def table(tmp_path):
    def write(*lines):
        path = tmp_path / "export.csv"
        path.write_text("\n".join(lines), "utf-8")
        return path

    return write


@pytest.mark.parametrize("heading", ["UV index,temp", "turbine,wind,power"])
def test_whole_numbers_that_come_at_random_are_a_sensor(table, heading):
    whole = np.random.default_rng(0).integers(0, 5, ROWS)
    rows = (f"{at(k)},{whole[k]}" + f",{50 + np.sin(k):.2f}" * heading.count(",") for k in range(ROWS))
    recording = read(table(f"time,{heading}", *rows))
    assert (recording.sensors, recording.assets) == (tuple(heading.split(",")), None)
    assert recording.values[:, 0].tolist() == whole.tolist()


def test_an_engine_that_warms_up_is_no_fleet(table):
    recording = read(table("time,engine,oil", *(f"{at(k)},{20 + k // 4},{k / 7:.2f}" for k in range(ROWS))))
    assert (recording.sensors, recording.assets) == (("engine", "oil"), None)


def test_a_mode_that_is_logged_at_each_change_is_a_switch(table):
    rows = (f"{at(k * k)},{('Loaded', 'Unloaded')[k % 2]},{7.5 - 5 * (k % 2)}" for k in range(ROWS))
    recording = read(table("time,mode,pressure", *rows))
    assert (recording.sensors, len(recording)) == (("mode", "pressure"), ROWS)


def in_turns(table, name, words):
    return read(
        table(
            f"time,{name},flow", *(f"{at(k)},{words[k // 10 % len(words)]},{k / 7:.2f}" for k in range(ROWS))
        )
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("XV101", ("Closed", "Open", "Moving")),
        ("selector", ("Off", "Auto", "Hand", "Purge")),
        ("AHU.OpMode", ("Cool", "Heat", "Vent")),
        ("selector", ("0 - Off", "1 - Hand", "2 - Auto")),
    ],
)
def test_several_states_are_numbered(table, name, words):
    recording = in_turns(table, name, words)
    assert recording.values[:, 0].tolist() == [k // 10 % len(words) for k in range(ROWS)]
    assert recording.states == {name: tuple(map(str.lower, words))}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("operator", ("Ann", "Bob")),
        ("signed", ("Ann", "Bob", "Cy")),
        ("shift", ("Early", "Late", "Idle")),
        ("BatchID", ("B17", "B18")),
        ("where", ("North", "South", "East")),
        ("diagnosis", ("Healthy", "Leak")),
        ("fault", ("None", "Leak", "Stuck open")),
        ("status", ("No fault", "Leak", "Rub")),
    ],
)
def test_names_and_labels_are_no_states(table, name, words):
    recording = in_turns(table, name, words)
    assert np.isnan(recording.values[:, 0]).all()
    assert not recording.states
    assert any(f"no numbers in '{name}'" in note for note in recording.notes)


def test_a_state_that_is_seldom_used_is_no_failed_sensor(table):
    modes = ["Auto"] * 50 + ["Hand"] * 3 + ["Off"] * (ROWS - 53)
    recording = read(table("time,mode", *(f"{at(k)},{mode}" for k, mode in enumerate(modes))))
    assert recording.values[[0, 50, -1], 0].tolist() == [1, 2, 0]


def test_states_follow_their_tags(table):
    rows = (
        f"{at(k)},{tag},{('Cool', 'Heat', 'Vent')[k % 3]}"
        for k in range(ROWS)
        for tag in ("A.mode", "B.mode")
    )
    recording = read(table("time,tag,value", *rows), ReadOptions(tags=TagMap("{asset}.{sensor}")))
    assert recording.states == {"mode": ("cool", "heat", "vent")}
    assert not any("more than two words" in note for note in recording.notes)


def test_two_words_that_may_mark_faults_get_a_hint(table):
    assert any(
        "seem to mark faults: 'fault'" in note for note in in_turns(table, "fault", ("Clear", "Active")).notes
    )


def test_words_that_may_be_states_are_named_in_a_note(table):
    rows = (f"{at(k)},{('Heat', 'Cool', 'Vent')[k // 40]},{k / 7:.2f}" for k in range(ROWS))
    assert any("'ahu' has more than two words" in note for note in read(table("time,ahu,flow", *rows)).notes)


@pytest.mark.parametrize(
    ("heading", "good", "bad"), [("Qualité", "Good", "Bad"), ("Qualität", 192, 0), ("Q", 192, 24)]
)
def test_a_long_files_qualities_count_under_any_heading(table, heading, good, bad):
    rows = (
        f"{at(k // 2)};{('F1', 'P1')[k % 2]};" + (f"0;{bad}" if k == 10 else f"{k + 0.5};{good}")
        for k in range(ROWS)
    )
    recording = read(table(f"Zeit;Messstelle;Wert;{heading}", *rows))
    assert recording.sensors == ("F1", "P1")
    np.testing.assert_array_equal(recording.values[4:7], [[8.5, 9.5], [np.nan, 11.5], [12.5, 13.5]])


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("13 juin 2025 06h30", "2025-06-13 06:30"),
        ("13 juillet 2025 06:30", "2025-07-13 06:30"),
        ("13 de septiembre de 2025 06:30", "2025-09-13 06:30"),
        ("13/03/2025 06:30:00 p. m.", "2025-03-13 18:30"),
        ("13-mrt-2025 06:30", "2025-03-13 06:30"),
        ("13 marraskuuta 2025 06:30", "2025-11-13 06:30"),
        ("2025年3月13日 06:30", "2025-03-13 06:30"),
        ("2025. 3. 13. 06:30", "2025-03-13 06:30"),
    ],
)
def test_dates_in_other_languages(table, cell, time):
    recording = read(table("when;flow", f"{cell};1.5", f"{cell.replace('30', '31')};2.5"))
    first = datetime.fromisoformat(f"{time}Z").timestamp()
    assert recording.times.tolist() == [first, first + 60]


@pytest.mark.parametrize(
    "lines",
    [
        ("Début;Fin;Panne;Technicien", f"{at(0)};{at(60)};leak;Jean-Baptiste Dupont"),
        ("Stop time,Restart time,Cause", f"{at(0)},{at(60)},leak"),
        ("Start,End,Problem,Status", f"{at(0)},{at(60)},leak,Done", f"{at(99)},,noise,Cancelled"),
        ("TARGSTARTDATE,ACTSTART,ACTFINISH,PROBLEM", f"{at(99)},{at(0)},{at(60)},leak", f"{at(99)},,,noise"),
        ("Time,From status,To status", f"{at(0)},Running,leak", f"{at(60)},leak,Running"),
        ("Time,Message,State", f"{at(0)},leak,UNACK_ALM", f"{at(5)},leak,ACK_ALM", f"{at(60)},leak,ACK_RTN"),
        ("Time;Name;State", f"{at(0)};leak;Active, Unacknowledged", f"{at(60)};leak;Cleared, Acknowledged"),
    ],
)
def test_one_event_in_many_habits(table, lines):
    events = [(event.label, event.start, round(event.end)) for event in read_events(table(*lines))]
    assert events == [("leak", START, START + 3600)]


def test_of_two_clocks_the_one_that_states_its_zone_is_used(table):
    recording = read(
        table("Timestamp,Time UTC,flow", *(f"{at(k + 60)},{at(k)},{k / 7}" for k in range(ROWS)))
    )
    assert recording.times[0] == START
    received = read(table("time,Received UTC,flow", *(f"{at(k)},{at(k + 2)},{k / 7}" for k in range(ROWS))))
    assert received.times[0] == START


def test_elapsed_time_that_starts_again_is_no_date(table):
    recording = read(table("time,batch,temp", *(f"{k % 20},{k // 20},{k / 7:.2f}" for k in range(ROWS))))
    assert np.unique(recording.times).tolist() == list(range(20))


def test_fahrenheit_is_not_pooled_with_celsius(table):
    rows = (f"{at(k)},air,{'68.9,°F' if k == 5 else '20.5,°C'}" for k in range(ROWS))
    values = read(table("time,tag,value,unit", *rows)).values[:, 0]
    np.testing.assert_array_equal(values[4:7], [20.5, np.nan, 20.5])


@pytest.mark.parametrize("later", [90, 500])
def test_points_that_share_little_time_are_never_pooled_in_silence(tmp_path, later):
    for name, first in (("supply", 0), ("return", later)):
        rows = (f"{at(first + k)},{k / 7:.2f}" for k in range(ROWS))
        (tmp_path / f"{name}.csv").write_text("\n".join(["time,value", *rows]))
    first = as_recordings(tmp_path)[0]
    assert first.sensors == (("return", "supply") if later < ROWS else ("value",))
    assert any("--files-as" in note for note in first.notes)


@pytest.mark.parametrize("status", ["", "Completed"])
def test_a_work_order_without_a_problem_is_an_unnamed_fault(table, status):
    path = table("Start,End,Problem,Status", f"{at(0)},{at(9)},leak,Done", f"{at(20)},{at(29)},,{status}")
    assert [event.label for event in read_events(path)] == ["leak", "fault"]
