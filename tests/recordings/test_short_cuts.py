"""Reading regular lines straight from their bytes gives what reading every cell as text does."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest

from somwatch import InputError
from somwatch.recordings import delimited, regular_lines, times
from somwatch.recordings.line_block import line_block

PATTERNS = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%S-03:30"),
    *("%d.%m.%Y %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M UTC"),
]
ODD_TIMES = [
    *("", "Total", "2024-02-30 00:00:00", "2024-02-29 24:00:00", "2024-13-01 00:00:00"),
    *("2024-02-29 23:59:60", "2024-02-29 23:60:00", "0000-01-01 00:00:00", "29.02.2023 00:00:00"),
    *("13/02/2024 00:00", "01/02/2024 00:00"),
]
ODD_CELLS = [
    *("", " ", "Bad", "I/O Timeout", "nan", "-inf", "on", "-", ".", "-.", "1e", "1e999", "1-", "--1"),
    *("1..2", "é", " 1", "+1", "-0", "5.", "-.5", "1.234", "0,5", "1.234.567", '"2"', '""', '"a;b"', '2"'),
    *("1 kW", "3 {down}", "9007199254740993", "1:5", "1/2", "1 ", "0x10", "1_0", "1d5", "NA", "null"),
]
LABELS = [
    "normal",
    "",
    "leak",
    "Leak",
    "a leak",
    "b leak",
    "x^" * 20 + "x",
    "y^" + "x^" * 19 + "x",
    "a long name",
    "b long name",
]


def numeral(chance):
    digits = "".join(chance.choices("0123456789", k=chance.choice([1, 2, 5, 6, 7, 8, 9, 17, 20])))
    at = chance.randint(0, len(digits))
    exponent = chance.choice(["", "", "", "", "e5", "E-07", "e+30"])
    return chance.choice(["", "-"]) + digits[:at] + chance.choice(["", ".", "."]) + digits[at:] + exponent


def untidy_file(seed):
    chance = random.Random(seed)
    start = datetime(2024, 2, chance.choice([2, 11, 28]), 9, 0, 0, 250_000)
    patterns, change = chance.choices(PATTERNS, k=2), chance.choice([45, 60, 60])
    rows, label = [], "normal"
    for k in range(60):
        label = chance.choice(LABELS) if chance.random() < 0.3 else label
        moment = (start + timedelta(minutes=67 * k)).strftime(patterns[k >= change])
        rows.append([moment, "1.125", str(k // 20), numeral(chance), chance.choice(["", "Bad", "7"]), label])
    for _ in range(chance.randint(0, 5)):
        column = chance.randrange(5)
        chance.choice(rows)[column] = chance.choice(ODD_CELLS if column else ODD_TIMES)
    rows = [["time", "a", "b", "c", "d", "label"], *rows[:: chance.choice([1, 1, 1, -1])]]
    order = chance.choice([range(6), range(5, -1, -1), [2, 4, 0, 1, 5, 3]])
    end = chance.choice(["\n", "\r\n"])
    return end.join(";".join(row[k] for k in order) for row in rows) + end * chance.randint(0, 2)


@pytest.mark.parametrize("seed", range(12))
def test_an_untidy_file_reads_the_same_by_every_path(parse, monkeypatch, seed):
    content = untidy_file(seed)

    def outcome():
        try:
            recording = parse(content, keep_untimed=seed % 2 == 0)
        except InputError as error:
            return str(error)
        return vars(recording) | {
            "labels": recording.labels.tolist(),
            "signs": np.signbit(np.nan_to_num(recording.values)),
        }

    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1200)
    monkeypatch.setattr(regular_lines, "FEW_CELLS", 1000 * (seed % 3 == 0))
    direct = []
    for compiled in (False, True):
        monkeypatch.setattr(delimited, "worth_compiled", lambda _, compiled=compiled: compiled)
        direct.append(outcome())
    monkeypatch.setattr(delimited, "regular_lines", lambda *_: None)
    monkeypatch.setattr(times, "from_aligned", lambda *_: None)
    np.testing.assert_equal(direct, [outcome()] * 2)


@pytest.mark.parametrize("compiled", [False, True])
def test_numbers_are_the_nearest_floats(compiled):
    chance = random.Random(0)
    rows = [[numeral(chance) for _ in range(3)] for _ in range(7000)]
    content = "\n".join(map(",".join, rows)).encode()
    lines = regular_lines.regular_lines(content, ",", list("abc"), compiled)
    values, failed = line_block(lines, 1).numbers(list("ca"))
    assert not failed
    assert values.tobytes() == np.array([[float(c), float(a)] for a, _, c in rows]).tobytes()
