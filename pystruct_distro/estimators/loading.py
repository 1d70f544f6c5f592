"""From a model file to a fitted estimator."""

import io
import os
import struct
import tokenize
import zipfile
import zlib

from ..core.spans import bio_constraints
from .classifier import DistroClassifier
from .model_file import Saved, read_model
from .tagger import DistroTagger

# What zipfile and NumPy raise on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
)


def load(path: str | os.PathLike[str]) -> DistroClassifier | DistroTagger:
    """Read a model that an estimator's ``save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    DistroClassifier or DistroTagger

    Raises
    ------
    ValueError
        Naming the file, if it is damaged, is not a model, or has a later format version.
    OSError
        If the file cannot be opened.
    """
    name = os.fspath(path)
    with open(name, "rb") as file:
        try:
            return _estimator(read_model(file if file.seekable() else io.BytesIO(file.read())))
        except ValueError as error:
            raise ValueError(f"cannot load {name}: {error}") from None
        except _DAMAGE as error:
            raise ValueError(
                f"cannot load {name}: it is truncated, damaged or not a model file ({error})"
            ) from None


def _estimator(saved: Saved) -> DistroClassifier | DistroTagger:
    estimator = DistroTagger() if saved.kind == "tagger" else DistroClassifier()
    # Settings play no part in prediction, so those of a later release or a subclass can be skipped.
    for name in saved.settings.keys() & estimator.get_params(deep=False).keys():
        setattr(estimator, name, saved.settings[name])
    estimator._check_settings()
    if saved.trained.bio:
        bio_constraints(saved.trained.labels.names)  # refuses labels that are not span tags
    estimator._adopt(saved.trained)
    estimator.info_ = saved.info
    return estimator
