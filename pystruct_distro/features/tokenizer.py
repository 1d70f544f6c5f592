"""Raw text: its tokens with their offsets, and spans of characters as tags on those tokens.

Offsets count the code points of the user's own string, which is never normalised.
"""

import functools
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

from ..checks import SampleError, is_flag, is_sequence, require

#: ``text[start:end]``, and its label.
Span = tuple[int, int, str]
#: A user's tokenizer: from a text to its words, their (start, end) pairs, or spaCy's ``Doc``.
Splitter = Callable[[str], Iterable[Any]]

#: The tag of a token that a span cuts. No model has it, so that span counts as missed.
CUT = "I-\0"
#: A longer beginning or ending is split off only the words that were cut there.
LONGEST_AFFIX = 6

_BLANK = r"\s\p{Cc}\p{Bidi_Control}\u200b\ufeff"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\uff70\p{Line_Break=Complex_Context}"
_NAME = rf"[\w--[{_UNSPACED}]]"
_IN_URL = rf"[{_NAME}[!-~]--[<>\"()]]"
_TOKEN = "|".join(
    (
        rf"(?:(?i:https?://|ftp://|www\.))(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'\]])",
        rf"{_NAME}[{_NAME}.+\-]{{0,63}}+@{_NAME}[{_NAME}\-]*+(?:\.[{_NAME}\-]++)+",  # e-mail
        rf"[@#]{_NAME}+",
        r"[.!?]{2,}+(?!\p{M})",
        rf"[{_UNSPACED}]\p{{M}}*",
        r"\p{Regional_Indicator}{2}",  # The last rule takes quadratic time on a run of flags.
        # Under the flag w, \b is a word boundary of Unicode's Standard Annex 29.
        rf"[^{_BLANK}]+?(?:(?=[{_BLANK}])|\b|$)",
    )
)


class Token(NamedTuple):
    """A word of a text, and its offsets."""

    word: str
    start: int
    end: int


class Tokenized(NamedTuple):
    """The tokens of a text: ``words[i]`` is ``text[starts[i]:ends[i]]``."""

    words: list[str]
    starts: list[int]
    ends: list[int]

    @classmethod
    def at(cls, text: str, places: Sequence[tuple[int, int]]) -> "Tokenized":
        """Return the tokens at some (start, end) pairs."""
        words = [text[start:end] for start, end in places]
        return cls(words, [start for start, _ in places], [end for _, end in places])

    def split(self, text: str, cuts: Iterable[int]) -> "Tokenized":
        """Return the tokens, split wherever one of these offsets lies inside one."""
        inner = [at for at in set(cuts) if self.around(at) is not None]
        if not inner:
            return self
        starts, ends = sorted(self.starts + inner), sorted(self.ends + inner)
        return self.at(text, list(zip(starts, ends, strict=True)))

    def around(self, at: int) -> int | None:
        """Return the token that has characters on both sides of an offset, if there is one."""
        i = bisect_right(self.ends, at)
        return i if i < len(self.starts) and self.starts[i] < at else None

    def under(self, start: int, end: int) -> range:
        """Return the tokens that share a character with ``text[start:end]``."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def tags(self, spans: Iterable[Span]) -> list[str]:
        """Return BIO tags for spans that do not overlap."""
        tags = ["O"] * len(self.words)
        for start, end, label in spans:
            is_whole = self.around(start) is None and self.around(end) is None
            for n, i in enumerate(self.under(start, end)):
                tags[i] = f"{'I' if n else 'B'}-{label}" if is_whole else CUT
        return tags


@dataclass(frozen=True)
class Tokenizer:
    """Splits texts into tokens, and splits those again where training spans cut them.

    Attributes
    ----------
    function : callable, optional
        The user's own, in place of Unicode's rules.
    needs_function : bool
        Whether training had such a function, which a model file cannot keep.
    cuts : dict
        The offsets at which to split a word, by the word.
    prefixes, suffixes : frozenset of str
        What is split off any longer word.
    """

    function: Splitter | None = None
    needs_function: bool = False
    cuts: Mapping[str, Sequence[int]] = field(default_factory=dict)
    prefixes: frozenset[str] = frozenset()
    suffixes: frozenset[str] = frozenset()

    @classmethod
    def for_words(cls, words: Sequence[str]) -> "Tokenizer":
        """Return the tokenizer for a tagger that was trained on these words, not on texts.

        It follows them in having a token for each character, or for clitics such as ``'s``.
        """
        if words and max(map(len, words)) == 1:
            return cls(function=characters)
        short = [word.replace("’", "'") for word in words if len(word) < 4 and "'" != word != "’"]
        ends = [w for w in short if w == "n't" or (w[:1] == "'" and w[1:].isalpha())]
        starts = [w for w in short if w[-1:] == "'" and w[:-1].isalpha()]
        return cls(prefixes=_spellings(starts), suffixes=_spellings(ends))

    def using(self, function: Splitter | None) -> "Tokenizer":
        """Return the tokenizer with a user's function, if one is given."""
        return self if function is None else replace(self, function=function, needs_function=True)

    def __call__(self, text: Any) -> Tokenized:
        """Return the tokens of a string, or of spaCy's ``Doc``."""
        return self.refined(text_of(text), self._coarse(text))

    def tokenize(self, texts: Sequence[Any]) -> list[Tokenized]:
        """Return each text's tokens, with errors that name the text."""
        return _each(self, texts)

    def fit(self, X: Any, y: Any) -> tuple["Tokenizer", list[list[str]], list[list[str]]]:
        """Return a tokenizer under which no span cuts a token, the texts' words and their tags."""
        texts, spans = as_spans(X, y)
        strings, coarse = list(map(text_of, texts)), _each(self._coarse, texts)
        new = self._with_cuts(coarse, spans)
        tokens = list(map(new.refined, strings, coarse))
        return new, *_tagged(tokens, spans)

    def tagged(self, X: Any, y: Any) -> tuple[list[list[str]], list[list[str]]]:
        """Return the words of held-out texts, and their tags."""
        texts, spans = as_spans(X, y)
        return _tagged(self.tokenize(texts), spans)

    def state(self) -> dict[str, Any]:
        """Return what `restore` needs, as JSON data."""
        affixes = {"prefixes": sorted(self.prefixes), "suffixes": sorted(self.suffixes)}
        data = {"needs_function": self.needs_function, "cuts": dict(self.cuts), **affixes}
        return data | {"characters": True} if self.function is characters else data

    @classmethod
    def restore(cls, data: Any) -> "Tokenizer":
        """Check a `state`, and return its tokenizer."""
        match data:
            case {
                "needs_function": bool(needs_function),
                "cuts": dict(cuts),
                "prefixes": list(prefixes),
                "suffixes": list(suffixes),
            } if {*map(type, prefixes + suffixes)} <= {str} and all(
                type(own) is list and {*map(type, own)} <= {int} for own in cuts.values()
            ):
                function = characters if data.get("characters") else None
                return cls(function, needs_function, cuts, frozenset(prefixes), frozenset(suffixes))
        raise ValueError(f"its tokenizer is incomplete: {data!r:.60}")

    def _coarse(self, text: Any) -> Tokenized:
        string = text_of(text)
        if is_doc(text):
            return Tokenized.at(string, list(_places(string, text)))
        if self.function is not None:
            return Tokenized.at(string, list(_places(string, self.function(string))))
        if self.needs_function:
            raise ValueError(
                "this tagger was trained with a tokenizer of your own, which a model file cannot "
                "keep: give it again, by set_params(tokenizer=...)"
            )
        return Tokenized.at(string, [found.span() for found in _pattern().finditer(string)])

    def refined(self, text: str, tokens: Tokenized) -> Tokenized:
        """Return a text's tokens, split at the cuts and the affixes."""
        if not (self.cuts or self.prefixes or self.suffixes):
            return tokens
        cuts = {word: own for word in set(tokens.words) if (own := self._cuts_of(word))}
        pairs = zip(tokens.words, tokens.starts, strict=True)
        return tokens.split(text, (at + n for word, at in pairs for n in cuts.get(word, ())))

    def _cuts_of(self, word: str) -> list[int]:
        """Return where a word itself was cut, and where its longest prefix and suffix meet it."""
        sizes = range(min(LONGEST_AFFIX, len(word) - 1), 0, -1)
        first = [n for n in sizes if word[:n] in self.prefixes][:1]
        last = [len(word) - n for n in sizes if word[-n:] in self.suffixes][:1]
        return [n for n in (*self.cuts.get(word, ()), *first, *last) if 0 < n < len(word)]

    def _with_cuts(self, texts: list[Tokenized], spans: list[list[Span]]) -> "Tokenizer":
        """Return a tokenizer that also splits where these spans begin and end."""
        firsts, lasts = set(), set()  # the words at the spans' ends, and how much lies outside
        for tokens, own in zip(texts, spans, strict=True):
            for start, end, _ in own:
                if under := tokens.under(start, end):
                    firsts.add((tokens.words[under[0]], max(start - tokens.starts[under[0]], 0)))
                    lasts.add((tokens.words[under[-1]], max(tokens.ends[under[-1]] - end, 0)))
        cuts = dict(self.cuts)
        for word, n in sorted(firsts | {(word, len(word) - n) for word, n in lasts}):
            if 0 < n < len(word):
                cuts[word] = sorted({*cuts.get(word, ()), n})
        suffixes = {affix[::-1] for affix in _prefixes({(word[::-1], n) for word, n in lasts})}
        prefixes = self.prefixes | _prefixes(firsts)
        return replace(self, cuts=cuts, prefixes=prefixes, suffixes=self.suffixes | suffixes)


def _prefixes(firsts: set[tuple[str, int]]) -> set[str]:
    """Return the beginnings that spans leave out more often than not, as they do ``l'``.

    Each pair is a span's first word, and how much of that lies before the span. Letters must be
    left out of two different words, since one may be a slip of the annotator's hand.
    """
    left_out = Counter(word[:n] for word, n in firsts if 0 < n <= LONGEST_AFFIX)
    sizes = range(1, LONGEST_AFFIX + 1)
    met = Counter(word[:n] for word, _ in firsts for n in sizes if n < len(word))
    return {affix for affix, n in left_out.items() if 2 * n > met[affix] and n > affix.isalnum()}


def _spellings(clitics: list[str]) -> frozenset[str]:
    """Return lower-cased words in each case, and with either apostrophe."""
    cased = {each for word in clitics for each in (word, word.upper(), word.capitalize())}
    return frozenset(cased | {word.replace("'", "’") for word in cased})


def characters(text: str) -> list[str]:
    """Split a text into what readers take for single characters."""
    return [found[0] for found in _pattern(rf"[^{_BLANK}]\p{{M}}*").finditer(text)]


@functools.cache
def _pattern(source: str = _TOKEN) -> Any:
    import regex  # too slow an import for a process that tags words only

    return regex.compile(source, regex.VERSION1 | regex.WORD)


def _places(text: str, tokens: Iterable[Any]) -> Iterator[tuple[int, int]]:
    """Yield where in a text each of a tokenizer's tokens lies, unless it is blank."""
    require(is_sequence(tokens), "the result of tokenizer", tokens, "a list of tokens")
    done = 0
    for token in tokens:
        # Searching also serves for spaCy's tokens, whose offsets in a slice are the whole Doc's.
        word = getattr(token, "text", token)
        if isinstance(word, str):
            if not word.strip():
                continue
            start = text.find(word, done)
            end = start + len(word)
        else:
            start, end = word if _is_pair(word) else (-1, -1)
        if not done <= start <= end <= len(text):
            raise ValueError(
                f"the token {token!r:.60} does not follow offset {done}. A tokenizer must give the "
                "text's own words in order and unchanged, or their (start, end) pairs"
            )
        if text[start:end].strip():
            yield int(start), int(end)
        done = end


def _is_pair(offsets: Any) -> bool:
    is_two = isinstance(offsets, tuple | list) and len(offsets) == 2
    return is_two and all(isinstance(at, Integral) and not is_flag(at) for at in offsets)


def _each(function: Callable[[Any], Any], texts: Sequence[Any]) -> list[Any]:
    results: list[Any] = []
    try:
        results.extend(map(function, texts))
    except ValueError as error:
        raise SampleError(len(results), f": {error}", "text") from None
    return results


def _tagged(
    texts: list[Tokenized], spans: list[list[Span]]
) -> tuple[list[list[str]], list[list[str]]]:
    for i, (tokens, own) in enumerate(zip(texts, spans, strict=True)):
        for span in own:
            if not tokens.under(*span[:2]):
                raise SampleError(i, f": the tokenizer gives no token in the span {span}", "text")
    return [tokens.words for tokens in texts], list(map(Tokenized.tags, texts, spans))


def is_doc(sample: Any) -> bool:
    """Tell spaCy's ``Doc``, or a slice of one, by what it has: a text, and tokens."""
    return isinstance(getattr(sample, "text", None), str) and is_sequence(sample)


def text_of(sample: Any) -> str:
    """Return a string, or the text of spaCy's ``Doc``."""
    text: str = sample.text if is_doc(sample) else sample
    require(isinstance(text, str), "it", sample, "a string")
    return text


def as_texts(X: Any) -> list[Any]:
    """Return texts as a list."""
    if not is_sequence(X) or is_doc(X) or getattr(X, "ndim", 1) != 1:
        raise ValueError(f"X must be a list of texts, even if there is only one, got {X!r:.60}")
    return list(X)


def listed(items: Any) -> Any:
    """Return an iterator's items as a list, so that they can be read twice; else the argument."""
    return list(items) if isinstance(items, Iterator) else items


def holds_spans(X: Any, y: Any) -> bool:
    """Tell texts with spans from sentences with labels. Neither may be an iterator."""
    if not (is_sequence(X) and is_sequence(y)) or getattr(X, "ndim", 1) != 1:
        return False
    first = next(iter(X), None)
    if not (isinstance(first, str) or is_doc(first)) or not all(map(is_sequence, y)):
        return False
    marks = (mark for own in y if not isinstance(own, Iterator) for mark in own)
    mark = next(marks, (0, 0))
    if isinstance(first, str):
        return not isinstance(mark, str)
    return isinstance(mark, tuple | list) and _is_pair(mark[:2])


def as_spans(X: Any, y: Any) -> tuple[list[Any], list[list[Span]]]:
    """Return texts, and each one's spans in order and without blanks at their edges."""
    texts, given = as_texts(X), list(y)
    if len(texts) != len(given):
        raise ValueError(f"got {len(texts)} texts but spans for {len(given)}")
    pairs = list(zip(texts, given, strict=True))
    return texts, _each(lambda pair: _checked(text_of(pair[0]), pair[1]), pairs)


def _checked(text: str, given: Iterable[Any]) -> list[Span]:
    spans, marked = set(), _pattern(rf"(?s)[^{_BLANK}](?:.*[^{_BLANK}])?")
    for span in given:
        if not (isinstance(span, tuple | list) and len(span) == 3 and _is_pair(span[:2])):
            raise ValueError(
                f"a span must be (start, end, label), got {span!r:.60}. To give a label for each "
                "token, make each sentence a list of words"
            )
        start, end, label = span
        require(isinstance(label, str) and label, "a span's label", label, "a non-empty string")
        if not 0 <= start < end <= len(text):
            rule = f"0 <= start < end <= {len(text)}, the length of the text"
            raise ValueError(f"the span {span} must have {rule}")
        if not (found := marked.search(text, start, end)):
            raise ValueError(f"the span {span} holds only blanks")
        spans.add((found.start(), found.end(), str(label)))
    for span, following in pairwise(ordered := sorted(spans)):
        if span[1] > following[0]:
            raise ValueError(f"the spans {span} and {following} overlap, but a token has one label")
    return ordered


def aligned(X: Any, *labellings: Any) -> tuple[list[list[str]], ...]:
    """Return texts' words, and then each labelling's tags, so that tags agree where offsets do."""
    texts = list(map(text_of, as_texts(X)))
    each = [as_spans(texts, y)[1] for y in labellings]
    tokens = [
        coarse.split(text, (at for spans in own for span in spans for at in span[:2]))
        for text, coarse, *own in zip(texts, Tokenizer().tokenize(texts), *each, strict=True)
    ]
    tags = (list(map(Tokenized.tags, tokens, spans)) for spans in each)
    return [own.words for own in tokens], *tags
