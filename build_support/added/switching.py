"""An early check of a learner's ``switch_to``. Added to pystruct by pystruct_distro."""

from importlib import import_module
from typing import Any

_PACKAGES = {"ad3": "ad3", "ad3+": "ad3", "qpbo": "pyqpbo", "ogm": "opengm"}


def check_switch_to(method: Any) -> None:
    """Refuse a method whose package is missing, before the first phase of training is spent."""
    name = method[0] if isinstance(method, tuple) else method
    if name not in _PACKAGES:
        return
    try:
        import_module(_PACKAGES[name])
    except ImportError as error:
        raise ImportError(
            f"switch_to={name!r} needs the package {_PACKAGES[name]} ({error}). Install it, drop "
            "switch_to, or use switch_to='lp', which needs no package"
        ) from error
