"""Labels' names as texts: whether they mislead, and finding labels that have nothing else."""

from dataclasses import replace

import numpy as np

from ..trained.classifier import TrainedClassifier
from .data.samples import Samples

#: Such a label's score gains ``MATCH * lead * cosine(text, name)``, where ``lead`` is how far a
#: name's own label scores above the mean label on that name.
MATCH = 1.3
#: Names are doubted if, beside at least this many examples,
LEAST_TO_DOUBT = 30
#: they are not nearer to their own examples than to others by this many standard errors.
LEAST_EVIDENCE = 2.0
# The most examples that are looked at for that.
_MOST_EXAMPLES = 2000


def names_are_doubtful(data: Samples) -> bool:
    """Tell whether there are enough examples to bear the names out, and yet they do not."""
    if data.kind != "rows" or len(data.named) < 2:
        return False
    examples = np.flatnonzero(np.isin(data.strata, data.named))[:_MOST_EXAMPLES]
    if len(examples) < max(LEAST_TO_DOUBT, 3 * len(np.unique(data.strata[examples]))):
        return False
    X = data.features.take(examples).tocsr()
    names = data.features.cut(data.n_examples, len(data.targets)).tocsr()
    their_names = names[np.searchsorted(data.named, data.strata[examples])]
    to_theirs = np.ravel(X.multiply(their_names).sum(axis=1))
    leads = to_theirs - X @ np.ravel(their_names.mean(axis=0))
    return bool(leads.mean() < LEAST_EVIDENCE * leads.std() / np.sqrt(len(leads)))


def matching_names(trained: TrainedClassifier, data: Samples) -> TrainedClassifier:
    """Have the `Samples.only_named` labels answer more strongly to the features of their names.

    One example earns a label only the few weights that set that very text apart.
    """
    unseen, weights = data.only_named, trained.weights
    if not len(unseen) or not data.n_examples:
        return trained
    names = data.features.cut(data.n_examples, len(data.targets))
    scores = trained.scores(names)
    lead = np.mean(scores[np.arange(len(scores)), data.named] - scores.mean(axis=1))
    # The weights that best give each of them 1, and every other label 0.
    raising = weights.A[unseen] if weights.one_hot else np.linalg.pinv(weights.A, 1e-3)[unseen]
    features = names.take(np.searchsorted(data.named, unseen)).tocsr()
    change = features.T @ (MATCH * lead * raising).astype(np.float32)
    return replace(trained, weights=weights.replaced(emission=weights["emission"] + change))
