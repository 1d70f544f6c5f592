"""English part-of-speech tags: one-hot against ranks 19 and 15 and CRFsuite, and second order."""

import harness  # isort: skip

import corpora
from protocol import System, compare, grid
from systems import crfsuite_systems, tagger, warm_up

C = grid("C", 0.05, 0.1, 0.2)
PENALTY = grid("nuclear_penalty", 3.0)

if __name__ == "__main__":
    options = harness.arguments(__doc__, ["ranks", "orders", "crfsuite"])
    task = corpora.treebank("en-xpos", options.data)
    warm_up()
    if "ranks" in options.parts:
        systems = [
            System("one-hot", tagger(), [C]),
            *(System(f"rank {d}", tagger(rank=d), [C, PENALTY]) for d in (19, 15)),
        ]
        compare("en-xpos", systems, task, options.seeds)
    if "orders" in options.parts:
        systems = [
            System(f"{name}, order {order}", tagger(rank=rank, order=order), [C])
            for name, rank in (("one-hot", None), ("rank 20", 20))
            for order in (1, 2)
        ]
        compare("en-xpos, first and second order", systems, task, options.seeds)
    if "crfsuite" in options.parts:
        compare("en-xpos", crfsuite_systems()[:1], task, options.seeds)
