"""The tokenizer that a training set teaches, together with all that came before it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from ...features.raw.annotated import Span, edges_of
from ...features.raw.tokens import Tokenized, Written, by_rules, characters, for_each_text, text_of
from ...features.raw.words import FUSED, SPLIT, following_case
from ...features.sentences import words_of
from ...features.tokenizer import ChunkCounts, FutureTokenizer, Tokenizer
from .segmentation import add_cuts, learn_sentences, learn_words
from .spacing import examples_of

#: Of more tokens than this, a tokenizer learns from an even sample. That bounds its time.
MOST_TOKENS = 500_000

#: A sentence's words joined by `SPLIT`, with its spelling and multiwords if it was `Written`.
_Copy = str | tuple[str, str | None, Sequence[tuple[int, int, str]]]


def from_sentences(earlier: FutureTokenizer, sentences: list[Any], X: Any) -> FutureTokenizer:
    """Return what will learn from sentences of words, which were given as ``X``."""
    copies, n_tokens = list(map(_copy, sentences, X)), sum(map(len, sentences))
    lesson = earlier if isinstance(earlier, _Lesson) else _Lesson(earlier.ready(), [], 0)
    return lesson.extended(copies, n_tokens)


def from_texts(
    earlier: Tokenizer, texts: list[Any], spans: list[list[Span]]
) -> tuple[Tokenizer, list[Tokenized]]:
    """Learn where spans cut tokens. Return the tokenizer, and words that no span cuts."""
    strings, edges = list(map(text_of, texts)), list(map(edges_of, spans))
    uses_rules = earlier.function is None
    tokens = for_each_text(earlier.first_split, texts)
    new = Counter(chain.from_iterable(map(_examples_in, tokens, edges)))
    if uses_rules:
        new = _with_the_rules_cuts(new)
    tokenizer = replace(earlier, from_texts=True, examples=_together(earlier.examples, new))
    words = tokenizer.refined(texts, tokens)
    if any(its.around(at) is not None for its, ats in zip(words, edges, strict=True) for at in ats):
        if tokenizer.examples is None:
            model = add_cuts(tokenizer.words, new, uses_rules)
        else:
            model = learn_words(tokenizer.examples, uses_rules)
        tokenizer = replace(tokenizer, words=model)
        words = tokenizer.refined(texts, tokens)
    return tokenizer, list(map(Tokenized.split, words, strings, edges))


class _Lesson:
    """Sentences that a tokenizer will learn from when it is first needed, saved or pickled."""

    def __init__(self, tokenizer: Tokenizer, sentences: list[_Copy], n_tokens: int) -> None:
        step = n_tokens // MOST_TOKENS + 1
        self._tokenizer = tokenizer
        self._sentences, self._n_tokens = sentences[::step], n_tokens // step
        self._lock = threading.Lock()

    def extended(self, sentences: list[_Copy], n_tokens: int) -> "_Lesson":
        """Return the lesson with more sentences."""
        with self._lock:
            return _Lesson(self._tokenizer, self._sentences + sentences, self._n_tokens + n_tokens)

    def ready(self) -> Tokenizer:
        """Learn, unless that is done, and return the tokenizer."""
        with self._lock:
            if self._sentences:
                self._tokenizer = _learned(self._tokenizer, self._sentences)
                self._sentences, self._n_tokens = [], 0
            return self._tokenizer

    def __reduce__(self) -> tuple[Any, ...]:
        return replace, (self.ready(),)


def _copy(sentence: list[Any], given: Any) -> _Copy:
    """Copy a sentence, which its owner may change. One with a tab in a word becomes empty."""
    try:
        joined = SPLIT.join(sentence)
    except TypeError:
        joined = SPLIT.join(words_of(sentence))
    if joined.count(SPLIT) >= len(sentence):
        return ""
    return (joined, given.spelling, given.multiwords) if isinstance(given, Written) else joined


def _restored(copy: _Copy) -> list[str]:
    """Invert `_copy`. A sentence that no raw text could give is empty."""
    if isinstance(copy, str):
        words = copy.split(SPLIT)
        return words if all(words) and FUSED not in copy else []
    written = Written(_restored(copy[0]))
    written.spelling, written.multiwords = copy[1:]
    return written


def _learned(tokenizer: Tokenizer, copies: list[_Copy]) -> Tokenizer:
    sentences = list(filter(None, map(_restored, copies)))
    if not sentences:
        return tokenizer
    new, may_end = examples_of(sentences)
    is_first = tokenizer.sentences is None and tokenizer.examples == {}
    if is_first and not tokenizer.function and set(map(len, chain(*sentences))) == {1}:
        tokenizer = replace(tokenizer, function=characters)
    examples = _together(tokenizer.examples, new)
    if examples is not None and not (tokenizer.function or tokenizer.needs_function):
        tokenizer = replace(tokenizer, words=learn_words(examples), examples=examples)
    # The earlier sentences are not kept, so only a greater number of new ones replaces them.
    if is_first or (tokenizer.sentences and len(sentences) > tokenizer.sentences.n_sentences):
        tokenizer = replace(tokenizer, sentences=learn_sentences(sentences, may_end))
    return tokenizer


def _together(earlier: ChunkCounts | None, new: Counter[tuple[str, str]]) -> ChunkCounts | None:
    """Add up examples. Without the earlier ones, a few new ones must not stand for all."""
    return None if earlier is None else Counter(dict(earlier)) + new


def _examples_in(tokens: Tokenized, edges: list[int]) -> Iterator[tuple[str, str]]:
    """Yield the tokens that spans say anything about, cut where those start and end.

    Away from spans nothing shows whether ``it's`` is one word. But that ``cars`` is one is what
    keeps a single ``Toyota|s`` from parting every plural.
    """
    cuts: dict[int, set[int]] = {}
    for at in edges:
        for i in tokens.under(at - 1, at + 1):
            cuts.setdefault(i, set()).add(at - tokens.starts[i])
    for i, word in enumerate(tokens.words):
        if i not in cuts:
            if word.isalnum():
                yield word, ""
        elif SPLIT not in word and FUSED not in word:
            yield _marked(word, cuts[i]), following_case(word, "")


def _with_the_rules_cuts(examples: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    """Cut examples wherever the rules would too, since spans are no reason to join tokens."""
    found: Counter[tuple[str, str]] = Counter()
    for (marked, following), count in examples.items():
        if not (marked.isascii() and marked.isalpha()):
            pieces, word = marked.split(SPLIT), marked.replace(SPLIT, "")
            ends = (len("".join(pieces[:n])) for n in range(len(pieces)))
            marked = _marked(word, chain(ends, by_rules(word).starts))
        found[marked, following] += count
    return found


def _marked(word: str, cuts: Iterable[int]) -> str:
    inside = sorted({at for at in cuts if 0 < at < len(word)})
    return SPLIT.join(word[start:end] for start, end in pairwise([0, *inside, len(word)]))
