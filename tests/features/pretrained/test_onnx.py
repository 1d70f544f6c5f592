"""Encoders through ONNX Runtime: which file is run, 8-bit rounding, words, threads and forks."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pystruct_distro import DistroClassifier, DistroTagger, Encoder, load
from pystruct_distro.features.pretrained import onnx_runtime
from pystruct_distro.features.pretrained.texts import DocumentEncoder
from pystruct_distro.features.pretrained.words import WordEncoder

onnx = pytest.importorskip("onnx")

TEXTS = ["a b c", "z z z z", "", "d e f g h i"]


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "model")


@pytest.fixture
def quantised(folder):
    from onnxruntime.quantization import quantize_dynamic

    files = folder / "onnx/model.onnx", folder / "onnx/model_quantized.onnx"
    quantize_dynamic(*files, ["MatMul"], per_channel=True, reduce_range=True)
    return folder


def edit(folder, change):
    model = onnx.load(folder / "onnx/model.onnx")
    change(model.graph)
    onnx.save(model, folder / "onnx/model.onnx")


@pytest.mark.parametrize("rewritten", [True, False])
def test_in_8_bits_a_text_does_not_depend_on_its_batch(quantised, rewritten, monkeypatch):
    if not rewritten:  # as with a graph that is written in another way
        monkeypatch.setattr(onnx_runtime, "round_by_piece", lambda model: None)
    encoder = DocumentEncoder.pinned(quantised)
    assert (encoder.opened().network.runtime.batch_pieces > 1) == rewritten
    together = encoder.embed(TEXTS)
    np.testing.assert_allclose(together, [encoder.embed([text])[0] for text in TEXTS], atol=1e-6)
    exact = DocumentEncoder.pinned(Encoder(quantised, precision="float32")).embed(TEXTS)
    assert 0 < np.abs(together - exact).max() < 0.05


def test_the_record_names_the_runtime_and_the_file(quantised):
    def chosen(**settings):
        record = DocumentEncoder.pinned(Encoder(quantised, **settings)).record()
        return record["runtime"], record["file"]

    (quantised / "model.safetensors").touch()
    assert chosen() == chosen(precision="int8") == ("onnx", "onnx/model_quantized.onnx")
    assert chosen(precision="float32") == ("onnx", "onnx/model.onnx")
    (quantised / "onnx/model.onnx").rename(quantised / "other.onnx")
    assert chosen(file="other.onnx") == ("onnx", "other.onnx")
    record = DocumentEncoder.pinned(quantised).record()
    (quantised / "onnx/model_quantized.onnx").unlink()
    assert chosen() == ("onnx", "other.onnx")
    with pytest.raises(ValueError, match="encoder .*model: it has no onnx/model_quantized.onnx"):
        DocumentEncoder.restore(record).embed(TEXTS)


def test_the_plan_says_which_runtime_it_took(quantised, monkeypatch):
    (quantised / "model.safetensors").touch()
    plan = DistroClassifier(encoder=quantised, calibrate=False).fit(TEXTS, [0, 0, 1, 1]).plan_
    assert plan.runtime == "onnx" and "runs onnx/model_quantized.onnx" in str(plan)
    monkeypatch.setitem(sys.modules, "torch", None)
    plan = DistroTagger(encoder=quantised).fit([["a", "b"]], [["N", "V"]]).plan_
    assert plan.runtime == "onnx" and "torch is not installed" in plan.reasons["runtime"]


def test_weights_may_lie_beside_the_file(folder):
    expected, path = DocumentEncoder.pinned(folder).embed(TEXTS), folder / "onnx/model.onnx"
    outside = {"save_as_external_data": True, "size_threshold": 100}
    onnx.save(onnx.load(path), path, location="model.onnx_data", **outside)
    np.testing.assert_array_equal(DocumentEncoder.pinned(folder).embed(TEXTS), expected)
    onnx.save(onnx.load(path), path, location="elsewhere", **outside)
    with pytest.raises(ValueError, match="keeps weights in 'elsewhere'"):
        DocumentEncoder.pinned(folder)


def test_words_get_the_layers_that_the_file_gives(folder, states):
    encoder = WordEncoder(Encoder(folder, parts=[("first", [0, 1]), ("mean", [1])]))
    X, pieces = encoder.embed([["as", "\xad"], ["c"] * 30]), "a ##s [UNK]"
    low, top = states(pieces, 0)[1:-1], states(pieces)[1:-1]
    expected = np.c_[(low + top)[[0, 2]] / 2, [top[:2].mean(axis=0), top[2]]]
    np.testing.assert_allclose(X[:2], expected, atol=1e-5)
    edit(folder, lambda graph: graph.output.pop())
    with pytest.raises(ValueError, match=r"gives the layers \[1\], and not layer 0"):
        WordEncoder(Encoder(folder, parts=[("mean", [0])])).embed([["a"]])


def test_a_saved_tagger_scores_the_same(quantised, tmp_path):
    X, y = [["a", "bs"], ["c", "d", "a"]], [["N", "V"], ["V", "V", "N"]]
    tagger = DistroTagger(encoder=quantised).fit(X, y)
    tagger.save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").predict_k_best(X, 2) == tagger.predict_k_best(X, 2)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: (at / "onnx/model.onnx").write_bytes(b"cut"), ""),
        (lambda at: (at / "onnx/model.onnx").unlink(), "no onnx/model.onnx"),
        (lambda at: (at / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda at: edit(at, lambda graph: graph.output.pop(0)), "no last_hidden_state"),
    ],
)
def test_an_unusable_folder_is_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(ValueError, match=f"cannot open the encoder .*model: .*{message}"):
        DocumentEncoder.pinned(folder)


def test_a_missing_extra_is_named(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match="extra 'onnx'.*pip install onnxruntime"):
        DocumentEncoder.pinned(tiny)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_it_needs_no_torch_and_leaves_no_thread_for_a_fork_to_lose(quantised):
    code = f"""
import os, sys, psutil
from pystruct_distro.features.pretrained.texts import DocumentEncoder
texts = [" ".join("abc"[: 1 + i % 3] * (1 + i % 7)) + " " * i for i in range(200)]
threads = psutil.Process().num_threads()
encoder = DocumentEncoder.pinned({str(quantised)!r})
assert psutil.Process().num_threads() == threads
os.environ["OMP_NUM_THREADS"] = "2"
expected = encoder.embed(texts)
assert not {{"torch", "transformers"}} & set(sys.modules)
if not (child := os.fork()):
    sys.exit(int((encoder.embed(texts) != expected).any()))
assert os.waitpid(child, 0)[1] == 0
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60, env=environment)


@pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads a model: set CI=true")
def test_a_published_model():
    encoder = DocumentEncoder.pinned("Xenova/all-MiniLM-L6-v2")
    texts = ["my card was stolen", "a thief took my credit card", "it will rain in Oslo tomorrow"]
    X = encoder.embed(texts)
    assert encoder.source.file == "onnx/model_quantized.onnx"
    assert X[0] @ X[1] > 0.6 and X[0] @ X[2] < 0.2
    np.testing.assert_allclose(encoder.embed(texts[:1])[0], X[0], atol=1e-5)
