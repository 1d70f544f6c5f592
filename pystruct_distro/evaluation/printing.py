"""A report's figures as tables."""

from ..core.display import counted, percent, table
from ..labels.attributes import HEAD
from .breakdowns import Figures

#: The labels or types that get a row, unless the user asks for another number.
TOP = 100
_LONGEST_SPAN = 40  # Characters that are shown of a span's text.


def report_lines(scores: Figures, top: int = TOP) -> list[str]:
    """Give the lines of a report, with rows for the `top` commonest labels."""
    if scores.get("by_type") is None:
        by_name = _precision_and_recall(scores, "label", scores["unit"], top)
    else:
        by_name = _precision_and_recall(scores, "type", "span", top)
    sections = [
        _span_errors(scores),
        _coverage(scores),
        _at_k(scores),
        _levels(scores),
        _bands(scores),
        _attributes(scores),
        _confusions(scores),
        by_name,
    ]
    lines = _totals(scores)
    for section in filter(None, sections):
        lines += ["", *section]
    return lines


def _totals(scores: Figures) -> list[str]:
    """The figure that matters most comes first."""
    unit, rows = scores["unit"], []
    if scores.get("span_f1") is not None:
        rows.append(_f1_row("Span F1", scores["type_averages"]["micro"], "span"))
    if "micro_f1" in scores:
        averages = scores["label_averages"]
        rows.append(_f1_row("Micro F1", averages["micro"], "label"))
        rows.append(["Macro F1", percent(averages["macro"]["f1"]), ""])
    shares = [
        ("Accuracy", scores, unit),
        ("Unknown words", scores.get("unknown_words"), unit),
        ("Whole sentences", scores.get("sentences"), "sentence"),
    ]
    for title, score, noun in shares:
        if score is not None:
            rows.append([title, percent(score["accuracy"]), f"of {counted(score['count'], noun)}"])
    if "hamming_loss" in scores:
        rows.append(["Hamming loss", percent(scores["hamming_loss"]), ""])
    if calibration := scores["calibration"]:
        sure, right = percent(calibration["probability"]), percent(calibration["accuracy"])
        answers = f"{calibration['count']:,} {calibration['of']}"
        note = f"of {answers}, which are {sure} sure and {right} right"
        rows.append(["Calibration error", percent(calibration["error"]), note])
    return table(rows, "<><")


def _f1_row(title: str, micro: Figures, noun: str) -> list[str]:
    parts = f"precision {percent(micro['precision'])}, recall {percent(micro['recall'])}"
    return [title, percent(micro["f1"]), f"of {counted(micro['count'], noun)}: {parts}"]


def _span_errors(scores: Figures) -> list[str]:
    if not scores.get("span_mistakes"):
        return []
    counts = ", ".join(f"{n:,} {error}" for error, n in scores["span_errors"].items())
    rows = [["error", "sample", "gold", "predicted"]]
    for mistake in scores["span_mistakes"]:
        sides = _span(mistake, "gold"), _span(mistake, "predicted")
        rows.append([mistake["error"], f"{mistake['sample'] + 1:,}", *sides])
    return [f"Errors by span: {counts}. The first of each:", *table(rows, "<><<")]


def _span(mistake: Figures, side: str) -> str:
    if mistake[side] is None:
        return "-"
    text = " ".join((mistake[f"{side}_text"] or "").split())
    if len(text) > _LONGEST_SPAN:
        text = text[: _LONGEST_SPAN - 3] + "..."
    return f"{mistake[side]} {mistake[f'{side}_start']}:{mistake[f'{side}_end']} {text}".strip()


def _coverage(scores: Figures) -> list[str]:
    if not scores["by_confidence"]:
        return []
    header = ["Min. confidence", "answered", "accuracy"]
    if scores["calibration"]["of"] == "spans":
        header[1:] = "spans kept", "precision"
    rows = [
        [f"{row['min_confidence']:.3f}", percent(row["answered"]), percent(row["accuracy"])]
        for row in scores["by_confidence"]
    ]
    return table([header, *rows], "<>>")


def _at_k(scores: Figures) -> list[str]:
    rows = [
        [str(row["k"]), percent(row["precision"]), percent(row["recall"])]
        for row in scores["at_k"] or ()
    ]
    return table([["Best k labels", "precision", "recall"], *rows], "<>>") if rows else []


def _levels(scores: Figures) -> list[str]:
    measures = ("precision", "recall", "f1") if "micro_f1" in scores else ("f1",)
    rows = [
        [str(level["level"]), f"{level['labels']:,}", *(percent(level[m]) for m in measures)]
        for level in scores["by_level"] or ()
    ]
    titles = ["precision", "recall", "F1"] if len(measures) > 1 else ["accuracy"]
    header = ["Level of the tree", "nodes", *titles]
    return table([header, *rows], "<" + ">" * (len(header) - 1)) if rows else []


def _bands(scores: Figures) -> list[str]:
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


def _attributes(scores: Figures) -> list[str]:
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


def _confusions(scores: Figures) -> list[str]:
    rows = [[f"{c['count']:,}", str(c["gold"]), str(c["predicted"])] for c in scores["confusions"]]
    header = [f"{scores['unit']}s", "gold", "predicted"]
    return ["Commonest confusions", *table([header, *rows], "><<")] if rows else []


def _precision_and_recall(scores: Figures, key: str, unit: str, top: int) -> list[str]:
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
