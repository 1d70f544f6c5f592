"""Vectors of words and of labels, and the text files of word2vec, GloVe and fastText."""

import codecs
import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any
from unicodedata import normalize

import numpy as np

from ...core.display import counted
from ...core.input import check_text, error_at, name_of, open_text
from ...core.memory import require_memory
from ...core.output import atomic_write
from ...core.progress import Progress
from ...core.types import Array
from ...labels.names import stable_repr

#: The most numbers in a vector.
MAX_WIDTH = 4096
#: The most characters in a line of a file.
MAX_LINE = 1 << 18
_BYTES_PER_NUMBER = 6  # reading holds each in single and in half precision
_BYTES_PER_WORD = 200  # and each word in a dict
# The tools cut a word at 49 bytes or more. A shorter one that ends badly is in another encoding.
_LONG_WORD = 48
_RAW = "surrogateescape"  # how `open_text` gives bytes that are not UTF-8
_CHECK_EVERY = 1000  # words, while a file that announces no size is read


class WordVectors:
    """A table of vectors. It stays whole, so that words unseen in training have theirs too.

    Parameters
    ----------
    words : sequence of n distinct strings, in Unicode's form NFC
    table : ndarray of float16, shape (n, width)
    """

    def __init__(self, words: Sequence[str], table: Array) -> None:
        self.rows = {word: row for row, word in enumerate(words)}
        self.table = table

    @classmethod
    def of(cls, given: Any, verbose: int = 0) -> "WordVectors":
        """Read a mapping or a file. Of a word that is listed twice, the first vector counts."""
        if isinstance(given, Mapping):
            return cls._collected("vectors", _items(given), 0)
        return cls._collected(name_of(given), _entries(given), verbose)

    @classmethod
    def _collected(
        cls, name: str, entries: Iterable[tuple[str, Array]], verbose: int
    ) -> "WordVectors":
        words: dict[str, None] = {}
        numbers = bytearray()
        with Progress("vectors read", None, verbose) as progress:
            for spelling, vector in entries:
                if (word := normalize("NFC", spelling)) not in words:
                    words[word] = None
                    numbers += vector.tobytes()
                    if len(words) % _CHECK_EVERY == 1:
                        _check_size(name, len(words), len(vector))
                    progress.show(n=len(words))
        if not words:
            raise ValueError(f"{name}: there are no vectors")
        table = np.frombuffer(numbers, dtype=np.float32).reshape(len(words), -1)
        # Centred and within [-1, 1], columns of any scale keep their detail in half precision.
        _shrink(table)  # first, so that centring cannot overflow
        table -= table.mean(axis=0, dtype=np.float64).astype(np.float32)
        _shrink(table)
        return cls(list(words), table.astype(np.float16))

    def embed(self, sentences: list[list[str]], verbose: int = 0) -> Array:
        """Return a row for each word: its own, its lower case's, or else the table's mean, 0."""
        rows = self._rows_of(sentences)
        X = self.table[rows].astype(np.float32)
        X[rows < 0] = 0
        return X

    def check_coverage(self, sentences: list[list[str]]) -> None:
        """Refuse vectors that fit no training word, and warn of those that fit few."""
        found = self._rows_of(sentences) >= 0
        examples = ", ".join(f"{word!r:.30}" for word in islice(self.rows, 3))
        if not found.any():
            raise ValueError(f"no training word has a vector; the vectors are for {examples}, ...")
        if found.mean() < 0.5:
            warnings.warn(
                f"only {found.sum():,} of the {len(found):,} training tokens have a vector; "
                f"the vectors are for {examples}, ...",
                stacklevel=2,
            )

    def _rows_of(self, sentences: list[list[str]]) -> Array:
        row = self.rows.get
        found = (row(word, row(word.lower(), -1)) for word in chain.from_iterable(sentences))
        return np.fromiter(found, dtype=np.intp)


def _shrink(table: Array) -> None:
    largest = np.maximum(table.max(axis=0), -table.min(axis=0))
    table /= np.where(largest > 0, largest, 1)


def _check_size(name: str, n_words: int, width: int) -> None:
    if not 1 <= width <= MAX_WIDTH:
        raise ValueError(f"{name}: a vector must have 1 to {MAX_WIDTH:,} numbers, not {width:,}")
    needed = n_words * (_BYTES_PER_WORD + _BYTES_PER_NUMBER * width)
    table = f"{name}: a table of {n_words:,} vectors of {width:,} numbers"
    require_memory(needed, table, "Keep the most frequent words only")


def _as_vector(values: Any) -> Array | None:
    """Return finite numbers in single precision, or None for anything else."""
    try:
        with np.errstate(over="ignore"):
            vector = np.array(values, dtype=np.float32)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.ndim == 1 and np.isfinite(vector).all() else None


def _items(given: Mapping[Any, Any]) -> Iterator[tuple[str, Array]]:
    width = None
    for word, values in given.items():
        if not isinstance(word, str):
            raise ValueError(f"the keys of vectors must be words, got {word!r:.60}")
        vector = _as_vector(values)
        if vector is None:
            raise ValueError(
                f"vectors[{word!r:.60}] must be a list of finite numbers, got {values!r:.60}"
            )
        if width not in (None, len(vector)):
            raise ValueError(
                f"vectors[{word!r:.60}] has {len(vector)} numbers, but those before have {width}"
            )
        width = len(vector)
        yield word, vector


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[str, list[bytes]]]:
    """Yield the place and the fields of each line that is not blank."""
    name = name_of(path)
    with open_text(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            line = line.removeprefix("\ufeff") if number == 1 else line
            whole = line.partition(" ")[2] if _is_cut(line.partition(" ")[0]) else line
            check_text(name, number, whole, remedy="save it as UTF-8 text")
            if len(line) > MAX_LINE:
                raise error_at(name, number, f"a line may have at most {MAX_LINE:,} characters")
            # As bytes, which split at ASCII blanks only: published words hold the others.
            if fields := line.encode(errors=_RAW).split():
                yield f"{name}, line {number}", fields


def _entries(path: str | os.PathLike[str]) -> Iterator[tuple[str, Array]]:
    """Yield a file's words and vectors. All but GloVe's start with the two sizes."""
    declared, width, count = None, 0, 0
    for place, fields in _lines(path):
        if not width:
            if len(fields) == 2 and all(field.isdigit() and len(field) < 20 for field in fields):
                declared, width = map(int, fields)
                _check_size(place, declared, width)
                continue
            width = max(len(fields) - 1, 1)
            _check_size(place, 1, width)
        count += 1
        word, vector = _entry(place, fields, width)
        if not _is_cut(word):
            yield word, vector
    if declared not in (None, count):
        raise ValueError(
            f"{name_of(path)}: the first line announces {declared:,} vectors, but there are "
            f"{count:,}. If you changed the file on purpose, delete that line"
        )


def _is_cut(word: str) -> bool:
    """Tell whether a long word ends inside a character, as word2vec and GloVe cut them."""
    if word[-1:] < "\udc80" or len(data := word.encode(errors=_RAW)) < _LONG_WORD:
        return False
    try:
        return len(codecs.getincrementaldecoder("utf-8")().decode(data)) < len(word)
    except UnicodeDecodeError:
        return False


def _entry(place: str, fields: list[bytes], width: int) -> tuple[str, Array]:
    word, numbers = fields[:-width], fields[-width:]
    # A few of GloVe's words hold spaces. One that ends in a number is more likely a long row.
    if not word or (len(word) > 1 and _as_vector(word[-1:]) is not None):
        raise ValueError(
            f"{place}: expected a word and {counted(width, 'number')}, parted by spaces "
            f"or tabs, got {counted(len(fields), 'field')}: "
            f"{b' '.join(fields).decode(errors=_RAW)!r:.60}"
        )
    vector = _as_vector(numbers)
    if vector is None:
        bad = next(field for field in numbers if _as_vector([field]) is None)
        raise ValueError(
            f"{place}: expected a finite number like -0.25, got {bad.decode(errors=_RAW)!r:.40}"
        )
    return b" ".join(word).decode(errors=_RAW), vector


def write_vectors(path: str | os.PathLike[str], labels: list[Hashable], A: Array) -> None:
    """Write a line for each label, with its column of ``A`` (d, m)."""
    with atomic_write(path) as file:
        file.write(f"{len(labels)} {len(A)}\n".encode())
        for name, vector in zip(_single_words(labels), A.T, strict=True):
            file.write(f"{name} {' '.join(f'{x:.9g}' for x in vector.tolist())}\n".encode())


def read_label_vectors(
    path: str | os.PathLike[str], labels: Iterable[Hashable]
) -> dict[Hashable, Array]:
    """Return each label's vector from a text file, which names it as `write_vectors` would.

    Raises
    ------
    ValueError
        Naming the file, if it is not one of vectors or lacks a label.
    """
    given = list(labels)
    found = dict[str, Array]()
    for word, vector in _entries(path):
        found.setdefault(word, vector)
    vectors, words = {}, _single_words(given)
    for label, word in zip(given, words, strict=True):
        if isinstance(label, str) and label in found:  # A file from elsewhere may keep spaces.
            word = label
        elif f"{word}#2" in found and f"{word}#2" not in words:
            cause = f"either {word!r:.60} or {word + '#2'!r:.60} may be the label {label!r:.60}"
            raise error_at(name_of(path), None, cause)
        if word not in found:
            raise error_at(name_of(path), None, f"it has no vector for the label {label!r:.60}")
        vectors[label] = found[word].astype(np.float64)
    return vectors


def _single_words(labels: Iterable[Hashable]) -> list[str]:
    """Spell labels as distinct words: a blank becomes ``_``, and a clash gets ``#2``, ``#3``."""
    given = list(labels)
    words = [
        "".join(c if c.isprintable() or _is_joiner(c) else "_" for c in str(label)) or "_"
        for label in given
    ]
    words = [word.replace(" ", "_") for word in words]
    # A label that needed no change keeps its name, wherever it stands.
    taken = {word for word, label in zip(words, given, strict=True) if word == label}
    # The others take their turns in sorted order, so that the labels' own order does not matter.
    for i, label in sorted(enumerate(given), key=lambda item: stable_repr(item[1])):
        if (word := words[i]) != label:
            n = 1
            while words[i] in taken:
                n += 1
                words[i] = f"{word}#{n}"
            taken.add(words[i])
    return words


def _is_joiner(character: str) -> bool:
    """Python calls these unprintable, but Persian and Indic words are spelt with them."""
    return character in "\u200c\u200d"
