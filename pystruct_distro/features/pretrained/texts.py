"""A frozen pretrained network that gives a whole text one vector."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.matrices import unit_length
from ...core.memory import require_memory
from ...core.types import Array
from .checkpoint import Checkpoint
from .encoder import Encoder, FrozenEncoder
from .modules import PATTERNS, Modules, read_modules
from .runtime import TOP_LAYER, Network

#: The most pieces that a network sees at once. Attention costs the square of this.
MAX_LENGTH = 2048
# What a network without embeddings of positions, such as T5, was probably trained on.
_USUAL_LENGTH = 512


class DocumentEncoder(FrozenEncoder["_TextReader"]):
    """Gives texts vectors of length 1.

    Parameters
    ----------
    source : Encoder
    declared : dict, optional
        The ``pooling``, ``prompt`` and ``length`` that a model was trained with. Opening checks
        them against the encoder's files, or else notes them.
    basic_modules : bool, default=False
        As ``basic`` in `read_modules`.
    """

    preference = ("onnx", "torch")
    advantage = "is the lighter for texts"
    of_words = False
    patterns = PATTERNS

    def __init__(
        self, source: Encoder, declared: dict[str, Any] | None = None, basic_modules: bool = False
    ) -> None:
        if source.parts is not None:
            raise ValueError("an Encoder's parts describe words: for whole texts, leave them out")
        super().__init__(source)
        self.declared, self.basic_modules = declared, basic_modules

    @classmethod
    def pinned(cls, given: Any) -> "DocumentEncoder":
        """Open the encoder for an ``encoder=``, which fixes its runtime and its exact files."""
        self = cls(Encoder.of(given))
        self.opened()
        return self

    def embed(self, texts: list[str], verbose: int = 0) -> Array:
        """Return the texts' vectors, as float32 of shape (n_texts, width).

        A text that is too long for the network is read in equal stretches, and gets their mean.
        """
        numbers = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        vectors = self.opened().embed(list(numbers), verbose)
        if not math.isfinite(vectors.sum()):
            raise ValueError(f"the encoder {self.source.name} gives NaN or infinity")
        return vectors if len(numbers) == len(texts) else vectors[[numbers[t] for t in texts]]

    def record(self) -> dict[str, Any]:
        """Return what a model file keeps of it, as JSON data."""
        modules = {"declared": self.declared, "basic_modules": self.basic_modules}
        return self.source.settings() | modules

    @classmethod
    def restore(cls, record: dict[str, Any]) -> "DocumentEncoder":
        """Return the encoder of a `record`."""
        source = Encoder.of_record(record)
        match record:
            case {"declared": dict(declared), "basic_modules": bool(basic_modules)}:
                return cls(source, declared, basic_modules)
        raise ValueError(f"its record of the encoder is incomplete: {record!r:.60}")

    def _reader_of(self, network: Network, checkpoint: Checkpoint) -> "_TextReader":
        modules = read_modules(checkpoint, self.declared is None, self.basic_modules)
        limit = network.max_length or _USUAL_LENGTH
        if not network.runtime.positions:
            limit = min(limit, _USUAL_LENGTH)
        length = min(modules.length or limit, MAX_LENGTH)
        found = {"pooling": modules.pooling, "prompt": modules.prompt, "length": length}
        for name, value in (self.declared or {}).items():
            if found.get(name) != value:
                raise ValueError(
                    f"the model was trained with the {name} {value!r:.60}, but the files give "
                    f"{found.get(name)!r:.60}. {checkpoint.doubt('modules.json') or ''}"
                )
        network.runtime.load(network.runtime.depth)
        self.declared = found
        return _TextReader(network, modules, length)


class _TextReader:
    """Cuts texts into inputs for an open network, and pools their states."""

    def __init__(self, network: Network, modules: Modules, length: int) -> None:
        self.network, self.modules = network, modules
        self.n_prompt = len(self._pieces(modules.prompt.rstrip()))
        n_opening = len(network.before) + self.n_prompt
        self.n_skipped = n_opening if modules.prompt and not modules.pools_prompt else 0
        self.stretch = max(length - n_opening - len(network.after), 1)
        ((_, trial),) = self._vectors([[network.unknown]], 0)
        self.width = len(trial)

    def embed(self, texts: list[str], verbose: int) -> Array:
        require_memory(8 * len(texts) * self.width, f"encoding {len(texts):,} texts")
        inputs, owners = [], []
        for i, text in enumerate(texts):
            for ids in self._stretches(text):
                inputs.append(ids)
                owners.append(i)
        X = np.zeros((len(texts), self.width), dtype=np.float32)
        for i, vector in self._vectors(inputs, verbose):
            X[owners[i]] += vector
        return unit_length(X)

    def _pieces(self, text: str) -> list[int]:
        return list(self.network.encode(text.lower() if self.modules.lowers else text).ids)

    def _stretches(self, text: str) -> list[list[int]]:
        """Cut a text into as few equal stretches as fit, each with the prompt."""
        ids = self._pieces(self.modules.prompt + text.strip())
        prompt, rest = ids[: self.n_prompt], ids[self.n_prompt :]
        if len(rest) <= self.stretch:
            return [ids]
        bounds = np.linspace(0, len(rest), 1 + math.ceil(len(rest) / self.stretch)).astype(int)
        return [prompt + rest[start:stop] for start, stop in pairwise(bounds)]

    def _vectors(self, inputs: list[list[int]], verbose: int) -> Iterator[tuple[int, Array]]:
        def pooled(i: int, states: list[Array]) -> Array:
            return self.modules.vector(states[0], self.n_skipped)

        return self.network.run(inputs, [[TOP_LAYER]], pooled, verbose)
