"""Names for the array types that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: A dense two-dimensional array or a CSR matrix. SciPy gives the two no common type.
Matrix: TypeAlias = Any

#: One sample's labels: an integer array, or relaxed marginals with one array per kind of part.
Labelling: TypeAlias = Array | tuple[Array, ...]

#: A corpus's labels: one flat integer array, or one entry per sample if any is relaxed.
Labellings: TypeAlias = Array | list[Labelling]
