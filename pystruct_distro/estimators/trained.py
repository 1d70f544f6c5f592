"""What training leaves behind: all that prediction, inspection and a model file need."""

from dataclasses import dataclass, field

from ..core.labels import Labels
from ..core.types import Array
from ..features.featuriser import Featuriser


@dataclass
class Trained:
    """A trained model, with its weights held once.

    Attributes
    ----------
    labels : Labels
    counts : ndarray of int64, shape (m,)
    A : ndarray of float64, shape (d, m)
    emission : C-contiguous ndarray of float32, shape (F, d)
    transitions : list of ndarray of float32
        Empty for a classifier. For a tagger (d, d), and at second order also (d, d, d).
    bias : ndarray of float64, shape (d,), or None
        A classifier's intercept, before it is multiplied by ``A``.
    columns : list of str, or None
        The column names of the data frame that a classifier was fitted on.
    featuriser : Featuriser or None
        A tagger's.
    bio : bool
        Whether a tagger decodes valid spans only.
    """

    labels: Labels
    counts: Array
    A: Array
    emission: Array
    transitions: list[Array] = field(default_factory=list)
    objective_curve: list[float] = field(default_factory=list)
    dev_scores: list[float] = field(default_factory=list)
    interrupted: bool = False
    bias: Array | None = None
    columns: list[str] | None = None
    featuriser: Featuriser | None = None
    bio: bool = False
