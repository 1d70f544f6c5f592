"""Writing a trained model to a file, and reading it back with every claim checked."""

import io
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np

from ..checks import require
from ..core.output import atomic_write
from ..core.types import Array
from ..core.weights import Quantised, Weights, one_hot_vectors
from ..features.featuriser import Featuriser, MatrixFeaturiser
from ..inference.sparse import SparseWeights
from ..labels.edits import Edits
from ..labels.names import Labels, distinct
from ..labels.spans import bio_constraints
from ..labels.tree import Tree
from .archive import Archive, json_array, write_archive
from .batch_state import BatchState
from .classifier import TrainedClassifier
from .decision import Decision
from .header import (
    FEATURISERS,
    HEADER,
    VERSION,
    check,
    checked_header,
    label_from_json,
    label_to_json,
    members,
)
from .history import History, Plan
from .legacy import complete_tokenizer, completed_batch_arrays, featuriser_in_info, featuriser_of
from .model import Trained
from .sparse import SparseClassifier
from .sparse_file import restored_weights, sparse_arrays, sparse_sizes
from .tagger import TrainedTagger

#: Where a model file is: a path, or a binary file object.
Place = str | os.PathLike[str] | BinaryIO

_BLOCKS = ("emission", "pairs", "triples", "intercept")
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


def write_model(path: Place, trained: Trained) -> None:
    """Write a model to a binary file object, or to a path whole or not at all."""
    history, label_names = trained.history, trained.labels.label_names
    state = trained.batch_state
    remembered = state.arrays() if isinstance(state, BatchState) else state or {}
    header = {
        "version": VERSION,
        "estimator": trained.kind,
        "n_features": trained.n_features,
        "bias": trained.decision.bias is not None,
        "decision": trained.decision.numbers(),
        "plan": history.plan and history.plan.as_json(),
        "loss": trained.loss,
        "labels": [label_to_json(label) for label in trained.labels.values],
        "label_names": None
        if label_names == trained.labels.values
        else [*map(label_to_json, label_names)],
        "parents": [label_to_json(pair) for pair in trained.labels.parents.items()],
        "settings": trained.settings,
        "objective_curve": history.objective_curve,
        "dev_scores": history.dev_scores,
        "dev_metric": history.dev_metric,
        "interrupted": history.interrupted,
        "C": history.C,
        "first_vectors": history.first_vectors is not None,
        "batch_state": {name: len(array) for name, array in remembered.items()},
    }
    arrays: dict[str, Any] = {
        "info": _info_text(trained.info),
        "label_counts": trained.counts,
        "bias": trained.decision.bias,
        "first_vectors": history.first_vectors,
        **{f"batch_{name}": array for name, array in remembered.items()},
    }
    for more_fields, more_arrays in _weight_parts(trained.weights), _own_parts(trained):
        header = header | more_fields
        arrays = arrays | more_arrays
    listed = members(header)
    contents = {name: np.asarray(arrays[name], dtype) for name, (dtype, _) in listed.items()}
    texts = {HEADER, *(name for name, (_, shape) in listed.items() if shape is None)}
    # Inflating dense weights would slow loading down, and gain little.
    emission = contents.get("emission")
    dense = emission is not None and emission.size <= 2 * np.count_nonzero(emission)
    stored = texts | {"emission"} if dense and not header["compact"] else texts
    with _opened(path, atomic_write) as file:
        write_archive(
            file, {HEADER: json_array(header)} | contents, stored, 6 if header["compact"] else 1
        )


def _weight_parts(weights: Weights | SparseWeights) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the fields and the members that hold the weights and the label vectors."""
    fields = {"dimension": weights.A.shape[0], "one_hot": weights.one_hot}
    if isinstance(weights, SparseWeights):
        fields |= {"intercept": False, "compact": False}
        return fields | {"sparse": sparse_sizes(weights)}, sparse_arrays(weights)
    arrays, emission = weights.blocks | {"label_vectors": weights.A}, weights["emission"]
    fields |= {"intercept": "intercept" in arrays, "compact": isinstance(emission, Quantised)}
    if isinstance(emission, Quantised):
        arrays |= {"emission": emission.codes, "emission_steps": emission.steps}
    return fields | {"sparse": None}, arrays


def _weights(header: dict[str, Any], arrays: dict[str, Any]) -> Weights | SparseWeights:
    """Invert `_weight_parts`."""
    if header["sparse"] is not None:
        return restored_weights(arrays)
    A = one_hot_vectors(len(header["labels"])) if header["one_hot"] else arrays["label_vectors"]
    with np.errstate(over="ignore"):
        are_units = header["one_hot"] or np.allclose(np.linalg.norm(A, axis=0), 1)
    check(are_units, "label_vectors must have columns of unit length")
    blocks = {name: arrays[name] for name in _BLOCKS if name in arrays}
    if "emission_steps" in arrays:
        check(np.abs(arrays["emission_steps"]).max() < 1e30, "emission_steps is out of range")
        blocks["emission"] = Quantised(arrays["emission"], arrays["emission_steps"])
    return Weights(A, blocks)


def _labels(header: dict[str, Any]) -> Labels:
    m, label_names = len(header["labels"]), header.get("label_names")
    values = distinct([label_from_json(label) for label in header["labels"]], "entry")
    check(len(values) == m, "a label is listed twice")
    if label_names is not None:
        check(
            isinstance(label_names, list) and len(label_names) == m,
            f"label_names must list {m} names",
        )
    are_pairs = all(isinstance(pair, list) and len(pair) == 2 for pair in header["parents"])
    check(are_pairs, "parents must list pairs of a label and its parent")
    parents = {label_from_json(child): label_from_json(up) for child, up in header["parents"]}
    labels = Labels(values, label_names and map(label_from_json, label_names), parents)
    if parents:
        Tree.of(labels)  # refuses a cycle
    return labels


def _info_text(info: Any) -> Array:
    if not isinstance(info, dict):
        raise ValueError(f"info_ must be a dict, got {type(info).__name__}")
    try:
        return json_array(info)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"info_ must hold JSON data only: {error}") from None


def _own_parts(trained: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the fields and the members in which taggers and classifiers differ."""
    featuriser = trained.featuriser
    data, arrays = (featuriser and featuriser.state()) or (None, {})
    fields = {"input": featuriser.kind if featuriser else "matrices", "featuriser": data}
    fields["edits"] = None
    if trained.kind == "classifier":
        fields |= {"order": 0, "bio": False, "named_features": bool(trained.columns)}
        fields |= {"multilabel": trained.multilabel, "listed": trained.gives_lists}
        fields["column_means"] = trained.column_means is not None
        arrays |= {"column_means": trained.column_means}
        return fields, arrays | {"feature_names": json_array(trained.columns)}
    fields |= {"order": trained.order, "bio": trained.bio, "column_means": False}
    fields["edits"] = trained.edits and trained.edits.state()
    return fields | {"named_features": False, "multilabel": False, "listed": False}, arrays


def read_model(path: Place) -> Trained:
    """Read and check a model file. No code from it is run."""
    with _opened(path, partial(open, mode="rb")) as file, blaming(path):
        return _read(Archive(file if file.seekable() else io.BytesIO(file.read())))


def _opened(
    path: Place, opener: Callable[[Any], AbstractContextManager[Any]]
) -> AbstractContextManager[BinaryIO]:
    """Open a path. A file object is left open for its owner."""
    if isinstance(path, str | bytes | os.PathLike):
        return opener(path)
    is_binary = hasattr(path, "seekable") and not isinstance(path, io.TextIOBase)
    require(is_binary, "path", path, "a path, or a file that is open in binary mode")
    return nullcontext(path)


@contextmanager
def blaming(path: Place) -> Iterator[None]:
    """Turn whatever a bad file causes into a ``ValueError`` that names it."""
    is_path = isinstance(path, os.PathLike | str)
    name = os.fspath(cast(str, path)) if is_path else getattr(path, "name", "the model")
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    except _DAMAGE as error:
        raise ValueError(
            f"cannot load {name}: it is truncated, damaged or not a model file ({error})"
        ) from None


def _read(archive: Archive) -> Trained:
    check(HEADER in archive.members, "it is an archive, but not a pystruct_distro model")
    header = checked_header(archive.text(HEADER))
    listed = members(header)
    m = len(header["labels"])
    F = header["n_features"]
    if strays := set(archive.members) - {HEADER, *listed}:
        raise ValueError(f"it holds {min(strays)!r:.60}, for which its header has no use")
    # The decoder's tables have an entry for each pair, or triple, of labels.
    archive.check(listed, extra_bytes=16 * m ** (header["order"] + 1))
    found = {name: archive.read(name, *form) for name, form in listed.items()}

    labels = _labels(header)
    check(isinstance(found["info"], dict), "info must be a JSON object")
    check(found["label_counts"].min() >= 0, "label_counts holds a negative count")
    names = found.get("feature_names")
    if header["named_features"]:
        fits = isinstance(names, list) and len(names) == F and set(map(type, names)) == {str}
        check(fits, f"feature_names must list {F} strings")
    record = {name: header[name] for name in ("objective_curve", "dev_scores", "interrupted", "C")}
    shared: dict[str, Any] = {
        "labels": labels,
        "counts": found["label_counts"],
        "weights": _weights(header, found),
        "decision": Decision.of_numbers(header["decision"], found.get("bias")),
        "loss": header["loss"],
        "history": History(
            **record,
            dev_metric=header["dev_metric"],
            first_vectors=found.get("first_vectors"),
            plan=Plan.from_json(header["plan"]),
        ),
        "batch_state": _batch_state(header, found),
        "settings": header["settings"],
        "info": found["info"],
    }
    if header["estimator"] == "classifier":
        shared["column_means"] = found.get("column_means")
        of_sets = {"multilabel": header["multilabel"], "gives_lists": header["listed"]}
        kind = TrainedClassifier if header["sparse"] is None else SparseClassifier
        return kind(**shared, **of_sets, columns=names, featuriser=_texts(header, found))
    if header["bio"]:
        bio_constraints(labels.label_names)  # refuses labels that are not span tags
    featuriser, edits = _featuriser(header, found), None
    complete_tokenizer(featuriser, header)
    if header["edits"] is not None:
        check(featuriser.kind == "words", "only a tagger of words has edits")
        edits = Edits.restore(header["edits"], labels.values)
    return TrainedTagger(**shared, featuriser=featuriser, bio=header["bio"], edits=edits)


def _batch_state(header: dict[str, Any], found: dict[str, Any]) -> Any:
    arrays = {name: found[f"batch_{name}"] for name in header["batch_state"]}
    if header["sparse"] is not None:
        return arrays
    if not arrays:
        return None
    arrays = completed_batch_arrays(arrays, header, found["label_counts"])
    sizes = header["n_features"], len(header["labels"])
    return BatchState.of_arrays(arrays, *sizes, header["intercept"])


def _featuriser(header: dict[str, Any], found: dict[str, Any]) -> Featuriser:
    kind, width = header["input"], header["n_features"]
    if kind == "matrices":
        return MatrixFeaturiser(width)
    if header["featuriser"] is None:
        return featuriser_of(kind, found["feature_names"])
    featuriser = FEATURISERS[kind].restore(header["featuriser"], found)
    check(featuriser.width == width, "its features differ")
    return featuriser


def _texts(header: dict[str, Any], found: dict[str, Any]) -> Featuriser | None:
    """Return a classifier's featuriser, if it reads texts."""
    if header["featuriser"] is not None:
        return _featuriser(header, found)
    return featuriser_in_info(found["info"], header["n_features"])
