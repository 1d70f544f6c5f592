"""Make sure that ``import pystruct`` gives a working pystruct, or say why it does not."""

import importlib
import importlib.util
import sys
from pathlib import Path

# The build puts pystruct in this folder, beside our package (build_support/backend.py).
_PRIVATE_FOLDER = "_pystruct_distro_port"


def require_pystruct() -> None:
    """Import pystruct's models and learners.

    Raises
    ------
    ImportError
        If pystruct is missing or broken. The message names the copy and the cure.
    """
    location = locate_pystruct()
    try:
        importlib.import_module("pystruct.models")
        importlib.import_module("pystruct.learners")
    except Exception as error:  # An old pystruct fails in many ways, AttributeError among them.
        raise ImportError(_explain(location, error), name="pystruct") from error


def locate_pystruct() -> Path:
    """Return where pystruct is, after putting our copy on the path if no other is there."""
    spec = importlib.util.find_spec("pystruct")
    private = Path(__file__).parent.parent / _PRIVATE_FOLDER
    # A spec without an origin is a mere folder named pystruct, which any real package beats.
    if (spec is None or spec.origin is None) and private.is_dir():
        # Our .pth file was not read, as after `pip install --target`.
        sys.path.append(str(private))
        spec = importlib.util.find_spec("pystruct")
    if spec is None or spec.origin is None:
        raise ImportError(
            "pystruct is missing. Installing pystruct_distro brings it, but a copy of the source "
            "does not: run `pip install .` or `pip install -e .` in the pystruct_distro checkout.",
            name="pystruct",
        )
    origin = Path(spec.origin)
    return origin.parent if origin.stem == "__init__" else origin


def _explain(location: Path, error: Exception) -> str:
    problem = f"The pystruct at {location} cannot be imported ({type(error).__name__}: {error})."
    if location.parent.name == _PRIVATE_FOLDER:
        return (
            f"{problem} It is the copy that came with pystruct_distro, so a dependency may be "
            "missing or mismatched: run `pip check`, or install pystruct_distro again."
        )
    return (
        f"{problem} It hides the working copy that comes with pystruct_distro. Remove it with "
        "`pip uninstall pystruct`, or rename it, or take its folder off PYTHONPATH."
    )
