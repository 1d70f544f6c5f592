"""The kernel cache, seen from new processes: upgrades, uninstalls, sharing and bad disks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pystruct_distro.kernels
from pystruct_distro.kernels import cache, products
from pystruct_distro.kernels.jit import kernel, when_compiling

PACKAGE = Path(pystruct_distro.__file__).parent
PROGRAM = """
import numpy as np
from pystruct_distro.kernels import jit, products
with jit.when_compiling(lambda: print("compiling")):
    X = np.array([[2.0, 3.0]])
    print(products.dense_row_dot(X))
"""
ENTRY_POINT = """

@kernel
def dense_row_dot(X):
    return dot(X[0], X[0])
"""


def install(site, arithmetic):
    """Install as pip does: write the sources over the old ones, and leave all else in place."""
    package = site / "pystruct_distro"
    shutil.copytree(
        PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    (package / "__init__.py").write_text("")
    with (package / "kernels/products.py").open("a") as file:
        file.write(ENTRY_POINT)
    simd = package / "kernels/simd.py"
    source = simd.read_text()
    assert "builder.fadd(builder.fmul(" in source
    simd.write_text(source.replace("fadd(builder.fmul(", f"fadd(builder.{arithmetic}("))


def run(site, cache_dir):
    environment = {**os.environ, "PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(cache_dir)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    done = subprocess.run(command, env=environment, cwd=site, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_upgrade_of_inlined_arithmetic_gives_the_new_answer(tmp_path):
    site, other, kept = tmp_path / "site", tmp_path / "other", tmp_path / "cache"
    install(site, "fmul")
    installed = set(site.rglob("*"))
    assert run(site, kept) == ["compiling", "13.0"]
    assert set(site.rglob("*")) == installed  # so uninstalling leaves nothing to import

    install(site, "fadd")
    assert run(site, kept) == ["compiling", "10.0"]

    install(other, "fmul")
    with (other / "pystruct_distro/checks.py").open("a") as file:
        file.write("# An edit to a module that holds no kernel.\n")
    assert run(other, kept) == ["13.0"]


def compiles():
    """Call a fresh copy of a kernel, and return whether it had to be compiled."""
    heard = []
    with when_compiling(lambda: heard.append(True)):
        assert kernel(products.sum_of_squares.py_func)(np.array([3.0, 4.0])) == 25
    return bool(heard)


def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    assert compiles()
    (path,) = tmp_path.glob("sum_of_squares*")
    path.write_bytes(path.read_bytes()[:100])
    assert compiles()
    assert not compiles()


@pytest.mark.parametrize("folder", ["{}/file/cache", "~/.cache"])
def test_kernels_run_with_nowhere_to_write(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "cache_folder", lambda: Path(folder.format(tmp_path)))
    assert compiles()
    assert os.listdir(tmp_path) == ["file"]
