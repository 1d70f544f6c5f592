"""Scores of taggers, as scikit-learn's searches take them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from ..labels.spans import OUTSIDE, parse_tags
from .match import Match, Ratio
from .predictions import match_predictions


def _span_f1(match: Match) -> Ratio:
    """Give the micro-averaged F1 of the spans in sentences of span tags; 0 if there are none.

    Spans are read as seqeval reads them: an ``I`` or ``E`` that continues no span starts one. So
    BIO, IOB1, IOE, BIOES, BILOU and BMES all work, with the role first (``B-PER``) or last
    (``PER-B``). Any other label lies outside every span.
    """
    names = match.gold.labels.label_names
    tags = parse_tags(names)
    if None in tags and set(tags) <= {None, OUTSIDE}:
        other = names[tags.index(None)]
        raise ValueError(f"span F1 needs tags such as 'B-PER', 'I-PER' and 'O', got {other!r}")
    return match.spans.f1()


def _whole_sentences(match: Match) -> Ratio:
    return match.whole_samples


@dataclass(frozen=True)
class Scorer:
    """A score of a tagger, to pass as scikit-learn's ``scoring``.

    `span_f1_scorer` gives the micro-averaged F1 of spans, which must match in type and in both
    ends. `sentence_accuracy_scorer` gives the share of sentences with no wrong label.
    """

    metric: Callable[[Match], Ratio]
    weight_request: bool | str | None = True

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> float:
        """Score a fitted tagger on ``X`` and ``y``, with a weight for each sentence if given."""
        match = match_predictions(estimator, X, y, "sentences")
        return self.metric(match).weighted(sample_weight, "sentence").value

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """Return a copy that asks scikit-learn's metadata routing for these weights."""
        return replace(self, weight_request=sample_weight)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which weights to pass. By default they are those of ``fit``."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner="Scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        return True  # Without routing, a search with several scorers asks each of them this.


span_f1_scorer = Scorer(_span_f1)
sentence_accuracy_scorer = Scorer(_whole_sentences)
