"""Writing a trained model to a file, and reading it back with every claim checked."""

import io
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.files import atomic_write
from ..core.history import History
from ..core.labels import MAX_STATES, Labels, distinct
from ..core.spans import bio_constraints
from ..core.types import Array
from ..core.weights import Weights
from ..features.featuriser import VOCABULARIES, Featuriser
from ..inference.chain import MAX_SECOND_ORDER_STATES
from ..trained.classifier import TrainedClassifier
from ..trained.model import Trained
from ..trained.tagger import TrainedTagger
from .archive import Archive, as_text, write_archive
from .labels import label_from_json, label_to_json

#: The first member, whose name also tells our files from other programs'.
HEADER = "pystruct_distro"
VERSION = 1

_BLOCKS = ("emission", "pairs", "triples", "intercept")
_TEXT = ("|u1", None)
_FIELDS = {
    "estimator": str,
    "input": str,
    "order": int,
    "n_features": int,
    "dimension": int,
    "one_hot": bool,
    "named_features": bool,
    "intercept": bool,
    "bio": bool,
    "labels": list,
    "settings": dict,
    "objective_curve": list,
    "dev_scores": list,
    "interrupted": bool,
}
# What zipfile and NumPy raise on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
)


def write_model(path: str | os.PathLike[str], trained: Trained) -> None:
    """Write a model file, whole or not at all."""
    weights, names = trained.weights, trained.feature_names
    tagger = trained if isinstance(trained, TrainedTagger) else None
    header = {
        "version": VERSION,
        "estimator": trained.kind,
        "input": tagger.featuriser.kind if tagger else "matrices",
        "order": tagger.order if tagger else 0,
        "n_features": trained.n_features,
        "dimension": len(weights.A),
        "one_hot": weights.one_hot,
        "named_features": bool(names),
        "intercept": "intercept" in weights.blocks,
        "bio": bool(tagger and tagger.bio),
        "labels": [label_to_json(label) for label in trained.labels.names],
        "settings": trained.settings,
        "objective_curve": trained.history.objective_curve,
        "dev_scores": trained.history.dev_scores,
        "interrupted": trained.history.interrupted,
    }
    if not isinstance(trained.info, dict):
        raise ValueError(f"info_ must be a dict, got {type(trained.info).__name__}")
    try:
        info = as_text(trained.info)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"info_ must hold JSON data only: {error}") from None
    arrays: dict[str, Any] = {
        "info": info,
        "feature_names": as_text(names),
        "label_counts": trained.counts.astype(np.int64),
        "label_vectors": weights.A,
        **weights.blocks,
    }
    members = {HEADER: as_text(header)} | {name: arrays[name] for name in _layout(header)}
    with atomic_write(path) as file:
        write_archive(file, members)


def read_model(path: str | os.PathLike[str]) -> Trained:
    """Read and check a model file. No code from it is run."""
    with open(path, "rb") as file, blaming(path):
        return _read(Archive(file if file.seekable() else io.BytesIO(file.read())))


@contextmanager
def blaming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever a bad file causes into a ``ValueError`` that names it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(
            f"cannot load {os.fspath(path)}: it is truncated, damaged or not a model file ({error})"
        ) from None


def _read(archive: Archive) -> Trained:
    if HEADER not in archive.members:
        raise ValueError("it is an archive, but not a pystruct_distro model")
    header = _checked_header(archive.text(HEADER))
    layout, m = _layout(header), len(header["labels"])
    strays = sorted(set(archive.members) - {HEADER, *layout})
    if strays:
        raise ValueError(f"it holds {strays[0]!r:.60}, for which its header has no use")
    # The decoder's tables have an entry for each pair, or triple, of labels.
    archive.check(layout, extra_bytes=16 * m ** max(header["order"] + 1, 2))

    def read(name: str) -> Array:
        return archive.array(name, *layout[name])

    labels = Labels(distinct([label_from_json(label) for label in header["labels"]], "entry"))
    _require(len(labels) == m, "a label is listed twice")
    info = archive.text("info")
    _require(isinstance(info, dict), "info must be a JSON object")
    names = _feature_names(archive, header) if header["named_features"] else None
    counts, A = read("label_counts"), np.eye(m) if header["one_hot"] else read("label_vectors")
    _require(counts.min() >= 0, "label_counts holds a negative count")
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(A, axis=0)
    _require(np.allclose(lengths, 1), "label_vectors must have columns of unit length")
    shared: dict[str, Any] = {
        "labels": labels,
        "counts": counts,
        "weights": Weights(A, {name: read(name) for name in _BLOCKS if name in layout}),
        "history": History(header["objective_curve"], header["dev_scores"], header["interrupted"]),
        "settings": header["settings"],
        "info": info,
    }
    if header["estimator"] == "classifier":
        return TrainedClassifier(**shared, columns=names)
    if header["bio"]:
        bio_constraints(labels.names)  # refuses labels that are not span tags
    featuriser = Featuriser(header["input"], names or (), header["n_features"])
    return TrainedTagger(**shared, featuriser=featuriser, bio=header["bio"])


def _layout(header: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """Return the dtype and shape of each member that a header calls for."""
    d, m = header["dimension"], len(header["labels"])
    members: dict[str, tuple[Any, str, Any]] = {
        "info": (True, *_TEXT),
        "feature_names": (header["named_features"], *_TEXT),
        "label_counts": (True, "<i8", (m,)),
        "label_vectors": (not header["one_hot"], "<f8", (d, m)),
        "emission": (True, "<f4", (header["n_features"], d)),
        "intercept": (header["intercept"], "<f8", (d,)),
        "pairs": (header["order"] >= 1, "<f4", (d, d)),
        "triples": (header["order"] >= 2, "<f4", (d, d, d)),
    }
    return {name: (dtype, shape) for name, (used, dtype, shape) in members.items() if used}


def _checked_header(header: Any) -> dict[str, Any]:
    version = header.get("version") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("its header has no format version")
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this release reads up to {VERSION}: "
            "upgrade pystruct_distro"
        )
    for name, kind in _FIELDS.items():
        _require(type(header.get(name)) is kind, f"its header needs {name}, a {kind.__name__}")
    m, order, inputs = len(header["labels"]), header["order"], header["input"]
    _require(2 <= m <= MAX_STATES, f"a model has from 2 to {MAX_STATES:,} labels, not {m:,}")
    _require(min(header["dimension"], header["n_features"]) > 0, "its sizes must be positive")
    _require(not header["one_hot"] or header["dimension"] == m, f"one-hot needs {m} dimensions")
    for name in ("objective_curve", "dev_scores"):
        _require(set(map(type, header[name])) <= {int, float}, f"{name} must hold numbers")
    if header["estimator"] == "classifier":
        consistent = order == 0 and inputs == "matrices" and not header["bio"]
    else:
        consistent = (
            header["estimator"] == "tagger"
            and (order == 1 or (order == 2 and m <= MAX_SECOND_ORDER_STATES))
            and inputs in (VOCABULARIES if header["named_features"] else ["matrices"])
            and not header["intercept"]
        )
    if not consistent:
        shown = ("estimator", "input", "order", "named_features", "intercept", "bio")
        fields = ", ".join(f"{name}={header[name]!r:.20}" for name in shown)
        raise ValueError(f"its header is inconsistent: {fields}, with {m} labels")
    return dict(header)


def _feature_names(archive: Archive, header: dict[str, Any]) -> list[str]:
    names, n = archive.text("feature_names"), header["n_features"]
    listed = isinstance(names, list) and len(names) == n and set(map(type, names)) == {str}
    _require(listed, f"feature_names must list {n} strings")
    return list(names)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
