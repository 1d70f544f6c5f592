"""Runs a model of transformers with torch, from its safetensors."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from ...core.types import Array
from .checkpoint import Checkpoint
from .runtime import TOP_LAYER, Pieces

_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TOKENIZER_SETTINGS = ("added_tokens.json", "special_tokens_map.json", "tokenizer_config.json")
# A tokenizer is built from some of these where there is no tokenizer.json.
_VOCABULARIES = (
    "merges.txt",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spiece.model",
    "spm.model",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
)
# Saved models hold a digest of these in this order.
_PATTERNS = (
    "added_tokens.json",
    "config.json",
    "merges.txt",
    "model*.safetensors",
    _INDEX,
    "sentencepiece*.model",
    "special_tokens_map.json",
    "spiece.model",
    "spm.model",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
)
# With these, a model's settings could choose a plug-in, or a file of weights outside the digest.
_REFUSED_SETTINGS = ("quantization_config", "transformers_weights")
_LOCAL = {"local_files_only": True, "trust_remote_code": False}


class TorchRuntime:
    """A `Runtime` that gives every layer, and runs only as many as are needed."""

    extra: ClassVar[str] = "encoder"
    packages: ClassVar[tuple[str, ...]] = ("torch", "transformers")
    precisions: ClassVar[tuple[str, ...]] = ("bfloat16", "float32")
    batch_pieces = 1024

    #: The process that first ran torch for us. A fork of it inherits torch's threads dead.
    _first_process: ClassVar[int | None] = None

    def __init__(self, checkpoint: Checkpoint, file: str, precision: str) -> None:
        from transformers import AutoConfig

        if (checkpoint.folder / "adapter_config.json").exists():
            raise ValueError("it is an adapter: merge it into its base model first")
        with _undisturbed():
            self._config = AutoConfig.from_pretrained(checkpoint.folder, **_LOCAL)
        for setting in _REFUSED_SETTINGS:
            if getattr(self._config, setting, None):
                raise ValueError(f"its config.json sets {setting}, which is not supported")
        if file == _INDEX:
            for shard in sorted(set(checkpoint.json(_INDEX)["weight_map"].values())):
                checkpoint.require(shard)
        if precision == "auto":
            precision = "bfloat16" if _has_bfloat16() else "float32"
        self._checkpoint, self._precision = checkpoint, precision
        self.depth: int = self._config.num_hidden_layers
        self.layers: Sequence[int] = range(self.depth + 1)
        self.positions: int | None = getattr(self._config, "max_position_embeddings", None)

    @staticmethod
    def candidates(checkpoint: Checkpoint, precision: str) -> list[str]:
        return [_WHOLE, _INDEX]  # Other formats of weights can hold code.

    @staticmethod
    def patterns(file: str) -> tuple[str, ...]:
        return _PATTERNS

    def pieces(self, of_words: bool) -> Pieces:
        from transformers import AutoTokenizer

        is_whole = self._checkpoint.find("tokenizer.json")
        for file in _TOKENIZER_SETTINGS if is_whole else _TOKENIZER_SETTINGS + _VOCABULARIES:
            self._checkpoint.find(file)
        spacing = {"add_prefix_space": True} if of_words else {}
        with _undisturbed():
            tokenizer = AutoTokenizer.from_pretrained(self._checkpoint.folder, **spacing, **_LOCAL)
        if not tokenizer.is_fast:
            raise ValueError("its tokenizer cannot tell which word a piece is from")
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # as made up without the files
            raise ValueError("it has no tokenizer's files")
        padding, unknown = tokenizer.pad_token_id or 0, tokenizer.unk_token_id or 0
        return Pieces(tokenizer.backend_tokenizer, padding, unknown, tokenizer.model_max_length)

    def load(self, depth: int) -> None:
        from transformers import AutoModel, AutoModelForTextEncoding

        self._mind_a_fork()
        config = self._config
        config.num_hidden_layers, config.use_cache = depth, False
        # T5EncoderModel and its kin save no decoder, which AutoModel would build and run.
        is_half = any(name.endswith("T5EncoderModel") for name in config.architectures or ())
        with _undisturbed():
            network, report = (AutoModelForTextEncoding if is_half else AutoModel).from_pretrained(
                self._checkpoint.folder,
                config=config,
                dtype=self._precision,
                use_safetensors=True,
                # Left open, these could be set by config.json to code from the Hub.
                attn_implementation="eager",
                experts_implementation="eager",
                output_loading_info=True,
                **_LOCAL,
            )
        unused = ("pooler.", "decoder.")
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise ValueError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
        self._network = (network.get_encoder() if config.is_encoder_decoder else network).eval()

    def n_workers(self) -> int:
        return 1  # torch has threads of its own.

    def states(self, ids: Array, mask: Array, groups: Sequence[Sequence[int]]) -> list[Array]:
        import torch

        self._mind_a_fork()
        with torch.inference_mode():
            output = self._network(
                input_ids=torch.from_numpy(ids),
                attention_mask=torch.from_numpy(mask).long(),
                output_hidden_states=any(layer != TOP_LAYER for group in groups for layer in group),
            )
            states = [*(output.hidden_states or ()), output.last_hidden_state]
            stacks = (torch.stack([states[layer] for layer in group]) for group in groups)
            return [stack.mean(0, dtype=torch.float32).numpy() for stack in stacks]

    @classmethod
    def _mind_a_fork(cls) -> None:
        """Keep a forked process to one thread, or it would wait for its parent's for ever."""
        import torch

        cls._first_process = cls._first_process or os.getpid()
        if cls._first_process != os.getpid() and torch.get_num_threads() > 1:
            torch.set_num_threads(1)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep transformers from listing the weights that we leave out, and from moving torch's RNG."""
    import torch
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, options: logging.EmptyTqdm(*args))
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


def _has_bfloat16() -> bool:
    """Tell whether the processor multiplies in bfloat16. Where it does not, that is the slower."""
    import torch

    found = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))
