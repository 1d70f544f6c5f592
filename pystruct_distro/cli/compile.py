"""``pystruct-distro compile``."""

import argparse
import inspect
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from .console import report

SUMMARY = "Compile the code that models need to predict, as when building a container's image."

# The methods of prediction start with these.
_METHODS = ("predict", "decision_function", "sequence_probability")
_TEXT = "Mr. O'Neil saw 12 cafés, in Oslo-Nord. He left!"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODEL", nargs="+", help="a model file")


def run(arguments: argparse.Namespace) -> None:
    from ..kernels import cache
    from ..kernels.portable import compile_for_families
    from ..trained.model_file import read_model

    folder = cache.cache_folder()
    try:
        if not folder.is_absolute():
            raise FileNotFoundError(None, "there is no home folder")
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        advice = "Set NUMBA_CACHE_DIR to a folder that can be written to"
        raise ValueError(f"cannot write to {folder}: {error.strerror}. {advice}") from None
    for path in arguments.models:
        _exercise(read_model(path))
    families = " and ".join(compile_for_families())
    report([f"Compiled {len(cache.needed)} loops for this processor, {families}, in {folder}"])


def _exercise(trained: Any) -> None:
    """Call each of a model's methods of prediction on each form of input that it takes."""
    batches = _classifier_batches if trained.kind == "classifier" else _tagger_batches
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The samples are made up, and unlike the model's.
        trained.predict(next(batches(trained)))  # This must work, and it fetches any encoder.
        for X in batches(trained):
            for call in _calls(trained):
                with suppress(ValueError):  # Not every model offers each, or for each input.
                    call(X)
                with suppress(ValueError):
                    call(X[:1])


def _calls(trained: Any) -> Iterator[Callable[[Any], Any]]:
    """Yield each method of prediction, plain and with each of its switches on."""
    for name in dir(trained):
        if name.startswith(_METHODS) and callable(method := getattr(trained, name, None)):
            parameters = inspect.signature(method).parameters
            call = partial(method, k=2) if "k" in parameters else method
            yield call
            for switch in parameters.values():
                if switch.default is False:
                    yield partial(call, **{switch.name: True})
            if "allowed" in parameters:
                yield partial(_constrained, call, trained.labels.values[0])


def _constrained(call: Callable[..., Any], label: Any, X: Any) -> Any:
    allowed = [[[label], *[None] * (len(x) - 1)] if isinstance(x, list) else None for x in X]
    return call(X, allowed=allowed, forbidden=[])


def _classifier_batches(trained: Any) -> Iterator[Any]:
    featuriser = trained.featuriser
    if featuriser is None:
        yield from _matrices(trained.n_features)
    elif featuriser.kind == "frames":
        yield [dict.fromkeys(featuriser.columns)] * 2
    else:
        yield [_TEXT, ""]


def _tagger_batches(trained: Any) -> Iterator[Any]:
    featuriser, words = trained.featuriser, _TEXT.split()
    if featuriser.kind == "matrices":
        yield from ([matrix, matrix] for matrix in _matrices(featuriser.width))
    elif featuriser.kind == "features":
        yield [[{"word": word} for word in words]] * 2
    elif featuriser.n_columns > 1:
        yield [[(word,) * featuriser.n_columns for word in words]] * 2
    else:
        yield [words] * 2
        yield [_TEXT] * 2


def _matrices(width: int) -> Iterator[Any]:
    from scipy import sparse

    for dtype in ("float64", "float32"):
        matrix = sparse.eye(2, width, dtype=dtype, format="csr")
        yield matrix
        yield matrix.toarray()
