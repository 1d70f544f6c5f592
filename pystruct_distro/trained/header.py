"""A model file's header: its fields, the members that it calls for, and labels as JSON."""

from collections.abc import Hashable
from typing import Any

from ..features.featuriser import DictFeaturiser, Featuriser, WordFeaturiser
from ..features.frames.featuriser import FrameFeaturiser
from ..features.tfidf import DocumentFeaturiser
from ..inference.chain import MAX_SECOND_ORDER_STATES
from ..labels.names import MAX_LABELS, MAX_STATES, plain
from .legacy import completed_header
from .sparse_file import sparse_members

#: What JSON holds as it is.
SCALARS = (str, int, float, type(None))


def label_to_json(label: Any) -> Any:
    """Return a label as JSON data."""
    label = plain(label)
    if isinstance(label, SCALARS):
        return label
    if isinstance(label, tuple):
        return [label_to_json(item) for item in label]
    if isinstance(label, bytes):
        return {"bytes": label.hex()}
    if isinstance(label, frozenset):
        return {"frozenset": sorted(map(label_to_json, label), key=repr)}
    raise ValueError(
        f"cannot save the label {label!r:.80}: a model file holds strings, bytes, numbers and "
        "None, and tuples and frozensets of them. Use pickle, or map the labels to strings"
    )


def label_from_json(data: Any) -> Hashable:
    """Invert `label_to_json`."""
    match data:
        case list():
            return tuple(map(label_from_json, data))
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"frozenset": list(items)}:
            return frozenset(map(label_from_json, items))
        case dict():
            raise ValueError(f"{data!r:.80} is not a label")
    label: Hashable = data
    return label


#: The first member, whose name also tells our files from other programs'.
HEADER = "pystruct_distro"
VERSION = 4

#: The kinds of input whose featuriser has a state to keep.
FEATURISERS: dict[str, type[Featuriser]] = {
    "words": WordFeaturiser,
    "features": DictFeaturiser,
    "documents": DocumentFeaturiser,
    "frames": FrameFeaturiser,
}

#: The dtype and shape of each member. A shape of None stands for JSON text.
Members = dict[str, tuple[str, Any]]

_NONE = type(None)
_FIELDS: dict[str, tuple[type, ...]] = {
    "estimator": (str,),
    "input": (str,),
    "order": (int,),
    "n_features": (int,),
    "dimension": (int,),
    "one_hot": (bool,),
    "named_features": (bool,),
    "column_means": (bool,),
    "intercept": (bool,),
    "bio": (bool,),
    "labels": (list,),
    "settings": (dict,),
    "objective_curve": (list,),
    "dev_scores": (list,),
    "interrupted": (bool,),
    "loss": (str,),
    "multilabel": (bool,),
    "listed": (bool,),
    "bias": (bool,),
    "compact": (bool,),
    "featuriser": (dict, _NONE),
    "edits": (dict, _NONE),
    "C": (float, int, _NONE),
    "dev_metric": (str,),
    "first_vectors": (bool,),
    "batch_state": (dict,),
    "decision": (dict,),
    "plan": (dict, _NONE),
    "sparse": (dict, _NONE),
    "parents": (list,),
}


def checked_header(header: Any) -> dict[str, Any]:
    """Return a header of any version as a consistent one of the present version."""
    version = header.get("version") if isinstance(header, dict) else None
    check(type(version) is int and version >= 1, "its header has no format version")
    if header["version"] > VERSION:
        raise ValueError(
            f"it has format version {version}, and this release reads up to {VERSION}: "
            "upgrade pystruct_distro"
        )
    header = completed_header(header)
    for name, kinds in _FIELDS.items():
        known = name in header and type(header[name]) in kinds
        check(known, f"its header needs {name}, a {kinds[0].__name__}")
    m, order, inputs = len(header["labels"]), header["order"], header["input"]
    most = MAX_STATES if header["sparse"] is None else MAX_LABELS
    check(2 <= m <= most, f"a model has from 2 to {most:,} labels, not {m:,}")
    check(min(header["dimension"], header["n_features"]) > 0, "its sizes must be positive")
    check(not header["one_hot"] or header["dimension"] == m, f"one-hot needs {m} dimensions")
    check(header["loss"] in ("hinge", "log", "squared_hinge"), "its loss is unknown")
    for name in ("objective_curve", "dev_scores"):
        check(set(map(type, header[name])) <= {int, float}, f"{name} must hold numbers")
    if header["estimator"] == "classifier":
        possible = ("matrices",) if header["featuriser"] is None else ("documents", "frames")
        consistent = order == 0 and inputs in possible and not (header["bio"] or header["compact"])
    else:
        described = header["named_features"] or header["featuriser"] is not None
        consistent = (
            header["estimator"] == "tagger"
            and (order == 1 or (order == 2 and m <= MAX_SECOND_ORDER_STATES))
            and inputs in (("words", "features") if described else ("matrices",))
            and not (header["intercept"] or header["multilabel"])
            and header["sparse"] is None
        )
    if not consistent:
        shown = ("estimator", "input", "order", "named_features", "intercept", "bio")
        fields = ", ".join(f"{name}={header[name]!r:.20}" for name in shown)
        raise ValueError(f"its header is inconsistent: {fields}, with {m} labels")
    data = header["featuriser"]
    check(data is None or data.get("kind") == inputs in FEATURISERS, "its features differ")
    return dict(header)


def members(header: dict[str, Any]) -> Members:
    """Return every member that a header calls for, but itself."""
    d = header["dimension"]
    m = len(header["labels"])
    F = header["n_features"]
    listed: dict[str, tuple[Any, str, Any]] = {
        "info": (True, "|u1", None),
        "feature_names": (header["named_features"], "|u1", None),
        "column_means": (header["column_means"], "<f8", (F,)),
        "label_counts": (True, "<i8", (m,)),
        "label_vectors": (not header["one_hot"], "<f8", (d, m)),
        "first_vectors": (header["first_vectors"], "<f4", (d, m)),
        "emission": (True, "|i1" if header["compact"] else "<f4", (F, d)),
        "emission_steps": (header["compact"], "<f4", (F,)),
        "intercept": (header["intercept"], "<f8", (d,)),
        "pairs": (header["order"] >= 1, "<f4", (d, d)),
        "triples": (header["order"] >= 2, "<f4", (d, d, d)),
        "bias": (header["bias"], "<f4", (m,)),
    }
    found = {name: (dtype, shape) for name, (used, dtype, shape) in listed.items() if used}
    if header["sparse"] is not None:
        found = {name: found[name] for name in found if name not in ("label_vectors", "emission")}
        found |= sparse_members(header["sparse"], F, m)
    found |= {f"batch_{name}": ("<f8", (size,)) for name, size in header["batch_state"].items()}
    data = header["featuriser"]
    return found if data is None else found | FEATURISERS[header["input"]].layout(data)


def check(condition: Any, fault: str) -> None:
    """Refuse a file unless the condition holds."""
    if not condition:
        raise ValueError(fault)
