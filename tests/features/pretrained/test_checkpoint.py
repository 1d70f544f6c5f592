"""Models by name, from a mirror of the Hub that serves files and lists none."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from pystruct_distro.features.pretrained.texts import DocumentEncoder

constants = pytest.importorskip("huggingface_hub.constants")

NAME, COMMIT = "some/model", "0123456789" * 4


@pytest.fixture
def mirror(tiny, tmp_path, monkeypatch):
    """Serves a model that is pooled at its first piece, and notes the requests."""
    folder, asked = shutil.copytree(tiny, tmp_path / "served"), []
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    (folder / "modules.json").write_text(json.dumps([{"type": "Pooling", "path": "1_Pooling"}]))

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            path = folder / self.path.removeprefix(f"/{NAME}/resolve/").partition("/")[2]
            data = (
                path.read_bytes() if self.path.startswith(f"/{NAME}/") and path.is_file() else b""
            )
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data)))
            if data:
                self.send_header("ETag", hashlib.sha1(data).hexdigest())
                self.send_header("X-Repo-Commit", COMMIT)
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *details):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield SimpleNamespace(
            asked=asked,
            snapshot=tmp_path / "cache/models--some--model/snapshots" / COMMIT,
            go_offline=lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True),
        )
        server.shutdown()


def test_files_come_by_name_at_one_commit_and_only_once(mirror, states):
    encoder = DocumentEncoder.pinned(NAME)
    first = states("a b")[0]
    np.testing.assert_allclose(encoder.embed(["a b"])[0], first / np.linalg.norm(first), 1e-4)
    record = encoder.record()
    assert (record["name"], record["revision"]) == (NAME, COMMIT)
    assert record["declared"] == {"pooling": ["cls"], "prompt": "", "length": 22}
    by_branch = {path for path in mirror.asked if "/main/" in path}
    assert by_branch == {f"/{NAME}/resolve/main/config.json"}

    mirror.asked.clear()
    np.testing.assert_array_equal(
        DocumentEncoder.restore(record).embed(["a"]), encoder.embed(["a"])
    )
    assert not mirror.asked
    mirror.go_offline()
    assert DocumentEncoder.pinned(NAME).record() == encoder.record()


def test_a_cache_that_holds_part_of_a_model_is_not_taken_for_all_of_it(mirror):
    record = DocumentEncoder.pinned(NAME).record()
    (mirror.snapshot / "modules.json").unlink()  # which transformers never fetches
    mirror.go_offline()
    with pytest.raises(ValueError, match="modules.json is not in Hugging Face's cache"):
        DocumentEncoder.pinned(NAME)
    with pytest.raises(ValueError, match=r"pooling \['cls'\].*modules.json is not in"):
        DocumentEncoder.restore(record).embed(["a"])
    (mirror.snapshot / "onnx/model.onnx").unlink()
    with pytest.raises(ValueError, match="onnx/model.onnx is not in Hugging Face's cache"):
        DocumentEncoder.restore(record).embed(["a"])


def test_an_unknown_name_is_refused(mirror):
    with pytest.raises(ValueError, match="encoder no/model: it is not a folder, and the Hugging"):
        DocumentEncoder.pinned("no/model")
