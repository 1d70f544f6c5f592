"""Which column of a table holds what.

For each role the first of these decides: the user's option, the column that the model was trained
on, a usual name in the header, the usual place. All but the option must then pass `grid`'s tests.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from itertools import chain, permutations, repeat, zip_longest

from ...core.display import counted
from ...core.input import quote
from ..base import FIRST_LINES, ColumnRoles, Request, is_blank, most
from ..source import Source
from .preview import (
    TAG,
    Grid,
    doubt_classes,
    doubt_for_model,
    doubt_labels,
    doubt_words,
    items_of,
    known_words,
    named,
    usual,
)


def holds_documents(grid: Grid, request: Request) -> bool:
    """Say whether a row is a whole document rather than a word."""
    if request.word_column or request.sentence_column or request.text_column:
        return bool(request.text_column)
    if words := usual("word", grid.names, 2):
        return words[0] in grid.texts
    sentences = grid.grouped or usual("sentence", grid.names, 1)
    return bool(grid.texts or (usual("text", grid.names, 1) and not sentences))


class Chooser:
    """Chooses the columns of one table, and words the refusal if it cannot.

    With `by_place`, a last column that is named as labels are wins over others that are too.
    """

    def __init__(
        self, source: Source, request: Request, grid: Grid, documents: bool, by_place: bool = False
    ) -> None:
        self._source, self._request, self._grid = source, request, grid
        self._documents, self._by_place = documents, by_place
        self._role = "text" if documents else "word"
        self._trained = None if request.expected.tool else request.expected.roles
        self._word: int | None = None  # For advice: the column of the words, unless in doubt.

    def choose(self) -> ColumnRoles:
        """Give the roles, or raise the `DataError` that shows the columns."""
        label, sentence = self._asked("label"), self._asked("sentence")
        word = self._asked(self._role)
        vouched = word is not None
        self._word = word = self._find_word(label, sentence) if word is None else word
        if sentence is None and not self._documents:
            sentence = self._find_sentence(word, label)
        find_label = label is None and self._request.labelled
        if find_label:
            label = self._find_label(word, sentence)
        if not vouched:
            self._check_word(word, label)
        if label is not None and find_label:
            self._check_label(label, word)
        extra = self.extra(word, label, sentence)
        taken = [column for column in (word, label, sentence, *extra) if column is not None]
        if len(set(taken)) < len(taken):
            raise self._source.error(None, "one column is named for two purposes")
        return ColumnRoles(self._grid.names, word, label, sentence, extra, vouched)

    def refusal(self, cause: str) -> ValueError:
        """Make the error that shows the columns and the options that would read it."""
        grid = self._grid
        shown = [
            f"{grid.title(c)} ({' '.join(quote(cell, 16) for cell in grid.columns[c][:3])})"
            for c in grid.filled[:12]
        ]
        return self._source.error(None, f"{cause}. Columns: {', '.join(shown)}{self._advice()}")

    def index(self, option: str, asked: str | int) -> int:
        """Give the column that the user means by a number from 1 or a name."""
        names, asked = self._grid.names, str(asked).strip()
        if re.fullmatch("[0-9]{1,9}", asked):
            if 1 <= int(asked) <= len(names):
                return int(asked) - 1
            cause = f"it has {counted(len(names), 'column')}, numbered from 1"
        elif len(found := named(asked, names)) == 1:
            return found[0]
        else:
            cause = f"{'several columns have' if found else 'no column has'} that name"
        raise self.refusal(f"{option} is {quote(asked)}, but {cause}")

    def extra(self, *taken: int | None) -> list[int]:
        """Give the columns to read beside the words.

        If the user names none, feature templates get the first that are not `taken`, as in CRF++.
        """
        request, trained = self._request, self._trained
        needed = request.expected.n_extra
        extra = [self.index("--extra-columns", asked) for asked in request.extra_columns]
        if trained and not extra:
            extra = [c for c in map(self._as_trained, trained.extra) if c is not None]
        elif taken and not extra:
            extra = self._grid.others(*taken)[: needed or 0]
        if needed not in (None, len(extra)):
            cause = f"the features read {counted(needed or 0, 'column')} beside the words"
            found = f"but there are {len(extra)}, not counting the labels"
            raise self._source.error(None, f"{cause}, {found}; say which with --extra-columns")
        return extra

    def _asked(self, role: str) -> int | None:
        asked = getattr(self._request, f"{role}_column")
        return None if asked is None else self.index(f"--{role}-column", asked)

    def _as_trained(self, column: int | None) -> int | None:
        """Find a column of the training file here: by name, or by place if the width agrees."""
        trained, names = self._trained, self._grid.names
        if trained is None or column is None:
            return None
        if any(trained.names) and any(names):
            return next(iter(named(trained.names[column], names)), None)
        if len(names) == len(trained.names):
            return column
        lacks_label = len(names) == len(trained.names) - 1 and not self._request.labelled
        if lacks_label and trained.label is not None and (trained.vouched or trained.extra):
            return column - (trained.label < column)
        return None

    def _find_word(self, *taken: int | None) -> int:
        grid, trained = self._grid, self._trained
        free = [c for c in grid.others(*taken) if c not in usual("sentence", grid.names, 1)]
        self._refuse_empty(self._role)
        if trained and (found := self._as_trained(trained.word)) is not None:
            return found
        by_name = [c for c in usual(self._role, grid.names) if c in free]
        if len(grid.names) == 1:
            return 0
        if trained and trained.vouched:
            name = trained.names[trained.word]
            by_place = not trained.word and not (name and any(grid.names))
            if not (by_place or (by_name and usual(self._role, [name]))):
                raise self.refusal(
                    f"the model reads column {name or trained.word + 1} of "
                    f"{len(trained.names)}, but this file is laid out differently"
                )
        if self._documents:
            free = [c for c in grid.texts if c in free]
            by_name = [c for c in free if c in by_name] or by_name
        if not (by_name or free):
            raise self.refusal(f"no column holds the {self._role}s")
        return (by_name or free)[0]

    def _refuse_empty(self, role: str) -> None:
        """Take no other column in place of one that has the usual name and nothing in it."""
        grid = self._grid
        if (found := usual(role, grid.names, 1)) and not set(found) & set(grid.filled):
            cause = f"column {grid.title(found[0])} is empty in the first rows, so has no {role}s"
            raise self._source.error(None, cause)

    def _find_sentence(self, *taken: int | None) -> int | None:
        found = self._as_trained(self._trained.sentence) if self._trained else None
        by_name = [c for c in usual("sentence", self._grid.names) if c in self._grid.others(*taken)]
        return next(iter(by_name), None) if found is None or found in taken else found

    def _find_label(self, word: int, sentence: int | None) -> int:
        grid, trained = self._grid, self._trained
        if trained and (found := self._as_trained(trained.label)) not in (None, word, sentence):
            return int(found or 0)
        self._refuse_empty("label")
        free = grid.others(word, sentence)
        if not free:
            raise self._source.error(None, "one column only, so there are no labels")
        last = word == grid.filled[0] and not self._documents
        if last and self._by_place and usual("label", [grid.names[free[-1]]]):
            return free[-1]
        names = [name if c in free else "" for c, name in enumerate(grid.names)]
        if by_name := usual("label", names):
            free, last = by_name, False
        elif self._documents:
            free = [c for c in free if not self._doubt_label(c, word)] or free
        elif any(grid.names) and not grid.holds_spans(free[-1]):
            last = False  # A header that does not say which is the label may name any.
        if not (last or by_name or self._documents):
            free = [c for c in free if c > word] or free
        if len(free) > 1 and not last:
            self._check_word(word, None)
            raise self.refusal("several columns could be the labels")
        return free[-1]

    def _check_word(self, word: int, label: int | None) -> None:
        if self._asked(self._role) is not None:
            return
        grid, trained = self._grid, self._trained
        if trained and named(trained.names[trained.word], grid.names) == [word]:
            return
        doubt = doubt_for_model(grid, word, self._request.expected)
        if self._documents:
            if grid.others(word) and not holds_documents(grid, self._request):
                doubt = "is in a table of single words"
            elif grid.texts and word not in grid.texts and not usual("text", [grid.names[word]]):
                doubt = f"holds no whole texts, but column {grid.title(grid.texts[0])} does"
        elif grid.texts and holds_documents(grid, self._request) and grid.others(word):
            doubt = "is in a table of whole texts"
        elif not (trained and trained.vouched):
            gold = (c for c in grid.others(word) if grid.holds_labels(c, self._request.expected))
            doubt = doubt_words(grid, word, next(gold, None) if label is None else label) or doubt
        if doubt:
            self._word = None
            raise self.refusal(f"column {grid.title(word)} {doubt}, so it is not the {self._role}s")

    def _check_label(self, label: int, word: int) -> None:
        grid, expected, trained = self._grid, self._request.expected, self._trained
        known = [c for c in grid.others(word) if grid.holds_labels(c, expected)]
        if label in known:
            # What `predict` wrote has one more column, and would score 100%.
            wider = trained and len(grid.names) > len(trained.names) and not grid.names[label]
            doubt = "is one of several with the model's labels" if wider and known[1:] else ""
        elif known:
            doubt = f"lacks the model's labels, which column {grid.title(known[0])} has"
        elif trained and self._as_trained(trained.label) == label:
            doubt = ""
        else:
            doubt = self._doubt_label(label, word)
        if doubt:
            self._word = self._word if self._asked(self._role) is not None else None
            raise self.refusal(f"column {grid.title(label)} {doubt}, so it may not be the labels")

    def _doubt_label(self, label: int, word: int) -> str:
        if not self._documents:
            return doubt_labels(self._grid, label, word)
        cells = (self._grid.columns[column][:FIRST_LINES] for column in (label, word))
        if _are_tags(*(list(map(items_of, column)) for column in cells)):
            return "has a tag for each word of the text"
        return doubt_classes(self._grid, label)

    def _likeliest_word(self) -> int:
        grid, expected = self._grid, self._request.expected

        def promise(c: int) -> tuple[bool, bool, int, int]:
            doubted = doubt_words(grid, c, None) or grid.repeats(c)
            spelt = sum(any(map(str.isalpha, value)) for value in grid.values(c))
            text = self._documents and c in grid.texts[:1]
            return text, not doubted, known_words(grid, c, expected), spelt

        return max(grid.filled or [0], key=promise)

    def _likely_labels(self, word: int, free: list[int]) -> list[int]:
        grid = self._grid
        tests: list[Callable[[int], bool]] = [
            lambda c: grid.holds_labels(c, self._request.expected),
            lambda c: not grid.names_sentences(c),
            lambda c: len(grid.values(c)) > 1,
        ]
        free = [c for c in free if not (self._doubt_label(c, word) or grid.counts_up(c, 0.7))]
        free = [c for c in free if self._documents or not grid.mostly(c, is_blank, 0.8)]
        for test in tests:
            free = list(filter(test, free)) or free
        return free[:4]

    def _advice(self) -> str:
        """Word the options that pass every test, if there are any."""
        grid = self._grid
        word = self._likeliest_word() if self._word is None else self._word
        keys = [] if grid.grouped or self._documents else grid.others(word)
        options = {self._role: [word], "sentence": list(filter(grid.names_sentences, keys))[:1]}
        if self._request.labelled:
            options["label"] = self._likely_labels(word, grid.others(word, *options["sentence"]))
        label = next(iter(options.get("label", [])), None)
        if self._documents:
            doubted = word not in grid.texts + usual("text", grid.names)
        else:
            doubted = word in grid.texts or bool(doubt_words(grid, word, label))
        asked = getattr(self._request, f"{self._role}_column") and word == self._word
        if (doubted and not asked) or options.get("label") == []:
            return ""
        typed = []
        for role, columns in options.items():
            if titles := [shlex.quote(grid.title(column)) for column in columns]:
                others = f" (or {', '.join(titles[1:])})" if titles[1:] else ""
                typed.append(f"--{role}-column {titles[0]}{others}")
        return f". Name them, as in {' '.join(typed)}"


def by_word(grid: Grid, request: Request) -> Grid | None:
    """Give the table with a word a row, if each row holds a sentence's words and their tags."""
    if request.text_column or request.expected.kind == "documents":
        return None
    columns = [] if grid.grouped and not grid.texts else grid.filled[:20]
    several = [c for c in columns if most(items_of(x)[1:] for x in grid.columns[c][:FIRST_LINES])]
    items = {c: list(map(items_of, grid.columns[c])) for c in several if several[1:]}
    pairs = (pair for pair in permutations(items, 2) if _are_tags(*map(items.__getitem__, pair)))
    parallel = set(chain(*pairs))
    # A file with classes as well as tags is read for the classes, unless a tagger asks.
    asked = str(request.label_column or "")
    classes = [int(asked) - 1] if asked.isdecimal() else named(asked, grid.names)
    if not (asked or request.word_column or request.expected.kind):
        classes = usual("label", grid.names, 1)
    if not parallel.issuperset(classes) or not parallel:
        return None
    cells = [items[c] if c in parallel else repeat(()) for c in range(len(grid.names))]
    groups = [list(map(list, zip_longest(*row, fillvalue=""))) for row in zip(*cells, strict=False)]
    return Grid(grid.names, groups, sentences=True)


def _are_tags(tags: list[Sequence[str]], words: list[Sequence[str]]) -> bool:
    """Say whether the rows have a tag for each word. Short classes may seem to, by chance."""
    sizes = [len(a) for a, b in zip(tags, words, strict=True) if len(a) == len(b)]
    if len(sizes) <= 0.7 * len(tags):
        return False
    found = set(chain(*tags))
    if most(map(TAG.fullmatch, chain(*tags))):
        return "O" in found or len(set(sizes)) > 1
    return len(set(sizes)) > 2 and 2 * len(found) < len(set(chain(*words)))
