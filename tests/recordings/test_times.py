import numpy as np
import pytest

from somwatch import InputError
from tests.recordings.checks import at, noted


def table(times, name="time"):
    return f"{name};a\n" + "".join(f"{time};{k}\n" for k, time in enumerate(times))


@pytest.mark.parametrize(
    "written",
    [
        "2025-03-13T18:05:00Z",
        "2025-03-13 18:05",
        "2025/3/13 18:05:00.000",
        "2025-03-13T23:35:00+05:30",
        "2025-03-13 14:05:00-0400",
        "2025-03-13 19:05:00 +0100 CET",
        "2025-03-13 18:05:00 UTC",
        "13.03.2025 18:05",
        "13.3.25, 18:05:00,0",
        "13/03/2025 18.05.00",
        "3/13/25 6:05 PM",
        "13-Mar-25 18:05:00",
        "13. März 2025 18:05",
        "Mar 13, 2025 6:05:00 p.m.",
        "Thu, 13 Mar 2025 18:05:00 GMT",
        "20250313T180500Z",
        "20250313180500",
        "1741889100",
        "1741889100000",
        "1741889100000000000",
    ],
)
def test_forms_of_one_time(parse, written):
    assert parse(table([written])).times.tolist() == [at("2025-03-13 18:05")]


def test_midnight_noon_and_fractions(parse):
    times = parse(
        table(["3/13/2025", "3/13/2025 12:00:00.25 AM", "3/13/2025 12:00 PM", "3/13/2025 24:00"])
    ).times
    assert (times - at("2025-03-13")).tolist() == [0, 0.25, 43_200, 86_400]


def test_counts_of_days_and_of_elapsed_time(parse):
    assert parse(table(["45729,25", "45729,2506944444"])).times.tolist() == [
        at("2025-03-13 06:00") + s for s in (0, 60)
    ]
    assert parse(table([0, 1.5, 3], "Time [min]")).times.tolist() == [0, 90, 180]


def test_a_measured_duration_is_a_sensor(parse):
    assert parse(table([3, 5, 2, 6, 1, 4], "time")).sensors == ("time", "a")


def test_unclear_dates_name_the_option_that_settles_them(parse):
    content = table(["01/02/2025 06:00", "01/02/2025 07:00"])
    with pytest.raises(
        InputError, match=r"line 2, column 'time': '01/02/2025 06:00' .* --day-first or --month"
    ):
        parse(content)
    assert parse(content, day_first=True).times[0] == at("2025-02-01 06:00")
    assert parse(content, day_first=False).times[0] == at("2025-01-02 06:00")


def test_a_date_far_down_the_file_settles_the_order(parse, small_blocks):
    recording = parse(table([f"01/02/2025 06:{minute:02}" for minute in range(60)] + ["01/13/2025 06:00"]))
    assert recording.times[0] == at("2025-01-02 06:00")
    assert noted(recording, "month first")


def test_running_past_midnight_settles_the_order(parse):
    assert parse(table(["01/02/2025 23:00", "02/02/2025 00:00"])).times[0] == at("2025-02-01 23:00")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/01/2025", "02/01/2025", "03/01/2025"], "day or with the month"),
        (["13/01/2025", "01/14/2025"], "some begin with the day and some with the month"),
        (["25-03-13 06:00"], "begin or end with its year"),
        (["2025-03-13 06:00 IST"], "--timezone"),
        (["06:00:00", "06:01:00"], "no dates"),
        (["2025 day 072"], "line 2, column 'time': '2025 day 072' is not a time.*--time-format"),
    ],
)
def test_times_that_would_be_a_guess_are_refused(parse, times, message):
    with pytest.raises(InputError, match=message):
        parse(table(times))


def test_a_pattern_reads_any_form(parse):
    recording = parse(table(["2025 day 072 06h05"], "when"), time_format="%Y day %j %Hh%M")
    assert recording.times.tolist() == [at("2025-03-13 06:05")]


def test_an_impossible_date_is_reported(parse):
    recording = parse(table(["2025-02-28 06:00", "2025-02-30 06:00", "2025-03-01 06:00"]))
    assert recording.values[:, 0].tolist() == [0, 2]
    assert noted(recording, "no readable time: 1 row (line 3)")


def test_the_named_zone_applies_to_times_without_one_and_is_reported(parse):
    recording = parse(table(["2025-07-01 12:00", "2025-07-01 12:00Z"]), timezone="Europe/Berlin")
    assert recording.times.tolist() == [at("2025-07-01 10:00"), at("2025-07-01 12:00")]
    assert noted(recording, "Europe/Berlin")


CLOCKS_BACK = [f"2025-10-26 0{hour}:{minute:02}" for hour in (1, 2, 2, 3) for minute in range(0, 60, 5)]


@pytest.mark.parametrize("times", [CLOCKS_BACK, CLOCKS_BACK[::12], CLOCKS_BACK[::-1]])
def test_the_repeated_hour_is_told_apart_by_order(parse, small_blocks, times):
    recording = parse(table(times), timezone="Europe/Berlin")
    assert recording.times[0] == at("2025-10-25 23:00")
    assert set(np.diff(recording.times)) == {4 * 3600 / len(times)}
    assert noted(recording, "clocks go back")


def test_the_repeated_hour_without_a_zone_is_kept_and_reported(parse):
    recording = parse(table(CLOCKS_BACK))
    assert len(recording) == 48
    assert noted(recording, "steps back an hour at 1 row (line 26), as when clocks go back. Give --timezone")


def test_the_skipped_hour_is_kept_and_reported(parse):
    recording = parse(table(["2025-03-30 01:30", "2025-03-30 02:30"]), timezone="Europe/Berlin")
    assert np.diff(recording.times).tolist() == [3600]
    assert noted(recording, "skipped in spring")


@pytest.mark.parametrize("year", [1970, 2052])
def test_a_reading_years_from_its_neighbours_is_kept_and_reported(parse, year):
    recording = parse(table([f"{year if k == 2 else 2025}-03-13 06:0{k}" for k in range(5)]))
    assert len(recording) == 5
    assert noted(recording, "years from its neighbours' in 1 row (line 4)")
    assert not noted(recording, "steps back")
