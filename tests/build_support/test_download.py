"""Getting pystruct's wheel: the checksum, the index settings, and what a failure says."""

import base64
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

USER, PASSWORD = "me@work", "s3cret /#:@%é"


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


@pytest.fixture
def private_index(published_wheel, index_folder, monkeypatch):
    """An index on this machine that wants a password. It lists the paths asked of it."""
    expected = {
        "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode(encoding)).decode()
        for encoding in ("utf-8", "latin-1")
    }

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            page = f'<!DOCTYPE html><a href="{published_wheel.name}">w</a>'.encode()
            body = published_wheel.read_bytes() if self.path.endswith(".whl") else page
            allowed = self.headers["Authorization"] in expected
            self.send_response(200 if allowed else 401)
            self.send_header("Content-Type", "text/html" if body is page else "application/zip")
            self.end_headers()
            self.wfile.write(body if allowed else b"")

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Index) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/simple"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.delenv("PIP_INDEX_URL")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"our-index.v2={server.url}")
        yield server
        server.shutdown()


def log_in(monkeypatch, password):
    monkeypatch.setenv("UV_INDEX_OUR_INDEX_V2_USERNAME", USER)
    monkeypatch.setenv("UV_INDEX_OUR_INDEX_V2_PASSWORD", password)


def test_a_named_index_gets_its_credentials(published_wheel, download, private_index, monkeypatch):
    log_in(monkeypatch, PASSWORD)
    assert download.fetch_pystruct() == published_wheel.read_bytes()


@pytest.mark.parametrize("password", [None, "s3cret but wrong"])
def test_a_refused_login_neither_prompts_nor_shows_the_password(
    download, private_index, monkeypatch, password
):
    monkeypatch.setenv("PIP_VERBOSE", "2")
    if password:
        log_in(monkeypatch, password)
    with pytest.raises(download.DownloadError, match="UV_INDEX_NAME_PASSWORD") as failure:
        download.fetch_pystruct()
    assert private_index.asked
    assert not any(word in str(failure.value) for word in ("s3cret", "User for", "EOFError"))


def test_offline_asks_no_index(download, private_index, tmp_path, monkeypatch):
    log_in(monkeypatch, PASSWORD)
    (tmp_path / "pip.conf").write_text(f"[global]\nfind-links = {private_index.url}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_FIND_LINKS", private_index.url)
    monkeypatch.setenv("UV_OFFLINE", "true")
    with pytest.raises(download.DownloadError, match="as UV_OFFLINE is set"):
        download.fetch_pystruct()
    assert not private_index.asked


def test_offline_finds_a_relative_folder_with_a_space(
    published_wheel, download, index_folder, tmp_path, monkeypatch
):
    (tmp_path / "my wheels").mkdir()
    shutil.copy(published_wheel, tmp_path / "my wheels")
    monkeypatch.setenv("PWD", str(tmp_path))
    monkeypatch.setenv("UV_FIND_LINKS", f"{index_folder},my wheels")
    monkeypatch.setenv("UV_OFFLINE", "1")
    assert download.fetch_pystruct() == published_wheel.read_bytes()


def test_failed_download_says_what_to_do(download, index_folder):
    with pytest.raises(download.DownloadError) as failure:
        download.fetch_pystruct()
    message = str(failure.value)
    assert "No matching distribution found for pystruct" in message
    assert "pip download --no-deps" in message
    assert f"{download.LOCAL_COPY_VARIABLE}=" in message


def test_settings_for_the_users_environment_do_not_stop_the_download(
    published_wheel, download, index_folder, tmp_path, monkeypatch
):
    (index_folder / "pystruct").mkdir()
    shutil.copy(published_wheel, index_folder / "pystruct")
    (index_folder / "pystruct" / "index.html").write_text(f'<a href="{download.WHEEL_NAME}">w</a>')
    (tmp_path / "constraints.txt").write_text("pystruct==0.2.4\n")
    for variable, value in {
        "PIP_CONSTRAINT": tmp_path / "constraints.txt",
        "PIP_REQUIREMENT": tmp_path / "constraints.txt",
        "PIP_REQUIRE_HASHES": 1,
        "PIP_REQUIRE_VIRTUALENV": 1,
        "PIP_NO_BINARY": ":all:",
        "PIP_IMPLEMENTATION": "pp",
        "PIP_ABI": "cp312",
    }.items():
        monkeypatch.setenv(variable, str(value))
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
        (
            {"UV_FIND_LINKS": "/a b,file:///c d", "PIP_FIND_LINKS": "/e"},
            "PIP_FIND_LINKS",
            "/e file:///a%20b file:///c%20d",
        ),
        ({"UV_DEFAULT_INDEX": "a=b c", "PWD": "/d"}, "PIP_INDEX_URL", "file:///d/b%20c"),
        (
            {"UV_INDEX": "a=http://old@localhost/x", "UV_INDEX_A_PASSWORD": "\\1"},
            "PIP_EXTRA_INDEX_URL",
            "http://:%5C1@localhost/x",
        ),
        ({"UV_INSECURE_HOST": "https://localhost:1/"}, "PIP_TRUSTED_HOST", "localhost:1"),
        ({"UV_KEYRING_PROVIDER": "subprocess"}, "PIP_KEYRING_PROVIDER", "subprocess"),
        ({"UV_OFFLINE": "1", "UV_INDEX": "/a"}, "PIP_INDEX_URL", "file:///a"),
        ({"UV_OFFLINE": "1"}, "PIP_NO_INDEX", "1"),
        ({"UV_OFFLINE": "false"}, "PIP_NO_INDEX", None),
        ({}, "PIP_INDEX_URL", None),
    ],
)
def test_uv_settings_reach_pip(download, given, variable, expected):
    assert download.pip_environment(given).get(variable) == expected
