"""Whatever is written in a known way reads back exactly; whatever else is read or refused, never a crash."""

import contextlib
import csv
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from somwatch import InputError
from somwatch.recordings import read_events, survey
from tests.recordings.checks import assert_values
from tests.recordings.test_layouts import LAYOUTS

fuzz = settings(
    max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

PATTERNS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d-%b-%y %H:%M:%S",
    "%Y%m%d%H%M%S",
]
CELLS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(["", "Bad", "I/O Timeout", "#N/A"])
PIECES = [
    *(
        "time",
        "date",
        "tag",
        "value",
        "quality",
        "label",
        "asset",
        "unit",
        "start",
        "end",
        "a",
        "a_status",
        "*",
    ),
    *("2025-03-13 06:00:00", "2025-10-26 02:30", "01/02/2025", "13-Mar-25", "06:00", "1700000000", "45729.5"),
    *(
        "20250313",
        "0",
        "192",
        "1,234",
        "1.234",
        "1,5",
        "1e999",
        "-3",
        "5 kg",
        "Bad",
        "on",
        "°C",
        "#",
        '"',
        "",
    ),
]
TABLES = st.integers(1, 5).flatmap(
    lambda width: st.lists(st.lists(st.sampled_from(PIECES), min_size=width, max_size=width), max_size=6)
)


@fuzz
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=20),
    start=st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)),
    pattern=st.sampled_from(PATTERNS),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_is_written_reads_back(
    parse, small_blocks, rows, start, pattern, separator, decimal, quoting, encoding
):
    moments = [start.replace(microsecond=0, tzinfo=UTC) + timedelta(minutes=k) for k in range(len(rows))]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["time", "Füllung", "b"])
    for moment, row in zip(moments, rows, strict=True):
        writer.writerow([moment.strftime(pattern), *(str(cell).replace(".", decimal) for cell in row)])
    recording = parse(
        text.getvalue().encode(encoding), day_first=not pattern.startswith("%m"), decimal=decimal
    )
    assert recording.sensors == ("Füllung", "b")
    assert_values(recording, [[np.nan if isinstance(cell, str) else cell for cell in row] for row in rows])
    assert recording.times.tolist() == [moment.timestamp() for moment in moments]


def check_sound(parse, content, **options):
    try:
        recording = parse(content, **options)
    except InputError as error:
        message = str(error)
    else:
        assert recording.values.shape == (len(recording), len(set(recording.sensors)))
        assert not np.isinf(recording.values).any()
        assert recording.times is None or np.isfinite(recording.times).all()
        assert survey(recording).rows == len(recording) > 0
        return
    assert message.startswith("export.csv")
    assert "\n" not in message


@pytest.mark.filterwarnings("error")
@fuzz
@given(TABLES, st.sampled_from(",; "), st.sampled_from(["", "time,tag,value", "start,end,label", "time,a,b"]))
def test_any_table_is_read_or_refused(parse, write, rows, separator, header):
    content = "\n".join(map(separator.join, [header.split(","), *rows]))
    check_sound(parse, content, timezone="Europe/Berlin")
    with contextlib.suppress(InputError):
        assert all(event.start <= event.end for event in read_events(write(content)))


@pytest.mark.filterwarnings("error")
@fuzz
@given(st.sampled_from(list(LAYOUTS.values())), st.integers(0, 150), st.integers(0, 9), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused(parse, content, at, lost, added):
    content = content if isinstance(content, bytes) else content.encode()
    check_sound(parse, content[:at] + added + content[at + lost :])
