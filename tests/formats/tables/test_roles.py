"""The choice of columns, and the tests of what was chosen."""

import pytest

import cli_samples
from format_samples import LAYOUTS, read_batches, read_file, save
from pystruct_distro.core.input import DataError
from pystruct_distro.formats.reading import read

SENTENCES = cli_samples.sentences(30)
WORDS, POS, SPANS = ([[row[i] for row in rows] for rows in SENTENCES] for i in (0, 2, 4))


def table(pattern, header="", gap="\n"):
    """Lay the sentences out with `pattern`, which names the cells of a row."""
    blocks = (
        "".join(
            pattern.format(s=s, i=i, word=row[0], pos=row[2], span=row[4], p=1 / (i + 2)) + "\n"
            for i, row in enumerate(rows, 1)
        )
        for s, rows in enumerate(SENTENCES)
    )
    return header + "\n" * bool(header) + gap.join(blocks)


@pytest.mark.parametrize(
    ("pattern", "cause", "advice"),
    [
        ("{i} {word} {pos}", "1 counts up", "--word-column 2 --label-column 3"),
        ("t{s}-{i} {word} {pos}", "1 counts up", "--word-column 2 --label-column 3"),
        ("doc 0 {i} {word} {pos}", "1 repeats", "--word-column 4 --label-column 5"),
        ("{pos}\t{word}", "1 holds tags", "--word-column 2 --label-column 1"),
        ("{pos} {word} {span}", "1 holds tags", "--word-column 2 --label-column 3"),
        ("{word} {span} {pos}", "3 has no span tags", "--label-column 2"),
        ("{word} {pos} +", "3 holds only signs", "--label-column 2"),
        ("{word} {pos} {p:.3f}", "3 holds only signs or fractions", "--label-column 2"),
        ("{word} {pos} {i}", "3 counts up", "--label-column 2"),
        ("{word} {pos} s{s}", "several columns could be", "--label-column 2"),
        ("{word} {pos} {word}", "3 is as varied as words", "--label-column 2"),
        ("{i}\t{word}\t_\t{pos}\t_\t{span}", "DEPREL|FEATS has span tags", "--label-column FEATS"),
    ],
)
def test_implausible_columns_are_refused_with_the_options(tmp_path, pattern, cause, advice):
    with pytest.raises(DataError, match=cause) as refusal:
        read(save(tmp_path, table(pattern)))
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "options", "y"),
    [
        (table("{word} {pos} B-NP {span}"), {}, SPANS),
        (table("{word} {span} {pos}"), {"label_column": 3}, POS),
        (table("{i}\t{word}\t{span}"), {"word_column": 2}, SPANS),
        (table("{span} {word}"), {"label_column": "1"}, SPANS),
        (table("{i} {word} {pos} {span}", "ID Token POS NER"), {}, SPANS),
        (table("{word} {pos} {span}", "Wort Art Name"), {"label_column": "art"}, POS),
        (table("{s} {word} {span}", gap=""), {"word_column": 2, "sentence_column": 1}, SPANS),
        (table("{s}\t{word}\t{span}", "sentence_id\twords\tlabels", ""), {}, SPANS),
        (table("{word},{span}", "text,label"), {}, SPANS),
        (table("{word}, {span}"), {}, SPANS),
        (table('{{"n": {s}, "w": "{word}", "t": "{pos}"}}', gap=""), {"sentence_column": "n"}, POS),
        ("# id 7 d=en\n" + table("{word} _ _ {span}", gap="\n# id 8 d=en\n"), {}, SPANS),
    ],
    ids=range(12),
)
def test_columns_by_number_name_and_custom(tmp_path, content, options, y):
    assert read(save(tmp_path, content), **options) == (WORDS, y)


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (table("{word} {pos}"), {"word_column": 3}, "it has 2 columns"),
        (table("{word} {pos}"), {"word_column": 0}, "numbered from 1"),
        (table("{word} {pos}", "word tag"), {"label_column": "ner"}, "no column has that name"),
        (table("{word} {pos}"), {"word_column": 1, "label_column": 1}, "two purposes"),
        (table("{word} {pos}"), {"extra_columns": [2]}, "two purposes"),
        (table("{word} {pos}"), {"word_column": 1, "text_column": 1}, "for documents"),
        (table("{i} {word} {span} {span}"), {"word_column": 2}, "several columns could be"),
        (table("{word},d{s},{span}", gap=""), {}, "--sentence-column '2'"),
        ("a,b,kind\n" + "5.1,3,x\n4.9,3.5,y\n" * 9, {}, "holds measurements"),
        ("name,kind\n" + "Ada,f\nBo,m\n" * 40, {}, "no blank row ends a sentence"),
        ("It PRP yes\nrains VBZ no\n. . yes\n\n" * 5, {}, "several columns could be"),
        ("1 1:1\n2 2:1\n", {"label_column": 1}, "does not apply to the format svmlight"),
        ("text,label\n" + "".join(f"a b,c{i}\n" for i in range(30)), {}, "nearly every row"),
        (
            "tokens,tags\nAda ran,B-PER O\nIt is,O O\nSo be it,O O O\nI go,O\n",
            {},
            "line 5: 2 words, but 1",
        ),
        ("text,a,b\nso good,x,y\nso bad,z,w\n", {}, "several columns could be"),
        ('text,label\nso good,pos\n"so bad,neg\nok,pos\n', {}, "line 3: a quoted cell"),
        ("text,label\nso good,pos\nso, bad,neg\nok,pos\n", {}, "line 3: 3 columns"),
        ('{"tokens": ["a", "b"], "tags": ["O"]}', {}, "line 1: 2 words, but 1 items in 'tags'"),
        ('{"tokens": ["a"], "tags": [["O"]]}', {}, "line 1: 'tags' has .* where a string"),
        ('{"text": "a b", "label": 1}\n{"label": 2}', {}, "line 2: the key 'text' is missing"),
        ('{"text": "a b", "label": 1}\n[1]', {}, "line 2: each line must be one JSON object"),
        ('{"text": "a b", "label": ' + "[" * 99_999, {}, "line 1: .*not valid JSON"),
        ("a/X b/Y c/X d/Y e/X\nf/X g\n", {}, "line 2: 'g' is not word/TAG"),
        ("O\tw=a\tn:1\nO\tw=b\tn:x\nO\tw=c\tn:1\n", {}, "line 2: the value of 'n:x'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_choice_or_row_is_named(tmp_path, content, options, cause):
    with pytest.raises(DataError, match=cause):
        read(save(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("1\tso good\n0\tso bad\n", ["1", "0"]),
        ("id,review,sentiment\n1,so good,pos\n2,so bad,neg\n", ["pos", "neg"]),
        ('{"text": "so good", "label": 1.0}\n{"label": true, "text": "so bad"}', ["1", "true"]),
        (
            '{"text": "so good", "labels": ["a", "b"]}\n{"text": "so bad", "labels": []}',
            [["a", "b"], []],
        ),
        (
            '{"tokens": ["so", "good"], "label": "a"}\n{"tokens": ["so", "bad"], "label": "b"}',
            ["a", "b"],
        ),
        ("__label__a __label__b so good\nso bad __label__b\n", [["a", "b"], ["b"]]),
    ],
    ids=range(6),
)
def test_documents(tmp_path, content, y):
    assert read(save(tmp_path, content)) == (["so good", "so bad"], y)


def test_a_document_may_be_long_and_the_csv_limit_is_left_alone(tmp_path):
    import csv

    limit, text = csv.field_size_limit(), "word\n" * 40_000 + "end"
    assert read(save(tmp_path, f'text,label\n"{text}",a\n')) == ([text], ["a"])
    assert csv.field_size_limit() == limit


def test_extra_columns_make_tuples(tmp_path):
    X, y = read(save(tmp_path, table("{word} {pos} {span}")), extra_columns=[2])
    assert (X, y) == (
        [list(zip(*pair, strict=True)) for pair in zip(WORDS, POS, strict=True)],
        SPANS,
    )


def test_crfsuite_escapes_and_repeats(tmp_path):
    X, _ = read(save(tmp_path, "O\tw=\\:\ta\\\\:2\tb\tb\n"), format="crfsuite")
    assert X == [[{"w=:": 1, "a\\": 2, "b": 2}]]


def words_for(trained, path):
    return [words for batch in read_batches(path, None, like=trained) for words in batch.X]


@pytest.mark.parametrize(
    ("training", "options", "later", "same"),
    [
        ("{i} {word} {span}", {"word_column": 2}, "{i} {word} {span}", True),
        ("{i} {word} {span}", {"word_column": 2}, "{i} {word}", True),
        ("{i} {word} {span}", {"word_column": 2}, "{word}", True),
        ("{i} {word} {span}", {"word_column": 2}, "{word} {span}", False),
        ("{i} {word} {span}", {"word_column": 2}, "{word} {pos} {span}", False),
        ("{i} {word} {span}", {"word_column": 2}, "{s} {i} {word} {span}", False),
        ("{span}\t{word}", {"word_column": 2}, "{word}\t{span}", False),
        ("{word} {span}", {}, "{word} {pos} {span}", True),
        ("{word} {span}", {}, "{i}\t{word}", False),
        ("{word} {span}", {}, "{span}\t{word}", False),
        ("{word} {span}", {}, "{pos}\t{word}\t{span}", False),
    ],
)
def test_a_model_never_silently_reads_another_column(tmp_path, training, options, later, same):
    trained = read_file(save(tmp_path, table(training)), **options)
    path = save(tmp_path, table(later), "later")
    if same:
        assert words_for(trained, path) == WORDS
    else:
        with pytest.raises(DataError, match="--word-column"):
            words_for(trained, path)


def test_a_model_follows_the_name_of_its_column(tmp_path):
    path = save(tmp_path, table("{pos},{word},{span}", "word,norm,tag"))
    trained = read_file(path, word_column="norm")
    assert words_for(trained, save(tmp_path, table("{word},{i}", "NORM,n"))) == WORDS
    with pytest.raises(DataError, match="the model reads column norm"):
        words_for(trained, save(tmp_path, table("{word},{word},{span}", "word,lemma,tag")))


def test_predictions_are_not_scored_as_gold(tmp_path):
    trained = read_file(save(tmp_path, table("{word} {span}")))
    with pytest.raises(DataError, match="--label-column 2"):
        read_file(save(tmp_path, table("{word} {span} O")), like=trained)
    headed = save(tmp_path, table("{word} {span} O", "word tag prediction"))
    assert read_file(headed, like=trained).y == SPANS


def test_documents_and_words_are_not_taken_for_each_other():
    tagger, classifier = (read_file(LAYOUTS / name) for name in ("clean.txt", "documents.csv"))
    for trained, name in [(tagger, "documents.csv"), (tagger, "documents.tsv")]:
        with pytest.raises(DataError, match="whole texts"):
            read_file(LAYOUTS / name, like=trained)
    for name in ("clean.txt", "sentence-once.csv", "quoted.tsv"):
        with pytest.raises(DataError, match="texts|documents"):
            words_for(classifier, LAYOUTS / name)


def test_labels_that_the_user_vouched_for_are_found_again(tmp_path):
    path = save(tmp_path, "Ada NNP +\nran VBD -\n")
    assert read_file(path, like=read_file(path, label_column=3)).y == [["+", "-"]]


def test_a_word_that_equals_the_header_of_one_column(tmp_path):
    trained = read_file(LAYOUTS / "sentence-once.csv")
    assert words_for(trained, save(tmp_path, "Word\nA\nWord\n", "a.csv")) == [["A", "Word"]]
