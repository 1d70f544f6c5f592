"""The ``features=`` setting: templates, named lists and functions."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from ...checks import is_flag, is_word, require
from ...core.types import Array
from .notation import Template, check_name, parse_template, read_templates
from .presets import PRESETS
from .spelling import composed, lowered

#: A range of offsets counts as one template for each.
MAX_TEMPLATES = 2000

_CHOICES = "'auto', 'default', 'basic', 'named', a template file's path, or a list"


class FeatureSet:
    """A ``features=`` setting, checked and read.

    Parameters
    ----------
    features
        As `DistroTagger` takes it.
    presets : mapping from names to lists of templates, optional
        What the names of the built-in lists meant when a model was trained.

    Attributes
    ----------
    setting : str or list
        The setting with any file read. It is JSON data, unless it holds functions.
    presets : dict
        The built-in lists that it uses.
    templates : list of Template
    lists : dict
        By name, each list of words, mapping, or function of a word.
    functions : dict
        By name, each function of a sentence and a position.
    """

    def __init__(self, features: Any, presets: Mapping[str, Sequence[str]] = PRESETS) -> None:
        self.setting = _read_setting(features)
        self.presets: dict[str, list[str]] = {}
        self.lists: dict[str, Any] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        items = [self.setting] if isinstance(self.setting, str) else self.setting
        texts: list[str] = []
        for item in ["default"] if self.setting == "auto" else items:
            if isinstance(item, dict):
                self._declare(item)
                texts += item
            elif callable(item):
                self._add_function(item)
            elif item in presets:
                self.presets[item] = list(presets[item])
                texts += presets[item]
            else:
                texts.append(item)
        # A template that comes again replaces its earlier options.
        by_name = {t.name: t for t in (parse_template(text, self.lists) for text in texts)}
        self.templates: list[Template] = list(by_name.values())
        if not (self.templates or self.functions):
            raise ValueError("features must hold at least one template, list or function")
        n = sum(max(len(part.offsets) for part in t.parts) for t in self.templates)
        if n > MAX_TEMPLATES:
            raise ValueError(f"features may hold at most {MAX_TEMPLATES:,} templates, got {n:,}")

    @property
    def n_columns(self) -> int:
        """How many of a token's columns the templates need."""
        return 1 + max((part.column for t in self.templates for part in t.parts), default=0)

    def state(self) -> dict[str, Any]:
        """Return the constructor's arguments as JSON data."""
        called = [*self.functions, *(name for name, given in self.lists.items() if callable(given))]
        if called:
            raise ValueError(
                f"a model file cannot keep the function {called[0]!r} of features=, as it holds "
                "no code. Put the function's results in a column, a word list or a mapping, "
                "or pickle the tagger"
            )
        return {"features": self.setting, "presets": self.presets}

    @classmethod
    def restore(cls, data: Mapping[str, Any]) -> "FeatureSet":
        """Check and invert `state`."""
        features, presets = data.get("features"), data.get("presets")
        # Any other string would be opened as a path.
        sound = isinstance(features, list) or is_word(features, "auto", *PRESETS)
        require(sound, "its features", features, "a list or the name of a built-in one")
        if not isinstance(presets, dict) or not all(
            isinstance(texts, list) and set(map(type, texts)) == {str} for texts in presets.values()
        ):
            raise ValueError(f"its presets must be lists of templates, got {presets!r:.80}")
        return cls(features, presets)

    def _declare(self, lists: dict[str, Any]) -> None:
        for name in lists:
            if name in self.lists:
                raise ValueError(f"features declares {name!r} twice")
        self.lists |= lists

    def _add_function(self, function: Callable[..., Any]) -> None:
        name = stem = getattr(function, "__name__", type(function).__name__)
        try:
            inspect.signature(function).bind([], 0)
        except ValueError:  # Some compiled functions do not tell their arguments.
            pass
        except TypeError:
            raise ValueError(
                f"the function {name!r} in features must take a sentence and a position. "
                "Give a function of one word under a name, as in {'stem': function}"
            ) from None
        while name in self.functions:
            name = f"{stem}{len(self.functions) + 1}" if name == stem else name + "'"
        self.functions[name] = function


def check_features(features: Any) -> None:
    """Raise for a setting that is wrong whatever the data. A file is not read yet."""
    if not isinstance(features, str | os.PathLike):
        FeatureSet(features)


def columns_needed(features: Any) -> int:
    """Return how many of a token's columns a setting reads; 1 for the word alone."""
    return FeatureSet(features).n_columns


def _read_setting(features: Any) -> str | list[Any]:
    """Return a built-in list's name, or a list of strings, dicts and functions."""
    if is_word(features, "auto", *PRESETS):
        return str(features)
    if isinstance(features, str | os.PathLike):
        if not os.path.exists(features):
            raise ValueError(f"features must be {_CHOICES}, and there is no file {features!r:.200}")
        features = read_templates(features)
    if callable(features):
        return [features]
    require(isinstance(features, list | tuple), "features", features, _CHOICES)
    items = []
    for item in features:
        if isinstance(item, Mapping):
            item = {check_name(name): checked_list(name, given) for name, given in item.items()}
        usable = isinstance(item, str | dict) or callable(item)
        require(usable, "each entry of features", item, "a template, a dict of lists or a function")
        items.append(item)
    return items


#: A phrase's first token reads as ``PHRASE_TAGS[1]`` and the others as ``PHRASE_TAGS[2]``.
PHRASE_TAGS = ["", "B", "I"]


def checked_list(name: str, given: Any) -> Any:
    """Return what a name was declared as: a function, or else as JSON data."""
    if isinstance(given, Mapping):
        for word, value in given.items():
            usable = isinstance(word, str) and isinstance(value, str | Integral | np.bool_)
            require(usable, f"each entry of {name!r}", {word: value}, "a word and a string")
        return {str(word): _as_string(value) for word, value in given.items()}
    if callable(given):
        return given
    is_list = isinstance(given, Collection) and not isinstance(given, str | bytes)
    require(is_list, repr(name), given, "a list of words, a mapping or a function")
    for entry in given:
        require(isinstance(entry, str), f"each entry of {name!r}", entry, "a word or a phrase")
    words = list(map(str, given))
    return sorted(words) if isinstance(given, set | frozenset) else words


class Phrases:
    """Finds the entries of a list in sentences, in any case. Spaces part a phrase's words."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = {" ".join(entry.split()) for entry in lowered(composed(entries))} - {""}
        self._beginnings = {
            entry[:i] for entry in self._entries if " " in entry for i in _spaces(entry)
        }

    def tag(self, words: Sequence[str], offsets: Array) -> Array:
        """Return each token's place in `PHRASE_TAGS`. From the left, the longest entry wins."""
        tags = np.zeros(len(words), dtype=np.intp)
        for start, stop in pairwise(offsets.tolist()):
            while start < stop:
                text, end, last = words[start], start + 1, 0
                while True:
                    if text in self._entries:
                        last = end
                    if end == stop or text not in self._beginnings:
                        break
                    text = f"{text} {words[end]}"
                    end = end + 1
                if last:
                    tags[start], tags[start + 1 : last] = 1, 2
                start = last or start + 1
        return tags


def word_reading(name: str, given: Any) -> Callable[[list[str]], list[str]]:
    """Turn a checked mapping or function into a reading; the empty string is no value."""
    if isinstance(given, dict):
        find = dict(zip(composed(given), given.values(), strict=True)).get
        return lambda forms: [find(form) or find(form.lower(), "") for form in forms]

    def read(form: str) -> str:
        value = given(form)
        usable = value is None or isinstance(value, str | Integral | np.bool_)
        require(usable, f"{name}({form!r:.40})", value, "a string, an integer, a bool or None")
        return _as_string(value)

    return lambda forms: list(map(read, forms))


def _as_string(value: Any) -> str:
    return "" if value is None or (is_flag(value) and not value) else str(value)


def _spaces(text: str) -> list[int]:
    return [i for i, character in enumerate(text) if character == " "]
