"""Compiling the kernels that this process has needed for other processors too.

numba compiles for one processor in a process, so each family of them gets a process of its own,
which runs this module. That only compiles, so this machine need not belong to the family.
"""

import importlib
import os
import pickle
import subprocess
import sys
from typing import Any

from numba.core.registry import cpu_target

from . import cache


def compile_for_families() -> list[str]:
    """Fill the cache for each family of processors, and return their names.

    Raises
    ------
    OSError
        If a kernel could not be kept, by this process or one of those.
    """
    if cache.failures:
        raise cache.failures[0]
    families = cache.families(cpu_target.target_context.codegen())
    for name, features in families:
        settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
        done = subprocess.run(
            [sys.executable, "-m", __name__],
            input=pickle.dumps(cache.needed),
            env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ChildProcessError(f"compiling for {name} failed: {cause or done.returncode}")
    return [family.name for family in families]


def _compile(kernels: list[tuple[str, str, Any]]) -> None:
    for module, name, types in kernels:
        getattr(importlib.import_module(module), name).compile(types)
    if cache.failures:
        raise cache.failures[0]


if __name__ == "__main__":
    _compile(pickle.load(sys.stdin.buffer))
