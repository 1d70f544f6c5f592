"""Plain text in, and CoNLL-U out, with all that it takes to rebuild the text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from .base import MISSING, Request, Sample, is_blank, split_at_blanks
from .conllu import COLUMNS, Conllu, usual_label
from .source import PADDING, Source
from .text import is_tokenised

if TYPE_CHECKING:
    from ..features.raw.tokens import Tokenized

# Paragraphs are split together until they have this many characters.
_PASSAGE_CHARS = 1 << 18
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"}
_UNFILLED = f"\t{MISSING}" * (len(COLUMNS) - 3) + "\t"
_SPACE = re.compile(r"[\s\ufeff\x1a]+")


class RunningText(Conllu):
    """Gives each sentence of plain text its rows, which are then filled as in any CoNLL-U file."""

    options = ()

    def __init__(self, source: Source, request: Request) -> None:
        expected = request.expected
        self._is_tokenised = is_tokenised(source, request)
        if not (request.label or usual_label(expected)):
            request = replace(request, label=_column_for(request))
        super().__init__(source, replace(request, expected=replace(expected, roles=None)))
        source.codec = "utf-8"  # CoNLL-U has no other

    def __iter__(self) -> Iterator[Sample]:
        number = 0
        for text in self._passages():
            tokens, sentences, paragraphs = self._split(text)
            rows = _Rows(text, tokens)
            for start, stop in pairwise(sentences):
                number += 1
                lines = ["# newpar\n"] if start in paragraphs else []
                lines += [f"# sent_id = {number}\n", f"# text = {rows.text(start, stop)}\n"]
                at = rows.add(start, stop, lines)
                yield Sample(1, [*lines, "\n"], tokens.words[start:stop], None, at)

    def _first_rows(self) -> tuple[list[str], list[list[str]]]:
        return COLUMNS, []

    def _passages(self) -> Iterator[str]:
        """Yield the text in runs of whole paragraphs, each with the blank lines after it."""
        lines: list[str] = []
        size = 0
        for line in self.source:
            may_end = size > _PASSAGE_CHARS and (self._is_tokenised or is_blank(lines[-1]))
            if may_end and not is_blank(line):
                yield "".join(lines)
                lines, size = [], 0
            lines.append(line if lines else line.removeprefix("\ufeff"))
            size += len(line)
        yield "".join(lines)

    def _split(self, text: str) -> tuple["Tokenized", list[int], set[int]]:
        """Return a text's words, the bounds of its sentences, and its paragraphs' first words."""
        from ..features.raw.sentences import SentenceModel, line_bounds, paragraph_bounds
        from ..features.raw.tokens import located

        tokenizer = self.request.expected.tokenizer
        assert tokenizer is not None
        if self._is_tokenised:
            tokens = located(text, split_at_blanks(re.sub(f"[{PADDING}]", " ", text)))
            return tokens, line_bounds(text, tokens), set()
        tokens = _with_invisibles(text, tokenizer(text))
        [sentences] = (tokenizer.sentences or SentenceModel())([text], [tokens])
        return tokens, sentences, set(paragraph_bounds(text, tokens))


class _Rows:
    """Writes the rows of a text's words."""

    def __init__(self, text: str, tokens: "Tokenized") -> None:
        self._text, self._tokens, self._fused = text, tokens, set(tokens.fused)
        following = [*tokens.starts[1:], len(text)]
        gaps = [text[end:start] for end, start in zip(tokens.ends, following, strict=False)]
        self._misc = list(map({gap: _spacing(gap) for gap in set(gaps)}.__getitem__, gaps))

    def text(self, start: int, stop: int) -> str:
        """Return a sentence on one line."""
        return _SPACE.sub(" ", self._text[self._tokens.starts[start] : self._tokens.ends[stop - 1]])

    def add(self, start: int, stop: int, lines: list[str]) -> list[int]:
        """Append a sentence's rows, and return the number of each word's line, from 1."""
        (words, starts, ends, _), at = self._tokens, []
        firsts = [i for i in range(start, stop) if i not in self._fused]
        for first, after in pairwise([*firsts, stop]):
            form = self._text[starts[first] : ends[after - 1]]
            misc = self._misc[after - 1]
            if not first and starts[0]:
                before = f"SpacesBefore={_escaped(self._text[: starts[0]])}"
                misc = before if misc == MISSING else f"{misc}|{before}"
            if after == first + 1:
                lines.append(f"{after - start}\t{form}{_UNFILLED}{misc}\n")
                at.append(len(lines))
                continue
            lines.append(f"{first - start + 1}-{after - start}\t{form}{_UNFILLED}{misc}\n")
            for i in range(first, after):
                lines.append(f"{i - start + 1}\t{words[i]}{_UNFILLED}{MISSING}\n")
                at.append(len(lines))
        return at


def _spacing(gap: str) -> str:
    """Return the MISC that says what stands after a token."""
    if gap == " ":
        return MISSING
    return f"SpacesAfter={_escaped(gap)}" if gap else "SpaceAfter=No"


def _escaped(gap: str) -> str:
    return "".join(_ESCAPES.get(blank) or rf"\u{ord(blank):04X}" for blank in gap)


def _with_invisibles(text: str, tokens: "Tokenized") -> "Tokenized":
    """Take in what is neither token nor space, such as a right-to-left mark, as CoNLL-U must.

    It widens the token that it touches, or else is one.
    """
    from ..features.raw.tokens import BLANK, Tokenized, pattern

    runs = [run.span() for run in pattern(rf"[[{BLANK}]--[\s\x1a\x1c-\x1f\ufeff]]+").finditer(text)]
    if not runs:
        return tokens
    new_ends = dict(runs)
    known_ends = set(tokens.ends)
    known_starts = set(tokens.starts)
    new_starts = {end: start for start, end in runs if start not in known_ends}
    fused = set(tokens.fused)
    rows = [
        (new_starts.get(start, start), new_ends.get(end, end), word, i in fused)
        for i, (word, start, end) in enumerate(zip(*tokens[:3], strict=True))
    ]
    alone = [(start, end) for end, start in new_starts.items() if end not in known_starts]
    rows += [(start, end, text[start:end], False) for start, end in alone]
    starts, ends, words, are_fused = map(list, zip(*sorted(rows, key=lambda x: x[0]), strict=True))
    return Tokenized(words, starts, ends, [i for i, is_fused in enumerate(are_fused) if is_fused])


def _column_for(request: Request) -> str:
    """Choose a column for the labels of a model that shows none."""
    from ..labels.spans import is_bio

    return "MISC:NER" if is_bio(request.expected.labels) else "xpos"
