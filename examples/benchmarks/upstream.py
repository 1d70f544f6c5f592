"""pystruct's own tests and examples, with the names of its models swapped for ours.

Give the folder of pystruct 0.3.2's unpacked source release. Its files are copied to a temporary
folder, and their old imports brought up to date. Whatever fails there is run again with the stock
models, to tell what differs from what no longer works at all. Many tests need ad3.

Examples are cut short: learners make three passes, on eight of the snakes, with the default
inference in place of "qpbo".
"""

import harness  # isort: skip

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pystruct_distro

OURS = {name.removeprefix("Distro"): name for name in pystruct_distro.__all__ if "CRF" in name}
OURS |= {"MultiClassClf": "DistroMultiClass", "MultiLabelClf": "DistroMultiLabel"}
# Their data does not come with pystruct.
LEFT_OUT = ("image_segmentation", "multiclass_comparision_svm_struct")
SECONDS = 300

NOSE = """
import unittest
case = unittest.TestCase()
assert_true, assert_equal, assert_raises = case.assertTrue, case.assertEqual, case.assertRaises
assert_less, assert_greater = case.assertLess, case.assertGreater
assert_almost_equal, SkipTest = case.assertAlmostEqual, unittest.SkipTest
"""
SEEDING = "import numpy\ndef pytest_runtest_setup(): numpy.random.seed(0)"
UPDATES = {
    r"from nose(\.tools)? import": "from old_nose import",
    r"np\.(int|float|bool)\b": r"\1",
    r"(?m)^from sklearn.datasets import fetch_mldata\n": "",
    r"size / 2": "size // 2",
    r"n_jobs=(-1|[2-9]|N_JOBS)": "n_jobs=1",
}
SHORT_RUN = """
import runpy, sys
from pystruct import datasets, learners
from pystruct.learners.ssvm import BaseSSVM
BaseSSVM.max_iter = property(lambda self: 3, lambda self, value: None)
snakes = {name: items[:8] for name, items in datasets.load_snakes().items()}
datasets.load_snakes = lambda: dict(snakes)
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def swapped(text: str) -> str:
    """Return a program that takes its models from ``our_models``."""
    text = text.replace("from pystruct.models import", "from our_models import")
    return text.replace("import pystruct.models as", "import our_models as")


def copy(source: Path, folder: Path, ours: bool) -> None:
    folder.mkdir()
    names = "".join(f"from pystruct_distro import {new} as {old}\n" for old, new in OURS.items())
    (folder / "our_models.py").write_text("from pystruct.models import *\n" + names * ours)
    (folder / "old_nose.py").write_text(NOSE)
    (folder / "conftest.py").write_text(SEEDING)
    tests = [source / "pystruct/tests" / part for part in ("test_models", "test_learners")]
    for path in [*(p for part in tests for p in part.glob("test_*.py")), *examples(source)]:
        text = swapped(path.read_text("utf-8"))
        for old, new in UPDATES.items():
            text = re.sub(old, new, text)
        if not path.name.startswith("test_"):
            text = re.sub(r"""(inference(_method)? *= *)['"]qpbo['"]""", r"\1None", text)
        (folder / path.name).write_text(text, "utf-8")


def examples(source: Path) -> list[Path]:
    return [path for path in sorted(source.glob("examples/*.py")) if path.stem not in LEFT_OUT]


def run_tests(folder: Path, names: list[str]) -> dict[str, str]:
    """Return each test's error; an empty one if it passes."""
    command = [sys.executable, "-m", "pytest", "-q", "--junitxml=found.xml", *names]
    subprocess.run([*command, "--continue-on-collection-errors"], cwd=folder, capture_output=True)
    return {
        f"{case.get('classname')}.py::{case.get('name')}": "".join(
            f"{fault.tag}: {fault.get('message', '')}" for fault in case
        )
        for case in ElementTree.parse(folder / "found.xml").iter("testcase")
    }


def run_examples(folder: Path, names: list[str]) -> dict[str, str]:
    errors = {}
    for name in names:
        command, environment = [sys.executable, "-c", SHORT_RUN, name], {"MPLBACKEND": "agg"}
        options = {"cwd": folder, "env": os.environ | environment, "timeout": SECONDS}
        try:
            done = subprocess.run(command, capture_output=True, text=True, **options)
            errors[name] = done.stderr.strip().splitlines()[-1] if done.returncode else ""
        except subprocess.TimeoutExpired:
            errors[name] = f"took over {SECONDS} s"
        harness.note(f"{name} {errors[name]}")
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder pystruct-0.3.2")
    parser.add_argument("only", nargs="*", help="files of tests or examples; by default all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        ours, stock = Path(home, "ours"), Path(home, "stock")
        copy(options.source, ours, ours=True)
        copy(options.source, stock, ours=False)
        for title, run, paths in (
            ("tests", run_tests, sorted(ours.glob("test_*.py"))),
            ("examples", run_examples, examples(options.source)),
        ):
            names = [path.name for path in paths if path.name in (options.only or [path.name])]
            found = run(ours, names) if names else {}
            failed = [name for name, error in found.items() if error]
            theirs = run(stock, failed) if failed else {}
            rows = [
                [name, *(" ".join(own[name].split())[:150] or "passes" for own in (found, theirs))]
                for name in failed
            ]
            passed = f"{len(found) - len(failed)} of {len(found)} {title} pass"
            harness.table(passed, ["The others", "With our models", "With stock ones"], rows)
