"""Frozen encoders, on tiny random networks, against running each sentence by hand."""

import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from pystruct_distro import DistroTagger, Encoder, load
from pystruct_distro.features.pretrained.dense import LENGTHS, DenseFeatures
from pystruct_distro.features.pretrained.texts import DocumentEncoder
from pystruct_distro.features.pretrained.torch_runtime import TorchRuntime
from pystruct_distro.features.pretrained.words import WordEncoder, windows
from pystruct_distro.trained.legacy import completed_header

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LETTERS = "abcdefghijklmnopqrstuvwxyz"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", ",", "[", "]", *LETTERS]
PIECES += [f"##{letter}" for letter in LETTERS]
SIZES = {"hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 2}
SENTENCES = [["the", "cats", ",", "a", "dog"], [], ["cat"], ["ox", "the"]]


def save(folder, tokenizer, config):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def bert_tokenizer():
    return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(PIECES)})


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """A BERT that takes 20 pieces at a time, besides its two marks."""
    config = transformers.BertConfig(
        vocab_size=len(PIECES),
        intermediate_size=16,
        max_position_embeddings=24,
        initializer_range=0.5,
        **SIZES,
    )
    return save(tmp_path_factory.mktemp("bert"), bert_tokenizer(), config)


@pytest.fixture
def own(bert, tmp_path):
    """A copy to damage."""
    return shutil.copytree(bert, tmp_path / "own")


def exact(folder, *parts):
    return WordEncoder(Encoder(folder, parts=parts or [("mean", [2])], precision="float32"))


def embedded(folder, **settings):
    return WordEncoder(Encoder(folder, **settings)).embed(SENTENCES)


def by_hand(folder, pieces, framed=True, **settings):
    """Return all layers' states for one sentence, without the two marks that frame it."""
    ids = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(pieces)
    network = transformers.AutoModel.from_pretrained(folder, **settings).eval()
    network = network.get_encoder() if network.config.is_encoder_decoder else network
    with torch.no_grad():
        ids = torch.tensor([[2, *ids, 3] if framed else ids])
        states = torch.cat(network(ids, output_hidden_states=True).hidden_states).numpy()
    return states[:, 1:-1] if framed else states


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_parts_pool_the_pieces_of_each_word(bert):
    X = exact(bert, ("first", [0]), ("last", [1, 2]), ("mean", [2])).embed([["cats", ",", "dog"]])
    H = by_hand(bert, ["cat", "##s", ",", "d", "##o", "##g"])
    close(X[:, :8], H[0, [0, 2, 3]])
    close(X[:, 8:16], H[1:3].mean(axis=0)[[1, 2, 5]])
    close(X[:, 16:], [H[2, :2].mean(axis=0), H[2, 2], H[2, 3:].mean(axis=0)])


def test_a_sentence_does_not_depend_on_its_batch(bert, monkeypatch):
    encoder = exact(bert)
    alone = np.vstack([encoder.embed([sentence]) for sentence in SENTENCES])
    assert alone.shape == (8, 8) and encoder.embed([]).shape == (0, 8)
    close(encoder.embed(SENTENCES), alone)
    monkeypatch.setattr(TorchRuntime, "batch_pieces", 10)
    close(encoder.embed(SENTENCES), alone)


@pytest.mark.parametrize("word", ["", " ", "\xad", "\u200b", "\ud800"])
def test_a_word_without_pieces_is_the_unknown_piece(bert, word):
    close(exact(bert).embed([["a", word, "cat"]]), by_hand(bert, ["a", "[UNK]", "cat"])[2])


def test_a_word_spelt_like_a_mark_is_text(bert):
    expected = by_hand(bert, ["[", "s", "##e", "##p", "]"])[2].mean(axis=0)
    close(exact(bert).embed([["[SEP]"]]), [expected])


def test_windows_answer_for_each_piece_once_and_with_context():
    for size in (1, 2, 4, 9, 20):
        for n in range(60):
            answered = []
            for seen, own in windows(n, size):
                assert seen.stop - seen.start == min(n, size)
                assert 0 <= seen.start <= max(own.start - size // 4, 0)
                assert n >= seen.stop >= min(own.stop + size // 4, n)
                answered += range(n)[own]
            assert answered == list(range(n))


def test_long_sentences_and_words_are_read_in_windows(bert):
    letters = list(LETTERS)
    for words, pieces in [(letters, letters), ([LETTERS], ["a", *PIECES[-25:]])]:
        states = np.vstack([by_hand(bert, pieces[:20])[2, :15], by_hand(bert, pieces[6:])[2, 9:]])
        close(exact(bert).embed([words]), states.reshape(len(words), -1, 8).mean(axis=1))


def test_a_huge_word_is_read_by_its_ends(bert, monkeypatch):
    monkeypatch.setattr("pystruct_distro.features.pretrained.words.LONGEST_WORD", 8)
    close(exact(bert).embed([["cat", LETTERS]]), exact(bert).embed([["cat", "abcdwxyz"]]))


def test_sentencepiece_pools_no_lone_space_and_takes_no_word_for_a_mark(tmp_path):
    pieces = ["<pad>", "<unk>", "<s>", "</s>", "<mask>", "▁", "▁a", "b", ",", "<", "s", ">"]
    tokenizer = transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    config = transformers.XLMRobertaConfig(
        vocab_size=12, pad_token_id=0, intermediate_size=8, max_position_embeddings=12, **SIZES
    )
    encoder = exact(save(tmp_path, tokenizer, config), ("first", [3]))
    expected = by_hand(tmp_path, ["▁a", ",", "▁", "b"])[3, [0, 1, 3]]
    close(encoder.embed([["a", ",", "b"]]), expected)
    close(encoder.embed([["a", "<s>"]]), by_hand(tmp_path, ["▁a", "▁", "<", "s", ">"])[3, [0, 2]])
    assert encoder.embed([["b"] * 30]).any(axis=1).all()  # within its shifted positions


@pytest.mark.parametrize("kind", ["gpt2", "t5", "distilbert"])
def test_a_lower_layer_has_the_whole_networks_states(tmp_path, kind):
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(PIECES), **SIZES)
    X = exact(save(tmp_path, bert_tokenizer(), config)).embed(SENTENCES)
    close(X[5:6], by_hand(tmp_path, ["cat"])[2])


def test_a_t5_that_was_saved_without_its_decoder_serves_words_and_texts(tmp_path):
    config = transformers.T5Config(vocab_size=len(PIECES), d_kv=4, d_ff=8, **SIZES)
    network = transformers.T5EncoderModel(config).eval()
    network.save_pretrained(tmp_path)
    bert_tokenizer().save_pretrained(tmp_path)
    states = network(torch.tensor([[2, 6, 3]]), output_hidden_states=True).hidden_states
    close(exact(tmp_path).embed([["cat"]]), states[2][0, 1:2].detach())
    mean = states[-1][0].mean(0).detach()
    texts = DocumentEncoder.pinned(Encoder(tmp_path, precision="float32"))
    close(texts.embed(["cat"])[0], mean / mean.norm())


@pytest.fixture(scope="module")
def bytewise(tmp_path_factory):
    """A GPT-2 whose tokenizer, like ModernBERT's, puts no space before a word by itself."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = ["<pad>", "<unk>", "<s>", "</s>", "a", "b", "1", "Ġ", "Ġb"]
    splitter = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [("Ġ", "b")]))
    splitter.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter)
    config = transformers.GPT2Config(vocab_size=9, **SIZES)
    return save(tmp_path_factory.mktemp("bytewise"), tokenizer, config)


def test_words_are_read_as_running_text(bytewise):
    states = by_hand(bytewise, ["a", "Ġb", "a", "Ġ", "1"], framed=False)[2]
    close(exact(bytewise, ("first", [2])).embed([["a", "ba", "1"]]), states[[0, 1, 4]])


def test_a_model_of_format_2_keeps_its_old_pieces_and_layers(bytewise):
    dense = DenseFeatures(encoder=exact(bytewise).source)
    dense.fit_transform([["a", "b", "1"]])
    data, arrays = dense.state()
    for field in ("running_text", "runtime", "file"):
        del data["encoder"][field]
    data = completed_header({"version": 2, "featuriser": {"dense": data}})["featuriser"]["dense"]
    old = DenseFeatures.restore(*DenseFeatures.restore(data, arrays).state())
    states = by_hand(bytewise, ["a", "b"], framed=False, num_hidden_layers=2)[2]
    expected = (states - arrays["dense_encoder_mean"]) * arrays["dense_encoder_scale"]
    close(old.transform([["a", "b"]]), expected)


def test_half_precision_is_close(bert):
    X = embedded(bert, parts=[("mean", [2])], precision="bfloat16")
    assert 0 < np.abs(X - exact(bert).embed(SENTENCES)).mean() < 0.05


def test_the_state_names_the_encoder_and_holds_none_of_it(bert, monkeypatch, capsys):
    monkeypatch.chdir(bert.parent)
    dense = DenseFeatures({"the": [1], "cat": [2], "a": [4]}, bert.name, verbose=1)
    X = dense.fit_transform(SENTENCES)
    assert capsys.readouterr().err.count("pieces encoded: 12 of 12") == 1
    assert np.square(X[:, 1:]).sum(axis=1).mean() == pytest.approx(LENGTHS["encoder"] ** 2, 1e-3)
    monkeypatch.undo()
    data, arrays = dense.state()
    assert data["encoder"]["name"] == str(bert) and len(pickle.dumps(dense)) < 2000
    restored = DenseFeatures.restore(json.loads(json.dumps(data, sort_keys=True)), arrays)
    for other in (restored, pickle.loads(pickle.dumps(dense))):
        np.testing.assert_array_equal(other.transform(SENTENCES), X)


def test_a_folder_may_move_but_not_change(own, tmp_path, monkeypatch):
    first = exact(own)
    expected, pinned = first.embed(SENTENCES), WordEncoder.restore(first.record())
    moved = shutil.move(own, tmp_path / "elsewhere" / "own")
    with pytest.raises(ValueError, match="own: there is no such folder.*PYSTRUCT_DISTRO_ENCODERS"):
        pinned.embed(SENTENCES)
    monkeypatch.setenv("PYSTRUCT_DISTRO_ENCODERS", str(moved.parent))
    (moved / "notes.txt").write_text("These change nothing.")
    close(pinned.embed(SENTENCES), expected)
    weights = moved / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80\x3f")
    with pytest.raises(ValueError, match="not those that the model was trained with"):
        WordEncoder.restore(pinned.record()).embed(SENTENCES)


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: (at / "config.json").unlink(), "no config.json"),
        (lambda at: (at / "model.safetensors").rename(at / "pytorch_model.bin"), "no model.safet"),
        (lambda at: (at / "model.safetensors").write_bytes(b"cut"), ""),
        (lambda at: [path.unlink() for path in at.glob("tokenizer*")], "no tokenizer"),
        (lambda at: (at / "adapter_config.json").write_text("{}"), "is an adapter"),
        (lambda at: configure(at, transformers_weights="adapter_model.bin"), "not supported"),
        (lambda at: configure(at, num_hidden_layers=6), "lack 48 of its weights"),
    ],
)
def test_an_unusable_folder_is_refused(own, damage, message):
    damage(own)
    with pytest.raises(ValueError, match=f"cannot open the encoder .*own: .*{message}"):
        embedded(own)


def test_code_that_comes_with_a_model_is_not_run(own, tmp_path):
    (own / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    configure(own, auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    assert embedded(own).any()  # as the BERT that it says it is
    configure(own, model_type="custom")
    with pytest.raises(ValueError, match="custom code"):
        embedded(own)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parts": [("mean", [4])]}, "it has 3 layers, so no layer 4"),
        ({"parts": [("max", [1])]}, "parts must list"),
        ({"parts": [("mean", [-1])]}, "parts must list"),
        ({"parts": [5, 6]}, "parts must list"),
        ({"precision": "int4"}, "precision must be"),
        ({"precision": "int8", "runtime": "torch"}, "do not go together"),
        ({"runtime": "jax"}, "runtime must be"),
        ({"file": "../model.onnx"}, "file must be"),
        ({"revision": 1}, "revision must be"),
        ({"revision": "main"}, "a folder has no revision"),
    ],
)
def test_bad_settings_are_refused(bert, settings, message):
    with pytest.raises(ValueError, match=message):
        embedded(bert, **settings)


def test_a_missing_extra_is_named(bert, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="extra 'encoder'.*pip install torch transformers"):
        embedded(bert)


def test_the_process_is_left_as_it_was(own):
    from safetensors.torch import load_file, save_file

    # Without its pooler, opening the network draws random weights and logs a report.
    weights = load_file(own / "model.safetensors")
    save_file({k: v.clone() for k, v in weights.items() if "pooler" not in k}, own / "new")
    os.replace(own / "new", own / "model.safetensors")
    code = f"""
import multiprocessing, sys, warnings
from pystruct_distro.features.pretrained.dense import DenseFeatures
assert not {{"torch", "transformers"}} & set(sys.modules)
import torch
def state():
    return (list(warnings.filters), torch.get_rng_state().tolist(), torch.get_num_threads(),
            torch.is_grad_enabled(), torch.get_default_dtype(),
            multiprocessing.get_start_method(allow_none=True))
before = state()
DenseFeatures(encoder={str(own)!r}).fit_transform([["a", "cat"]])
assert state() == before
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_saved_tagger_scores_the_same(bert, tmp_path, spans):
    X, y = spans
    vectors = tmp_path / "words.vec"
    vectors.write_text("".join(f"{word} {len(word)} 1\n" for word in sorted(set(sum(X, [])))))
    tagger = DistroTagger(vectors=vectors, encoder=exact(bert).source).fit(X, y)
    tagger.save(tmp_path / "model.npz")
    vectors.unlink()
    loaded = load(tmp_path / "model.npz")
    assert loaded.encoder.settings() == exact(bert).source.settings() and loaded.predict(X) == y
    assert loaded.predict_k_best(SENTENCES, 2) == tagger.predict_k_best(SENTENCES, 2)


@pytest.mark.parametrize(
    ("labels", "n_parts", "length", "C"), [(["B-x", "O"], 3, 8, 0.01), (["N", "V"], 2, 4, 0.04)]
)
def test_spans_lean_more_on_the_encoder(bert, labels, n_parts, length, C):
    X = [["cat", "the"], ["ox", "a"]]
    tagger = DistroTagger(encoder=bert).fit(X, [labels] * 2)
    dense = tagger.trained_.featuriser.dense.transform(X)
    assert (dense.shape[1], tagger.C_) == (n_parts * SIZES["hidden_size"], C)
    assert np.square(dense).sum(axis=1).mean() == pytest.approx(length**2, 1e-3)
