"""How sentences of words were written: as their file says, or else as punctuation usually is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from ...core.types import Array
from ...features.raw.sentences import may_part_unspaced
from ...features.raw.tokens import UNSPACED, Written, pattern
from ...features.raw.words import FUSED, SPLIT, following_case

_CLINGS_LEFT = r"(?i)[\p{Pe}\p{Pf}\p{Terminal_Punctuation}…%]+|n['’]t|['’]\p{L}{1,2}"
_CLINGS_RIGHT = r"[\p{Ps}\p{Pi}]|\p{L}+(?<!in|s)['’]"
_CLINGS_BOTH_WAYS = rf"(?s)[{UNSPACED}\u3000-\u303f\uff00-\uffef].*"
_MARK = r"[\p{P}\p{S}]+"


def examples_of(sentences: list[list[str]]) -> tuple[Counter[tuple[str, str]], Array]:
    """Count the chunks of sentences that follow each other. None may be empty, nor any word.

    Returns
    -------
    examples : Counter
        As `Tokenizer.examples`.
    may_end : ndarray of bool, shape (n_words,)
        Whether a sentence could end after each word, going by the spacing.
    """
    tokens = list(map(_tokens, sentences))
    known = list(map(_known_spacing, sentences, tokens))
    # A text that is only its tokens with spaces between them shows nothing.
    if all(spacing is None or all(spacing) for spacing in known):
        known = [None] * len(sentences)
    usual = _UsualSpacing([its for its, spacing in zip(tokens, known, strict=True) if not spacing])
    chunks, may_end = [], []
    for sentence, spacing in zip(tokens, known, strict=True):
        chunk = ""
        for token, is_spaced in zip(sentence, spacing or usual.spacing(sentence), strict=True):
            if FUSED in token:
                may_end += [False] * (token.count(FUSED) - 1)
            may_end.append(is_spaced)
            if is_spaced:
                chunks.append(chunk + token)
                chunk = ""
            else:
                chunk += token + SPLIT
    examples = Counter(zip(chunks, map(following_case, chunks, [*chunks[1:], ""]), strict=True))
    examples.update((chunk, following_case(chunk, "")) for chunk in usual.other_chunks())
    words = list(chain.from_iterable(sentences))
    for i in np.flatnonzero(np.logical_not(may_end)).tolist():
        may_end[i] = may_part_unspaced(words[i], words[i + 1])
    return examples, np.array(may_end)


def _tokens(sentence: list[str]) -> list[str]:
    """Return a sentence's tokens, with the words of a multiword token marked after its form."""
    if not (isinstance(sentence, Written) and sentence.multiwords):
        return sentence
    tokens = list(sentence)
    for start, stop, form in reversed(sentence.multiwords):
        tokens[start:stop] = [FUSED.join([form, *sentence[start:stop]])]
    return tokens


def _known_spacing(sentence: list[str], tokens: list[str]) -> list[bool] | None:
    """Tell for each token whether a blank follows, if the sentence's spelling shows it."""
    if not (isinstance(sentence, Written) and sentence.spelling):
        return None
    text = " ".join(sentence.spelling.split()) + " "
    spacing = []
    at = 0
    for token in tokens:
        form = token.partition(FUSED)[0] if FUSED in token else token
        if not text.startswith(form, at):
            return None
        at += len(form)
        spacing.append(is_spaced := text[at : at + 1] == " ")
        at += is_spaced
    return spacing if at == len(text) and spacing[-1] else None


class _UsualSpacing:
    """Guesses the spacing of some sentences from their punctuation."""

    def __init__(self, sentences: list[list[str]]) -> None:
        self._sentences = sentences
        counts = Counter(chain.from_iterable(sentences))

        def matching(source: str) -> set[str]:
            return set(filter(pattern(source).fullmatch, counts))

        both_ways, self._signs = matching(_CLINGS_BOTH_WAYS), matching(_MARK)
        for mark in "-/":
            # Alone it is a dash, unless the data splits most of the words that have it.
            joining = pattern(rf"\w+{mark}\w+").fullmatch
            if counts[mark] > sum(
                n for word, n in counts.items() if mark in word and joining(word)
            ):
                both_ways.add(mark)
            self._signs.discard(mark)
        self._clings_left = matching(_CLINGS_LEFT) | both_ways
        self._clings_right = matching(_CLINGS_RIGHT) | both_ways

    def spacing(self, tokens: Sequence[str]) -> list[bool]:
        """Tell for each token whether a blank follows."""
        left, right = self._clings_left, self._clings_right
        return [*[a not in right and b not in left for a, b in pairwise(tokens)], True]

    def other_chunks(self) -> Iterator[str]:
        """Yield chunks that the sentences might also have had, with their punctuation split off.

        Without these, ``A$`` or ``Mr.`` would teach that ``$`` or a full stop is always kept.
        """
        signs = self._signs
        for sentence in self._sentences:
            for a, b in pairwise([*sentence, "."]):
                if (a in signs and b.isalnum()) or ((b in signs or b == ".") and a.isalnum()):
                    yield a + SPLIT + b
