"""Turn pystruct's published wheel into files that run on current Pythons."""

import io
import zipfile
from pathlib import Path

from .fixes import FIXES, apply_fixes

_ADDED = Path(__file__).parent / "added"
# Neither can run: one needs nose, the other Cython sources that were never published.
_LEFT_OUT = ("pystruct/tests/", "pystruct/models/setup.py")


def port_pystruct(wheel_bytes: bytes) -> dict[str, bytes]:
    """Return the contents of the fixed ``pystruct`` package, by path."""
    with zipfile.ZipFile(io.BytesIO(wheel_bytes)) as wheel:
        names = [name for name in wheel.namelist() if not name.startswith(_LEFT_OUT)]
        datasets = {name: wheel.read(name) for name in names if name.endswith(".pickle")}
        sources = {
            name: wheel.read(name).decode().replace("\r\n", "\n")
            for name in names
            if name.endswith(".py")
        }
    sources = apply_fixes(sources, FIXES) | _added_files()
    return {name: text.encode() for name, text in sources.items()} | datasets


def _added_files() -> dict[str, str]:
    return {
        "pystruct/LICENSE": (_ADDED / "LICENSE.pystruct").read_text("utf-8"),
        "pystruct/_compiled.py": (_ADDED / "compiled.py").read_text("utf-8"),
        "pystruct/_unpickler.py": (_ADDED / "unpickler.py").read_text("utf-8"),
        "pystruct/_ragged.py": (_ADDED / "ragged.py").read_text("utf-8"),
        "pystruct/_switching.py": (_ADDED / "switching.py").read_text("utf-8"),
        # These two stand where the Cython modules stood.
        "pystruct/models/utils.py": (
            "from .._compiled import crammer_singer_joint_feature, loss_augment_unaries\n"
        ),
        "pystruct/inference/_viterbi.py": "from .._compiled import viterbi\n",
    }
