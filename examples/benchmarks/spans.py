"""Entities from raw text: WNUT-17 joined into texts against its own tokens; LitBank; and speed."""

import harness  # isort: skip

import tracemalloc
from functools import partial
from itertools import accumulate, chain
from statistics import mean

import corpora

from pystruct_distro import DistroTagger, span_f1_scorer


def as_texts(split: corpora.Split, size: int = 1) -> corpora.Split:
    """Join words by spaces, and every ``size`` sentences by line breaks; turn tags into spans."""
    X, y = [], []
    for i in range(0, len(split.X), size):
        sentences, tags = split.X[i : i + size], chain(*split.y[i : i + size])
        words, spans = list(chain(*sentences)), []
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        for word, start, tag in zip(words, starts, tags, strict=False):
            if tag != "O":
                spans.append(
                    (spans.pop()[0] if tag[0] == "I" else start, start + len(word), tag[2:])
                )
        X.append("\n".join(map(" ".join, sentences)))
        y.append(spans)
    return corpora.Split(X, y)


def accuracy(task: corpora.Task, seeds: int) -> list[list[str]]:
    forms = {"tokens": lambda split: split, "texts": as_texts}
    forms["texts of 20 sentences"] = partial(as_texts, size=20)
    rows = []
    for trained_on, form in forms.items():
        dev = dict(zip(("X_dev", "y_dev"), form(task.dev), strict=True))
        for name, extra in (("no", {}), ("yes", dev)):
            taggers = [DistroTagger(random_state=seed) for seed in range(seeds)]
            taggers = [tagger.fit(*form(task.train), **extra) for tagger in taggers]
            tests = [form(task.test) for form in forms.values()]
            scores = (mean(span_f1_scorer(each, *test) for each in taggers) for test in tests)
            rows.append([trained_on, name, *(f"{100 * score:.1f}" for score in scores)])
            harness.note(" ".join(rows[-1]))
    return rows


def scaling(task: corpora.Task) -> list[list[str]]:
    train = as_texts(task.train)
    tagger, document = DistroTagger().fit(*train), "\n".join(train.X * 3)
    tagger.predict_spans([document[:100]])
    rows = []
    for n in (100_000, 1_000_000):
        tag = partial(tagger.predict_spans, [document[:n]])
        [(_, seconds)] = harness.race(3, tag)
        tracemalloc.start()
        tag()
        rows.append([f"{n:,}", f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"])
        tracemalloc.stop()
    return rows


def nested(task: corpora.Task, seeds: int) -> list[list[str]]:
    outermost = [
        [
            x
            for x in spans
            if not any(a <= x[0] and x[1] <= b and x[:2] != (a, b) for a, b, _ in spans)
        ]
        for spans in task.train.y
    ]
    rows = []
    for name, y, vectors in (
        ("The outermost spans", outermost, "auto"),
        ("All spans, one-hot", task.train.y, "one-hot"),
        ("All spans", task.train.y, "auto"),
    ):
        taggers = (DistroTagger(label_vectors=vectors, random_state=x) for x in range(seeds))
        score = mean(tagger.fit(task.train.X, y).score(*task.test) for tagger in taggers)
        rows.append([name, f"{100 * score:.1f}"])
    return rows


if __name__ == "__main__":
    options = harness.arguments(__doc__, ("accuracy", "nested", "scaling"))
    wnut = corpora.wnut(options.data)
    if "accuracy" in options.parts:
        header = ["Trained on", "Dev set", "Tested on tokens", "On texts", "On texts of 20"]
        harness.table("Span F1 on WNUT-17", header, accuracy(wnut, options.seeds))
    if "nested" in options.parts:
        rows = nested(corpora.litbank(options.data), options.seeds)
        harness.table("Span F1 on all of LitBank's spans", ["Trained on", "Span F1"], rows)
    if "scaling" in options.parts:
        harness.table("One document", ["Characters", "Seconds", "Peak MB"], scaling(wnut))
