"""``pystruct-distro inspect``."""

from __future__ import annotations

import argparse
import difflib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from ..core.display import counted, table, two_places
from ..core.input import error_at, quote
from ..formats.labels import label_text
from . import options
from .console import note, report
from .model import Model

if TYPE_CHECKING:
    from ..core.types import Array, Matrix
    from ..labels.attributes import Attributes

SUMMARY = "Describe a model, its labels and their vectors."

_TAKES = {"sentences": "sentences of words", "rows": "svmlight rows", "documents": "documents"}

Section = list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add(
        "--about",
        metavar="NAME",
        action="append",
        default=[],
        help="show the neighbours, strongest features and best transitions of a label, or of an "
        "attribute such as Case=Acc; may be repeated; write --about=-LRB- for a leading hyphen",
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
    add("--plot", metavar="FILE", help="draw what was learned in a .png, .pdf or .svg")


def run(arguments: argparse.Namespace) -> None:
    from ..features.pretrained.vectors import write_vectors
    from ..plotting import plot_overview

    vectors, plot, top = arguments.vectors, arguments.plot, arguments.top
    if vectors is not None:
        options.check_output("--vectors", vectors, [arguments.model])
    if plot is not None:
        options.check_picture(plot, [arguments.model])
    if vectors and plot and os.path.realpath(vectors) == os.path.realpath(plot):
        raise error_at(plot, None, "--vectors and --plot need a file each")
    model = Model(arguments.model)
    trained, history = model.trained, model.trained.history

    # Whatever can be refused comes before anything is written.
    sections = [section for name in arguments.about for section in _about(model, name, top)]
    if arguments.transitions:
        sections.append(_transitions(model, top))
    if not (sections or vectors or plot):
        sections = [_summary(model), _labels(model, top)]
    if plot:
        curves = history.objective_curve, history.dev_scores
        known = {"counts": trained.counts, "initial": history.first_vectors}
        A = trained.dense_label_vectors()
        options.save_picture(plot_overview(A, model.names, *curves, **known), plot)
    if vectors:
        write_vectors(vectors, trained.labels.values, trained.dense_label_vectors())
    if sections:
        report([line for section in sections for line in ("", *section)][1:])
    else:
        note(f"Wrote {' and '.join(filter(None, (vectors, plot)))}.")


def _summary(model: Model) -> list[str]:
    trained, history = model.trained, model.trained.history
    facts = ["DistroTagger" if model.sequences else "DistroClassifier"]
    facts += [] if history.C is None else [f"C={history.C:g}"]
    facts += [f"order={trained.order}"] if model.sequences else []
    facts += [f"loss={trained.loss}"]
    kind, label = str(model.expected.kind), model.expected.label
    takes = _TAKES.get(kind, kind) if model.reads_data else "features made in Python"
    if label is not None:
        takes += f" (--label {label})"
    rows = [
        ["Model", ", ".join(facts)],
        ["Takes", takes],
        ["Labels", f"{len(model.names):,}"],
        ["Label vectors", f"length {trained.weights.A.shape[0]:,}, rank {trained.rank:,}"],
        ["Features", f"{trained.n_features:,}"],
        ["Weights", f"{trained.weights.size:,}"],
    ]
    if curve := history.objective_curve:
        rounds = f", from {curve[0]:.6g} at round 0" if len(curve) > 1 else ""
        rows.append(["Objective", f"{curve[-1]:.6g} at round {len(curve) - 1}{rounds}"])
    if history.dev_scores:
        rows.append([f"Dev {history.dev_metric}", f"{max(history.dev_scores):.2%}"])
    return table(rows, "<<")


def _labels(model: Model, top: int) -> list[str]:
    trained, shown = model.trained, _commonest(model, top)
    rows = [["count", "label", "cosine", "nearest label"]]
    for i in shown:
        [(other, cosine)] = trained.nearest_labels(trained.labels.values[i], 1)
        # With one-hot vectors no label is nearer than another.
        nearest = [two_places(cosine), label_text(other)] if abs(cosine) > 1e-9 else ["-", "-"]
        rows.append([f"{trained.counts[i]:,}", model.names[i], *nearest])
    return [_heading("Labels", len(shown), model), *table(rows, "><><")]


def _transitions(model: Model, top: int) -> list[str]:
    if not model.sequences:
        raise error_at(model.path, None, "--transitions is for taggers, but this is a classifier")
    shown = _commonest(model, top)
    scores = model.trained.weights.table("pairs")
    # Long names stand once, at the end of their rows; numbers tie the columns to them.
    numbers = [str(number) for number in range(1, len(shown) + 1)]
    rows = [["", *numbers, ""]]
    for number, i in zip(numbers, shown, strict=True):
        rows.append([number, *(two_places(scores[i, j]) for j in shown), model.names[i]])
    title = _heading("Scores for a row's label followed by a column's", len(shown), model)
    return [title, *table(rows, ">" * (len(shown) + 1) + "<")]


def _commonest(model: Model, top: int) -> list[int]:
    return sorted(range(len(model.names)), key=lambda i: -model.trained.counts[i])[:top]


def _heading(title: str, shown: int, model: Model) -> str:
    total = len(model.names)
    if shown == total:
        return title
    return f"{title} (the {shown:,} commonest of {total:,}; see --top)"


def _about(model: Model, name: str, top: int) -> list[Section]:
    """Describe a label or an attribute; both, if a label such as ``ADV`` is part of others too."""
    from ..labels.attributes import Attributes, separator_for_reports

    name = normalize("NFC", name)
    sections = []
    known = list(model.names)
    if name in model.names:
        sections += _label(model, model.names.index(name), top)
    if sep := separator_for_reports(model.names, model.trained.settings.get("sep", "auto")):
        attributes = Attributes(model.names, sep, model.trained.counts)
        known += attributes.names
        if name in attributes.names:
            j = attributes.names.index(name)
            if attributes.members[:, j].sum() > bool(sections):
                sections += _attribute(model, attributes, j, top)
    if not sections:
        raise error_at(model.path, None, f"it has no label {quote(name)}; {_hint(name, known)}")
    return sections


def _hint(name: str, known: list[str]) -> str:
    folded = name.casefold()
    close = (
        [other for other in known if other.casefold() == folded]
        or [other for other in known if other.casefold().startswith(f"{folded}=")]
        or difflib.get_close_matches(name, known, 3)
    )
    if not close:
        return "a larger --top lists them"
    return f"try {' or '.join(list(dict.fromkeys(close))[:3])}"


def _label(model: Model, i: int, top: int) -> list[Section]:
    import numpy as np

    trained, m = model.trained, len(model.names)
    title = f"{model.names[i]} (count in training: {trained.counts[i]:,})"
    vectors = trained.label_vectors, trained.history.first_vectors
    contrast = (np.arange(m) == i) - 1 / m
    sections = [[title], *_neighbours("labels", model.names, i, *vectors, top)]
    sections.append(_features(model, "Strongest features", contrast, top))
    if model.sequences:
        pairs = trained.weights.table("pairs")
        sections.append(_best("Best labels before", model.names, pairs[:, i], top))
        sections.append(_best("Best labels after", model.names, pairs[i], top))
    return sections


def _attribute(model: Model, attributes: Attributes, j: int, top: int) -> list[Section]:
    import numpy as np

    trained, names, shares = model.trained, attributes.names, attributes.shares
    members = np.flatnonzero(attributes.members[:, j])
    title = (
        f"{names[j]} (in {counted(len(members), 'label')}; "
        f"count in training: {attributes.counts[j]:,})"
    )
    commonest = members[np.argsort(-trained.counts[members], kind="stable")][:top]
    rows = [[f"{trained.counts[i]:7,}", model.names[i]] for i in commonest]
    sections = [[title], ["Commonest labels with it", *table(rows, "><")]]
    first = trained.history.first_vectors
    vectors = trained.label_vectors @ shares, None if first is None else first @ shares
    sections += _neighbours("attributes", names, j, *vectors, top)

    rivals = [names[k] for k in attributes.rivals(j)]
    against = f", against {', '.join(rivals[:3])}" if rivals else ""
    if len(rivals) > 3:
        against += " and more"
    contrast = attributes.contrast(j)
    sections.append(_features(model, f"Strongest features{against}", contrast, top))
    if model.sequences:
        pairs = trained.weights.table("pairs")
        others = np.column_stack([attributes.contrast(k) for k in range(len(names))])
        sections.append(_best("Best attributes before", names, pairs @ contrast @ others, top))
        sections.append(_best("Best attributes after", names, contrast @ pairs @ others, top))
    return sections


def _neighbours(
    noun: str, names: Sequence[str], i: int, vectors: Matrix, first: Array | None, top: int
) -> list[Section]:
    """List the nearest of the `vectors` to column `i`, and those whose cosine changed most."""
    import numpy as np

    others = [k for k in range(len(names)) if k != i]
    names = [names[k] for k in others]
    now = _cosines(vectors, i)[others]
    sections = [_best(f"Nearest {noun}, by cosine", names, now, top)]
    if first is not None:
        then = _cosines(first, i)[others]
        rows = [
            [two_places(then[k]).rjust(7), "to", two_places(now[k]), names[k]]
            for k in np.argsort(-np.abs(now - then), kind="stable")[:top].tolist()
        ]
        sections.append(["Cosines that learning changed most", *table(rows, "><><")])
    return sections


def _cosines(vectors: Matrix, i: int) -> Array:
    import numpy as np
    from scipy import sparse

    vectors = sparse.csc_array(vectors)
    lengths = np.maximum(np.sqrt(vectors.power(2).sum(axis=0)), 1e-12)
    return np.asarray(vectors.T @ vectors[:, [i]].toarray().ravel() / (lengths * lengths[i]))


def _features(model: Model, title: str, contrast: Array, top: int) -> Section:
    import numpy as np

    found = model.trained.strongest_features(contrast, top)
    return _best(title, [name for name, _ in found], np.array([w for _, w in found]), top)


def _best(title: str, names: Sequence[Any], scores: Array, top: int) -> Section:
    import numpy as np

    best = np.argsort(-scores, kind="stable")[:top]
    return [title, *table([[two_places(scores[k]).rjust(7), str(names[k])] for k in best], "><")]
