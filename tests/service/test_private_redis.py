import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import redis

from somwatch import InputError
from somwatch_service import private_redis as module
from somwatch_service import redis_process
from somwatch_service.private_redis import PROGRAMS, private_redis, url_file
from somwatch_service.running import open_store
from somwatch_service.settings import load_settings
from tests.servers import wait_for


@pytest.fixture
def program(require, monkeypatch):
    monkeypatch.setattr(redis_process, "RESTART_DELAY_S", 0.02)
    return require(*PROGRAMS)


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_it_is_private_and_durable_and_comes_back_at_the_same_address(program, tmp_path):
    with (
        private_redis(tmp_path, memory_mb=64) as (url, _),
        redis.from_url(url, decode_responses=True) as client,
    ):
        wanted = {"bind": "127.0.0.1", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        assert client.config_get(*wanted) == wanted
        with pytest.raises(redis.AuthenticationError):
            redis.from_url(f"redis://127.0.0.1:{urlsplit(url).port}").ping()
        client.set("kept", "yes")
    assert not listening(url)
    assert not any(
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (tmp_path / "redis", url_file(tmp_path))
    )
    assert urlsplit(url).password not in (tmp_path / "redis" / "log").read_text()

    with private_redis(tmp_path, memory_mb=64) as (again, _), redis.from_url(again) as client:
        assert again == url
        assert client.get("kept") == b"yes"


def test_a_killed_server_is_started_again_with_its_data(program, tmp_path):
    with private_redis(tmp_path, memory_mb=64) as (url, _), redis.from_url(url) as client:
        client.set("kept", "yes")
        first = client.info()["process_id"]
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: client.info()["process_id"] != first, "a new server", ignore=(redis.RedisError,))
        assert wait_for(lambda: client.get("kept"), ignore=(redis.RedisError,)) == b"yes"


def test_the_server_goes_down_with_a_killed_parent(program, tmp_path):
    script = (
        "import sys, pathlib; from somwatch_service.private_redis import private_redis\n"
        "with private_redis(pathlib.Path(sys.argv[1]), memory_mb=64) as (url, _):\n"
        "    print(url, flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        url = parent.stdout.readline().strip()
        assert listening(url)
        parent.kill()
    wait_for(lambda: not listening(url), "the server to stop")


def test_a_folder_in_use_is_refused(program, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "LOCK_PATIENCE_S", 0)
    with private_redis(tmp_path, memory_mb=64) as (url, _):
        with (
            pytest.raises(InputError, match="in use by another somwatch"),
            private_redis(tmp_path, memory_mb=64),
        ):
            pass
        assert listening(url)


def test_a_taken_port_is_refused(program, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(InputError, match="SOMWATCH_PRIVATE_REDIS_PORT"),
        private_redis(tmp_path, memory_mb=64, port=taken.getsockname()[1]),
    ):
        pass


def test_damaged_files_are_reported_and_left_alone(program, tmp_path):
    with private_redis(tmp_path, memory_mb=64):
        pass
    journal = next(tmp_path.glob("redis/appendonlydir/*.incr.aof"))
    journal.write_text("not a journal\n")
    with (
        pytest.raises(InputError, match=r"did not start: .*append only file"),
        private_redis(tmp_path, memory_mb=64),
    ):
        pass
    assert journal.read_text() == "not a journal\n"


def test_a_full_disk_is_named_and_the_server_returns_once_there_is_room(program, tmp_path, monkeypatch):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit the files of another process")
    monkeypatch.setattr(redis_process, "STEADY_S", 0)
    (tmp_path / "redis").mkdir()
    (tmp_path / "redis" / "log").symlink_to("/dev/full")
    usage = shutil.disk_usage(tmp_path)
    with open_store(load_settings(data_dir=tmp_path)) as store:
        client = redis.from_url(url_file(tmp_path).read_text().strip())
        client.set("kept", "yes")
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=5 << 20))
        assert "has 5 MB free" in store.health().warnings[0]

        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
        resource.prlimit(client.info()["process_id"], resource.RLIMIT_FSIZE, (4096, 4096))
        with pytest.raises(redis.ConnectionError):
            client.set("lost", "x" * 10_000)
        wait_for(lambda: f"cannot write to the disk that holds {tmp_path}" in store.health().problems[0])

        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        wait_for(lambda: (health := store.health()).redis_up and "disk" not in str(health.problems))
        assert client.mget("kept", "lost") == [b"yes", None]


def test_a_killed_watchdog_is_replaced(program, tmp_path):
    with private_redis(tmp_path, memory_mb=64) as (url, _), redis.from_url(url) as client:
        first = client.info()["process_id"]
        os.kill(os.getpgid(first), signal.SIGKILL)
        wait_for(lambda: client.info()["process_id"] != first, "a new server", ignore=(redis.RedisError,))
    assert not listening(url)


def test_a_group_can_read_the_copy_of_the_url(program, tmp_path):
    with private_redis(tmp_path / "data", memory_mb=64, url_copy=tmp_path / "url") as (url, _):
        assert (tmp_path / "url").read_text().strip() == url
        assert stat.S_IMODE((tmp_path / "url").stat().st_mode) == 0o640


def test_a_folder_stays_with_the_product_that_wrote_it_whatever_its_name(program, tmp_path, monkeypatch):
    def install(name, product):
        script = tmp_path / product / name
        script.parent.mkdir(exist_ok=True)
        script.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "{product} server v=8" || exec {program} "$@"\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(script.parent))

    recorded = Path(tmp_path, "redis", "program")
    recorded.parent.mkdir()
    recorded.write_text("redis-server")  # as release 0.1.0 did
    for name in ("redis-server", "valkey-server"):
        install(name, "Valkey")
        with private_redis(tmp_path, memory_mb=64):
            assert recorded.read_text() == "Valkey"
        (tmp_path / "Valkey" / name).unlink()
    install("redis-server", "Redis")
    with pytest.raises(InputError, match="written by Valkey"), private_redis(tmp_path, memory_mb=64):
        pass


def test_without_a_server_it_says_how_to_install_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install redis-server"), private_redis(tmp_path, memory_mb=64):
        pass
