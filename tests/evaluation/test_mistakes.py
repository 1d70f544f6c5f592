import random

from pystruct_distro import evaluate


class Finds:
    """A model that finds the spans that it is told to."""

    def __init__(self, found):
        self.predict = self.predict_spans = lambda X: found


def test_each_way_for_a_span_to_be_wrong():
    text = "Ada King met Bo in New Delhi at noon"
    gold = [(0, 8, "PER"), (0, 3, "NAME"), (13, 15, "PER"), (19, 28, "LOC")]
    found = [(0, 8, "PER"), (13, 15, "LOC"), (23, 28, "LOC"), (32, 36, "TIME")]
    report = evaluate(Finds([[], found]), ["Hello", text], [[], gold])
    assert [mistake[:10] for mistake in report.span_mistakes] == [
        (1, "missed", "NAME", 0, 3, "Ada", None, None, None, None),
        (1, "wrong type", "PER", 13, 15, "Bo", "LOC", 13, 15, "Bo"),
        (1, "wrong boundary", "LOC", 19, 28, "New Delhi", "LOC", 23, 28, "Delhi"),
        (1, "spurious", None, None, None, None, "TIME", 32, 36, "noon"),
    ]
    assert report.span_mistakes[2][10:] == ("Ada King met Bo in ", " at noon")
    lines = [" ".join(line.split()) for line in str(report).splitlines()]
    assert lines[0] == "Span F1 25.00% of 4 spans: precision 25.00%, recall 25.00%"
    assert "wrong boundary 2 LOC 19:28 New Delhi LOC 23:28 Delhi" in lines


def test_spans_that_nest_and_cross_are_sets_and_each_wrong_one_is_listed_once():
    rng = random.Random(0)

    def spans():
        starts = rng.choices(range(6), k=rng.randrange(6))
        return list({(start, start + rng.randint(1, 3), rng.choice("xy")) for start in starts})

    gold, found = ([spans() for _ in range(80)] for _ in range(2))
    report = evaluate(Finds(found), ["abcdefghi"] * 80, gold)
    expected, guessed = ({(i, *x) for i, xs in enumerate(y) for x in xs} for y in (gold, found))
    assert report.scores["span_f1"] == 2 * len(expected & guessed) / (len(expected) + len(guessed))
    wrong = report.span_mistakes
    missing = [(m.sample, m.gold_start, m.gold_end, m.gold) for m in wrong if m.gold]
    extra = [
        (m.sample, m.predicted_start, m.predicted_end, m.predicted) for m in wrong if m.predicted
    ]
    assert (sorted(missing), sorted(extra)) == (
        sorted(expected - guessed),
        sorted(guessed - expected),
    )
    assert sum(report.scores["span_errors"].values()) == len(wrong)
    for a in (m for m in wrong if m.error == "missed"):
        for b in (m for m in wrong if m.error == "spurious" and m.sample == a.sample):
            assert a.gold_end <= b.predicted_start or b.predicted_end <= a.gold_start


def test_the_offsets_of_span_tags_count_words_even_past_a_gap():
    report = evaluate(Finds([["O", "O", "B-x", "O"]]), [list("abcd")], [[None, "O", "B-x", "I-x"]])
    assert report.span_mistakes == [
        (0, "wrong boundary", "x", 2, 4, "c d", "x", 2, 3, "c", "a b", "")
    ]
