"""Which column of a table holds what.

One rule decides. A role goes to the columns that the user names, or else to those that the model
was trained on. Any other column is used only if no other could have been meant: `preview` rules
columns out by their content, and a usual name in the header keeps a column in, but puts none out.
"""

import re
import shlex
from collections.abc import Sequence

from ...core.display import counted
from ...core.input import quote
from ..base import ColumnRoles, Request
from ..source import Source
from .doubts import doubt_classes, doubt_for_model, doubt_tags, doubt_words, known_words
from .preview import TAG, Grid, named, usual


def holds_documents(grid: Grid, request: Request) -> bool:
    """Say whether a row is a whole document rather than a word."""
    if request.word_column or request.sentence_column or request.text_column:
        return bool(request.text_column)
    if words := usual("word", grid.names, 2):
        return words[0] in grid.texts
    sentences = grid.grouped or usual("sentence", grid.names, 1)
    return bool(grid.texts or (usual("text", grid.names, 1) and not sentences))


class Chooser:
    """Chooses the columns of one table, and words the refusal if it cannot."""

    def __init__(self, source: Source, request: Request, grid: Grid, documents: bool) -> None:
        self._source, self._request, self._grid = source, request, grid
        self._documents = documents
        self._role = "text" if documents else "word"
        self._trained = None if request.expected.tool else request.expected.roles

    def choose(self) -> ColumnRoles:
        """Give the roles, or raise the `DataError` that shows the columns."""
        grid, request = self._grid, self._request
        inputs, labels, sentences = map(self._asked, (self._role, "label", "sentence"))
        extra = self.indices("--extra-columns", request.extra_columns)
        named_by_user = bool(inputs)
        inputs = inputs or self._find_inputs(grid.others(*labels, *sentences, *extra))
        if not (sentences or self._documents):
            sentences = self._find_sentences(grid.others(*inputs, *labels))
        if not named_by_user:
            self._check_input(inputs[0], labels)
        if request.labelled and not labels:
            free = grid.others(*inputs, *sentences, *extra) or grid.others(*inputs, *sentences)
            labels = self._find_labels(inputs[0], free)
        extra = self.extra(*inputs, *labels, *sentences)
        taken = [*inputs, *labels, *sentences, *extra]
        if len(set(taken)) < len(taken):
            raise self._source.error(None, "one column is named for two purposes")
        if sentences[1:] or (inputs[1:] and not self._documents):
            raise self._source.error(None, "words and sentences have one column each")
        return ColumnRoles(grid.names, inputs, labels, sentences, extra, named_by_user)

    def refusal(self, cause: str, **advice: list[int]) -> ValueError:
        """Make the error that shows the columns, and for some roles those that could be named."""
        grid = self._grid
        shown = [
            f"{grid.title(c)} ({' '.join(quote(cell, 16) for cell in grid.columns[c][:3])})"
            for c in grid.filled[:12]
        ]
        options = [self._option(role, columns) for role, columns in advice.items() if columns]
        remedy = f". Name them, as in {' '.join(options)}" if options else ""
        return self._source.error(None, f"{cause}. Columns: {', '.join(shown)}{remedy}")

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

    def indices(self, option: str, asked: Sequence[str]) -> list[int]:
        """Give the columns of an option. Commas separate them, unless a name has the commas."""
        lists = ([one] if named(one, self._grid.names) else one.split(",") for one in asked)
        return [self.index(option, title) for titles in lists for title in titles]

    def extra(self, *taken: int) -> list[int]:
        """Give the columns to read beside the words or texts.

        If the user names none, feature templates get the first that are not `taken`, as in CRF++.
        """
        needed = self._request.expected.n_extra
        extra = self.indices("--extra-columns", self._request.extra_columns)
        if self._trained and not extra:
            extra = self._as_trained(self._trained.extra, required=True)
        elif taken and not extra:
            extra = self._grid.others(*taken)[: needed or 0]
        if needed not in (None, len(extra)):
            cause = f"the features read {counted(needed or 0, 'column')} beside the {self._role}s"
            found = f"but there are {len(extra)}, not counting the labels"
            raise self._source.error(None, f"{cause}, {found}; say which with --extra-columns")
        return extra

    def _asked(self, role: str) -> list[int]:
        return self.indices(f"--{role}-column", getattr(self._request, f"{role}_column"))

    def _as_trained(self, columns: Sequence[int], required: bool = False) -> list[int]:
        """Find all of these columns of the training file: by name, or by place if widths agree."""
        trained, names = self._trained, self._grid.names
        assert trained is not None
        if any(trained.names) and any(names):
            missing = [trained.names[c] for c in columns if not named(trained.names[c], names)]
            if missing and required:
                raise self.refusal(
                    f"the model reads the column {quote(missing[0])}, not found here"
                )
            return [] if missing else [named(trained.names[c], names)[0] for c in columns]
        if len(names) == len(trained.names):
            return list(columns)
        lacks_labels = len(names) == len(trained.names) - len(trained.labels)
        if lacks_labels and not self._request.labelled and (trained.named_by_user or trained.extra):
            return [c - sum(label < c for label in trained.labels) for c in columns]
        return []

    def _find_inputs(self, free: list[int]) -> list[int]:
        grid, trained = self._grid, self._trained
        free = [c for c in free if c not in usual("sentence", grid.names, 1)]
        self._refuse_empty(self._role)
        if trained and (found := self._as_trained(trained.inputs, bool(trained.inputs[1:]))):
            return found
        if len(grid.names) == 1:
            return [0]
        by_name = [c for c in usual(self._role, grid.names) if c in free]
        if trained and trained.named_by_user:
            name = trained.names[trained.inputs[0]]
            by_place = trained.inputs == [0] and not (name and any(grid.names))
            if not (by_place or (by_name and usual(self._role, [name]))):
                cause = f"the model reads column {name or trained.inputs[0] + 1}"
                raise self._input_refusal(f"{cause} of {len(trained.names)}, but this file differs")
        found = self._could_be_texts(free) if self._documents else by_name or free[:1]
        if not found:
            raise self.refusal(f"no column holds the {self._role}s")
        titles, bodies = (set(usual(role, grid.names)) & set(free) for role in ("title", "body"))
        if self._documents and len(titles) == len(bodies) == 1 and set(found) <= titles | bodies:
            return [*titles, *bodies]  # They are one document, so there is nothing to choose.
        if found[1:]:
            cause = f"several columns could be the {self._role}s"
            raise self.refusal(cause, **{self._role: found})
        return found

    def _could_be_texts(self, free: list[int]) -> list[int]:
        """List the columns of running text, but for copies and for those that are sets of names."""
        grid = self._grid
        texts = [c for c in grid.texts if c in free]
        texts = [c for c in texts if c not in usual("label", grid.names)] or texts
        n_most = max((len(grid.values(c)) for c in texts), default=0)
        varied = [c for c in texts if c == texts[0] or 2 * len(grid.values(c)) > n_most]
        by_name = usual("text", grid.names, 1 if texts else 2)
        found = [c for c in free if c in varied or c in by_name]
        return [c for i, c in enumerate(found) if not any(grid.copies(c, x) for x in found[:i])]

    def _refuse_empty(self, role: str) -> None:
        """Take no other column in place of one that has the usual name and nothing in it."""
        grid = self._grid
        if (found := usual(role, grid.names, 1)) and not set(found) & set(grid.filled):
            cause = f"column {grid.title(found[0])} is empty in the first rows, so has no {role}s"
            raise self._source.error(None, cause)

    def _find_sentences(self, free: list[int]) -> list[int]:
        trained = self._as_trained(self._trained.sentences) if self._trained else []
        return [c for c in (*trained, *usual("sentence", self._grid.names)) if c in free][:1]

    def _check_input(self, column: int, labels: list[int]) -> None:
        grid, trained, expected = self._grid, self._trained, self._request.expected
        if trained and named(trained.names[trained.inputs[0]], grid.names) == [column]:
            return
        doubt = doubt_for_model(grid, column, expected)
        other_kind = holds_documents(grid, self._request) != self._documents
        if other_kind and grid.others(column) and (self._documents or grid.texts):
            doubt = f"is in a table of {'single words' if self._documents else 'whole texts'}"
        if not (self._documents or doubt or (trained and trained.named_by_user)):
            gold = labels or [c for c in grid.others(column) if grid.holds_labels(c, expected)]
            gold = gold or grid.others(column)[-1:] * self._request.labelled
            doubt = doubt_words(grid, column, next(iter(gold), None))
        if doubt:
            cause = f"column {grid.title(column)} {doubt}, so it is not the {self._role}s"
            raise self._input_refusal(cause)

    def _find_labels(self, word: int, free: list[int]) -> list[int]:
        grid, expected = self._grid, self._request.expected
        known = [c for c in free if grid.holds_labels(c, expected) and not grid.is_bookkeeping(c)]
        trained = self._as_trained(self._trained.labels) if self._trained else []
        if trained and word not in trained:
            if known and not trained[1:] and trained[0] not in known:
                cause = f"column {grid.title(trained[0])} lacks the model's labels"
                raise self.refusal(cause, label=known)
            return trained
        if not grid.one_row_a_sentence:
            self._refuse_empty("label")
        if not free:
            raise self._source.error(None, "one column only, so there are no labels")
        found = known or self._could_be_labels(word, free)
        if self._are_flags(found):
            return found
        found = known or self._without_idle(found)
        if not known and self._tags_come_last(word, free[-1]):
            chosen = free[-1]
        elif found[1:]:
            raise self.refusal("several columns could be the labels", label=found)
        else:
            chosen = (found or free)[-1]
        if not known and self._request.label_sep is None and (doubt := self._doubt(chosen, word)):
            cause = f"column {grid.title(chosen)} {doubt}, so it may not be the labels"
            by_name = usual("label", [grid.names[chosen]])
            raise self.refusal(cause, label=[c for c in found if c != chosen or by_name])
        return [chosen]

    def _could_be_labels(self, word: int, free: list[int]) -> list[int]:
        grid = self._grid
        by_name = usual("label", [name if c in free else "" for c, name in enumerate(grid.names)])
        found = [c for c in free if c in by_name or not self._doubt(c, word)]
        if all(map(grid.holds_flags, found)):  # Shares of votes may stand among flags.
            return [c for c in free if c in found or grid.holds_flags(c, shares=True)]
        return found

    def _are_flags(self, columns: list[int]) -> bool:
        """Say whether these are a column of 0 and 1 for each label. None is then called label."""
        names = [self._grid.names[c] for c in columns]
        headed = self._documents and names[1:] and all(names) and not usual("label", names, 1)
        return bool(headed) and all(map(self._grid.holds_flags, columns))

    def _without_idle(self, found: list[int]) -> list[int]:
        """Drop columns that never change, unless the file may be sorted by one of them."""
        by_name = [c for c in found if usual("label", [self._grid.names[c]])]
        varied = [c for c in found if len(self._grid.values(c)) > 1 or c in by_name]
        sure = by_name or self._source.head_is_whole or not self._documents
        return varied if varied and sure else found

    def _tags_come_last(self, word: int, last: int) -> bool:
        """Say whether the table follows CoNLL, whose order of columns is itself their naming."""
        grid = self._grid
        if self._documents or any(grid.names) or word != grid.filled[0]:
            return False
        tags = grid.mostly(last, TAG.fullmatch) or grid.holds_spans(last)
        return bool(tags or self._request.expected.n_extra or self._doubt(last, word))

    def _doubt(self, label: int, word: int) -> str:
        return (doubt_classes if self._documents else doubt_tags)(self._grid, label, word)

    def _input_refusal(self, cause: str) -> ValueError:
        """Refuse the words or texts, and advise the columns that pass every test, if any do."""
        grid, request = self._grid, self._request
        if self._documents or grid.texts:
            return self.refusal(cause, text=grid.texts[:1] * self._documents)

        def promise(c: int) -> tuple[bool, int, int]:
            n_words = sum(any(map(str.isalpha, value)) for value in grid.values(c))
            runs = grid.repeats(c) or grid.counts_up(c)
            return not runs, known_words(grid, c, request.expected), n_words

        word = max(grid.filled, key=promise)
        keys = [c for c in grid.others(word) if grid.names_sentences(c) and not grid.grouped][:1]
        free = grid.others(word, *keys) * request.labelled
        labels = self._without_idle([c for c in free if not self._doubt(c, word)])
        if doubt_words(grid, word, next(iter(labels), None)) or (request.labelled and not labels):
            return self.refusal(cause)
        return self.refusal(cause, word=[word], sentence=keys, label=labels)

    def _option(self, role: str, columns: list[int]) -> str:
        """Word the option that names the likeliest of some columns, and the other choices."""
        grid, option = self._grid, f"--{role}-column"
        flags = [c for c in columns if self._documents and grid.holds_flags(c, shares=True)]
        choices = [grid.title(c) for c in columns if not flags[1:] or c not in flags]
        together = shlex.quote(",".join(map(grid.title, flags if flags[1:] else columns)))
        choices.sort(key=lambda title: not (role in title.lower() or usual(role, [title])))
        quoted = list(map(shlex.quote, choices[:4]))
        first, *others = [together, *quoted] if flags[1:] else quoted
        one = f"{option} {first} (or {', '.join(others)})" if others else f"{option} {first}"
        few = self._documents and 1 < len(choices) == len(columns) < 4
        return f"{one}, or for all {option} {together}" if few else one
