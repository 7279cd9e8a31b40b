"""Compiles and caches kernels, safe from a faulty disk cache and open to Ctrl-C.

All use of numba's undocumented parts is here, which is why pyproject.toml bounds its version.
To raise that bound, run tests/runtime and tests/faults on the new version.
"""

import functools
import hashlib
import logging
import operator
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.runtime import rtsys
from numba.core.sigutils import normalize_signature
from numba.extending import is_jitted, register_jitable

from pellucid.runtime.garbage import collecting_later
from pellucid.runtime.threads import check_abandoned

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts (`_nrt`), which are atomic and slow,
# and C never calls them. Those two options are undocumented, but numba refuses an unknown one.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


@functools.cache
def _digest(folder: Path) -> str:
    """numba's cache watches only a kernel's own file. This covers its helpers' and the options.

    It goes in the kernel's `__qualname__`, after which numba names the cache's files.
    """
    sources = [Path(__file__), Path(__file__).with_name("lanes.py"), *sorted(folder.glob("*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk if any folder is writable."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    if numba.config.BOUNDSCHECK:  # of which numba's cache takes no note
        function.__qualname__ += "_checked"
    compiled = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    if is_jitted(compiled):  # unless NUMBA_DISABLE_JIT is set
        # Both are numba's internals: it looks up `compile` on the instance at each new signature,
        # and keeps what `cache=True` makes in `_cache`.
        compiled.compile = interruptible()(collecting_later()(compiled.compile))
        compiled._cache = _cache_for(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels in the same folder call this function."""
    register = register_jitable(forceinline=True, pipeline_class=_HelperCompiler, **_OPTIONS)
    return cast(Function, register(function))


# From here to `_HelperCompiler`, all only shortens compilation. If numba stops calling a method, it
# is slower, not wrong.
class _QuickFlags(Flags):
    """numba compares its flags for each overload that it tries, in a fifth of its whole time."""

    _DEFAULTS = Flags().values()

    def values(self) -> dict[str, Any]:
        return self._DEFAULTS | self._values


_call_type = types.Function.get_call_type


@functools.cache
def _operator_type(function: Any, context: Any, arguments: tuple[Any, ...]) -> Any:
    return _call_type(function, context, arguments, {})


def _remembered_call_type(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    if keywords or getattr(function.typing_key, "__module__", None) != operator.add.__module__:
        return _call_type(function, context, arguments, keywords)
    return _operator_type(function, context, tuple(arguments))


@contextmanager
def _remembering_operators() -> Iterator[None]:
    """numba tries dozens of templates anew for each `+` or `[]`, in an eighth of its time.

    Its lock is held meanwhile, so nobody else's code is compiled in this way.
    """
    before, types.Function.get_call_type = types.Function.get_call_type, _remembered_call_type
    try:
        yield
    finally:
        types.Function.get_call_type = before


class _KernelCompiler(Compiler):
    # They serve closures and expressions of whole arrays, which kernels do not have.
    _IDLE_PASSES = ("inline_closure_likes", "nopython_rewrites")

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags = _QuickFlags(self.state.flags)
        with _remembering_operators():
            return super().compile_extra(function)

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [one for one in pipeline.passes if one[0].name() not in self._IDLE_PASSES]
        return [pipeline]


class _HelperLibrary(JITCodeLibrary):
    """A helper runs only inlined in a kernel, so it is optimised and made machine code only there.

    numba would do both for each helper, and again for each that calls it.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if any(b"alwaysinline" in one for one in function.attributes):
                function.linkage = "available_externally"  # LLVM inlines it, and emits no code


class _HelperCompiler(_KernelCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


_held: list[int] = []  # signals for the main thread to raise again


def has_cache() -> bool:
    """Whether what one process compiles can reach another."""
    return not isinstance(_cache_for(has_cache), _NoCache)


def _cache_for(function: Callable[..., Any]) -> Any:
    """What `cache=True` would give a kernel, but that raises if no folder is writable."""
    try:
        return _OptionalCache(function)
    except RuntimeError:
        return _NoCache()


# numba documents neither base class, and offers no other way to survive a faulty cache.
class _OptionalCache(FunctionCache):
    """A cache that is full, cut short or another user's costs a compilation, and no more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own would first import all that it can compile, and SciPy's linear algebra."""
        rtsys.initialize(context)  # which is all that compiled code may need
        try:
            found = self._load_overload(signature, context)
            # Processes that save two signatures at once can give both the same file.
            if found is None or found.signature.args == normalize_signature(signature)[0]:
                return found
        except Exception:  # a damaged pickle can raise anything
            pass
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except Exception as error:
            _say_unsaved(getattr(error, "strerror", None) or type(error).__name__)


class _NoCache(NullCache):
    def save_overload(self, *_: Any) -> None:
        _say_unsaved("no folder is writable")


@functools.cache
def _say_unsaved(cause: str) -> None:
    """Once, and in the log: as a warning that is turned into an error, it would stop the work."""
    logging.getLogger("pellucid").warning(
        "pellucid cannot keep its compiled code (%s), so each process will compile it again. "
        "Set NUMBA_CACHE_DIR to a writable folder.",
        cause,
    )


@contextmanager
def interruptible() -> Iterator[None]:
    """Hold back a Ctrl-C that lands in a destructor or a callback, where Python would drop it.

    Many land there, since LLVM ends its long stretches with a callback.
    """
    usual = signal.getsignal(signal.SIGINT)
    if not _is_main_thread() or not callable(usual):
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        if any(_drops_errors(one) for one, _ in traceback.walk_stack(frame)):
            _held.append(number)
        else:
            usual(number, frame)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        _raise_held()


def _drops_errors(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return frame.f_code.co_name == "__del__" or module.startswith(("llvmlite.binding", "weakref"))


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _raise_held() -> None:
    if _held and _is_main_thread():
        _held.clear()
        signal.raise_signal(signal.SIGINT)


class _BetweenPasses(event.Listener):
    """A large kernel compiles for many seconds, so each of numba's passes is a place to stop."""

    def on_start(self, _: object) -> None:
        _raise_held()
        check_abandoned()

    def on_end(self, _: object) -> None:
        pass


event.register("numba:run_pass", _BetweenPasses())
