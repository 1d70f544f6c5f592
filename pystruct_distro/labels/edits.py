"""Labels that are words themselves, such as lemmas, as edits of the tokens that have them.

*walked* → *walk* and *jumped* → *jump* are one edit, so a tagger of edits needs few labels, and
gives the lemmas of words that it never saw.
"""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import compress, count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ..core.types import Array

#: Labels are learned as edits if that leaves at most this share of their number.
_FEWER = 0.8
#: An edit that only one word has is kept while there are fewer than this. Later ones are listed.
_FEW_EDITS = 100
#: The start of a word is edited if it shares fewer letters than this with its lemma's, and the
#: change finds this many more in common, as in *gesagt* → *sagen*.
_STEM = 3
#: Longer words are edited at their end only, since the search for a stem is quadratic.
_LONGEST_SEARCHED = 100
#: What an edit that does not fit a word adds to its score. It is finite, since none may fit.
_UNFIT = -1e3

_CASES: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "title": lambda word: word[:1].upper() + word[1:].lower(),
    "same": str,
    "upper": str.upper,
    "new": lambda word: "",
}
_LISTED = "listed"


class Edit(NamedTuple):
    """Change a word's case, put ``prepend`` for ``drop`` at its start, and then change its end.

    Attributes
    ----------
    case : {"lower", "title", "same", "upper", "new", "listed"}
        ``"new"`` keeps nothing of the word. ``"listed"`` takes entry ``cut`` of its listed lemmas.
    cut : int
        How many characters to cut from the end, before ``append`` goes there.
    """

    case: str
    drop: str = ""
    prepend: str = ""
    cut: int = 0
    append: str = ""

    @classmethod
    def between(cls, word: str, lemma: str) -> "Edit":
        """Return the edit that makes the lemma, and keeps most of the word."""
        shared = {
            case: len(os.path.commonprefix([change(word), lemma]))
            for case, change in _CASES.items()
        }
        case = max(shared, key=shared.__getitem__)
        n, lower = shared[case], word.lower()
        if n < _STEM and n + _STEM <= len(lemma) and len(word) + len(lemma) <= _LONGEST_SEARCHED:
            a, b, size = SequenceMatcher(None, lower, lemma, autojunk=False).find_longest_match()
            if size >= n + _STEM:
                return cls("lower", lower[:a], lemma[:b], len(lower) - a - size, lemma[b + size :])
        if not n:
            return cls("new", append=lemma)
        return cls(case, cut=len(_CASES[case](word)) - n, append=lemma[n:])

    @property
    def name(self) -> str:
        """Its label, such as ``lower -3 +'y'`` for *flies* → *fly*."""
        if self.case == _LISTED:
            return f"{_LISTED} {self.cut}"
        start = f" {self.drop!r}>{self.prepend!r}" if self.drop or self.prepend else ""
        cut = f" -{self.cut}" if self.cut else ""
        append = f" +{self.append!r}" if self.append else ""
        return self.case + start + cut + append


@dataclass(frozen=True, eq=False)
class Edits:
    """What turns lemmas into labels, and back.

    Attributes
    ----------
    by_name : dict of Edit
    irregular : dict
        By the lower-cased word, its lemmas that no other word's edit makes.
    lemmas : dict
        How often training had each.
    """

    by_name: Mapping[str, Edit] = field(default_factory=dict)
    irregular: Mapping[str, Sequence[str]] = field(default_factory=dict)
    lemmas: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def suit(pairs: Iterable[tuple[str, str]]) -> bool:
        """Tell from some (word, label) pairs whether the labels are mostly edits of their words."""
        pairs = set(pairs)
        labels = {label for _, label in pairs}
        alike = {label for word, label in pairs if label[:2].lower() in word.lower()}
        if 2 * len(alike) <= len(labels):
            return False  # a quick answer for most sets of tags
        edits = {pair: Edit.between(*pair) for pair in pairs}
        made = [label for (_, label), edit in edits.items() if len(label) - len(edit.append) > 1]
        # Tags may be spelt like a few keywords, but then most words have some other tag.
        are_most = 2 * len(set(made)) > len(labels) and 2 * len(made) > len(pairs)
        return are_most and 2 <= len(set(edits.values())) <= _FEWER * len(labels)

    def including(self, pairs: Iterable[tuple[str, str]]) -> "Edits":
        """Return edits that also give a label to each of these (word, lemma) pairs."""
        counts = Counter(pairs)
        lemmas = Counter(self.lemmas)
        for (_, lemma), n in counts.items():
            lemmas[lemma] += n
        new = Edits(lemmas=dict(lemmas))
        edits = {
            (word, lemma): Edit.between(new.spelling(word), lemma)
            for (word, lemma), _ in counts.most_common()
        }
        words = {(edit, word.lower()): None for (word, _), edit in edits.items()}
        by_name = dict(self.by_name)
        for edit, n_words in Counter(edit for edit, _ in words).most_common():
            if n_words > 1 or len(by_name) < _FEW_EDITS:
                by_name[edit.name] = edit
        irregular = defaultdict(list, {word: list(its) for word, its in self.irregular.items()})
        for (word, lemma), edit in edits.items():
            if edit.name not in by_name:
                listed = irregular[new.spelling(word).lower()]
                if lemma not in listed:
                    entry = Edit(_LISTED, cut=len(listed))
                    by_name[entry.name] = entry
                    listed.append(lemma)
        return Edits(by_name, dict(irregular), new.lemmas)

    def labels(self, sentences: Iterable[Sequence[str]], y: Iterable[Iterable[Any]]) -> list[Any]:
        """Return sentences' lemmas as edits. Gaps stay, and a set is a choice of lemmas."""
        label = cache(self.label)

        def entry(word: str, given: Any) -> Any:
            if isinstance(given, set):
                return {entry(word, member) for member in given}
            return label(word, given) if isinstance(given, str) else given

        return [list(map(entry, *pair)) for pair in zip(sentences, y, strict=True)]

    def spelling(self, word: str) -> str:
        """Return a word with its accents composed, if the lemmas' are."""
        return unicodedata.normalize("NFC", word) if self._are_composed else word

    def label(self, word: str, lemma: str) -> str:
        """Return the name of the edit that gives a word this lemma. It may be an unknown one."""
        word = self.spelling(word)
        if lemma in (listed := self.irregular.get(word.lower(), ())):
            return Edit(_LISTED, cut=listed.index(lemma)).name
        return Edit.between(word, lemma).name

    def lemma(self, word: str, label: str) -> str:
        """Apply a known edit. One that does not fit leaves the word as it is."""
        return self.applied(word, label) or word

    def applied(self, word: str, label: str) -> str | None:
        """Return what a known edit makes of a word, or None if it does not fit."""
        case, drop, prepend, cut, append = self.by_name[label]
        if case == _LISTED:
            listed = self.irregular.get(self.spelling(word).lower(), ())
            return listed[cut] if cut < len(listed) else None
        cased = _CASES[case](self.spelling(word))
        fits = case == "new" or (cased.startswith(drop) and len(cased) > len(drop) + cut)
        return prepend + cased[len(drop) : len(cased) - cut] + append if fits else None

    def preferences(self, words: Sequence[str], labels: Sequence[Any], bonus: float) -> Array:
        """Return what to add to each edit's score for each word, of shape (n_words, m).

        An edit that makes a known lemma out of the word gains the ``bonus``, and one that does not
        fit is out.
        """
        table = np.full((len(words), len(labels)), _UNFIT, np.float32)
        words = list(map(self.spelling, words))
        n_listed = np.array([len(self.irregular.get(word.lower(), ())) for word in words])
        # Edits that start alike are tried together, and so are those that keep the same stem.
        groups: dict[tuple[str, str], dict[tuple[str, int], dict[str, int]]] = {}
        for j, (case, drop, prepend, cut, append) in enumerate(self.by_name[x] for x in labels):
            if case == _LISTED:
                table[n_listed > cut, j] = bonus
            elif case == "new":
                table[:, j] = 0
            else:
                groups.setdefault((case, drop), {}).setdefault((prepend, cut), {})[append] = j
        cased = {case: list(map(change, words)) for case, change in _CASES.items()}
        for (case, drop), group in groups.items():
            rows = np.flatnonzero([word.startswith(drop) for word in cased[case]])
            rests = [cased[case][i][len(drop) :] for i in rows.tolist()]
            lengths = np.fromiter(map(len, rests), int)
            for (prepend, cut), columns in group.items():
                fits = lengths > cut
                table[rows[fits, None], list(columns.values())] = 0
                stems = map(prepend.__add__, map(itemgetter(slice(-cut or None)), rests))
                for k, j in self._making_lemmas(stems, columns):
                    if fits[k]:
                        table[rows[k], j] = bonus
        return table

    def _making_lemmas(
        self, stems: Iterable[str], columns: Mapping[str, int]
    ) -> Iterator[tuple[int, int]]:
        """Yield each stem's place, with the column of each ending that makes it a known lemma."""
        endings: list[Any] = list(map(self._endings.get, stems))
        for k in compress(count(), endings):
            for ending in endings[k] & columns.keys():
                yield k, columns[ending]

    def state(self) -> dict[str, Any]:
        """Return what `restore` needs, as JSON data."""
        edits = [list(edit) for edit in self.by_name.values()]
        return {"edits": edits, "irregular": dict(self.irregular), "lemmas": dict(self.lemmas)}

    @classmethod
    def restore(cls, data: Any, labels: Iterable[Any]) -> "Edits":
        """Check the `state` of a model with these labels, and return its edits."""
        match data:
            case {"edits": list(rows), "irregular": dict(irregular), "lemmas": dict(lemmas)} if (
                all(map(_is_edit, rows))
                and all(map(_are_strings, irregular.values()))
                and set(map(type, lemmas.values())) <= {int}
            ):
                by_name = {edit.name: edit for edit in map(Edit._make, rows)}
                if by_name.keys() >= set(labels):
                    return cls(by_name, irregular, lemmas)
        raise ValueError("its edits of words are incomplete")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_endings"}

    @cached_property
    def _are_composed(self) -> bool:
        return all(unicodedata.is_normalized("NFC", lemma) for lemma in self.lemmas)

    @cached_property
    def _endings(self) -> dict[str, set[str]]:
        """By the stem, what edits append that makes it a known lemma."""
        appended = {edit.append for edit in self.by_name.values()}
        endings = defaultdict(set)
        longest = max(map(len, appended))
        for lemma in self.lemmas:
            for at in range(max(len(lemma) - longest, 0), len(lemma) + 1):
                if lemma[at:] in appended:
                    endings[lemma[:at]].add(lemma[at:])
        return dict(endings)


def _is_edit(row: Any) -> bool:
    match row:
        case [str(case), str(), str(), int(cut), str()]:
            return case in (*_CASES, _LISTED) and cut >= 0 and (case != "new" or not any(row[1:4]))
    return False


def _are_strings(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, str) for item in items)
