"""A report's figures as tables."""

from ..core.attributes import HEAD
from ..core.tables import counted, percent, table
from .scores import Scores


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


def _times(least: int, most: int | None) -> str:
    if most is None:
        return f"{least:,} times or more"
    return f"{least} to {most} times" if most else "never"
