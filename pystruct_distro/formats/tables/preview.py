"""The first rows of a table: what each column holds, and which row is the header."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise, permutations, repeat, takewhile, zip_longest

from ..base import FIRST_LINES, Expected, Request, most
from ..source import PADDING
from .cells import SPAN_TAGS, flag_in, is_share, items_of

# As in DT, B-NP and NOUN|Case=Abs.
TAG = re.compile(r"[A-Z][A-Z0-9$_]*(?:[-|+].+)?")

NUMBERED = re.compile(r"(.*?)([0-9]{1,18})")
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[T ][\d :.,+APMTZUC-]*)?"
DATE_OR_OBJECT = re.compile(_DATE + r'|\[?\{".*', re.DOTALL)
_ANSWER = re.compile("accept|reject|ignore|", re.IGNORECASE)  # Prodigy's
# Columns that we, Prodigy or pandas add; and those of Label Studio.
_ADDED = re.compile(r"(?:prediction|probability)(?:_[0-9]+)?|_.*(?:_id|_hash|stamp|__)")
_OF_STUDIO = {"id", "annotation_id", "annotator", "lead_time", "agreement"}
# A header is looked for in so many rows.
_TOP_ROWS = 10
_NAME = re.compile(r"(?:[^\W\d].{0,60})?")
# The usual names for each role, the most telling first. They match in any letter case.
_USUAL = {
    "word": ["(word|token|form)s?", "(word|token)_?(form|text|str)", "text"],
    "text": ["text", "sentence|document|review|content|message|tweet|body|comment|.*_text"],
    "title": ["title|subject|headline|summary"],
    "body": ["body|description|content|text|abstract|message|article|review(_text|_body)?"],
    "sentence": ["sent(ence)?_?(id|idx|index|no|nr|num|number)", "sent(ence)?"],
    "label": [
        "labels?|tags?|class|target|cats|accept",
        "(ner|ne|bio|iob2?|entity)(_?(tag|label)s?)?",
        ".*_(tag|label)s?|[ux]?pos(tag)?s?|chunks?|category|sentiment|intent|topic",
    ],
}


class Grid:
    """Cells by column. Columns are numbered from 0 here, and from 1 in messages.

    `names` is the header, with ``""`` for a column without a name. `groups` are the runs of rows
    between blank ones, which may be known to be `sentences`. The columns of JSON's `lists` have
    their items between spaces.
    """

    def __init__(
        self,
        names: list[str],
        groups: list[list[list[str]]],
        sentences: bool = False,
        lists: Collection[int] = (),
    ) -> None:
        self.names, self.one_row_a_sentence, self.lists = names, sentences, lists
        self.groups = [group for group in groups if group]
        self._rows = rows = list(chain.from_iterable(self.groups))
        # A stray blank row does not make sentences.
        self.grouped = sentences or 2 < len(self.groups) <= len(rows) / 2
        self.values = cache(lambda column: set(self.columns[column]))

    @cached_property
    def columns(self) -> list[list[str]]:
        """The cells of each column, without padding."""
        return [[row[i].strip(PADDING) for row in self._rows] for i in range(len(self.names))]

    @cached_property
    def filled(self) -> list[int]:
        """The columns that have any content."""
        return [i for i, cells in enumerate(self.columns) if any(cells) or not self._rows]

    @cached_property
    def texts(self) -> list[int]:
        """The columns of running text, longest first."""
        found = filter(self._holds_texts, self.filled)
        return sorted(found, key=lambda column: -sum(map(len, self.columns[column])))

    @cached_property
    def answers(self) -> list[int]:
        """The column of Prodigy's answers, if there is one."""
        return [c for c in named("answer", self.names) if self.mostly(c, _ANSWER.fullmatch, 0.8)]

    def is_bookkeeping(self, column: int) -> bool:
        """Say whether a tool wrote the column, about the labelling and not about the sample."""
        name = self.names[column]
        of_studio = name in _OF_STUDIO and "annotation_id" in self.names
        return bool(of_studio or _ADDED.fullmatch(name) or column in self.answers)

    def copies(self, column: int, other: int) -> bool:
        """Say whether two columns are the same but for letter case."""
        pairs = zip(self.columns[column], self.columns[other], strict=True)
        return all(a.casefold() == b.casefold() for a, b in pairs)

    def title(self, column: int) -> str:
        """Give what a user would type for a column."""
        return self.names[column] or str(column + 1)

    def others(self, *taken: int | None) -> list[int]:
        """List the columns that have content and are not `taken`."""
        return [column for column in self.filled if column not in taken]

    def mostly(self, column: int, test: Callable[[str], object], share: float = 0.5) -> bool:
        """Say whether more than `share` of a column's cells pass `test`."""
        counts = Counter(self.columns[column])
        return sum(n for cell, n in counts.items() if test(cell)) > share * counts.total()

    def neighbours(self, column: int) -> list[tuple[str, str]]:
        """List each cell with the one below it, within groups."""
        return [(a[column], b[column]) for group in self.groups for a, b in pairwise(group)]

    def counts_up(self, column: int, share: float = 0.5) -> bool:
        """Say whether the cells run like 1, 2, 3 or t7, t8, t9."""
        return most((_follows(a, b) for a, b in self.neighbours(column)[:FIRST_LINES]), share)

    def repeats(self, column: int) -> bool:
        """Say whether most cells are empty or equal the one above."""
        return most(a == b or not b.strip() for a, b in self.neighbours(column))

    def names_sentences(self, column: int) -> bool:
        """Say whether the cells come in several runs, with a new value for each."""
        cells = self.columns[column]
        runs = [b for a, b in pairwise(["", *cells]) if b and a != b]
        new = 1 < len(runs) == len(set(runs))
        return new and self.repeats(column) and not self.holds_spans(column)

    def holds_spans(self, column: int) -> bool:
        """Say whether the cells are span tags such as B-PER, I-PER and O."""
        from ...labels.spans import is_bio, parse_tags

        values = list(self.values(column))
        tags = {value for value, tag in zip(values, parse_tags(values), strict=True) if tag}
        telling = is_bio(tags) and ("O" in tags or any(len(tag) > 2 for tag in tags))
        return telling and self.mostly(column, tags.__contains__, 0.8)

    def holds_flags(self, column: int, shares: bool = False) -> bool:
        """Say whether the cells are 0 and 1, or `shares` between, but for a stray to be named."""
        cells = filter(None, self.columns[column])
        return most((flag_in(x) is not None or (shares and is_share(x)) for x in cells), 0.95)

    def holds_labels(self, column: int, expected: Expected) -> bool:
        """Say whether the cells are a model's labels. Punctuation may be words as well as tags."""
        labels = {label for label in expected.labels if any(map(str.isalnum, label))}
        return self.mostly(column, labels.__contains__)

    def _holds_texts(self, column: int) -> bool:
        # In sentences a word may have a space or two, and a column may repeat the whole sentence.
        texts = self.mostly(column, lambda cell: is_text(cell, 5 if self.grouped else 2))
        coded = (self.mostly(column, x.fullmatch) for x in (SPAN_TAGS, DATE_OR_OBJECT))
        if not texts or any(coded) or any(map(self.holds_spans, self.others(column))):
            return False
        return len(self.filled) < 3 or not self.repeats(column)


def usual(role: str, names: Sequence[str], ranks: int = 3) -> list[int]:
    """List the columns with the most telling usual name for `role`, of the first `ranks`."""
    keys = [re.sub(r"[\s.#-]+", "_", name[:80].casefold()).strip("_") for name in names]
    for pattern in _USUAL[role][:ranks]:
        if found := [i for i, key in enumerate(keys) if re.fullmatch(pattern, key)]:
            return found
    return []


def named(name: str, names: Sequence[str]) -> list[int]:
    """List the columns called `name`, in any letter case unless one is spelt just so."""
    exact = [i for i, other in enumerate(names) if other == name]
    folded = [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    return (exact or folded) if name else []


def is_text(cell: str, least_words: int = 2) -> bool:
    """Say whether a cell is running text, and not a word, a date, or a word with its tags."""
    if len(cell) < 8 and " " not in cell:
        return False
    # A word may have one odd space inside.
    words = cell.split(maxsplit=5) if " " in cell or len(cell) > 20 else [cell]
    if len(words) < least_words:  # Chinese, Japanese and Thai have no spaces.
        return sum(char > "\u0e00" for char in cell[:40]) >= 4 * least_words
    return any(map(str.isalpha, cell)) and (len(words) > 4 or not TAG.fullmatch(words[-1]))


def _follows(a: str, b: str) -> bool:
    first, second = (NUMBERED.fullmatch(cell.strip()[-40:]) for cell in (a, b))
    return bool(
        first and second and first[1] == second[1] and 0 < int(second[2]) - int(first[2]) < 30
    )


def is_usual_header(cells: list[str]) -> bool:
    """Say whether a row has usual names for a word or text, and for a label or sentence."""
    inputs = {cells[i].casefold() for role in ("word", "text") for i in usual(role, cells)}
    others = {cells[i].casefold() for role in ("label", "sentence") for i in usual(role, cells)}
    return bool(inputs and others and len(inputs | others) > 1)


def find_header(rows: list[list[str]], width: int, request: Request, likely: bool) -> int | None:
    """Give the index of the header among the first `rows`, none of which is blank.

    In a format where a header is `likely`, one usual name is enough to show it.
    """
    top = [(i, row) for i, row in enumerate(rows[:_TOP_ROWS]) if len(row) == width]
    for i, row in top:
        if is_usual_header(row):
            return i
    # Otherwise it can only be the first row that is about as full as the data.
    body = [row for row in rows if len(row) == width]
    least = min(2, max((sum(map(bool, row)) for row in body[:50]), default=0))
    i, row = next(((i, row) for i, row in top if sum(map(bool, row)) >= least), (0, []))
    if not row:
        return None
    trained = request.expected.roles
    as_trained = {cell for cell in row if trained and named(cell, trained.names)}
    if len(as_trained) > 1 or any(named(name, row) for name in request.column_names):
        return i
    if width > 1 and row in ([str(n) for n in range(width)], ["", *map(str, range(width - 1))]):
        return i if likely else None  # As pandas names columns.
    words = usual("word", row)
    fresh = all(
        c in words or not cell or [r[c] for r in body].count(cell) == 1
        for c, cell in enumerate(row)
    )
    if fresh and likely and usual("text", row):
        return i
    if not fresh or not all(map(_NAME.fullmatch, row)) or set(row) & set(request.expected.labels):
        return None
    if trained and any(named(trained.names[c], row) for c in trained.inputs):
        return i if likely or len(set(row)) > 1 else None
    if likely and (words or usual("label", row, 1)):
        return i
    return i if width > 1 and _is_odd(row, [r for r in rows[i + 1 :] if len(r) == width]) else None


def is_title(group: list[list[str]], below: list[list[str]], width: int) -> bool:
    """Say whether the rows before a table's first blank row are a title, and no sentence."""
    prose = all(
        " " in " ".join(filter(None, row)) and not any(map(TAG.fullmatch, row[1:])) for row in group
    )
    body = [row for row in below if len(row) == width]
    odd = takewhile(lambda row: len(row) != width or _is_odd(row, body), group)
    return prose and len(group) < _TOP_ROWS and len(body) > 2 and len(list(odd)) == len(group)


def _is_odd(row: list[str], body: list[list[str]]) -> bool:
    """Say whether `row` has something else where all of `body` has tags, numbers or texts."""
    for cell, column in zip(row, zip(*body, strict=True), strict=False):
        if len(column) < 3:
            break
        tags = 2 * len(set(column)) <= len(column) and all(map(_is_tag, column))
        if (tags or all(map(str.isdecimal, column))) and not _is_tag(cell):
            return True
        if not is_text(cell) and most((is_text(text, 3) for text in column), 0.9):
            return True
        if not cell and all(column):
            return True
    return False


def _is_tag(cell: str) -> bool:
    return bool(cell) and bool(TAG.fullmatch(cell) or not any(map(str.isalpha, cell)))


def by_word(grid: Grid, request: Request) -> Grid | None:
    """Give the table with a word a row, if each row holds a sentence's words and their tags."""
    if request.expected.kind == "documents" or (request.text_column and request.label_column):
        return None
    columns = [] if grid.grouped and not grid.texts else grid.filled[:20]
    several = [c for c in columns if most(items_of(x)[1:] for x in grid.columns[c][:FIRST_LINES])]
    items = {c: list(map(items_of, grid.columns[c])) for c in several if several[1:]}
    pairs = (pair for pair in permutations(items, 2) if _are_tags(*map(items.__getitem__, pair)))
    parallel = set(chain(*pairs))
    if not parallel or wants_classes(grid.names, parallel, request):
        return None
    cells = [items[c] if c in parallel else repeat(()) for c in range(len(grid.names))]
    groups = [list(map(list, zip_longest(*row, fillvalue=""))) for row in zip(*cells, strict=False)]
    return Grid(grid.names, groups, sentences=True)


def wants_classes(names: list[str], by_word: Collection[int], request: Request) -> bool:
    """Say whether the labels may be those of whole rows, though some columns go `by_word`."""
    others = [name for c, name in enumerate(names) if c not in by_word]
    numbers = [str(c + 1) for c in range(len(names)) if c not in by_word]
    if request.label_column:
        return any(asked in numbers or named(asked, others) for asked in request.label_column)
    return not (request.word_column or request.expected.kind) and bool(usual("label", others))


def _are_tags(tags: list[Sequence[str]], words: list[Sequence[str]]) -> bool:
    """Say whether the rows have a tag for each word. Short classes may seem to, by chance."""
    sizes = [len(a) for a, b in zip(tags, words, strict=True) if len(a) == len(b)]
    if len(sizes) <= 0.7 * len(tags):
        return False
    found = set(chain(*tags))
    if most(map(TAG.fullmatch, chain(*tags))):
        return "O" in found or len(set(sizes)) > 1
    return len(set(sizes)) > 2 and 2 * len(found) < len(set(chain(*words)))
