"""Fixtures for the tests of the build backend."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT


@pytest.fixture(scope="session")
def build_module():
    """Import a module of build_support, which is not installed and shares this folder's name."""
    spec = importlib.util.spec_from_file_location(
        "backend_under_test", CHECKOUT / "build_support" / "__init__.py"
    )
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return lambda name: importlib.import_module(f"{spec.name}.{name}")


@pytest.fixture(scope="session")
def published_wheel(build_module, tmp_path_factory):
    """The path of pystruct's own wheel, from the package index."""
    download = build_module("download")
    path = tmp_path_factory.mktemp("published") / download.WHEEL_NAME
    with pytest.MonkeyPatch.context() as patch:
        in_ci = os.environ.get("CI") == "true"
        if not in_ci:
            patch.setenv("PIP_RETRIES", "0")  # Offline, skip at once.
        try:
            path.write_bytes(download.fetch_pystruct())
        except download.DownloadError as error:
            if in_ci:
                pytest.fail(str(error))
            pytest.skip("needs a package index that has pystruct")
    return path
