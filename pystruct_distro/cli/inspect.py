"""``pystruct-distro inspect``."""

import argparse
import difflib
import os
from typing import Any

from ..core.files import atomic_write
from ..core.tables import table
from ..formats.errors import error_at, quote
from . import options
from .console import note, report
from .model import Model

SUMMARY = "Describe a model, its labels and their vectors."

_PICTURES = ("png", "pdf", "svg")
_TAKES = {"sentences": "sentences of words", "rows": "svmlight rows", "documents": "documents"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add(
        "--about",
        metavar="LABEL",
        action="append",
        default=[],
        help="show a label's neighbours, strongest features and best transitions; may be "
        "repeated; write --about=-LRB- if the label starts with a hyphen",
    )
    add("--transitions", action="store_true", help="show the table for the commonest labels")
    add(
        "--top",
        type=options.whole_number(1),
        default=10,
        metavar="N",
        help="the length of each list and table (default: 10)",
    )
    add("--vectors", metavar="FILE", help="write the label vectors as word2vec text")
    add("--plot", metavar="FILE", help="draw the labels and the training in a .png, .pdf or .svg")


def run(arguments: argparse.Namespace) -> None:
    vectors, plot, top = arguments.vectors, arguments.plot, arguments.top
    for option, path in (("--vectors", vectors), ("--plot", plot)):
        if path is not None:
            options.check_output(option, path, [arguments.model])
    if plot is not None and _extension(plot) not in _PICTURES:
        raise error_at(plot, None, "the name must end in .png, .pdf or .svg")
    if vectors and plot and os.path.realpath(vectors) == os.path.realpath(plot):
        raise error_at(plot, None, "--vectors and --plot need a file each")
    model = Model(arguments.model)

    # Whatever can be refused comes before anything is written.
    sections = [section for name in arguments.about for section in _about(model, name, top)]
    if arguments.transitions:
        sections.append(_transitions(model, top))
    if not (sections or vectors or plot):
        sections = [_summary(model), _labels(model, top)]
    figure = _figure(model) if plot else None
    if vectors:
        model.estimator.save_label_vectors(vectors)
    if figure is not None:
        with atomic_write(plot) as file:
            figure.savefig(file, format=_extension(plot))
    if sections:
        report([line for section in sections for line in ("", *section)][1:])
    else:
        note(f"Wrote {' and '.join(filter(None, (vectors, plot)))}.")


def _summary(model: Model) -> list[str]:
    estimator = model.estimator
    C = "default" if estimator.C is None else f"{estimator.C:g}"
    order = f", order={estimator.order}" if model.kind == "sentences" else ""
    takes = _TAKES[model.kind] if model.reads_data else "features made in Python"
    if model.label is not None:
        takes += f" (--label {model.label})"
    rows = [
        ["Model", f"{type(estimator).__name__}, C={C}{order}"],
        ["Takes", takes],
        ["Labels", f"{len(model.names):,}"],
        ["Label vectors", f"length {len(estimator.label_vectors_):,}, rank {estimator.rank_:,}"],
        ["Features", f"{model.n_features:,}"],
        ["Weights", f"{estimator.n_weights_:,}"],
    ]
    if len(curve := estimator.objective_curve_):
        rounds = f", from {curve[0]:.6g} at round 0" if len(curve) > 1 else ""
        rows.append(["Objective", f"{curve[-1]:.6g} at round {len(curve) - 1}{rounds}"])
    if len(estimator.dev_scores_):
        rows.append(["Dev accuracy", f"{max(estimator.dev_scores_):.2%}"])
    return table(rows, "<<")


def _labels(model: Model, top: int) -> list[str]:
    shown = _commonest(model, top)
    rows = [["count", "label", "cosine", "nearest label"]]
    for i in shown:
        name = model.names[i]
        [(other, cosine)] = model.estimator.nearest_labels(model.estimator.classes_[i], 1)
        # With one-hot vectors no label is nearer than another.
        nearest = [_score(cosine), model.name(other)] if abs(cosine) > 1e-9 else ["-", "-"]
        rows.append([f"{model.counts[name]:,}", name, *nearest])
    return [_heading("Labels", len(shown), model), *table(rows, "><><")]


def _about(model: Model, name: str, top: int) -> list[list[str]]:
    if name not in model.names:
        close = difflib.get_close_matches(name, model.names, 3)
        close = [n for n in model.names if n.casefold() == name.casefold()] or close
        hint = f"try {' or '.join(close)}" if close else f"--top {len(model.names)} lists them"
        raise error_at(model.path, None, f"it has no label {quote(name)}; {hint}")
    estimator = model.estimator
    label = estimator.classes_[model.names.index(name)]
    words = model.feature_names
    lists = {
        "Nearest labels, by cosine": [
            (model.name(other), cosine) for other, cosine in estimator.nearest_labels(label, top)
        ],
        "Strongest features": estimator.top_features(label, top, feature_names=words),
    }
    if model.kind == "sentences":
        scores = estimator.transition_scores()
        before = [(model.name(other), scores[other, label]) for other in estimator.classes_]
        after = [(model.name(other), scores[label, other]) for other in estimator.classes_]
        for title, pairs in (("Best labels before", before), ("Best labels after", after)):
            lists[title] = sorted(pairs, key=lambda pair: -pair[1])[:top]
    sections = [[f"{name} (count in training: {model.counts[name]:,})"]]
    for title, entries in lists.items():
        rows = [[_score(score).rjust(7), str(entry)] for entry, score in entries]
        sections.append([title, *table(rows, "><")])
    return sections


def _transitions(model: Model, top: int) -> list[str]:
    if model.kind != "sentences":
        raise error_at(model.path, None, "--transitions is for taggers, but this is a classifier")
    shown = _commonest(model, top)
    scores, labels = model.estimator.transition_scores(), model.estimator.classes_
    # Long names stand once, at the end of their rows; numbers tie the columns to them.
    numbers = [str(number) for number in range(1, len(shown) + 1)]
    rows = [["", *numbers, ""]]
    for number, i in zip(numbers, shown, strict=True):
        cells = [_score(scores[labels[i], labels[j]]) for j in shown]
        rows.append([number, *cells, f" {model.names[i]}"])
    title = _heading("Scores for a row's label followed by a column's", len(shown), model)
    return [title, *table(rows, ">" * (len(shown) + 1) + "<", gap=1)]


def _figure(model: Model) -> Any:
    from ..plotting import plot_overview

    estimator = model.estimator
    curves = estimator.objective_curve_, estimator.dev_scores_
    try:
        return plot_overview(estimator.label_vectors_, model.names, *curves)
    except ImportError as error:
        raise ValueError(str(error)) from None


def _commonest(model: Model, top: int) -> list[int]:
    return sorted(range(len(model.names)), key=lambda i: -model.counts[model.names[i]])[:top]


def _heading(title: str, shown: int, model: Model) -> str:
    total = len(model.names)
    if shown == total:
        return title
    return f"{title} (the {shown:,} commonest of {total:,}; see --top)"


def _score(value: float) -> str:
    return f"{round(float(value), 2) + 0.0:.2f}"  # Adding 0 turns -0.00 into 0.00.


def _extension(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
