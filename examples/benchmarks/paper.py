"""The three experiments of Srikumar and Manning (2014), as docs/paper.md shows them.

"news", "english" and "basque" are the paper's tables. "stock" and "letters" use pystruct's own
learner. "ranks" and "sizes" write accuracy-by-rank.png and gain-by-size.png to the current folder.
"""

import harness  # isort: skip

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import chain
from statistics import mean, median
from typing import Any, NamedTuple

import corpora
import numpy as np
from corpora import Split, Task
from pystruct.learners import OneSlackSSVM
from pystruct.models import ChainCRF, MultiClassClf
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from systems import Settings, tuned, warm_up

from pystruct_distro import (
    DistroChainCRF,
    DistroClassifier,
    DistroMultiClass,
    DistroSSVM,
    DistroTagger,
    DualCoordinateSSVM,
)
from pystruct_distro.comparison import demo
from pystruct_distro.text.features import token_features

#: The nuclear penalties that are tried after 0. The objectives are in the thousands.
PENALTIES = (1.0, 10.0)
#: The dimensions of the posts for ``MultiClassClf``, which takes dense rows only.
N_COMPONENTS = 400


class Experiment(NamedTuple):
    """A task, the paper's ranks for it, the values of ``C`` to try, and what the pictures show."""

    title: str
    corpus: str
    ranks: tuple[int, ...]
    Cs: tuple[float, ...]
    drawn_ranks: tuple[int, ...]
    drawn_sizes: tuple[int, ...]


EXPERIMENTS = {
    "news": Experiment(
        "20 Newsgroups", "news", (19, 15, 10), (0.3, 1.0, 3.0), (5, 7, 10, 15, 19), (200, 700, 3000)
    ),
    "english": Experiment(
        "English XPOS",
        "en-xpos",
        (19, 15),
        (0.05, 0.1, 0.2),
        (7, 10, 15, 19, 30, 45),
        (100, 500, 2500),
    ),
    "basque": Experiment(
        "Basque UPOS+Case",
        "eu-case",
        (58,),
        (0.1, 0.2, 0.4),
        (10, 15, 30, 58, 90),
        (100, 400, 1500),
    ),
}


class System(NamedTuple):
    """A way to train: ``make(seed, **settings)`` gives a model.

    Its settings are chosen by fitting ``twin`` in its place, if that is the same model but quicker.
    """

    name: str
    make: Callable[..., Any]
    rank: int | None = None
    is_seeded: bool = True
    twin: Callable[..., Any] | None = None


class Run(NamedTuple):
    """One fit's accuracy and mean accuracy on a label, in percent; its size and CPU time."""

    accuracy: float
    by_label: float
    n_weights: int
    seconds: float


class AsWritten:
    """The paper's algorithm: a random ``A``, then ``w`` and ``A`` in turn.

    It takes tf-idf rows with numbered labels, or sentences of words with their tags.
    """

    def __init__(self, seed: int, rank: int, C: float, nuclear_penalty: float = 0.0) -> None:
        self.seed, self.rank, self.C, self.nuclear_penalty = seed, rank, C, nuclear_penalty

    def fit(self, X: Any, y: Any) -> "AsWritten":
        self.is_tagger = isinstance(X, list)
        self.labels = np.unique(flat(y))
        A = np.random.default_rng(self.seed).standard_normal((self.rank, len(self.labels)))
        if self.is_tagger:
            self.features = CountVectorizer(analyzer=list, dtype=np.float64)
            X = by_sentence(self.features.fit_transform(named_features(X)), X)
            y = [self.labels.searchsorted(tags) for tags in y]
        model = (DistroChainCRF if self.is_tagger else DistroMultiClass)(label_vectors=A)
        learner = DualCoordinateSSVM(model, self.C, random_state=self.seed)
        self.ssvm = DistroSSVM(learner, 10, self.nuclear_penalty, "fixed_w", step_size=0.35)
        self.w = self.ssvm.fit(X, y).w
        return self

    def predict(self, X: Any) -> Any:
        if self.is_tagger:
            X = by_sentence(self.features.transform(named_features(X)), X)
        return self.labels[flat(self.ssvm.predict(X))]


def named_features(sentences: Iterable[Sequence[str]]) -> Iterable[list[str]]:
    return chain.from_iterable(map(token_features, sentences))


def by_sentence(rows: Any, sentences: Sequence[Sequence[str]]) -> list[Any]:
    ends = np.cumsum([len(words) for words in sentences])
    return [rows[end - len(words) : end] for words, end in zip(sentences, ends, strict=True)]


def flat(y: Any) -> np.ndarray:
    """Return the labels of all samples, or of all tokens, as one array."""
    return np.asarray(y) if np.ndim(y[0]) == 0 else np.concatenate(y)


def estimator(name: str, seed: int, **settings: Any) -> Any:
    """Return our estimator under the hinge, on the features that `AsWritten` has."""
    if name == "news":
        as_given = {"scale": False, "fit_intercept": False, "calibrate": False}
        return DistroClassifier(loss="hinge", random_state=seed, **as_given, **settings)
    return DistroTagger(features="basic", random_state=seed, **settings)


def svm(name: str) -> System:
    return System("Structured SVM", partial(estimator, name, label_vectors="one-hot"))


def ours(name: str, rank: int) -> System:
    return System("Our default", partial(estimator, name, rank=rank), rank)


@cache
def load(name: str, folder: str | None) -> Task:
    if name == "letters":
        return corpora.letters()
    corpus = EXPERIMENTS[name].corpus
    return corpora.news(folder) if corpus == "news" else corpora.treebank(corpus, folder)


def tuning_sets(task: Task) -> tuple[Split, Split]:
    """Return what to train on and what to score while settings are chosen; never the test set.

    Without a dev set, the last third of each newsgroup is held out, or every third word.
    """
    if task.dev is not None:
        return task.train, task.dev
    y = task.train.y
    held = np.arange(len(y)) % 3 == 0
    if np.ndim(y[0]) == 0:
        for label in np.unique(y):
            rows = np.flatnonzero(y == label)
            held[rows] = np.arange(len(rows)) >= 2 * len(rows) / 3
    return task.train.take(np.flatnonzero(~held)), task.train.take(np.flatnonzero(held))


def run(model: Any, train: Split, test: Split) -> Run:
    start = time.process_time()
    model.fit(*train)
    seconds = time.process_time() - start
    true, found = flat(test.y), flat(model.predict(test.X))
    by_label = recall_score(true, found, labels=np.unique(true), average="macro")
    n_weights = model.n_weights_ if hasattr(model, "n_weights_") else model.w.size
    return Run(100 * np.mean(true == found), 100 * by_label, n_weights, seconds)


def choose(system: System, task: Task, Cs: Sequence[float], penalties: Sequence[float]) -> Settings:
    """Choose ``C`` on dev with the first seed, and then the nuclear penalty."""
    stages = [[{"C": C} for C in Cs]]
    if system.rank:
        stages.append([{"nuclear_penalty": penalty} for penalty in penalties])
    train, dev = tuning_sets(task)
    harness.note(f"{system.name}, rank {system.rank}")
    make = system.twin or system.make
    return tuned(stages, lambda settings: run(make(0, **settings), train, dev).accuracy)


def runs(system: System, settings: Settings, task: Task, seeds: int) -> list[Run]:
    models = (system.make(seed, **settings) for seed in range(seeds if system.is_seeded else 1))
    return [run(model, task.train, task.test) for model in models]


def accuracy(found: Iterable[Run]) -> float:
    return mean(one.accuracy for one in found)


def compare(
    title: str,
    systems: Sequence[System],
    task: Task,
    seeds: int,
    Cs: Sequence[float],
    penalties: Sequence[float] = (),
) -> None:
    """Print a row for each system. The gain is over the first, and ± is half the seeds' range."""
    rows, results = [], []
    for system in systems:
        settings = choose(system, task, Cs, penalties)
        found = runs(system, settings, task, seeds)
        results.append(found)
        scores = [one.accuracy for one in found]
        row = {
            "System": system.name,
            "Rank": system.rank or "",
            "`C`": f"{settings['C']:g}",
            "Penalty": f"{settings.get('nuclear_penalty', 0):g}" if system.rank else "",
            "Accuracy": f"{mean(scores):.2f} ± {np.ptp(scores) / 2:.2f}",
            "Gain": f"{mean(scores) - accuracy(results[0]):+.2f}" if rows else "",
            "By label": f"{mean(one.by_label for one in found):.2f}",
            "Weights": f"{found[0].n_weights:,}",
            "Fit (s)": f"{median(one.seconds for one in found):.1f}",
        }
        if not penalties:
            del row["Penalty"]
        rows.append(list(row.values()))
        harness.note(str(rows[-1]))
    harness.table(title, list(row), rows)


def experiment(name: str, folder: str | None, seeds: int) -> None:
    """One of the paper's tables."""
    shown = EXPERIMENTS[name]
    systems = [svm(name)]
    for rank in shown.ranks:
        systems += [System("As written", partial(AsWritten, rank=rank), rank), ours(name, rank)]
    compare(shown.title, systems, load(name, folder), seeds, shown.Cs, PENALTIES)


def one_slack_systems(stock: Any, model: Any, ranks: Iterable[int], tol: float) -> list[System]:
    """Return a stock model, ours in its place, and ours with vectors, under ``OneSlackSSVM``."""

    def plain(model: Any, seed: int, C: float) -> OneSlackSSVM:
        return OneSlackSSVM(model(), C=C, tol=tol)

    def driven(rank: int, seed: int, C: float) -> DistroSSVM:
        return DistroSSVM(OneSlackSSVM(model(rank=rank, random_state=seed), C=C, tol=tol))

    return [
        System(f"`{stock.__name__}`", partial(plain, stock), None, False, partial(plain, model)),
        System(f"`{model.__name__}`", partial(plain, model), is_seeded=False),
        *(System("Under `DistroSSVM`", partial(driven, rank), rank) for rank in ranks),
    ]


def stock(folder: str | None, seeds: int) -> None:
    """The newsgroups under pystruct's learner, as the leading components of their tf-idf."""
    train, test, _ = load("news", folder)
    reduce = make_pipeline(TruncatedSVD(N_COMPONENTS, n_iter=2, random_state=0), Normalizer())
    reduce.fit(train.X)
    task = Task(*(Split(reduce.transform(X), y) for X, y in (train, test)))
    systems = one_slack_systems(MultiClassClf, DistroMultiClass, (19, 15, 10), tol=0.01)
    for system in systems:  # compiles
        system.make(0, C=1e-3).fit(*task.train.sample(500))
    compare("20 Newsgroups under OneSlackSSVM", systems, task, seeds, (0.3, 1.0, 3.0))


def letters(folder: str | None, seeds: int) -> None:
    systems = one_slack_systems(ChainCRF, DistroChainCRF, (25, 15), tol=0.1)
    for system in systems:  # compiles
        system.make(0, C=1e-3).fit(*demo.letters(0)[0])
    compare("The letters", systems, load("letters", folder), seeds, (0.03, 0.1, 0.3))


def panels(share_y: bool) -> tuple[Any, Any]:
    """Return a figure, and its axes for each experiment."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    return figure, figure.subplots(1, len(EXPERIMENTS), sharey=share_y)


def draw_line(axes: Any, x: Sequence[int], by_seed: Any, label: str) -> None:
    """Draw the mean over seeds, in a band from the worst seed to the best."""
    by_seed = np.array(by_seed)
    (line,) = axes.plot(x, by_seed.mean(axis=1), "o-", label=label)
    worst, best = by_seed.min(axis=1), by_seed.max(axis=1)
    axes.fill_between(x, worst, best, color=line.get_color(), alpha=0.2)
    axes.set_xscale("log")
    axes.set_xticks(x, [f"{tick:,}" for tick in x])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    harness.table(
        f"{axes.get_title()}: {label}", list(map(str, x)), [by_seed.mean(axis=1).round(2)]
    )


def ranks(folder: str | None, seeds: int) -> None:
    """Accuracy against rank. Every rank has the ``C`` that dev chooses for the SVM."""
    figure, all_axes = panels(share_y=False)
    for axes, (name, shown) in zip(all_axes, EXPERIMENTS.items(), strict=True):
        task = load(name, folder)
        settings = choose(svm(name), task, shown.Cs, ())
        found = [runs(ours(name, rank), settings, task, seeds) for rank in shown.drawn_ranks]
        axes.set(title=shown.title, xlabel="Rank")
        by_seed = [[one.accuracy for one in at_rank] for at_rank in found]
        draw_line(axes, shown.drawn_ranks, by_seed, "Our default")
        baseline = accuracy(runs(svm(name), settings, task, seeds))
        axes.axhline(baseline, color="0.3", linestyle="--", label="Structured SVM")
    all_axes[0].set_ylabel("Test accuracy (%)")
    all_axes[0].legend(loc="lower right")
    figure.savefig("accuracy-by-rank.png", dpi=100)


def gains(name: str, task: Task, size: int, seeds: int) -> list[list[float]]:
    """Return the gain over the SVM of each seed's sample: at the paper's rank, and with no rank."""
    shown = EXPERIMENTS[name]
    samples = [task._replace(train=task.train.sample(size, seed)) for seed in range(seeds)]
    m = min(len(np.unique(flat(sample.train.y))) for sample in samples)
    unranked = System("No rank", partial(estimator, name))
    scores = []
    for system in (svm(name), ours(name, min(shown.ranks[0], m)), unranked):
        settings = choose(system, samples[0], shown.Cs, ())
        models = (system.make(seed, **settings) for seed in range(seeds))
        pairs = zip(models, samples, strict=True)
        scores.append([run(model, sample.train, task.test).accuracy for model, sample in pairs])
    return np.subtract(scores[1:], scores[0]).tolist()


def sizes(folder: str | None, seeds: int) -> None:
    """The gain against the amount of training data. Each point has its own ``C``."""
    figure, all_axes = panels(share_y=True)
    for axes, (name, shown) in zip(all_axes, EXPERIMENTS.items(), strict=True):
        whole = load(name, folder)
        train, dev = tuning_sets(whole)  # a third of a small sample is too little to choose C on
        task = Task(train, whole.test, dev)
        x = [*shown.drawn_sizes, len(task.train.y)]
        at_rank, unranked = zip(*(gains(name, task, size, seeds) for size in x), strict=True)
        axes.set(title=shown.title, xlabel="Posts" if name == "news" else "Sentences")
        axes.axhline(0, color="0.3", linestyle="--")
        draw_line(axes, x, at_rank, f"Rank {shown.ranks[0]}")
        draw_line(axes, x, unranked, "No rank given")
        axes.legend(loc="upper right")
    all_axes[0].set_ylabel("Gain over the SVM (points)")
    figure.savefig("gain-by-size.png", dpi=100)


if __name__ == "__main__":
    parts = {name: partial(experiment, name) for name in EXPERIMENTS}
    parts |= {part.__name__: part for part in (stock, letters, ranks, sizes)}
    options = harness.arguments(__doc__, parts)
    warm_up()
    for name in options.parts:
        parts[name](options.data, options.seeds)
