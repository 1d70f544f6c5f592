"""Imports point one way, and modules keep out of each other's private members."""

import ast
import graphlib
import importlib
import importlib.util
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pystruct_distro

# What predicts from a file, and may import neither scikit-learn nor pystruct.
LIGHT = ["core", "labels", "kernels", "inference", "features", "text", "trained", "evaluation"]
LAYERS = [*LIGHT, "training", "models", "learners", "estimators", "formats", "comparison"]
LAYERS += ["plotting", "cli"]
PACKAGE = Path(pystruct_distro.__file__).parent


def imported_by(path, at_once=False):
    """Yield what a module imports; if `at_once`, not what its functions do when they are called."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    tree = ast.parse(path.read_text("utf-8"))
    for node in tree.body if at_once else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(*layers):
    return [path for layer in layers for path in sorted((PACKAGE / layer).rglob("*.py"))]


def test_imports_point_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} <= set(LAYERS)
    wrong = [
        (path.name, name)
        for height, layer in enumerate(LAYERS)
        for path in sources(layer)
        for name in imported_by(path)
        if name.startswith(tuple(f"pystruct_distro.{above}" for above in LAYERS[height + 1 :]))
        or (
            layer in LIGHT
            and name.startswith("sklearn")
            and name in imported_by(path, at_once=True)
        )
        or (layer in (*LIGHT, "training") and name.partition(".")[0] == "pystruct")
        or (layer == "core" and name.startswith("numba"))
    ]
    assert not wrong


def test_no_files_import_each_other_in_a_circle():
    """Imports within functions, and those for type checkers, count too."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }

    def file_of(name):
        parent = name.rpartition(".")[0]
        candidates = name, f"{name}.__init__", parent, f"{parent}.__init__"
        return next((module for module in candidates if module in paths), None)

    graph = {name: set(map(file_of, imported_by(path))) - {None} for name, path in paths.items()}
    assert "pystruct_distro.evaluation.report" in graph["pystruct_distro.cli.evaluate"]
    graphlib.TopologicalSorter(graph).prepare()  # Its error lists a circle.


def test_no_public_class_or_function_shares_its_name_with_another():
    # Each command has the first two. `load` is also the processor's instruction.
    allowed = {"add_arguments", "run", "load"}
    counts = Counter(
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
    )
    assert {name for name, count in counts.items() if count > 1} == allowed


def test_kernels_import_only_what_the_key_of_their_cache_covers():
    covered = (
        "pystruct_distro.kernels.",
        "pystruct_distro.core.rows.",
        "pystruct_distro.core.types.",
    )
    ours = {n for path in sources("kernels") for n in imported_by(path) if "pystruct_distro" in n}
    assert ours and all(name.startswith(covered) for name in ours)


def test_no_module_touches_another_objects_private_members():
    # Those of named tuples are public. OneSlackSSVM and numba's cache have no other way in.
    allowed = {"_replace", "_asdict", "_fields", "_make", "_exit"}
    wrong = [
        f"{path.name}:{node.lineno} {ast.unparse(node)}"
        for path in sources(*LAYERS)
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute)
        and re.match("_[^_]", node.attr)
        and node.attr not in allowed
        and ast.unparse(node.value) not in ("self", "cls", "super()")
        and path.name not in ("one_slack.py", "cache.py", "jit.py")
    ]
    assert not wrong


def classes():
    """Yield every class that the package defines."""
    for path in PACKAGE.rglob("*.py"):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        if not path.stem.startswith("__"):
            members = vars(importlib.import_module(name)).values()
            yield from (cls for cls in members if isinstance(cls, type) and cls.__module__ == name)


def test_no_class_overrides_a_private_method_of_another_folders_class():
    wrong = [
        f"{cls.__name__}.{name}"
        for cls in classes()
        for base in cls.__mro__[1:]
        if base.__module__.startswith("pystruct_distro.")
        and base.__module__.split(".")[1] != cls.__module__.split(".")[1]
        for name in vars(cls).keys() & vars(base).keys()
        if re.match("_[^_]", name) and inspect.isroutine(getattr(base, name))
    ]
    assert not wrong


def test_nothing_subclasses_a_public_estimator():
    public = {pystruct_distro.DistroTagger, pystruct_distro.DistroClassifier}
    assert public < set(classes())
    assert not [cls for cls in classes() if public & set(cls.__mro__[1:])]


def test_a_saved_tagger_predicts_without_scikit_learn_or_pystruct():
    code = f"""
import sys
from pystruct_distro.trained.model_file import read_model
tagger = read_model({str(Path(__file__).parent / "trained/data/tagger-v1.npz")!r})
assert tagger.predict([["Lima"]]) == [["B-LOC"]]
assert not {{"sklearn", "pystruct"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
