"""How kernels are compiled, and how work is spread over threads."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")
Array = TypeVar("Array", bound=NDArray[Any])

_BLAS_LOCK = threading.Lock()
_blas_limits: list[Any] = []  # one for each caller inside `one_blas_thread`; the first knows the old setting


def _compile(function: Function, fastmath: set[str]) -> Function:
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": fastmath or False,
        "no_cfunc_wrapper": True,
    }
    try:
        # Cached in NUMBA_CACHE_DIR, else beside the source, else in the user's cache folder.
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # none of the three is writable: compile in every process
        return cast(Function, numba.njit(**options)(function))


def jit(function: Function) -> Function:
    """Compile on first call: cached on disk, without the GIL, and with numpy's division by zero.

    The cache goes stale when a kernel calls one in another file, so keep callers with their callees.
    """
    return _compile(function, set())


def jit_fast(function: Function) -> Function:
    """As `jit`, but sums may be reordered and fused so that they vectorise. NaN checks still work."""
    return _compile(function, {"reassoc", "contract", "nsz"})


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles writable and read-only arguments separately."""
    view = array.view()
    view.setflags(write=False)
    return view


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous copy that starts on a cache line. A vector that straddles two costs double to load."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    first = -raw.ctypes.data % 64
    copy = raw[first : first + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def thread_count() -> int:
    """The cores this process may use, or NUMBA_NUM_THREADS when that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(pid: int, threads: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="somwatch")


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Results in the order of the tasks. `work` must not call this function itself.

    Unlike numba's own parallel loops, this may be entered from several threads at once.
    """
    if len(tasks) < 2 or thread_count() < 2:
        return map(work, tasks)
    return _pool(os.getpid(), thread_count()).map(work, tasks)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make matrix algebra round the same way on any number of cores."""
    with _BLAS_LOCK:
        _blas_limits.append(_blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _BLAS_LOCK:  # the setting is the whole process's, so the last caller out restores it
            _blas_limits.pop().restore_original_limits()
