"""Every constant of the detector is accounted for. `python -m benchmarks.constants` tries the guards."""

import re
import tomllib
from pathlib import Path

from somwatch.detection import parameters

TABLE = tomllib.loads(Path(__file__).with_name("constants.toml").read_text())


def test_each_constant_is_listed_once():
    listed = [name for names in TABLE.values() for name in names]
    assert sorted(listed) == sorted(filter(str.isupper, vars(parameters)))


def test_each_guard_exists():
    source = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    guards = {guard.split("[")[0] for _, guard in TABLE["guarded"].values()}
    assert guards - set(re.findall(r"def test_(\w+)", source)) == set()
