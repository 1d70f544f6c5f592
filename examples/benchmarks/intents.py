"""Raw texts with few examples a label, or none, beside scikit-learn on the same features."""

import harness  # isort: skip

import os
import pickle
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import corpora
import numpy as np
from corpora import Split
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from pystruct_distro import DistroClassifier
from pystruct_distro.features.pretrained.texts import DocumentEncoder
from pystruct_distro.features.tfidf import DocumentFeaturiser

TASKS = ("banking77", "clinc150")
SIZES = {"train5": "5", "train10": "10", "train": "all"}
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pystruct_distro")

Read = Callable[[str, str], Split]
embed = DocumentEncoder.embed


@cache
def remembered(name: str) -> tuple[Path, dict[str, np.ndarray]]:
    path = CACHE / f"{Path(name).name}.pickle"
    return path, pickle.loads(path.read_bytes()) if path.exists() else {}


def embed_once(encoder: DocumentEncoder, texts: list[str], verbose: int = 0) -> np.ndarray:
    """Stand in for `DocumentEncoder.embed`, so that no text is encoded twice in any run."""
    source = encoder.source
    path, vectors = remembered(f"{source.name}-{source.runtime}")
    if new := [text for text in texts if text not in vectors]:
        vectors.update(zip(new, embed(encoder, new, 1), strict=True))
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(vectors))
    return np.array([vectors[text] for text in texts])


def tfidf() -> Any:
    """Return scikit-learn's usual features for short texts: words, and 2 to 5 characters."""
    characters = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5))
    return make_union(TfidfVectorizer(sublinear_tf=True), characters)


def peer(make: Any, grid: list[float], features: Any, train: Split, test: Split) -> float:
    """Return a peer's accuracy at the ``C`` that is best on the test set itself."""
    X, X_test = features(train.X, test.X)
    return max(make(C=C).fit(X, train.y).score(X_test, test.y) for C in grid)


def ours(train: Split, test: Split, named: bool = True, **settings: Any) -> float:
    labels = np.unique(train.y)
    y, y_test = (split.y if named else labels.searchsorted(split.y) for split in (train, test))
    return DistroClassifier(**settings).fit(train.X, y).score(test.X, y_test)


def accuracy(read: Read, encoder: str | None, sizes: list[str]) -> None:
    def their_tfidf(texts: list[str], others: list[str]) -> tuple[Any, Any]:
        features = tfidf()
        return features.fit_transform(texts), features.transform(others)

    def our_tfidf(texts: list[str], others: list[str]) -> tuple[Any, Any]:
        features = DocumentFeaturiser()
        return features.fit_transform(texts).tocsr(), features.transform(others).tocsr()

    def vectors(*splits: list[str]) -> list[np.ndarray]:
        return list(map(DocumentEncoder.pinned(encoder).embed, splits))

    svc, logistic = partial(LinearSVC, tol=0.01), partial(LogisticRegression, max_iter=300)
    systems = {
        "`LinearSVC`, words and characters": partial(peer, svc, [0.5, 2], their_tfidf),
        "`LinearSVC`, our features": partial(peer, svc, [1, 4], our_tfidf),
    }
    if encoder:
        systems = {"`LogisticRegression`": partial(peer, logistic, [10, 30, 100], vectors)}
    plain = partial(ours, encoder=encoder, label_vectors="one-hot")
    systems |= {
        "One-hot, numbered labels": partial(plain, named=False),
        "One-hot, with the names": plain,
        "Label vectors, numbered labels": partial(ours, named=False, encoder=encoder),
        "**The default**: vectors and names": partial(ours, encoder=encoder),
    }
    cells = [(read(task, size), read(task, "test")) for task in TASKS for size in sizes]
    rows = [[name, *(f"{100 * run(*cell):.1f}" for cell in cells)] for name, run in systems.items()]
    header = ["", *(f"{task}: {SIZES[size]}" for task in TASKS for size in sizes)]
    harness.table(f"Test accuracy with {encoder or 'no encoder'}", header, rows)


def names_alone(read: Read) -> None:
    """Leave every seventh label's examples out of ``train10``, and then everyone's."""
    rows = []
    for encoder in (None, MINILM):
        for task in TASKS:
            train, test = read(task, "train10"), read(task, "test")
            labels = sorted(set(train.y))
            rest = train.take(np.flatnonzero(~np.isin(train.y, labels[::7])))
            make, unseen = partial(DistroClassifier, encoder=encoder), np.isin(test.y, labels[::7])
            fits = make(labels=labels).fit(*rest), make().fit(*train), make().fit(*rest)
            declared, *others = (model.predict(test.X) == test.y for model in fits)
            bare = make(labels=labels).fit([], []).predict(test.X) == test.y
            shares = declared[unseen], declared[~unseen], *(own[~unseen] for own in others), bare
            rows.append([task, encoder or "none", *(f"{100 * own.mean():.1f}" for own in shares)])
    header = ["Task", "Encoder", "Those labels", "The others", "With all examples"]
    header += ["Without those labels", "No examples at all"]
    harness.table("Test accuracy of labels with no example", header, rows)


def seconds(make: Callable[[], Any], split: Split) -> float:
    start = time.process_time()
    make().fit(*split)
    return time.process_time() - start


def cost(read: Read) -> None:
    rows = []
    for task in TASKS:
        small, whole = read(task, "train10"), read(task, "train")
        tenth = whole.take(np.arange(0, len(whole.y), 10))
        theirs = seconds(lambda: make_pipeline(tfidf(), LogisticRegression()), small)
        seconds(DistroClassifier, small)  # compiles
        own = [seconds(DistroClassifier, split) for split in (small, tenth, whole)]
        rows.append([task, f"{own[0]:.2f}", f"{theirs:.2f}", f"{own[2] / own[1]:.1f}"])
    header = ["Task", "Ours on train10", "`LogisticRegression` pipeline", "All against a tenth"]
    harness.table("CPU seconds to fit", header, rows)


def news(folder: str | None) -> None:
    train, test = corpora.posts(folder)
    both, rows = Split(train.X + test.X, train.y + test.y), []
    peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC())
    for name, make in {"`LinearSVC`, words": lambda: peer, "Ours": DistroClassifier}.items():
        taken, peak, _ = harness.isolated(partial(seconds, make, both))
        score = harness.isolated(lambda make=make: make().fit(*train).score(*test))[0]
        rows.append([name, f"{100 * score:.2f}", f"{taken:.0f}", f"{peak:.0f}"])
    header = ["", "Test accuracy", "CPU seconds to fit all 18,846", "Peak memory (MB)"]
    harness.table("20 Newsgroups from raw posts", header, rows)


if __name__ == "__main__":
    options = harness.arguments(__doc__, ["news", "words", "minilm", "mpnet", "names", "cost"])
    DocumentEncoder.embed = embed_once
    read = partial(corpora.intents, folder=options.data)
    parts = {
        "news": partial(news, options.data),
        "words": partial(accuracy, read, None, list(SIZES)),
        "minilm": partial(accuracy, read, MINILM, list(SIZES)),
        "mpnet": partial(accuracy, read, MPNET, ["train5", "train10"]),
        "names": partial(names_alone, read),
        "cost": partial(cost, read),
    }
    for part in options.parts:
        parts[part]()
