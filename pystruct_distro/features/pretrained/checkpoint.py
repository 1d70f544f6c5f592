"""Finds a Hugging Face model's files and opens them, running no code that comes with them."""

import hashlib
import multiprocessing
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

#: Names a folder in which to look for an encoder's folder that has moved.
SEARCH_VARIABLE = "PYSTRUCT_DISTRO_ENCODERS"
#: The files that decide what an encoder computes. No others are downloaded.
FILES = (
    "added_tokens.json",
    "config.json",
    "merges.txt",
    "model*.safetensors",
    "model.safetensors.index.json",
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
#: Starts a folder's revision. A name's revision is a commit.
DIGEST = "sha256:"
# With these, a model's settings could choose a plug-in, or a file of weights outside `FILES`.
_REFUSED_SETTINGS = ("quantization_config", "transformers_weights")
_LOCAL = {"local_files_only": True, "trust_remote_code": False}


@contextmanager
def opening(name: str) -> Iterator[None]:
    """Import the extra, leave the process's settings as they were, and name what failed."""
    with warnings.catch_warnings():  # Importing torch adds filters.
        try:
            import torch
            from transformers.utils import logging
        except ImportError as error:
            raise ImportError(
                f"the encoder {name} needs the extra 'encoder' ({error}): "
                "pip install torch transformers"
            ) from error
        # It would list the weights that we leave out on purpose.
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        hook = logging.set_tqdm_hook(lambda bar, args, options: logging.EmptyTqdm(*args))
        start_method = multiprocessing.get_start_method(allow_none=True)  # A download fixes it.
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        except MemoryError:
            raise
        except Exception as error:  # The libraries' errors share no narrower base.
            cause = " ".join(str(error).split()) or type(error).__name__
            raise ValueError(f"cannot open the encoder {name}: {cause:.400}") from error
        finally:
            multiprocessing.set_start_method(start_method, force=True)
            logging.set_tqdm_hook(hook)
            logging.set_verbosity(verbosity)


def locate(name: str, revision: str | None, files: tuple[str, ...] = FILES) -> tuple[Path, str]:
    """Return the folder of a model's files, downloading them if need be, and their revision."""
    if revision.startswith(DIGEST) if revision else _is_path(name):
        return _own_folder(name, revision, files)
    if os.path.isabs(name) or name.startswith("."):
        raise ValueError(f"a folder has no revision {revision}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class LateBar(tqdm):
        """Shows nothing when the files are already here."""

        monitor_interval = 0

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{**options, "delay": 3})

    try:
        found = snapshot_download(
            name, revision=revision, allow_patterns=list(files), tqdm_class=LateBar
        )
    except Exception as error:
        wanted = f"revision {revision} of it" if revision else "a model of that name"
        raise ValueError(
            f"it is not a folder, and the Hugging Face Hub did not give {wanted} ({error})"
        ) from error
    return Path(found), Path(found).name


def _is_path(name: str) -> bool:
    """Tell a path from a name on the Hub, which is ``model`` or ``owner/model``."""
    spelt_as_path = os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1
    return spelt_as_path or os.path.exists(name)


def _own_folder(name: str, revision: str | None, files: tuple[str, ...]) -> tuple[Path, str]:
    folder = Path(name).expanduser()
    if revision and os.environ.get(SEARCH_VARIABLE):
        moved = Path(os.environ[SEARCH_VARIABLE], folder.name)
        folder = moved if moved.is_dir() else folder
    if not folder.is_dir():
        advice = f". If it has moved, set {SEARCH_VARIABLE} to the folder that now holds it"
        raise ValueError(f"there is no such folder{advice if revision else ''}")
    digest = hashlib.sha256()
    for pattern in files:
        for path in sorted(folder.glob(pattern), key=lambda path: path.name):
            digest.update(f"{path.name} {path.stat().st_size}\n".encode())
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
    found = DIGEST + digest.hexdigest()
    if revision not in (None, found):
        raise ValueError(f"the files in {folder} are not those that the model was trained with")
    return folder, found


def read_config(folder: Path) -> Any:
    """Return a model's settings, if it is one that we open."""
    from transformers import AutoConfig

    if not (folder / "config.json").is_file():
        raise ValueError("it has no config.json, so it is not a model of transformers")
    if not any(folder.glob("model*.safetensors")):
        raise ValueError("it has no model.safetensors, and other formats of weights can hold code")
    if (folder / "adapter_config.json").exists():
        raise ValueError("it is an adapter: merge it into its base model first")
    config = AutoConfig.from_pretrained(folder, **_LOCAL)
    for setting in _REFUSED_SETTINGS:
        if getattr(config, setting, None):
            raise ValueError(f"its config.json sets {setting}, which is not supported")
    return config


def read_tokenizer(folder: Path, of_words: bool = True) -> Any:
    """Return a tokenizer that reads each word as running text, even ``[SEP]`` or ``<s>``."""
    from transformers import AutoTokenizer

    spacing = {"add_prefix_space": True} if of_words else {}
    tokenizer = AutoTokenizer.from_pretrained(folder, **spacing, **_LOCAL)
    if not tokenizer.is_fast:
        raise ValueError("its tokenizer cannot tell which word a piece is from")
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # as made up when files are missing
        raise ValueError("it has no tokenizer's files")
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.encode_special_tokens = True
    return tokenizer


def read_network(folder: Path, config: Any, depth: int, precision: str) -> Any:
    """Return the lowest ``depth`` layers of the network, frozen."""
    from transformers import AutoModel

    if precision == "auto":
        precision = "bfloat16" if _has_bfloat16() else "float32"
    config.num_hidden_layers = depth
    config.use_cache = False
    network, report = AutoModel.from_pretrained(
        folder,
        config=config,
        dtype=precision,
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
    return (network.get_encoder() if config.is_encoder_decoder else network).eval()


def _has_bfloat16() -> bool:
    """Tell whether the processor multiplies in bfloat16. Where it does not, that is the slower."""
    import torch

    found = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))
