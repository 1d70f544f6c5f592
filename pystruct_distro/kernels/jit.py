"""The decorators that compile every kernel, and a way to hear that they are at work."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler, event

from .cache import KernelCache

# Enough freedom to vectorise sums and maxima. "ninf" is left out: -inf marks what is forbidden.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "nnan"},
}
# Passes for closures and array expressions, of which an inlined piece has none.
_IDLE_PASSES = {"inline_closure_likes", "nopython_rewrites"}


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        # Compiling makes millions of objects, and the collector would walk them again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def kernel(function: Callable[..., Any], allocates: bool = False) -> Callable[..., Any]:
    """Compile an entry point on first use, and cache it on disk if there is anywhere to write.

    Unless it ``allocates`` it counts no references, which makes it quicker to compile and to call.
    """
    options = {"no_cfunc_wrapper": True, "pipeline_class": _KernelCompiler, **_OPTIONS}
    dispatcher = numba.njit(nogil=True, _nrt=allocates, **options)(function)
    dispatcher._cache = KernelCache(function)  # what numba's own cache=True sets
    return dispatcher


allocating = partial(kernel, allocates=True)


class _Piece(codegen.JITCodeLibrary):
    """Code that is only ever linked into a kernel.

    numba would optimise it and make machine code of it at each level of inlining, which is half of
    the time of compiling.
    """

    codegen: Any = SimpleNamespace(set_env=lambda *_: None)  # it is never loaded

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PieceCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Piece(self.state.targetctx.codegen(), self.state.func_id.func_name)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _IDLE_PASSES]
        return [pipeline]


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a kernel, to be inlined. It cannot allocate, and Python cannot call it.

    Reference counting is off: on rows of a few dozen floats it costs more than the arithmetic.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, **_OPTIONS}
    return numba.njit(forceinline=True, pipeline_class=_PieceCompiler, **options)(function)


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], object]) -> None:
        self._waiting = [announce]

    def on_start(self, event: Any) -> None:
        if self._waiting:
            self._waiting.pop()()

    def on_end(self, event: Any) -> None:
        pass


def when_compiling(announce: Callable[[], object]) -> AbstractContextManager[Any]:
    """Return a context that calls ``announce`` once, if and when something starts to compile.

    Loading a kernel from the cache does not count.
    """
    return event.install_listener("numba:compile", _FirstCompile(announce))
