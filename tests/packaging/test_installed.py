"""somwatch as users get it: installed outside the checkout, with nothing of the checkout to lean on."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest

from tests.servers import require, running, wait_for

ROOT = Path(__file__).parents[2]
PACKAGES = (ROOT / "core" / "somwatch", ROOT / "service" / "somwatch_service")


def built_wheel(folder):
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, so that the test does not depend on what is committed."""
    git = [require("git"), f"--git-dir={folder}", f"--work-tree={ROOT}"]
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "--message=test"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True, cwd=ROOT)
    return f"git+{folder.as_uri()}"


def install(requirement, folder):
    """Install into a new environment that borrows this one's dependencies. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    # A folder named in a .pth file is searched, but its own .pth files, such as the checkout's, are not.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    command = [folder / "bin" / "python", "-m", "pip", "install", *options, requirement]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return site


def files_in(package):
    return {
        p.relative_to(package) for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts
    }


@pytest.mark.usefixtures("plant_model_path")  # compiles the kernels that are copied below
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_demo_runs(source, tmp_path, free_port):
    site = install(source(tmp_path / "source"), tmp_path / "venv")
    for package in PACKAGES:
        assert files_in(site / package.name) == files_in(package)
        # numba's cache goes by a source's content, so the installed copy can use it and skip compiling.
        for kernel in package.rglob("*.nb[ic]"):
            copy = site / kernel.relative_to(package.parent)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(kernel, copy)

    command = [tmp_path / "venv" / "bin" / "somwatch", "demo", "--no-browser", "--port", free_port]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with (
        running(command, tmp_path / "log", port=free_port, timeout=300, cwd=tmp_path, env=env),
        httpx.Client(base_url=f"http://127.0.0.1:{free_port}", timeout=60) as api,
    ):
        assets = wait_for(lambda: api.get("/v1/assets").json()["assets"], "the demo's assets", timeout=300)
        assert assets[0]["readings"] > 0
        assert "somwatch" in api.get("/").raise_for_status().text
