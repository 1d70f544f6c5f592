"""Each compatibility fix, seen in the installed pystruct."""

import pickle
import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from pystruct import datasets
from pystruct.inference.maxprod import is_chain
from pystruct.learners import NSlackSSVM, OneSlackSSVM, SubgradientLatentSSVM
from pystruct.models import GraphCRF, LatentGraphCRF
from pystruct.utils import plot_grid
from pystruct.utils.graph_functions import is_forest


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


def test_plot_grid_makes_its_own_axes():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    axes = plot_grid(np.eye(3))
    pyplot.close(axes.figure)
    np.testing.assert_array_equal(axes.images[0].get_array(), np.eye(3))
