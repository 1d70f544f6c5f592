"""Where the sentences of running text end."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any, TypeVar

import numpy as np

from ...core.types import Array
from .binary import BinaryTagger
from .tokens import UNSPACED, Tokenized, pattern

#: A line with less than this share of the paragraph's longest was not ended for lack of space.
_FULL_LINE = 0.75
#: A paragraph in which most lines are short, and at least this many, is not wrapped at all.
_SHORT_LINES = 3
_LINE_END = re.compile(r"[\r\n\f\u2028\u2029]")
_PARAGRAPH_END = re.compile(r"(?:\r\n|\r(?!\n)|\n)[^\S\r\n]*[\r\n]|[\f\u2029]")

_Item = TypeVar("_Item")


class SentenceBounds:
    """The sentences of several texts. A text without words has one, which is empty.

    Parameters
    ----------
    bounds : list of list of int
        For each text, the first word of each sentence, and then the number of words.
    """

    def __init__(self, bounds: list[list[int]]) -> None:
        self.bounds = [its if len(its) > 1 else [0, 0] for its in bounds]
        #: Each text's first sentence, and then the number of sentences.
        self.firsts = list(accumulate((len(its) - 1 for its in self.bounds), initial=0))

    def split(self, texts: Iterable[Any]) -> list[Any]:
        """Cut each text's entries for its words, or None, into those of its sentences."""
        return [
            None if entries is None else entries[start:stop]
            for entries, bounds in zip(texts, self.bounds, strict=True)
            for start, stop in pairwise(bounds)
        ]

    def by_text(self, sentences: Sequence[_Item]) -> list[Sequence[_Item]]:
        """Group an item for each sentence by the text."""
        return [sentences[start:stop] for start, stop in pairwise(self.firsts)]


@dataclass(frozen=True, eq=False)
class SentenceModel:
    """What was learned about sentences.

    Attributes
    ----------
    ends : BinaryTagger or None
        Whether a word is its sentence's last.
    known_stops : str
        The marks such as ``?`` that training had. Any other ends a sentence.
    n_sentences : int
        How many it was learned from.
    """

    ends: BinaryTagger | None = None
    known_stops: str = ""
    n_sentences: int = 0

    def __call__(self, texts: list[str], tokens: list[Tokenized]) -> list[list[int]]:
        """Return, for each text, the first word of each sentence, and then the number of words."""
        paragraphs = list(map(paragraph_bounds, texts, tokens))
        runs = [
            text.words[start:stop]
            for text, bounds in zip(tokens, paragraphs, strict=True)
            for start, stop in pairwise(bounds)
        ]
        words = list(chain.from_iterable(runs))
        are_last = self._are_last(runs, words)
        found, done = [], 0
        for text, its, bounds in zip(texts, tokens, paragraphs, strict=True):
            n = len(its.words)
            lasts = np.flatnonzero(are_last[done : done + n - 1]).tolist() if n else []
            firsts = [i + 1 for i in lasts if _may_part(its, i)]
            found.append(sorted({*bounds, *firsts, *_after_line_ends(text, its, bounds)}))
            done += n
        return found

    def _are_last(self, runs: list[list[str]], words: list[str]) -> Array:
        are_last = self.ends.scores(runs) > 0 if self.ends and words else np.zeros(len(words), bool)
        if unknown := set(stops_in(words)) - set(self.known_stops):
            are_last |= [word[0] in unknown for word in words]
        return are_last


def stops_in(words: list[str]) -> str:
    """Return the marks that end sentences by Unicode's tables, and begin any of these words."""
    firsts = "".join(sorted({word[:1] for word in words}))
    return "".join(pattern(r"\p{Sentence_Terminal}").findall(firsts))


def paragraph_bounds(text: str, tokens: Tokenized) -> list[int]:
    """Return the first word of each paragraph, and then the number of words."""
    return _bounds(_PARAGRAPH_END, text, tokens)


def line_bounds(text: str, tokens: Tokenized) -> list[int]:
    """Return the first word of each line, and then the number of words."""
    return _bounds(_LINE_END, text, tokens)


def _bounds(end: re.Pattern[str], text: str, tokens: Tokenized) -> list[int]:
    firsts = (bisect_left(tokens.starts, found.start()) for found in end.finditer(text))
    return sorted({0, *firsts, len(tokens.words)})


def may_part_unspaced(word: str, following: str) -> bool:
    """Tell whether a sentence may end between two words that have no blank between them."""
    is_mark = not word[-1].isalnum() and following[0].isalnum()
    return is_mark and bool(pattern(rf"[{UNSPACED}。！？]").search(word[-1] + following[0]))


def _may_part(tokens: Tokenized, i: int) -> bool:
    """Tell whether a sentence may end after word ``i``, which is not the last."""
    distance = tokens.starts[i + 1] - tokens.ends[i]
    return distance > 0 or (distance == 0 and may_part_unspaced(*tokens.words[i : i + 2]))


def _after_line_ends(text: str, tokens: Tokenized, paragraphs: list[int]) -> list[int]:
    """Return the words that follow a heading, or any other line that its writer chose to end."""
    lines = np.array(line_bounds(text, tokens))
    if len(lines) == len(paragraphs):
        return []
    lengths = np.take(tokens.ends, lines[1:] - 1) - np.take(tokens.starts, lines[:-1])
    firsts = []
    for first, stop in pairwise(lines.searchsorted(paragraphs).tolist()):
        following = lines[first + 1 : stop]
        are_short = lengths[first : stop - 1] < _FULL_LINE * lengths[first:stop].max()
        if are_short.sum() >= max(_SHORT_LINES, len(following) / 2):
            firsts += following.tolist()
        else:
            firsts += [i for i in following[are_short] if not tokens.words[i][0].islower()]
    return list(map(int, firsts))
