"""Event lists as maintenance systems, controllers and people write them."""

import math

import numpy as np
import pytest

from somwatch import InputError
from somwatch.recordings import EventOptions, ReadOptions, Recording, label_recordings, read_events
from tests.recordings.checks import at, noted

A, B = "2025-03-13 21:40", "2025-03-13 22:20"
LISTS = [
    f"Start,Stop,Reason\n{A},{B},Pump trip",
    f"Timestamp start,Timestamp end,Duration,Status,Code,Message\n{A},{B},00:40:00,Stop,710,Pump trip",
    "date,start,stop,label\n2025-03-13,21:40,22:20,Pump trip",
    "Startdatum;Startzeit;Enddatum;Endzeit;Störung\n13.03.2025;21:40;13.03.2025;22:20;Pump trip",
    "End date,End time,Start date,Start time,Cause\n3/13/25,10:20 PM,3/13/25,9:40 PM,Pump trip",
    f"WONUM,DESCRIPTION,STATUS,REPORTDATE,ACTSTART,ACTFINISH\nW1,Pump trip,CLOSE,2025-03-12 08:00,{A},{B}",
    f"Alarm ID,TimeOn,TimeAck,TimeOff,Alarm text,Priority\n7,{A},2025-03-13 21:45,{B},Pump trip,High",
    f"Nro,Alku,Loppu,Kuka,Kuvaus\n1,{A},{B},Kim,Pump trip",
    f"{A},{B},Pump trip",
    f"When,Downtime (min),Problem\n{A},40,Pump trip",
    f"Occurred,Duration,Event type,Description\n{A},0:40:00,Alarm,Pump trip",
    f"start,duration,fault\n{A},0h 40min,Pump trip",
    f"Period,What\n{A} to {B},Pump trip",
    "Date,Time,What\n2025-03-13,21:40 - 22:20,Pump trip",
    f"start,end,label\n{A},22:20,Pump trip",
    "Start (UTC+1),End (UTC+1),Fault\n2025-03-13 22:40,2025-03-13 23:20,Pump trip",
    "start_time,end_time,name\n1741902000,1741904400,Pump trip",
    f"from,to,state\n2025-03-13 20:00,{A},Running\n{A},{B},Pump trip\n{B},,Running",
    # Logs of changes
    f"Time,Status\n2025-03-13 20:00,Running\n{A},Pump trip\n2025-03-13 22:00,Pump trip\n{B},Running",
    f"Time,Main status,Status text\n{B},0,Turbine in operation\n{A},62,Pump trip",
    f"time,state,reason\n{A},Down,Pump trip\n{B},Up,Seal replaced",
    f"Time,Message,State\n{A},Pump trip,ACTIVE\n2025-03-13 21:45,Pump trip,ACK\n{B},Pump trip,CLEARED",
    "Date;Time;Alarm;Value\n13.03.2025;21:40;Pump trip;1\n13.03.2025;22:20;Pump trip;0",
    f"Changed at,Old status,New status\n{A},Running,Pump trip\n{B},Pump trip,Running",
    f"time,Pump trip\n{A},ON\n{B},OFF",
    f"time,text\n{A},Pump trip\n{B},Pump trip - cleared",
]


@pytest.mark.parametrize("content", LISTS, ids=lambda content: content.partition("\n")[0])
def test_each_list_gives_the_same_event(write, content):
    (event,) = read_events(write(content))
    assert (event.label, event.start, event.asset) == ("Pump trip", at(A), None)
    assert at(B) - 0.01 < event.end <= at(B)


def test_an_end_on_the_clock_may_be_past_midnight(write):
    (event,) = read_events(write("date,from,to,fault\n2025-03-13,23:00,01:00,leak\n"))
    assert event.end == at("2025-03-14 01:00")


@pytest.mark.parametrize("end", ["", "-", "NULL", "ongoing", "9999-12-31 23:59:59", "0000-00-00 00:00:00"])
@pytest.mark.parametrize("earlier", ["", "2025-03-12 06:00,2025-03-12 07:00,wear\n"])
def test_an_open_event_runs_to_the_end(write, earlier, end):
    recording = Recording(("a",), np.ones((8, 1)), at(A) + 600 * np.arange(-5.0, 3))
    (labelled,) = label_recordings([recording], write(f"start,end,label\n{earlier}{A},{end},leak\n"))
    assert labelled.labels.tolist() == ["normal"] * 4 + [""] + ["leak"] * 3
    assert noted(labelled, "without an end")


def test_each_machine_has_its_own_status(write):
    path = write(f"time,where,status\n{A},p1,leak\n2025-03-13 21:50,p2,wear\n{B},p1,OK\n")
    times, assets = np.repeat([at(A), at(B)], 2), np.array(["P1", "P2"] * 2, object)
    (labelled,) = label_recordings([Recording(("a",), np.ones((4, 1)), times, None, assets)], path, None, 0)
    assert labelled.labels.tolist() == ["leak", "normal", "normal", "wear"]


@pytest.mark.parametrize(
    ("content", "option", "given"),
    [
        (f"a,b,c,d\n2025-03-12 06:00,{A},{B},leak", "--event-start", {"start": "b", "end": "c"}),
        (f"time,status\n{A},leak\n{B},Bereit", "--event-normal", {"normal": ("bereit",)}),
        (f"time,part\n{A},gearbox", "--event-duration", {"duration_s": 2400}),
        (f"start,end,a,b\n{A},{B},7,8", "--event-label", {"label": "a"}),
    ],
)
def test_what_is_unclear_names_the_option_that_settles_it(write, content, option, given):
    with pytest.raises(InputError, match=option):
        read_events(write(content))
    (event,) = read_events(write(content), ReadOptions(events=EventOptions(**given)))
    assert event.start == at(A)
    assert math.isclose(event.end, at(B))


def test_a_duration_needs_its_unit(write):
    with pytest.raises(InputError, match="line 2, column 'duration': '40' is no length of time"):
        read_events(write(f"start,duration,label\n{A},40,leak\n"))


@pytest.mark.parametrize(
    "minutes",
    [("1,200", "40.5"), ("1.200", "40,5"), ("1\xa0200", "40,5"), ("1.2E+03", "40.5"), ("20h", "40.5")],
)
def test_lengths_are_numbers_like_any_others(write, minutes):
    rows = "".join(f"2025-03-1{3 + k} 06:00;{length};Trip\n" for k, length in enumerate(minutes))
    events = read_events(write(f"start;downtime [min];reason\n{rows}Total;1240;\n"))
    assert [event.end - event.start for event in events] == [1200 * 60, 40.5 * 60]


def test_a_length_that_can_be_read_two_ways_is_refused(write):
    log = write("start;downtime [min];reason\n2025-03-13 06:00;1,200;Trip\n2025-03-15 06:00;40;Trip\n")
    with pytest.raises(InputError, match="two ways"):
        read_events(log)
    assert [event.end - event.start for event in read_events(log, ReadOptions(decimal="."))] == [72_000, 2400]
