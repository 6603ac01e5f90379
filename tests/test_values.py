"""The rules for one cell, and that the reader of files applies the same ones to a column."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from somwatch.recordings import ReadOptions, as_recordings
from somwatch.values import epoch_seconds, moment, number, quality, sensor_value, switches

NAN = math.nan
# As Telegraf and benthos-umh word two of OPC UA's codes.
SUCCEEDED = "The operation succeeded. StatusGood (0x0)"
UNCERTAIN = (
    "Communication to the data source has failed. The variable value is the last value that had a good "
    "quality. StatusUncertainNoCommunicationLastUsableValue (0x408F0000)"
)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (" 7 ", 7),
        ("12,5", 12.5),
        ("1.234", 1.234),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1 234,5", 1234.5),
        ("(12.5)", -12.5),
        ("\u22123", -3),
        *((cell, NAN) for cell in (None, "", "null", "NaN", "1e999", math.inf)),
        *((cell, None) for cell in ("1,234", "1_000", "0x10", "Bad", True, [1], 10**400)),
    ],
)
def test_numbers(cell, value):
    np.testing.assert_equal(number(cell), value)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"0127,.- '()e_\u2212\uff15", "234", "000", "Off"]), min_size=1, max_size=6))
def test_a_column_reads_as_its_cell_does(parts):
    cell = "".join(parts)
    value = sensor_value(cell, is_switch=False)
    # The second cell settles the decimal mark as a lone cell has it, and shows that there is no unit.
    columns = {"time": [1.7e9, 1.8e9, 1.9e9], "a": [cell, "0.5", "0.5"]}
    (recording,) = as_recordings(columns, ReadOptions(switches={"a": False}))
    assume(value is not None or not re.search(r",\d{3}", cell))  # 1,234, which only a column can settle
    np.testing.assert_equal(recording.values[0, 0], NAN if value is None else value)


@pytest.mark.parametrize(
    ("cell", "value"),
    [(" HAND", 1), ("auto {ok}", 0), ("On", 1), ("0.0 {down}", NAN), ("{stale}", NAN), ("Local", None)],
)
def test_a_cell_with_flags_or_a_switch_s_own_words(cell, value):
    np.testing.assert_equal(sensor_value(cell, True, ("auto", "hand")), value)


def test_a_switch_is_a_sensor_that_normally_spans_0_to_1_or_rests_at_either():
    normal = {
        "pump": [0, 1, NAN],
        "averaged": [0, 0.4, 1],
        "always on": [1, 1, 1],
        "flow": [0, 50, 100],
        "pressure": [0.2, 0.4, 0.6],
        "dead": [NAN, NAN, NAN],
    }
    model = SimpleNamespace(states={}, sensors=tuple(normal), normal_sample=np.array(list(normal.values())).T)
    assert [name for name, is_switch in switches(model).items() if is_switch] == list(normal)[:3]


@pytest.mark.parametrize(
    ("cells", "good", "good_in_opc_da"),
    [
        (
            [None, "", "Good", "GOOD_LocalOverride", "OK (0x0)", "StatusGood (0x0)", SUCCEEDED, True],
            True,
            True,
        ),
        ([192, "192.0", 216, "0xC0"], True, True),
        ([0, "0", "0.0", 0x480], True, False),
        (
            ["Bad", "Bad (0x0)", "Uncertain", UNCERTAIN, "not good", False, 24, 64, 0x408F0000, -1, {}],
            False,
            False,
        ),
    ],
)
def test_qualities(cells, good, good_in_opc_da):
    for cell in cells:
        assert (cell, quality(cell).is_good(False), quality(cell).is_good(True)) == (
            cell,
            good,
            good_in_opc_da,
        )


def test_each_count_since_the_epoch_shows_its_own_unit():
    counts = [1_700_000_000, 1_700_000_001_000, 1_700_000_002_000_000, 1_700_000_003_000_000_000]
    seconds = [1.7e9 + k for k in range(4)]
    assert [moment(count) for count in counts] == epoch_seconds(np.array(counts, float)).tolist() == seconds
    assert as_recordings({"time": counts, "a": [1.0, 2.0, 3.0, 4.0]})[0].times.tolist() == seconds
