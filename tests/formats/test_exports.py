"""The exports of doccano, Prodigy and Label Studio."""

import csv
import io
import json
import re

import pytest

from format_samples import FAULTS, SAVED, TABLES, read_file, save, write_back
from pystruct_distro import read
from pystruct_distro.core.input import DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("error")

TEXTS = [" 😀😀 Zoe\u0308 left \r\nOslo, today.", "Nobody did.", "Ada"]
SPANS = [[(4, 8, "PER"), (16, 20, "LOC")], [], [(0, 3, "PER")]]


def utf16(text, at):
    return len(text[:at].encode("utf-16-le")) // 2


def doccano(text, spans):
    return {
        "id": 7,
        "text": text,
        "label": [[utf16(text, a), utf16(text, b), x] for a, b, x in spans],
    }


def relations(text, spans):
    keys = "start_offset", "end_offset", "label"
    triples = enumerate(doccano(text, spans)["label"])
    entities = [{"id": i, **dict(zip(keys, triple, strict=True))} for i, triple in triples]
    return {"text": text, "entities": entities, "relations": []}


def spacy(text, spans):
    return {"text": text, "entities": list(map(list, spans))}


def prodigy(text, spans):
    tokens = [{"start": x.start(), "end": x.end()} for x in re.finditer(r"[^\s,]+|,", text)]
    starts, ends = ([token[key] for token in tokens] for key in ("start", "end"))
    marked = [
        {
            "start": a,
            "end": b,
            "token_start": starts.index(a),
            "token_end": ends.index(b),
            "label": x,
        }
        for a, b, x in spans
    ]
    return {"text": text, "tokens": tokens, "spans": marked, "answer": "accept"}


def studio(text, spans):
    values = [{"start": a, "end": b, "text": text[a:b], "labels": [x]} for a, b, x in spans]
    return {"text": text, "annotation_id": 1, "ner": values}


def task(text, spans, **more):
    names = {"from_name": "ner", "to_name": "body", "type": "labels"}
    result = [names | {"value": value} for value in studio(text, spans)["ner"]]
    return {"data": {"text": text}, "annotations": [{"result": result, **more}], "predictions": [3]}


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(records):
    buffer = io.StringIO()
    rows = (
        [x if isinstance(x, str) else json.dumps(x, ensure_ascii=False) for x in r.values()]
        for r in records
    )
    csv.writer(buffer).writerows([records[0], *rows])
    return buffer.getvalue()


LAYOUTS = [
    *((spell, as_lines) for spell in (doccano, relations, spacy, prodigy)),
    (studio, json.dumps),
    (studio, as_csv),
]


@pytest.mark.parametrize(("spell", "dump"), [*LAYOUTS, (task, json.dumps)])
@pytest.mark.parametrize("way", ["clean", "bom", "utf-16", "gzip", "no final newline"])
def test_offsets_are_pythons_into_the_text_as_it_is(tmp_path, spell, dump, way):
    content, _ = SAVED[way](dump(list(map(spell, TEXTS, SPANS))))
    assert read(save(tmp_path, content)) == (TEXTS, SPANS)


@pytest.mark.parametrize(("spell", "dump"), LAYOUTS)
def test_predictions_replace_the_spans_in_the_files_own_layout(tmp_path, spell, dump):
    old = [[], [(0, 6, "X")], []]
    output = write_back(save(tmp_path, dump(list(map(spell, TEXTS, old)))), SPANS).decode()
    expected = dump(list(map(spell, TEXTS, SPANS)))
    if dump is as_lines:
        output, expected = (list(map(json.loads, x.splitlines())) for x in (output, expected))
    assert output == expected or json.loads(output) == json.loads(expected)


def test_a_task_gains_a_prediction_and_keeps_its_annotations(tmp_path):
    tasks = list(map(task, TEXTS, SPANS))
    output = json.loads(write_back(save(tmp_path, json.dumps(tasks, indent=2)), SPANS))
    for old, new in zip(tasks, output, strict=True):
        [prediction] = new["predictions"]
        assert len({result.pop("id") for result in prediction["result"]}) == len(
            prediction["result"]
        )
        assert prediction["result"] == new["annotations"][0]["result"]
        assert new["annotations"] == old["annotations"]


def test_bare_texts_get_the_layout_of_training_or_of_the_format_option(tmp_path):
    like = read_file(FAULTS / "labelstudio-ner.csv")
    output = write_back(save(tmp_path, "id,text\r\n1,Ada\r\n"), SPANS[2:], like=like)
    assert read(save(tmp_path, output)) == (TEXTS[2:], SPANS[2:])
    output = write_back(save(tmp_path, '{"text": "Ada"}'), SPANS[2:], format="doccano")
    assert output == b'{"text": "Ada", "label": [[0, 3, "PER"]]}'


def test_a_span_is_widened_to_prodigys_tokens(tmp_path):
    path = save(tmp_path, as_lines([prodigy("to l'Ada-Bo now", [(0, 2, "X")])]))
    output = write_back(path, [[(5, 8, "A"), (9, 11, "B")]])
    assert json.loads(output) == prodigy("to l'Ada-Bo now", [(3, 11, "A")])


def test_offsets_that_were_counted_the_other_way(tmp_path):
    text, spans = TEXTS[0], SPANS[0]
    with pytest.warns(DataWarning, match="line 1: offsets are taken as code points"):
        assert read(save(tmp_path, as_lines([{"text": text, "label": spans}]))) == ([text], [spans])
    old = studio(text, spans)
    for value in old["ner"]:
        value.update(start=value["start"] + 2, end=value["end"] + 2)
    assert read(save(tmp_path, json.dumps([old]))) == ([text], [spans])


def test_only_finished_and_accepted_work_is_learned(tmp_path):
    tasks = [task("Bo", [], was_cancelled=True), {"data": {"text": "Cy"}}, task("Ada", SPANS[2])]
    answers = [prodigy("Bo", []) | {"answer": answer} for answer in ("reject", "ignore")]
    for text in (json.dumps(tasks), as_lines([*answers, prodigy("Ada", SPANS[2])])):
        with pytest.warns(DataWarning, match="left out 2 samples"):
            assert read(save(tmp_path, text)) == (TEXTS[2:], SPANS[2:])


def test_a_tasks_choices_are_classes(tmp_path):
    result = {
        "from_name": "mood",
        "to_name": "text",
        "type": "choices",
        "value": {"choices": ["up"]},
    }
    path = save(
        tmp_path, json.dumps([{"data": {"body": "a"}, "annotations": [{"result": [result]}]}])
    )
    assert read(path) == (["a"], ["up"])
    [output] = json.loads(write_back(path, ["up"], like=read_file(path)))
    assert output["predictions"][0]["result"] == [{"id": "distro0", **result}]


def test_a_file_with_tags_or_classes_beside_spans(tmp_path):
    spans = {"text": "Ada ran", "spans": [{"start": 0, "end": 3, "label": "PER"}]}
    tagged = spans | {"tokens": ["Ada", "ran"], "ner_tags": ["B-PER", "O"]}
    assert read(save(tmp_path, as_lines([tagged])))[1] == [["B-PER", "O"]]
    path = save(tmp_path, as_lines([spans | {"label": "news"}]))
    with pytest.raises(DataError, match=r"--label-column spans \(or label"):
        read(path)
    assert [read(path, label_column=key)[1] for key in ("label", "spans")] == [["news"], SPANS[2:]]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"text": "Bo", "label": [[0, 3, "PER"]]}, "from 0 to 3 is empty, or is not within"),
        ({"text": "Bo", "label": [[0, "2", "PER"]]}, "each span needs a start and an end"),
        ({"text": None, "label": []}, "there is no text under 'text'"),
        (
            {"text": "Bo Ek", "label": [{"start": 1, "end": 3, "text": "Bo", "label": "X"}]},
            "be 'Bo'",
        ),
    ],
)
def test_a_bad_span_is_named(tmp_path, second, cause):
    with pytest.raises(DataError, match=f"line 2: .*{cause}"):
        read(save(tmp_path, as_lines([doccano("Ada", SPANS[2]), second])))


def test_binary_answers_on_spans_are_refused(tmp_path):
    with pytest.raises(DataError, match="line 1: this is a binary answer"):
        read(save(tmp_path, as_lines([prodigy("Ada", SPANS[2]) | {"_view_id": "ner"}])))


def test_a_csv_as_a_spreadsheet_leaves_it(tmp_path):
    text = "My project\n\n" + as_csv(list(map(studio, TEXTS, SPANS))) + ",Total,\n"
    with pytest.warns(DataWarning, match="left out 1 sample"):
        assert read(save(tmp_path, text)) == (TEXTS, SPANS)


def test_doccanos_project_of_intents_and_slots(tmp_path):
    # Counted as Python does, these offsets would fit the second name.
    record = {"text": "😀😀😀 Al Bo", "cats": ["greet"], "entities": [[7, 9, "PER"]]}
    like = read_file(save(tmp_path, as_lines([record])), label_column="entities")
    assert like.y == [[(4, 6, "PER")]]
    for new in ({}, {"cats": ["greet"], "entities": []}):
        path = save(tmp_path, as_lines([{"text": record["text"], **new}]))
        output = json.loads(write_back(path, like.y, like=like))
        assert output == {"text": record["text"], **new, "entities": record["entities"]}


def test_new_texts_become_tasks_of_the_project_that_was_learned(tmp_path):
    like = read_file(save(tmp_path, json.dumps([task("Ada", SPANS[2])])))
    [output] = json.loads(write_back(save(tmp_path, '[{"text": "Ada"}]'), like.y, like=like))
    [result] = task("Ada", SPANS[2])["annotations"][0]["result"]
    assert output["data"] == {"text": "Ada"}
    assert output["predictions"][0]["result"] == [{"id": "distro0", **result}]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ls-crlf.json", {}),
        ("ls-taxonomy.json", {}),
        ("ls-two-questions.json", {"label_column": ["category", "subcategory"]}),
    ],
)
def test_predictions_are_spelt_as_the_annotations_were(name, options):
    like = read_file(TABLES / name, **options)
    y = like.y if like.kind == "spans" else list(map("|".join, like.y))
    for output in json.loads(write_back(TABLES / name, y, like=like)):
        results = [output[key][0]["result"] for key in ("annotations", "predictions")]
        gold, predicted = ([result | {"id": 0} for result in found] for found in results)
        assert predicted == gold


def test_an_empty_answer_is_left_out_and_named_by_its_id(tmp_path):
    tasks = json.loads((TABLES / "ls-taxonomy.json").read_text())
    tasks[2].update(id=77, annotations=[{"result": []}])
    with pytest.warns(DataWarning, match=r"left out 1 row .* item 3 \(id 77\)"):
        assert len(read(save(tmp_path, json.dumps(tasks)))[1]) == len(tasks) - 1


def test_a_fault_in_an_array_on_one_line_is_named_by_its_item(tmp_path):
    tasks = [task("Ada", SPANS[2]), task("Bo", [(0, 9, "PER")])]
    with pytest.raises(DataError, match="item 2: the span"):
        read(save(tmp_path, json.dumps(tasks)))


@pytest.mark.parametrize("name", ["spacy-train-data.json", "spacy-annotator.json"])
@pytest.mark.parametrize("style", [{}, {"indent": 1, "sort_keys": True}])
def test_spacys_pairs_are_written_back(tmp_path, name, style):
    text = json.dumps(json.loads((TABLES / name).read_text().replace("today", "{x}")), **style)
    like = read_file(path := save(tmp_path, text))
    assert json.loads(write_back(path, like.y, like=like)) == json.loads(text)


def test_spans_may_cut_words_where_spaces_do_not_end_them_or_the_user_insists(tmp_path):
    assert read(save(tmp_path, as_lines([doccano("서울에 간다", [(0, 2, "LOC")])] * 9)))[1]
    with pytest.warns(DataWarning, match="cut a word"):
        read(TABLES / "inclusive-ends.jsonl", format="doccano")
