"""From the parts that a model lists for each sample to one validated corpus."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.blocks import Block
from ..core.corpus import Corpus, Parts, offsets_of, owner
from ..core.types import Array
from .validation import stack_features


def stack_parts(
    samples: Sequence[Any], listed: Sequence[Any], layout: Sequence[Block] | None
) -> Corpus:
    """Stack ``listed[i] = model.parts(samples[i])``, checking against ``layout`` if known."""
    n_kinds = len(layout) if layout else len(listed[0]) if listed else 1
    for i, kinds in enumerate(listed):
        if len(kinds) != n_kinds or not n_kinds or any(len(kind) != 2 for kind in kinds):
            raise ValueError(
                f"sample {i}: parts must return {n_kinds or 'some'} (nodes, features) pairs"
            )
    stacked: list[Parts] = []
    for k in range(n_kinds):
        block = layout[k] if layout else None
        name = "nodes" if k == 0 else "edges" if n_kinds == 2 else f"parts of kind {k}"
        nodes, offsets = _stack_nodes([kinds[k][0] for kinds in listed], block, name)
        features = _stack_part_features([kinds[k][1] for kinds in listed], offsets, block, name)
        node_offsets = stacked[0].offsets if k else offsets
        counts = np.diff(offsets)
        outside = (nodes < 0) | (nodes >= np.diff(node_offsets).repeat(counts)[:, None])
        if outside.any():
            row = int(outside.any(axis=1).argmax())
            i = owner(offsets, row)
            raise ValueError(
                f"sample {i} has {node_offsets[i + 1] - node_offsets[i]} nodes, "
                f"but one of its {name} is {nodes[row].tolist()}"
            )
        stacked.append(Parts(nodes + node_offsets[:-1].repeat(counts)[:, None], features, offsets))
    first = stacked[0]
    if first.features is None or not np.array_equal(first.nodes.T, [np.arange(len(first.nodes))]):
        raise ValueError("the first kind of part must list every node in order, with features")
    return Corpus(stacked, samples)


def _stack_nodes(listed: list[Any], block: Block | None, name: str) -> tuple[Array, Array]:
    order = block.order if block else None
    arrays, lengths = [], []
    for i, given in enumerate(listed):
        nodes = np.asarray(given)
        if nodes.size:
            nodes = nodes[:, None] if nodes.ndim == 1 else nodes
            order = order or nodes.shape[-1]
            if nodes.dtype.kind not in "iu" or nodes.shape[1:] != (order,):
                raise ValueError(
                    f"sample {i}: {name} must be integers of shape (n, {order}), "
                    f"got {nodes.dtype} of shape {np.shape(given)}"
                )
            arrays.append(nodes.astype(np.int64, copy=False))
        elif nodes.ndim == 2:
            order = order or nodes.shape[1]
        lengths.append(len(nodes) if nodes.size else 0)
    empty = np.empty((0, order or 1), dtype=np.int64)
    return np.concatenate([empty, *arrays]), offsets_of(lengths)


def _stack_part_features(listed: list[Any], offsets: Array, block: Block | None, name: str) -> Any:
    bare = block.n_features is None if block else bool(listed) and listed[0] is None
    for i, features in enumerate(listed):
        if (features is None) != bare:
            raise ValueError(f"sample {i}: {name} must have {'no ' if bare else ''}features")
    if bare:
        return None
    what = {"nodes": "features", "edges": "edge features"}.get(name, f"features of {name}")
    stacked, rows = stack_features(listed, block.n_features if block else None, what)
    if (rows != offsets).any():
        i = int(np.argmax(rows != offsets)) - 1
        raise ValueError(
            f"sample {i} has {offsets[i + 1] - offsets[i]} {name} "
            f"but {rows[i + 1] - rows[i]} rows of {what}"
        )
    return stacked
