"""Labels as JSON, and back."""

from collections.abc import Hashable
from typing import Any

from ..core.labels import plain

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
