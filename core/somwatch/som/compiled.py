"""How kernels are compiled, and how work is spread over threads."""

import atexit
import gc
import hashlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
Array = TypeVar("Array", bound=NDArray[Any])

KERNEL_PACKAGES = ("som", "detection")  # all that a kernel may take more than a number from

_BLAS_LOCK = threading.Lock()
_blas_limits: list[Any] = []  # one for each caller inside `one_blas_thread`; the first knows the old setting


@cache
def _package_digest() -> str:
    engine = Path(__file__).parents[1]
    sources = sorted(source for package in KERNEL_PACKAGES for source in (engine / package).rglob("*.py"))
    return hashlib.sha256(b"\0".join(source.read_bytes() for source in sources)).hexdigest()


class _PackageCache(FunctionCache):
    """Numba's cache, made stale by an edit in KERNEL_PACKAGES, or to a number that its file imports.

    Numba's own looks at the kernel's file alone, and a kernel freezes whatever it takes from others.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        own = hashlib.sha256(Path(function.__code__.co_filename).read_bytes()).hexdigest()
        numbers = [each for each in function.__globals__.items() if isinstance(each[1], int | float)]
        # In the version, which is compared before the index is unpickled. That may name a lost class.
        self._cache_file._version += _package_digest() + own + repr(numbers)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Compiling makes millions of objects, and looking among them for garbage takes a sixth of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


_EXACT: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_FAST = _EXACT | {"fastmath": {"reassoc", "contract", "nsz"}}


def _compile(function: Function, **options: Any) -> Function:
    kernel: Any = numba.njit(nogil=True, **options)(function)
    # In NUMBA_CACHE_DIR, else beside the source, else in the user's cache folder. With none of the three
    # writable, every process compiles for itself.
    with suppress(RuntimeError):
        kernel._cache = _PackageCache(function)
    kernel.compile = _uncollected()(kernel.compile)
    return cast(Function, kernel)


def jit(function: Function) -> Function:
    """Compile on first call: cached on disk, without the GIL, and with numpy's division by zero."""
    return _compile(function, **_EXACT)


def jit_fast(function: Function) -> Function:
    """As `jit`, but sums may be reordered and fused so that they vectorise. NaN checks still work."""
    return _compile(function, **_FAST)


def kernel(function: Function) -> Function:
    """As `jit`, for code that allocates nothing: its caller gives it the arrays for its results.

    Numba then counts no references, which would take a third of the time to compile and of that to run.
    """
    return _compile(function, _nrt=False, **_EXACT)


def kernel_fast(function: Function) -> Function:
    return _compile(function, _nrt=False, **_FAST)


def routine(function: Function) -> Function:
    """Part of a `kernel`, compiled into those that call it. From Python it runs as it is written.

    It is always inlined, since a call would pass every array of every tuple as seven numbers.
    """
    return register_jitable(_nrt=False, forceinline=True, **_EXACT)(function)


def routine_fast(function: Function) -> Function:
    return register_jitable(_nrt=False, forceinline=True, **_FAST)(function)


def signature_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


@cache
def share_compiling(last: Any, program: str) -> None:
    """If a kernel is not in the cache, have another core compile it and others, by running a module.

    Nothing waits for that: this process compiles whatever it does not find when it needs it.
    """
    lacking = isinstance(last._cache, _PackageCache) and not last._cache._cache_file._load_index()  # type: ignore[no-untyped-call]
    if lacking and thread_count() > 1 and Path(sys.executable).name.startswith("python"):
        same_modules = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError):
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            other = subprocess.Popen([sys.executable, "-P", "-m", program], env=same_modules, **quiet)  # type: ignore[call-overload]
            threading.Thread(target=other.wait, daemon=True).start()
            atexit.register(other.kill)


class Trusted:
    """Calls kernels whose arguments have the same types every time.

    Numba's check of those types costs more than judging a reading, so only the first call has it.
    """

    def __init__(self) -> None:
        self._compiled: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Trusted, ()  # machine code cannot be copied or sent to another process

    def fill(
        self, step: Callable[[*Arguments, Result], None], *arguments: *Arguments, into: Result
    ) -> Result:
        """For a kernel, or a plain function, that leaves its results in its last argument."""
        (self._compiled.get(step) or self._compile(step, (*arguments, into)))(*arguments, into)
        return into

    def _compile(self, step: Any, arguments: tuple[Any, ...]) -> Any:
        self._compiled[step] = step.compile(signature_of(arguments)) if is_kernel(step) else step
        return self._compiled[step]


class Noted(Trusted):
    """Only notes the calls. They can then be made time and again, on whatever their arrays hold."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, tuple[Any, ...]]] = []

    def fill(
        self, step: Callable[[*Arguments, Result], None], *arguments: *Arguments, into: Result
    ) -> Result:
        self.calls.append((step, (*arguments, into)))
        return into

    def compiled(self) -> list[Callable[[], None]]:
        return [partial(self._compile(step, arguments), *arguments) for step, arguments in self.calls]


def is_kernel(step: object) -> bool:
    return hasattr(step, "compile")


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
