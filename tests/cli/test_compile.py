"""``compile``, seen from new processes on other processors."""

import os
import platform
import subprocess
import sys

import pytest

from pystruct_distro import DistroClassifier, DistroTagger, load_predictor
from pystruct_distro.cli import compile as command
from pystruct_distro.cli.main import main
from pystruct_distro.kernels import cache

TEXTS, LABELS = ["my card is lost", "a lost card", "send money", "money sent"], list("aabb")
ANSWER = """
import sys
from pystruct_distro import load_predictor
from pystruct_distro.kernels import cache, jit
with jit.when_compiling(lambda: print("compiling")):
    model = load_predictor(sys.argv[1])
    print(*model.predict(["lost"]), *model.predict(["money", "card"]))
"""


def test_afterwards_no_processor_compiles_or_writes(tmp_path):
    model, folder = str(tmp_path / "model.npz"), tmp_path / "cache"
    DistroClassifier().fit(TEXTS, LABELS).save(model)

    def run(*arguments, **settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | settings
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    assert str(folder) in run("-m", "pystruct_distro", "compile", model)
    files = set(folder.rglob("*"))
    processors = [{}, {"NUMBA_CPU_NAME": "generic"}]
    if platform.machine() in ("x86_64", "AMD64"):
        processors.append({"NUMBA_CPU_NAME": "haswell"})  # with this processor's features
    for settings in processors:
        assert run("-c", ANSWER, model, **settings) == "a b a\n"
    assert set(folder.rglob("*")) == files


def test_every_method_of_prediction_is_run(spans, tmp_path, monkeypatch):
    DistroTagger(loss="log").fit(*spans).save(tmp_path / "model.npz")
    tagger, answered = load_predictor(tmp_path / "model.npz"), set()

    def noting(call):
        def run(X):
            call(X)
            answered.add(getattr(call, "func", call).__name__)

        return run

    calls = command._calls
    monkeypatch.setattr(command, "_calls", lambda trained: map(noting, calls(trained)))
    command._exercise(tagger)
    methods = {name for name in dir(tagger) if name.startswith("predict")}
    assert answered >= methods | {"sequence_probability", "_constrained"}


@pytest.mark.parametrize("folder", ["{}/file/cache", "~/.cache"])
def test_a_cache_that_cannot_be_written_is_an_error(folder, tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "cache_folder", lambda: type(tmp_path)(folder.format(tmp_path)))
    assert main(["compile", "model.npz"]) == 2
    assert "Set NUMBA_CACHE_DIR" in capsys.readouterr().err
