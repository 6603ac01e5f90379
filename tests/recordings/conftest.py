import pytest

from somwatch.recordings import ReadOptions, delimited, read


@pytest.fixture
def write(tmp_path):
    def write(content, name="export.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def parse(write):
    """Read a file with this content, under these options."""
    return lambda content, **options: read(write(content), ReadOptions(**options))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
