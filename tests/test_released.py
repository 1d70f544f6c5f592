"""What a release made public still takes the same calls.

`data/released.json` lists the last release's signatures and flags. Add to it when a
release goes out; never take anything away.
"""

import importlib
import inspect
import json
import re
from functools import reduce
from pathlib import Path

import pytest

from pystruct_distro.cli.main import main

RELEASED = json.loads((Path(__file__).parent / "data/released.json").read_text("utf-8"))


def find(name):
    module, _, member = name.partition(":")
    return reduce(getattr, member.split("."), importlib.import_module(module))


def described(member):
    parameters = inspect.signature(member).parameters.values()
    return [str(p.replace(annotation=p.empty)) for p in parameters], [p.kind for p in parameters]


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_released_calls_still_bind(name):
    positional, _, named = RELEASED["signatures"][name].partition("; ")
    positional, named = positional.split(), named.split()
    now, kinds = described(find(name))
    assert now[: len(positional)] == positional
    assert inspect.Parameter.KEYWORD_ONLY not in kinds[: len(positional)]
    assert set(named) <= set(now)
    assert all("=" in added or "*" in added for added in set(now) - {*positional, *named})


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_released_flags_are_still_offered(command, capsys):
    assert main([*command.split(), "--help"]) == 0
    words = set(re.findall(r"[\w-]+", capsys.readouterr().out))
    assert set(RELEASED["flags"][command]) <= words
