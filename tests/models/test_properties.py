"""What every structure must satisfy, against the literal recursion and enumeration."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pystruct.learners import FrankWolfeSSVM, OneSlackSSVM
from scipy import sparse

import oracles
from pystruct_distro import (
    DistroDirectionalGridCRF,
    DistroEdgeFeatureGraphCRF,
    DistroMultiLabel,
    DistroSSVM,
    DualCoordinateSSVM,
    LikelihoodLearner,
)
from pystruct_distro.core import contraction
from pystruct_distro.inference import decoder, graph
from pystruct_distro.training.solvers.problem import tally_gradient
from structures import BY_NAME, CASES, CLASS_WEIGHT, N_STATES, TREES, each, random_weights

LABEL_LOSS = np.array([[0, 0.25, 3], [1, 0, 0.5], [2, 0, 0]])


def variants(case, **arguments):
    """Yield models of each kind of vectors, and whether to give each sparse features."""
    arguments |= {"inference_method": "trws"} if "inference_method" in case.arguments else {}
    m = case.initialized().A.shape[1]
    tall = np.random.default_rng(0).standard_normal((m + 1, m))
    yield case.initialized(**arguments), False
    yield case.initialized(rank=m, **arguments), True
    yield case.initialized(rank=2, **arguments), True
    yield case.initialized(label_vectors=tall, **arguments), False


def scale(case, y_true):
    return CLASS_WEIGHT[y_true] if case.arguments.get("rescale_C") else 1


def literal_sum(case, A, X, Y, weights):
    each_sample = zip(X, Y, weights, strict=True)
    return sum(s * oracles.joint_feature(case, A, x, y) for x, y, s in each_sample)


def random_marginals(case, X):
    """Relax every other sample; the rest keep plain labels."""
    rng = np.random.default_rng(1)
    Y = []
    for i, x in enumerate(X):
        shapes = [kind.nodes.shape for kind in case.kinds(x)]
        relaxed = tuple(rng.dirichlet(np.ones(N_STATES**order), n) for n, order in shapes)
        Y.append(rng.integers(N_STATES, size=shapes[0][0]) if i % 3 == 2 else relaxed)
    return Y


@pytest.fixture(params=["few", "merged", "chunked", "merged-chunked"])
def path(request, monkeypatch):
    """Send tiny data down the paths that large data takes."""
    if "merged" in request.param:
        monkeypatch.setattr(contraction, "_FEW_PARTS", 0)
    if "chunked" in request.param:
        monkeypatch.setattr(contraction, "_CHUNK_ENTRIES", 8)


@each(CASES)
def test_joint_features_equal_the_recursion(case):
    for model, is_sparse in variants(case):
        X, Y = case.decodable(4, sparse=is_sparse)
        w, one_hot = random_weights(model), np.eye(model.A.shape[1])
        for x, y in zip(X, Y, strict=True):
            found, literal = (
                model.joint_feature(x, y, y),
                oracles.joint_feature(case, model.A, x, y),
            )
            assert (found.shape, found.dtype) == (w.shape, np.float64)
            assert_allclose(found, scale(case, y) * literal, atol=1e-12)
            expanded = model.expand_weights(w) @ oracles.joint_feature(case, one_hot, x, y)
            assert_allclose(expanded, w @ literal, atol=1e-12)
        expected = literal_sum(case, model.A, X, Y, [scale(case, y) for y in Y])
        assert_allclose(model.batch_joint_feature(X, Y, Y), expected, atol=1e-12)


@each([case for case in CASES if case.name != "grid-8"])  # there TRW-S can miss the best
def test_both_inferences_equal_enumeration(case):
    weighted = {"class_weight": CLASS_WEIGHT} if case.name in [tree.name for tree in TREES] else {}
    for model, is_sparse in variants(case, **weighted):
        w, (X, Y) = random_weights(model), case.decodable(3, sparse=is_sparse)
        # The second grid has too many labellings, and the third sample is one node.
        for i in (0, 2) if np.ndim(Y[0]) == 2 else (0, 1, 2):
            x, y = X[i], Y[i]
            every, scores = oracles.enumerate_scores(case, model.A, x, w)
            losses = np.array([model.loss(y, z.reshape(np.shape(y))) for z in every])
            for totals, (found, energy) in (
                (scores, model.inference(x, w, return_energy=True)),
                (
                    scores + losses / scale(case, y),
                    model.loss_augmented_inference(x, y, w, return_energy=True),
                ),
            ):
                assert np.shape(found) == np.shape(y)
                own = totals[(every == np.ravel(found)).all(axis=1)].item()
                assert_allclose([energy, own], totals.max())


@each([case for case in CASES if not case.multiclass])
def test_inference_keeps_to_what_is_allowed(case):
    methods = (
        ["trws", "max-product", "lp", "unary"] if "inference_method" in case.arguments else [None]
    )
    x, y = (part[0] for part in case.decodable())
    for method in methods:
        model = case.initialized(rank=2, **{"inference_method": method} if method else {})
        w = 1000 * random_weights(model)  # no penalty of a fixed size would hold these in
        first, second, *free = np.ravel(model.inference(x, w)).tolist()
        choices = case.choices(x, model.A.shape[1])
        others = [
            [q for q in own if q != best]
            for own, best in zip(choices, (first, second), strict=False)
        ]
        allowed = [others[0], others[1][0], *[None] * len(free)]
        found = np.ravel(model.batch_inference([x, x], w, allowed=[None, allowed])[1])
        assert found[0] in others[0] and found[1] == others[1][0]
        if method in ("trws", None):
            every, scores = oracles.enumerate_scores(case, model.A, x, w)
            kept = (every[:, 0] != first) & (every[:, 1] == others[1][0])
            assert_array_equal(found, every[kept][scores[kept].argmax()])
    assert_array_equal(model.inference(x, w, allowed=y.tolist()), y)
    assert_array_equal(model.inference(x, w, allowed=np.eye(model.n_states, dtype=bool)[y]), y)
    with pytest.raises(ValueError, match=" 1: no labelling satisfies"):
        model.batch_inference([x, x], w, allowed=[None, [[], *allowed[1:]]])


@each(["grid-8", "directional", "labels-cycle", "latent-nodes", "typed"])
def test_the_bound_is_above_the_best_score(case):
    model, x = case.initialized(rank=2), case.data()[0][0]
    w = random_weights(model)
    labels, score, bound = model.inference_with_bound(x, w)
    best = oracles.enumerate_scores(case, model.A, x, w)[1].max()
    assert_allclose([score, w @ model.joint_feature(x, labels)], best)
    assert bound >= score


@each([case for case in TREES if not case.multiclass])
def test_relaxed_marginals_give_the_expected_feature_and_loss(case):
    for model, is_sparse in variants(case, class_weight=CLASS_WEIGHT):
        X, Y = case.data(4, sparse=is_sparse)
        Z = random_marginals(case, X)
        expected = literal_sum(case, model.A, X, Z, np.ones(len(X)))
        assert_allclose(model.batch_joint_feature(X, Z), expected, atol=1e-12)
    for y, z, found in zip(Y, Z, model.batch_loss(Y, Z), strict=True):
        shares = z[0] if isinstance(z, tuple) else np.eye(N_STATES)[z]
        assert_allclose(found, np.take(CLASS_WEIGHT, y) @ (1 - shares[np.arange(len(y)), y]))


@each(["multiclass-rescaled", "chain-order2", "edges", "directional", "latent", "latent-nodes"])
def test_label_loss_enters_the_loss_and_the_search(case):
    model, (X, Y) = case.initialized(rank=2, label_loss=LABEL_LOSS), case.data(1)
    model.class_weight = CLASS_WEIGHT
    w, x, y, truth = random_weights(model) / 3, X[0], Y[0], case.states(X, Y)[0]
    every, scores = oracles.enumerate_scores(case, model.A, x, w)
    guesses = map(model.label_from_latent, every) if case.latent else every
    losses = np.array([oracles.loss(y, z, CLASS_WEIGHT, LABEL_LOSS) for z in guesses])
    assert_allclose([model.loss(truth, z) for z in every], losses)
    assert_allclose(model.max_loss(y), losses.max())
    best = every[(scale(case, y) * scores + losses).argmax()]
    assert_array_equal(np.ravel(model.loss_augmented_inference(x, truth, w)), best)


@each(["multiclass-rescaled", "chain"])
@pytest.mark.parametrize("learner", [DualCoordinateSSVM, LikelihoodLearner, FrankWolfeSSVM])
def test_a_label_loss_in_float32_learns_the_same(case, learner):
    X, Y = case.data(8)
    found = []
    for table in (LABEL_LOSS, LABEL_LOSS.astype(np.float32)):
        np.random.seed(0)  # noqa: NPY002 (pystruct's learner draws from it)
        model = case.model(rank=2, label_loss=table)
        w = DistroSSVM(learner(model, max_iter=200), n_rounds=0).fit(X, Y).w
        model.initialize(X, Y)
        found.append(np.r_[w, np.hstack(model.batch_loss_augmented_inference(X, Y, w))])
    assert_allclose(*found, atol=1e-9)


@each([*TREES[1::2], "chain", "directional", "labels-tree", "latent-nodes", "typed"])
def test_batch_equals_single_across_chunks(case, monkeypatch):
    monkeypatch.setattr(decoder, "_CHUNK_ENTRIES", 1)
    monkeypatch.setattr(decoder, "_SMALL_PRODUCT", 1000)
    monkeypatch.setattr(graph, "_CHUNK_PARTS", 300)
    for model, is_sparse in list(variants(case))[::2]:
        w = random_weights(model)
        X, Y = case.decodable(280 if case.multiclass else 110, sparse=is_sparse)
        plain, augmented = (
            model.batch_inference(X, w),
            model.batch_loss_augmented_inference(X, Y, w),
        )
        losses = model.batch_loss(Y, augmented)
        assert model.inference_calls == 2 * len(Y)
        for i in range(len(Y) - 1, 0, -13):
            assert_array_equal(plain[i], model.inference(X[i], w))
            assert_array_equal(augmented[i], model.loss_augmented_inference(X[i], Y[i], w))
            assert losses[i] == model.loss(Y[i], augmented[i])


@each(CASES)
def test_label_gradient_equals_finite_differences(case):
    model, (X, Y) = case.initialized(rank=2), case.decodable(3, sparse=True)
    w, shares = random_weights(model), np.array([0.5, 2.0, 1.0])
    problem, Z = model.describe_structure(X, Y, shares), model.batch_inference(X, w)
    weights, shares = problem.structure.layout.unpack(w, model.A), problem.weights
    true_scores = [
        w @ oracles.joint_feature(case, model.A, x, y) for x, y in zip(X, Y, strict=True)
    ]
    assert_allclose(problem.most_violated(weights).true_scores, true_scores)

    def margin(A):
        return w @ (literal_sum(case, A, X, Z, shares) - literal_sum(case, A, X, Y, shares))

    found = tally_gradient(weights, problem.combine([np.concatenate(list(Z), axis=None)], [1.0]))
    assert_allclose(found, oracles.finite_differences(margin, model.A), atol=1e-7)


@each(["chain-order2", "edges-symmetries"])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_large_data_takes_other_paths_to_the_same_features_and_gradient(case, is_sparse, path):
    X, Y = case.data(3, sparse=is_sparse)
    Y[0][:] = 1  # one label in every slot of a part
    for rank in (None, 2):
        model = case.initialized(rank=rank)
        expected = literal_sum(case, model.A, X, Y, np.ones(3))
        assert_allclose(model.batch_joint_feature(X, Y), expected, atol=1e-12)
    w, problem, Z = random_weights(model), model.describe_structure(X, Y), random_marginals(case, X)
    found = tally_gradient(problem.structure.layout.unpack(w, model.A), problem.combine([Z], [1.0]))
    expected = oracles.finite_differences(
        lambda A: w @ literal_sum(case, A, X * 2, Z + Y, [1] * 3 + [-1] * 3), model.A
    )
    assert_allclose(found, expected, atol=1e-7)


@each(["labels", "labels-tree"])
@pytest.mark.parametrize("rank", [None, 2])
def test_the_dual_learner_reaches_the_literal_optimum(case, rank):
    (X, Y), shares = case.data(sparse=True), np.arange(8) / 4
    ssvm = DualCoordinateSSVM(case.model(rank=rank), C=0.3, tol=1e-3)
    ssvm.fit(X, sparse.csr_array(Y), sample_weight=shares)
    literal = oracles.objective(case, ssvm.model.A, X, Y, ssvm.w, 0.3, shares)
    assert_allclose([ssvm.primal_objective_curve_[-1], ssvm.objective_curve_[-1]], literal, 1e-3)
    assert ssvm.predict(X).shape == Y.shape


@each(["directional", "labels", "labels-cycle", "typed"])
@pytest.mark.parametrize("learner", [DualCoordinateSSVM, OneSlackSSVM])
@pytest.mark.parametrize("rank", [None, 2])
def test_learning_the_vectors_lowers_the_literal_objective(case, learner, rank):
    X, Y = (part[:1] + part[2:] if "labels" not in case.name else part for part in case.data(5))
    base = learner(case.model(rank=rank, inference_method="trws"), C=0.3, tol=0.01)
    ssvm = DistroSSVM(base, n_rounds=2).fit(X, Y)
    assert ssvm.objective_curve_[-1] < ssvm.objective_curve_[0]
    literal = oracles.objective(case, ssvm.A, X, Y, ssvm.w, 0.3)
    assert_allclose(ssvm.objective_curve_[-1], literal, rtol=0.01)
    assert pickle.loads(pickle.dumps(ssvm)).score(X, Y) == ssvm.score(X, Y)


def test_a_large_directional_grid_shares_tables_and_matches_its_graph():
    rng = np.random.default_rng(0)
    grid, model = rng.standard_normal((40, 30, 2)), DistroDirectionalGridCRF(30, 2, "trws", 8)
    w = random_weights(model)
    (_, nodes), (edges, directions) = model.parts(grid)
    graph = nodes, edges, sparse.csr_array(directions)  # sparse edges get a table each
    same = DistroEdgeFeatureGraphCRF(30, 2, 4, ("trws", {"max_iter": 2}))
    found = model.set_params(inference_method=same.inference_method).inference(grid, w)
    assert_array_equal(found.ravel(), same.inference(graph, w))
    first, second = model.batch_inference([grid[:2], grid, grid], w)[1:]
    assert_array_equal([first, second], [found, found])


def test_named_edges():
    rng = np.random.default_rng(0)
    flips = rng.random((400, 5)) < [0.5, 0.1, 0.1, 0.1, 0.1]
    Y = (flips.cumsum(axis=1) % 2)[:, [2, 0, 4, 1, 3]]  # the chain 1 - 3 - 0 - 4 - 2
    tree, full = DistroMultiLabel(edges="tree"), DistroMultiLabel(edges="full")
    for model in (tree, full):
        model.initialize(rng.random((400, 2)), Y)
    assert tree.edges_.tolist() == [[0, 3], [0, 4], [1, 3], [2, 4]]
    assert (tree.size_joint_feature, full.size_joint_feature) == (10 + 16, 10 + 40)
    assert tree.set_params(n_labels=3).edges_ is None


def test_all_pairs_of_labels_over_several_chunks(monkeypatch):
    monkeypatch.setattr(graph, "_CHUNK_PARTS", 30)
    X, Y = BY_NAME["labels"].data()
    model = DistroMultiLabel(edges="full", inference_method="trws", rank=3)
    model.initialize(X, pytest.importorskip("pandas").DataFrame(Y, columns=list("abcd")))
    w = random_weights(model)
    Z = model.batch_loss_augmented_inference(X, Y, w)
    assert_array_equal(Z, list(map(model.loss_augmented_inference, X, Y, [w] * 8)))
    literal = [
        oracles.label_set_feature(model.A, model.edges_, x, z) for x, z in zip(X, Z, strict=True)
    ]
    assert_allclose(model.batch_joint_feature(X, Z), np.sum(literal, axis=0), atol=1e-12)
    assert model.batch_inference(X[:0], w).shape == (0, 4)
