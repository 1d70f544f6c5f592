"""Words and sentences of raw text, as a tagger learns them from tokens."""

import pickle
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from format_samples import save
from pystruct_distro import DistroTagger, load, read
from pystruct_distro.training.data import tokenizers
from raw_samples import saved, treebank

MODELS = Path(__file__).parents[1] / "trained" / "data"


def words(tagger, text):
    return " ".join(token.word for token in tagger.tokenize(text))


def trained_on(*sentences):
    X = [sentence.split() for sentence in sentences]
    return DistroTagger().fit(X, [["AB"[i % 2] for i in range(len(x))] for x in X])


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    path = save(tmp_path_factory.mktemp("raw"), treebank(60)[0])
    return DistroTagger(loss="log").fit(*read(path))


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        (
            ["Smith-Jones met B.T. and P. Lind , then left .", "A well-known 1998-ban ran - yes ."],
            "Lee-Ek met J.R. and K. Berg (2004-ben), then went.",
            "Lee-Ek met J.R. and K. Berg ( 2004-ben ) , then went .",
        ),
        (["a well - known man 's e - book"], "Lee-Ek’s far-off", "Lee - Ek ’s far - off"),
        (["Mr. Lind paid A$ 5 and $ 3"], "Mr. Ek paid $4 here.", "Mr. Ek paid $ 4 here ."),
        (["l' eau et l' air ne do n't"], "L'ami DIDN'T", "L' ami DID N'T"),
        (["我们 喜欢 北京 。", "北京 喜欢 你 。"], "你喜欢我们。", "你 喜欢 我们 。"),
        (["plain words only"], "e-mail, can't.", "e - mail , can't ."),
    ],
)
def test_words_follow_tokens_without_spacing(training, text, expected):
    assert words(trained_on(*training * 3), text) == expected


@pytest.mark.parametrize("spacing", [["SpaceAfter"], ["text"], []])
def test_multiword_tokens_come_from_conllu(tmp_path, spacing):
    tagger = DistroTagger().fit(*read(save(tmp_path, treebank(40, spacing=spacing)[0])))
    expected = [("In", 0, 2), ("dem", 0, 2), ("would", 3, 8), ("n't", 8, 11), (".", 11, 12)]
    for each in (saved(tagger), pickle.loads(pickle.dumps(tagger)), tagger.compact()):
        assert each.tokenize("Im wouldn't.") == expected


@pytest.mark.parametrize("spacing", ["SpaceAfter", "text"])
def test_spacing_shows_what_tokens_cannot(tmp_path, spacing):
    text = "# text = cannot go\n" * (spacing == "text")
    misc = "SpaceAfter=No" if spacing == "SpaceAfter" else "_"
    rows = [(1, "can", "AUX", misc), (2, "not", "PART", "_"), (3, "go", "VERB", "_")]
    text += "".join(f"{i}\t{word}\t_\t{tag}" + "\t_" * 5 + f"\t{x}\n" for i, word, tag, x in rows)
    X, y = read(save(tmp_path, text + "\n"))
    assert words(DistroTagger().fit(X, y), "Cannot") == "Can not"
    assert words(DistroTagger().fit([list(X[0])], y), "Cannot") == "Cannot"


@pytest.mark.parametrize(
    "text",
    [
        "P. walked im towns.| Bo didn't jump im lakes.",
        "Did Bo walk?| Bo walked im\nlakes and towns, and did not\ntalk.",
        "Bo walked\r\n|\r\nBo walked",
        "ada\n|bo walked im lakes\n|bo\n|cats\n|towns",
        "Towns\n|Bo walked im towns.",
    ],
)
def test_sentences(tagger, text):
    plain = text.replace("|", "")
    found = [plain[words[0].start : words[-1].end] for words in tagger.sentences(plain)]
    assert found == [sentence.strip() for sentence in text.split("|")]
    assert tagger.sentences(" ") == []


def test_sentences_without_spaces_or_punctuation():
    chinese = trained_on(*["我们 喜欢 北京 。", "你 好 。"] * 5)
    assert list(map(len, chinese.sentences("你好。我们喜欢北京。"))) == [3, 4]
    bare = trained_on(*["and he came", "and they all went"] * 5)
    assert list(map(len, bare.sentences("and they came and he went"))) == [3, 3]


def test_a_text_is_tagged_as_its_sentences_are(tagger):
    texts = ["", "Bo walked im towns. Ada didn't jump.", "Ada"]
    sentences = [[token.word for token in each] for each in tagger.sentences(texts[1])]
    first, second = tagger.predict(sentences)
    assert tagger.predict(texts)[:2] == [[], first + second]
    pairs = product(*tagger.predict_k_best(sentences, 9))
    expected = sorted(((a + b, x + y) for (a, x), (b, y) in pairs), key=lambda pair: -pair[1])
    assert tagger.predict_k_best(texts, 9)[1] == expected[:9]
    assert np.allclose(
        tagger.predict_marginals(texts)[1], np.vstack(tagger.predict_marginals(sentences))
    )
    assert np.allclose(tagger.predict_max_marginals(texts)[1].max(axis=1), expected[0][1])
    whole = tagger.sequence_probability(sentences).prod()
    assert np.allclose(tagger.sequence_probability(texts)[:2], [1, whole])
    allowed = [None] * 6 + ["NOUN"] + [None] * 4
    assert tagger.predict(texts, allowed=[None, allowed, ["VERB"]])[1][6] == "NOUN"


def test_errors_name_the_text(tagger):
    texts = ["Bo walked.", "Bo walked im towns. Ada did."]
    with pytest.raises(ValueError, match="text 1: allowed .* each of its 9 tokens"):
        tagger.predict(texts, allowed=[None, [None]])
    with pytest.raises(ValueError, match="text 1, sentence 1, token 0: 'Z' is not one"):
        tagger.predict(texts, allowed=[None, [None] * 6 + ["Z", None, None]])
    with pytest.raises(ValueError, match="list of sentences, even if there is only one"):
        tagger.predict(["Bo", "walked"])


def test_fit_does_not_wait_and_batches_add_up(monkeypatch):
    X, y = [["Lee-Ek", "ran"], ["Bo", "'s", "cat"]], [["A", "B"], ["A", "B", "A"]]
    with monkeypatch.context() as patch:
        patch.setattr(tokenizers, "learn_words", None)
        tagger = DistroTagger().fit(X[:1], y[:1]).partial_fit(X[1:], y[1:])
        tagger.predict(X)
    X[0][0] = "changed"
    assert words(tagger, "Ek-Berg's") == "Ek-Berg 's"
    tagger = saved(tagger).partial_fit([["l'", "eau"]], [["A", "B"]])
    assert words(tagger, "l'ami Ek-Berg's") == "l' ami Ek-Berg 's"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "spans-v3.npz",
            "L'eau , l' Inde’s DON'T Smith - Jones 's Hamburg er er Toyota s cars Rome .com x .com "
            "B.T . l' er",
        ),
        (
            "clitics-v3.npz",
            "L' eau , l' Inde ’s DO N'T Smith - Jones 's Hamburger er Toyotas cars Rome.com x.com "
            "B.T . l' er",
        ),
    ],
)
def test_models_of_earlier_releases_keep_their_tokens(name, expected):
    text = "L'eau, l'Inde’s DON'T Smith-Jones's Hamburger er Toyotas cars Rome.com x.com B.T. l'er"
    tagger = load(MODELS / name)
    spans = [[(49, 55, "C"), (62, 66, "L")] if name == "spans-v3.npz" else []]
    assert tagger.predict_spans([text]) == spans
    for each in (tagger, saved(tagger), saved(tagger).partial_fit([["a-b", "c"]], [["O", "O"]])):
        assert words(each, text) == expected
