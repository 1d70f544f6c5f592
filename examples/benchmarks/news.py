"""20 Newsgroups as tf-idf: each loss, with one-hot labels and with vectors, beside LinearSVC."""

import harness  # isort: skip

from functools import partial

import corpora
import numpy as np
from protocol import Isolated, System, compare, grid
from sklearn.svm import LinearSVC

from pystruct_distro import DistroClassifier

C = [grid("C", 0.1, 0.3, 1.0, 3.0)]
CRAMMER_SINGER = partial(LinearSVC, multi_class="crammer_singer", tol=0.1, fit_intercept=False)
PEERS = [
    System("LinearSVC, one against the rest", LinearSVC, C, seeded=False),
    System("LinearSVC, Crammer-Singer", CRAMMER_SINGER, C, seeded=False),
]
VECTORS = {
    "one-hot": {"label_vectors": "one-hot"},
    "from attributes": {"label_vectors": "attributes"},
    "rank 15": {"label_vectors": "random", "rank": 15},
}


def ours(loss: str, vectors: str) -> System:
    make = partial(DistroClassifier, loss=loss, **VECTORS[vectors])
    stages = [grid("C", 3.0, 10.0, 30.0, 100.0)] if loss == "log" else C
    return System(f"{loss.replace('_', ' ')}, {vectors}", make, stages)


OURS = [
    *(ours("squared_hinge", vectors) for vectors in VECTORS),
    ours("hinge", "one-hot"),
    ours("hinge", "rank 15"),
    ours("log", "one-hot"),
]

if __name__ == "__main__":
    options = harness.arguments(__doc__)
    task = corpora.news(options.data, named=True)
    for system in OURS:  # so that no timing includes compiling
        system.make().fit(*task.train.take(np.arange(0, len(task.train.y), 20)))
    experiment, chosen, dev = Isolated(task, [0], harness.note), [], {}
    for system in [*PEERS, *OURS]:
        settings, trial = experiment.choose(system)
        chosen.append(system._replace(stages=[[settings]]))
        dev[system.name] = 100 * trial.marks["dev"].accuracy.value
    compare("news", chosen, task, options.seeds, by_label=True)
    best = max((system.name for system in OURS), key=dev.get)
    print(f"\nOur best on dev is {best}, with {dev[best]:.2f}; {PEERS[0].name} has", end=" ")
    print(f"{dev[PEERS[0].name]:.2f}.")
