"""Every front end reads a file's labels, and scores a model, in the same way.

The files are made up. They are noisy, so that no score is 0 or 1, and the test files have gaps and
labels that training lacks. The oracles here count by hand, with no help from the package's scorer.
"""

import json
import random
import re
from functools import partial
from typing import Any, NamedTuple

import pytest

from pystruct_distro import (
    DistroClassifier,
    DistroTagger,
    compare,
    evaluate,
    load,
    load_predictor,
    read,
    span_f1_scorer,
)
from pystruct_distro.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore:.*(left out|stopped|cross)")

TOPICS = {"pets": "cat dog fur", "space": "moon star orbit", "food": "rice soup oven"}
NAMES = {"PER": ["Ada", "Bo Lind", "Cy"], "LOC": ["Oslo", "New Delhi", "Lima"]}


def documents(rng, is_test, most):
    """Yield texts with up to `most` topics each; None for a gap."""
    for i in range(45):
        topics = rng.sample(sorted(TOPICS), rng.randint(1, most))
        words = [rng.choice(TOPICS[topic].split()) for topic in topics * 2]
        if rng.random() < 0.2:
            topics = [rng.choice(sorted(TOPICS))]
        if is_test and i % 7 == 0:
            topics = [*topics[: most - 1], "unseen"]
        yield " ".join([*words, f"w{i}"]), None if i % 11 == 5 else topics


def one_label(rng, is_test):
    rows = documents(rng, is_test, 1)
    return "text,label\n" + "".join(f"{text},{''.join(labels or ())}\n" for text, labels in rows)


def several_labels(rng, is_test):
    rows = documents(rng, is_test, 2)
    return "".join(json.dumps({"text": text, "labels": labels}) + "\n" for text, labels in rows)


def svmlight(rng, is_test, most):
    columns = " ".join(TOPICS.values()).split()
    lines = []
    for text, topics in documents(rng, is_test, most):
        labels = ",".join(str([*TOPICS, "unseen"].index(topic)) for topic in topics or ["pets"])
        features = "".join(f" {j}:1" for j, word in enumerate(columns, 1) if word in text)
        lines.append(f"{labels}{features}\n")
    return "".join(lines)


def phrases(rng, is_test):
    """Yield sentences as lists of a phrase and its type, or None."""
    for i in range(45):
        person, place = (rng.choice(NAMES[kind]) for kind in ("PER", "LOC"))
        kind = "LOC" if rng.random() < 0.8 else "PER"
        kind = "UNSEEN" if is_test and i % 7 == 0 else kind
        verb = rng.choice(["dog likes", "cat left"])
        yield [(person, "PER"), ("'s", None), (verb, None), (place, kind), (".", None)]


def columns(rng, is_test, spans):
    lines = []
    for i, sentence in enumerate(phrases(rng, is_test)):
        for phrase, kind in sentence:
            for t, word in enumerate(phrase.split()):
                tag = (f"{'BI'[t]}-{kind}" if kind else "O") if spans else kind or "WORD"
                lines.append(f"{word}\t{'-100' if i % 5 == 1 and word == '.' else tag}\n")
        lines.append("\n")
    return "".join(lines)


def raw_texts(rng, is_test, nested=False):
    lines = []
    for i, sentence in enumerate(phrases(rng, is_test)):
        text, spans = "", []
        for phrase, kind in sentence:
            text += "" if phrase in ("'s", ".") or not text else " "
            spans += [[len(text), len(text) + len(phrase), kind]] if kind else []
            text += phrase
        if nested:
            spans.append([0, text.index("'s") + 6, "PET"])
        if nested and is_test and i % 4 == 0:  # One that crosses that, and two within a word.
            at = text.index("'s") + 3
            spans += [[at, at + 8, "ACT"], [at, at + 1, "PER"], [at + 1, at + 3, "PER"]]
        lines.append(json.dumps({"text": text, "label": spans}) + "\n")
    return "".join(lines)


def accuracy(gold, found):
    return sum(map(str.__eq__, gold, found)) / len(gold)


def word_accuracy(gold, found):
    pairs = [pair for pair in zip(sum(gold, []), sum(found, []), strict=True) if pair[0]]
    return accuracy(*zip(*pairs, strict=True))


def f1(gold, found):
    expected, guessed = ({(i, x) for i, xs in enumerate(y) for x in xs} for y in (gold, found))
    return 2 * len(expected & guessed) / (len(expected) + len(guessed))


def tag_f1(gold, found):
    """The gaps are full stops, which lie in no span."""

    def spans(tags):
        return [(m.start(), m[0]) for m in re.finditer(r"B-(...) (I-\1 )*", spelt(tags))]

    def spelt(tags):
        return "".join(f"{tag or 'O':5.5} " for tag in tags)

    return f1(list(map(spans, gold)), list(map(spans, found)))


class Kind(NamedTuple):
    estimator: Any
    metric: str
    oracle: Any
    train: Any
    test: Any = None  # If it is of another kind.


KINDS = {
    "one label": Kind(DistroClassifier, "accuracy", accuracy, one_label),
    "several labels": Kind(DistroClassifier, "micro_f1", f1, several_labels),
    "svmlight": Kind(DistroClassifier, "accuracy", accuracy, partial(svmlight, most=1)),
    "svmlight, several": Kind(DistroClassifier, "micro_f1", f1, partial(svmlight, most=2)),
    "sentences": Kind(DistroTagger, "accuracy", word_accuracy, partial(columns, spans=False)),
    "span tags": Kind(DistroTagger, "span_f1", tag_f1, partial(columns, spans=True)),
    "raw texts": Kind(DistroTagger, "span_f1", f1, raw_texts),
    "nested spans": Kind(DistroTagger, "span_f1", f1, partial(raw_texts, nested=True)),
    "tags, then texts": Kind(DistroTagger, "span_f1", f1, partial(columns, spans=True), raw_texts),
}


class Case:
    """A kind's two files, and what `read` makes of them."""

    def __init__(self, kind, folder):
        self.kind, self.model_path = kind, folder / "model.npz"
        self.paths = folder / "train", folder / "test"
        self.paths[0].write_text(kind.train(random.Random(0), False))
        self.paths[1].write_text((kind.test or kind.train)(random.Random(1), True))
        self.train, self.test = map(read, self.paths)
        self.has_texts = kind.metric == "span_f1" and kind.oracle is f1

    def predict(self, model):
        X = self.test[0]
        return list(model.predict_spans(X) if self.has_texts else model.predict(X))

    def by_hand(self, model):
        score = self.kind.oracle(self.test[1], self.predict(model))
        assert 0.3 < score < 1
        return pytest.approx(score)


@pytest.fixture(params=KINDS)
def case(request, tmp_path):
    return Case(KINDS[request.param], tmp_path)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


def test_train_evaluate_and_score_agree_with_fit(case, run):
    fitted = case.kind.estimator().fit(*case.train)
    run("train", case.paths[0], "-o", case.model_path)
    loaded = load(case.model_path)
    assert loaded.classes_.tolist() == fitted.classes_.tolist()
    assert case.predict(loaded) == case.predict(fitted)

    scores = json.loads(run("evaluate", case.model_path, case.paths[1], "--json").out)
    assert scores[case.kind.metric] == case.by_hand(fitted)
    assert scores["by_label_frequency"][0]["count"] > 0  # The unseen labels were not dropped.
    for model in (fitted, loaded, load_predictor(case.model_path)):
        assert evaluate(model, *case.test).scores == scores
    printed = run("evaluate", case.model_path, case.paths[1]).out
    assert printed.splitlines() == str(evaluate(fitted, *case.test)).splitlines()
    assert re.match(rf"\D+1? +{scores[case.kind.metric]:.2%}", printed)

    assert loaded.score(*case.test) == scores["span_f1" if case.has_texts else "accuracy"]
    if case.kind.metric == "span_f1":
        assert span_f1_scorer(loaded, *case.test) == scores["span_f1"]


def test_the_dev_score_is_that_of_the_model_that_is_kept(case, run):
    X_dev, y_dev = case.test
    fitted = case.kind.estimator().fit(*case.train, X_dev=X_dev, y_dev=y_dev)
    score = evaluate(fitted, X_dev, y_dev).scores[case.kind.metric]
    assert score == case.by_hand(fitted)
    assert score in fitted.dev_scores_
    said = run("train", case.paths[0], "--dev", case.paths[1], "-o", case.model_path).err
    assert f" {score:.2%}, trained in" in said
    assert case.predict(load(case.model_path)) == case.predict(fitted)


def test_compare_scores_the_default_system_as_evaluate_does(case, run):
    expected = evaluate(case.kind.estimator().fit(*case.train), *case.test).scores
    limits = "--seeds", 1, "--time-limit", 0
    printed = json.loads(run("compare", *case.paths, *limits, "--json").out)
    for scores in (compare(case.train, case.test, seeds=1, time_limit=0).scores, printed):
        [system] = [row for row in scores["systems"] if row["name"] == scores["default"]]
        assert scores["metric"] == case.kind.metric
        assert system[case.kind.metric]["mean"] == expected[case.kind.metric]
        if not case.has_texts:  # There `evaluate` also cuts words where a span ends.
            assert system["accuracy"]["mean"] == expected["accuracy"]
            assert scores["count"] == expected["count"]
