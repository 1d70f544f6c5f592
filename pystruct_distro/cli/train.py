"""``pystruct-distro train``."""

import argparse
import os
import sys
import time
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

from .. import DistroClassifier, DistroTagger
from ..formats.conllu import guess_label
from ..formats.errors import error_at, quote
from ..formats.labelled import Corpus, read_labelled
from ..formats.streams import display_name
from ..learners.interrupts import unswallowed
from . import options, tfidf
from .console import COMPILING, counted, note
from .model import composed, remember

SUMMARY = "Train a tagger on sentences, or a classifier on svmlight rows or a folder per class."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser, "upos")
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--dev", metavar="DATA", help="held-out data, on which the best round is chosen")
    add(
        "--rank",
        type=options.whole_number(1),
        metavar="N",
        help="the dimensions of a label vector (default: chosen from the labels)",
    )
    add(
        "--C",
        type=options.positive_number,
        metavar="X",
        help="more fits the data more closely (default: 0.1 or 0.2 for sentences, else 1)",
    )
    add("--order", type=int, choices=(1, 2), help="2 also scores label triples (default: 1)")
    add(
        "--seed",
        type=options.whole_number(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="seeds the first vectors and the order of samples (default: 0)",
    )


def run(arguments: argparse.Namespace) -> None:
    paths = [path for path in (arguments.data, arguments.dev) if path is not None]
    if paths.count("-") > 1:
        raise ValueError("standard input can be DATA or --dev, but not both")
    options.check_output("-o", arguments.output, chain.from_iterable(map(_inputs, paths)))
    name = display_name(arguments.data)
    corpus, dev, label = _read(arguments)
    labels = _labels(corpus)
    estimator = _estimator(arguments, corpus.kind, labels)

    X, vectorizer = composed(corpus.X, corpus.kind), None
    X_dev = composed(dev.X, dev.kind) if dev else None
    if corpus.kind == "documents":
        vectorizer, X = tfidf.learn(X, name)
        X_dev = vectorizer.transform(X_dev) if dev else None
    words = f"{counted(sum(map(len, X)), 'word')}, " if corpus.kind == "sentences" else ""
    note(
        f"Training on {name} ({corpus.format}{f', {label}' if label else ''}): "
        f"{counted(len(corpus.y), corpus.kind[:-1])}, {words}{counted(len(labels), 'label')}."
    )
    note(COMPILING)
    start = time.perf_counter()
    try:
        with warnings.catch_warnings(), unswallowed():
            warnings.filterwarnings("ignore", "interrupted")  # We keep no model, as it claims.
            estimator.fit(X, corpus.y, X_dev=X_dev, y_dev=dev.y if dev else None)
    except ValueError as error:
        raise error_at(name, None, str(error)) from None
    if estimator.interrupted_:
        raise KeyboardInterrupt
    seconds = time.perf_counter() - start
    remember(estimator, corpus.kind, label, vectorizer)
    estimator.save(arguments.output)
    score = f", dev accuracy {max(estimator.dev_scores_):.2%}" if dev else ""
    note(
        f"Saved {arguments.output}: rank {estimator.rank_}, "
        f"{counted(estimator.n_weights_, 'weight')}{score}, trained in {seconds:.1f} s."
    )


def _inputs(path: str) -> list[str]:
    """List what reading `path` takes in. A model may lie beside the class folders."""
    if path == "-" or not os.path.isdir(path):
        return [path]
    return [str(child) for child in Path(path).iterdir() if os.path.isdir(child)]


def _read(arguments: argparse.Namespace) -> tuple[Corpus, Corpus | None, str | None]:
    """Give the training data, the dev set, and the CoNLL-U column if either has one."""
    how = {"format": arguments.format, "encoding": arguments.encoding}
    label = arguments.label or "upos"
    corpus, dev = read_labelled(arguments.data, label=label, **how), None
    formats = [corpus.format]
    if arguments.dev is not None:
        if corpus.format != "conllu":
            label = arguments.label or guess_label(_labels(corpus))
        width = corpus.X.shape[1] if corpus.kind == "rows" else None
        dev = read_labelled(arguments.dev, label=label, kind=corpus.kind, n_features=width, **how)
        formats.append(dev.format)
        if not _labels(dev) & _labels(corpus):
            raise error_at(display_name(arguments.dev), None, "it has none of the training labels")
    options.check_label_applies(arguments.label, arguments.data, *formats)
    return corpus, dev, label if "conllu" in formats else None


def _labels(corpus: Corpus) -> set[str]:
    return set(chain.from_iterable(corpus.y) if corpus.kind == "sentences" else corpus.y)


def _estimator(arguments: argparse.Namespace, kind: str, labels: set[str]) -> Any:
    """Make the estimator, and refuse in the command line's words what does not suit the data."""
    name = display_name(arguments.data)
    if len(labels) < 2:
        raise error_at(name, None, f"every label is {quote(min(labels))}; training needs two")
    if (arguments.rank or 0) > len(labels):
        raise error_at(name, None, f"--rank {arguments.rank} is above its {len(labels):,} labels")
    if arguments.order is not None and kind != "sentences":
        raise error_at(name, None, f"--order is for sentences, but this holds {kind}")
    given = {key: getattr(arguments, key) for key in ("rank", "C", "order")}
    settings = {key: value for key, value in given.items() if value is not None}
    make = DistroTagger if kind == "sentences" else DistroClassifier
    return make(**settings, verbose=int(sys.stderr is not None), random_state=arguments.seed)
