"""Where a model errs: the report behind ``evaluate``, in Python and on the command line.

`report_on` gathers the figures and the mistakes, and `describe` lays the figures out as tables.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from ..core.display import counted, percent, table
from ..labels.attributes import HEAD, separator_for_reports
from ..labels.spans import is_bio, parse_tags
from ..labels.targets import GAP, in_nfc
from .breakdowns import Scores, attribute_scores, confusions, label_scores, share, span_scores
from .match import Match
from .predictions import match_predictions, span_names

#: The words kept on each side of a mistake.
CONTEXT = 5


class Mistake(NamedTuple):
    """A wrong label. Places count from 0, and the fields that a sample lacks are None."""

    sample: int
    position: int | None
    gold: Any
    predicted: Any
    before: str | None = None
    text: str | None = None
    after: str | None = None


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
    """

    scores: Scores
    mistakes: list[Mistake] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(describe(self.scores))


class Training(NamedTuple):
    """What a report would like to know of a model: its labels' counts, its words, its ``sep``."""

    counts: Mapping[Any, int] | None = None
    is_known: Callable[[str], bool] | None = None
    sep: str = "auto"


def evaluate(model: Any, X: Any, y: Any) -> Report:
    """Score a tagger or a classifier on labelled data, and list its mistakes.

    The report has the accuracy, and the precision, recall and F1 of each label. Span tags such as
    ``B-PER`` are also scored by type, as seqeval does, and compositional tags by attribute. A gold
    label that the model never saw counts as wrong. NFC and NFD spellings of a label are one label.
    Tokens and samples without a gold label are left out. Spans of raw texts are scored by offsets.

    Parameters
    ----------
    model : fitted estimator
        Anything with ``predict``. This package's estimators also get scores for rare labels and
        unknown words.
    X, y
        As for the model's ``score``.

    Returns
    -------
    Report
        Print it, or read its ``scores`` and ``mistakes``.
    """
    if not callable(getattr(model, "predict", None)):
        raise ValueError(f"model must be a fitted estimator, such as load(path), got {model!r:.60}")
    X, match = match_predictions(model, X, y)
    texts = _words(X) if match.gold.kind == "sentences" else _documents(X)
    training = Training()
    if hasattr(model, "label_counts_"):
        tags = span_names(model, match.gold.kind)
        labels = [tags.get(label, label) for label in model.classes_.tolist()]
        counts = dict(zip(labels, model.label_counts_.tolist(), strict=True))
        if edits := getattr(getattr(model, "trained_", model), "edits", None):
            counts = edits.lemmas
        training = Training(counts, getattr(model, "is_known", None), model.sep)
    return report_on(match, texts, training)


def report_on(match: Match, texts: Sequence[Any] | None, training: Training) -> Report:
    """Report on a match. `texts` has each sentence's words, or each document, if there are any."""
    counts: Counter[Hashable] | None = None
    if training.counts is not None:
        counts = Counter()
        for label, n in training.counts.items():
            counts[in_nfc(label)] += n
    kind, accuracy = match.gold.kind, match.accuracy
    pairs = _pairs(match)
    scores = {
        "unit": "word" if kind == "sentences" else "row" if texts is None else "document",
        "count": int(accuracy.possible.sum()),
        "accuracy": accuracy.value,
        "confusions": confusions(pairs),
        "by_attribute": None,
        **label_scores(match, counts),
    }
    known = counts or Counter(chain(*pairs))
    if kind == "sets":
        scores.update(_set_scores(match, counts, scores["confusions"]))
    elif sep := separator_for_reports(set(known), training.sep):
        scores["by_attribute"] = attribute_scores(pairs, sep)
    if kind == "sentences":
        labelled = match.gold.numbers != GAP
        words = None if texts is None else list(compress(chain(*texts), labelled))
        right = match.hits[labelled].tolist()
        scores["unknown_words"] = _unknown_words(words, right, training.is_known)
        scores.update(_sentence_scores(match, known))
    return Report(scores, _mistakes(match, texts))


def _pairs(match: Match) -> Counter[tuple[Any, Any]]:
    """Count each pair of a gold and a predicted label, or set of labels."""
    sides = match.gold, match.predicted
    if match.gold.kind == "sets":
        expected, found = (map(_sorted, side.samples()) for side in sides)
        return Counter(compress(zip(expected, found, strict=True), match.gold.complete))
    entries = (chain(*side.samples()) for side in sides)
    return Counter(compress(zip(*entries, strict=True), match.gold.numbers != GAP))


def _sorted(labels: list[Any]) -> tuple[Any, ...]:
    return tuple(sorted(labels, key=str))


def _sentence_scores(match: Match, known: Collection[Hashable]) -> Scores:
    scores: Scores = {"span_f1": None, "by_type": None, "type_averages": None}
    expected = set(compress(match.gold.labels.names, match.gold.counts()))
    if is_bio(known) and any(parse_tags(list(expected - {"O"}))):
        scores = span_scores(match.spans)
    right, counted = match.whole_samples
    return {"sentences": share((right[counted > 0] > 0).tolist()), **scores}


def _unknown_words(
    words: list[str] | None, right: list[bool], is_known: Callable[[str], bool] | None
) -> Scores | None:
    if words is None or is_known is None:
        return None
    try:
        unknown = {word: not is_known(word) for word in set(words)}
    except ValueError:  # The tagger was trained on features, which only look like words.
        return None
    return share(compress(right, map(unknown.get, words)))


def _set_scores(match: Match, counts: Counter[Hashable] | None, wrong: list[Scores]) -> Scores:
    """Score samples that have any number of labels."""
    expected, found, hits = match.by_label()
    labels = {*(counts or ()), *compress(match.gold.labels.names, expected + found)}
    n_cells = int(match.gold.complete.sum()) * len(labels)
    return {
        "hamming_loss": int((expected + found - 2 * hits).sum()) / max(n_cells, 1),
        "confusions": [
            {**entry, **{key: joined(entry[key]) for key in ("gold", "predicted")}}
            for entry in wrong
        ],
    }


def joined(labels: tuple[Any, ...]) -> str:
    """Spell a sample's labels as svmlight files do."""
    return ",".join(map(str, labels)) or "(none)"


def _mistakes(match: Match, texts: Sequence[Any] | None) -> list[Mistake]:
    gold, kind = match.gold, match.gold.kind
    right, counted = match.whole_samples
    expected, found = gold.samples(), match.predicted.samples()
    mistakes = []
    for i in np.flatnonzero(right < counted).tolist():
        text = None if texts is None else texts[i]
        if kind == "sets":
            mistakes.append(Mistake(i, None, _sorted(expected[i]), _sorted(found[i]), text=text))
        elif kind == "labels":
            mistakes.append(Mistake(i, None, expected[i][0], found[i][0], text=text))
        else:
            tokens = slice(gold.offsets[i], gold.offsets[i + 1])
            for t in np.flatnonzero((gold.numbers[tokens] != GAP) & ~match.hits[tokens]).tolist():
                context = () if text is None else _around(text, t)
                mistakes.append(Mistake(i, t, expected[i][t], found[i][t], *context))
    return mistakes


def _around(words: Sequence[str], t: int) -> tuple[str, str, str]:
    before, after = words[max(t - CONTEXT, 0) : t], words[t + 1 : t + 1 + CONTEXT]
    return " ".join(before), words[t], " ".join(after)


def _words(X: Any) -> list[list[str]] | None:
    """Return the words of sentences whose tokens are words, or tuples of columns led by one."""
    sentences = []
    for tokens in X:
        if not np.iterable(tokens):
            return None
        words = [token[0] if isinstance(token, tuple) and token else token for token in tokens]
        if not all(isinstance(word, str) for word in words):
            return None
        sentences.append(words)
    return sentences


def _documents(X: Any) -> list[str] | None:
    """Return the samples if they are texts, as a pipeline with a vectoriser takes them."""
    flat = getattr(X, "ndim", 1) == 1
    return list(X) if flat and all(isinstance(sample, str) for sample in X) else None


def describe(scores: Scores, top: int | None = None) -> list[str]:
    """Give the lines of a report, with rows for the `top` commonest labels or for all."""
    sections = [_totals(scores), _bands(scores), _attributes(scores), _confusions(scores)]
    if scores.get("by_type") is None:
        sections.append(_precision_and_recall(scores, "label", scores["unit"], top))
    else:
        sections.append(_precision_and_recall(scores, "type", "span", top))
    return [line for section in sections if section for line in ("", *section)][1:]


def _totals(scores: Scores) -> list[str]:
    unit = scores["unit"]
    shares = [
        ("Accuracy", scores, unit),
        ("Unknown words", scores.get("unknown_words"), unit),
        ("Whole sentences", scores.get("sentences"), "sentence"),
    ]
    rows = [
        [title, percent(score["accuracy"]), f"of {counted(score['count'], noun)}"]
        for title, score, noun in shares
        if score is not None
    ]
    for title, key in (("Span F1", "span_f1"), ("Hamming loss", "hamming_loss")):
        if scores.get(key) is not None:
            rows.append([title, percent(scores[key]), ""])
    return table(rows, "<><")


def _bands(scores: Scores) -> list[str]:
    rows = [
        [_times(b["from"], b["to"]), f"{b['labels']:,}", f"{b['count']:,}", percent(b["accuracy"])]
        for b in scores["by_label_frequency"] or ()
        if b["count"]
    ]
    header = ["Label seen in training", "labels", f"{scores['unit']}s", "accuracy"]
    return table([header, *rows], "<>>>") if rows else []


def _times(least: int, most: int | None) -> str:
    if most is None:
        return f"{least:,} times or more"
    return f"{least} to {most} times" if most else "never"


def _attributes(scores: Scores) -> list[str]:
    unit = scores["unit"]
    head = "Part of speech" if unit == "word" else "First part"
    rows = [
        [
            head if a["attribute"] == HEAD else a["attribute"],
            f"{a['count']:,}",
            percent(a["accuracy"]),
            percent(a["overall"]),
        ]
        for a in scores["by_attribute"] or ()
    ]
    header = ["Attribute", f"{unit}s with it", "accuracy", f"on all {unit}s"]
    return table([header, *rows], "<>>>") if rows else []


def _confusions(scores: Scores) -> list[str]:
    rows = [[f"{c['count']:,}", str(c["gold"]), str(c["predicted"])] for c in scores["confusions"]]
    header = [f"{scores['unit']}s", "gold", "predicted"]
    return ["Commonest confusions", *table([header, *rows], "><<")] if rows else []


def _precision_and_recall(scores: Scores, key: str, unit: str, top: int | None) -> list[str]:
    """The names come last, where a long one pushes no figure out of sight."""
    entries = scores[f"by_{key}"]
    named = [(str(entry[key]), entry) for entry in entries[:top]]
    cut = f" (the {top:,} commonest of {len(entries):,})" if len(named) < len(entries) else ""
    named += [(f"({kind} average)", entry) for kind, entry in scores[f"{key}_averages"].items()]
    rows = [
        [*(percent(entry[m]) for m in ("precision", "recall", "f1")), f"{entry['count']:,}", name]
        for name, entry in named
    ]
    header = ["precision", "recall", "F1", f"{unit}s", key]
    return [f"By {key}{cut}", *table([header, *rows], ">>>><")]
