"""Fixtures that every test folder shares."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    folder = os.environ.get("PYSTRUCT_DISTRO_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set PYSTRUCT_DISTRO_DATA to the folder of corpora")
    return Path(folder)
