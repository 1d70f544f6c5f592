"""Each compatibility fix, seen in the installed pystruct."""

import pickle
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from pystruct import datasets
from pystruct.inference.maxprod import is_chain
from pystruct.learners import NSlackSSVM, OneSlackSSVM, SubgradientLatentSSVM
from pystruct.models import ChainCRF, GraphCRF, LatentGraphCRF
from pystruct.utils import plot_grid
from pystruct.utils.graph_functions import is_forest

from pystruct_distro import DistroChainCRF, DistroGraphCRF, DistroSSVM, DualCoordinateSSVM


def test_a_fix_touches_only_its_files(build_module):
    fixes = build_module("fixes")
    sources = {"pystruct/a.py": "old old", "pystruct/b.py": "old"}
    fixed = fixes.apply_fixes(sources, [fixes.Fix("a.py", "old", "new", 2)])
    assert fixed == {"pystruct/a.py": "new new", "pystruct/b.py": "old"}


@pytest.mark.parametrize("count", [1, 3])
def test_a_wrong_match_count_stops_the_build(build_module, count):
    fixes = build_module("fixes")
    with pytest.raises(RuntimeError, match="matched 2 times"):
        fixes.apply_fixes({"pystruct/a.py": "old old"}, [fixes.Fix("*", "old", "new", count)])


def test_is_chain_takes_any_number_of_edges():
    assert is_chain(np.array([[0, 1], [1, 2]]), 3)
    assert not is_chain(np.array([[0, 1], [1, 2], [0, 2]]), 3)


def test_a_graph_without_edges_is_decoded():
    edges = np.empty((0, 2), dtype=int)
    assert is_forest(edges, 3)
    model = GraphCRF(n_states=3, n_features=3, inference_method="max-product")
    w = np.concatenate([np.eye(3).ravel(), np.zeros(6)])
    assert model.inference((np.eye(3)[[2, 0, 1]], edges), w).tolist() == [2, 0, 1]


def test_constraint_equal_compares_labels_and_marginals():
    equal = OneSlackSSVM.constraint_equal
    labels, unary, pairwise = np.array([0, 1, 1]), np.full((3, 2), 0.5), np.full((2, 4), 0.25)
    assert equal(labels, labels.copy())
    assert equal((unary, pairwise), (unary.copy(), pairwise.copy()))
    assert not equal((unary, pairwise), (unary, 2 * pairwise))
    assert not equal(labels, (unary, pairwise))
    assert not equal(([unary], [pairwise]), ([unary[:2]], [pairwise]))


def test_n_slack_compares_labels_with_marginals():
    learner = NSlackSSVM(GraphCRF(), check_constraints=False)
    labels, relaxed = np.array([0, 1, 1]), (np.full((3, 2), 0.5), np.full((2, 4), 0.25))
    assert not learner._check_bad_constraint(labels, 1.0, [(relaxed, None, None)])
    assert learner._check_bad_constraint(labels, 1.0, [(labels, None, None)])


def test_latent_states_start_on_graphs_of_different_sizes():
    rng = np.random.default_rng(0)
    X = [(rng.normal(size=(n, 2)), np.c_[np.arange(n - 1), np.arange(1, n)]) for n in (4, 6)]
    Y = [np.arange(n) % 2 for n in (4, 6)]
    model = LatentGraphCRF(n_labels=2, n_features=2, inference_method="max-product")
    for h, y in zip(model.init_latent(X, Y), Y, strict=True):
        np.testing.assert_array_equal(model.label_from_latent(h), y)


def test_latent_subgradient_takes_n_jobs():
    X, Y = [(np.eye(2), np.array([[0, 1]]))] * 2, [np.arange(2)] * 2
    model = LatentGraphCRF(n_labels=2, n_features=2, inference_method="max-product")
    with joblib.parallel_config(backend="threading"):
        learner = SubgradientLatentSSVM(model, max_iter=2, n_jobs=2).fit(X, Y)
    assert learner.w.shape == (model.size_joint_feature,)


@pytest.mark.parametrize("name", ["letters", "scene", "snakes"])
def test_datasets_load_unchanged_and_without_warnings(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        loaded = getattr(datasets, f"load_{name}")()
        warnings.simplefilter("ignore")
        raw = Path(datasets.__file__).with_name(f"{name}.pickle").read_bytes()
        plain = pickle.loads(raw, encoding="latin1")
    for key, values in plain.items():
        assert all(np.array_equal(a, b) for a, b in zip(loaded[key], values, strict=True))


@pytest.mark.parametrize(
    "learner",
    [
        OneSlackSSVM(ChainCRF(), max_iter=3),
        OneSlackSSVM(DistroChainCRF(), max_iter=3),
        DistroSSVM(DualCoordinateSSVM(DistroChainCRF(rank=5), C=0.01), n_rounds=1),
    ],
)
def test_the_letters_make_arrays_that_can_be_masked_and_fitted(learner):
    letters = datasets.load_letters()
    X, Y = np.array(letters["data"]), np.array(letters["labels"])
    assert X.shape == Y.shape == letters["folds"].shape
    chosen = letters["folds"] == 1
    assert len(learner.fit(X[chosen], Y[chosen]).predict(X[:4])) == 4


def test_ragged_lists_stay_lists():
    snakes = datasets.load_snakes()
    both = snakes["X_train"][:5] + snakes["X_test"][:5]
    assert isinstance(both, list)
    assert np.array(both)[7] is snakes["X_test"][2]
    assert np.array(both[:1]).shape == (1, *both[0].shape)
    assert np.array(pickle.loads(pickle.dumps(both))).shape == (10,)


@pytest.mark.parametrize("method", ["ad3", ("ad3", {"branch_and_bound": True})])
@pytest.mark.parametrize("learner", [OneSlackSSVM, NSlackSSVM])
@pytest.mark.parametrize("model", [GraphCRF, DistroGraphCRF])
def test_switch_to_without_its_package_fails_before_training(monkeypatch, model, learner, method):
    monkeypatch.setitem(sys.modules, "ad3", None)
    X, Y = [(np.eye(2), np.array([[0, 1]]))] * 2, [np.arange(2)] * 2
    ssvm = learner(model(inference_method="max-product"), switch_to=method)
    for trained in (ssvm, DistroSSVM(ssvm)) if model is DistroGraphCRF else (ssvm,):
        with pytest.raises(ImportError, match="^switch_to='ad3' needs the package ad3"):
            trained.fit(X, Y)
    assert ssvm.model.inference_calls == 0


def test_plot_grid_makes_its_own_axes():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    axes = plot_grid(np.eye(3))
    pyplot.close(axes.figure)
    np.testing.assert_array_equal(axes.images[0].get_array(), np.eye(3))
