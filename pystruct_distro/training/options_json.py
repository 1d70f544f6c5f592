"""Options as the JSON data that a model file keeps, and back."""

import os
from collections.abc import Hashable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from ..features.pretrained.encoder import Encoder
from ..labels.names import plain
from ..trained.header import SCALARS, label_from_json, label_to_json
from .vectors.starts import STARTS


def settings_to_json(settings: Mapping[str, Any], names: list[Hashable]) -> dict[str, Any]:
    """Return the settings as JSON data. One that has no such form is left out."""
    data = {}
    for name, value in settings.items():
        with suppress(ValueError, TypeError):
            data[name] = _setting_to_json(name, plain(value), names)
    return data


def _setting_to_json(name: str, value: Any, names: list[Hashable]) -> Any:
    if isinstance(value, SCALARS):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Encoder):
        return value.settings()
    if name in ("label_names", "label_parents") and isinstance(value, Mapping):
        return {"items": [[label_to_json(label), label_to_json(value[label])] for label in value]}
    if name in ("labels", "label_names"):
        return [label_to_json(label) for label in value]
    if name == "class_weight":
        return {"items": [[label_to_json(label), float(value[label])] for label in value]}
    if name == "label_vectors" and isinstance(value, Mapping):
        # It may be a whole vocabulary of word vectors.
        used = [label for label in names if label in value]
        return {"items": [[label_to_json(label), _floats(value[label])] for label in used]}
    if name == "label_vectors":
        return _floats(value)
    raise ValueError(f"{name} has no form in JSON")


def _floats(values: Any) -> Any:
    return np.asarray(values, dtype=np.float64).tolist()


def settings_from_json(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that `settings_to_json` wrote."""
    settings = {}
    for name, value in data.items():
        try:
            settings[name] = _setting_from_json(name, value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"the setting {name} cannot be {value!r:.80}") from None
    return settings


def _setting_from_json(name: str, value: Any) -> Any:
    match name, value:
        case "label_vectors", str() if value not in ("auto", *STARTS):
            return Path(value)  # which, unlike a string, need not exist until the next fit
        case _, str() | int() | float() | None:
            return value
        case "encoder", dict():
            return Encoder(**value)
        case "label_names" | "label_parents", {"items": list(items)}:
            return {label_from_json(label): label_from_json(name) for label, name in items}
        case "labels" | "label_names", list():
            return [label_from_json(label) for label in value]
        case "class_weight", {"items": list(items)}:
            return {label_from_json(label): float(weight) for label, weight in items}
        case "label_vectors", {"items": list(items)}:
            return {label_from_json(label): np.array(row, np.float64) for label, row in items}
        case "label_vectors", list():
            return np.array(value, dtype=np.float64)
    raise ValueError(name)
