"""Basque morphology: one-hot against label vectors learned from random and from attributes."""

import harness  # isort: skip

from itertools import chain

import corpora
from protocol import System, compare, grid
from systems import crfsuite_systems, tagger, warm_up

from pystruct_distro import attribute_vectors

C = grid("C", 0.1, 0.2, 0.4)
PENALTY = grid("nuclear_penalty", 0.3, 3.0)

if __name__ == "__main__":
    options = harness.arguments(__doc__, ["eu-case", "eu-morph", "crfsuite"])
    warm_up()
    for name in options.parts:
        if name == "crfsuite":  # with eu-morph's 845 labels, each fit would take it hours
            task = corpora.treebank("eu-case", options.data)
            compare("eu-case", crfsuite_systems()[:1], task, options.seeds)
            continue
        task = corpora.treebank(name, options.data)
        d = len(attribute_vectors(sorted(set(chain(*task.train.y)))))
        systems = [
            System("one-hot", tagger(label_vectors="one-hot"), [C]),
            System("from random", tagger(label_vectors="random", rank=d), [C, PENALTY]),
            System("from attributes", tagger(label_vectors="attributes"), [C, PENALTY]),
        ]
        compare(name, systems, task, options.seeds)
