"""Choosing what to annotate: the least sure texts against random ones, for the same words."""

import harness  # isort: skip

from collections.abc import Callable
from typing import Any

import corpora
import numpy as np

from pystruct_distro import DistroTagger, read
from pystruct_distro.evaluation.probabilities import doubts

#: The words that are annotated in all, after each round. The first round is random.
BUDGETS = (1500, 3000, 4500, 6000)

# From a tagger and the texts that are left to each one's priority.
Chooser = Callable[[DistroTagger, list[str], np.random.Generator], Any]
CHOOSERS: dict[str, Chooser] = {
    "Random": lambda tagger, X, random: random.random(len(X)),
    "Lowest confidence, whatever the length": lambda tagger, X, random: (
        -tagger.sequence_probability(X, log=True)
    ),
    "`--least-sure`": lambda tagger, X, random: doubts(tagger.trained_, X),
}


def learning_curve(pool: Any, test: Any, choose: Chooser, seed: int) -> list[float]:
    """Give the span F1 after each round of choosing, annotating and training."""
    (X, y), random = pool, np.random.default_rng(seed)
    lengths = np.array([len(text.split()) for text in X])
    ranking, taken, scores = random.permutation(len(X)), np.arange(0), []
    for budget in BUDGETS:
        affordable = lengths[taken].sum() + lengths[ranking].cumsum() <= budget
        taken, left = np.r_[taken, ranking[affordable]], ranking[~affordable]
        tagger = DistroTagger().fit([X[i] for i in taken], [y[i] for i in taken])
        scores.append(tagger.score(*test))
        ranking = left[np.argsort(-choose(tagger, [X[i] for i in left], random), kind="stable")]
    return scores


if __name__ == "__main__":
    options = harness.arguments(__doc__)
    train, test = (
        read(corpora.given_file(options.data, f"food-{split}.jsonl.gz"))
        for split in ("train", "test")
    )
    rows = []
    for name, choose in CHOOSERS.items():
        curves = [learning_curve(train, test, choose, s) for s in range(options.seeds)]
        rows.append([name, *(f"{100 * score:.1f}" for score in np.mean(curves, axis=0))])
    harness.table("Span F1 on food", ["Words annotated", *(f"{n:,}" for n in BUDGETS)], rows)
