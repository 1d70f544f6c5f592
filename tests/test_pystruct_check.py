"""require_pystruct, in interpreters that read no .pth file and see only made-up pystructs."""

import shutil
import subprocess
import sys

import pytest

from pystruct_distro import _pystruct_check

PRIVATE = "_pystruct_distro_port"
CODE = """
from ours._pystruct_check import require_pystruct
require_pystruct()
import sys
print(sys.modules["pystruct.learners"].__file__)
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "ours").mkdir()
    shutil.copy(_pystruct_check.__file__, tmp_path / "ours")
    return tmp_path


def make_pystruct(folder, learners=""):
    package = folder / "pystruct"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "models.py").touch()
    (package / "learners.py").write_text(learners)
    return package


def last_line(site):
    command = [sys.executable, "-S", "-E", "-c", CODE]
    done = subprocess.run(command, cwd=site, capture_output=True, text=True)
    return (done.stdout + done.stderr).splitlines()[-1]


def test_private_folder_is_found_without_the_pth_file(site):
    package = make_pystruct(site / PRIVATE)
    assert last_line(site) == str(package / "learners.py")


def test_a_mere_folder_named_pystruct_does_not_hide_it(site):
    package = make_pystruct(site / PRIVATE)
    (site / "pystruct").mkdir()
    assert last_line(site) == str(package / "learners.py")


def test_the_users_working_copy_wins(site):
    make_pystruct(site / PRIVATE)
    package = make_pystruct(site)
    assert last_line(site) == str(package / "learners.py")


@pytest.mark.parametrize("breakage", ["import sklearn.externals.joblib", "int.gone", "print 1"])
def test_the_users_broken_copy_is_named_with_the_cure(site, breakage):
    make_pystruct(site / PRIVATE)
    package = make_pystruct(site, learners=breakage)
    message = last_line(site)
    assert message.startswith(f"ImportError: The pystruct at {package} cannot be imported")
    assert "pip uninstall pystruct" in message


def test_a_script_named_pystruct_is_named(site):
    make_pystruct(site / PRIVATE)
    (site / "pystruct.py").touch()
    assert f"The pystruct at {site / 'pystruct.py'} " in last_line(site)


def test_a_missing_dependency_is_not_blamed_on_a_copy_of_the_users(site):
    make_pystruct(site / PRIVATE, learners="import cvxopt")
    message = last_line(site)
    assert "No module named 'cvxopt'" in message
    assert "pip check" in message
    assert "uninstall" not in message


def test_no_pystruct_at_all_says_what_to_do(site):
    message = last_line(site)
    assert message.startswith("ImportError: pystruct is missing")
    assert "pip install ." in message
