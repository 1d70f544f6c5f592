"""With a ``rank``, the label vectors start from the data that ``initialize`` sees."""

import copy
import pickle

import numpy as np
from pystruct.datasets import load_letters

from pystruct_distro import DistroChainCRF, DistroMultiClass, DistroMultiLabel, DualCoordinateSSVM


def test_the_first_training_set_makes_the_vectors_and_no_later_one(blobs):
    X, y = blobs
    model = DistroMultiClass(8, 4, rank=2)
    drawn = model.A
    model.initialize(X, y)
    assert not np.allclose(model.A, drawn)
    for other in (copy.copy(model), pickle.loads(pickle.dumps(model))):
        other.initialize(X, y[::-1] // 2)
        np.testing.assert_array_equal(other.A, model.A)
    given = DistroMultiClass(label_vectors=drawn, rank=2)
    given.initialize(X, y)
    np.testing.assert_array_equal(given.A, drawn)


def test_similar_labels_do_not_merge_and_no_dimension_goes_to_what_all_share():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 12
    topics, details = rng.random((6, 300)) < 0.2, rng.random((12, 300)) < 0.02
    X = (topics[y // 2] | details[y]) * (rng.random((120, 300)) < 0.7)
    model = DistroMultiClass(rank=8)
    model.initialize(X * 1.0, y)
    twins = (model.A[:, ::2] * model.A[:, 1::2]).sum(axis=0)
    assert 0.2 < twins.mean() < twins.max() < 0.95
    assert np.linalg.norm(model.A.mean(axis=1)) < 0.02


def test_labels_in_sets_can_all_be_off():
    rng = np.random.default_rng(0)
    model = DistroMultiLabel(rank=4)
    model.initialize(rng.standard_normal((40, 30)), (rng.random((40, 9)) < 0.3).astype(int))
    assert (model.A.mean(axis=1) @ model.A > 0).all()


def test_they_beat_random_ones_on_the_letters():
    letters = load_letters()
    train, test = ((letters["data"][k::12], letters["labels"][k::12]) for k in (0, 5))
    models = (
        DistroChainCRF(26, rank=15),
        DistroChainCRF(label_vectors=DistroChainCRF(26, rank=15).A),
    )
    ours, drawn = (DualCoordinateSSVM(model, C=0.1).fit(*train).score(*test) for model in models)
    assert ours > drawn + 0.04
