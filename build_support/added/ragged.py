"""Lists of arrays that differ in shape. Added to pystruct by pystruct_distro."""

from typing import Any

import numpy as np


class Ragged(list):
    """A list that ``np.array`` turns into an array of objects, as it did before numpy 1.24."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if len(set(map(np.shape, self))) <= 1:
            return np.array(list(self), dtype)
        return np.fromiter(self, object, len(self))

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Ragged(found) if isinstance(index, slice) else found

    def __add__(self, other: Any) -> "Ragged":
        return Ragged(super().__add__(other))


def with_ragged_lists(dataset: dict[str, Any]) -> dict[str, Any]:
    """Return a dataset whose lists are `Ragged`."""
    return {
        name: Ragged(value) if isinstance(value, list) else value for name, value in dataset.items()
    }
