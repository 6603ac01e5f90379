"""What `make` relies on: the pins, and the script that installs missing programs."""

import shutil
import subprocess
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_every_dependency_has_a_pin_that_satisfies_it():
    pins = [Requirement(line) for line in (ROOT / "pins.txt").read_text().splitlines()]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for text in (*project["project"]["dependencies"], *project["dependency-groups"]["dev"]):
        wanted = Requirement(text)
        version = versions.get(canonicalize_name(wanted.name))
        assert version, f"{text} is not pinned: run `make pins`"
        assert version in wanted.specifier, f"{text} is pinned at {version}: run `make pins`"


def install_programs(folder, programs, *names):
    """Run the script on a machine that has only `programs`, given as shell code by name."""
    for name, code in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (folder / name).chmod(0o755)
    command = [shutil.which("sh"), ROOT / "scripts" / "install-programs.sh", *names]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True, check=True)


def test_only_missing_programs_are_installed_and_each_is_announced(tmp_path):
    done = install_programs(tmp_path, {"valkey-server": "", "brew": 'echo "ran: $*"'}, "redis", "prometheus")
    announcement, action = done.stdout.splitlines()
    assert "installing prometheus with brew" in announcement
    assert action == "ran: install prometheus"


def test_a_program_that_cannot_be_installed_stops_nothing(tmp_path):
    assert "no known package manager" in install_programs(tmp_path, {}, "redis").stderr
    errors = install_programs(tmp_path, {"brew": "exit 1"}, "redis", "chromium-headless").stderr
    assert "Could not install redis" in errors
    assert "Could not install chromium" in errors
