"""The three kinds of column, and the features of each."""

import copy
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, ClassVar
from unicodedata import normalize

import numpy as np

from ...checks import SampleError
from ...core.corpus import offsets_of
from ...core.rows import Rows
from ...core.types import Array
from ..templates.vocabulary import State
from ..tfidf import DocumentFeaturiser
from .records import is_missing

# Beside these values, a text's features have a length of 1. They were chosen on made-up tickets.
#: The value of a category's feature.
CATEGORY_VALUE = 0.5
#: The value that a number's two nearest bins share.
BIN_VALUE = 0.4
#: The value of each standard deviation from the mean.
DEVIATION_VALUE = 0.25
#: A number counts as at most this many standard deviations from its mean.
MAX_DEVIATIONS = 4
#: A number's bins are centred on this many evenly spaced quantiles.
N_BINS = 7
#: Strings are texts if they average more words than this.
MAX_CATEGORY_WORDS = 3
#: Shorter ones are texts too if more than this share occur only once. That is the Good-Turing
#: estimate of how often a new row will have a category that was never seen.
MAX_UNSEEN_PHRASES = 0.1
#: The same for single words, such as codes, whose letters say less than a phrase's words.
MAX_UNSEEN_WORDS = 0.5

_LIST = list | tuple | set | frozenset | np.ndarray
_WORD = re.compile(r"[^\s\u0e00-\u9fff]+|[\u0e00-\u9fff]{1,2}")  # Unspaced scripts go by pairs.


def _items(cell: Any) -> list[Any]:
    return [item for item in (cell if isinstance(cell, _LIST) else [cell]) if not is_missing(item)]


def _text_of(item: Any) -> str:
    """Spell an item alike however it is typed: a gap makes floats of a column's whole numbers."""
    is_whole = isinstance(item, float | np.floating) and float(item).is_integer()
    return str(int(item) if is_whole else item)


class Texts:
    """A column of running text, with the features that texts have by themselves."""

    kind: ClassVar[str] = "texts"

    def __init__(self, documents: DocumentFeaturiser) -> None:
        self.documents = documents

    @property
    def names(self) -> list[str]:
        return [f": {name}" for name in self.documents.names]

    @property
    def width(self) -> int:
        return self.documents.width

    def grown(self, cells: list[Any]) -> tuple["Texts", Rows]:
        """Return a copy that has learned from ``cells``, and their features."""
        documents = copy.copy(self.documents)
        return Texts(documents), documents.fit_transform(self._texts(cells))

    def transform(self, cells: list[Any]) -> Rows:
        return self.documents.transform(self._texts(cells))

    def state(self) -> State:
        return self.documents.state()

    @staticmethod
    def _texts(cells: list[Any]) -> list[str]:
        return [x if isinstance(x, str) else " ".join(map(_text_of, _items(x))) for x in cells]


class Categories:
    """A column whose values, or lists of them, each have a feature. Letter case is ignored."""

    kind: ClassVar[str] = "categories"

    def __init__(self, values: Sequence[str] = ()) -> None:
        self.numbers = {value: number for number, value in enumerate(values)}

    @property
    def names(self) -> list[str]:
        return [f"={value}" for value in self.numbers]

    @property
    def width(self) -> int:
        return len(self.numbers)

    def grown(self, cells: list[Any]) -> tuple["Categories", Rows]:
        """Return a copy that has learned from ``cells``, and their features."""
        values = self._values(cells)
        new = {value for row in values for value in row} - self.numbers.keys()
        grown = Categories([*self.numbers, *sorted(new)])
        return grown, grown.rows(values)

    def transform(self, cells: list[Any]) -> Rows:
        return self.rows(self._values(cells))

    def rows(self, values: list[list[str]]) -> Rows:
        """Return the features of each row's values. Those never seen are nothing."""
        found = [[self.numbers[x] for x in row if x in self.numbers] for row in values]
        sizes = np.array(list(map(len, found)), np.int64)
        indices = np.array([number for row in found for number in row], np.uint32)
        entries = CATEGORY_VALUE / np.sqrt(sizes.repeat(sizes))
        return Rows(offsets_of(sizes), indices, entries, None, self.width)

    def state(self) -> State:
        return {"kind": self.kind, "values": list(self.numbers)}, {}

    @staticmethod
    def _values(cells: list[Any]) -> list[list[str]]:
        return [
            sorted({normalize("NFC", _text_of(item)).strip().casefold() for item in _items(cell)})
            for cell in cells
        ]


class Numbers:
    """A column of numbers: how far each is from the mean, and its share in the two nearest bins.

    With the bins, a label's score can be any broken line over the number.
    """

    kind: ClassVar[str] = "numbers"

    def __init__(self, mean: float, deviation: float, centres: Sequence[float]) -> None:
        self.mean, self.deviation, self.centres = mean, deviation, np.array(centres, float)
        rising = len(centres) > 0 and (np.diff(self.centres) > 0).all()
        if not (rising and deviation > 0 and np.isfinite([mean, deviation, *centres]).all()):
            raise ValueError("the scale of a column of numbers must be finite, and its bins rise")

    @classmethod
    def measured(cls, cells: list[Any]) -> "Numbers":
        """Return the column whose scale and bins suit ``cells``, some of which are not missing."""
        numbers = cls._numbers(cells)
        numbers = numbers[~np.isnan(numbers)]
        # The extremes are left out, so that one wild value does not flatten all the others.
        low, high = np.quantile(numbers, [0.01, 0.99])
        usual = numbers.clip(low, high) if low < high else numbers
        centres = np.unique(np.quantile(usual, np.linspace(0, 1, N_BINS), method="nearest"))
        return cls(float(usual.mean()), float(usual.std()) or 1.0, centres.tolist())

    @property
    def names(self) -> list[str]:
        return ["", *(f" near {centre:g}" for centre in self.centres)]

    @property
    def width(self) -> int:
        return 1 + len(self.centres)

    def grown(self, cells: list[Any]) -> tuple["Numbers", Rows]:
        """Return itself, since weights depend on its scale, and the features of ``cells``."""
        return self, self.transform(cells)

    def transform(self, cells: list[Any]) -> Rows:
        numbers = self._numbers(cells)
        given = ~np.isnan(numbers)
        numbers, n_bins = numbers[given], len(self.centres)
        deviations = ((numbers - self.mean) / self.deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        places = np.interp(numbers, self.centres, np.arange(n_bins))
        lower = np.minimum(places.astype(np.int64), max(n_bins - 2, 0))
        upper_share = places - lower
        indices = [np.zeros_like(lower), 1 + lower, 2 + lower]
        values = [
            DEVIATION_VALUE * deviations,
            BIN_VALUE * (1 - upper_share),
            BIN_VALUE * upper_share,
        ]
        n_entries = 1 + min(n_bins, 2)
        return Rows(
            offsets_of(n_entries * given),
            np.column_stack(indices[:n_entries]).ravel().astype(np.uint32),
            np.column_stack(values[:n_entries]).ravel(),
            None,
            self.width,
        )

    def state(self) -> State:
        scale = {"mean": self.mean, "deviation": self.deviation}
        return {"kind": self.kind, **scale, "centres": self.centres.tolist()}, {}

    @staticmethod
    def _numbers(cells: list[Any]) -> Array:
        numbers = []
        for i, cell in enumerate(cells):
            try:
                numbers.append(math.nan if is_missing(cell) else float(cell))
            except (TypeError, ValueError, OverflowError):
                numbers.append(math.inf)
            if math.isinf(numbers[-1]):
                raise SampleError(i, f" has {cell!r:.40} where a finite number should be")
        return np.array(numbers)


Column = Texts | Categories | Numbers


def column_for(cells: list[Any], documents: DocumentFeaturiser) -> Column:
    """Return an empty column of the kind that ``cells`` show. Texts start from ``documents``."""
    filled = [cell for cell in cells if not is_missing(cell)]
    types = set(map(type, filled))
    if odd := [kind for kind in types if not issubclass(kind, Number | np.bool_ | str | _LIST)]:
        index = list(map(type, cells)).index(odd[0])
        raise SampleError(index, f" has a {odd[0].__name__}, not a text, a category or a number")
    if types and all(issubclass(kind, Number) and kind is not bool for kind in types):
        return Numbers.measured(cells)
    strings = [cell for cell in filled if isinstance(cell, str)]
    return Texts(documents) if _is_running_text(strings) else Categories()


def _is_running_text(strings: list[str]) -> bool:
    """Tell running text from categories."""
    if not strings:
        return False
    sample = strings[:: len(strings) // 1000 + 1]
    n_words = np.mean([len(_WORD.findall(string[:200])) for string in sample])
    unseen = list(Counter(strings).values()).count(1) / len(strings)
    most_unseen = MAX_UNSEEN_PHRASES if n_words > 1 else MAX_UNSEEN_WORDS
    return bool(n_words > MAX_CATEGORY_WORDS or unseen > most_unseen)


def restored_column(described: dict[str, Any], arrays: Mapping[str, Array], prefix: str) -> Column:
    """Invert a column's ``state``, whose arrays' names start with ``prefix``."""
    match described:
        case {"kind": DocumentFeaturiser.kind}:
            held = {name: arrays[prefix + name] for name in DocumentFeaturiser.layout(described)}
            return Texts(DocumentFeaturiser.restore(described, held))
        case {"kind": Categories.kind, "values": list(values)} if set(map(type, values)) <= {str}:
            return Categories(values)
        case {"mean": float(mean), "deviation": float(deviation), "centres": list(centres)}:
            if set(map(type, centres)) == {float}:
                return Numbers(mean, deviation, centres)
    raise ValueError(f"its record of a column is incomplete: {described!r:.60}")
