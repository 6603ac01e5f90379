"""Numba's cache, which by itself would go stale when a kernel's constant is edited in another file."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import somwatch
import somwatch_service
from somwatch.detection.last_steps_first import signatures
from somwatch.som.compiled import KERNEL_PACKAGES, is_kernel

PROGRAM = """
from somwatch.detection.sensors.resolution import rounded_hold
from somwatch.som.compiled import jit
kernel = jit(rounded_hold)
print(kernel(0.25), sum(kernel.stats.cache_hits.values()))
"""


def test_the_cache_is_used_until_another_file_of_the_detector_is_edited(tmp_path):
    copy = tmp_path / "somwatch"
    shutil.copytree(Path(somwatch.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=True
        ).stdout.split()

    (first, _), again = run(), run()
    assert again == [first, "1"]
    with (copy / "detection" / "parameters.py").open("a") as parameters:
        parameters.write("ROUNDED_HOLD = 3\n")
    edited, hits = run()
    assert (edited != first, hits) == (True, "0")


def test_kernels_take_only_numbers_from_files_that_the_cache_does_not_watch():
    watched = tuple(f"somwatch.{package}" for package in KERNEL_PACKAGES)
    kernels = 0
    for package in (somwatch, somwatch_service):
        for source in Path(package.__file__).parent.rglob("*.py"):
            statements = ast.parse(source.read_text()).body
            has_kernels = "somwatch.som.compiled import" in source.read_text()
            unwatched = {
                alias.asname or alias.name
                for node in statements
                if isinstance(node, ast.ImportFrom)
                and node.module.startswith("somwatch")
                and not node.module.startswith(watched)
                for alias in node.names
                if has_kernels
                and not isinstance(vars(import_module(node.module)).get(alias.name), int | float)
            }
            for node in statements:
                marks = map(ast.unparse, getattr(node, "decorator_list", ()))
                if any(mark.startswith(("jit", "kernel", "routine")) for mark in marks):
                    kernels += 1
                    names = {n.id for line in node.body for n in ast.walk(line) if isinstance(n, ast.Name)}
                    assert not names & unwatched, f"{node.name} in {source.name}"
    assert kernels > 50


def test_a_second_core_compiles_just_what_a_real_detector_calls(plant_model):
    plant_model.classify(plant_model.normal_sample[:1])
    steps = signatures()
    assert set(steps) == set(filter(is_kernel, plant_model.detector._trusted._compiled))
    assert all(step.signatures == [signature] for step, signature in steps.items())
