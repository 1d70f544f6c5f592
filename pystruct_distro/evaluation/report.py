"""Where a model errs: the report behind ``evaluate``, in Python and on the command line."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from ..features.raw.annotated import rereadable
from ..features.raw.tokens import as_raw_texts, text_of
from ..labels.attributes import separator_for_reports
from ..labels.spans import is_bio, parse_tags
from ..labels.targets import GAP, in_nfc
from ..trained.classifier import TrainedClassifier
from .breakdowns import (
    Figures,
    attribute_scores,
    confusions,
    label_scores,
    level_scores,
    share,
    span_scores,
)
from .confidence import confidence_scores
from .match import Match
from .mistakes import SPAN_ERRORS, Mistake, SpanMistake, in_order, label_mistakes, span_mistakes
from .predictions import (
    Naming,
    are_texts_with_spans,
    match_samples,
    match_texts,
    naming,
    trained_in,
)
from .printing import report_lines

_N_EXAMPLES = 3  # Of each of the `SPAN_ERRORS`, among the scores.


@dataclass(frozen=True)
class Report:
    """What `evaluate` found. Print it to see the tables.

    Attributes
    ----------
    scores : dict
        What ``pystruct-distro evaluate --json`` prints.
    mistakes : list of Mistake
        Named tuples of ``sample``, ``position``, ``gold``, ``predicted``, and the word or document
        as ``text`` with the words ``before`` and ``after`` it. ``pandas.DataFrame`` takes the list.
    span_mistakes : list of SpanMistake, or None if there are no spans
        Named tuples of ``sample`` and ``error``: missed, spurious, wrong type or wrong boundary.
        Then come the type, start, end and text of the gold span and of the predicted one.
    """

    scores: Figures
    mistakes: list[Mistake] = field(repr=False)
    span_mistakes: list[SpanMistake] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return "\n".join(report_lines(self.scores))


def evaluate(model: Any, X: Any, y: Any) -> Report:
    """Score a tagger or a classifier on labelled data, and list its mistakes.

    The report has the accuracy, and the precision, recall and F1 of each label. Span tags such as
    ``B-PER`` are also scored by type, as seqeval does, and compositional tags by attribute. A gold
    label that the model never saw counts as wrong. NFC and NFD spellings of a label are one label.
    Tokens and samples without a gold label are left out. Spans of raw texts are scored by offsets.

    A model with probabilities also gets its calibration error and its accuracy against the share
    answered, and a classifier its precision and recall at k.

    Parameters
    ----------
    model : fitted estimator
        Anything with ``predict``. This package's models also get scores for rare labels and
        unknown words.
    X, y
        As for the model's ``score``.

    Returns
    -------
    Report
        Print it, or read its ``scores``, ``mistakes`` and ``span_mistakes``.
    """
    if not callable(getattr(model, "predict", None)):
        raise ValueError(f"model must be a fitted estimator, such as load(path), got {model!r:.60}")
    return report_on(model, rereadable(X), rereadable(y), in_nfc)


def report_on(model: Any, X: Any, y: Any, spell: Naming) -> Report:
    """Do the work of `evaluate`. Labels are compared, and shown, as `spell` gives them."""
    name = naming(model, spell)
    trained = trained_in(model)
    # A classifier's features are made once, since an encoder is slow.
    rows = trained.rows(X) if isinstance(trained, TrainedClassifier) else None
    texts: Sequence[Any] | None
    if are_texts_with_spans(model, X, y):
        match, texts = match_texts(X, y, model.predict_spans(X))
    else:
        match = match_samples(model, X if rows is None else rows, y, name)
        texts = _words(X) if match.gold.kind == "sentences" else _documents(X)

    counts = _training_counts(model, name)
    scores = _label_scores(model, match, counts, has_texts=texts is not None)
    scores["by_level"] = None
    if isinstance(trained, TrainedClassifier) and trained.tree:
        parents = trained.labels.parents | trained.tree.as_mapping()
        named = {name(node): name(up) for node, up in parents.items() if up is not None}
        scores["by_level"] = level_scores(match, named)
    wrong_spans = None
    if match.gold.kind == "sentences":
        scores |= _sentence_scores(model, match, texts)
        if _has_spans(match, counts):
            is_raw = match.text_spans is not None
            spanned = list(map(text_of, as_raw_texts(X))) if is_raw else texts
            wrong_spans = span_mistakes(match.spans, spanned)
            scores |= span_scores(match.spans) | _span_errors(wrong_spans)
    scores |= confidence_scores(model, X, rows, match, name)
    return Report(scores, label_mistakes(match, texts), wrong_spans)


def joined(labels: tuple[Any, ...]) -> str:
    """Spell a sample's labels as svmlight files do."""
    return ",".join(map(str, labels)) or "(none)"


def _training_counts(model: Any, name: Naming) -> Counter[Hashable] | None:
    """Count the labels in the training set of one of our models. That of lemmas had edits."""
    trained = trained_in(model)
    if trained is None or getattr(trained, "writes_lemmas", False):
        return None
    counts: Counter[Hashable] = Counter()
    for label, n in zip(trained.labels.values, trained.counts.tolist(), strict=True):
        counts[name(label)] += n
    return counts


def _label_scores(
    model: Any, match: Match, counts: Counter[Hashable] | None, has_texts: bool
) -> Figures:
    """Give what every report has, and what one on sets of labels adds."""
    kind, accuracy, pairs = match.gold.kind, match.accuracy, _pairs(match)
    scores = {
        "unit": "word" if kind == "sentences" else "document" if has_texts else "row",
        "count": int(accuracy.possible.sum()),
        "accuracy": accuracy.value,
        "confusions": confusions(pairs),
        "by_attribute": None,
        **label_scores(match, counts),
    }
    if kind == "sets":
        for entry in scores["confusions"]:
            entry.update(gold=joined(entry["gold"]), predicted=joined(entry["predicted"]))
        return scores | {"micro_f1": match.micro_f1.value, "hamming_loss": _hamming(match, counts)}
    if trained := trained_in(model):
        labels = set(counts or ())
        sep = getattr(model, "sep", trained.settings.get("sep", "auto"))
    else:
        labels, sep = set(chain(*pairs)), "auto"
    if labels and (sep := separator_for_reports(labels, sep)):
        scores["by_attribute"] = attribute_scores(pairs, sep)
    return scores


def _pairs(match: Match) -> Counter[tuple[Any, Any]]:
    """Count each pair of a gold and a predicted label, or set of labels."""
    expected, found = match.gold.samples(), match.predicted.samples()
    if match.gold.kind == "sets":
        sets = zip(map(in_order, expected), map(in_order, found), strict=True)
        return Counter(compress(sets, match.gold.complete))
    labels = zip(chain(*expected), chain(*found), strict=True)
    return Counter(compress(labels, match.gold.numbers != GAP))


def _hamming(match: Match, counts: Counter[Hashable] | None) -> float:
    """Give the share of the yes-or-no decisions that are wrong."""
    expected, found, hits = match.by_label()
    labels = {*(counts or ()), *compress(match.gold.labels.values, expected + found)}
    n_decisions = int(match.gold.complete.sum()) * len(labels)
    return int((expected + found - 2 * hits).sum()) / max(n_decisions, 1)


def _sentence_scores(model: Any, match: Match, sentences: Sequence[Any] | None) -> Figures:
    right, counted = match.whole_samples
    return {
        "unknown_words": _unknown_words(model, match, sentences),
        "sentences": share((right[counted > 0] > 0).tolist()),
        **dict.fromkeys(("span_f1", "by_type", "type_averages", "span_errors", "span_mistakes")),
    }


def _unknown_words(model: Any, match: Match, sentences: Sequence[Any] | None) -> Figures | None:
    if sentences is None or not hasattr(model, "is_known"):
        return None
    labelled = match.gold.numbers != GAP
    words = list(compress(chain(*sentences), labelled))
    try:
        unknown = {word: not model.is_known(word) for word in set(words)}
    except ValueError:  # The tagger was trained on features, which only look like words.
        return None
    return share(compress(match.hits[labelled].tolist(), map(unknown.get, words)))


def _has_spans(match: Match, counts: Counter[Hashable] | None) -> bool:
    """Tell whether the model's labels are span tags, and the gold ones are of that kind too."""
    if match.text_spans is not None:
        return True
    labels = match.gold.labels.values
    expected = set(compress(labels, match.gold.counts())) - {"O"}
    return is_bio(counts or labels) and (not expected or any(parse_tags(list(expected))))


def _span_errors(mistakes: list[SpanMistake]) -> Figures:
    """Count the mistakes of each kind, and give the first few."""
    kinds = {error: [m for m in mistakes if m.error == error] for error in SPAN_ERRORS}
    examples = chain.from_iterable(islice(listed, _N_EXAMPLES) for listed in kinds.values())
    return {
        "span_errors": {error: len(listed) for error, listed in kinds.items()},
        "span_mistakes": [mistake._asdict() for mistake in examples],
    }


def _words(X: Any) -> list[list[str]] | None:
    """Return the words of sentences whose tokens are words, or tuples of columns led by one."""
    sentences = []
    for tokens in X:
        if isinstance(tokens, str) or not np.iterable(tokens):
            return None
        words = [token[0] if isinstance(token, tuple) and token else token for token in tokens]
        if not all(isinstance(word, str) for word in words):
            return None
        sentences.append(words)
    return sentences


def _documents(X: Any) -> list[str] | None:
    """Return the samples as texts, if they are texts or dicts of a table's cells."""
    if getattr(X, "ndim", 1) != 1 or hasattr(X, "columns"):
        return None
    if all(isinstance(sample, Mapping) for sample in X):
        return [" | ".join(str(x) for x in row.values() if x is not None) for row in X]
    return list(X) if all(isinstance(sample, str) for sample in X) else None
