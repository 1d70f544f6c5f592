"""A frozen pretrained network that gives a whole text one vector.

It reads the files in which a sentence-transformers model declares its prompt, its length, its
pooling and its further layers, and runs no code that comes with them. Any other model of
transformers gets the mean of its top layer.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.memory import require_memory
from ...core.progress import Progress
from ...core.types import Array
from . import checkpoint
from .words import BATCH_PIECES, MAX_WINDOW, Encoder

#: A terminal is shown the progress through this many pieces, or more, without being asked.
MANY_PIECES = 50_000

_FILES = (
    *checkpoint.FILES,
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "[0-9]*_*/config.json",
    "[0-9]*_*/model.safetensors",
)
_SURROGATE = re.compile("[\ud800-\udfff]")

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
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"Tanh": np.tanh, "Identity": np.asarray}


class DocumentEncoder:
    """Gives texts vectors of length 1. The network is opened on first use, and never pickled.

    Parameters
    ----------
    source : Encoder
        Its name, revision and precision.
    """

    def __init__(self, source: Encoder) -> None:
        self.source = source
        self._network: _Network | None = None

    @classmethod
    def pinned(cls, given: Any) -> "DocumentEncoder":
        """Return the encoder for an ``encoder=``, with its exact files settled."""
        source = given if isinstance(given, Encoder) else Encoder(given)
        if source.parts is not None:
            raise ValueError("an Encoder's parts describe words: for whole texts, leave them out")
        with checkpoint.opening(source.name):
            folder, revision = checkpoint.locate(source.name, source.revision, _FILES)
        name = str(folder.absolute()) if revision.startswith(checkpoint.DIGEST) else source.name
        return cls(Encoder(name, revision, precision=source.precision))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_network": None}

    def embed(self, texts: list[str], verbose: int = 0) -> Array:
        """Return the texts' vectors, as float32 of shape (n_texts, width).

        A text that is too long for the network is read in equal stretches, and gets their mean.
        """
        source = self.source
        if self._network is None:
            with checkpoint.opening(source.name):
                folder, _ = checkpoint.locate(source.name, source.revision, _FILES)
                self._network = _Network(folder, source.precision)
        numbers = {text: i for i, text in enumerate(dict.fromkeys(texts))}
        vectors = self._network.embed(list(numbers), verbose)
        if not np.isfinite(vectors.sum()):
            raise ValueError(f"the encoder {source.name} gives NaN or infinity")
        return vectors[[numbers[text] for text in texts]]


class _Stretch(NamedTuple):
    """One input of the network, and the number of the text that it is from."""

    ids: list[int]
    text: int


class _Network:
    """An open model: its tokenizer, its layers, and what it declares about using them."""

    def __init__(self, folder: Path, precision: str) -> None:
        config = checkpoint.read_config(folder)
        tokenizer = checkpoint.read_tokenizer(folder, of_words=False)
        self.splitter, self.padding = tokenizer.backend_tokenizer, tokenizer.pad_token_id or 0
        self.poolings, self.pools_prompt, self.heads = _modules(folder)
        self.prompt = _prompt(_json(folder / "config_sentence_transformers.json"))
        own = _json(min(folder.glob("sentence_*_config.json"), default=folder / "none"))
        self.lowers = bool(own.get("do_lower_case"))

        framed = self.splitter.encode("a")
        inside = np.flatnonzero(np.logical_not(framed.special_tokens_mask))
        self.before, self.after = framed.ids[: inside[0]], framed.ids[inside[-1] + 1 :]
        # RoBERTa and its kin keep two of their positions for padding.
        positions = (getattr(config, "max_position_embeddings", 0) or MAX_WINDOW + 2) - 2
        self.size = own.get("max_seq_length") or min(tokenizer.model_max_length, positions)
        self.size = min(self.size, 4 * MAX_WINDOW)  # attention costs the square of it
        self.layers = checkpoint.read_network(folder, config, config.num_hidden_layers, precision)
        self.width = self._vectors([framed.ids], 0).shape[1]

    def embed(self, texts: list[str], verbose: int) -> Array:
        require_memory(8 * len(texts) * self.width, f"encoding {len(texts):,} texts")
        X = np.zeros((len(texts), self.width), dtype=np.float32)
        opening = self.before + self._pieces(self.prompt.rstrip())
        skipped = 0 if self.pools_prompt or not self.prompt else len(opening)
        # Longest first: a batch then needs little padding, and memory peaks at the start.
        waiting = sorted(self._stretches(texts, len(opening)), key=lambda own: -len(own.ids))
        at, total = 0, sum(len(own.ids) for own in waiting)
        is_long = total >= MANY_PIECES and sys.stderr is not None and sys.stderr.isatty()
        with Progress("pieces encoded", total, verbose or is_long) as progress:
            while at < len(waiting):
                batch = waiting[at : at + max(BATCH_PIECES // len(waiting[at].ids), 1)]
                vectors = self._vectors([own.ids for own in batch], skipped)
                np.add.at(X, [own.text for own in batch], vectors)
                at, done = at + len(batch), progress.n + sum(len(own.ids) for own in batch)
                passes_a_tenth = 10 * done // total > 10 * progress.n // total
                progress.show(
                    f"{done / total:.0%}" * (passes_a_tenth and total >= MANY_PIECES), done
                )
        return _unit_rows(X)

    def _pieces(self, text: str) -> list[int]:
        text = _SURROGATE.sub("\ufffd", text.lower() if self.lowers else text)
        return list(self.splitter.encode(text, add_special_tokens=False).ids)

    def _stretches(self, texts: list[str], n_opening: int) -> Iterator[_Stretch]:
        """Cut each text into as few equal stretches as fit, each with the prompt."""
        room = max(self.size - n_opening - len(self.after), 1)
        for i, text in enumerate(texts):
            ids = self.before + self._pieces(self.prompt + text.strip())
            opening, own = ids[:n_opening], ids[n_opening:]
            bounds = np.linspace(0, len(own), 1 + max(-(-len(own) // room), 1)).astype(int)
            for start, stop in pairwise(bounds):
                yield _Stretch(opening + own[start:stop] + self.after or [self.padding], i)

    def _vectors(self, batch: list[list[int]], skipped: int) -> Array:
        """Return the inputs' unit vectors, without pooling their first ``skipped`` pieces."""
        import torch

        ids = np.full((len(batch), len(batch[0])), self.padding)
        mask = np.arange(ids.shape[1]) < np.array([[len(own)] for own in batch])
        ids[mask] = np.concatenate(batch)
        with torch.inference_mode():
            found = self.layers(
                input_ids=torch.tensor(ids), attention_mask=torch.tensor(mask).long()
            )
            states = found.last_hidden_state.float().numpy()
        pooled = []
        for own, n in zip(states, map(len, batch), strict=True):
            places = np.arange(min(skipped, n - 1), n)
            pooled.append(np.concatenate([pool(own[places], places + 1) for pool in self.poolings]))
        X = np.array(pooled, dtype=np.float32)
        for head in self.heads:
            X = head(X)
        return _unit_rows(X)


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _prompt(declared: dict[str, Any]) -> str:
    """Return a model's prompt for classification, or else its default one, or else none."""
    prompts = declared.get("prompts") or {}
    own = (name for name in prompts if name.lower() == "classification")
    return str(prompts.get(next(own, declared.get("default_prompt_name"))) or "")


def _modules(
    folder: Path,
) -> tuple[list[Callable[[Array, Array], Array]], bool, list[Callable[[Array], Array]]]:
    """Return a model's poolings, whether they take in the prompt, and the layers after them."""
    pooling: dict[str, Any] = {}
    heads: list[Callable[[Array], Array]] = []
    for module in _json(folder / "modules.json"):
        kind, path = module["type"].rpartition(".")[2], module["path"]
        is_listed = re.fullmatch(r"\d\w*_\w*", path)  # so that the revision covers its files
        if kind == "Pooling" and is_listed:
            pooling = json.loads((folder / path / "config.json").read_bytes())
        elif kind == "Dense" and is_listed:
            heads.append(_dense(folder / path))
        elif kind == "Normalize":
            heads.append(_unit_rows)
        elif (kind, path) != ("Transformer", ""):
            raise ValueError(f"its module {kind}, in {path!r}, is not supported")
    flagged = [mode for mode in _POOLINGS if pooling.get(f"pooling_mode_{_FLAGS.get(mode, mode)}")]
    modes = pooling.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if unknown := set(modes) - set(_POOLINGS):
        raise ValueError(f"its pooling {min(unknown)} is not supported")
    return [_POOLINGS[mode] for mode in modes], pooling.get("include_prompt", True), heads


def _dense(folder: Path) -> Callable[[Array], Array]:
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_bytes())
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise ValueError(f"its layer {folder.name} is of a kind that is not supported")
    found = {
        name: own.float().numpy() for name, own in load_file(folder / "model.safetensors").items()
    }
    return lambda X: _ACTIVATIONS[activation](
        X @ found["linear.weight"].T + found.get("linear.bias", 0)
    )


def _unit_rows(X: Array) -> Array:
    return np.asarray(X / np.linalg.norm(X, axis=1, keepdims=True).clip(1e-12))
