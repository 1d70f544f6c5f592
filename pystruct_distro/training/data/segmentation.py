"""Learning where words and sentences end in raw text. The constants were chosen on UD dev sets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from ...core.types import Array
from ...features.featuriser import WordFeaturiser
from ...features.raw.binary import BinaryTagger
from ...features.raw.sentences import SentenceModel, stops_in
from ...features.raw.tokens import words_by_rules
from ...features.raw.words import (
    BETWEEN,
    FUSED,
    LONGEST_AFFIX,
    SPLIT,
    Chunk,
    Gap,
    WordModel,
    affix_variants,
)
from ...features.templates.setting import FeatureSet
from ...features.tokenizer import ChunkCounts

# Over the columns of a `Gap`. Each is also joined to the gap's junction.
_GAP_TEMPLATES = """
    before.w after.w before.w&after.w before.shape after.shape before.shape&after.shape
    before.shape&after.w before.last1&after.w before.last2&after.w before.w&after.first1
    before.shape&before.suf2 before.shape&before.suf3 left.suf4&before.shape
    left.form&right.form left.shape&right.shape left.last1&right.first1 left.last2&right.first2
    left.last1 left.last2 left.last3 right.first1 right.first2 right.first3
    following before.shape&following before.w&following
    length&before.shape length&following length&before.shape&after.shape
"""
#: The ``C`` of the taggers that cut words.
_GAP_C = 0.2
#: An affix gives every token a gap if it was cut off this share of the tokens that have it. Rarer
#: ones would never be predicted for new tokens, and only slow training.
_LEAST_AFFIX_SHARE = 0.05

_SENTENCE_TEMPLATES = [
    *("bias", "w", "w-1", "w+1", "w-2", "w+2", "form+1", "last2", "last3", "last2-1", "last2+1"),
    *("shape&shape+1", "shape-1&shape&shape+1", "shape&shape+1&shape+2"),
    *("w&shape+1", "shape&form+1", "shape-1&w min=2", "w-1&w&shape+1 min=2"),
    *("w-1&w min=2", "w&form+1 min=2", "w+1&w+2 min=2", "form+1&shape+2 min=2"),
    *("shape&shape+1&w+2 min=2", "shape&shape+1&w-1 min=2", "shape+1&w+2 min=2"),
]
#: The ``C`` of the tagger that ends sentences.
_SENTENCE_C = 0.06
#: What a sentence's last word counts for, since ends without a full stop are easily missed.
_END_WEIGHT = 3.0
#: Of the words that are followed by another in lower case, a sample of this size stands for all.
_EASY_WORDS = 30_000

#: The solver's tolerance. A smaller one gains no accuracy.
_TOLERANCE = 0.1
#: Far more than it takes to reach that.
_MOST_EPOCHS = 100_000
#: Smaller weights are dropped, which makes a model file smaller and changes few answers.
_LEAST_WEIGHT = 0.02


def learn_words(examples: ChunkCounts, by_rules: bool = True) -> WordModel:
    """Learn to split chunks as these were. Unless ``by_rules``, each began as one token."""
    cases = [_Case.of(*example, count, by_rules) for example, count in examples.items()]
    model = WordModel(*_affixes(cases), expansions=_expansions(examples))
    departures: Counter[tuple[Gap, bool]] = Counter()
    fusions: Counter[tuple[Gap, bool]] = Counter()
    for chunk, ends, count in cases:
        for at, gap in model.gaps(chunk):
            departures[gap, (gap.kind == BETWEEN) != (at in ends)] += count
            if at in ends:
                fusions[gap, ends[at]] += count
    model = replace(model, departs=_learn_gaps(departures), fuses=_learn_gaps(fusions))
    return _with_missed_cuts(model, cases)


def add_cuts(model: WordModel, examples: ChunkCounts, by_rules: bool = True) -> WordModel:
    """Return a model that also cuts these very chunks' tokens as they mostly were."""
    cases = [_Case.of(*example, count, by_rules) for example, count in examples.items()]
    return _with_missed_cuts(model, cases)


def learn_sentences(sentences: list[list[str]], may_end: Array) -> SentenceModel:
    """Learn where sentences end if they follow each other.

    ``may_end``, of shape (n_words,), marks the words after which the spacing lets one end.
    """
    words = list(chain.from_iterable(sentences))
    are_last = np.zeros(len(words), dtype=bool)
    are_last[np.cumsum(list(map(len, sentences))) - 1] = True
    weights = np.where(are_last, _END_WEIGHT, 1.0) * may_end
    weights[-1] = 0  # nothing follows it
    are_lower = np.fromiter(map(str.islower, words), bool)
    easy = np.flatnonzero(are_lower[:-1] & are_lower[1:] & may_end[:-1] & ~are_last[:-1])
    step = len(easy) // _EASY_WORDS + 1
    weights[easy] = 0
    weights[easy[::step]] = step
    tagger = _learn(_SENTENCE_TEMPLATES, words, are_last, weights, _SENTENCE_C)
    return SentenceModel(tagger, stops_in(words) if tagger else "", len(sentences))


#: Offsets at which a word ends, each with whether the next word fuses with it.
_Cuts = tuple[tuple[int, bool], ...]


class _Case(NamedTuple):
    """A chunk; where its words end inside it, and whether they fuse there; and its count."""

    chunk: Chunk
    ends: dict[int, bool]
    n: int

    @classmethod
    def of(cls, marked: str, following: str, count: int, by_rules: bool) -> "_Case":
        if marked.isascii() and marked.isalpha():  # as most are
            return cls((marked, ""), {}, count)
        ends: dict[int, bool] = {}
        text = ""
        for token in marked.split(SPLIT):
            form, *words = token.split(FUSED)
            if "".join(words) == form:
                ends |= {len(text) + at: True for at in accumulate(map(len, words[:-1]))}
            text += form
            ends[len(text)] = False
        del ends[len(text)]
        tokens = words_by_rules(text) if by_rules else [text]
        if "".join(tokens) != text:  # It has a blank, so no raw chunk is like it.
            tokens, ends = [text], {}
        return cls((*tokens, following), ends, count)

    def cuts(self) -> Iterator[tuple[str, _Cuts]]:
        """Yield each of the chunk's tokens, and the cuts inside it."""
        start, ends = 0, self.ends
        for token in self.chunk[:-1]:
            inside = range(1, len(token)) if ends else ()
            yield token, tuple((at, ends[start + at]) for at in inside if start + at in ends)
            start += len(token)


def _cut_tokens(cases: list[_Case]) -> set[tuple[str, int]]:
    """Return each token that was ever cut, with the offset."""
    tokens = chain.from_iterable(case.cuts() for case in cases if case.ends)
    return {(token, at) for token, cuts in tokens for at, _ in cuts}


def _affixes(cases: list[_Case]) -> tuple[frozenset[str], frozenset[str]]:
    """Return the prefixes and the suffixes: of each cut token, the side that more such share."""
    sides = [(token[:at], token[at:]) for token, at in _cut_tokens(cases)]
    lefts, rights = Counter(left for left, _ in sides), Counter(right for _, right in sides)
    prefixes, suffixes = set(), set()
    for left, right in sides:
        if lefts[left] == rights[right] == 1 and (left + right).isalpha():
            continue  # It may be a slip of the annotator's hand.
        if _as_affix(left, lefts) > _as_affix(right, rights):
            prefixes.add(left)
        else:
            suffixes.add(right)
    tokens = "\n".join(["", *{token for case in cases for token in case.chunk[:-1]}, ""])

    def is_telling(affix: str, n_cut: int, within_lines: str) -> bool:
        is_short = len(affix) <= LONGEST_AFFIX
        return is_short and n_cut >= _LEAST_AFFIX_SHARE * tokens.count(within_lines)

    return (
        affix_variants(x for x in prefixes if is_telling(x, lefts[x], f"\n{x}")),
        affix_variants(x for x in suffixes if is_telling(x, rights[x], f"{x}\n")),
    )


def _as_affix(side: str, counts: Counter[str]) -> tuple[int, bool, int]:
    """Rank a side of a cut token as an affix: shared, then with punctuation, then short."""
    return counts[side], not side.isalnum(), -len(side)


def _expansions(examples: ChunkCounts) -> dict[str, list[str]]:
    """Return the words of the tokens that mostly stand for words which are spelt otherwise."""
    readings: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    if any(FUSED in marked for marked, _ in examples):
        for (marked, _), count in examples.items():
            for token in marked.split(SPLIT):
                form, *inside = token.split(FUSED)
                readings[form][tuple(inside)] += count
    expansions = {}
    for form, counts in readings.items():
        [(words, _)] = counts.most_common(1)
        if words and "".join(words) != form:
            expansions[form] = list(words)
            for change in (str.lower, str.capitalize, str.upper):
                if change(form) not in readings:
                    rest = map(str.upper if change is str.upper else str.lower, words[1:])
                    expansions[change(form)] = [change(words[0]), *rest]
    return expansions


def _with_missed_cuts(model: WordModel, cases: list[_Case]) -> WordModel:
    """Have the model list the cuts that a token mostly had, in any case, but that it misses."""
    ever_cut = {token.lower() for token, _ in _cut_tokens(cases)}
    counts: dict[str, Counter[_Cuts]] = defaultdict(Counter)
    for case in cases if ever_cut else ():
        if not ever_cut.isdisjoint(map(str.lower, case.chunk[:-1])):
            for token, cuts in case.cuts():
                counts[token][cuts] += case.n
    usual = {token: max(seen, key=lambda x: (seen[x], x)) for token, seen in counts.items()}
    for token, cuts in list(usual.items()):
        for other in (token.lower(), token.capitalize(), token.upper()):
            if cuts and len(other) == len(token):
                usual.setdefault(other, cuts)
    listed = dict(model.cuts)
    found = replace(model).words_of((token, "") for token, cuts in usual.items() if cuts)
    for (token, _), words in found.items():
        if not set(usual[token]) <= {(start, is_fused) for _, start, _, is_fused in words}:
            listed[token] = sorted((dict(listed.get(token, ())) | dict(usual[token])).items())
    return replace(model, cuts=listed)


def _learn_gaps(answers: Counter[tuple[Gap, bool]]) -> BinaryTagger | None:
    """Learn from counted answers. A junction whose answer is always no needs no weights."""
    in_doubt = {gap.junction for gap, answer in answers if answer}
    kept = {key: count for key, count in answers.items() if key[0].junction in in_doubt}
    columns = {name: f"col{i}" for i, name in enumerate(Gap._fields)}
    named = ["junction", *(f"junction&{template}" for template in _GAP_TEMPLATES.split())]
    templates = [re.sub("|".join(columns), lambda name: columns[name[0]], x) for x in named]
    gaps = [tuple(gap) for gap, _ in kept]
    Y = np.array([answer for _, answer in kept], dtype=bool)
    # Rare words say more about new ones than their counts would let them.
    return _learn(templates, gaps, Y, np.sqrt(list(kept.values())), _GAP_C)


def _learn(
    templates: Sequence[str], tokens: list[Any], Y: Array, weights: Array, C: float
) -> BinaryTagger | None:
    """Train on one run of tokens, with an answer and a weight each; None if none is a yes."""
    from sklearn.svm import LinearSVC  # an import that most fits never need

    asked = np.flatnonzero(weights)
    if not Y[asked].any():
        return None
    featuriser = WordFeaturiser(FeatureSet(list(templates)))
    rows = featuriser.fit_transform([tokens]).take(asked).tocsr()
    # An empty row that is a no changes nothing, and makes sure of two classes.
    rows.resize(len(asked) + 1, rows.shape[1])
    # Unlike our own solvers, LIBLINEAR needs no compiling, which would lengthen the first fit.
    svm = LinearSVC(
        C=C,
        loss="hinge",
        dual=True,
        fit_intercept=False,
        tol=_TOLERANCE,
        max_iter=_MOST_EPOCHS,
        random_state=0,
    )
    svm.fit(rows, np.append(Y[asked], False), np.append(weights[asked], 1))
    leads = svm.coef_[0].astype(np.float16)  # as a file keeps them
    kept = np.flatnonzero(np.abs(leads) >= _LEAST_WEIGHT)
    vocabulary = featuriser.vocabulary.select(kept)
    return BinaryTagger(featuriser.engine, vocabulary, leads[kept].astype(np.float32))
