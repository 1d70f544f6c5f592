"""`SparseWeights` as members of a model file.

A sparse matrix is three members: how many entries each row has, their columns, and their values.
The header's ``sparse`` gives the number of entries of each matrix, and the other arrays' lengths.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core import sparse
from ..core.corpus import offsets_of
from ..core.types import Array, Matrix
from ..inference.sparse import EVIDENCE, Factors, SparseWeights

_MATRICES = ("emission", "A", "names")
_ARRAYS = ("prototypes", "centre", "scales", "examples")
_SIZES = (*_MATRICES, "centre", "scales")
_N_FACTORS = 2 * len(EVIDENCE) + 3
# No training gives a larger weight or factor, and products of such ones stay finite.
_LARGEST = 1e6


def sparse_sizes(weights: SparseWeights) -> dict[str, int]:
    """Return the header's ``sparse``."""
    return {name: int(getattr(weights, name).size) for name in _SIZES}


def sparse_arrays(weights: SparseWeights) -> dict[str, Array]:
    """Return the members that `sparse_members` lists."""
    arrays = {name: getattr(weights, name) for name in _ARRAYS}
    for name in _MATRICES:
        matrix = getattr(weights, name)
        arrays[f"{name}_lengths"] = np.diff(matrix.indptr)
        arrays[f"{name}_columns"], arrays[f"{name}_values"] = matrix.indices, matrix.data
    return arrays | {"factors": weights.factors.flat()}


def sparse_members(sizes: dict[str, Any], F: int, m: int) -> dict[str, tuple[str, Any]]:
    """Return each member's dtype and shape, given the header's ``sparse``."""
    are_counts = all(type(sizes.get(name)) is int and sizes[name] >= 0 for name in _SIZES)
    if not (are_counts and sizes["centre"] <= F and sizes["scales"] in (0, F)):
        raise ValueError(f"the sizes of its sparse weights cannot be {sizes!r:.100}")
    members: dict[str, tuple[str, Any]] = {
        "prototypes": ("<f4", (m, sizes["centre"])),
        "centre": ("<f4", (sizes["centre"],)),
        "scales": ("<f4", (sizes["scales"],)),
        "examples": ("<f4", (m,)),
        "factors": ("<f8", (_N_FACTORS,)),
    }
    for name in _MATRICES:
        members[f"{name}_lengths"] = "<u4", (m if name == "A" else F,)
        members[f"{name}_columns"] = "<u2" if m <= 1 << 16 else "<u4", (sizes[name],)
        members[f"{name}_values"] = "<f4", (sizes[name],)
    return members


def restored_weights(arrays: Mapping[str, Array]) -> SparseWeights:
    """Invert `sparse_arrays`, and refuse what no training could have given."""
    m = len(arrays["examples"])
    for name in ("factors", "prototypes", *(f"{name}_values" for name in _MATRICES)):
        if np.abs(arrays[name]).max(initial=0) > _LARGEST:
            raise ValueError(f"{name} is out of range")
    parts = {name: _matrix(name, arrays, m) for name in _MATRICES}
    if arrays["examples"].min() < 0 or (parts["A"].diagonal() != 1).any():
        raise ValueError("its label vectors or their counts of examples are damaged")
    parts |= {name: arrays[name] for name in _ARRAYS}
    return SparseWeights(**parts, factors=Factors.of(arrays["factors"]))


def _matrix(name: str, arrays: Mapping[str, Array], m: int) -> Matrix:
    """Return a matrix of m columns, checked because the kernels check no bounds."""
    indptr = offsets_of(arrays[f"{name}_lengths"].astype(np.int64))
    columns = arrays[f"{name}_columns"]
    if indptr[-1] != len(columns) or columns.max(initial=0) >= m:
        raise ValueError(f"the entries of {name} lie outside it")
    entries = arrays[f"{name}_values"], columns.astype(np.int32), indptr
    return sparse.csr_matrix(entries, (len(indptr) - 1, m))
