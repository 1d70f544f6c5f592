"""Do label vectors help? The estimators with no setting, beside their own one-hot models.

The part "pictures" writes penn-tags.png and newsgroups.png to the current folder.
"""

import harness  # isort: skip

from collections.abc import Callable
from functools import partial
from itertools import chain
from statistics import mean, median
from typing import Any

import corpora
import numpy as np
from corpora import Split, Task
from sklearn.feature_extraction.text import TfidfVectorizer

from pystruct_distro import DistroClassifier, DistroTagger

TREEBANKS = ("el-morph", "got-morph", "eu-morph")


def fitted(make: Callable[..., Any], task: Task, seeds: int) -> tuple[Any, float, float]:
    """Return the first seed's model, the mean test accuracy and the median seconds."""
    runs = [harness.timed(partial(make(random_state=s).fit, *task.train)) for s in range(seeds)]
    accuracy = mean(100 * model.score(*task.test) for model, _ in runs)
    return runs[0][0], accuracy, median(seconds for _, seconds in runs)


def numbered(task: Task) -> tuple[Task, list[str]]:
    """Replace a treebank's tags by shuffled integers; return the tag of each integer too."""
    tags = sorted({*chain(*task.train.y), *chain(*task.test.y)})
    tags = np.random.RandomState(0).permutation(tags).tolist()
    numbers = {tag: j for j, tag in enumerate(tags)}
    splits = (Split(X, [[numbers[tag] for tag in own] for own in y]) for X, y in task[:2])
    return Task(*splits), tags


def same_part_of_speech(tagger: DistroTagger, tags: list[str]) -> tuple[float, float]:
    """Say how often a label's nearest has its part of speech, and how often a random one has."""
    heads = {j: tags[j].split("|")[0] for j in tagger.classes_}
    nearest = mean(heads[j] == heads[tagger.nearest_labels(j, 1)[0][0]] for j in heads)
    sizes, m = np.unique(list(heads.values()), return_counts=True)[1], len(heads)
    return 100 * nearest, 100 * (sizes * (sizes - 1)).sum() / m / (m - 1)


def treebanks(data: str | None, seeds: int) -> None:
    rows, one_hot = [], partial(DistroTagger, label_vectors="one-hot")
    for name in TREEBANKS:
        named = corpora.treebank(name, data)
        task, tags = numbered(named)
        for make in (DistroTagger, one_hot):  # compiles
            make().fit(*task.train.sample(300))
        _, plain, plain_seconds = fitted(one_hot, task, seeds)
        tagger, shared, seconds = fitted(DistroTagger, task, seeds)
        # The same numbers, with the real names dealt out among them at random.
        dealt = np.random.RandomState(1).permutation(tags).tolist()
        others = [
            fitted(partial(DistroTagger, label_names=dict(enumerate(dealt))), task, seeds),
            fitted(partial(DistroTagger, n_rounds=0), named, seeds),
            fitted(DistroTagger, named, seeds),
        ]
        scores = (f"{score:.2f}" for score in (plain, shared, *(other[1] for other in others)))
        nearest = "{:.0f}%, {:.0f}%".format(*same_part_of_speech(tagger, tags))
        rows.append(
            [name, len(tagger.classes_), *scores, f"{seconds / plain_seconds:.1f}", nearest]
        )
        harness.note(str(rows[-1]))
    header = ["Task", "Labels", "Numbered, one-hot", "Numbered", "Misnamed", "Named, frozen"]
    header += ["Named", "Time over one-hot", "Nearest label has the part of speech, by chance"]
    harness.table("Treebanks", header, rows)


def as_tfidf(train: Split, test: Split) -> Task:
    words = TfidfVectorizer(sublinear_tf=True).fit(train.X)
    return Task(*(Split(words.transform(X), np.array(y)) for X, y in (train, test)))


def few_posts(train: Split, n: int, seed: int) -> Split:
    """Draw n posts from each group."""
    order, y = np.random.RandomState(seed).permutation(len(train.y)), np.array(train.y)
    return train.take(np.concatenate([order[y[order] == group][:n] for group in np.unique(y)]))


def three_ways(tasks: list[Task], estimator: Any) -> list[str]:
    """Score one-hot, numbered labels and named ones, with a seed for each task."""
    scores = []
    for seed, task in enumerate(tasks):
        names = np.unique(task.train.y)
        train, test = (Split(X, names.searchsorted(y)) for X, y in task[:2])
        each = [{"label_vectors": "one-hot"}, {}, {"label_names": names.tolist()}]
        scores.append([estimator(random_state=seed, **s).fit(*train).score(*test) for s in each])
    return [f"{100 * score:.2f}" for score in np.mean(scores, axis=0)]


def classes(data: str | None, seeds: int) -> None:
    rows = []
    for name in ("banking77", "clinc150"):
        for split in ("train5", "train10", "train"):
            task = as_tfidf(*(corpora.intents(name, part, data) for part in (split, "test")))
            rows.append([f"{name}, {split}", *three_ways([task] * seeds, DistroClassifier)])
    train, test = corpora.posts(data)
    for n in (10, 100):
        tasks = [as_tfidf(few_posts(train, n, seed), test) for seed in range(seeds)]
        rows.append([f"news, {n} a group", *three_ways(tasks, DistroClassifier)])
    rows.append(["news, all", *three_ways([as_tfidf(train, test)] * seeds, DistroClassifier)])
    harness.table("Word tf-idf", ["Task", "One-hot", "Numbered", "Named"], rows)


def few_tags(data: str | None, seeds: int) -> None:
    tasks = {"letters": corpora.letters(), "eu-case": corpora.treebank("eu-case", data)}
    tasks["en-xpos, 500 sentences"] = corpora.treebank("en-xpos", data, 500)
    tasks["en-xpos"] = corpora.treebank("en-xpos", data)
    rows = []
    for name, task in tasks.items():
        makers = (partial(DistroTagger, label_vectors=v) for v in ("one-hot", "auto", "likeness"))
        rows.append([name, *(f"{fitted(make, task, seeds)[1]:.2f}" for make in makers)])
    harness.table("Fewer tags", ["Task", "One-hot", "Default", "From likeness"], rows)


def pictures(data: str | None, seeds: int) -> None:
    """The models see numbers in place of names, so all that they show comes from the examples."""
    from pystruct_distro.plotting import plot_label_map

    task, tags = numbered(corpora.treebank("en-xpos", data))
    news = as_tfidf(*corpora.posts(data)).train
    groups, y = np.unique(news.y, return_inverse=True)
    shown = {
        "penn-tags": (DistroTagger, task.train, tags, ["NN", "NNS", "VBD", "VBZ", "JJR", "WDT"]),
        "newsgroups": (DistroClassifier, (news.X, y), groups.tolist(), groups[[0, 4, 7, 10, 11]]),
    }
    for name, (estimator, train, names, examples) in shown.items():
        model = estimator(label_vectors="likeness").fit(*train)
        titles = [names[j] for j in model.classes_]
        plot_label_map(model.label_vectors_, titles).figure.savefig(f"{name}.png", dpi=80)
        nearest = (model.nearest_labels(names.index(label), 3) for label in examples)
        rows = [", ".join(names[j] for j, _ in own) for own in nearest]
        harness.table(name, ["Label", "Nearest"], zip(examples, rows, strict=True))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (treebanks, classes, few_tags, pictures)}
    options = harness.arguments(__doc__, parts)
    for name in options.parts:
        parts[name](options.data, options.seeds)
