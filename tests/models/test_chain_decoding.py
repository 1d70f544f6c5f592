"""The k best, max-marginals and constraints of chains, against enumeration."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oracles
from pystruct_distro import DistroChainCRF
from pystruct_distro.inference import decoder, threads
from structures import BY_NAME, each, random_weights

BIO = ["O", "B-X", "I-X"]
both_orders = each(["chain", "chain-undirected", "chain-order2"])


def sentence(n):
    return np.random.default_rng(n).standard_normal((n, 5))


def constraint_sets(n):
    """Yield keyword arguments, each with the literal test of a labelling."""
    choices = [[None, [0, 2], 1, {1, 2}][t % 4] for t in range(n)]
    mask = np.array([[[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 1, 1]][t % 4] for t in range(n)], bool)
    mask = mask.reshape(n, 3)
    banned = [(0, 0), (2, 1)]
    banned_mask = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0]], bool)

    def chosen(y):
        return mask[np.arange(n), y].all()

    def linked(y):
        return not set(itertools.pairwise(y)) & set(banned)

    def valid(y):
        return (0, 2) not in itertools.pairwise([0, *y])

    yield {}, lambda y: True
    yield {"allowed": choices}, chosen
    yield {"allowed": mask}, chosen
    yield {"forbidden": banned}, linked
    yield {"forbidden": banned_mask}, linked
    yield {"bio": BIO}, valid
    yield (
        {"allowed": mask, "forbidden": banned, "bio": BIO},
        lambda y: chosen(y) and linked(y) and valid(y),
    )


@both_orders
@pytest.mark.parametrize("n", range(6))
@pytest.mark.parametrize("ties", [False, True])
def test_constrained_decoding_equals_enumeration(case, n, ties):
    model = case.initialized(rank=None if ties else 2)
    x, w = sentence(n), random_weights(model, n)
    x, w = (x.round(), w.round()) if ties else (x, w)
    every, scores = oracles.enumerate_scores(case, model.A, x, w)
    for arguments, keeps in constraint_sets(n):
        table = {tuple(y): score for y, score in zip(every, scores, strict=True) if keeps(y)}
        ranked = sorted(table.values(), reverse=True)
        y, score = model.inference(x, w, return_energy=True, **arguments)
        assert_allclose([table[tuple(y)], score], ranked[0], atol=1e-9)

        for k in (1, 8, 1000):
            found, found_scores = model.k_best(x, w, k, **arguments)
            assert len(set(map(tuple, found))) == len(found) == min(k, len(table))
            assert_allclose(found_scores, ranked[:k], atol=1e-9)
            assert_allclose([table[tuple(y)] for y in found], found_scores, atol=1e-9)

        expected = np.full((n, 3), -np.inf)
        for y, score in table.items():
            np.maximum.at(expected, (np.arange(n), np.array(y, int)), score)
        assert_allclose(model.max_marginals(x, w, **arguments), expected, atol=1e-9)


@pytest.mark.parametrize("order", [1, 2])
def test_spans_are_closed_when_the_labels_have_ends(order):
    names = ["O", "B-X", "I-X", "E-X", "S-X"]
    model = DistroChainCRF(5, 5, order=order)
    found, _ = model.k_best(sentence(3), random_weights(model), 200, bio=iter(names))
    expected = {"".join(y) for y in itertools.product("OS", repeat=3)}
    expected |= {"BIE", "BEO", "BES", "OBE", "SBE"}
    assert sorted("".join(names[label][0] for label in y) for y in found) == sorted(expected)


@both_orders
def test_any_threads_and_chunks_give_the_same_labels(case, monkeypatch):
    model, (X, _) = case.initialized(rank=2), case.data(400)
    X[101] = X[399] = X[0][:0]
    w = random_weights(model)
    allowed = [[[0, 1], *[None] * (len(x) - 1)] if i % 2 == 0 else None for i, x in enumerate(X)]
    rules = {"bio": BIO, "forbidden": [(1, 1)]}
    expected = [model.inference(x, w, allowed=a, **rules) for x, a in zip(X, allowed, strict=True)]
    for n_threads, entries in itertools.product((1, 2, 5), (1, 1000, 10**6)):
        monkeypatch.setattr(threads, "n_threads", lambda n=n_threads: n)
        monkeypatch.setattr(decoder, "_CHUNK_ENTRIES", entries)
        found = model.batch_inference(X, w, allowed=allowed, **rules)
        assert list(map(len, found)) == list(map(len, X))
        assert_array_equal(np.hstack(found), np.hstack(expected))


@both_orders
@pytest.mark.parametrize("allowed", [[0, 2, None], [2], [None, [], None, None]])
def test_unsatisfiable_constraints_name_the_sentence(case, allowed, monkeypatch):
    monkeypatch.setattr(decoder, "_CHUNK_ENTRIES", 1)
    model, x = case.initialized(), sentence(len(allowed))
    w, rules = random_weights(model), {"allowed": allowed, "bio": BIO}
    with pytest.raises(ValueError, match="sentence 300: no labelling satisfies"):
        model.batch_inference([x] * 302, w, allowed=[None] * 300 + [allowed, None], bio=BIO)
    for method, *rest in ((model.inference,), (model.max_marginals,), (model.k_best, 3)):
        with pytest.raises(ValueError, match="sentence 0: no labelling satisfies"):
            method(x, w, *rest, **rules)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"allowed": [None]}, "sentence 0 has 2 tokens but allowed labels for 1"),
        ({"allowed": [None, 3]}, "token 1: 3 is not one of the model's 3 labels"),
        ({"allowed": [[-1], None]}, "token 0: -1 is not"),
        ({"allowed": ["B-X", None]}, "'B-X' is not"),
        ({"allowed": np.ones((2, 4), bool)}, r"must have shape \(2, 3\)"),
        ({"allowed": np.eye(2, 3, dtype=int)}, "dtype bool"),
        ({"forbidden": [(0, 1, 2)]}, "must be a .from, to. pair"),
        ({"forbidden": [{0, 1}]}, "must be a .from, to. pair"),
        ({"forbidden": [(0, 3)]}, "3 is not one of the model's 3 labels"),
        ({"bio": True}, "names of the 3 labels"),
        ({"bio": set(BIO)}, "in order"),
        ({"bio": ["NOUN", "VERB", "ADJ"]}, "'NOUN' is not a span tag"),
        ({"constraints": [("XOR", [0], [0], [False])]}, "ad3"),
        ({"constraints": [("XOR", [0], [0], [False])], "bio": BIO}, "do not mix"),
    ],
)
def test_bad_constraints(arguments, message):
    model = BY_NAME["chain"].initialized()
    with pytest.raises(ValueError, match=message):
        model.inference(sentence(2), random_weights(model), **arguments)


def test_k_must_be_positive():
    model = BY_NAME["chain"].initialized()
    with pytest.raises(ValueError, match="k must be"):
        model.k_best(sentence(2), random_weights(model), 0)


@pytest.mark.parametrize(
    "scores",
    [
        [np.zeros((2, 3)), np.zeros((2, 2))],
        [np.zeros((2, 0)), np.zeros((0, 0))],
        [np.zeros(3), np.zeros((3, 3))],
        [np.zeros((2, 3)), np.full((3, 3), np.nan)],
    ],
)
def test_decode_checks_its_tables(scores):
    with pytest.raises(ValueError, match="tables"):
        DistroChainCRF().decode(None, scores, False)


def test_a_sentence_too_long_for_second_order_is_refused(limit_memory):
    limit_memory(1e8)
    model = DistroChainCRF(100, 5, order=2, rank=2)
    with pytest.raises(ValueError, match="sentence 1 has 1,000 tokens.*Split it"):
        model.batch_inference([sentence(2), sentence(1000)], random_weights(model))


def test_memory_does_not_grow_with_tokens_times_labels(monkeypatch):
    monkeypatch.setattr(threads, "n_threads", lambda: 2)
    model, X = DistroChainCRF(200, 5), [10 * sentence(20)] * 2000
    w = random_weights(model)
    Y = model.batch_inference(X[:1], w) * len(X)
    model.batch_loss_augmented_inference(X[:1], Y[:1], w)  # loading the kernels allocates too
    tracemalloc.start()
    try:
        model.batch_joint_feature(X, model.batch_loss_augmented_inference(X, Y, w))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 40_000 * 200 / 4
