"""pystruct's snakes: the stock EdgeFeatureGraphCRF against ours. It needs ad3 (docs/install.md).

Each pixel of a small picture is background, or one of the ten segments of a snake. A pixel sees
the colours of its 3 x 3 window, and an edge those of its two ends, separately for each direction.
"""

import harness  # isort: skip

from functools import partial
from typing import Any

import numpy as np
from corpora import Split, Task
from protocol import System, compare
from pystruct.datasets import load_snakes
from pystruct.inference import get_installed
from pystruct.learners import OneSlackSSVM
from pystruct.models import EdgeFeatureGraphCRF
from pystruct.utils import make_grid_edges

from pystruct_distro import DistroEdgeFeatureGraphCRF, DistroSSVM, DualCoordinateSSVM

# Half of the training pictures: ad3 takes most of the time, on either side.
N_TRAINING = 100


def graph(picture: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a picture's node features, edges and edge features."""
    colours = (picture[:, :, None] == palette).all(axis=3).astype(float)
    height, width, n_colours = colours.shape
    padded = np.pad(colours, ((1, 1), (1, 1), (0, 0)), mode="edge")
    windows = [padded[i : i + height, j : j + width] for i in range(3) for j in range(3)]
    right, down = make_grid_edges(picture, return_lists=True)
    edges, flat = np.vstack([right, down]), colours.reshape(-1, n_colours)
    ends = np.hstack([flat[edges[:, 0]], flat[edges[:, 1]]])
    across = (np.arange(len(edges)) < len(right))[:, None]
    nodes = np.concatenate(windows, axis=2).reshape(height * width, -1)
    return nodes, edges, np.hstack([ends * across, ends * ~across])


def snakes() -> Task:
    data = load_snakes()
    palette = np.unique(np.vstack([x.reshape(-1, 3) for x in data["X_train"]]), axis=0)
    train, test = (
        Split([graph(x, palette) for x in data[f"X_{n}"]], [y.ravel() for y in data[f"Y_{n}"]])
        for n in ("train", "test")
    )
    return Task(train.sample(N_TRAINING), test, Split([], []), Split([], []))


def one_slack(model: type, C: float, random_state: int) -> OneSlackSSVM:
    return OneSlackSSVM(model(inference_method="ad3"), C=C, tol=0.1, inference_cache=50)


def dual(C: float, random_state: int, rank: int | None = None) -> Any:
    model = DistroEdgeFeatureGraphCRF(inference_method="ad3", rank=rank, random_state=random_state)
    learner = DualCoordinateSSVM(model, C=C, tol=0.05, random_state=random_state)
    return DistroSSVM(learner, n_rounds=5) if rank else learner


if __name__ == "__main__":
    options = harness.arguments(__doc__)
    if not get_installed(["ad3"]):
        raise SystemExit("This benchmark needs ad3; docs/install.md says how to build it.")
    task, fixed = snakes(), [[{"C": 0.1}]]
    for make in (partial(one_slack, EdgeFeatureGraphCRF), dual):  # compiles
        make(C=1e-4, random_state=0).fit(*task.train.sample(3))
    systems = [
        System("stock, OneSlackSSVM", partial(one_slack, EdgeFeatureGraphCRF), fixed, False),
        System(
            "one-hot, OneSlackSSVM", partial(one_slack, DistroEdgeFeatureGraphCRF), fixed, False
        ),
        System("one-hot, DualCoordinateSSVM", dual, fixed),
        System("rank 10, DualCoordinateSSVM", partial(dual, rank=10), fixed),
    ]
    compare("snakes", systems, task, options.seeds)
