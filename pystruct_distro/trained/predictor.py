"""From a model file to the trained model itself, with as few imports as prediction needs."""

import gc
import os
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
    # Searching numba's many objects for cycles, while it is imported, would take a sixth longer.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        from .model_file import read_model
    finally:
        if was_collecting:
            gc.enable()
    return read_model(path)
