"""Label vectors from the data, and the choice among the starts."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from pystruct_distro import DistroClassifier, DistroTagger, read
from pystruct_distro.training.data.prepare import prepare
from pystruct_distro.training.facts import Facts
from pystruct_distro.training.options import Options
from pystruct_distro.training.plan import choose
from pystruct_distro.training.vectors import likeness
from pystruct_distro.training.vectors.starts import STARTS, Start

CELLS = list(product(range(6), repeat=2))
NAMES = [f"verb{chr(97 + i)}_noun{chr(97 + j)}" for i, j in CELLS]


def intents(n, seed):
    """Rows of word counts. A label is a verb and a noun, each of which has 20 words to say it."""
    random, y = np.random.default_rng(seed), np.arange(36).repeat(n)
    X = (random.random((len(y), 400)) < 0.01).astype(float)
    for row, (verb, noun) in zip(X, np.array(CELLS)[y], strict=True):
        row[20 * np.repeat([verb, 6 + noun], 3) + random.integers(20, size=6)] = 1
    return sparse.csr_matrix(X), y


def start_of(X, y, task="classifier", **settings):
    options = Options(task=task, **settings)
    return choose(Facts.of(prepare(X, y, options), options), options).label_vectors


def test_numbered_labels_share_by_their_examples():
    train, test = intents(4, 0), intents(30, 1)
    default, one_hot = (DistroClassifier(label_vectors=s).fit(*train) for s in ("auto", "one-hot"))
    assert default.score(*test) > one_hot.score(*test) + 0.1
    nearest = [CELLS[default.nearest_labels(j, 1)[0][0]] for j in range(36)]
    assert np.equal(nearest, CELLS).any(axis=1).all()
    assert default.rank_ == 36


def test_one_example_a_label_makes_no_labels_alike_but_by_their_names():
    X, y = intents(1, 0)
    A = DistroClassifier().fit(X, y).label_vectors_
    np.testing.assert_allclose(A.T @ A, np.eye(36), atol=1e-4)
    named = DistroClassifier(label_names=NAMES, label_vectors="likeness", sep="_").fit(X, y)
    assert named.nearest_labels(0, 1)[0][1] > 0.2


def test_counts_of_common_words_do_not_make_labels_alike():
    (X, y), random = intents(4, 0), np.random.default_rng(0)
    manner = random.random((36, 30)) < 0.5  # each label's own taste in filler words
    X = sparse.hstack([X, manner[y] & (random.random((len(y), 30)) < 0.8)], format="csr")
    A = DistroClassifier().fit(X, y).label_vectors_
    pairs = np.triu_indices(36, 1)
    related = (np.array(CELLS)[:, None] == CELLS).any(axis=2)
    by_words, by_manner = (
        np.corrcoef(K[pairs], (A.T @ A)[pairs])[0, 1] for K in (related, np.corrcoef(manner))
    )
    assert by_words > 2 * by_manner


def test_names_count_only_as_far_as_the_examples_agree():
    X, y = intents(4, 0)
    dealt = np.random.default_rng(0).permutation(NAMES).tolist()
    assert start_of(X, y, label_names=NAMES) == "pairs"
    assert start_of(X, y, label_names=NAMES, rank=8) == "attributes"
    misnamed, numbered = (DistroClassifier(label_names=names).fit(X, y) for names in (dealt, None))
    np.testing.assert_allclose(misnamed.label_vectors_, numbered.label_vectors_, atol=0.01)


def test_one_hot_is_kept_where_sharing_cannot_pay(blobs):
    X, y = intents(4, 0)
    assert start_of(*blobs, label_names=["a.x", "a.y", "b.x", "b.y"]) == "one-hot"
    assert start_of(X, np.eye(36, dtype=int)[y], labels=NAMES) == "one-hot"
    many = sparse.eye(12 * 400, format="csr"), np.arange(12).repeat(400)
    assert start_of(*many) == "one-hot"
    assert start_of(many[0][::4], many[1][::4]) == "likeness"


def test_a_label_that_stands_only_in_choices_has_more_than_its_name():
    y = [["noun_one", {"noun_many", "verb"}], ["verb", {"noun_many", "noun_one"}]]
    A = DistroTagger().fit([["a", "b"], ["c", "d"]], y).label_vectors_
    np.testing.assert_allclose(A, np.eye(3))


def test_few_span_tags_share_their_attributes_only_where_that_pays(spans):
    assert start_of(*spans, task="tagger") == "one-hot"
    assert start_of(*spans, task="tagger", loss="log") == "pairs"
    assert start_of(*spans, task="tagger", rank=4) == "attributes"


@pytest.mark.parametrize("m", [40, 600])
def test_labels_with_the_same_examples_still_differ(m):
    words = [[f"w{j // 2}", "and"] for j in range(m)]
    A = DistroTagger(features="basic").fit(words, [[j, 0] for j in range(m)]).label_vectors_
    assert len(A) == min(m, 100) and np.triu(A.T @ A, 1).max() < 0.99


def test_the_likeness_of_examples_equals_its_formula(monkeypatch):
    monkeypatch.setattr(likeness, "_BLOCK", 7)
    random, m = np.random.default_rng(0), 20
    y = [random.integers(m - 1, size=5) for _ in range(40)]
    X = [np.c_[random.random((5, 300)) < 0.01, random.normal(size=5)] for _ in y]
    options, weights = Options(task="tagger", labels=range(m), C=1), random.integers(1, 4, 40)
    found = prepare(X, y, options, weights).likeness

    sums, pairs, counts = np.zeros((m - 1, 301)), np.zeros((m - 1, m - 1)), np.zeros((m - 1, 1))
    for rows, labels, weight in zip(X, y, weights, strict=True):
        np.add.at(sums, labels, weight * rows)
        np.add.at(counts, labels, weight)
        np.add.at(pairs, (labels[:-1], labels[1:]), weight)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def by_rarity(table, power):
        rarity = np.log(len(table) / (table != 0).sum(axis=0).clip(1))
        return unit(np.sign(table) * abs(table) ** power * rarity)

    rare = by_rarity(sums, 0.25)
    views = [
        (likeness.MEAN, sums / counts),
        (likeness.RARE * np.count_nonzero(rare) / np.count_nonzero(sums), rare),
        (likeness.NEIGHBOURS, np.c_[by_rarity(pairs, 0.5), by_rarity(pairs.T, 0.5)]),
    ]
    rows = unit(np.hstack([share**0.5 * unit(view - view.mean(axis=0)) for share, view in views]))
    np.testing.assert_allclose(found, np.pad(rows @ rows.T, (0, 1)), atol=1e-4)


def test_a_new_start_is_one_function_and_one_line(blobs, monkeypatch):
    corners = np.array([[1.0, 0, -1, 0], [0, 1, 0, -1]])
    monkeypatch.setitem(STARTS, "corners", lambda data, settings: Start(corners))
    assert (
        DistroClassifier(label_vectors="corners", n_rounds=0).fit(*blobs).label_vectors_ == corners
    ).all()


def test_numbered_greek_tags(data_dir):
    train, test = (read(data_dir / f"el_gdt-{s}.conllu", label="morph") for s in ("train", "test"))
    tags = sorted(
        {tag for _, y in (train, test) for own in y for tag in own}, key=lambda t: t[::-1]
    )
    numbers = {tag: j for j, tag in enumerate(tags)}
    train, test = ((X, [[numbers[tag] for tag in own] for own in y]) for X, y in (train, test))
    tagger = DistroTagger().fit(*train)
    assert len(tagger.label_vectors_) == 100 and tagger.score(*test) > 0.919
