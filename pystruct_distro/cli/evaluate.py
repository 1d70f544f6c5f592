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
        help="list only the N commonest labels or types (default: all)",
    )
    add("--errors", metavar="FILE", help="write each mistake in its context, as a .tsv or .csv")


def run(arguments: argparse.Namespace) -> None:
    from ..evaluation.report import describe

    if arguments.errors is not None:
        options.check_output("--errors", arguments.errors, [arguments.model, arguments.data])
    model = Model.for_data(arguments.model)
    file = read_file(arguments.data, options.request(arguments, model.expected))
    check_label_applies(arguments.label, file.name, file.format)
    y = model.predict(file.X, file.kind)
    found = _report(model, file, y)
    scores = found.scores
    if model.expected.n_parts > 1:
        scores["by_column"] = _by_column(file, y)
    bands = scores["by_label_frequency"]
    unseen, total = bands[0]["count"], sum(band["count"] for band in bands)
    if 2 * unseen > total:
        warn_about(
            file.name,
            f"{unseen:,} of {counted(total, scores['unit'])} have a label that the model "
            "was not trained on; is this the right data?",
        )
    if arguments.errors is not None:
        _write_table(arguments.errors, _mistakes(found.mistakes, file))
        note(f"Wrote {counted(len(found.mistakes), 'mistake')} to {arguments.errors}.")
    if arguments.json:
        report(json.dumps(scores, indent=2, allow_nan=False).splitlines())
    else:
        rows = [[name, percent(share)] for name, share in scores.get("by_column", {}).items()]
        by_column = ["", "Accuracy by column", *table(rows, "<>")] if rows else []
        report([*describe(scores, arguments.top), *by_column])


def _report(model: Model, file: DataFile, y: list[Any]) -> "Report":
    """Score the predictions `y`, with labels as `inspect` shows them."""
    from ..evaluation.predictions import match_labels
    from ..evaluation.report import Training, report_on
    from ..labels.spans import is_bio

    titles = model.trained.labels.titles
    tags = dict(zip(model.names, titles, strict=True)) if model.sequences and is_bio(titles) else {}
    gold, texts = file.y, file.X if file.kind == "documents" else None
    if file.kind == "spans":
        from ..features.raw.annotated import aligned

        with file.naming_lines():
            texts, gold, y = aligned(file.X, gold, y)
    elif file.sequences:
        names = {x: tags.get(label_text(x), label_text(x)) for x in file.labels.union(*y)}
        gold = [[None if isinstance(x, set) else names.get(x) for x in labels] for labels in gold]
        texts, y = file.words, [[names[x] for x in labels] for labels in y]
    elif file.multilabel:
        gold = [list(map(label_text, labels)) for labels in gold]
    else:
        gold = list(map(label_text, gold))
    if file.kind == "documents" and isinstance(file.X[0], dict):
        texts = [" | ".join(str(x) for x in row.values() if x is not None) for row in file.X]
    match = match_labels(
        gold, y, "sentences" if model.sequences else "sets" if file.multilabel else "labels"
    )
    counts = {tags.get(name, name): n for name, n in model.counts.items()}
    training = Training(counts, model.expected.is_known, model.trained.settings.get("sep", "auto"))
    return report_on(match, texts, training)


def _by_column(file: DataFile, y: list[Any]) -> dict[str, float]:
    """Give the accuracy of each part of labels that are tuples, over the words that have all."""
    pairs = [pair for pair in zip(chain(*file.y), chain(*y), strict=True) if pair[0] in file.labels]
    columns = enumerate(file.label_columns)
    return {name: sum(a[i] == b[i] for a, b in pairs) / len(pairs) for i, name in columns}


def _mistakes(mistakes: list[Any], file: DataFile) -> list[list[Any]]:
    """Give a header and a row for each mistake. Places count from 1."""
    from ..evaluation.report import joined

    if file.task == "tagger":
        header = ["line", "sentence", "gold", "predicted", "before", "word", "after"]
        lines = (file.lines[m.sample] for m in mistakes)
        cells = (
            [at[m.position] if file.sequences else at, m.sample + 1, *m[2:]]
            for at, m in zip(lines, mistakes, strict=True)
        )
        return [header, *cells]
    shown: Any = joined if file.multilabel else str
    rows = [["file" if file.format == "folder" else "line", "gold", "predicted", "text"]]
    for m in mistakes:
        excerpt = " ".join((m.text or "").split())[:_EXCERPT]
        rows.append([file.lines[m.sample], shown(m.gold), shown(m.predicted), excerpt])
    return rows if file.kind == "documents" else [row[:-1] for row in rows]


def _write_table(path: str, rows: list[list[Any]]) -> None:
    text = io.StringIO()
    delimiter = "," if path.lower().endswith(".csv") else "\t"
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([without_formula(printable(str(cell), None)) for cell in row] for row in rows)
    with atomic_write(path) as output:
        output.write(text.getvalue().encode())
