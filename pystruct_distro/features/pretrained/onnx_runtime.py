"""Runs a model's ONNX file with ONNX Runtime. It needs neither torch nor transformers."""

import glob
import os
import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ...core.types import Array
from .checkpoint import Checkpoint
from .onnx_graph import mixes_inputs, round_by_piece
from .runtime import TOP_LAYER, Pieces

# As Transformers.js, Optimum and sentence-transformers name them. The first two hold weights
# whose products cannot overflow on any processor.
_FILES = {"int8": ("model_quantized.onnx", "model_quint8_avx2.onnx"), "float32": ("model.onnx",)}
_FOLDERS = ("onnx/", "")
_SETTINGS = ("config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json")
# Weights that do not fit in the file lie beside it, under its name and one of these.
_DATA_ENDINGS = ("_data", ".data")

_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_TYPES = {"tensor(int64)": np.int64, "tensor(int32)": np.int32, "tensor(bool)": np.bool_}
_TOP_OUTPUTS = ("last_hidden_state", "token_embeddings")
_LAYER_OUTPUT = re.compile(r"hidden_states[._](\d+)")
_DEPTH_SETTINGS = ("num_hidden_layers", "n_layers", "num_layers", "n_layer")
_FATAL_ONLY = 4  # ONNX Runtime would also print each error that it raises.


class OnnxRuntime:
    """A `Runtime` that gives the layers which the file has as outputs: most give only the top."""

    extra: ClassVar[str] = "onnx"
    packages: ClassVar[tuple[str, ...]] = (
        "onnxruntime",
        "onnx",
        "tokenizers<1",
        "huggingface_hub",
        "safetensors",
    )
    precisions: ClassVar[tuple[str, ...]] = tuple(_FILES)
    batch_pieces = 256  # The states of so few stay in the processor's cache.

    def __init__(self, checkpoint: Checkpoint, file: str, precision: str) -> None:
        # Otherwise ONNX Runtime starts a thread that reports its use to Microsoft.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnx
        import onnxruntime

        path = checkpoint.require(file)
        model = onnx.load(path, load_external_data=False)
        _fetch_data(model, checkpoint, file)
        round_by_piece(model)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = 1  # A fork would lose a session's threads: see `n_workers`.
        if any(tensor.external_data for tensor in model.graph.initializer):
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", str(path.parent)
            )
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._checkpoint, self._types = checkpoint, _input_types(self._session)
        if mixes_inputs(model) or "attention_mask" not in self._types:
            self.batch_pieces = 1

        config = checkpoint.json("config.json")
        self.depth: int = next((config[name] for name in _DEPTH_SETTINGS if name in config), 1)
        self.positions: int | None = config.get("max_position_embeddings") or config.get(
            "n_positions"
        )
        self._outputs = _outputs_by_layer(self._session, self.depth)
        self.layers: Sequence[int] = sorted(self._outputs.keys() - {TOP_LAYER})

    @staticmethod
    def candidates(checkpoint: Checkpoint, precision: str) -> list[str]:
        names = _FILES.get(precision) or sum(_FILES.values(), ())
        usual = [folder + name for name in names for folder in _FOLDERS]
        paths = [path for folder in _FOLDERS for path in checkpoint.folder.glob(f"{folder}*.onnx")]
        is_alone = len(paths) == 1 and precision == "auto"  # Whatever its name, it is meant.
        return usual + [paths[0].relative_to(checkpoint.folder).as_posix()] if is_alone else usual

    @staticmethod
    def patterns(file: str) -> tuple[str, ...]:
        return *_SETTINGS, *(glob.escape(file + ending) for ending in ("", *_DATA_ENDINGS))

    def pieces(self, of_words: bool) -> Pieces:
        from tokenizers import Tokenizer, __version__, pre_tokenizers

        if not __version__.startswith("0."):
            raise ImportError(
                f"encoders cannot use tokenizers {__version__}: install 'tokenizers<1'"
            )
        tokenizer = Tokenizer.from_file(str(self._checkpoint.require("tokenizer.json")))
        if of_words and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
            tokenizer.pre_tokenizer.add_prefix_space = True
        settings = self._checkpoint.json("special_tokens_map.json")
        settings |= self._checkpoint.json("tokenizer_config.json")

        def number(role: str) -> int:
            piece = settings.get(role) or ""
            text = piece["content"] if isinstance(piece, dict) else piece
            return tokenizer.token_to_id(text) or 0

        limit = settings.get("model_max_length")
        return Pieces(tokenizer, number("pad_token"), number("unk_token"), limit and int(limit))

    def load(self, depth: int) -> None:
        """A session runs the whole file."""

    def n_workers(self) -> int:
        """Use every core, or as many as ``OMP_NUM_THREADS`` says, which torch follows too."""
        if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
            return max(int(asked), 1)
        from joblib import cpu_count  # too slow an import for one text

        return int(cpu_count())

    def states(self, ids: Array, mask: Array, groups: Sequence[Sequence[int]]) -> list[Array]:
        given = dict(zip(_INPUTS, (ids, mask, np.zeros_like(ids)), strict=True))
        inputs = {name: given[name].astype(kind, copy=False) for name, kind in self._types.items()}
        names = list({self._outputs[layer] for group in groups for layer in group})
        found = dict(zip(names, self._session.run(names, inputs), strict=True))
        return [_mean([found[self._outputs[layer]] for layer in group]) for group in groups]


def _mean(layers: list[Array]) -> Array:
    if len(layers) == 1:
        return layers[0].astype(np.float32, copy=False)
    return np.asarray(np.mean(layers, axis=0, dtype=np.float32))


def _fetch_data(model: Any, checkpoint: Checkpoint, file: str) -> None:
    """Get the weights that lie outside the file. They must lie where its revision covers them."""
    folder, slash, name = file.rpartition("/")
    entries = (entry for tensor in model.graph.initializer for entry in tensor.external_data)
    for location in {entry.value for entry in entries if entry.key == "location"}:
        if location not in [name + ending for ending in _DATA_ENDINGS]:
            raise ValueError(f"its {file} keeps weights in {location!r:.60}, not in {name}_data")
        checkpoint.require(folder + slash + location)


def _input_types(session: Any) -> dict[str, Any]:
    inputs = {each.name: _TYPES.get(each.type) for each in session.get_inputs()}
    for name, kind in inputs.items():
        if name not in _INPUTS or kind is None:
            raise ValueError(f"its ONNX file asks for {name}, but an encoder takes {_INPUTS}")
    return inputs


def _outputs_by_layer(session: Any, depth: int) -> dict[int, str]:
    names = [each.name for each in session.get_outputs()]
    outputs = {int(found[1]): name for name in names if (found := _LAYER_OUTPUT.fullmatch(name))}
    top = next((name for name in _TOP_OUTPUTS if name in names), outputs.get(depth))
    if top is None:
        raise ValueError(
            f"its ONNX file gives {names!r:.80}, and no last_hidden_state: "
            "export the model for feature extraction"
        )
    return {TOP_LAYER: top, depth: top} | outputs
