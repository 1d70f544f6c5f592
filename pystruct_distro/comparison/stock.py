"""pystruct's own model for a training set, within limits of memory and time."""

import time
from itertools import pairwise

import numpy as np
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF, MultiClassClf, MultiLabelClf

from ..core.memory import require_memory
from ..core.types import Array
from ..core.weights import Weights, one_hot_vectors
from ..learners.stock import unswallowed
from ..training.data.dataset import Dataset

NAMES = {"chains": "ChainCRF", "rows": "MultiClassClf", "label sets": "MultiLabelClf"}
#: The duality gap at which the learner stops, as in pystruct's examples.
TOLERANCE = 0.1
# The learner keeps each cutting plane, a float64 for every weight, until it is idle for 50 passes.
_PLANES = 120
# For a time that the fit is sure to exceed: few passes over the data,
_FEWEST_PASSES = 30
# and more multiplications a second than one core does.
_PER_SECOND = 2e10


def fit_stock(data: Dataset, C: float, seconds: float) -> Weights:
    """Train the stock model under ``OneSlackSSVM``, and return its ``w`` as one-hot weights.

    Raises
    ------
    ValueError
        Saying why, if the model cannot take the data, or would need too much memory or time.
    """
    (n_nodes, F), m = data.features.shape, len(data.labels)
    if not seconds:
        raise ValueError("the time limit is 0")
    if (data.Y < 0).any():
        raise ValueError("it needs a label for every token")
    # Doubled, since the learner makes temporary copies.
    require_memory(2 * 8 * F * (n_nodes + _PLANES * m), "it takes dense features, and so")
    if _FEWEST_PASSES * 2 * n_nodes * F * m > _PER_SECOND * seconds:
        raise ValueError(f"it takes dense features, and would need over {seconds:g} s")
    deadline = time.perf_counter() + seconds

    def watch(*_: object) -> None:
        if time.perf_counter() > deadline:
            raise ValueError(f"it had not converged after {seconds:g} s")

    X = data.features.tocsr().astype(np.float64).toarray()
    samples: list[list[Array]] | list[Array]
    if data.kind == "chains":
        model = ChainCRF(m, F, inference_method="max-product")
        bounds = list(pairwise(np.unique(data.corpus.offsets)))
        samples = [[part[start:stop] for start, stop in bounds] for part in (X, data.Y)]
    else:
        several = data.kind == "label sets"
        model = MultiLabelClf(m, F, inference_method="unary") if several else MultiClassClf(F, m)
        # `prepare` merges equal rows into weights, which the stock learner does not take.
        repeats = 1 if data.weights is None else np.ceil(data.weights).astype(int)
        Y = data.Y.reshape(-1, m) if several else data.Y
        samples = [part.repeat(repeats, axis=0) for part in (X, Y)]
    with unswallowed():
        w = OneSlackSSVM(model, C=C, tol=TOLERANCE, logger=watch).fit(*samples, initialize=False).w
    blocks = {"emission": w[: m * F].reshape(m, F).T}
    if data.kind == "chains":
        blocks["pairs"] = w[m * F :].reshape(m, m)
    return data.unscaled(Weights(one_hot_vectors(m), blocks).single())


def warm_up() -> None:
    """Compile pystruct's own kernels, so that no timing includes that."""
    X, y = np.eye(2), np.arange(2)
    OneSlackSSVM(ChainCRF(inference_method="max-product")).fit([X], [y])
    OneSlackSSVM(MultiClassClf()).fit(X, y)
