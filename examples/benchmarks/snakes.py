"""pystruct's snakes: its EdgeFeatureGraphCRF with ad3 (docs/install.md) against ours with "trws".

Each pixel of a small picture is background, or one of the ten segments of a snake. A pixel sees
the colours of its 3 x 3 window, and an edge those of its two ends, separately for each direction.
"""

import harness  # isort: skip

from functools import partial
from typing import Any

from bundled import snake_graphs
from corpora import Split, Task
from protocol import System, compare
from pystruct.inference import get_installed
from pystruct.learners import OneSlackSSVM
from pystruct.models import EdgeFeatureGraphCRF

from pystruct_distro import DistroEdgeFeatureGraphCRF, DistroSSVM, DualCoordinateSSVM

# Half of the training pictures, since ad3 takes minutes.
N_TRAINING = 100


def one_slack(model: type, method: str, C: float, random_state: int) -> OneSlackSSVM:
    return OneSlackSSVM(model(inference_method=method), C=C, tol=0.1, inference_cache=50)


def dual(C: float, random_state: int, rank: int | None = None) -> Any:
    model = DistroEdgeFeatureGraphCRF(inference_method="trws", rank=rank, random_state=random_state)
    learner = DualCoordinateSSVM(model, C=C, tol=0.05, random_state=random_state)
    return DistroSSVM(learner, n_rounds=5) if rank else learner


if __name__ == "__main__":
    options = harness.arguments(__doc__)
    if not get_installed(["ad3"]):
        raise SystemExit("This benchmark needs ad3; docs/install.md says how to build it.")
    train, test = (Split(*snake_graphs(split)) for split in ("train", "test"))
    stock = partial(one_slack, EdgeFeatureGraphCRF, "ad3")
    ours = partial(one_slack, DistroEdgeFeatureGraphCRF, "trws")
    for make in (stock, ours, dual):  # compiles
        make(C=1e-4, random_state=0).fit(*train.sample(3))
    fixed = [[{"C": 0.1}]]
    systems = [
        System("stock with ad3, OneSlackSSVM", stock, fixed, False),
        System("one-hot, OneSlackSSVM", ours, fixed, False),
        System("one-hot, DualCoordinateSSVM", dual, fixed),
        System("rank 10, DualCoordinateSSVM", partial(dual, rank=10), fixed),
    ]
    compare("snakes", systems, Task(train.sample(N_TRAINING), test), options.seeds)
