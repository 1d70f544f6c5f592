"""Stands for ``scipy.sparse``, and imports it on first use.

Predicting from texts or words needs none of it, and it would take a fifth of the time to start.
"""

import sys
from typing import Any


def issparse(x: Any) -> bool:
    """Tell whether something is a sparse matrix. Nothing is, until SciPy's have been imported."""
    test = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return test is not None and bool(test(x))


def __getattr__(name: str) -> Any:
    if name.startswith("__"):  # as Python's own tools ask of every module
        raise AttributeError(name)
    from scipy import sparse

    return getattr(sparse, name)
