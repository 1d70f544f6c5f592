"""Get pystruct's published wheel, from a local copy or from the user's own package index."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

WHEEL_NAME = "pystruct-0.3.2-cp36-cp36m-win_amd64.whl"
WHEEL_SHA256 = "1a19a27e02f60fdbd1441130e22f1c815a2d8da14acc74bdacab21808257e8cb"
LOCAL_COPY_VARIABLE = "PYSTRUCT_DISTRO_PYSTRUCT_WHEEL"

# The sdist's setup.py fails on current Pythons, and pip runs it even to download. A wheel runs
# nothing, and its Python files are the same for every platform.
_PIP_ARGUMENTS = (
    "download --no-deps --only-binary :all: --platform win_amd64 --python-version 3.6 "
    "pystruct==0.3.2"
)

_ADVICE = f"""\
pystruct_distro needs pystruct 0.3.2 while it is built. Do one of these, then install again:
  - Check the network. If you use your own package index, name it in PIP_INDEX_URL or
    UV_DEFAULT_INDEX: an --index-url on the command line does not reach this step.
  - On a machine that reaches an index, run
        pip {_PIP_ARGUMENTS}
    then copy the file here and set
        {LOCAL_COPY_VARIABLE}=/absolute/path/to/{WHEEL_NAME}"""


class DownloadError(SystemExit):
    """pystruct's wheel is not to be had. As a SystemExit, it is shown without a traceback."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"error: {problem}\n\n{_ADVICE}")


def fetch_pystruct() -> bytes:
    """Return the bytes of pystruct's wheel, having checked their SHA-256."""
    if local_copy := os.environ.get(LOCAL_COPY_VARIABLE):
        return _read_checked(Path(local_copy).expanduser().absolute())
    with tempfile.TemporaryDirectory() as folder:
        pip = subprocess.run(
            [sys.executable, "-m", "pip", *_PIP_ARGUMENTS.split(), "--dest", folder],
            env=pip_environment(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if pip.returncode != 0:
            raise DownloadError(f"could not download pystruct. pip said:\n{pip.stdout.strip()}")
        return _read_checked(Path(folder, WHEEL_NAME))


def pip_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Return `environ` for the download: without constraints, and with uv's indexes."""
    extra_indexes = f"{environ.get('UV_INDEX', '')} {environ.get('UV_EXTRA_INDEX_URL', '')}"
    from_uv = {
        "PIP_INDEX_URL": environ.get("UV_DEFAULT_INDEX") or environ.get("UV_INDEX_URL", ""),
        "PIP_EXTRA_INDEX_URL": extra_indexes,
        "PIP_FIND_LINKS": environ.get("UV_FIND_LINKS", "").replace(",", " "),
    }
    result = dict(environ)
    for variable, value in from_uv.items():
        # uv allows "name=url"; pip does not.
        places = [re.sub(r"^[\w.-]+=", "", place) for place in value.split()]
        if places and not environ.get(variable):
            result[variable] = " ".join(places)
    # The user's constraints are for their environment, and may pin another pystruct. An empty
    # value would not override a pip.conf.
    result["PIP_CONSTRAINT"] = os.devnull
    return result


def _read_checked(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DownloadError(f"cannot read pystruct's wheel {path}: {error.strerror}") from error
    digest = hashlib.sha256(data).hexdigest()
    if digest != WHEEL_SHA256:
        raise DownloadError(
            f"{path} is not the published {WHEEL_NAME}: "
            f"its SHA-256 is {digest}, not {WHEEL_SHA256}."
        )
    return data
