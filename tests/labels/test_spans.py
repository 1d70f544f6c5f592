"""Joined tags: what is written is read back, and only such sequences are decoded."""

import random
from itertools import product

import numpy as np

from pystruct_distro.labels.spans import SpanReader, are_valid, bio_constraints, tags_for

KINDS = ["A", "B", "C++", "HLA+B-27", "O+"]


def read(tags):
    names = sorted(set(tags))
    reader = SpanReader(names)
    found = reader.read(np.array([names.index(tag) for tag in tags]), np.array([0, len(tags)]))
    return [(a, b + 1, reader.kinds[kind]) for a, b, kind in zip(*found, strict=True)]


def test_tags_join_from_the_outside_in():
    spans = [(1, 2, "PER"), (0, 3, "FAC"), (4, 5, "B"), (4, 5, "A")]
    assert tags_for(5, spans) == ["B-FAC", "I-FAC+B-PER", "I-FAC", "O", "B-A+B-B"]
    assert tags_for(3, [(0, 2, "A"), (1, 3, "B")]) == ["B-A", "I-A+B-B", "O+I-B"]


def test_any_spans_are_read_back():
    chance = random.Random(0)
    for _ in range(300):
        spans = {(*sorted(chance.sample(range(7), 2)), chance.choice(KINDS)) for _ in range(4)}
        tags = tags_for(6, spans)
        assert read(tags) == sorted(spans, key=lambda span: (span[0], -span[1], span[2]))
        names = sorted(set(tags))
        assert are_valid(names, np.array([names.index(tag) for tag in tags]), np.array([0, 6]))


def test_a_span_in_two_layers_is_one():
    assert read(["B-A+B-A", "I-A+I-A"]) == [(0, 2, "A")]


def test_the_constraints_allow_just_the_sequences_that_spans_give():
    names = ["O", "B-A", "I-A", "B-B", "B-A+B-B", "I-A+B-B", "I-A+I-B"]
    first, pairs, last = bio_constraints(names)
    for path in product(range(len(names)), repeat=3):
        tags = [names[j] for j in path]
        is_allowed = first[path[0]] and pairs[path[:-1], path[1:]].all() and last[path[-1]]
        assert is_allowed == (tags_for(3, read(tags)) == tags), tags
