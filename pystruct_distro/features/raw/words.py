"""From the tokens of Unicode's rules to the words of the training data.

A *chunk* is a run of tokens with no blank between them, such as ``(``, ``can't`` and ``)``. Its
*gaps* are the places where a word might end: between two tokens, or where a token begins or ends
as one that was cut in training. A tagger says at which gaps the training data departs from the
rules. All its features name the characters at the gap, so the rules hold wherever that data shows
nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, compress, islice, pairwise
from typing import Any, NamedTuple

from ..sentences import CHUNK_TOKENS
from .binary import BinaryTagger
from .tokens import Tokenized

#: A longer beginning or ending is split off only the words that were cut there.
LONGEST_AFFIX = 10
#: The kind of a gap between two of the rules' tokens.
BETWEEN = "between"
#: The kind of a gap at a token's longest known beginning or ending; and at any shorter one.
LONGEST, SHORTER = "longest", "shorter"

#: A chunk to learn from has the first between its tokens, and the second before each word of a
#: multiword token, as in ``"won't\nwo\nn't\t."``.
SPLIT, FUSED = "\t", "\n"

# How many characters a gap sees on each side.
_WINDOW = 12
# How many chunks' words are remembered from one call to the next.
_REMEMBERED = 1 << 15
# A longer chunk is not remembered.
_REMEMBERED_LENGTH = 64


#: The rules' tokens in a chunk, and then its `following_case`. This and `Word` are plain tuples,
#: since a text has many, and the garbage collector would keep visiting named ones.
Chunk = tuple[str, ...]
#: A word, its start and its end in a chunk, and whether it goes on a multiword token.
Word = tuple[str, int, int, bool]


class Gap(NamedTuple):
    """The columns that the templates of a gap read.

    Attributes
    ----------
    kind : str
        `BETWEEN`, `LONGEST` or `SHORTER`.
    junction : str
        The kind and the two characters at the gap, with ``a`` for any letter or digit.
    left, right : str
        The chunk's text before and after the gap.
    before, after : str
        The nearest token on each side that has a letter or a digit; or else the nearest.
    length : str
        That of ``before``, up to 5.
    following : str
        The chunk's `following_case`.
    """

    kind: str
    junction: str
    left: str
    right: str
    before: str
    after: str
    length: str
    following: str


@dataclass(frozen=True, eq=False)
class WordModel:
    """What was learned about words. With nothing, it keeps the rules' tokens.

    Attributes
    ----------
    prefixes, suffixes : frozenset of str
        The beginnings and endings at which a token has a gap.
    departs : BinaryTagger or None
        Whether a word ends at a gap inside a token, or goes on across one between two.
    fuses : BinaryTagger or None
        Whether the words at a gap form a multiword token.
    cuts : dict
        By the token, the offsets at which to split it whatever ``departs`` says, each with whether
        the words fuse there.
    expansions : dict
        By the multiword token, its words, if they are not simply its pieces.
    """

    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()
    departs: BinaryTagger | None = None
    fuses: BinaryTagger | None = None
    cuts: Mapping[str, Sequence[tuple[int, bool]]] = field(default_factory=dict)
    expansions: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_remembered"}

    def __call__(self, texts: list[Tokenized], may_join: bool) -> list[Tokenized]:
        """Return the words of texts, given their tokens. Only ``may_join`` lets words span two."""
        if not (self.departs or self.cuts or self.expansions):
            return texts
        chunked = [_chunks(tokens, may_join) for tokens in texts]
        found = self.words_of(set(chain.from_iterable(chunks for _, chunks in chunked)))
        changed = {
            chunk: words
            for chunk, words in found.items()
            if [(x, False) for x in chunk[:-1]] != [(x, is_fused) for x, _, _, is_fused in words]
        }
        return [
            _placed(text, *chunks, changed) for text, chunks in zip(texts, chunked, strict=True)
        ]

    def words_of(self, chunks: Iterable[Chunk]) -> dict[Chunk, Sequence[Word]]:
        """Split distinct chunks."""
        remembered = self._remembered
        found = {chunk: remembered.get(chunk, ()) for chunk in chunks}
        new = [chunk for chunk, words in found.items() if not words]
        if len(remembered) + len(new) > _REMEMBERED:
            remembered.clear()
        for chunk, ends in zip(new, self._ends(new), strict=True):
            found[chunk] = words = self._words("".join(chunk[:-1]), ends)
            if words[-1][2] <= _REMEMBERED_LENGTH and len(remembered) < _REMEMBERED:
                remembered[chunk] = words
        return found

    def gaps(self, chunk: Chunk) -> Iterator[tuple[int, Gap]]:
        """Yield the offset and the columns of each gap in a chunk."""
        tokens, following, start = chunk[:-1], chunk[-1], 0
        if len(tokens) == 1 and not self._inner_gaps(tokens[0]):
            return
        text = "".join(tokens).replace("’", "'")

        def gap(at: int, kind: str, before: str, after: str) -> tuple[int, Gap]:
            left, right = text[max(at - _WINDOW, 0) : at], text[at : at + _WINDOW]
            junction = f"{kind} {_symbol(left[-1])}{_symbol(right[0])}"
            before, after = before[-_WINDOW:].replace("’", "'"), after[:_WINDOW].replace("’", "'")
            length = str(min(len(before), 5))
            return at, Gap(kind, junction, left, right, before, after, length, following)

        for i, token in enumerate(tokens):
            if i:
                # The two gaps at a hyphen see the same two words, and so tend to agree.
                before = tokens[max(i - 2, 0) : i][::-1]
                after = tokens[i : i + 2]
                yield gap(start, BETWEEN, _first_word(before), _first_word(after))
            for at, kind in self._inner_gaps(token).items():
                yield gap(start + at, kind, token[:at], token[at:])
            start += len(token)

    def tables(self) -> dict[str, Any]:
        """Return all but the taggers, as JSON data."""
        affixes = {"prefixes": sorted(self.prefixes), "suffixes": sorted(self.suffixes)}
        return affixes | {"cuts": dict(self.cuts), "expansions": dict(self.expansions)}

    @classmethod
    def restore(
        cls, tables: Any, departs: BinaryTagger | None, fuses: BinaryTagger | None
    ) -> "WordModel":
        """Check some `tables`, and return their model."""
        match tables:
            case {
                "prefixes": prefixes,
                "suffixes": suffixes,
                "cuts": dict(cuts),
                "expansions": dict(expansions),
            } if all(map(_are_words, [prefixes, suffixes, *expansions.values()])) and all(
                map(_are_cuts, cuts, cuts.values())
            ):
                affixes = frozenset(prefixes), frozenset(suffixes)
                return cls(*affixes, departs, fuses, cuts, expansions)
        raise ValueError(f"its tokenizer is incomplete: {tables!r:.60}")

    def _inner_gaps(self, token: str) -> dict[int, str]:
        """Return the kind of each gap in a token, by its offset."""
        if not (token.startswith(self._affixes[0]) or token.endswith(self._affixes[1])):
            return {}
        sizes = range(min(LONGEST_AFFIX, len(token) - 1), 0, -1)
        after_prefix = [n for n in sizes if token[:n] in self.prefixes]
        before_suffix = [len(token) - n for n in sizes if token[-n:] in self.suffixes]
        shorter = dict.fromkeys(after_prefix + before_suffix, SHORTER)
        return shorter | dict.fromkeys(after_prefix[:1] + before_suffix[:1], LONGEST)

    def _ends(self, chunks: list[Chunk]) -> list[dict[int, bool]]:
        """Return the offsets inside each chunk at which a word ends, and whether it fuses there."""
        ends: list[dict[int, bool]] = [{} for _ in chunks]
        waiting = ((i, at, tuple(gap)) for i, x in enumerate(chunks) for at, gap in self.gaps(x))
        while batch := list(islice(waiting, CHUNK_TOKENS)):
            gaps = [gap for _, _, gap in batch]
            answers = zip(batch, _say(self.departs, gaps), _say(self.fuses, gaps), strict=True)
            for (i, at, (kind, *_)), departs, fuses in answers:
                if (kind == BETWEEN) != departs:
                    ends[i][at] = fuses
        for chunk, found in zip(chunks, ends, strict=True) if self.cuts else ():
            starts = accumulate(map(len, chunk[:-1]), initial=0)
            for token, start in zip(chunk[:-1], starts, strict=False):
                for at, fuses in self.cuts.get(token, ()):
                    found[start + at] = fuses
        return ends

    def _words(self, text: str, ends: dict[int, bool]) -> Sequence[Word]:
        """Cut a chunk's text, and expand its multiword tokens."""
        if not ends and text not in self.expansions:
            return ((text, 0, len(text), False),)
        words: list[Word] = []
        for start, end in pairwise([0, *sorted(ends), len(text)]):
            first, *others = self.expansions.get(text[start:end]) or [text[start:end]]
            words.append((first, start, end, ends.get(start, False)))
            words += [(word, start, end, True) for word in others]
        return tuple(words)

    @cached_property
    def _affixes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(self.prefixes), tuple(self.suffixes)

    @cached_property
    def _remembered(self) -> dict[Chunk, Sequence[Word]]:
        return {}


def affix_variants(affixes: Iterable[str]) -> frozenset[str]:
    """Return affixes in each case, and with either apostrophe."""
    plain = {affix.replace("’", "'") for affix in affixes}
    cased = {each for x in plain for each in (x, x.lower(), x.upper(), x.capitalize())}
    return frozenset(cased | {affix.replace("'", "’") for affix in cased})


def following_case(last: str, following: str) -> str:
    """Return the case of what follows a chunk, if its ``last`` token ends in a full stop."""
    if last[-1] != ".":
        return ""
    return "lower" if following[:1].islower() else "digit" if following[:1].isdigit() else "other"


def _chunks(text: Tokenized, may_join: bool) -> tuple[list[int], list[Chunk]]:
    """Return the first token of each chunk of a text, and the chunks."""
    words, starts, ends, _ = text
    n, padded = len(words), [*words, ""]
    firsts = [i for i in range(n) if not (i and may_join and ends[i - 1] == starts[i])]
    chunks = [
        (*words[first:stop], following_case(words[stop - 1], padded[stop]))
        for first, stop in pairwise([*firsts, n])
    ]
    return firsts, chunks


def _placed(
    text: Tokenized, firsts: list[int], chunks: list[Chunk], changed: dict[Chunk, Sequence[Word]]
) -> Tokenized:
    """Return a text's tokens, with the words of the ``changed`` chunks in place of theirs."""
    words: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    fused, done = [], 0
    for first, chunk in compress(zip(firsts, chunks, strict=True), map(changed.get, chunks)):
        words += text.words[done:first]
        starts += text.starts[done:first]
        ends += text.ends[done:first]
        for word, start, end, is_fused in changed[chunk]:
            if is_fused:
                fused.append(len(words))
            words.append(word)
            starts.append(text.starts[first] + start)
            ends.append(text.starts[first] + end)
        done = first + len(chunk) - 1
    rest = text.words[done:], text.starts[done:], text.ends[done:]
    return Tokenized(words + rest[0], starts + rest[1], ends + rest[2], fused)


def _say(tagger: BinaryTagger | None, gaps: list[tuple[str, ...]]) -> list[bool]:
    return (tagger.scores([gaps]) > 0).tolist() if tagger else [False] * len(gaps)


def _symbol(character: str) -> str:
    return "a" if character.isalnum() else character


def _first_word(tokens: Sequence[str]) -> str:
    return tokens[0] if tokens[0][0].isalnum() or not tokens[-1][0].isalnum() else tokens[-1]


def _are_words(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, str) and item for item in items)


def _are_cuts(token: str, cuts: Any) -> bool:
    is_list = isinstance(cuts, list) and all(isinstance(cut, list) for cut in cuts)
    return is_list and all(
        [*map(type, cut)] == [int, bool] and 0 < cut[0] < len(token) for cut in cuts
    )
