"""``pystruct-distro evaluate``."""

import argparse
import csv
import io
import json
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..core.display import counted, percent, printable, table
from ..core.input import warn_about
from ..core.output import atomic_write
from ..formats.labels import label_text
from ..formats.reading import DataFile, check_label_applies, read_file
from ..formats.tables.columns import without_formula
from . import options
from .console import note, report
from .model import Model

if TYPE_CHECKING:
    from ..evaluation.report import Report

SUMMARY = "Score a model on labelled data, and show where it errs."

_EXCERPT = 300  # Characters of a document, in the list of mistakes.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data(parser, "the model's")
    add = parser.add_argument
    add("--json", action="store_true", help="print the scores as JSON")
    add(
        "--top",
        type=options.whole_number(1),
        metavar="N",
        help="list the N commonest labels or types (default: 100)",
    )
    add(
        "--errors",
        metavar="FILE",
        help="write each wrong label or span in context, as a .tsv or .csv",
    )


def run(arguments: argparse.Namespace) -> None:
    from ..evaluation.printing import TOP, report_lines
    from ..evaluation.report import report_on

    if arguments.errors is not None:
        options.check_output("--errors", arguments.errors, [arguments.model, arguments.data])
    model = Model.for_data(arguments.model)
    file = read_file(arguments.data, options.request(arguments, model.expected))
    check_label_applies(arguments.label, file.name, file.format)
    model.check_indices(file.X)
    with file.naming_lines():
        found = report_on(model.trained, file.X, file.y, label_text)
    scores = found.scores
    if model.expected.n_parts > 1:
        scores["by_column"] = _by_column(model, file)
    _warn_of_unseen_labels(file.name, scores)
    if arguments.errors is not None:
        rows = _mistakes(found, file)
        _write_table(arguments.errors, rows)
        note(f"Wrote {counted(len(rows) - 1, 'mistake')} to {arguments.errors}.")
    if arguments.json:
        report(json.dumps(scores, indent=2, allow_nan=False).splitlines())
    else:
        rows = [[name, percent(share)] for name, share in scores.get("by_column", {}).items()]
        by_column = ["", "Accuracy by column", *table(rows, "<>")] if rows else []
        report([*report_lines(scores, arguments.top or TOP), *by_column])


def _warn_of_unseen_labels(name: str, scores: dict[str, Any]) -> None:
    counts = [band["count"] for band in scores["by_label_frequency"] or ()]
    if counts and 2 * counts[0] > sum(counts):
        unit = "label" if "micro_f1" in scores else scores["unit"]
        verb = (
            "are new to the model" if unit == "label" else "have a label that is new to the model"
        )
        cause = f"{counts[0]:,} of {counted(sum(counts), unit)} {verb}"
        warn_about(name, f"{cause}; is this the right data?")


def _by_column(model: Model, file: DataFile) -> dict[str, float]:
    """Give the accuracy of each part of labels that are tuples, over the words that have all."""
    y = map(model.written, model.trained.predict(file.X))
    words = zip(chain(*file.y), chain(*y), strict=True)
    pairs = [(gold, found) for gold, found in words if gold in file.labels]
    return {
        name: sum(gold[i] == found[i] for gold, found in pairs) / len(pairs)
        for i, name in enumerate(file.label_columns)
    }


def _mistakes(found: "Report", file: DataFile) -> list[list[Any]]:
    """Give a header and a row for each mistake. Lines and samples count from 1."""
    if found.span_mistakes is not None:
        return _wrong_spans(found, file)
    return _wrong_words(found, file) if file.sequences else _wrong_samples(found, file)


def _wrong_spans(found: "Report", file: DataFile) -> list[list[Any]]:
    from ..evaluation.mistakes import SpanMistake

    rows: list[list[Any]] = [["file" if file.format == "brat" else "line", *SpanMistake._fields]]
    for mistake in found.span_mistakes or ():
        line = file.lines[mistake.sample]
        if file.sequences:
            line = line[mistake.predicted_start if mistake.gold is None else mistake.gold_start]
        rows.append([line, mistake.sample + 1, *mistake[1:]])
    return rows


def _wrong_words(found: "Report", file: DataFile) -> list[list[Any]]:
    rows: list[list[Any]] = [["line", "sentence", "gold", "predicted", "before", "word", "after"]]
    for mistake in found.mistakes:
        line = file.lines[mistake.sample][mistake.position]
        rows.append([line, mistake.sample + 1, *mistake[2:]])
    return rows


def _wrong_samples(found: "Report", file: DataFile) -> list[list[Any]]:
    from ..evaluation.report import joined

    shown: Any = joined if file.multilabel else str
    rows = [["file" if file.format == "folder" else "line", "gold", "predicted", "text"]]
    for mistake in found.mistakes:
        excerpt = " ".join((mistake.text or "").split())[:_EXCERPT]
        labels = shown(mistake.gold), shown(mistake.predicted)
        rows.append([file.lines[mistake.sample], *labels, excerpt])
    return rows if file.kind == "documents" else [row[:-1] for row in rows]


def _write_table(path: str, rows: list[list[Any]]) -> None:
    text = io.StringIO()
    delimiter = "," if path.lower().endswith(".csv") else "\t"
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    for row in rows:
        cells = ("" if cell is None else str(cell) for cell in row)
        writer.writerow([without_formula(printable(cell, None)) for cell in cells])
    with atomic_write(path) as output:
        output.write(text.getvalue().encode())
