"""The spaCy component: what each kind of model sets, batches, and saved pipelines."""

import pickle
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from pystruct_distro import DistroClassifier, DistroTagger

spacy = pytest.importorskip("spacy")
spacy_component = pytest.importorskip("pystruct_distro.spacy_component")

TEXTS = ["my card is lost", "a lost card", "send my money", "money was sent"] * 3
WORDS = [["cats", "sleep"], ["Bo", "sings"]]


@pytest.fixture
def pipeline(tmp_path):
    """A function from fitted estimators to a pipeline that has each."""

    def make(*models, before=()):
        nlp = spacy.blank("en")
        for name in before:
            nlp.add_pipe(name)
        for i, model in enumerate(models):
            model.save(tmp_path / f"{i}.npz")
            nlp.add_pipe("distro", f"distro{i}", config={"model": str(tmp_path / f"{i}.npz")})
        return nlp

    return make


def found(spans):
    return [(span.text, span.label_) for span in spans]


def test_entities_lie_on_the_docs_own_tokens(pipeline, spans):
    nlp = pipeline(DistroTagger().fit(*spans))
    texts = ["Bo  Lind \n visits Lima", "", " ", "Dee likes New Delhi"]
    expected = [
        [("Bo  Lind", "PER"), ("Lima", "LOC")],
        [],
        [],
        [("Dee", "PER"), ("New Delhi", "LOC")],
    ]
    for docs in (list(nlp.pipe(texts, batch_size=3)), list(map(nlp, texts))):
        assert [found(doc.ents) for doc in docs] == expected
        assert [found(nlp(doc).spans["sc"]) for doc in docs] == expected  # though it ran twice
        assert docs[0].has_annotation("ENT_IOB", require_complete=True)


def test_an_earlier_components_entities_stay(pipeline, spans):
    nlp = pipeline(DistroTagger().fit(*spans), before=["entity_ruler"])
    nlp.get_pipe("entity_ruler").add_patterns([{"label": "CITY", "pattern": "Delhi"}])
    doc = nlp("Dee likes New Delhi")
    assert found(doc.ents) == [("Dee", "PER"), ("Delhi", "CITY")]
    assert found(doc.spans["sc"]) == [("Dee", "PER"), ("New Delhi", "LOC")]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["NOUN", "VERB"], ("NOUN", "NOUN", "")),
        (["NOUN|Case=Nom|Number=Plur", "VERB"], ("NOUN", "NOUN", "Case=Nom|Number=Plur")),
        (["Number=Plur", "_"], ("", "", "Number=Plur")),
        (["NNS", "SYM"], ("", "NNS", "")),
        ([("NOUN", "NNS"), ("VERB", "VBP")], ("NOUN", "NNS", "")),
        ([7, 8], ("", "7", "")),
    ],
)
def test_tags_go_where_they_belong(pipeline, labels, expected):
    first = pipeline(DistroTagger().fit(WORDS, [labels] * 2))("cats sleep")[0]
    assert (first.pos_, first.tag_, str(first.morph)) == expected


def test_nested_spans_go_into_the_group_and_the_outermost_into_the_entities(pipeline):
    text, marked = "the Bank of Oslo fell", [(4, 16, "ORG"), (12, 16, "LOC")]
    doc = pipeline(DistroTagger().fit([text] * 6, [marked] * 6))(text)
    assert found(doc.spans["sc"]) == [("Bank of Oslo", "ORG"), ("Oslo", "LOC")]
    assert found(doc.ents) == [("Bank of Oslo", "ORG")]


def test_lemmas_are_written_for_new_words_too(pipeline):
    stems = [first + second for first in ("ca", "do", "he", "ra", "pi") for second in "tgnbmp"]
    tagger = DistroTagger().fit([["the", f"{s}s"] for s in stems], [["the", s] for s in stems])
    assert [token.lemma_ for token in pipeline(tagger)("the goats")] == ["the", "goat"]


def test_a_batch_is_one_call_with_each_sentence_apart(pipeline, monkeypatch):
    nlp, calls = pipeline(DistroTagger().fit(WORDS, [["N", "V"]] * 2), before=["sentencizer"]), []
    tagger = nlp.get_pipe("distro0").predictor()
    predict = tagger.predict
    monkeypatch.setattr(tagger, "predict", lambda X: calls.append(X) or predict(X))
    list(nlp.pipe(["Bo sings. Go", "", "cats", "sleep"], batch_size=3))
    assert calls == [[["Bo", "sings", "."], ["Go"], ["cats"]], [["sleep"]]]


@pytest.mark.parametrize("y", [["card", "card", "money", "money"], [["a"], ["a", "b"], [], ["b"]]])
def test_categories_are_the_probabilities(pipeline, y, monkeypatch):
    model = DistroClassifier(loss="log").fit(TEXTS, y * 3)
    nlp, texts = pipeline(model), ["lost card", ""]
    for doc, row in zip(nlp.pipe(texts), model.predict_proba(texts), strict=True):
        assert doc.cats == pytest.approx(dict(zip(model.classes_, row, strict=True)))
    monkeypatch.setattr(spacy_component, "MAX_CATEGORIES", 1)
    assert list(nlp("my card is lost").cats) == [model.classes_[0]]


def test_a_model_without_probabilities_gives_its_answer_one(pipeline):
    model = DistroClassifier(calibrate=False).fit(TEXTS, ["card", "card", "money", "money"] * 3)
    assert pipeline(model)("lost card").cats == {"card": 1, "money": 0}


def test_a_pipeline_carries_its_models(pipeline, spans, tmp_path):
    nlp = pipeline(DistroTagger().fit(*spans), DistroTagger().fit(WORDS, [["N", "V"]] * 2))
    for path in tmp_path.glob("*.npz"):
        path.unlink()
    nlp.to_disk(tmp_path / "saved")
    from_bytes = type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())
    for other in (spacy.load(tmp_path / "saved"), from_bytes, pickle.loads(pickle.dumps(nlp))):
        doc = other("Bo sings")
        assert doc.to_json() == nlp("Bo sings").to_json() and doc.ents and doc[1].tag_ == "V"


def test_what_cannot_work_is_refused_at_once(pipeline, blobs):
    with pytest.raises(ValueError, match='needs config={"model": path}'):
        spacy.blank("en").add_pipe("distro")
    with pytest.raises(FileNotFoundError, match="'distro' cannot open its model.*gone.npz"):
        spacy.blank("en").add_pipe("distro", config={"model": "gone.npz"})
    with pytest.raises(ValueError, match="trained on texts or on words"):
        pipeline(DistroClassifier().fit(*blobs))


@pytest.mark.skipif(
    not entry_points(group="spacy_factories", name="distro"), reason="not installed"
)
def test_spacy_finds_it_without_an_import():
    code = f"""
import sys, spacy
nlp = spacy.blank("en")
assert "numba" not in sys.modules
model = {str(Path(__file__).parent / "trained/data/tagger-v1.npz")!r}
nlp.add_pipe("distro", config={{"model": model}})
assert nlp("Lima").ents[0].label_ == "LOC"
"""
    subprocess.run([sys.executable, "-c", code], check=True)
