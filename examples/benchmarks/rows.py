"""The classifier with no setting, beside LinearSVC with none, on rows of every kind."""

import harness  # isort: skip

import warnings
from collections.abc import Iterator
from typing import Any

import bundled
import corpora
import intents
import numpy as np
from corpora import Split
from sklearn import datasets
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pystruct_distro import DistroClassifier
from pystruct_distro.features.pretrained.texts import DocumentEncoder

Pair = tuple[Split, Split]


def through(transformer: Any, train: Split, test: Split) -> Pair:
    X = transformer.fit_transform(train.X)
    return Split(X, train.y), Split(transformer.transform(test.X), test.y)


def numbered(train: Split, test: Split) -> Pair:
    """Number the labels, so that names play no part."""
    labels = np.unique(train.y)
    return Split(train.X, labels.searchsorted(train.y)), Split(test.X, labels.searchsorted(test.y))


def banking(size: str, folder: str | None) -> Pair:
    return numbered(*(corpora.intents("banking77", own, folder) for own in (size, "test")))


def dense_tasks(folder: str | None) -> Iterator[tuple[str, list[Pair]]]:
    for name, repeats in {"iris": 10, "wine": 10, "breast_cancer": 4, "digits": 1}.items():
        whole = Split(*getattr(datasets, f"load_{name}")(return_X_y=True))
        folds = RepeatedStratifiedKFold(n_repeats=repeats, random_state=1).split(*whole)
        yield name.replace("_", " "), [(whole.take(a), whole.take(b)) for a, b in folds]
    yield "scene, labels right", [(Split(*bundled.scene("train")), Split(*bundled.scene("test")))]
    encoder = DocumentEncoder.pinned(intents.MINILM)
    for size, shown in intents.SIZES.items():
        train, test = (Split(intents.embed_once(encoder, X), y) for X, y in banking(size, folder))
        yield f"banking77: {shown}, MiniLM vectors", [(train, test)]


def tasks(folder: str | None) -> Iterator[tuple[str, list[Pair]]]:
    for name, pairs in dense_tasks(folder):
        yield name, pairs
        if "all" not in name:  # there LinearSVC would take many minutes
            yield f"{name}, standardised", [through(StandardScaler(), *pair) for pair in pairs]
    yield "news, tf-idf", [corpora.news(folder)[:2]]
    for name, features in {"tf-idf": TfidfVectorizer(), "counts": CountVectorizer()}.items():
        yield f"banking77: all, {name}", [through(features, *banking("train", folder))]


def percent_right(model: Any, pairs: list[Pair]) -> float:
    return 100 * np.mean([np.mean(model.fit(*a).predict(b.X) == b.y) for a, b in pairs])


def accuracy(folder: str | None) -> None:
    rows = []
    for name, pairs in tasks(folder):
        peer = OneVsRestClassifier(LinearSVC()) if np.ndim(pairs[0][0].y) == 2 else LinearSVC()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # it stops at its limit of iterations
            theirs = percent_right(peer, pairs)
        rows.append([name, percent_right(DistroClassifier(), pairs), theirs])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    shown = [[name, f"{ours:.1f}", f"{theirs:.1f}"] for name, ours, theirs in rows]
    harness.table("Accuracy", ["", "`DistroClassifier()`", "`LinearSVC()`"], shown)


if __name__ == "__main__":
    accuracy(harness.arguments(__doc__).data)
