"""From a model file to the trained model itself, with as few imports as prediction needs."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO


def load_predictor(path: str | os.PathLike[str] | BinaryIO) -> Any:
    """Read a saved model, only to predict with it. No code from the file is run.

    It starts sooner and takes less memory than `load`, since it imports nothing for training.
    Threads may share the model, and it may be loaded before a fork.

    Parameters
    ----------
    path : str, path or binary file

    Returns
    -------
    TrainedClassifier or TrainedTagger
        It has the estimator's methods of prediction, which give the same results, and its
        ``classes_``.

    Raises
    ------
    ValueError
        Naming the file, if it is damaged, is not a model, or has a later format version.
    OSError
        If the file cannot be opened.
    """
    with _sparing_the_collector():
        from .model_file import read_model
    return read_model(path)


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """Keep Python from searching numba's many new objects for cycles, a sixth of the start."""
    if "numba" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This moves them to the oldest generation, unsearched.
            gc.freeze()
            gc.unfreeze()
        gc.enable()
