import numpy as np

from pystruct_distro import DistroClassifier, load


def test_an_encoder_reads_each_column_of_texts(tiny, tmp_path):
    X = [
        {"plan": "ab"[i % 2], "a": f"the cat sat on mat {i}", "b": f"a dog ran off {i // 2 % 2}"}
        for i in range(24)
    ]
    y = [i % 4 for i in range(24)]
    model = DistroClassifier(encoder=tiny, C=100).fit(X, y)
    names = model.trained_.feature_names
    n_dense = model.trained_.rows(X).dense.shape[1]
    assert (names[0], names[n_dense // 2]) == ("a: encoder[0]", "b: encoder[0]")
    assert model.score(X, y) == 1
    model.save(tmp_path / "model")
    scores = load(tmp_path / "model").decision_function(X)
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-5)
