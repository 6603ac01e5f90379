"""Fixtures that every area's tests share."""

import fcntl
import os
from pathlib import Path

import pytest

import somwatch
from somwatch_service import demo_plant
from tests import servers


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public plant data, which is not in the repository because it has its own licences."""
    folder = Path(os.environ.get("SOMWATCH_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        servers.lacking("no public plant data; SOMWATCH_TEST_DATA names its folder")
    return folder


@pytest.fixture(scope="session")
def require():
    """`require("promtool")` gives the program's path. Without it the test skips, or fails in CI."""
    return servers.require


@pytest.fixture
def free_port():
    return servers.free_port()


@pytest.fixture
def redis_url(tmp_path_factory):
    """An empty real server of this test's own."""
    with servers.redis_server(tmp_path_factory.mktemp("redis")) as (url, _):
        yield url


def trained_once(tmp_path_factory, history):
    """The path of a model of this history, trained once for all of a run's processes."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    path = folder / f"{history.__name__}.som"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            somwatch.train(history()).save(path)
    return path


@pytest.fixture(scope="session")
def plant_model_path(tmp_path_factory):
    """A model file of one skid of the demo plant."""
    return trained_once(tmp_path_factory, demo_plant.history)


@pytest.fixture(scope="session")
def demo_model_path(tmp_path_factory):
    """The demo's own, with a baseline for each of its sisters."""
    return trained_once(tmp_path_factory, demo_plant.fleet_history)


@pytest.fixture(scope="session")
def plant_model(plant_model_path):
    return somwatch.load(plant_model_path)
