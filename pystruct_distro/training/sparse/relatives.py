"""Each label's few relatives, whose dimensions its vector shares.

No label is compared with all the others, so the time is in step with their number.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.types import Array, Matrix
from ...labels.tree import Tree
from .products import normalised, strongest

#: How many relatives of each kind a label has at most.
RELATIVES = 8
#: Labels are compared by this many of their strongest features,
FEATURES_COMPARED = 48
#: and each feature brings up this many of its strongest labels.
LABELS_COMPARED = 32
#: A relative with this many examples counts half as much as one with very many.
HALF_TRUSTED = 3
#: What a label's cousins count for in the tree, beside its siblings.
COUSINS = 0.3


class Relatives(NamedTuple):
    """Three ways for labels to be related. In each, row j weighs the relatives of label j."""

    alike: Matrix
    together: Matrix
    in_tree: Matrix

    @classmethod
    def of(cls, profiles: Matrix, Y: Matrix, tree: Tree | None, examples: Array) -> "Relatives":
        """Find them, given the labels' profiles (F, m), sets (n, m) and numbers of examples."""
        return cls(_alike(profiles, examples), _together(Y, examples), _in_tree(tree, examples))

    def vectors(self, shares: Array) -> Matrix:
        """Return the label vectors as columns, given a share for each way; shape (m, m)."""
        rows = sparse.identity(self.alike.shape[0], np.float32)
        for share, related in zip(shares, self, strict=True):
            rows = rows + float(share) * related
        return rows.T.tocsr()


def _alike(profiles: Matrix, examples: Array) -> Matrix:
    """Relate labels by the cosines of their ``profiles`` over the features, of shape (F, m)."""
    unit = normalised(profiles.T.maximum(0), 2)
    trust = (examples + 0.1) / (examples + HALF_TRUSTED)  # above 0, for a label with only a name
    by_feature = strongest(unit.T, None, LABELS_COMPARED) @ sparse.diags(trust)
    cosines = strongest(strongest(unit, None, FEATURES_COMPARED), by_feature, RELATIVES + 1)
    return normalised(_others(cosines), 1)


def _together(Y: Matrix, examples: Array) -> Matrix:
    """Relate labels by the cosines of their columns of ``Y``, which has shape (n, m)."""
    cosines = strongest(Y.T, Y @ sparse.diags((examples + 1) ** -0.5), RELATIVES + 1)
    return normalised(_others(cosines), 1)


def _in_tree(tree: Tree | None, examples: Array) -> Matrix:
    """Relate a label to the commonest ones under itself, its parent and its grandparent."""
    m = len(examples)
    if tree is None:
        return sparse.csr_matrix((m, m), dtype=np.float32)
    commonest = strongest(tree.members @ sparse.diags(np.sqrt(examples)), None, RELATIVES + 1)
    step_up = tree.parent_matrix()
    itself = sparse.eye(m, len(tree.nodes))
    near = itself + itself @ step_up + COUSINS * itself @ step_up @ step_up
    return normalised(_others(strongest(near, normalised(commonest, 2), RELATIVES + 1)), 2)


def _others(related: Matrix) -> Matrix:
    """Leave out each label's relation to itself."""
    return related - sparse.diags(related.diagonal())
