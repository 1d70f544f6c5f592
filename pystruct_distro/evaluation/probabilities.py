"""How sure a model is of each word that it tags, and which samples it doubts the most."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.types import Array
from ..features.sentences import as_sentences, words_of
from ..trained.tagger import TrainedTagger

#: Added to a text's length, so that the queue is not all texts of a word or two. On folds of
#: food's training set 0 and 5 did alike, and 20 a point worse.
WORDS_TO_OPEN = 5
_MOST_CELLS = 1 << 22  # Of the marginals that are held at once.
_NEGLIGIBLE = 1e-6  # An edit that is less likely adds nothing to its lemma.


def word_probabilities(tagger: TrainedTagger, X: Any, y: Sequence[list[Any]]) -> list[Array]:
    """Give the marginal probability of each word's label in `y`; shape (n_words,) a sentence."""
    sentences, offsets = as_sentences(X)
    found = []
    for sentence, labels, P in zip(
        sentences, y, _marginals(tagger, sentences, offsets), strict=True
    ):
        if tagger.writes_lemmas:
            found.append(_of_lemmas(tagger, words_of(sentence), labels, P))
        else:
            P = np.pad(P, ((0, 0), (0, 1)))  # A column for the labels that the tagger lacks.
            found.append(P[np.arange(len(labels)), tagger.labels.encode(labels)])
    return found


def doubts(model: Any, X: Any) -> Array:
    """Say of each sample how much is to be gained by annotating it, for the work; shape (n,).

    A classifier's sample is one decision, whatever its length. A tagger's is one for each word,
    and its doubt is ``-log p(best labelling) / (n_words + WORDS_TO_OPEN)``.
    """
    if model.kind != "tagger":
        return np.asarray(1 - model.predict_confidence(X))
    n_words = np.array([len(model.tokenize(x) if isinstance(x, str) else x) for x in X])
    return np.asarray(-model.sequence_probability(X, log=True) / (n_words + WORDS_TO_OPEN))


def _marginals(tagger: TrainedTagger, sentences: list[Any], offsets: Array) -> Iterator[Array]:
    batches = offsets[:-1] * len(tagger.labels) // _MOST_CELLS
    _, firsts = np.unique(batches, return_index=True)
    for start, stop in pairwise([*firsts.tolist(), len(sentences)]):
        yield from tagger.predict_marginals(sentences[start:stop])


def _of_lemmas(tagger: TrainedTagger, words: list[str], lemmas: list[str], P: Array) -> Array:
    """Add up, for each word, the probabilities of all the edits that make its lemma."""
    assert tagger.edits is not None
    totals = np.zeros(len(words))
    for t, j in np.argwhere(P > _NEGLIGIBLE).tolist():
        if tagger.edits.lemma(words[t], str(tagger.labels.values[j])) == lemmas[t]:
            totals[t] += P[t, j]
    return totals
