import csv
import io
from dataclasses import dataclass

import polars as pl
import pytest

from somwatch_service import cli, demo_plant
from tests.reports.conftest import few_trials  # noqa: F401


@dataclass
class Result:
    status: int | str
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def somwatch(capsys, monkeypatch, tmp_path):
    """Run a command in this process and in an empty folder. It must succeed, unless `fails` is given."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            cli.main([str(argument) for argument in arguments])
        result = Result(stop.value.code or 0, *capsys.readouterr())
        assert bool(result.status) == fails, result
        return result

    return run


@pytest.fixture
def plant_frame():
    """A run of the demo plant as a data frame; a fault sets in at its hundredth row."""

    def make(fault=None, rows=200):
        run = demo_plant.simulate(fault, rows=rows, onset=100, ramp=0, seed=11).recording
        frame = pl.from_numpy(run.values, list(run.sensors))
        return frame.with_columns(time=run.times.astype(int), label=pl.Series(run.labels.tolist()))

    return make
