"""Encoders of whole texts, on a tiny random network, against running each text by hand."""

import json
import shutil

import numpy as np
import pytest

from pystruct_distro import DistroClassifier, Encoder, load
from pystruct_distro.features.pretrained.texts import DocumentEncoder

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LETTERS = "abcdefghijklmnopqrstuvwxyz"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS]
TEXTS = ["a b c d e", "", "f", "a b c d e", "g h"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    sizes = {"hidden_size": 8, "intermediate_size": 16, "max_position_embeddings": 24}
    config = transformers.BertConfig(
        vocab_size=len(PIECES), num_hidden_layers=1, num_attention_heads=2, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab={p: i for i, p in enumerate(PIECES)}).save_pretrained(folder)
    return folder


@pytest.fixture
def declaring(bert, tmp_path):
    """A function that gives the network the files of a sentence-transformers model."""

    def declare(pooling, *more, **files):
        folder = shutil.copytree(bert, tmp_path / "own")
        paths = {"Transformer": "", "Pooling": "1_Pooling", **{kind: f"2_{kind}" for kind in more}}
        modules = [{"type": f"models.{kind}", "path": path} for kind, path in paths.items()]
        for name, data in {"modules": modules, "1_Pooling/config": pooling, **files}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / f"{name}.json").write_text(json.dumps(data))
        return folder

    return declare


@pytest.fixture(scope="module")
def states(bert):
    """A function from spaced letters to the top layer's states, the two marks included."""
    network = transformers.AutoModel.from_pretrained(bert).eval()

    def run(text):
        ids = torch.tensor([[2, *map(PIECES.index, text.split()), 3]])
        return network(ids).last_hidden_state[0].detach().numpy()

    return run


def check(folder, texts, expected):
    found = DocumentEncoder.pinned(Encoder(folder, precision="float32")).embed(texts)
    np.testing.assert_allclose(found, list(map(unit, expected)), atol=1e-5)


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_a_plain_model_gets_the_mean_of_its_top_layer(bert, states):
    check(bert, TEXTS, [states(text).mean(axis=0) for text in TEXTS])


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda S: S[0]),
        ({"pooling_mode": ["lasttoken", "max"]}, lambda S: np.r_[S[-1], S.max(axis=0)]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda S: np.arange(1, len(S) + 1) @ S),
    ],
)
def test_the_declared_pooling_is_used(declaring, states, pooling, pool):
    check(declaring(pooling), TEXTS, [pool(states(text)) for text in TEXTS])


@pytest.mark.parametrize(
    ("prompts", "pooled"),
    [({"query": "p q "}, True), ({"query": "z", "Classification": "p q "}, False)],
)
def test_the_declared_prompt_is_used(declaring, states, prompts, pooled):
    config = {"prompts": prompts, "default_prompt_name": "query"}
    folder = declaring({"include_prompt": pooled}, config_sentence_transformers=config)
    check(folder, TEXTS, [states(f"p q {text}")[0 if pooled else 3 :].mean(0) for text in TEXTS])


def test_a_dense_layer_follows_the_pooling(declaring, states):
    from safetensors.numpy import save_file

    config = {"activation_function": "torch.nn.modules.activation.Tanh"}
    folder = declaring({}, "Dense", **{"2_Dense/config": config})
    W = np.random.default_rng(0).standard_normal((3, 9)).astype(np.float32)
    weights = {"linear.weight": W[:, 1:].copy(), "linear.bias": W[:, 0].copy()}
    save_file(weights, folder / "2_Dense/model.safetensors")
    check(folder, TEXTS, [np.tanh(W @ np.r_[1, states(text).mean(axis=0)]) for text in TEXTS])


def test_all_of_a_long_text_is_read(declaring, states):
    folder = declaring({}, sentence_bert_config={"max_seq_length": 6})
    stretches = ["a b c", "d e f", "g h i"]
    check(folder, [" ".join(stretches)], [sum(unit(states(own).mean(0)) for own in stretches)])


def test_a_module_that_is_not_run_is_refused(declaring):
    with pytest.raises(ValueError, match="module Router"):
        DocumentEncoder.pinned(declaring({}, "Router")).embed(["a"])


def test_a_classifier_keeps_its_encoder(declaring, tmp_path, capsys):
    folder, y = declaring({}), ["first", "none", "last", "first", "last"]
    model = DistroClassifier(encoder=folder, verbose=1).fit(TEXTS, y).partial_fit(["x y"], ["new"])
    assert "pieces encoded" in capsys.readouterr().err
    assert model.trained_.feature_names[7:9] == ["encoder[7]", "a"] and model.coef_[:, :8].all()
    model.save(tmp_path / "model")
    expected = model.decision_function(TEXTS)
    np.testing.assert_array_equal(load(tmp_path / "model").decision_function(TEXTS), expected)
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    with pytest.raises(ValueError, match="not those that the model was trained with"):
        load(tmp_path / "model").predict(TEXTS)
