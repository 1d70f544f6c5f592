"""Getting pystruct's wheel: the checksum, the index settings, and what a failure says."""

import os
import shutil

import pytest


@pytest.fixture
def download(build_module):
    return build_module("download")


@pytest.fixture
def index_folder(download, tmp_path, monkeypatch):
    """An empty folder, as the only package index that pip knows."""
    for variable in list(os.environ):
        if variable.startswith(("PIP_", "UV_")) or variable == download.LOCAL_COPY_VARIABLE:
            monkeypatch.delenv(variable)
    folder = tmp_path / "index"
    folder.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PIP_INDEX_URL", folder.as_uri())
    return folder


def test_failed_download_says_what_to_do(download, index_folder):
    with pytest.raises(download.DownloadError) as failure:
        download.fetch_pystruct()
    message = str(failure.value)
    assert "No matching distribution found for pystruct" in message
    assert "pip download --no-deps" in message
    assert f"{download.LOCAL_COPY_VARIABLE}=" in message


def test_download_ignores_the_users_constraints(
    published_wheel, download, index_folder, tmp_path, monkeypatch
):
    (index_folder / "pystruct").mkdir()
    shutil.copy(published_wheel, index_folder / "pystruct")
    (index_folder / "pystruct" / "index.html").write_text(f'<a href="{download.WHEEL_NAME}">w</a>')
    (tmp_path / "constraints.txt").write_text("pystruct==0.2.4\n")
    monkeypatch.setenv("PIP_CONSTRAINT", str(tmp_path / "constraints.txt"))
    assert download.fetch_pystruct() == published_wheel.read_bytes()


def test_local_copy_needs_no_index(published_wheel, download, index_folder, monkeypatch):
    monkeypatch.setenv(download.LOCAL_COPY_VARIABLE, str(published_wheel))
    assert download.fetch_pystruct() == published_wheel.read_bytes()


def test_other_bytes_fail_the_checksum(download, tmp_path, monkeypatch):
    path = tmp_path / download.WHEEL_NAME
    path.write_bytes(b"half a download")
    monkeypatch.setenv(download.LOCAL_COPY_VARIABLE, str(path))
    with pytest.raises(download.DownloadError, match=f"SHA-256 .* not {download.WHEEL_SHA256}"):
        download.fetch_pystruct()


def test_missing_local_copy_is_named(download, tmp_path, monkeypatch):
    monkeypatch.setenv(download.LOCAL_COPY_VARIABLE, str(tmp_path / "absent.whl"))
    with pytest.raises(download.DownloadError, match=r"cannot read .*absent\.whl"):
        download.fetch_pystruct()


@pytest.mark.parametrize(
    ("given", "variable", "expected"),
    [
        ({"UV_INDEX_URL": "file:///a"}, "PIP_INDEX_URL", "file:///a"),
        (
            {"UV_INDEX_URL": "file:///a", "UV_DEFAULT_INDEX": "b=file:///b"},
            "PIP_INDEX_URL",
            "file:///b",
        ),
        (
            {"UV_DEFAULT_INDEX": "file:///a", "PIP_INDEX_URL": "file:///b"},
            "PIP_INDEX_URL",
            "file:///b",
        ),
        (
            {"UV_INDEX": "a=file:///a file:///b?k=v", "UV_EXTRA_INDEX_URL": "file:///c"},
            "PIP_EXTRA_INDEX_URL",
            "file:///a file:///b?k=v file:///c",
        ),
        ({"UV_FIND_LINKS": "/a,/b"}, "PIP_FIND_LINKS", "/a /b"),
        ({}, "PIP_INDEX_URL", None),
    ],
)
def test_uv_settings_reach_pip(download, given, variable, expected):
    assert download.pip_environment(given).get(variable) == expected
