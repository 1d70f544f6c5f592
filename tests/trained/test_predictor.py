"""`load_predictor`: the estimator's answers, few imports, threads and forks."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pystruct_distro import DistroClassifier, DistroTagger, load, load_predictor

TEXTS = ["my card is lost", "a lost card", "send my money", "money was sent", "hello", "hi"] * 3
LABELS = list("aabbcc") * 3


@pytest.fixture
def models(spans, blobs, tmp_path):
    """The path of each kind of model, with samples for it."""
    cases = {
        "texts": (DistroClassifier(loss="log"), TEXTS, LABELS),
        "sets": (DistroClassifier(loss="log"), TEXTS, [[label, "d"] for label in LABELS]),
        "tagger": (DistroTagger(loss="log"), *spans),
        "rows": (DistroClassifier(loss="log"), *blobs),
    }
    for name, (model, X, y) in cases.items():
        model.fit(X, y).save(tmp_path / name)
    return {name: (str(tmp_path / name), X) for name, (_, X, _) in cases.items()}


def test_it_has_each_of_the_estimators_methods_of_prediction(models):
    for path, X in models.values():
        estimator, predictor = load(path), load_predictor(path)
        np.testing.assert_array_equal(predictor.classes_, estimator.classes_)
        for name in dir(estimator):
            if name.startswith(("predict", "decision_function", "sequence_probability")):
                given = ["Ada visits Lima"] if name == "predict_spans" else X
                arguments = (given, 2) if name == "predict_k_best" else (given,)
                answers = (getattr(model, name)(*arguments) for model in (predictor, estimator))
                np.testing.assert_equal(*answers)


def test_one_text_gets_the_answer_that_it_gets_among_others(models):
    predictor = load_predictor(models["texts"][0])
    texts = [*TEXTS, "", "?", "money card", "hi, é 股"]
    together = predictor.predict(texts)
    for i, text in enumerate(texts):
        np.testing.assert_array_equal(predictor.predict([text]), together[i : i + 1], strict=True)


def test_threads_share_it_from_its_first_answer_on(models):
    for path, X in models.values():
        batches = [X[i : i + 1 + i % 3] for i in range(len(X))] * 10
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(load_predictor(path).predict, batches))
        np.testing.assert_equal(together, list(map(load_predictor(path).predict, batches)))


@pytest.mark.parametrize("name", ["texts", "tagger"])
def test_it_imports_little_and_answers_after_a_fork(models, name):
    path, X = models[name]
    code = f"""
import gc, os, sys
from pystruct_distro import load_predictor
predictor, X = load_predictor({path!r}), {X!r}
expected = list(predictor.predict(X))
heavy = {{"sklearn", "pystruct", "cvxopt", "pandas", "scipy.sparse"}} & set(sys.modules)
assert not heavy and gc.isenabled(), heavy
if {hasattr(os, "fork")}:
    if not (child := os.fork()):
        sys.exit(list(predictor.predict(X)) != expected)
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
