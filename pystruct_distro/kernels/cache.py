"""Compiled kernels on disk, each in a file named by a digest of all that it was made from.

numba's own cache looks only at the entry point's source file, so it runs stale code after an
inlined function changes. It also writes into the package, where pip leaves it behind, and two
processes can mix up its numbered files. Here the name says everything: there is no index and
nothing to invalidate, and any number of installs and processes can share the folder.

A kernel is made for one processor. Where there is none for this one, a copy that `portable` made
for a whole family of processors will do.
"""

import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import nrtdynmod, rtsys
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parents[1]


class Processor(NamedTuple):
    """LLVM's name for a processor, and its features, such as ``"+avx2,-avx512f"``."""

    name: str
    features: str


# The families are levels of the x86-64 standard. Nearly all processors since 2015 have the third.
_LEVEL_3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse4.1 sse4.2 ssse3 xsave"
_X86_FAMILIES = (
    Processor("x86-64-v3", ",".join(f"+{feature}" for feature in _LEVEL_3.split())),
    Processor("x86-64", ""),
)

#: The module, name and argument types of each kernel that this process has needed.
needed: list[tuple[str, str, Any]] = []
#: The errors that kept kernels from being written.
failures: list[OSError] = []


def cache_folder() -> Path:
    """Return where kernels are kept: under ``NUMBA_CACHE_DIR``, or else the user's cache."""
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    return Path(os.path.abspath(chosen) if chosen else user_cache_dir()) / "pystruct_distro"


@functools.cache
def source_digest() -> str | None:
    """Digest the kernels and the matrix type that they take; None without the sources."""
    paths = [*sorted(_PACKAGE.glob("kernels/*.py")), _PACKAGE / "core/rows.py"]
    if not all(path.is_file() for path in paths):
        return None
    return hashlib.sha256(repr([path.read_bytes() for path in paths]).encode()).hexdigest()


def families(codegen: Any) -> tuple[Processor, ...]:
    """List the families of processors of this machine's architecture, the fastest first."""
    is_x86 = codegen.magic_tuple()[0].startswith("x86_64")
    return _X86_FAMILIES if is_x86 else (Processor("generic", ""),)


def _paths(name: str, made_from: Any, codegen: Any) -> Iterator[Path]:
    """Yield the file for this processor, and then those for the families that it belongs to."""
    folder = cache_folder()
    if not folder.is_absolute():  # "~" stays if there is no home
        return
    system, *this = codegen.magic_tuple()
    features = {"", *Processor(*this).features.split(",")}
    fitting = [each for each in families(codegen) if features.issuperset(each.features.split(","))]
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__
    settings = [getattr(numba.config, setting) for setting in ("OPT", "BOUNDSCHECK")]
    for processor in (this, *fitting):
        key = repr((made_from, system, *processor, versions, settings))
        yield folder / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"


def _read(name: str, made_from: Any, codegen: Any) -> Iterator[Any]:
    """Yield what the cache holds that this processor can run, the fastest first."""
    for path in _paths(name, made_from, codegen):
        try:
            found = pickle.loads(path.read_bytes())
        except Exception:  # absent or damaged, and pickle can raise anything
            continue
        yield found


def _write(name: str, made_from: Any, codegen: Any, contents: Any) -> None:
    """Keep something for this processor, if there is anywhere to write."""
    if (path := next(_paths(name, made_from, codegen), None)) is None:
        return
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(serialize.dumps(contents))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        failures.append(error.with_traceback(None))


def _start_runtime(context: Any) -> None:
    """Start numba's runtime from the cache too. Compiling it would bring in 25 MB more of LLVM.

    Machine code needs the runtime alone, not the compiler's tables, which are slow to import.
    numba holds its compiler's lock meanwhile.
    """
    compile_runtime = nrtdynmod.compile_nrt_functions

    def cached_runtime(context: Any) -> Any:
        codegen, made_from = context.codegen(), numba.config.DEBUG_NRT
        if (state := next(_read("runtime", made_from, codegen), None)) is not None:
            return codegen.unserialize_library(state)
        module, library = nrtdynmod.create_nrt_module(context)
        library.enable_object_caching()
        library.add_ir_module(module)
        library.finalize()
        _write("runtime", made_from, codegen, library.serialize_using_object_code())
        return library

    nrtdynmod.compile_nrt_functions = cached_runtime
    try:
        rtsys.initialize(context)
    finally:
        nrtdynmod.compile_nrt_functions = compile_runtime


class KernelCache(caching.NullCache):
    """One kernel's cache, for its numba dispatcher. Trouble with the disk only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__name__
        # Read now, while the files still hold what was imported. Sources say nothing of a closure.
        self._sources = None if function.__closure__ else source_digest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the kernel compiled for these argument types, or None."""
        if self._sources is None:
            return None
        needed.append((self._module, self._name, sig))
        _start_runtime(target_context)
        for types, payload in _read(self._name, self._made_from(sig), target_context.codegen()):
            if types == sig:  # Named tuples of different classes can print alike.
                return compiler.CompileResult._rebuild(target_context, *payload)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Keep a kernel that was just compiled."""
        if self._sources is not None and not cres.library.has_dynamic_globals:
            _write(self._name, self._made_from(sig), cres.codegen, (sig, cres._reduce()))

    def _made_from(self, sig: Any) -> tuple[Any, ...]:
        return self._sources, self._module, str(sig)
