"""Plain text without labels: a tokenised sentence a line, or a document a line."""

import re
from collections.abc import Iterator, Sequence

from .base import MAX_SENTENCE_LINES, Evidence, Format, Request, Sample, split_at_blanks
from .errors import warn_about
from .source import PADDING, Source, split_padding

_OTHER_SPACE = re.compile(r"[^\S \t]")


class Text(Format):
    """Predictions are written as ``word/LABEL``, or after a tab at the end of a document."""

    name = "text"
    kinds = ("sentences", "documents")

    @classmethod
    def evidence(cls, source: Source, request: Request) -> Evidence:
        return Evidence.NONE if request.labelled else Evidence.POSSIBLE

    def __iter__(self) -> Iterator[Sample]:
        if self.request.labelled:
            raise self.source.error(None, "plain text has no labels")
        warned = False
        for number, line in enumerate(self.source, 1):
            content = line.strip(PADDING)
            if self.kind == "documents":
                yield Sample(number, [line], content or None)
                continue
            if not warned and (space := _OTHER_SPACE.search(content)):
                warned = True
                warn_about(
                    f"{self.source.name}, line {number}",
                    f"U+{ord(space[0]):04X} is kept in its word; only spaces and tabs part words",
                )
            words = split_at_blanks(content)
            if len(words) > MAX_SENTENCE_LINES:
                raise self.too_long(number, "put each sentence on a line of its own")
            yield Sample(number, [line], words or None)

    def write(self, sample: Sample, labels: Sequence[str]) -> list[str]:
        before, content, after = split_padding(sample.lines[0])
        if self.kind == "documents":
            self.check_labels(sample.start, labels)
            return [f"{before}{content}\t{labels[0]}{after}"]
        self.check_labels(sample.start, labels, " /")
        remaining = iter(labels)
        tagged = re.sub(r"[^ \t]+", lambda word: f"{word[0]}/{next(remaining)}", content)
        return [before + tagged + after]
