"""A row for each rule of the plan."""

import io
from dataclasses import FrozenInstanceError, fields, replace
from pathlib import Path

import pytest
from pystruct.learners import SubgradientSSVM

from pystruct_distro import DistroClassifier, DistroTagger, load
from pystruct_distro.learners.solvers import LearnerBackend
from pystruct_distro.training import plan as rules
from pystruct_distro.training.facts import Facts
from pystruct_distro.training.options import Options
from pystruct_distro.training.plan import candidates, choose

TEXTS = Facts(
    kind="rows", inputs="documents", n_labels=77, n_nodes=770, n_features=9000, median_count=10
)
ROWS = replace(TEXTS, inputs="matrices", n_labels=12, n_features=50, has_dense_rows=True)
SETS = replace(TEXTS, kind="label sets", n_labels=20)
WORDS = replace(TEXTS, kind="chains", inputs="words", n_labels=400, reads_tags=True)
SPANS = replace(WORDS, n_labels=9, has_spans=True, shares_attributes=True)
PARTS = {"has_few_attributes": True, "names_agree": True}


def options_for(facts, **settings):
    return Options(task="tagger" if facts.kind == "chains" else "classifier", **settings)


@pytest.mark.parametrize(
    ("facts", "changes", "settings", "expected"),
    [
        (TEXTS, {}, {}, {"weights": "dense", "loss": "hinge", "C": 3.75, "scale": False}),
        (TEXTS, {"n_labels": 500}, {}, {"weights": "sparse", "loss": "log"}),
        (TEXTS, {"n_labels": 500}, {"rank": 50}, {"weights": "dense"}),
        (SETS, {"n_labels": 50}, {}, {"weights": "sparse"}),
        (SETS, {"n_labels": 50, "has_dense_rows": True}, {}, {"weights": "sparse"}),
        (TEXTS, {"n_labels": 30}, {}, {"loss": "squared_hinge", "C": 3.0}),
        (TEXTS, {"has_only_named_labels": True}, {}, {"loss": "squared_hinge"}),
        (TEXTS, {}, {"l1": 1}, {"loss": "squared_hinge"}),
        (ROWS, {"n_labels": 256}, {}, {"loss": "squared_hinge"}),
        (ROWS, {"n_labels": 257}, {}, {"loss": "hinge", "rank": 256}),
        (ROWS, {}, {"rank": 3}, {"loss": "hinge", "rank": 3, "n_rounds": 10}),
        (WORDS, {}, {}, {"loss": "hinge", "label_vectors": "likeness", "rank": 100, "C": 0.07}),
        (WORDS, {"has_nested_spans": True}, {}, {"C": 0.07}),
        (WORDS, {"has_nested_spans": True, "nodes_per_sample": 200}, {}, {"C": 0.03}),
        (WORDS, {}, {"l1": 1}, {"loss": "log"}),
        (WORDS, PARTS, {}, {"label_vectors": "pairs", "n_rounds": 3}),
        (WORDS, PARTS, {"rank": 20}, {"label_vectors": "attributes", "n_rounds": 10}),
        (WORDS, {"median_count": 400}, {}, {"label_vectors": "one-hot", "n_rounds": 0}),
        (WORDS, {"median_count": 400, "has_few_features": True}, {}, {"n_rounds": 10}),
        (WORDS, {"reads_tags": False}, {}, {"C": 0.2}),
        (WORDS, {"reads_tags": False}, {"label_vectors": "one-hot"}, {"C": 0.1}),
        (WORDS, {"inputs": "features"}, {}, {"scale": True}),
        (SPANS, {}, {}, {"label_vectors": "one-hot", "C": 0.07, "calibrate": True}),
        (SPANS, {}, {"loss": "log"}, {"label_vectors": "pairs", "C": 2}),
        (SPANS, {}, {"rank": 5}, {"label_vectors": "attributes"}),
        (SPANS, {"n_labels": 13}, {}, {"label_vectors": "pairs", "C": 0.1}),
        (SPANS, {"n_labels": 72, "median_count": 400}, {}, {"label_vectors": "one-hot"}),
        (SPANS, {}, {"backend": LearnerBackend(SubgradientSSVM(None))}, {"calibrate": True}),
        (SPANS, {"is_batch": True}, {}, {"calibrate": False}),
        (ROWS, {"n_features": 2, "has_few_features": True}, {}, {"n_rounds": 0}),
        (SETS, {}, {}, {"label_vectors": "one-hot"}),
        (TEXTS, {"n_labels": 10}, {}, {"label_vectors": "one-hot"}),
        (TEXTS, {"n_labels": 10, "has_unseen_labels": True}, {}, {"label_vectors": "likeness"}),
        (TEXTS, {"is_batch": True}, {}, {"label_vectors": "one-hot"}),
        (TEXTS, {}, {"nuclear_penalty": 1}, {"n_rounds": 10}),
        (TEXTS, {}, {"label_vectors": {"a": [1]}}, {"label_vectors": "given"}),
        (TEXTS, {"has_named_examples": True}, {}, {"use_names": True}),
        (TEXTS, {"has_named_examples": True, "names_are_doubtful": True}, {}, {"use_names": False}),
        (TEXTS, {"weight_unit": 0.01}, {}, {"C": 375}),
        (ROWS, {"scaled_row_length": 2, "row_length": 10}, {}, {"scale": True, "C": 0.3}),
        (ROWS, {"scaled_row_length": 2, "row_length": 10}, {"scale": False}, {"C": 0.012}),
        (ROWS, {"n_nodes": 4800}, {}, {"C": 4.8}),
        (ROWS, {"n_nodes": 10**6}, {"loss": "hinge"}, {"C": 15}),
        (ROWS, {}, {"C": 7}, {"C": 7, "scale": True, "calibrate": True}),
        (ROWS, {}, {"calibrate": False}, {"scale": True, "calibrate": False}),
        (ROWS, {}, {"backend": LearnerBackend(SubgradientSSVM(None))}, {"calibrate": False}),
    ],
)
def test_rules(facts, changes, settings, expected):
    facts = replace(facts, **changes)
    plan = choose(facts, options_for(facts, **settings))
    assert {name: getattr(plan, name) for name in expected} == expected
    assert all(plan.reasons[name] for name in expected)


@pytest.mark.parametrize(
    ("facts", "settings", "expected"),
    [
        (TEXTS, {}, ["label_vectors"]),
        (replace(TEXTS, has_named_examples=True), {"rank": 9}, ["use_names"]),
        (replace(ROWS, columns_differ=True), {}, ["scale", "loss", "label_vectors"]),
        (replace(ROWS, columns_differ=True, n_labels=3), {"scale": True, "loss": "hinge"}, []),
        (replace(TEXTS, has_unseen_labels=True), {}, []),
    ],
)
def test_candidates_never_overrule_a_setting(facts, settings, expected):
    options = options_for(facts, **settings)
    offered = candidates(facts, options, choose(facts, options))
    assert [name for each in offered for name in each] == expected


def test_the_plan_is_frozen_printed_and_saved(blobs, spans):
    for model in (DistroClassifier(C=2).fit(*blobs), DistroTagger(C=2).fit(*spans)):
        with pytest.raises(FrozenInstanceError):
            model.plan_.C = 1
        assert ["C=2.0", "as", "given"] in map(str.split, str(model.plan_).splitlines())
        assert model.plan_.rank == len(model.label_vectors_)
        model.save(file := io.BytesIO())
        file.seek(0)
        assert str(load(file).plan_) == str(model.plan_)


def test_the_manual_has_every_choice_and_the_rules_numbers():
    page = (Path(__file__).parents[2] / "docs/defaults.md").read_text("utf-8")
    numbers = [rules.MANY_LABELS, rules.ENOUGH_EXAMPLES, rules.MAX_CLASSIFIER_RANK, rules.TEXTS_C]
    numbers += [*rules.UNIT_C.values(), *rules.MOST_GROWTH.values()]
    assert all(f" {number:g}" in page for number in numbers)
    choices = {each.name for each in fields(choose(TEXTS, options_for(TEXTS)))}
    choices -= {"reasons", "n_rounds", "runtime"}
    assert not [name for name in choices if name not in page]
