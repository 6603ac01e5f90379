import numpy as np
import pytest

from somwatch import InputError
from tests.recordings.checks import NAN, assert_values, noted
from tests.test_values import SUCCEEDED, UNCERTAIN


def table(*columns):
    rows = enumerate(zip(*columns, strict=True))
    names = ";".join("abc"[: len(columns)])
    return f"time;{names}\n" + "".join(f"{1_700_000_000 + k};{';'.join(row)}\n" for k, row in rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1.234.567", "12"], [1234567, 12]),
        (["1\xa0234,5", "1'234,5"], [1234.5, 1234.5]),
        (["1,5E-3", "-2,0e2"], [0.0015, -200]),
        (["\u22123.5", " 4 ", "\uff15"], [-3.5, 4, 5]),
        (["1,5-", "(2,5)", "-"], [-1.5, -2.5, NAN]),
        (["$0.25", "-$0.27", "($1,234.50)", "€ 3.5", "$"], [0.25, -0.27, -1234.5, 3.5, NAN]),
        (["1.5 bar", "2 bar", "Bad"], [1.5, 2, NAN]),
        (["45,5%", "46%"], [45.5, 46]),
        (["ON", "off", "Bad"], [1, 0, NAN]),
        (["12.5", "Off"], [12.5, NAN]),
        (["0 Bad", "0 Bad"], [NAN, NAN]),
        (["inf", "NaN", "", "1e999", "#DIV/0!", "approx 3"], [NAN] * 6),
    ],
)
def test_cells_become_numbers_or_missing_values(parse, cells, values):
    assert_values(parse(table(cells)), [[value] for value in values])


def test_an_unclear_number_follows_its_column_and_then_its_file(parse):
    assert_values(parse(table(["1.234", "0.5"], ["0,5", "1,234"])), [[1.234, 0.5], [0.5, 1.234]])
    assert_values(parse(table(["1.234", "2.345"], ["0,5", "1,5"])), [[1234, 0.5], [2345, 1.5]])


def test_one_stray_comma_does_not_turn_decimals_into_thousands(parse):
    assert parse(table(["1.234"] * 50 + ["1,5"])).values[[0, -1], 0].tolist() == [1.234, 1.5]


def test_a_number_that_nothing_settles_names_the_option(parse):
    content = table(["12", "1,234"])
    with pytest.raises(InputError, match=r"line 3, column 'a': '1,234' can be read two ways. Give --decimal"):
        parse(content)
    assert_values(parse(content, decimal=","), [[12], [1.234]])
    assert_values(parse(content, decimal="."), [[12], [1234]])


def test_status_texts_are_counted_by_sensor_up_to_a_limit(parse):
    recording = parse(table(["Bad", "Bad", "I/O Timeout"] + ["1"] * 27, [f"code x{k}" for k in range(30)]))
    assert recording.status["a"] == {"Bad": 2, "I/O Timeout": 1}
    assert (len(recording.status["b"]), recording.status["b"]["other text"]) == (21, 10)
    assert noted(recording, "33 values counted as missing")


def test_a_model_says_which_sensors_take_switch_words(parse):
    content = table(["1", "Off", "0"], ["Off", "Off", "Off"], ["On", "Off", "On"])
    assert_values(parse(content), [[1, 0, 1], [NAN, 0, 0], [0, 0, 1]])
    assert_values(parse(content, switches={"A": True, "b": False}), [[1, NAN, 1], [0, NAN, 0], [0, NAN, 1]])


def test_a_code_of_192_is_good_however_late_the_first_one_comes(parse, small_blocks):
    rows = "".join(f"{1_700_000_000 + k};5;{code}\n" for k, code in enumerate([0] * 40 + [192, 0]))
    assert np.array_equal(parse("time;a;quality\n" + rows).values[-2:, 0], [5, NAN], equal_nan=True)


def test_off_stays_a_status_in_a_later_block_without_numbers(parse, small_blocks):
    assert_values(parse(table(["1.5"] + ["Off"] * 80)), [[1.5]] + [[NAN]] * 80)


@pytest.mark.parametrize(
    ("names", "rows", "values"),
    [
        ("a;a.Quality;b", ["1;192;2", "0;0;3"], [[1, 2], [NAN, 3]]),
        ("a;Quality;b;Quality", ["1;Good;2;Bad", "0;Bad;3;Good"], [[1, NAN], [NAN, 3]]),
        ("a;b;status", ["1;2;Good", "0;0;Uncertain"], [[1, 2], [NAN, NAN]]),
        ("a;a_status", ["5;OK", "0;Bad"], [[5], [NAN]]),
        ("a;quality", ["1;216", "0;0"], [[1], [NAN]]),
        ("a;quality", ["1;true", "0;false"], [[1], [NAN]]),
        ("a;StatusCode", ["1;0", "0;2147483648"], [[1], [NAN]]),
        ("a;Quality", [f"1;{SUCCEEDED}", f"0;{UNCERTAIN}"], [[1], [NAN]]),
        ("a;quality", ["1;0", "2;1152"], [[1], [2]]),
        ("wine;quality", ["5;7", "6;0"], [[5, 7], [6, 0]]),
        ("pump;pump_status", ["5;1", "0;0"], [[5, 1], [0, 0]]),
        ("steam;steam_quality", ["5;0.98", "6;0.97"], [[5, 0.98], [6, 0.97]]),
    ],
)
def test_quality_columns_hide_bad_values_and_lookalikes_stay_sensors(parse, names, rows, values):
    assert_values(parse(f"time;{names}\n1700000000;{rows[0]}\n1700000060;{rows[1]}\n"), values)
