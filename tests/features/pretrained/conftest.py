"""A tiny random network in ONNX, which needs no torch, and the same network in NumPy."""

import json
import os

import numpy as np
import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *"abcdefghijklmnopqrstuvwxyz", "##s"]
_random = np.random.default_rng(0)
EMBEDDINGS = _random.standard_normal((len(PIECES), 8)).astype(np.float32)
EMBEDDINGS[PIECES.index("z")] *= 30  # It would coarsen the rounding of a whole batch.
W = (_random.standard_normal((8, 8)) / 4).astype(np.float32)


@pytest.fixture(scope="session")
def states():
    """A function from spaced pieces to a layer's states, those of the frame included."""

    def run(text, layer=1):
        first = EMBEDDINGS[[2, *map(PIECES.index, text.split()), 3]]
        return np.tanh(first @ W + first.sum(axis=0) / 10) if layer else first

    return run


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of that network, with a float32 file that gives both layers."""
    pytest.importorskip("onnxruntime")
    onnx, tokenizers = pytest.importorskip("onnx"), pytest.importorskip("tokenizers")
    node, tensor = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    nodes = [
        node("Gather", ["embeddings", "input_ids"], ["hidden_states.0"]),
        node("Cast", ["attention_mask"], ["mask"], to=onnx.TensorProto.FLOAT),
        node("Einsum", ["hidden_states.0", "mask"], ["sum"], equation="bnh,bn->bh"),
        node("Unsqueeze", ["sum", "one"], ["sums"]),
        node("Div", ["sums", "ten"], ["context"]),
        node("MatMul", ["hidden_states.0", "W"], ["product"]),
        node("Add", ["product", "context"], ["mixed"]),
        node("Tanh", ["mixed"], ["last_hidden_state"]),
    ]
    weights = {"embeddings": EMBEDDINGS, "W": W, "one": np.array([1]), "ten": np.float32([10])}
    inputs, outputs = ("input_ids", "attention_mask"), ("last_hidden_state", "hidden_states.0")
    graph = onnx.helper.make_graph(
        nodes,
        "tiny",
        [tensor(name, onnx.TensorProto.INT64, ["b", "n"]) for name in inputs],
        [tensor(name, onnx.TensorProto.FLOAT, ["b", "n", 8]) for name in outputs],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "onnx").mkdir()
    version = [onnx.helper.make_opsetid("", 18)]
    model = onnx.helper.make_model(graph, opset_imports=version, ir_version=8)
    onnx.save(model, folder / "onnx/model.onnx")

    vocabulary = {piece: i for i, piece in enumerate(PIECES)}
    tokenizers.BertWordPieceTokenizer(vocabulary).save(str(folder / "tokenizer.json"))
    config = {"num_hidden_layers": 1, "max_position_embeddings": 24}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text('{"unk_token": {"content": "[UNK]"}}')
    return folder
