"""Plain text with one tokenised sentence a line."""

import re
from collections.abc import Iterator, Sequence

from .errors import warn_about
from .sentences import MAX_SENTENCE_LINES, MISSING, Sentence, SentenceFormat, check_label
from .source import split_padding

_WORD = re.compile(r"[^ \t]+")
_OTHER_SPACE = re.compile(r"[^\S \t]")


class Plain(SentenceFormat):
    """Words between spaces or tabs. Predictions are written as ``word/LABEL``."""

    def __iter__(self) -> Iterator[Sentence]:
        warned = False
        for number, line in enumerate(self.source, 1):
            content = split_padding(line)[1]
            if not warned and (space := _OTHER_SPACE.search(content)):
                warned = True
                warn_about(
                    f"{self.source.name}, line {number}",
                    f"U+{ord(space[0]):04X} is kept in its word; only spaces and tabs part words",
                )
            words = _WORD.findall(content)
            if len(words) > MAX_SENTENCE_LINES:
                raise self.source.error(
                    number,
                    f"the sentence has more than {MAX_SENTENCE_LINES:,} words; "
                    "put each sentence on a line of its own",
                )
            yield Sentence(number, [line], [0] * len(words), words, [MISSING] * len(words))

    def write(self, sentence: Sentence, labels: Sequence[str]) -> list[str]:
        for label in labels:
            check_label(self.source, sentence.start, label, " /")
        before, content, after = split_padding(sentence.lines[0])
        remaining = iter(labels)
        return [before + _WORD.sub(lambda word: f"{word[0]}/{next(remaining)}", content) + after]
