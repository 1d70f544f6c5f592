"""Number the ten segments of pystruct's snakes, whose colours say where the next segment lies.

A pixel cannot tell its number from its own surroundings. It has to count along the snake, and for
that an edge's direction matters.
"""

import numpy as np
from pystruct.datasets import load_snakes
from pystruct.learners import OneSlackSSVM

from pystruct_distro import DistroDirectionalGridCRF, DistroGridCRF, DistroSSVM

snakes = load_snakes()
palette = np.unique(np.vstack([x.reshape(-1, 3) for x in snakes["X_train"]]), axis=0)


def features(picture):
    """Give each pixel the colours of its 3 x 3 window."""
    colours = np.pad((picture[:, :, None] == palette).all(axis=3), [(1, 1), (1, 1), (0, 0)], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(colours, (3, 3), axis=(0, 1))
    return windows.reshape(*picture.shape[:2], -1)


def learner(model, **vectors):
    return OneSlackSSVM(model(inference_method="trws", **vectors), C=0.1, tol=1)


X, Y = list(map(features, snakes["X_train"][:30])), snakes["Y_train"][:30]
X_test, Y_test = list(map(features, snakes["X_test"])), snakes["Y_test"]
learners = {
    "no directions": learner(DistroGridCRF),
    "one-hot": learner(DistroDirectionalGridCRF),
    "learned, rank 6": DistroSSVM(learner(DistroDirectionalGridCRF, rank=6), n_rounds=2),
}
for name, ssvm in learners.items():
    print(f"{name:16} accuracy {ssvm.fit(X, Y).score(X_test, Y_test):.3f}, {ssvm.w.size} weights")
