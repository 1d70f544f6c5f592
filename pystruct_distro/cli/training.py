"""What the commands that train share: their options, and the data as estimators take it."""

import argparse
from typing import Any

from ..formats.errors import error_at, quote
from ..formats.reading import Corpus
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that set an estimator."""
    add = parser.add_argument_group("training").add_argument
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


def settings(arguments: argparse.Namespace, corpus: Corpus) -> dict[str, Any]:
    """Give the estimator's arguments, and refuse options that do not suit the data."""
    name, labels = corpus.name, corpus.labels
    if len(labels) < 2:
        raise error_at(name, None, f"every label is {quote(min(labels))}; training needs two")
    if (arguments.rank or 0) > len(labels):
        raise error_at(name, None, f"--rank {arguments.rank} is above its {len(labels):,} labels")
    if arguments.order is not None and not corpus.sequences:
        raise error_at(name, None, f"--order is for sentences, but this holds {corpus.kind}")
    given = {key: getattr(arguments, key) for key in ("rank", "C", "order")}
    given["random_state"] = arguments.seed
    return {key: value for key, value in given.items() if value is not None}


def encode(train: Corpus, *others: Corpus) -> tuple[list[tuple[Any, Any]], dict[str, Any]]:
    """Give `X, y` of each corpus, and what a model file must keep to read more like them."""
    info: dict[str, Any] = {"kind": train.kind, "label": train.label}
    if train.layout is not None:
        info["layout"] = train.layout._asdict()
    X, y = [c.X for c in (train, *others)], [c.y for c in (train, *others)]
    if train.multilabel:
        from sklearn.preprocessing import MultiLabelBinarizer

        info["names"] = sorted(train.labels)
        binarizer = MultiLabelBinarizer(classes=info["names"], sparse_output=True).fit([])
        y = [binarizer.transform([train.labels.intersection(s) for s in sets]) for sets in y]
    if train.kind == "documents":
        from sklearn.feature_extraction.text import TfidfVectorizer

        tfidf = TfidfVectorizer(sublinear_tf=True)
        if not any(map(tfidf.build_analyzer(), train.X)):
            cause = "no document has a word of two or more letters or digits"
            raise error_at(train.name, None, cause)
        X = [tfidf.fit_transform(X[0]), *map(tfidf.transform, X[1:])]
        info.update(vocabulary=tfidf.get_feature_names_out().tolist(), idf=tfidf.idf_.tolist())
    return list(zip(X, y, strict=True)), info
