"""fastText's lines: a document a line, with a ``__label__NAME`` word for each of its labels."""

import re
from collections.abc import Iterator, Sequence

from .base import Evidence, Format, Request, Sample, contents, most
from .source import PADDING, Source, split_padding

_MARKED = re.compile(r"(?<![^ \t])__(label|predicted|probability)__(\S*)\s*")

# In a table, a comma or a quote would follow.
_LABEL = re.compile(r'(?<!\S)__label__[^\s,;"]+(?!\S)')


class FastText(Format):
    """A line without labels gets the predicted ones in front.

    A line with labels keeps them, and gets ``__predicted__NAME`` at its end.
    """

    name = "fasttext"
    kinds = ("documents",)
    suffixes = (".fasttext", ".ft")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        if most(map(_LABEL.search, filter(None, contents(source))), 0.3):
            return Evidence.CLEAR
        return Evidence.POSSIBLE if cls.has_suffix(source) else Evidence.NONE

    def __iter__(self) -> Iterator[Sample]:
        for number, line in enumerate(self.source, 1):
            content = line.strip(PADDING)
            labels = tuple(name for mark, name in _MARKED.findall(content) if mark == "label")
            if "" in labels:
                raise self.source.error(number, "no name follows __label__")
            text = _MARKED.sub("", content).rstrip(" \t") if content else None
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
