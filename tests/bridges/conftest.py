import pytest

from somwatch_service.bridges import bridge
from tests import servers
from tests.bridges.plc import running_plc
from tests.bridges.site import Site
from tests.cli.conftest import somwatch  # noqa: F401


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    """Bridges in this process report and try again without the pauses that spare a real plant."""
    for name in ("REPORT_S", "FIRST_RETRY_S", "LAST_RETRY_S"):
        monkeypatch.setattr(bridge, name, 0.03)


@pytest.fixture
def site(tmp_path, redis_url):
    return Site(tmp_path, redis_url)


@pytest.fixture
def broker(tmp_path):
    """The port of a mosquitto."""
    with servers.mosquitto(tmp_path) as (port, _):
        yield port


@pytest.fixture(scope="session")
def idle_plc():
    with running_plc() as plc:
        yield plc


@pytest.fixture
def plc(idle_plc):
    """An OPC UA server without security."""
    with idle_plc.listening():
        yield idle_plc
