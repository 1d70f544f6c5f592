"""Raw texts with spans of characters, through the tagger."""

import pickle
from types import SimpleNamespace

import pytest
from sklearn.model_selection import cross_val_score

from pystruct_distro import DistroTagger, evaluate, span_f1_scorer
from pystruct_distro.training.data.spans import CrossingSpansWarning
from raw_samples import marked, saved


def words(tagger, text):
    return " ".join(token.word for token in tagger.tokenize(text))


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
    assert words(tagger, "Rome's Berliner Londoner") == "Rome 's Berliner London er"
    tagger.partial_fit(*marked("a [Berlin|LOC]er", "a [Dublin|LOC]er"))
    assert words(tagger, "Rome's Berliner Merliner Peter") == "Rome 's Berlin er Merlin er Peter"


@pytest.mark.parametrize("kept", [lambda tagger: tagger, saved, DistroTagger.compact])
def test_a_batch_is_weighed_against_all_that_came_before(kept):
    plurals = [f"{a}{b}{c}s" for a in "BCDbcd" for b in "aeiou" for c in ("t", "ta")]
    tagger = kept(DistroTagger().fit(*marked(*(f"[Audi|ORG] has {x}" for x in plurals))))
    tagger.partial_fit(*marked("[Toyota|ORG]s sell", "[Honda|ORG]s sell"))
    assert words(tagger, "Toyotas Hondas pastas Cats Fotos") == "Toyota s Honda s pastas Cats Fotos"


NESTED = marked(
    "[the [Oslo|LOC] school|ORG] shut", "[[[Bo|PER]'s son|PER]'s inn|ORG]", "in [[Lima|A]|LOC] now"
)


def test_nested_spans_and_several_labels_are_learned():
    texts, spans = NESTED
    tagger = saved(DistroTagger().fit(texts * 3, spans * 3, X_dev=texts, y_dev=spans))
    assert tagger.predict_spans(texts) == spans and max(tagger.dev_scores_) == 1
    tokens = ["the", "Oslo", "school", "shut"]
    assert tagger.predict([tokens]) == [["B-ORG", "I-ORG+B-LOC", "I-ORG", "O"]]
    assert tagger.predict_token_spans([tokens]) == [[(0, 3, "ORG"), (1, 2, "LOC")]]
    # The outer and the inner span are found, and a third that crosses the outer one is not.
    crossing = [[*spans[0], (9, 20, "ORG")]]
    assert evaluate(tagger, texts[:1], crossing).scores["span_f1"] == pytest.approx(2 * 2 / 5)


def test_a_few_crossing_spans_are_left_out():
    texts, spans = NESTED
    crossing = [[*spans[0], (9, 20, "RARE")]]
    with pytest.warns(CrossingSpansWarning, match="left out 1 of the 108 spans.* text 45"):
        tagger = DistroTagger().fit(texts * 15 + texts[:1], spans * 15 + crossing)
    assert tagger.predict_spans(texts) == spans and "RARE" not in "".join(tagger.classes_)


def test_settings_take_span_types():
    texts, spans = NESTED
    names = {"LOC": "place", "TOOL": "tool"}
    tagger = DistroTagger(labels=["TOOL"], label_names=names).fit(texts * 3, spans * 3)
    assert {"B-TOOL", "I-TOOL"} < set(tagger.classes_) and "TOOL" not in tagger.classes_
    assert tagger.label_names_["I-ORG+B-LOC"] == "I-ORG+B-place"
    assert saved(tagger).predict_spans(texts) == spans
    listed = DistroTagger(labels=["PER", "LOC"], label_names=["person", "place"]).fit(X, Y)
    assert listed.label_names_["I-PER"] == "I-person"
    by_type = DistroTagger(class_weight={"LOC": 5}).fit(X, Y)
    by_tag = DistroTagger(class_weight={"B-LOC": 5, "I-LOC": 5}).fit(X, Y)
    plain = DistroTagger().fit(X, Y)
    assert by_type.objective_curve_ == by_tag.objective_curve_ != plain.objective_curve_


def test_spacys_dicts_are_spans(tagger):
    given = [{"entities": spans} for spans in Y]
    assert DistroTagger().fit(X * 3, given * 3).predict(X) == Y and tagger.score(X, given) == 1


def test_entities_alone_are_refused_without_O():
    with pytest.raises(ValueError, match="mark the tokens outside spans 'O'"):
        DistroTagger().fit(
            [["Bo", "is", "in", "a", "Lima"]], [["B-PER", None, None, None, "B-LOC"]]
        )


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(0, 3, "A"), (2, 6, "B")], "overlap, but neither holds the other"),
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
