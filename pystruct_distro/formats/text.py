"""Running text: a sentence or a document a line."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import mode

from ..core.input import quote, warn_about
from .base import (
    FIRST_LINES,
    MAX_SENTENCE_LINES,
    Evidence,
    Format,
    LabelSite,
    Request,
    Sample,
    contents,
    most,
    split_at_blanks,
)
from .source import PADDING, Source, split_padding
from .tables.preview import TAG

# So many lines of raw text are split together.
_RAW_LINES = 500
_OTHER_SPACE = re.compile(r"[^\S \t]")
# Punctuation after a word, as people write it and as tokenisers leave it.
_ATTACHED = re.compile(r"\w[,;!?](?:\s|$)|\w{3}\.$")
_DETACHED = re.compile(r"\s[,;.!?](?:\s|$)")
# Thai, Lao, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
# fastText's words end only at ASCII blanks.
_MARKED = re.compile(r"(?<!\S)__(label|predicted|probability)__(\S*)\s*", re.ASCII)
# In a table, a comma or a quote would follow a label.
_LABEL = re.compile(r'(?<!\S)__label__(?:[^\s,;"]|,_|,(?= ))+(?!\S)', re.ASCII)


class Text(Format):
    """Predictions are written as ``word/LABEL``, or after a tab at the end of a document.

    Blanks separate the words, unless the text is raw.
    """

    name = "text"
    kinds: tuple[str, ...] = ("sentences", "documents")
    separator = "/"

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.NONE if request.labelled else Evidence.POSSIBLE

    def __iter__(self) -> Iterator[Sample]:
        if self.request.labelled:
            raise self.source.error(None, "plain text has no labels")
        if self.kind == "documents":
            return (Sample(n, [x], x.strip(PADDING) or None) for n, x in enumerate(self.source, 1))
        if self.request.expected.tokenizer and self.is_raw():
            return self._raw_sentences()
        return (Sample(n, [line], words or None) for n, line, words in self.sentences())

    def is_raw(self) -> bool:
        """Say whether the lines are still to be tokenised."""
        lines = contents(self.source, FIRST_LINES)
        if self.request.expected.raw or _lacks_spaces(lines, self.request):
            return True
        return self.request.format is None and _attached_punctuation(lines) > 0

    def _raw_sentences(self) -> Iterator[Sample]:
        """Yield each sentence with its part of a line. None goes on past the end of one."""
        tokenizer, numbered = self.request.expected.tokenizer, enumerate(self.source, 1)
        assert tokenizer is not None
        while batch := dict(islice(numbered, _RAW_LINES)):
            lines = list(batch.values())
            tokens = tokenizer.tokenize(lines)
            found = tokenizer.find_sentences(lines, tokens).bounds
            for (number, line), text, bounds in zip(batch.items(), tokens, found, strict=True):
                cuts = pairwise([0, *(text.starts[i] for i in bounds[1:-1]), len(line)])
                for (start, end), (first, stop) in zip(cuts, pairwise(bounds), strict=True):
                    is_glued = end < len(line) and line[end - 1] not in PADDING
                    part = line[start:end] + " " if is_glued else line[start:end]
                    yield Sample(number, [part], text.words[first:stop] or None)

    def sentences(self) -> Iterator[tuple[int, str, list[str]]]:
        """Yield each line with its number and what its blanks separate."""
        warned = False
        for number, line in enumerate(self.source, 1):
            content = line.strip(PADDING)
            if not warned and (space := _OTHER_SPACE.search(content)):
                warned = True
                warn_about(
                    f"{self.source.name}, line {number}",
                    f"U+{ord(space[0]):04X} is kept in its word; only spaces and tabs end words",
                )
            tokens = split_at_blanks(content)
            if len(tokens) > MAX_SENTENCE_LINES:
                raise self.too_long(number, "put each sentence on a line of its own")
            yield number, line, tokens

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        before, content, after = split_padding(sample.lines[0])
        words = self.kind == "sentences"
        self.check_labels(sample.start, labels, f" {self.separator}" if words else "")
        cells = iter(self.cells(labels, probabilities))
        if not words:
            return [before + "\t".join([content, *next(cells)]) + after]
        if self.name != "tagged" and split_at_blanks(content) != sample.x:
            content = " ".join(sample.x)
        tagged = re.sub(r"[^ \t]+", lambda x: self.separator.join([x[0], *next(cells)]), content)
        return [before + tagged + after]


class Raw(Text):
    """Plain text that the user says is not tokenised."""

    name = "raw"

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.NONE

    def is_raw(self) -> bool:
        return True


class TaggedWords(Text):
    """``word/TAG`` as in NLTK, ``word_TAG`` as in OpenNLP, or spaCy's ``word|POS|TAG``.

    The tag follows the last separator, and a prediction goes after it.
    """

    name = "tagged"
    kinds = ("sentences",)
    suffixes = (".pos", ".tagged")
    sites = (LabelSite("the tag"),)

    def __init__(self, source: Source, request: Request) -> None:
        super().__init__(source, request)
        self.separator = _separator(source, request) or "/"
        tokens = split_at_blanks(" ".join(contents(source, FIRST_LINES)))
        self._n_tags = (
            max(mode([t.count("|") for t in tokens] or [1]), 1) if self.separator == "|" else 1
        )

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.CLEAR if _separator(source, request) else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for number, line, tokens in self.sentences():
            parts = [token.rsplit(self.separator, self._n_tags) for token in tokens]
            for token, fields in zip(tokens, parts, strict=True):
                if len(fields) <= self._n_tags or not (fields[0] and fields[-1]):
                    form = "word" + f"{self.separator}TAG" * self._n_tags
                    raise self.source.error(number, f"{quote(token)} is not {form}")
            words, tags = [part[0] for part in parts], [part[-1] for part in parts]
            yield Sample(number, [line], words or None, tags, [number] * len(words))


def is_tokenised(source: Source, request: Request) -> bool:
    """Say whether plain text clearly has a sentence a line, with blanks between its tokens."""
    lines = contents(source, FIRST_LINES)
    if request.format == Raw.name or request.expected.raw or _lacks_spaces(lines, request):
        return False
    return request.format == Text.name or _attached_punctuation(lines) < 0


def _attached_punctuation(lines: list[str]) -> int:
    """Count how much more often punctuation follows its word at once than after a blank."""
    text = "\n".join(lines)
    return len(_ATTACHED.findall(text)) - len(_DETACHED.findall(text))


def _lacks_spaces(lines: list[str], request: Request) -> bool:
    """Say whether the text is in a script without spaces, and not already cut into words."""
    runs = [run for line in lines for run in split_at_blanks(line) if _UNSPACED.search(run)]
    is_known = request.expected.is_known
    clauses = (run for run in runs if len(run) > 4 or (len(run) > 1 and run in lines))
    return 2 * sum(not (is_known and is_known(run)) for run in clauses) > len(runs)


def _separator(source: Source, request: Request) -> str:
    """Give what joins nearly every word to a tag, or ``""``."""
    lines = contents(source, FIRST_LINES)
    tokens = split_at_blanks(" ".join(lines))[:2000]
    for separator in "/|_":
        if not most((separator in token for token in tokens), 0.8):
            continue
        tags = [tag for word, _, tag in (t.rpartition(separator) for t in tokens) if word and tag]
        # Plain text may be a path or `and/or`, so there it takes many tokens, or known tags.
        known = most(tag in request.expected.labels for tag in tags)
        enough = request.labelled or known or len(tags) > max(20, 2 * len(set(tags)))
        # The other two are common within a table's cells.
        usual = separator == "/" or (
            most(" " in line for line in lines) and (known or most(map(TAG.fullmatch, tags)))
        )
        if enough and usual and len(tags) > 0.8 * len(tokens):
            return separator
    return ""


class FastText(Format):
    """A document a line, with a word ``__label__NAME`` for each of its labels.

    A line without labels gets the predicted ones in front. A line with labels keeps them, and gets
    ``__predicted__NAME`` at its end.
    """

    name = "fasttext"
    kinds = ("documents",)
    suffixes = (".fasttext", ".ft")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        lines = contents(source, FIRST_LINES)
        if most(map(_LABEL.search, lines), 0.3):
            return Evidence.CLEAR
        if most(line.startswith("__label__") for line in lines):
            return Evidence.STRONG
        return Evidence.POSSIBLE if cls.has_suffix(source) else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for number, line in enumerate(self.source, 1):
            content = line.strip(PADDING)
            labels = [name for kind, name in _MARKED.findall(content) if kind == "label"]
            if "" in labels:
                raise self.source.error(number, "no name follows __label__")
            for label in labels:
                if label[-1] in ",;" or "__label__" in label:
                    cause = f"fastText would take {quote(label)} for one label"
                    raise self.source.error(number, f"{cause}; put only a space after a label")
            text = _MARKED.sub("", content).rstrip(" \t") if content else None
            if not text and any("\xa0" in label for label in labels):
                raise self.source.error(number, "there is no text, as U+00A0 does not end a label")
            yield Sample(number, [line], text, labels, number)

    def write(
        self, sample: Sample, labels: Sequence[str], probabilities: Sequence[str]
    ) -> list[str]:
        self.check_labels(sample.start, labels, " ")
        before, content, after = split_padding(sample.lines[0])
        if sample.y:
            words = [content, *(f"__predicted__{label}" for label in labels)]
        else:
            words = [*(f"__label__{label}" for label in labels), content]
        words += [f"__probability__{probability}" for probability in probabilities]
        return [before + " ".join(words) + after]

    def write_unanswered(self, sample: Sample) -> list[str]:
        return sample.lines
