"""A structure of your own: label the words of a dependency tree, with parent-child parts.

A sample is ``(features, heads)``. ``heads[i]`` is the parent of word ``i``, or -1 for a root.
The model supplies its parts and its decoder; everything else comes from DistroModel.
"""

import numpy as np
from pystruct.learners import OneSlackSSVM

from pystruct_distro import DistroModel, DistroSSVM, DualCoordinateSSVM


class DependencyTree(DistroModel):
    """A word contributes ``a_word (x) features``, and an arc ``a_parent (x) a_child``."""

    def parts(self, x):
        features, heads = x
        children = np.flatnonzero(heads >= 0)
        arcs = np.column_stack([heads[children], children])
        return [(np.arange(len(heads)), features), (arcs, None)]

    def decode(self, x, scores, relaxed):
        heads = x[1]
        below, arc = scores  # of shapes (n_words, m) and (m, m); ours to overwrite
        order = top_down(heads)
        # Upwards: below[i, label] becomes the best score of the subtree of i, given its label.
        for word in reversed(order):
            if heads[word] >= 0:
                below[heads[word]] += (arc + below[word]).max(axis=1)
        # Downwards: each word takes its best label, given its parent's.
        labels = np.zeros(len(heads), dtype=int)
        for word in order:
            above = arc[labels[heads[word]]] if heads[word] >= 0 else 0
            labels[word] = (above + below[word]).argmax()
        return labels


def top_down(heads):
    """Order the words so that each comes after its parent."""
    order = list(np.flatnonzero(heads < 0))
    for word in order:
        order.extend(np.flatnonzero(heads == word))
    if len(order) != len(heads):
        raise ValueError(f"the heads {heads} have a cycle")
    return order


def make_trees(n_trees, rng, n_words=6, n_labels=6):
    """Make up trees with noisy features, in which a child's label mostly follows its parent's."""
    X, Y = [], []
    for _ in range(n_trees):
        heads, labels = np.full(n_words, -1), rng.integers(n_labels, size=n_words)
        order = rng.permutation(n_words)
        for k, word in enumerate(order[1:], start=1):
            heads[word] = rng.choice(order[:k])
            if rng.random() < 0.9:
                labels[word] = (labels[heads[word]] + 1) % n_labels
        features = np.eye(n_labels)[labels] + 0.6 * rng.standard_normal((n_words, n_labels))
        X.append((features, heads))
        Y.append(labels)
    return X, Y


def main():
    rng = np.random.default_rng(0)
    (X, Y), (X_test, Y_test) = make_trees(30, rng), make_trees(100, rng)
    alone = np.mean([x[0].argmax(axis=1) == y for x, y in zip(X_test, Y_test, strict=True)])
    print(f"{'each word alone':20} accuracy {alone:.3f}")
    learners = {
        "OneSlackSSVM": OneSlackSSVM(DependencyTree(), C=0.1, tol=0.1),
        "DualCoordinateSSVM": DualCoordinateSSVM(DependencyTree(), C=0.1),
        "DistroSSVM, rank 5": DistroSSVM(DualCoordinateSSVM(DependencyTree(rank=5), C=0.1)),
    }
    for name, ssvm in learners.items():
        ssvm.fit(X, Y)
        print(f"{name:20} accuracy {ssvm.score(X_test, Y_test):.3f}, {ssvm.w.size} weights")


if __name__ == "__main__":
    main()
