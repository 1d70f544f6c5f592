"""Making a trained tagger small: fewer features, and a byte for each weight."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.types import Array
from ..core.weights import Quantised
from ..features.sentences import as_sentences, chunks
from .tagger import TrainedTagger

# Both were chosen on the dev sets of Basque, Greek and Gothic, where they cost under 0.1 points, so
# nothing is retrained. Ranking features by their counts as well did worse.
#: The features with the largest weights are kept, until they hold this share of the squared norm.
KEPT = 0.995
#: Weights are rounded to this share of the length of a typical row that is kept.
STEP = 0.1


def compacted(tagger: TrainedTagger, X: Any = None) -> TrainedTagger:
    """Return a small tagger with nearly the same scores; ``X`` shows its features' sizes."""
    weights, featuriser = tagger.weights, tagger.featuriser
    if isinstance(weights["emission"], Quantised):
        return tagger
    W = weights["emission"]
    # A small weight matters if its feature is large. Where the size is unknown, little is risked.
    sizes = np.ones(len(W)) if featuriser.kind == "words" else _sizes(tagger, X)
    effects = np.einsum("ij,ij->i", W, W, dtype=np.float64) * sizes**2
    n_dense = featuriser.dense.width if featuriser.dense else 0
    keep, steps = np.ones(len(W), dtype=bool), np.zeros(len(W))
    known = np.flatnonzero(sizes)[n_dense:]
    if effects[known].any():
        ranked = known[np.argsort(-effects[known], kind="stable")]
        n_kept = 1 + np.searchsorted(effects[ranked].cumsum(), KEPT * effects[ranked].sum())
        keep[ranked[n_kept:]] = False
        steps[known] = STEP * np.sqrt(effects[ranked[:n_kept]].mean()) / sizes[known]
    kept = np.arange(len(W))
    if featuriser.kind != "matrices":  # whose columns are the user's own
        kept = kept[keep]
        featuriser = featuriser.select(kept)
    small = weights.replaced(emission=Quantised.of(W[kept], steps[kept]))
    state = tagger.batch_state and tagger.batch_state.compacted(kept)
    return replace(tagger, weights=small, featuriser=featuriser, batch_state=state, saved=None)


def _sizes(tagger: TrainedTagger, X: Any) -> Array:
    """Return the largest value of each feature in some sentences, or 0 for one that they lack."""
    sizes = np.zeros(tagger.n_features)
    sentences, offsets = as_sentences([] if X is None else X)
    for start, stop in chunks(offsets):
        rows = tagger.featuriser.transform(sentences[start:stop]).tocsr()
        np.maximum.at(sizes, rows.indices, np.abs(rows.data))
    return sizes
