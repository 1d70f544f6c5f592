"""Read the Python 2 pickles of pystruct's datasets. Added to pystruct by pystruct_distro."""

import pickle
from typing import Any

import numpy as np


def _dtype(name: str, align: int, copy: int) -> np.dtype:
    return np.dtype(name, bool(align), bool(copy))


class Unpickler(pickle.Unpickler):
    """Gives ``np.dtype`` the booleans that it asks for since numpy 2.4, where old pickles say 0."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("numpy", "dtype"):
            return _dtype
        return super().find_class(module, name)
