"""``pystruct-distro evaluate``."""

import argparse
import json
from typing import Any

from ..formats.errors import warn_about
from ..formats.labelled import read_labelled
from ..formats.streams import display_name
from . import options
from .console import counted, report, table
from .model import Model
from .scores import score_labels, score_sentences

SUMMARY = "Score a model on labelled data."

_UNITS = {"sentences": "word", "rows": "row", "documents": "document"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the model's")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(arguments: argparse.Namespace) -> None:
    model = Model(arguments.model)
    model.check_reads_data()
    corpus = read_labelled(
        arguments.data,
        format=arguments.format,
        encoding=arguments.encoding,
        label=model.column(arguments.label),
        kind=model.kind,
        n_features=model.n_columns,
    )
    options.check_label_applies(arguments.label, arguments.data, corpus.format)
    predicted = model.predict(corpus.X)
    if model.kind == "sentences":
        scores = score_sentences(corpus.X, corpus.y, predicted, model.counts, model.is_known)
    else:
        scores = score_labels(corpus.y, predicted, model.counts)
    scores = {"unit": _UNITS[model.kind], **scores}
    unseen = scores["by_label_frequency"][0]["count"]
    if 2 * unseen > scores["count"]:
        warn_about(
            display_name(arguments.data),
            f"{unseen:,} of {counted(scores['count'], scores['unit'])} have a label that the model "
            "was not trained on; is this the right data?",
        )
    if arguments.json:
        report(json.dumps(scores, indent=2, allow_nan=False).splitlines())
    else:
        report(_describe(scores))


def _describe(scores: dict[str, Any]) -> list[str]:
    unit = scores["unit"]
    rows = [_share("Accuracy", scores, unit)]
    if unit == "word":
        rows.append(_share("Unknown words", scores["unknown_words"], unit))
        rows.append(_share("Whole sentences", scores["sentences"], "sentence"))
        if scores["span_f1"] is not None:
            rows.append(["Span F1", _percent(scores["span_f1"]), ""])
    lines = table(rows, "<><")

    rows = [["Label seen in training", "labels", f"{unit}s", "accuracy"]]
    for band in scores["by_label_frequency"]:
        if band["count"]:
            sizes = [f"{band['labels']:,}", f"{band['count']:,}"]
            rows.append([_times(band["from"], band["to"]), *sizes, _percent(band["accuracy"])])
    lines += ["", *table(rows, "<>>>")]

    if scores["confusions"]:
        rows = [[f"{unit}s", "gold", "predicted"]]
        rows += [[f"{c['count']:,}", c["gold"], c["predicted"]] for c in scores["confusions"]]
        lines += ["", "Commonest confusions", *table(rows, "><<")]
    return lines


def _share(title: str, score: dict[str, Any], unit: str) -> list[str]:
    return [title, _percent(score["accuracy"]), f"of {counted(score['count'], unit)}"]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _times(least: int, most: int | None) -> str:
    if most is None:
        return f"{least:,} times or more"
    return f"{least} to {most} times" if most else "never"
