import os
import subprocess
import sys
from importlib import metadata

import pytest

import cli_samples
from format_samples import save


def start(*arguments, environment=(), **streams):
    command = [sys.executable, "-m", "pystruct_distro", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.Popen(command, env={**os.environ, **dict(environment)}, **streams)


def test_version(run):
    assert run("--version").out == f"pystruct-distro {metadata.version('pystruct_distro')}\n"


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "inspect", "demo"])
def test_help(run, command):
    assert command in run("--help").out
    assert run(command, "--help").out.startswith(f"usage: pystruct-distro {command}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "command"),
        (["tag"], "invalid choice"),
        (["train", "data"], "-o"),
        (["inspect", "m", "--format", "text"], "--format"),
        (["inspect", "no\x1b\nfile"], r"no\x1b\nfile"),
    ],
)
def test_wrong_usage_gets_one_line(refused, arguments, cause):
    assert cause in refused(*arguments)


def test_closed_streams(run, refused, models, data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert "standard output: it is closed" in refused("inspect", models["conllu"])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        assert run("train", data["conllu"], "-o", tmp_path / "m").data == b""
        assert run("predict", tmp_path / "m", data["conllu"]).data == data["conllu"].read_bytes()


def test_a_closed_pipe_is_quiet(models, tmp_path):
    path = save(tmp_path, cli_samples.conllu(1500))
    with path.open() as file, start("predict", models["conllu"], "-", stdin=file) as process:
        assert process.stdout.readline() == b"# sent_id = 0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output(models):
    with open("/dev/full", "wb") as full:
        process = start("inspect", models["conllu"], stdout=full)
        error = process.communicate()[1]
    assert error == b"pystruct-distro: standard output: No space left on device\n"
    assert process.returncode == 1


def test_a_terminal_that_is_not_utf_8(models):
    process = start("inspect", models["columns"], environment={"PYTHONIOENCODING": "ascii"})
    out, error = process.communicate()
    assert (error, process.returncode) == (b"", 0)
    assert rb"B-\u4eba\u540d" in out
