"""What a tagger is asked to tag, as sentences, and how their results make those of raw texts."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..checks import SampleError, is_sequence
from ..core.types import Array
from ..features.raw.sentences import SentenceBounds
from ..features.raw.tokens import Tokenized, as_raw_texts
from ..features.sentences import as_sentences
from ..features.tokenizer import Tokenizer
from ..inference.constraints import per_sentence
from ..labels.spans import Spans

#: Labellings with their scores, best first.
KBest = list[tuple[list[Any], float]]


@dataclass(frozen=True)
class TaggerInput:
    """Samples as sentences. A sample is one sentence, or a raw text with any number.

    Attributes
    ----------
    sentences : list
    offsets : ndarray of shape (n_sentences + 1,)
    texts : list of Tokenized
        The words of each sample, if those were texts.
    bounds : SentenceBounds or None
        Their sentences.
    """

    sentences: list[Any]
    offsets: Array
    texts: Sequence[Tokenized] = ()
    bounds: SentenceBounds | None = None

    @classmethod
    def of_sentences(cls, X: Any) -> "TaggerInput":
        """Read a list of sentences."""
        return cls(*as_sentences(X))

    @classmethod
    def of_texts(cls, X: Any, tokenizer: Tokenizer) -> "TaggerInput":
        """Split a list of raw texts."""
        given = as_raw_texts(X)
        texts = tokenizer.tokenize(given)
        bounds = tokenizer.find_sentences(given, texts)
        return cls(*as_sentences(bounds.split(text.words for text in texts)), texts, bounds)

    @property
    def sample_offsets(self) -> Array:
        """Each sample's first token, and then the number of tokens."""
        return self.offsets if self.bounds is None else self.offsets[self.bounds.firsts]

    def allowed_by_sentence(self, allowed: Any) -> list[Any]:
        """Return ``allowed``, which has an entry for each sample, with one for each sentence."""
        if self.bounds is None:
            return per_sentence(allowed, len(self.sentences))
        entries = per_sentence(allowed, len(self.texts), "text")
        for i, (entry, text) in enumerate(zip(entries, self.texts, strict=True)):
            if is_sequence(entry) and not isinstance(entry, np.ndarray):
                entries[i] = entry = list(entry)
            if entry is not None and not (is_sequence(entry) and len(entry) == len(text.words)):
                rest = f": allowed must have an entry for each of its {len(text.words)} tokens"
                raise SampleError(i, f"{rest}, which tokenize lists", "text")
        return self.bounds.split(entries)

    def by_sample(self, results: list[Any], join: Callable[[Any], Any]) -> list[Any]:
        """Return a result for each sample, given one for each sentence."""
        return results if self.bounds is None else list(map(join, self.bounds.by_text(results)))

    def spans(
        self, found: Spans, kinds: Sequence[str], chances: Array | None = None
    ) -> list[list[Any]]:
        """Return each sample's (start, end, type) spans, with their ``chances`` if there are any.

        ``found`` counts stacked tokens. The result counts a text's characters, or a sentence's
        tokens.
        """
        offsets = self.sample_offsets
        owners = offsets.searchsorted(found.first, side="right") - 1
        columns = [owners, found.first - offsets[owners], found.last - offsets[owners], found.kind]
        if chances is not None:
            columns.append(chances)
        spans: list[list[Any]] = [[] for _ in offsets[1:]]
        for i, first, last, kind, *chance in zip(*(x.tolist() for x in columns), strict=True):
            text = self.texts[i] if self.bounds else None
            start, end = (text.starts[first], text.ends[last]) if text else (first, last + 1)
            spans[i].append((start, end, kinds[kind], *chance))
        return spans

    def error(self, sentence: int, rest: str) -> SampleError:
        """Return an error about a sentence, which names its text if it is from one."""
        if self.bounds is None:
            return SampleError(sentence, rest, "sentence")
        text = bisect_right(self.bounds.firsts, sentence) - 1
        return SampleError(text, f", sentence {sentence - self.bounds.firsts[text]}{rest}", "text")


def joined_labels(sentences: Sequence[list[Any]]) -> list[Any]:
    """Return a text's labels."""
    return list(chain.from_iterable(sentences))


def joined_max_marginals(sentences: Sequence[Array]) -> Array:
    """Return a text's max-marginals: its other sentences add their best scores to each one's."""
    best = [rows[0].max() if len(rows) else 0 for rows in sentences]
    total = sum(best)
    return np.concatenate([rows + (total - x) for rows, x in zip(sentences, best, strict=True)])


def joined_k_best(sentences: Sequence[KBest], k: int) -> KBest:
    """Return a text's ``k`` best labellings, each of which is one of each sentence's."""
    # A path is its last sentence's labels, and the path before it.
    best: list[tuple[float, Any]] = [(0.0, None)]
    for labellings in sentences:
        # The i-th path with the j-th labelling is behind i * j - 1 others.
        candidates = (
            (total + score, (labels, path))
            for i, (total, path) in enumerate(best, 1)
            for labels, score in labellings[: k // i]
        )
        best = heapq.nlargest(k, candidates, key=lambda candidate: candidate[0])
    found = []
    for total, path in best:
        backwards = []
        while path is not None:
            labels, path = path
            backwards.append(labels)
        found.append((joined_labels(backwards[::-1]), total))
    return found
