"""From ``X`` and ``y`` to a training set: checked, numbered and featurised."""

from collections.abc import Hashable, Iterable
from typing import Any

from ...trained.model import Trained
from ..options import Options
from .dataset import Dataset
from .known import Known
from .prepare_samples import prepare_samples
from .prepare_sentences import prepare_sentences


def prepare(
    X: Any,
    y: Any,
    options: Options,
    sample_weight: Any = None,
    previous: Trained | None = None,
    *,
    batch: bool = False,
    classes: Iterable[Hashable] | None = None,
) -> Dataset:
    """Check a training set, number its labels and make its features.

    Parameters
    ----------
    X, y, sample_weight
        As the ``fit`` of the estimator for ``options.task`` takes them.
    options : Options
    previous : Trained, optional
        A model to go on from. Its labels and features are kept, and new ones join them.
    batch : bool, default=False
        Whether the samples add to those that ``previous`` has seen, as for `fit_batch`.
    classes : iterable, optional
        Labels to know besides those of ``y``, ``options`` and ``previous``.

    Returns
    -------
    Dataset
    """
    read = prepare_sentences if options.task == "tagger" else prepare_samples
    data: Dataset = read(X, y, sample_weight, Known(options, previous, batch, classes))
    if not data.features.width:
        raise ValueError("the samples have no features")
    return data
