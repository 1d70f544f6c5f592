"""Imports point one way, and the package works where it cannot write."""

import ast
import importlib.util
from pathlib import Path

import numba.core.caching
import numpy as np

import pystruct_distro
from pystruct_distro.kernels import products
from pystruct_distro.kernels.jit import kernel

LAYERS = ["core", "kernels", "inference", "features", "trained", "persistence", "text"]
LAYERS += ["evaluation", "models", "learners", "estimators", "formats", "plotting", "cli"]
PACKAGE = Path(pystruct_distro.__file__).parent


def imported_by(path):
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} <= set(LAYERS)
    wrong = [
        (path.name, name)
        for height, layer in enumerate(LAYERS)
        for path in (PACKAGE / layer).glob("*.py")
        for name in imported_by(path)
        if name.startswith(tuple(f"pystruct_distro.{above}" for above in LAYERS[height + 1 :]))
        or (layer == "core" and name.startswith(("numba", "sklearn", "pystruct.")))
    ]
    assert not wrong


def test_kernels_run_with_nowhere_to_cache(monkeypatch):
    def read_only(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching.tempfile, "TemporaryFile", read_only)
    uncached = kernel(products.sum_of_squares.py_func)
    assert uncached.stats.cache_path is None
    assert uncached(np.array([3.0, 4.0])) == 25
