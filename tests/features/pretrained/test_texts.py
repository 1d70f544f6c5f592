"""Encoders of whole texts, on a tiny ONNX network, against running each text by hand."""

import json
import shutil

import numpy as np
import pytest

from pystruct_distro import DistroClassifier, Encoder, load
from pystruct_distro.features.pretrained.texts import DocumentEncoder

TEXTS = ["a b c d e", "", "f", "a b c d e", "g h"]


@pytest.fixture
def declaring(tiny, tmp_path):
    """A function that gives the network the files of a sentence-transformers model."""

    def declare(pooling, *after, before=(), **files):
        folder = shutil.copytree(tiny, tmp_path / "own")
        paths = {"Transformer": "", **{kind: f"0_{kind}" for kind in before}}
        paths |= {"Pooling": "1_Pooling", **{kind: f"2_{kind}" for kind in after}}
        modules = [{"type": f"models.{kind}", "path": path} for kind, path in paths.items()]
        for name, data in {"modules": modules, "1_Pooling/config": pooling, **files}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / f"{name}.json").write_text(json.dumps(data))
        return folder

    return declare


def check(folder, texts, expected):
    found = DocumentEncoder.pinned(Encoder(folder, precision="float32")).embed(texts)
    np.testing.assert_allclose(found, list(map(unit, expected)), atol=1e-5)


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_a_plain_model_gets_the_mean_of_its_top_layer(tiny, states):
    check(tiny, TEXTS, [states(text).mean(axis=0) for text in TEXTS])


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
    check(folder, [" ".join(stretches)], [sum(unit(states(each).mean(0)) for each in stretches)])


ON_PIECES = {"module_input_name": "token_embeddings"}


def test_layers_on_pieces_come_before_the_pooling(declaring, states):
    from safetensors.numpy import save_file

    configs = {"0_Dense/config": ON_PIECES, "0_Normalize/config": ON_PIECES}
    folder = declaring({}, before=["Dense", "Normalize"], **configs)
    W = np.random.default_rng(0).standard_normal((3, 8)).astype(np.float16)
    save_file({"linear.weight": W}, folder / "0_Dense/model.safetensors")
    check(folder, TEXTS, [sum(map(unit, np.tanh(states(text) @ W.T))) for text in TEXTS])


def test_a_vector_is_cut_to_the_declared_width(declaring, states):
    folder = declaring({}, "Normalize", config_sentence_transformers={"truncate_dim": 3})
    check(folder, TEXTS, [states(text).mean(axis=0)[:3] for text in TEXTS])
    record = DocumentEncoder.pinned(folder).record() | {"basic_modules": True}
    assert DocumentEncoder.restore(record).embed(TEXTS).shape == (5, 8)


@pytest.mark.parametrize(
    ("after", "files", "message"),
    [
        (["Router"], {}, "module Router"),
        (["Normalize"], {"2_Normalize/config": ON_PIECES}, "Normalize.*from token_embeddings"),
        ([], {"sentence_bert_config": {"modality_config": {"message": {}}}}, "chat template"),
        ([], {"sentence_bert_config": {"transformer_task": "fill-mask"}}, "transformer_task"),
        ([], {"sentence_bert_config": {"processing_kwargs": {"text": {}}}}, "processing_kwargs"),
        ([], {"modules": [{"type": "Transformer", "path": ""}]}, "no module Pooling"),
    ],
)
def test_what_is_not_honoured_is_refused_by_name(declaring, after, files, message):
    with pytest.raises(ValueError, match=message):
        DocumentEncoder.pinned(declaring({}, *after, **files))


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
