"""An ``.npz`` file whose every size is checked before anything is allocated for it."""

import json
import math
import os
import zipfile
from collections.abc import Container, Mapping
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from ..core.memory import gigabytes, require_memory
from ..core.types import Array

#: The most bytes in a JSON member.
MAX_TEXT = 1 << 30
# Deflate cannot shrink anything further than this.
_MAX_RATIO = 1032
# Parsed JSON takes many times its own size, so it may not hide much behind compression.
_MAX_TEXT_RATIO = 50
_BLOCK = 1 << 20


def json_array(value: Any) -> Array:
    """Return JSON as an array of UTF-8 bytes."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    data = text.encode("utf-8", "surrogatepass")
    if len(data) > MAX_TEXT:
        raise ValueError(f"{gigabytes(len(data))} of text is too much for a model file")
    return np.frombuffer(data, dtype=np.uint8)


def write_archive(
    file: BinaryIO, arrays: Mapping[str, Array], stored: Container[str], level: int
) -> None:
    """Write arrays as ``numpy.savez`` does, little-endian; deflate all but the ``stored`` ones."""
    with zipfile.ZipFile(file, "w", compresslevel=level) as archive:
        for name, array in arrays.items():
            archive.compression = zipfile.ZIP_STORED if name in stored else zipfile.ZIP_DEFLATED
            portable = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, portable, version=(1, 0), allow_pickle=False)


class Archive:
    """Reads the members of an open ``.npz`` file, each only as the type and shape expected."""

    def __init__(self, file: BinaryIO) -> None:
        self.size = file.seek(0, os.SEEK_END)
        self.zip = zipfile.ZipFile(file)
        self.members = {info.filename.removesuffix(".npy"): info for info in self.zip.infolist()}

    def check(self, expected: Mapping[str, tuple[str, Any]], extra_bytes: int = 0) -> None:
        """Check members against their ``(dtype, shape)``, and that all of them fit in memory.

        A shape of None stands for text.
        """
        needed = extra_bytes
        for name, (dtype, shape) in expected.items():
            with self._open(name) as member:
                needed += math.prod(self._shape(name, member, dtype, shape)) * int(dtype[-1])
        require_memory(needed, "it")

    def read(self, name: str, dtype: str, shape: tuple[int, ...] | None) -> Any:
        """Read a member as an array, or as JSON if its shape is None."""
        return self.text(name) if shape is None else self.array(name, dtype, shape)

    def array(self, name: str, dtype: str, shape: tuple[int, ...] | None) -> Array:
        """Read a member into an array of this machine's byte order."""
        with self._open(name) as member:
            self._shape(name, member, dtype, shape)
            member.seek(0)
            array: Array = npy.read_array(member, allow_pickle=False)
        if (
            array.dtype.kind == "f"
            and not np.isfinite([array.min(initial=0), array.max(initial=0)]).all()
        ):
            raise ValueError(f"{name} holds NaN or infinity")
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def text(self, name: str) -> Any:
        """Read and parse a JSON member."""
        data = self.array(name, "|u1", None).tobytes()
        try:
            return json.loads(data.decode("utf-8", "surrogatepass"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{name} is not JSON: {error}") from None

    def _open(self, name: str) -> IO[bytes]:
        if name not in self.members:
            raise ValueError(f"{name} is missing")
        info = self.members[name]
        ratio = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: _MAX_RATIO}.get(info.compress_type)
        if ratio is None:
            raise ValueError(f"{name} is compressed with something other than deflate")
        if info.compress_size > self.size or info.file_size > ratio * info.compress_size:
            raise ValueError(f"{name} claims {info.file_size:,} bytes, more than the file can hold")
        return self.zip.open(info)

    def _shape(self, name: str, member: IO[bytes], dtype: str, shape: Any) -> tuple[int, ...]:
        """Read a member's header, and return its shape if all is as expected."""
        info = self.members[name]
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not in version 1.0 of the .npy format")
        found, fortran_order, found_dtype = npy.read_array_header_1_0(member)
        if found_dtype.str != dtype or fortran_order:
            raise ValueError(f"{name} must be {dtype} in row-major order, got {found_dtype.str}")
        if shape is None:
            shape = (info.file_size - member.tell(),)
            if shape[0] > min(MAX_TEXT, _BLOCK + _MAX_TEXT_RATIO * info.compress_size):
                raise ValueError(f"{name} would expand to {shape[0]:,} bytes, too many for text")
        if found != shape:
            raise ValueError(f"{name} must have shape {shape}, got {found}")
        if member.tell() + math.prod(found) * found_dtype.itemsize != info.file_size:
            raise ValueError(f"{name} does not hold as many bytes as its shape {found} needs")
        return tuple(shape)
