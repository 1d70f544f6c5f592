"""What a sentence-transformers model declares: its prompt, length, pooling and further layers.

Each declaration is honoured or refused by name, and no code that comes with one is run. A model
that declares nothing gets the mean of its top layer.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.matrices import unit_length
from ...core.types import Array
from .checkpoint import Checkpoint

#: Matches the files that hold the declarations.
PATTERNS = (
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "[0-9]*_*/config.json",
    "[0-9]*_*/model.safetensors",
)

Layer = Callable[[Array], Array]

#: From the states of a text's pieces, (n, hidden), and their positions from 1, to one vector.
_POOLINGS: dict[str, Callable[[Array, Array], Array]] = {
    "cls": lambda states, places: states[0],
    "max": lambda states, places: states.max(axis=0),
    "mean": lambda states, places: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states, places: states.sum(axis=0) / np.sqrt(len(states)),
    "weightedmean": lambda states, places: places @ states / places.sum(),
    "lasttoken": lambda states, places: states[-1],
}
# Older models have a flag for each, such as "pooling_mode_cls_token".
_FLAGS = {"cls": "cls_token", "max": "max_tokens", "mean": "mean_tokens"}
_FLAGS |= {"weightedmean": "weightedmean_tokens"}
_ACTIVATIONS: dict[str, Layer] = {"Tanh": np.tanh, "Identity": np.asarray}
# The Transformer module's settings are in sentence_bert_config.json, or in an older such name.
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_OF_PIECES, _OF_TEXT = "token_embeddings", "sentence_embedding"
# Settings of that module, each with the one value that we run.
_PLAIN_SETTINGS = {
    "transformer_task": "feature-extraction",
    "module_output_name": _OF_PIECES,
    "processing_kwargs": None,
    "query_expansion": None,
}
_PLAIN_TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}


@dataclass
class Modules:
    """How a model turns a text into a vector, but for its network.

    Attributes
    ----------
    prompt : str
        It goes before each text.
    lowers : bool
        Whether texts are put in lower case.
    length : int or None
        The most pieces in an input, if that is declared.
    piece_layers, text_layers : list of callable
        Those before the pooling, and those after it.
    pooling : list of str
        Their vectors stand side by side.
    pools_prompt : bool
        Whether the prompt's pieces are pooled too.
    width : int or None
        A vector is cut to this many numbers.
    """

    prompt: str = ""
    lowers: bool = False
    length: int | None = None
    piece_layers: list[Layer] = field(default_factory=list)
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    pools_prompt: bool = True
    text_layers: list[Layer] = field(default_factory=list)
    width: int | None = None

    def vector(self, states: Array, n_skipped: int) -> Array:
        """Return the unit vector for an input's states, (n, hidden), but for the first few."""
        for layer in self.piece_layers:
            states = layer(states)
        first = min(n_skipped, len(states) - 1)
        places = np.arange(first, len(states)) + 1
        pooled = [_POOLINGS[mode](states[first:], places) for mode in self.pooling]
        vector = np.concatenate(pooled, dtype=np.float32)
        for layer in self.text_layers:
            vector = layer(vector)
        return unit_length(vector[: self.width])


def read_modules(checkpoint: Checkpoint, is_new: bool, basic: bool) -> Modules:
    """Read a model's declarations.

    Parameters
    ----------
    checkpoint : Checkpoint
    is_new : bool
        Whether nothing has been trained on it yet. A file that is out of reach may then not be
        taken for absent, since there is no record to show the mistake.
    basic : bool
        Read every layer as one after the pooling, and of the rest only the prompt and the length.
    """

    def declared(file: str) -> Any:
        data = checkpoint.json(file)
        if is_new and (doubt := checkpoint.doubt(file)):
            raise ValueError(doubt)
        return data

    modules = Modules()
    entries = declared("modules.json")
    if not (entries or basic):
        return modules
    general = declared("config_sentence_transformers.json")
    files = (f"sentence_{family}_config.json" for family in _FAMILIES)
    transformer: dict[str, Any] = next(filter(None, map(declared, files)), {})
    modules.prompt = _prompt(general)
    modules.lowers = bool(transformer.get("do_lower_case"))
    modules.length = transformer.get("max_seq_length")
    if not basic:
        _check_transformer(transformer)
        modules.width = general.get("truncate_dim")

    is_pooled = basic
    for entry in entries:
        kind = entry["type"].rpartition(".")[2]
        path = entry["path"]
        is_covered = re.fullmatch(r"\d\w*_\w*", path)  # by `PATTERNS`, and so by the revision
        if kind == "Pooling" and is_covered:
            config = json.loads(checkpoint.require(f"{path}/config.json").read_bytes())
            modules.pooling = _pooling(config)
            modules.pools_prompt, is_pooled = config.get("include_prompt", True), True
        elif kind == "Normalize" or (kind == "Dense" and is_covered):
            # Before the pooling, a layer must say what it reads; older ones all come after it.
            config = (checkpoint.json if is_pooled else declared)(f"{path}/config.json")
            if not basic:
                _check_place(config, _OF_TEXT if is_pooled else _OF_PIECES, f"{kind}, in {path!r}")
            layer = _dense(checkpoint, path) if kind == "Dense" else unit_length
            (modules.text_layers if is_pooled else modules.piece_layers).append(layer)
        elif (kind, path) != ("Transformer", ""):
            raise ValueError(f"its module {kind}, in {path!r}, is not supported")
    if not is_pooled:
        raise ValueError("it has no module Pooling, so it gives a text no single vector")
    return modules


def _prompt(general: dict[str, Any]) -> str:
    """Return a model's prompt for classification, or else its default one, or else none."""
    prompts = general.get("prompts") or {}
    fitting = (name for name in prompts if name.lower() == "classification")
    return str(prompts.get(next(fitting, general.get("default_prompt_name"))) or "")


def _check_transformer(config: dict[str, Any]) -> None:
    modalities = config.get("modality_config") or {}
    if "message" in modalities:
        raise ValueError("it puts texts in a chat template, which is not supported")
    for settings, plain in ((config, _PLAIN_SETTINGS), (modalities.get("text", {}), _PLAIN_TEXT)):
        for name, value in plain.items():
            if settings.get(name) and settings[name] != value:
                raise ValueError(f"its setting {name}={settings[name]!r:.60} is not supported")


def _check_place(config: dict[str, Any], wanted: str, name: str) -> None:
    """Refuse a layer that does not replace what the one before it gave."""
    reads = config.get("module_input_name", _OF_TEXT)
    writes = config.get("module_output_name") or reads
    if not reads == writes == wanted:
        raise ValueError(f"its module {name}, from {reads} to {writes}, is not supported there")


def _pooling(config: dict[str, Any]) -> list[str]:
    flagged = [mode for mode in _POOLINGS if config.get(f"pooling_mode_{_FLAGS.get(mode, mode)}")]
    modes = config.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else list(modes)
    if unknown := set(modes) - set(_POOLINGS):
        raise ValueError(f"its pooling {min(unknown)} is not supported")
    return modes


def _dense(checkpoint: Checkpoint, path: str) -> Layer:
    from safetensors import deserialize

    config = json.loads(checkpoint.require(f"{path}/config.json").read_bytes())
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise ValueError(f"its layer {path} is of a kind that is not supported")
    tensors = deserialize(checkpoint.require(f"{path}/model.safetensors").read_bytes())
    weights = {name: _as_floats(tensor) for name, tensor in tensors}
    W, bias = weights["linear.weight"], weights.get("linear.bias", 0)
    return lambda X: _ACTIVATIONS[activation](X @ W.T + bias)


def _as_floats(tensor: dict[str, Any]) -> Array:
    """Return a tensor of safetensors in float32. NumPy has no bfloat16: the upper half of that."""
    if tensor["dtype"] == "BF16":
        values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        dtype = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}[tensor["dtype"]]
        values = np.frombuffer(tensor["data"], dtype).astype(np.float32)
    return values.reshape(tensor["shape"])
