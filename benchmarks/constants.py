"""Neutralise each of the detector's constants, and check that its test then fails.

    python -m benchmarks.constants [NAME...]

tests/accuracy/constants.toml has the values and the tests. Kernels are compiled once, to read the constants
from memory, and each trial runs in a forked process.
"""

import sys
import tomllib
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest
from _pytest.runner import runtestprotocol
from numba.core import types
from numba.core.base import BaseContext

from somwatch.detection import parameters
from somwatch.som import compiled

GUARDS = tomllib.loads(Path("tests/accuracy/constants.toml").read_text())["guarded"]
TESTS = ("tests/accuracy", "tests/detection", "tests/demo_plant")
CELLS = {name: np.array(value) for name, value in vars(parameters).items() if isinstance(value, int | float)}
_as_constant = BaseContext.get_getattr


def _from_memory(self: Any, owner: Any, name: str) -> Any:
    if not (isinstance(owner, types.Module) and owner.pymod is parameters and name in CELLS):
        return _as_constant(self, owner, name)

    def load(context: Any, builder: Any, *_: Any) -> Any:
        kind = context.get_value_type(types.float64 if CELLS[name].dtype.kind == "f" else types.int64)
        address = context.get_constant(types.uintp, CELLS[name].ctypes.data)
        return builder.load(builder.inttoptr(address, kind.as_pointer()))

    return load


def compile_adjustable() -> None:
    patch.object(BaseContext, "get_getattr", _from_memory).start()
    patch.object(compiled._PackageCache, "load_overload", return_value=None).start()
    patch.object(compiled._PackageCache, "save_overload").start()
    patch.object(compiled, "thread_count", return_value=1).start()  # a fork inherits no threads
    from tests.accuracy import figures

    for suite in ("drift", "curves", "faint"):  # which between them use every kernel
        list(figures.SUITES[suite]())
    figures.process_model.cache_clear()
    figures.station_model.cache_clear()


def neutralise(name: str, value: Any) -> None:
    own = getattr(parameters, name)
    value = tuple(value) if isinstance(own, tuple) else value
    setattr(parameters, name, dict.fromkeys(own, value) if isinstance(own, dict) else value)
    if name in CELLS:
        CELLS[name][...] = value


def _try(tests: list[pytest.Item], name: str, value: Any) -> None:
    """Exits with 0 if an assertion fails. A crash shows nothing about what the constant is for."""
    neutralise(name, value)
    for test, after in zip(tests, [*tests[1:], None], strict=False):
        for report in runtestprotocol(test, log=False, nextitem=after):
            if report.failed and report.longreprtext.rstrip().endswith(("AssertionError", "Failed")):
                sys.exit(0)
    sys.exit(1)


class Trials:
    def __init__(self, names: list[str]) -> None:
        self.names, self.unnoticed = names, list[str]()

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for name in self.names:
            value, guard = GUARDS[name]
            tests = [test for test in session.items if test.name.startswith(f"test_{guard}")]
            trial = get_context("fork").Process(target=_try, args=(tests, name, value))
            trial.start()
            trial.join()
            print(f"{name} = {value}: {'UNNOTICED' if trial.exitcode else 'noticed'}", flush=True)
            self.unnoticed += [name] * bool(trial.exitcode)
        return True


def main() -> None:
    trials = Trials(sys.argv[1:] or list(GUARDS))
    compile_adjustable()
    if pytest.main([*TESTS, "--capture=no", "--quiet", "--tb=long"], plugins=[trials]) or trials.unnoticed:
        sys.exit(f"Unnoticed: {', '.join(trials.unnoticed)}")


if __name__ == "__main__":
    main()
