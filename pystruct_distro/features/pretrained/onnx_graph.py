"""Rewrites an 8-bit ONNX graph so that a text's states do not depend on the rest of its batch.

Before each product, such a graph rounds the states to 8 bits on one scale for the whole batch. A
text's vector then moves with its neighbours, as much as the rounding itself moves it. Here each
piece gets a scale of its own. That costs a few passes over the states, and rounds more finely:

    peak = max(abs(x), over a piece's numbers)
    x @ W = (round(127 * x / peak) @ W_8bit) * W_scale / 127 * peak
"""

from typing import Any, NamedTuple

import numpy as np

_STEP, _ZERO, _TINY, _LAST_AXIS = (f"by_piece/{name}" for name in ("step", "zero", "tiny", "axis"))
_CONSTANTS = {
    _STEP: np.float32(1 / 127),
    _ZERO: np.uint8(128),
    _TINY: np.float32(1e-12),  # so that a piece of zeros is not divided by zero
    _LAST_AXIS: np.array([-1], np.int64),
}
_MICROSOFT = "com.microsoft"
# From this version of ONNX's operators on, ReduceMax takes its axes as an input.
_AXES_AS_INPUT = 18
_BATCH_WIDE = ("DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM")


class _Product(NamedTuple):
    """The nodes in which ONNX Runtime's quantiser writes one product of states and weights."""

    rounding: Any  # DynamicQuantizeLinear(x)
    product: Any  # MatMulInteger(x_8bit, W_8bit, x_zero, W_zero)
    cast: Any  # to float
    scales: Any  # Mul(x_scale, W_scale)
    result: Any  # Mul(cast, scales)


def mixes_inputs(model: Any) -> bool:
    """Tell whether a graph has a node through which a batch's inputs affect each other."""
    return any(node.op_type in _BATCH_WIDE for node in model.graph.node)


def round_by_piece(model: Any) -> None:
    """Rewrite in place each product that is written the usual way. Others stay as they are."""
    from onnx import helper, numpy_helper

    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    weights = {tensor.name for tensor in graph.initializer if len(tensor.dims) == 2}
    products = [found for node in graph.node if (found := _product_at(node, makers, weights))]
    if not products:
        return
    versions = {each.domain: each.version for each in model.opset_import}
    version = versions.get("") or versions["ai.onnx"]
    added = {each.rounding.output[0]: _rounding(each.rounding, version) for each in products}
    replaced = {each.result.output[0]: _scaled_product(each) for each in products}
    nodes = []
    for node in graph.node:
        nodes += added.get(node.output[0], []) + replaced.get(node.output[0], [node])

    # The old nodes go unless something else reads them.
    old = {node.output[0] for each in products for node in each[:-1]}
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if node.output[0] not in old or needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    del graph.node[:]
    graph.node.extend(reversed(kept))
    for name, value in _CONSTANTS.items():
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    if _MICROSOFT not in versions:
        model.opset_import.append(helper.make_opsetid(_MICROSOFT, 1))


def _product_at(result: Any, makers: dict[str, Any], weights: set[str]) -> _Product | None:
    """Return the product of states and a matrix of weights that ends at a node, if one does."""

    def maker(node: Any, place: int, kind: str) -> Any:
        found = makers.get(node.input[place]) if node else None
        return found if found and found.op_type == kind else None

    if result.op_type != "Mul":
        return None
    cast, scales = maker(result, 0, "Cast"), maker(result, 1, "Mul")
    product = maker(cast, 0, "MatMulInteger")
    rounding = maker(product, 0, "DynamicQuantizeLinear")
    if not (scales and rounding and product.input[1] in weights):
        return None
    if [product.input[0], scales.input[0], *product.input[2:3]] != list(rounding.output):
        return None
    return _Product(rounding, product, cast, scales, result)


def _rounding(old: Any, version: int) -> list[Any]:
    """Return the nodes that round each piece's states on its own scale."""
    from onnx.helper import make_node

    x, name = old.input[0], old.output[0]
    if version < _AXES_AS_INPUT:
        largest = make_node("ReduceMax", [f"{name}/abs"], [f"{name}/max"], axes=[-1])
    else:
        largest = make_node("ReduceMax", [f"{name}/abs", _LAST_AXIS], [f"{name}/max"])
    return [
        make_node("Abs", [x], [f"{name}/abs"]),
        largest,
        make_node("Add", [f"{name}/max", _TINY], [f"{name}/peak"]),
        make_node("Reciprocal", [f"{name}/peak"], [f"{name}/inverse"]),
        make_node("Mul", [x, f"{name}/inverse"], [f"{name}/unit"]),
        make_node("QuantizeLinear", [f"{name}/unit", _STEP, _ZERO], [f"{name}/8bit"]),
    ]


def _scaled_product(old: _Product) -> list[Any]:
    """Return the nodes that multiply what `_rounding` gave by the weights, and scale it back."""
    from onnx.helper import make_node

    x, result = old.rounding.output[0], old.result.output[0]
    W, W_scale, W_zero = old.product.input[1], old.scales.input[1], old.product.input[3:]
    inputs = [f"{x}/8bit", W, _STEP, W_scale, _ZERO, *W_zero]
    return [
        make_node("MatMulIntegerToFloat", inputs, [f"{result}/unit"], domain=_MICROSOFT),
        make_node("Mul", [f"{result}/unit", f"{x}/peak"], [result]),
    ]
