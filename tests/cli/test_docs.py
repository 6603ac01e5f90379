"""The tutorial and the other pages on this path, run as they are written."""

import re
import shlex
from pathlib import Path

from somwatch.recordings import read_events

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)


def run_line(somwatch, line):
    command, _, target = line.partition(" > ")
    program, *arguments = shlex.split(command)
    assert program == "somwatch"
    result = somwatch(*arguments)
    if target:
        Path(target.strip()).write_text(result.out)
    return result.out + result.err


def test_the_tutorial(somwatch):
    printed = {}
    for language, text in blocks("tutorial.md"):
        if language == "sh":
            printed[text.split()[1]] = last = " ".join(run_line(somwatch, text).split())
        else:
            assert [line for line in text.splitlines() if " ".join(line.split()) not in last] == []
    assert re.search(r"cavitation \d+ suction_pressure low", printed["inspect"])
    assert "unknown (not taught)" in printed["backtest"]
    assert "None gets worse" in printed["teach"]
    assert Path("verdicts.csv").read_text().count("\n") == 7 * 1440 + 1
    assert "cavitation" in Path("report.html").read_text("utf-8")


def test_the_python_page(somwatch):
    somwatch("sample")
    names = {}
    for _, code in blocks("python.md", "python"):
        exec(code, names)
    assert names["comparison"].worse == 0


def test_the_example_settings(somwatch):
    somwatch("sample")
    Path("settings.toml").write_text(blocks("training.md", "toml")[0][1])
    command = blocks("training.md", "sh")[0][1]
    run_line(somwatch, f"{command} --settings settings.toml --until 2025-01-04")
    described = somwatch("inspect", "skid.som").out
    for setting in ("16x16 map", "running when pump_speed > 100", "Check the suction strainer.\n"):
        assert setting in described


def test_the_example_events(tmp_path):
    (tmp_path / "events.csv").write_text(blocks("events.md", "csv")[0][1])
    events = read_events(tmp_path / "events.csv")
    assert [(event.label, event.asset, round((event.end - event.start) / 3600)) for event in events] == [
        ("cavitation", "pump-1", 3),
        ("bearing_wear", None, 3),
        ("exclude", None, 48),
    ]
