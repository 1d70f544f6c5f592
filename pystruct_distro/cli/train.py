"""``pystruct-distro train``, and what ``compare`` shares with it."""

import argparse
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from ..core.display import counted
from ..core.input import error_at, quote, warn_about
from ..formats.base import Expected
from ..formats.folders import Slots
from ..formats.label_names import read_label_names
from ..formats.labels import label_text
from ..formats.reading import DataFile, check_label_applies, read_file, read_joined
from . import options
from .console import announcing_compilation, note
from .model import INFO_KEY
from .summary import summarise

SUMMARY = "Train a tagger on sentences or spans, or a classifier on documents or svmlight rows."

# The options that are the estimators' arguments as they stand.
_OF_TRAINING = ("C", "loss", "l1", "scale", "calibrate", "n_jobs", "random_state", "encoder")
_OF_VECTORS = ("rank", "label_vectors", "sep", "n_rounds", "nuclear_penalty")
_FOR_TAGGERS = ("order", "features", "vectors")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA... -o MODEL [options]"
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files or folders, or - for standard input")
    options.add_reading(parser, "upos")
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--dev", metavar="DATA", help="held-out data, on which the best round is chosen")
    add(
        "--compact",
        action="store_true",
        help="make a tagger's file far smaller, for a little accuracy",
    )
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Add the options that set an estimator."""
    whole, number = options.whole_number, options.positive_number
    penalty = partial(number, zero=True)
    add = parser.add_argument_group("training").add_argument
    add("--C", type=number, metavar="X", help="more fits the data more closely")
    add(
        "--loss",
        metavar="NAME",
        help="hinge, log, or squared_hinge for a classifier",
    )
    add("--l1", type=penalty, metavar="X", help="an L1 penalty; not for the hinge")
    switch: dict[str, Any] = {"action": "store_const", "const": False}
    add("--no-scale", dest="scale", help="leave columns of numbers in their units", **switch)
    add("--no-calibrate", dest="calibrate", help="fit no probabilities or thresholds", **switch)
    add(
        "--class-weight",
        type=_class_weight,
        action="append",
        metavar="LABEL=X",
        help="weigh a label's mistakes; may be repeated. Or: balanced",
    )
    add("--jobs", dest="n_jobs", type=whole(1, 1024), metavar="N", help="the cores to use")
    add("--seed", dest="random_state", type=whole(0, 2**32 - 1), metavar="N", help="(default: 0)")
    add("--encoder", metavar="NAME", help="a frozen Hugging Face model's name or folder")

    add = parser.add_argument_group("label vectors").add_argument
    add("--rank", type=whole(1), metavar="N", help="their dimensions (default: from the labels)")
    add(
        "--label-vectors",
        metavar="START",
        help="where they start: a name such as one-hot, or a word2vec text file",
    )
    add(
        "--label-names",
        metavar="FILE",
        help="a table of labels and their names; for labels from 0 up, just the names",
    )
    add("--sep", metavar="TEXT", help="what separates the attributes in a label's name")
    add(
        "--rounds",
        dest="n_rounds",
        type=whole(0),
        metavar="N",
        help="the most updates; 0 freezes them",
    )
    add("--nuclear-penalty", type=penalty, metavar="X", help="more lowers their rank")

    add = parser.add_argument_group("taggers").add_argument
    add("--order", type=int, choices=(1, 2), help="2 also scores label triples")
    add("--features", metavar="SET", help="default, basic, or a template file (CRF++'s too)")
    add("--vectors", metavar="FILE", help="word vectors, as word2vec, GloVe or fastText text")


def run(arguments: argparse.Namespace) -> None:
    dev_paths = [] if arguments.dev is None else [arguments.dev]
    options.check_output("-o", arguments.output, inputs(arguments, arguments.data + dev_paths))
    file, *held_out = files = read_files(arguments, arguments.data, dev_paths)
    if arguments.compact and file.task != "tagger":
        raise error_at(file.name, None, f"--compact is for taggers, but this holds {file.kind}")

    from ..trained.compact import compacted
    from ..trained.model_file import write_model
    from ..trained.tagger import TrainedTagger
    from ..training.data.prepare import prepare
    from ..training.fit import dev_score, fit
    from ..training.options import Options
    from ..training.options_json import settings_to_json

    given = settings(arguments, file)
    chosen = Options(task=file.task, verbose=1, **given)
    summarise(file, given.get("labels", ()))
    start, dev = time.perf_counter(), None
    with training_on(file, given):
        data = prepare(file.X, file.y, chosen, file.weights)
        for other in held_out:
            with other.naming_lines():
                dev = data.like(other.X, other.y)
        trained = fit(data, chosen, dev)
    if trained.history.interrupted:
        raise KeyboardInterrupt
    note("Plan:")
    for line in str(trained.history.plan).splitlines():
        note(f"  {line}")
    if arguments.compact and isinstance(trained, TrainedTagger):
        trained = compacted(trained, file.X if file.kind == "features" else None)
    seconds, weights = time.perf_counter() - start, trained.weights
    score = ""
    if dev is not None:
        if arguments.compact and isinstance(trained, TrainedTagger):  # which has dropped features
            dev = replace(data, featuriser=trained.featuriser).like(held_out[0].X, held_out[0].y)
        score = f", dev {data.metric} {dev_score(data, dev, trained):.2%}"
    expected = replace(file.expected, label=file.label or files[-1].label)
    kept = settings_to_json(given, trained.labels.values)
    write_model(
        arguments.output, replace(trained, settings=kept, info={INFO_KEY: expected.saved()})
    )
    note(
        f"Saved {arguments.output}: rank {trained.rank}, "
        f"{counted(weights.size, 'weight')}{score}, trained in {seconds:.1f} s."
    )


def inputs(arguments: argparse.Namespace, paths: list[str]) -> list[str]:
    """List every file and folder that training reads. A model may lie beside class folders."""
    named = arguments.label_vectors, arguments.label_names, arguments.features, arguments.vectors
    found = [path for path in (*named, arguments.encoder) if path and os.path.exists(path)]
    if arguments.features in found:
        from ..features.templates.notation import list_files

        found += list_files(arguments.features)
    for path in paths:
        is_folder = path != "-" and os.path.isdir(path)
        children = list(Path(path).iterdir()) if is_folder else []
        read = (
            x
            for x in children
            if x.is_dir() or x.suffix in (".txt", ".ann") or x.name in Slots.FILES
        )
        found += map(str, read) if is_folder else [path]
    return found


def read_files(
    arguments: argparse.Namespace, paths: list[str], held_out: list[str]
) -> list[DataFile]:
    """Read a training set, with the columns that its templates need, and then held-out ones."""
    if (paths + held_out).count("-") > 1:
        raise ValueError("only one of the files can be standard input")
    n_extra = None
    if arguments.features not in (None, "default"):
        from ..features.templates.setting import columns_needed

        n_extra = columns_needed(arguments.features) - 1
    files = [file := read_joined(paths, options.request(arguments, Expected(n_extra=n_extra)))]
    for path in held_out:
        files.append(other := read_file(path, options.request(arguments, file.expected)))
        if other.kind == file.kind and not other.labels & file.labels:
            raise error_at(other.name, None, "it has none of the training labels")
    if not any(other.label for other in files):
        check_label_applies(arguments.label, file.name, file.format)
    return files


def settings(arguments: argparse.Namespace, file: DataFile) -> dict[str, Any]:
    """Give those of the estimator's arguments that the options set."""
    given = {key: getattr(arguments, key) for key in (*_OF_TRAINING, *_OF_VECTORS, *_FOR_TAGGERS)}
    for key in _FOR_TAGGERS:
        if given[key] is not None and file.task != "tagger":
            raise error_at(file.name, None, f"--{key} is for taggers, but this holds {file.kind}")
    if (
        given["features"] in (None, "default")
        and file.sequences
        and file.roles
        and file.roles.extra
    ):
        from ..features.templates.presets import with_columns

        given["features"] = with_columns(1 + len(file.roles.extra))
    given["class_weight"] = _class_weights(arguments.class_weight, file)
    labels = file.labels
    if arguments.label_names is not None:
        names, parents = read_label_names(arguments.label_names, labels, file.label_columns)
        inner_nodes = set(parents.values()) - labels
        names = {label: name for label, name in names.items() if label not in inner_nodes}
        given["label_names"] = names
        if parents and file.task != "tagger":
            known = labels | inner_nodes | set(names)
            given["label_parents"] = {node: parents[node] for node in parents if node in known}
        if file.kind == "documents" and not file.multi_hot:  # A name can do without examples.
            labels = labels | set(names)
    if file.multi_hot or labels != file.labels:
        given["labels"] = sorted(labels, key=label_text)
    return {key: value for key, value in given.items() if value is not None}


@contextmanager
def training_on(file: DataFile, given: dict[str, Any]) -> Iterator[None]:
    """Have what training says of the data name the file and its lines."""
    from ..labels.spans import StrayTagWarning, is_bio, strays

    labels = list(file.labels) if file.sequences else []
    if is_bio(tags := [given.get("label_names", {}).get(label, label) for label in labels]):
        odd = set(compress(labels, strays(tags)))
        if places := file.places_of(odd.__contains__):
            shown = ", ".join(f"{label!r} on line {line}" for line, label in places[:5])
            more = f" and {len(places) - 5:,} more" * (len(places) > 5)
            warn_about(file.name, f"no span tags, so outside every span: {shown}{more}")
    with warnings.catch_warnings(), announcing_compilation(), file.naming_lines():
        warnings.simplefilter("ignore", StrayTagWarning)
        warnings.filterwarnings("ignore", "interrupted")  # We keep no model, as it claims.
        yield


def _class_weight(text: str) -> tuple[str, float] | None:
    """Parse ``LABEL=X``, for argparse. None stands for ``balanced``."""
    if text == "balanced":
        return None
    label, _, weight = text.rpartition("=")
    if not label:
        raise argparse.ArgumentTypeError(f"{text!r} is neither balanced nor as in B-PER=2")
    return normalize("NFC", label), options.positive_number(weight)


def _class_weights(pairs: list[Any] | None, file: DataFile) -> Any:
    if pairs is None or not any(pairs):
        return pairs and "balanced"
    if None in pairs:
        raise ValueError("--class-weight takes either balanced or weights, not both")
    labels = {label_text(label): label for label in file.labels}
    if file.kind == "spans":
        labels = {tag: tag for tag in ("O", *(f"{x}-{label}" for label in labels for x in "BI"))}
    if unknown := sorted(dict(pairs).keys() - labels.keys()):
        raise error_at(file.name, None, f"it has no label {quote(unknown[0])} for --class-weight")
    return {labels[name]: weight for name, weight in pairs}
