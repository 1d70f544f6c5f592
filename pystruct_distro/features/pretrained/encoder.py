"""An encoder's settings, the choice of a runtime for it, and opening it on first use."""

import importlib.util
import multiprocessing
import os
import shlex
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar

from ...checks import is_word, require
from .checkpoint import Checkpoint, is_inside
from .onnx_runtime import OnnxRuntime
from .runtime import Network, Runtime
from .torch_runtime import TorchRuntime

#: The libraries that can run an encoder, by the names that settings and model files give them.
RUNTIMES: dict[str, type[Runtime]] = {"onnx": OnnxRuntime, "torch": TorchRuntime}
#: How the pieces of a word give its vector.
POOLINGS = ("first", "last", "mean")
_PRECISIONS = ("auto", "int8", "bfloat16", "float32")

#: A pooling, and the layers whose mean it pools.
PooledLayers = tuple[str, tuple[int, ...]]


class Encoder:
    """A Hugging Face model with settings of your own, to give as an estimator's ``encoder``.

    Parameters
    ----------
    name : str or path
        A name on the Hugging Face Hub, or a folder with such a model's files.
    revision : str, optional
        A branch, tag or commit on the Hub. By default the newest.
    parts : list of (pooling, layers), optional
        A word's vector is these parts side by side. Each is the mean of some layers, numbered
        from 1 with the embeddings as 0, at the word's ``"first"`` or ``"last"`` piece or as the
        ``"mean"`` of its pieces. torch runs at most one layer above the highest.
    precision : {"auto", "int8", "bfloat16", "float32"}, default="auto"
        For ONNX, ``"auto"`` is int8 if the model has such a file. For torch it is bfloat16 on a
        processor with instructions for it.
    runtime : {"auto", "onnx", "torch"}, default="auto"
        ``"auto"`` takes one that is installed and that the model has files for. If both will do,
        texts get ONNX, which is faster, and words get torch, which gives every layer.
    file : str, optional
        The file of weights inside the model, such as ``"onnx/model_O2.onnx"``.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        revision: str | None = None,
        *,
        parts: Sequence[tuple[str, Sequence[int]]] | None = None,
        precision: str = "auto",
        runtime: str = "auto",
        file: str | None = None,
    ) -> None:
        is_named = isinstance(name, str | os.PathLike) and os.fspath(name)
        require(bool(is_named), "encoder", name, "a model's name or folder")
        is_revision = revision is None or (isinstance(revision, str) and revision != "")
        require(is_revision, "revision", revision, "a branch, tag or commit")
        require(is_word(precision, *_PRECISIONS), "precision", precision, f"one of {_PRECISIONS}")
        runtimes = ("auto", *RUNTIMES)
        require(is_word(runtime, *runtimes), "runtime", runtime, f"one of {runtimes}")
        is_file = file is None or (isinstance(file, str) and is_inside(file))
        require(is_file, "file", file, "a name inside the model, such as 'onnx/model.onnx'")
        self.name, self.revision = os.fsdecode(name), revision
        self.parts = None if parts is None else _checked_parts(parts)
        self.precision, self.runtime, self.file = precision, runtime, file
        if not self.runtimes():
            given = f"runtime={runtime!r}, precision={precision!r} and file={file!r}"
            raise ValueError(f"{given} do not go together: int8 needs ONNX, and bfloat16 torch")

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"Encoder({settings})"

    @classmethod
    def of(cls, given: Any) -> "Encoder":
        """Return the settings that an ``encoder=`` stands for."""
        return given if isinstance(given, Encoder) else cls(given)

    @classmethod
    def of_record(cls, record: Any) -> "Encoder":
        """Return the settings in a model file's record of an encoder."""
        match record:
            case {"name": str(name), "revision": str(revision), "runtime": str(runtime)} if (
                runtime in RUNTIMES
            ):
                keys = "parts", "precision", "runtime", "file"
                return cls(name, revision, **{key: record.get(key) for key in keys})
        raise ValueError(f"its record of the encoder is incomplete: {record!r:.60}")

    def settings(self) -> dict[str, Any]:
        """Return the arguments that make this encoder again, as JSON data."""
        parts = [[pooling, list(layers)] for pooling, layers in self.parts or ()]
        return {
            "name": self.name,
            "revision": self.revision,
            "parts": parts or None,
            "precision": self.precision,
            "runtime": self.runtime,
            "file": self.file,
        }

    def replaced(self, **changes: Any) -> "Encoder":
        """Return a copy with some settings changed."""
        return Encoder(**self.settings() | changes)

    def runtimes(self) -> list[str]:
        """List the runtimes that these settings allow."""
        of_file = self.file and ("onnx" if self.file.endswith(".onnx") else "torch")
        return [
            name
            for name, runtime in RUNTIMES.items()
            if self.runtime in ("auto", name)
            and self.precision in ("auto", *runtime.precisions)
            and of_file in (None, name)
        ]


def _checked_parts(parts: Any) -> list[PooledLayers]:
    try:
        checked = [(pooling, tuple(layers)) for pooling, layers in parts]
    except (TypeError, ValueError):
        checked = []
    if not checked or not all(
        is_word(pooling, *POOLINGS)
        and layers
        and all(type(layer) is int and layer >= 0 for layer in layers)
        for pooling, layers in checked
    ):
        raise ValueError(
            f"parts must list pairs of a pooling, one of {POOLINGS}, and layers from 0, "
            f"such as [('mean', [7, 8])], got {parts!r:.80}"
        )
    return checked


_Reader = TypeVar("_Reader")


class FrozenEncoder(ABC, Generic[_Reader]):
    """The base of the encoders of words and of texts. It opens on first use, and pickles closed.

    Attributes
    ----------
    source : Encoder
        Once it has been opened, these settings name the runtime and the exact files.
    reason : str
        Why it has that runtime.
    """

    #: The runtimes, the preferred one first.
    preference: ClassVar[tuple[str, ...]]
    #: What that one offers.
    advantage: ClassVar[str]
    of_words: ClassVar[bool]
    #: Matches the files that it reads besides the runtime's.
    patterns: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: Encoder) -> None:
        self.source, self.reason = source, "as given"
        self._reader: _Reader | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_reader": None}

    def opened(self) -> _Reader:
        """Return what reads with the network, opening that if no thread has yet."""
        if self._reader is None:
            with _opening(self.source.name):
                self._reader = self._reader or self._open()
        return self._reader

    @abstractmethod
    def _reader_of(self, network: Network, checkpoint: Checkpoint) -> _Reader:
        """Load the layers that are needed, and return what reads with them."""

    def _open(self) -> _Reader:
        source = self.source
        names = [name for name in self.preference if name in source.runtimes()]
        if not any(map(_is_installed, names)):
            raise _missing_extra(source.name, names)
        checkpoint = Checkpoint.of(source.name, source.revision)
        checkpoint.require("config.json")
        name, file = _choose(source, names, checkpoint)
        revision = checkpoint.revision(RUNTIMES[name].patterns(file) + self.patterns)
        runtime = RUNTIMES[name](checkpoint, file, source.precision)
        reader = self._reader_of(Network(runtime, self.of_words), checkpoint)
        exact = {"name": checkpoint.name, "revision": revision, "runtime": name, "file": file}
        self.source = self.source.replaced(**exact)
        if name != names[0]:
            lack = "finds no file to run" if _is_installed(names[0]) else "is not installed"
            self.reason = f"it runs {file}, and {names[0]} {lack}"
        elif len(names) > 1:
            self.reason = f"it runs {file}, and {self.advantage}"
        return reader


def _choose(source: Encoder, names: list[str], checkpoint: Checkpoint) -> tuple[str, str]:
    """Return the first of some runtimes that is installed and has a file of weights, and that."""
    sought = []
    for name in sorted(names, key=lambda name: not _is_installed(name)):
        files = RUNTIMES[name].candidates(checkpoint, source.precision)
        if source.file:
            files = [source.file] if name == "onnx" or source.file in files else []
        sought += files
        if not _is_installed(name):
            if any(map(checkpoint.has, files)):
                raise _missing_extra(f"{source.name}, which has files only for {name},", [name])
        elif file := next(filter(checkpoint.find, files), None):
            return name, file
    if doubt := next(filter(None, map(checkpoint.doubt, sought)), None):
        raise ValueError(doubt)
    if source.file:
        raise ValueError(f"it has no {source.file} that a runtime reads")
    usual = [file for file in sought if file in ("model.safetensors", "onnx/model.onnx")] or sought
    raise ValueError(
        f"it has no {' and no '.join(usual)}. Other formats of weights can hold code. "
        "For an ONNX file of another name, give Encoder(name, file=...)"
    )


def _is_installed(runtime: str) -> bool:
    modules = (package.partition("<")[0] for package in RUNTIMES[runtime].packages)
    return all(map(importlib.util.find_spec, modules))


def _missing_extra(encoder: str, runtimes: list[str]) -> ImportError:
    extras = " or ".join(repr(RUNTIMES[name].extra) for name in runtimes)
    packages = shlex.join(RUNTIMES[runtimes[0]].packages)
    return ImportError(f"the encoder {encoder} needs the extra {extras}: pip install {packages}")


# Opening changes the process's settings for a while, so only one thread may do it at a time. A
# fork waits for that thread, and the child then starts with the lock free.
_OPENING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_OPENING.acquire, after_in_parent=_OPENING.release, after_in_child=_OPENING.release
    )


@contextmanager
def _opening(name: str) -> Iterator[None]:
    """Leave the process's settings as they were, and name the encoder if anything fails."""
    with _OPENING, warnings.catch_warnings():  # Importing torch adds filters.
        start_method = multiprocessing.get_start_method(allow_none=True)  # A download fixes it.
        try:
            yield
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # The libraries' errors share no narrower base.
            cause = " ".join(str(error).split()) or type(error).__name__
            raise ValueError(f"cannot open the encoder {name}: {cause:.400}") from error
        finally:
            multiprocessing.set_start_method(start_method, force=True)
