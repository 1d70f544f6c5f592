"""Raw texts with spans of characters, through the tagger."""

import io
import pickle
import random
from types import SimpleNamespace

import pytest
from sklearn.model_selection import cross_val_score

from pystruct_distro import DistroTagger, evaluate, load, span_f1_scorer
from pystruct_distro.features.tokenizer import Tokenizer


def marked(*texts):
    """Turn ``"to [Oslo|LOC]"`` into texts and spans."""
    X, y = [], []
    for text in texts:
        plain, *rest = text.split("[")
        y.append([])
        for piece in rest:
            span, after = piece.split("]")
            words, label = span.split("|")
            y[-1].append((len(plain), len(plain + words), label))
            plain += words + after
        X.append(plain)
    return X, y


def saved(tagger):
    tagger.save(file := io.BytesIO())
    return load(file)


class Doc(list):
    """What is used of spaCy's."""

    def __init__(self, text):
        super().__init__(SimpleNamespace(text=word) for word in text.split(" "))
        self.text = text


X, Y = marked(
    "[Ada Lind|PER] went to [London|LOC], then home.",
    "👩‍👩‍👧 [Zoe\u0308|PER] went to [New\r\nYork|LOC]!\r\n",
    "",
    "\ufeff[Bo|PER][東京|LOC]へ行く",
    "Nobody went.",
)


@pytest.fixture(scope="module")
def tagger():
    return DistroTagger().fit(X * 3, Y * 3)


@pytest.mark.parametrize(
    "tokens",
    [
        "London|,| |can't| |3.14| |e|-|mail|...",
        "(|https://a.b/c_(d)?e=1|)|,| |www.a.b|.| |@ada_1|:| |#tag| |a.b@c.org|.",
        "👩‍👩‍👧|👍🏽|🇩🇪|🇫🇷|❤️|x",
        "Cafe\u0301s|\r\n|हिन्दी|\xa0|서울에서|\u200e|می\u200cروم|\u202f|!|\ud800",
        "東|京|タ|ワ|ー|へ|iPhone12|ส|วั|ส|ดี|http://a.b|。",
    ],
)
def test_tokens(tokens):
    expected = [word for word in tokens.split("|") if word.strip("\u200e").strip()]
    assert Tokenizer()(tokens.replace("|", "")).words == expected


def test_tokens_cover_any_text_in_order():
    chance = random.Random(0)
    pieces = [*"a1.'@#_-(: \r\n\u0301\u200d東ーส👍🇩\ud800", "http://", "www."]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=12))
        words, starts, ends = Tokenizer()(text)
        assert "".join(words) == "".join(text.split())
        assert words == [text[a:b] for a, b in zip(starts, ends, strict=True)]


def test_spans_come_back_as_they_were_given(tagger):
    for each in (tagger, saved(tagger), pickle.loads(pickle.dumps(tagger))):
        assert each.predict_spans(iter(X)) == each.predict(X) == Y
    assert tagger.predict_spans([]) == [] and tagger.predict_spans([" \n"]) == [[]]


def test_a_tagger_of_tokens_reads_texts_as_its_tokens_were_split(spans):
    sentences, tags = spans
    tagger = DistroTagger().fit([*sentences, ["Ada", "'s"]], [*tags, ["B-PER", "O"]])
    texts, expected = marked("[Bo Lind|PER]  likes [New Delhi|LOC]", "[Ada|PER]’s")
    assert tagger.predict_spans(texts) == expected
    by_character = DistroTagger().fit([list("我有12个")], [list("SSBES")])
    assert by_character.predict_spans(["有12"]) == [[(0, 1, ""), (1, 3, "")]]
    by_character.partial_fit(["有34"], [[(1, 3, "N")]])
    assert saved(by_character).tokenize("56") == [("5", 0, 1), ("6", 1, 2)]


def test_integer_labels_give_spans_by_their_names():
    tagger = DistroTagger(label_names=["O", "B-PER", "I-PER"]).fit(
        [["Bo", "Li", "sang"]], [[1, 2, 0]]
    )
    assert tagger.predict_spans(["Bo Li sang"]) == [[(0, 5, "PER")]]


def test_spans_that_cut_tokens_or_hold_blanks_are_learned():
    texts, spans = marked("[Oslo|LOC]'s port", "a [London|LOC]er", "in[ Lima |LOC]now", "Peter")
    tagger = saved(DistroTagger().fit(texts * 3, spans * 3))
    assert tagger.predict_spans(texts) == [*spans[:2], [(3, 7, "LOC")], []]
    assert tagger.score(texts, spans) == 1
    tokens = tagger.trained_.tokenizer("Rome's Berliner Londoner")
    assert tokens.words == ["Rome", "'s", "Berliner", "London", "er"]
    tagger.partial_fit(*marked("a [Berlin|LOC]er", "a [Dublin|LOC]er"))
    assert tagger.trained_.tokenizer("Rome's Hamburger").words == [
        "Rome",
        "'s",
        "Hamburg",
        "er",
    ]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(0, 3, "A"), (2, 6, "B")], "overlap"),
        ([(0, 3, "A"), (0, 3, "B")], "overlap"),
        ([(4, 8, "A")], "<= 7, the length"),
        ([(-1, 2, "A")], "0 <= start"),
        ([(2, 2, "A")], "start < end"),
        ([(3, 4, "A")], "only blanks"),
        ([(0.0, 3, "A")], r"\(start, end, label\)"),
        (["DET", "NOUN"], "list of words"),
        ([(0, 3, None)], "label must be a non-empty string"),
    ],
)
def test_bad_spans_name_the_text(spans, message):
    with pytest.raises(ValueError, match=f"text 1: .*{message}"):
        DistroTagger().fit(["Ada", "the cat"], [[(0, 3, "A")], spans])


def test_what_cannot_give_spans_says_why(tagger):
    with pytest.raises(ValueError, match="list of texts, even if"):
        tagger.predict_spans("Ada")
    with pytest.raises(ValueError, match="text 1: it must be a string"):
        tagger.predict_spans(["Ada", None])
    with pytest.raises(ValueError, match="spans need tags such as"):
        DistroTagger().fit([["a", "b"]], [["x", "y"]]).predict_spans(["a"])
    with pytest.raises(ValueError, match="trained on words alone"):
        DistroTagger().fit([[{"a": 1}, {"b": 1}]], [["B", "O"]]).predict_spans(["a"])


@pytest.mark.parametrize("own", [str.split, Doc, lambda text: [(0, 3), (4, 9)]])
def test_a_tokenizer_of_the_users_own(own):
    texts, spans = marked("[a-b|X] likes", "not [c-d-e|X]")
    tagger = DistroTagger(tokenizer=own).fit(texts, spans)
    assert tagger.predict_spans(texts) == spans and tagger.is_known("a-b")
    loaded = saved(tagger)
    with pytest.raises(ValueError, match="give it again"):
        loaded.predict_spans(texts)
    assert loaded.set_params(tokenizer=own).predict_spans(texts) == spans


def test_a_tokenizer_may_neither_change_words_nor_lose_a_span():
    with pytest.raises(ValueError, match="text 0: the token 'ada' does not follow offset 0"):
        DistroTagger(tokenizer=lambda text: text.lower().split()).fit(X, Y)
    with pytest.raises(ValueError, match="text 0: the tokenizer gives no token in the span"):
        DistroTagger(tokenizer=lambda text: text.split()[:1]).fit(X[:1], Y[:1])


def test_a_doc_is_a_text_or_a_sentence():
    texts, spans = marked("[a-b|X] likes", "not [c-d|X]")
    docs, tags = list(map(Doc, texts)), [["B-X", "O"], ["O", "B-X"]]
    for y in (spans, tags):
        tagger = DistroTagger().fit(docs, y)
        assert (tagger.predict_spans(docs), tagger.predict(docs)) == (spans, tags)
        assert tagger.score(docs, y) == 1


def test_scores_go_by_offsets(tagger):
    # One span is right, one is a character short, and one has another label.
    gold = [[(0, 8, "PER"), (17, 22, "LOC")], [(6, 10, "LOC")]]
    f1 = 2 * 1 / (3 + 4)
    assert span_f1_scorer(tagger, X[:2], gold) == tagger.score(X[:2], gold) == pytest.approx(f1)
    assert evaluate(tagger, X[:2], gold).scores["span_f1"] == pytest.approx(f1)
    with_dev = DistroTagger().fit(X * 3, Y * 3, X_dev=X[:2], y_dev=gold)
    assert max(with_dev.dev_scores_) == pytest.approx(with_dev.score(X[:2], gold))
    assert cross_val_score(DistroTagger(), X * 4, Y * 4, cv=2).tolist() == [1, 1]
