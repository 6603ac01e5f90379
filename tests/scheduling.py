"""How `make test` shares the tests among its processes."""

import gc

import pytest
from xdist.scheduler import LoadFileScheduling

# Each of these folders goes to one process, since its files share models, scenes or kernels to compile.
TOGETHER = ("tests/kernels/", "tests/som/", "tests/detection/")
# Those that take longest or mostly wait. They start first, so that the run ends on short files.
FIRST = (
    "tests/service/test_end_to_end.py",
    *TOGETHER,
    "tests/dashboard/",
    "tests/store/test_failures.py",
    "tests/accuracy/",
    "tests/cli/test_docs.py",
    "tests/packaging/",
    "tests/recordings/test_fuzz.py",
    "tests/service/",
    "tests/bridges/",
    "tests/deploy/",
    "tests/store/",
    "tests/delivery/",
    "tests/api/",
    "tests/demo_plant/",
    "tests/cli/",
    "tests/reports/",
)


class FolderScheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return next(filter(nodeid.startswith, TOGETHER), super()._split_scope(nodeid))


def pytest_xdist_make_scheduler(config, log):
    return FolderScheduling(config, log)


def pytest_configure():
    gc.set_threshold(200_000)  # as the `somwatch` command does, for all the objects that imports make


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in FIRST])
