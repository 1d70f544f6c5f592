"""A broad suite of small tasks for the classifier: rows and texts, real and made up."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import corpora
import numpy as np
from corpora import Split
from sklearn import datasets
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from pystruct_distro import read

Pair = tuple[Split, Split]
N_SCORED = 3000


def with_wrong_labels(train: Split, share: float, seed: int) -> Split:
    """Give a share of the samples another label, drawn evenly."""
    random, (labels, y) = np.random.default_rng(seed), np.unique(train.y, return_inverse=True)
    wrong = random.permutation(len(y))[: round(share * len(y))]
    y[wrong] = (y[wrong] + random.integers(1, len(labels), len(wrong))) % len(labels)
    return Split(train.X, labels[y])


def _halves(X: Any, y: Any, n: int, seed: int) -> Pair:
    """Draw n samples to train on, and score on others."""
    order, whole = np.random.default_rng(seed).permutation(len(y)), Split(X, np.asarray(y))
    return whole.take(order[:n]), whole.take(order[n : n + N_SCORED])


def _commonest(whole: Split, m: int) -> Split:
    labels = dict(Counter(whole.y).most_common(m))
    return whole.take([i for i, label in enumerate(whole.y) if label in labels])


def _through(transformer: Any, train: Split, test: Split) -> Pair:
    X = transformer.fit_transform(train.X)
    return Split(X, train.y), Split(transformer.transform(test.X), test.y)


def _made_up(seed: int) -> Iterator[tuple[str, Pair]]:
    random, n = np.random.default_rng(seed), 1000 + N_SCORED
    X, y = datasets.make_blobs(n, 2, centers=12, cluster_std=0.6, random_state=seed)
    yield "12 blobs in a plane", _halves(X, y, 1000, seed)
    X = random.normal(size=(n, 20))
    total = X.sum(axis=1) + random.normal(size=n)
    grades = np.searchsorted(np.quantile(total, [0.2, 0.4, 0.6, 0.8]), total)
    yield "5 ordered grades", _halves(X, grades, 1000, seed)
    X = random.normal(size=(n, 1000)) * np.r_[np.ones(5), np.full(995, 0.05)]
    y = X[:, :5].sum(axis=1) + 0.5 * random.normal(size=n) > 0
    yield "5 columns beside 995 of noise", _halves(X, y, 600, seed)
    shape = {"n_informative": 15, "n_clusters_per_class": 1, "random_state": seed}
    X, y = datasets.make_classification(n, 40, n_classes=10, class_sep=1.5, **shape)
    yield "10 clusters in mixed units", _halves(X * 10 ** random.uniform(-1, 1, 40), y, 1000, seed)
    X, y = datasets.make_classification(n, 30, weights=[0.85], **shape)
    yield "one rare class", _halves(X, y, 1000, seed)


@cache
def _texts(name: str, folder: str | None) -> Split:
    """Return a corpus's training set, from which a task draws both of its parts."""
    if name in ("banking77", "clinc150"):
        return corpora.intents(name, "train", folder)
    if name == "news":
        return corpora.posts(folder)[0]
    if name in ("snips", "atis"):
        files = (corpora.given_file(folder, f"{name}/train/{part}") for part in ("seq.in", "label"))
        return Split(*(file.read_text("utf-8").strip().split("\n") for file in files))
    X, y = read(corpora.given_file(folder, f"{name}-train.jsonl.gz"))
    y = [labels if isinstance(labels, list) else [labels] for labels in y]
    return Split(X, [labels[0] for labels in y]).take([i for i in range(len(y)) if len(y[i]) == 1])


def tasks(folder: str | None, seed: int) -> Iterator[tuple[str, Pair]]:
    """Yield each task's name, training set and test set. The seed draws the samples."""
    for name, n in {"iris": 75, "wine": 90, "breast_cancer": 280, "digits": 900}.items():
        whole = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name.replace("_", " "), _halves(*whole, n, seed)
    yield from _made_up(seed)
    words = corpora.letters().train
    yield "letters", _halves(np.vstack(words.X), np.concatenate(words.y), 1500, seed)

    def drawn(name: str, m: int, n: int) -> Pair:
        return _halves(*_commonest(_texts(name, folder), m), n, seed)

    yield "20 banking intents, counts", _through(CountVectorizer(), *drawn("banking77", 20, 800))
    tf_idf = _through(TfidfVectorizer(sublinear_tf=True, min_df=2), *drawn("news", 20, 1000))
    yield "news, tf-idf", tf_idf
    yield "news, 100 LSA dimensions", _through(TruncatedSVD(100, random_state=seed), *tf_idf)
    for name, m, n in (
        ("banking77", 77, 400),
        ("banking77", 30, 1800),
        ("banking77", 31, 1860),
        ("clinc150", 50, 500),
        ("snips", 7, 350),
        ("atis", 10, 800),
        ("news", 2, 200),
        ("news", 6, 300),
        ("reuters", 8, 500),
        ("jobs-esco", 40, 1000),
        ("makupalat", 15, 600),
    ):
        yield f"{name}: {n:,} texts, {m} labels", drawn(name, m, n)
