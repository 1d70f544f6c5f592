"""Data frames of made-up tickets, beside scikit-learn's ColumnTransformer and LinearSVC."""

import harness  # isort: skip

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import corpora
import numpy as np
import pandas as pd
from corpora import Split
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.svm import LinearSVC

from pystruct_distro import DistroClassifier

TEXTS, CATEGORIES, NUMBERS = ["subject", "body"], ["channel", "plan"], ["amount", "age"]
WORDS = np.array(
    [a + b + c + d for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrst" for d in "aeiou"]
)
N_SCORED = 2000

Maker = Callable[[int, np.random.Generator], Split]


def texts(topics: np.ndarray, length: int, share: float, rng: np.random.Generator) -> list[str]:
    """Make texts in which a ``share`` of the words are among their topic's ten."""
    common = 400 + (rng.zipf(1.3, (len(topics), length)) * 37) % 1400
    telling = (10 * topics[:, None] + rng.integers(10, size=common.shape)) * 7 % 400
    return [
        " ".join(row) for row in WORDS[np.where(rng.random(common.shape) < share, telling, common)]
    ]


def parts(n: int, rng: np.random.Generator) -> Split:
    """Each of four columns holds one part of a label, and two hold nothing. There are 48 labels."""
    product, action, plan = (
        rng.integers(4, size=n),
        rng.integers(3, size=n),
        rng.integers(4, size=n),
    )
    amount = rng.lognormal(4, 1, n).round(2)
    X = {"subject": texts(product, 5, 0.5, rng), "body": texts(4 + action, 30, 0.15, rng)}
    X |= {"channel": rng.choice(["mail", "chat", "phone"], n), "plan": WORDS[plan]}
    X |= {"amount": amount, "age": rng.integers(1, 900, n)}
    return Split(pd.DataFrame(X), ((product * 3 + action) * 2 + plan // 2) * 2 + (amount > 60))


def hints(n: int, rng: np.random.Generator) -> Split:
    """Every column hints at one of 12 labels, and a tenth of all cells are missing."""
    y = rng.integers(12, size=n)

    def noisy(values: np.ndarray, n_values: int) -> np.ndarray:
        return WORDS[
            np.where(rng.random(n) < 0.6, values % n_values, rng.integers(n_values, size=n))
        ]

    X = {"subject": texts(y, 5, 0.12, rng), "body": texts(y // 2, 30, 0.05, rng)}
    X |= {"channel": noisy(y, 3), "plan": noisy(y // 3, 4)}
    X |= {"amount": rng.lognormal(y % 4 * 0.7, 0.7), "age": rng.normal(100 + 20 * (y % 2), 15)}
    return Split(pd.DataFrame(X).mask(rng.random((n, 6)) < 0.1), y)


def made_up(make: Maker, n: int, rng: np.random.Generator) -> list[Split]:
    return [make(size, rng) for size in (n, N_SCORED, N_SCORED)]


def useless_columns(folder: str | None, rng: np.random.Generator) -> list[Split]:
    """Real texts, beside made-up columns that say nothing of their labels."""
    splits = [corpora.intents("banking77", name, folder) for name in ("train10", "dev", "test")]
    numbers = np.unique(splits[0].y).searchsorted  # The peer cannot use the labels' names.
    return [
        Split(parts(len(y), rng).X.drop(columns="subject").assign(body=X), numbers(y))
        for X, y in splits
    ]


def transformer(X: pd.DataFrame, rich: bool) -> Any:
    """Return the usual features; if ``rich``, with characters and splines, which are like ours."""
    words: Any = TfidfVectorizer(sublinear_tf=True)
    numbers = [SimpleImputer(strategy="median"), StandardScaler()]
    if rich:
        characters = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5))
        words = make_union(words, characters)
        numbers[1] = SplineTransformer(7, degree=1, knots="quantile")
    return make_column_transformer(
        *((words, name) for name in TEXTS if name in X),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
        (make_pipeline(*numbers), NUMBERS),
    )


def filled(X: pd.DataFrame) -> pd.DataFrame:
    return X.fillna(dict.fromkeys(TEXTS + CATEGORIES, ""))


def peer(rich: bool, train: Split, dev: Split, test: Split) -> float:
    """Return the test accuracy at the ``C`` that is best on the dev set."""
    features = transformer(train.X, rich).fit(filled(train.X))
    X, X_dev, X_test = (features.transform(filled(split.X)) for split in (train, dev, test))
    fits = [LinearSVC(C=C, tol=0.01).fit(X, train.y) for C in (0.03, 0.1, 0.3, 1, 3, 10)]
    return max(fits, key=lambda fit: fit.score(X_dev, dev.y)).score(X_test, test.y)


def ours(train: Split, dev: Split, test: Split) -> float:
    return DistroClassifier().fit(*train).score(*test)


def tasks(folder: str | None) -> dict[str, Callable[[np.random.Generator], list[Split]]]:
    makers = {"Parts": parts, "Hints": hints}
    found = {f"{x}: {n:,}": partial(made_up, makers[x], n) for x in makers for n in (300, 3000)}
    return found | {"banking77: 770": partial(useless_columns, folder)}


def accuracy(folder: str | None, n_seeds: int) -> None:
    systems = {
        "`LinearSVC`: words, scaled numbers": partial(peer, False),
        "`LinearSVC`: characters and splines too": partial(peer, True),
        "**The default**": ours,
    }
    seeds = range(n_seeds)
    data = {x: [make(np.random.default_rng(s)) for s in seeds] for x, make in tasks(folder).items()}
    rows = [
        [name, *(f"{100 * np.mean([run(*one) for one in task]):.1f}" for task in data.values())]
        for name, run in systems.items()
    ]
    harness.table("Test accuracy on data frames", ["", *data], rows)


def cost() -> None:
    train, rows = hints(20_000, np.random.default_rng(0)), []
    DistroClassifier().fit(train.X[:500], train.y[:500]).predict(train.X[:9])  # compiles
    systems = {
        "`LinearSVC`: words, scaled numbers": make_pipeline(
            transformer(train.X, False), LinearSVC()
        ),
        "`LinearSVC`: characters and splines too": make_pipeline(
            transformer(train.X, True), LinearSVC()
        ),
        "**The default**": DistroClassifier(),
    }
    X = filled(train.X)
    for name, model in systems.items():
        start = time.process_time()
        model.fit(X, train.y)
        fitted = time.process_time()
        model.predict(X)
        rows.append([name, f"{fitted - start:.1f}", f"{time.process_time() - fitted:.1f}"])
    harness.table("CPU seconds on 20,000 tickets", ["", "Fit", "Predict"], rows)


if __name__ == "__main__":
    options = harness.arguments(__doc__, ["accuracy", "cost"])
    jobs = {"accuracy": partial(accuracy, options.data, options.seeds), "cost": cost}
    for part in options.parts:
        jobs[part]()
