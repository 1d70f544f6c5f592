"""Tokens with their offsets, as Unicode's rules or a user's own function find them.

Offsets count the code points of the user's own string, which is never normalised.
"""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from ...checks import SampleError, is_flag, is_sequence, require

#: A user's tokenizer: from a text to its words, their (start, end) pairs, or spaCy's ``Doc``.
Splitter = Callable[[str], Iterable[Any]]

#: What stands between tokens, as the inside of a character class.
BLANK = r"\s\p{Cc}\p{Bidi_Control}\u200b\ufeff"
#: The scripts that put no spaces between words, likewise.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\uff70\p{Line_Break=Complex_Context}"
_NAME = rf"[\w--[{UNSPACED}]]"
_IN_URL = rf"[{_NAME}[!-~]--[<>\"()]]"
_TOKEN = "|".join(
    (
        rf"(?:(?i:https?://|ftp://|www\.))(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'\]])",
        rf"{_NAME}[{_NAME}.+\-]{{0,63}}+@{_NAME}[{_NAME}\-]*+(?:\.[{_NAME}\-]++)+",  # e-mail
        rf"[@#]{_NAME}+",
        r"[.!?]{2,}+(?!\p{M})",
        rf"[{UNSPACED}]\p{{M}}*",
        r"\p{Regional_Indicator}{2}",  # The last rule takes quadratic time on a run of flags.
        # Under the flag w, \b is a word boundary of Unicode's Standard Annex 29.
        rf"[^{BLANK}]+?(?:(?=[{BLANK}])|\b|$)",
    )
)


class Token(NamedTuple):
    """A word of a text, and its offsets."""

    word: str
    start: int
    end: int


class Tokenized(NamedTuple):
    """The words of a text.

    Attributes
    ----------
    words : list of str
    starts, ends : list of int
        ``words[i]`` is ``text[starts[i]:ends[i]]``. But words that are spelt otherwise inside their
        token, as *in dem* are in German *im*, all have the offsets of that token.
    fused : sequence of int
        The words that are in one multiword token with the word before them.
    """

    words: list[str]
    starts: list[int]
    ends: list[int]
    fused: Sequence[int] = ()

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
        starts, ends = sorted({*self.starts, *inner}), sorted({*self.ends, *inner})
        return self.at(text, list(zip(starts, ends, strict=True)))

    def around(self, at: int) -> int | None:
        """Return the token that has characters on both sides of an offset, if there is one."""
        i = bisect_right(self.ends, at)
        return i if i < len(self.starts) and self.starts[i] < at else None

    def under(self, start: int, end: int) -> range:
        """Return the tokens that share a character with ``text[start:end]``."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


class Written(list[Any]):
    """A sentence's words, together with what a CoNLL-U file says of how they were written.

    Attributes
    ----------
    spelling : str or None
        The sentence with its own spacing, if that is known.
    multiwords : sequence of (start, stop, form)
        ``form`` was written for the words ``self[start:stop]``.
    """

    spelling: str | None = None
    multiwords: Sequence[tuple[int, int, str]] = ()


def by_rules(text: str) -> Tokenized:
    """Split a text at Unicode's word boundaries, but keep addresses and the like whole."""
    return Tokenized.at(text, [found.span() for found in pattern(_TOKEN).finditer(text)])


def words_by_rules(text: str) -> list[str]:
    """Return only the words of `by_rules`."""
    words: list[str] = pattern(_TOKEN).findall(text)
    return words


def characters(text: str) -> list[str]:
    """Split a text into what readers take for single characters."""
    return [found[0] for found in pattern(rf"[^{BLANK}]\p{{M}}*").finditer(text)]


def located(text: str, tokens: Iterable[Any]) -> Tokenized:
    """Find in a text what a `Splitter` made of it. Blank tokens are left out."""
    require(is_sequence(tokens), "the result of tokenizer", tokens, "a list of tokens")
    return Tokenized.at(text, list(_places(text, tokens)))


def _places(text: str, tokens: Iterable[Any]) -> Iterator[tuple[int, int]]:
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
            start, end = word if are_offsets(word) else (-1, -1)
        if not done <= start <= end <= len(text):
            raise ValueError(
                f"the token {token!r:.60} does not follow offset {done}. A tokenizer must give the "
                "text's own words in order and unchanged, or their (start, end) pairs"
            )
        if text[start:end].strip():
            yield int(start), int(end)
        done = end


@functools.cache
def pattern(source: str) -> Any:
    """Compile a regular expression that may name Unicode's properties."""
    import regex  # too slow an import for a process that tags words only

    return regex.compile(source, regex.VERSION1 | regex.WORD)


def are_offsets(pair: Any) -> bool:
    """Tell whether something is a pair of integers."""
    is_two = isinstance(pair, tuple | list) and len(pair) == 2
    return is_two and all(isinstance(at, Integral) and not is_flag(at) for at in pair)


def is_doc(sample: Any) -> bool:
    """Tell spaCy's ``Doc``, or a slice of one, by what it has: a text, and tokens."""
    return isinstance(getattr(sample, "text", None), str) and is_sequence(sample)


def text_of(sample: Any) -> str:
    """Return a string, or the text of spaCy's ``Doc``."""
    text: str = sample.text if is_doc(sample) else sample
    require(isinstance(text, str), "it", sample, "a string")
    return text


def as_raw_texts(X: Any) -> list[Any]:
    """Return a tagger's texts as a list."""
    if not is_sequence(X) or is_doc(X) or getattr(X, "ndim", 1) != 1:
        raise ValueError(f"X must be a list of texts, even if there is only one, got {X!r:.60}")
    return list(X)


def for_each_text(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Do ``map`` over texts, with errors that name the text."""
    results: list[Any] = []
    try:
        results.extend(map(function, *arguments))
    except ValueError as error:
        raise SampleError(len(results), f": {error}", "text") from None
    return results
