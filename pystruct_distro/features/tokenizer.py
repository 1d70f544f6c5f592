"""What splits raw text into the words and sentences that a tagger was trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..checks import require
from ..core.types import Array
from .raw.binary import BinaryTagger
from .raw.sentences import SentenceBounds, SentenceModel
from .raw.tokens import (
    Splitter,
    Tokenized,
    by_rules,
    characters,
    for_each_text,
    is_doc,
    located,
    text_of,
)
from .raw.words import WordModel
from .templates.vocabulary import (
    ArrayForms,
    State,
    layout_of,
    read_text,
    sizes_of,
    split,
    text_arrays,
)

#: How often training had each chunk, marked as `raw.words` says, with each `following_case`.
ChunkCounts = Mapping[tuple[str, str], int]

_TAGGERS = ("departs", "fuses", "ends")
_EXAMPLES = {"chunks_text": "|u1", "chunks_lengths": "<i4", "chunks_counts": "<i4"}


class FutureTokenizer(Protocol):
    """A tokenizer, or what will learn one. Most fits never meet raw text, and so do not wait."""

    def ready(self) -> "Tokenizer":
        """Return the tokenizer."""


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """Splits texts by Unicode's rules or a user's function, and then as training showed.

    Attributes
    ----------
    function : callable, optional
        The user's own, in place of Unicode's rules. Its tokens may be cut, but never joined.
    needs_function : bool
        Whether training had such a function, which a model file cannot keep.
    from_texts : bool
        Whether training had texts with spans.
    words : WordModel
    sentences : SentenceModel or None
        None if the tagger takes a text as a whole.
    examples : ChunkCounts or None
        What ``words`` was learned from, so that a later batch is weighed against it. None if that
        is lost, as from a compact model.
    """

    function: Splitter | None = None
    needs_function: bool = False
    from_texts: bool = False
    words: WordModel = field(default_factory=WordModel)
    sentences: SentenceModel | None = None
    examples: ChunkCounts | None = field(default_factory=dict)

    def ready(self) -> "Tokenizer":
        """Return itself, as a `FutureTokenizer`."""
        return self

    def using(self, function: Splitter | None) -> "Tokenizer":
        """Return the tokenizer with a user's function, if one is given."""
        return self if function is None else replace(self, function=function, needs_function=True)

    def __call__(self, text: Any) -> Tokenized:
        """Return the words of a string, or of spaCy's ``Doc``."""
        return self.refined([text], [self.first_split(text)])[0]

    def tokenize(self, texts: Sequence[Any]) -> list[Tokenized]:
        """Return each text's words, with errors that name the text."""
        return self.refined(texts, for_each_text(self.first_split, texts))

    def refined(self, texts: Sequence[Any], tokens: list[Tokenized]) -> list[Tokenized]:
        """Apply what was learned about words to the `first_split` of each text."""
        return self.words(tokens, self.function is None and not any(map(is_doc, texts)))

    def find_sentences(self, texts: Sequence[Any], tokens: list[Tokenized]) -> SentenceBounds:
        """Return the sentences that the tagger takes these texts' words in."""
        if self.sentences is None:
            return SentenceBounds([[0, len(text.words)] for text in tokens])
        return SentenceBounds(self.sentences(list(map(text_of, texts)), tokens))

    def first_split(self, text: Any) -> Tokenized:
        """Return a text's tokens before anything that was learned applies."""
        string = text_of(text)
        if is_doc(text):
            return located(string, text)
        if self.function is not None:
            return located(string, self.function(string))
        if self.needs_function:
            raise ValueError(
                "this tagger was trained with a tokenizer of your own, which a model file cannot "
                "keep: give it again, by set_params(tokenizer=...)"
            )
        return by_rules(string)

    def state(self) -> State:
        """Return what `restore` needs."""
        data: dict[str, Any] = {
            "needs_function": self.needs_function,
            "characters": self.function is characters,
            "from_texts": self.from_texts,
            "words": self.words.tables(),
            "sentences": None,
        }
        parts = {"departs": self.words.departs, "fuses": self.words.fuses}
        if self.sentences:
            data["sentences"] = [self.sentences.known_stops, self.sentences.n_sentences]
            parts["ends"] = self.sentences.ends
        states = {name: tagger.state() for name, tagger in parts.items() if tagger}
        if self.examples is not None:
            stored = _StoredExamples.of(self.examples).arrays
            states["examples"] = {"sizes": sizes_of(stored)}, stored
        arrays: dict[str, Array] = {}
        for name, (its_data, its_arrays) in states.items():
            data[name] = its_data
            arrays |= _within(name, its_arrays)
        return data, arrays

    @staticmethod
    def layout(data: Any) -> ArrayForms:
        """Check the JSON data of a `state`; return the dtype and shape of each of its arrays."""
        require(isinstance(data, dict), "its tokenizer", data, "a JSON object")
        layout: ArrayForms = {}
        for name in data.keys() & {*_TAGGERS, "examples"}:
            require(
                isinstance(data[name], dict), f"its tokenizer's {name}", data[name], "an object"
            )
            if name == "examples":
                layout |= _within(name, layout_of(_EXAMPLES, data[name].get("sizes")))
            else:
                layout |= _within(name, BinaryTagger.layout(data[name]))
        return layout

    @classmethod
    def restore(cls, data: dict[str, Any], arrays: Mapping[str, Array]) -> "Tokenizer":
        """Check a `state`, whose arrays are as `layout` says, and return its tokenizer."""
        departs, fuses, ends = (
            BinaryTagger.restore(data[name], _part(name, arrays)) if name in data else None
            for name in _TAGGERS
        )
        match data:
            case {
                "needs_function": bool(needs_function),
                "characters": bool(by_character),
                "from_texts": bool(from_texts),
                "words": tables,
                "sentences": None | [str(), int()] as sentences,
            }:
                return cls(
                    characters if by_character else None,
                    needs_function,
                    from_texts,
                    WordModel.restore(tables, departs, fuses),
                    SentenceModel(ends, *sentences) if sentences else None,
                    _StoredExamples(_part("examples", arrays)) if "examples" in data else None,
                )
        raise ValueError(f"its tokenizer is incomplete: {data!r:.60}")


class _StoredExamples(ChunkCounts):
    """Examples as a file keeps them. They are unpacked only if training goes on."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays

    @classmethod
    def of(cls, examples: ChunkCounts) -> "_StoredExamples":
        if isinstance(examples, cls):
            return examples
        keys = [f"{following} {marked}" for marked, following in examples]
        counts = np.fromiter(examples.values(), np.int64).clip(max=2**31 - 1).astype("<i4")
        return cls(
            text_arrays("chunks", "".join(keys), [*map(len, keys)]) | {"chunks_counts": counts}
        )

    @cached_property
    def _counts(self) -> dict[tuple[str, str], int]:
        keys = (key.partition(" ") for key in split(*read_text("chunks", self.arrays)))
        pairs = zip(keys, self.arrays["chunks_counts"].tolist(), strict=True)
        return {(marked, following): n for (following, _, marked), n in pairs if marked and n > 0}

    def __getitem__(self, key: tuple[str, str]) -> int:
        return self._counts[key]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)


def _within(part: str, named: Mapping[str, Any]) -> dict[str, Any]:
    """Rename a part's arrays as members of a model file."""
    return {f"tokenizer_{part}_{name}": item for name, item in named.items()}


def _part(part: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Invert `_within`."""
    start = f"tokenizer_{part}_"
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}
