"""The base of models that can decode through pystruct's ``inference_dispatch``."""

from dataclasses import replace
from typing import Any

import numpy as np
from pystruct.inference import inference_dispatch

from ..core.structure import Structure
from ..core.types import Array
from ..core.weights import Weights
from ..inference.decoder import Decoder
from ..inference.tables import TableDecoder
from .base import DistroModel

_METHODS = ("max-product", "lp", "ad3", "ad3+", "qpbo", "ogm", "unary")


class PairwiseModel(DistroModel):
    """A structure of nodes and edges, the edges being its second kind of part."""

    _orders = (1, 2)

    def decode(self, x: Any, scores: list[Array], relaxed: bool, **options: Any) -> Any:
        """Run pystruct's ``inference_method`` on the tables of the nodes and the edges."""
        edges = np.asarray(self.parts(x)[1][0], dtype=np.int64).reshape(-1, 2)
        method = self.inference_method or "max-product"
        return inference_dispatch(scores[0], scores[1], edges, method, relaxed=relaxed, **options)

    @property
    def _method_name(self) -> str:
        method = self.inference_method or "max-product"
        with_options = (
            isinstance(method, tuple) and len(method) == 2 and isinstance(method[1], dict)
        )
        name = method[0] if with_options else method
        if name not in _METHODS:
            raise ValueError(
                f"inference_method must be one of {_METHODS}, or a pair of one and a dict of its "
                f"options, got {method!r}"
            )
        return str(name)

    def check_arguments(self) -> None:
        super().check_arguments()
        _ = self._method_name

    def _described(self, structure: Structure) -> Structure:
        return replace(structure, name=f"{structure.name} with {self._method_name!r} inference")

    def _decoder(self, weights: Weights, constraints: Any = None) -> Decoder:
        if constraints is None:
            return super()._decoder(weights)
        if self._method_name != "ad3+":
            raise ValueError(
                "pystruct's logic constraints need inference_method='ad3+'; "
                "chains also take allowed=, forbidden= and bio="
            )
        return TableDecoder(
            weights, lambda i, *args: self.decode(*args, constraints=constraints[i])
        )

    def _energy(self, score: float) -> float:
        # pystruct's relaxations report what they minimise, and existing code relies on the sign.
        return -score if self._method_name in ("lp", "ad3", "ad3+") else score
