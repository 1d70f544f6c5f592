"""Thousands of labels, with names and a tree: DistroClassifier() against Omikuji.

`peer` and `scale` are the timed parts, in CPU seconds.
"""

import os
import pickle
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import harness
import numpy as np
from corpora import Split
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer, Normalizer

from pystruct_distro import DistroClassifier, read
from pystruct_distro.formats.label_names import read_label_names

SETS = ("yso1k", "codiesp", "makupalat", "yso-big", "jobs-esco", "reuters", "bibtex")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
#: A label is rare if training has fewer examples of it than this.
RARE = 10
#: The texts, cut to this many words, on which one call is timed.
SHORT_TEXTS, SHORT = 200, 12


class Corpus(NamedTuple):
    """Every sample has a list of labels. `names` has each label that can be predicted."""

    name: str
    train: Split
    test: Split
    names: dict[Any, str]
    parents: dict[Any, Any]

    @property
    def is_single(self) -> bool:
        return all(len(labels) == 1 for labels in self.train.y)

    def flags(self, y: list[list[Any]]) -> Any:
        labels = {*self.names, *(label for each in (*self.train.y, *self.test.y) for label in each)}
        return MultiLabelBinarizer(classes=sorted(labels), sparse_output=True).fit_transform(y)


class Answers(NamedTuple):
    """Each test sample's five best labels, and the labels that it is given."""

    best: list[list[Any]]
    chosen: list[list[Any]]


def corpus(name: str, folder: str | None) -> Corpus:
    folder = folder or os.environ.get("PYSTRUCT_DISTRO_DATA")
    if not folder:
        raise SystemExit("name the folder of corpora with --data; docs/benchmarks.md lists them")
    splits = []
    for split in ("train", "test"):
        X, y = read(Path(folder, f"{name}-{split}.{'svm' if name == 'bibtex' else 'jsonl'}.gz"))
        splits.append(
            Split(X, [list(each) if isinstance(each, list | set) else [each] for each in y])
        )
    if name == "bibtex":
        return Corpus(name, *splits, {}, {})
    seen = {label for labels in splits[0].y for label in labels}
    names, parents = read_label_names(str(Path(folder, f"{name}-names.tsv")), seen)
    inner = set(parents.values()) - seen
    return Corpus(name, *splits, {k: v for k, v in names.items() if k not in inner}, parents)


def fitted(data: Corpus, named: bool = True, **settings: Any) -> DistroClassifier:
    X, y = data.train
    if named and data.names:
        settings = {"labels": list(data.names), "label_names": data.names} | settings
    elif data.names:  # or the labels themselves would be read as names
        settings["label_names"] = {label: "" for labels in y for label in labels}
    return DistroClassifier(**settings).fit(X, [each[0] for each in y] if data.is_single else y)


def answers(model: DistroClassifier, data: Corpus) -> Answers:
    best = [[label for label, _ in pairs] for pairs in model.predict_k_best(data.test.X, 5)]
    chosen = model.predict(data.test.X)
    return Answers(best, [[label] for label in chosen.tolist()] if data.is_single else chosen)


def scores(found: Answers, data: Corpus) -> dict[str, str]:
    """Macro F1 is over the labels of the test set."""
    gold, five, chosen = map(data.flags, (data.test.y, *found))
    first = data.flags([labels[:1] for labels in found.best])
    rare = np.flatnonzero(data.flags(data.train.y).getnnz(axis=0) < RARE)
    tested = np.flatnonzero(gold.getnnz(axis=0))
    shares = {
        "P@1": gold.multiply(first).sum() / gold.shape[0],
        "P@5": gold.multiply(five).sum() / gold.shape[0] / 5,
        "Micro F1": f1_score(gold, chosen, average="micro"),
        "Macro F1": f1_score(gold, chosen, labels=tested, average="macro", zero_division=0),
        "Rare R@5": gold.multiply(five)[:, rare].sum() / max(gold[:, rare].sum(), 1),
    }
    return {
        title: f"{100 * share:.{2 if title == 'P@5' else 1}f}" for title, share in shares.items()
    }


def show(title: str, rows: list[dict[str, Any]]) -> None:
    harness.table(title, list(rows[0]), [list(row.values()) for row in rows])


def row(data: Corpus, system: str, found: Answers) -> dict[str, Any]:
    result = {"Set": data.name, "System": system, **scores(found, data)}
    harness.note(" ".join(result.values()))
    return result


class Omikuji:
    """Omikuji's defaults on tf-idf of words and of 3 to 5 characters; on yso-big, words alone."""

    def __init__(self, data: Corpus, named: bool) -> None:
        import omikuji

        X, y = data.train
        if named and data.names:
            X, y = [*X, *data.names.values()], [*y, *([label] for label in data.names)]
        parts = [TfidfVectorizer(sublinear_tf=True, dtype=np.float32)]
        if data.name != "yso-big":
            characters = {"analyzer": "char_wb", "ngram_range": (3, 5), "min_df": 2}
            parts.append(TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **characters))
        steps = [] if sparse.issparse(X) else [make_union(*parts)]
        self.features, self.labels = make_pipeline(*steps, Normalizer()), MultiLabelBinarizer()
        rows, flags = (
            self.features.fit_transform(X),
            self.labels.set_params(sparse_output=True).fit_transform(y),
        )
        readable = rows.getnnz(axis=1) > 0  # its reader refuses a sample with no feature
        rows, flags = rows[readable], flags[readable]
        with tempfile.NamedTemporaryFile() as file, _silenced():
            file.write(f"{rows.shape[0]} {rows.shape[1]} {flags.shape[1]}\n".encode())
            write = partial(dump_svmlight_file, rows, flags, file, multilabel=True)
            self.writing = cpu_timed(write)[1]
            file.flush()
            self.model = omikuji.Model.train_on_data(file.name, n_threads=1)
        self.model.init_prediction_thread_pool(1)

    def best(self, X: Any, k: int) -> list[list[tuple[int, float]]]:
        pairs = (
            zip(x.indices.tolist(), x.data.tolist(), strict=True)
            for x in self.features.transform(X)
        )
        return [self.model.predict(each, top_k=k) for each in pairs]

    def answers(self, data: Corpus) -> Answers:
        """One threshold gives the test set as many labels a sample as training has."""
        found, names = self.best(data.test.X, 50), self.labels.classes_.tolist()
        ranked = sorted((score for pairs in found for _, score in pairs), reverse=True)
        least = ranked[round(len(found) * np.mean(list(map(len, data.train.y))))]
        chosen = [
            [names[j] for j, score in pairs if score > least and not data.is_single]
            or [names[pairs[0][0]]]
            for pairs in found
        ]
        return Answers([[names[j] for j, _ in pairs[:5]] for pairs in found], chosen)

    def size(self, folder: str) -> int:
        """Count its files, and the compressed vocabulary without which it could read no text."""
        with _silenced():
            self.model.save(folder)
        files = sum(path.stat().st_size for path in Path(folder).iterdir())
        return files + len(zlib.compress(pickle.dumps(self.features)))


@contextmanager
def _silenced() -> Iterator[None]:
    """Omikuji writes its progress straight to both streams."""
    sys.stdout.flush()
    with open(os.devnull, "w") as nowhere:
        kept = {stream: os.dup(stream) for stream in (1, 2)}
        try:
            for stream in kept:
                os.dup2(nowhere.fileno(), stream)
            yield
        finally:
            for stream, copy in kept.items():
                os.dup2(copy, stream)
                os.close(copy)


def cpu_timed(function: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def latency(data: Corpus, best: Callable[[Any, int], Any]) -> float:
    """Return the milliseconds for the best five labels of one short text."""
    X = data.test.X[:SHORT_TEXTS]
    calls = list(X) if sparse.issparse(X) else [[" ".join(text.split()[:SHORT])] for text in X]
    best(calls[0], 5)
    return 1000 * cpu_timed(lambda: [best(call, 5) for call in calls])[1] / len(calls)


def our_run(data: Corpus) -> tuple[Answers, float, int, float]:
    model, seconds = cpu_timed(lambda: fitted(data))
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        size = path.stat().st_size
    return answers(model, data), seconds, size, latency(data, model.predict_k_best)


def omikuji_run(data: Corpus) -> tuple[Answers, float, int, float]:
    model, seconds = cpu_timed(lambda: Omikuji(data, True))
    with tempfile.TemporaryDirectory() as folder:
        size = model.size(folder)
    seconds -= model.writing  # it reads its samples only from a file
    return model.answers(data), seconds, size, latency(data, model.best)


def peer(folder: str | None) -> None:
    small = corpus("yso1k", folder)
    our_run(small._replace(train=small.train.sample(300)))  # loads the compiled code
    rows = []
    for data in (corpus(name, folder) for name in SETS):
        for system, run in ("Ours", our_run), ("Omikuji", omikuji_run):
            (found, seconds, size, delay), peak, _ = harness.isolated(partial(run, data))
            costs = {
                "Fit, s": f"{seconds:.1f}",
                "Peak, MB": f"{peak:.0f}",
                "File, MB": f"{size / 1e6:.1f}",
                "One text, ms": f"{delay:.2f}",
            }
            rows.append(row(data, system, found) | costs)
            harness.note(str(costs))
    show("With the labels' names", rows)


def unnamed(folder: str | None) -> None:
    rows = []
    for data in (corpus(name, folder) for name in SETS[:5]):
        rows.append(row(data, "Ours", answers(fitted(data, False), data)))
        rows.append(row(data, "Omikuji", Omikuji(data, False).answers(data)))
    show("With no names", rows)


def vectors(folder: str | None) -> None:
    rows = []
    for data in (corpus(name, folder) for name in SETS):
        systems = {"One-hot": {"label_vectors": "one-hot"}, "Label vectors": {}}
        systems |= {"And the tree": {"label_parents": data.parents}} if data.parents else {}
        for system, settings in systems.items():
            rows.append(row(data, system, answers(fitted(data, **settings), data)))
    show("What the label vectors add to the names", rows)


def encoder(folder: str | None) -> None:
    rows = []
    for data in (corpus(name, folder) for name in SETS[:6] if name != "yso-big"):
        rows.append(row(data, "MiniLM", answers(fitted(data, encoder=ENCODER), data)))
    show("With an encoder", rows)


def vocabulary(folder: str | None) -> None:
    """Declare only the labels that training has, or all; and train on so few that most are new."""
    data, rows = corpus("jobs-esco", folder), []
    for n in (None, 300):
        part = data._replace(train=data.train.sample(n))
        seen = sorted({labels[0] for labels in part.train.y})
        for declared, labels in ("those seen", seen), ("all", list(data.names)):
            system = f"{len(part.train.y):,} texts; {declared}, {len(labels):,}"
            rows.append(row(part, system, answers(fitted(part, labels=labels), part)))
    show("Declaring labels that have no example", rows)


def made_up(n: int, m: int) -> Corpus:
    """Each label has four words, two of which name it. A text has two labels, and noise."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (50_000, 7), np.uint8)
    words = letters.view("S7").ravel().astype(str)
    topics = rng.integers(len(words), size=(m, 4))
    y = (m * rng.random((n + 1000, 2)) ** 2).astype(int)
    noise = (len(words) * rng.random((len(y), 12)) ** 4).astype(int)
    telling = topics[y].reshape(len(y), 8)
    telling = np.where(rng.random(telling.shape) < 0.5, telling, noise[:, :8])
    X = [" ".join(text) for text in words[np.c_[telling, noise[:, 8:]]].tolist()]
    y = list(map(set, y.tolist()))
    names = {j: " ".join(pair) for j, pair in enumerate(words[topics[:, :2]].tolist())}
    return Corpus("made-up", Split(X[:n], y[:n]), Split(X[n:], y[n:]), names, {})


def scale(folder: str | None) -> None:
    def run(n: int, m: int) -> tuple[float, str]:
        data = made_up(n, m)
        model, seconds = cpu_timed(lambda: fitted(data))
        return seconds, scores(answers(model, data), data)["P@1"]

    run(500, 500)  # loads the compiled code
    rows = []
    for n, m in (10**4, 10**4), (10**4, 10**5), (10**5, 10**5):
        (seconds, first), peak, _ = harness.isolated(partial(run, n, m))
        rows.append([f"{n:,}", f"{m:,}", f"{seconds:.1f}", f"{peak:.0f}", first])
        harness.note(str(rows[-1]))
    harness.table("Made-up labels", ["Texts", "Labels", "Fit, s", "Peak, MB", "P@1"], rows)


PARTS = {each.__name__: each for each in (peer, unnamed, vectors, encoder, vocabulary, scale)}

if __name__ == "__main__":
    options = harness.arguments(__doc__, PARTS)
    for part in options.parts:
        PARTS[part](options.data)
