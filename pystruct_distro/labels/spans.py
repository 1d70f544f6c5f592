"""The rules of span tags such as ``B-PER``.

A span tag is ``O``, a role alone, or a role and a type joined by ``-`` or ``_`` in either order:
``B-PER`` or ``PER-B``. The roles are ``B`` (begins), ``I`` or ``M`` (inside), ``E`` or ``L`` (ends)
and ``S``, ``U`` or ``W`` (a span of one token).

A token in several spans has a *joined* tag, such as ``I-FAC+B-PER``: a tag for each *layer*, from
the outside in. Each layer is read, and constrained, as if it stood alone.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ..core.types import Array

_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
# A bare W is likelier to mean white or west.
_ROLE_FIRST = re.compile(r"(?P<role>[BIMELSU]|W(?=.))(?:[-_](?P<kind>.*))?", re.DOTALL)
_ROLE_LAST = re.compile(r"(?P<kind>.+)[-_](?P<role>[BIMELSUW])", re.DOTALL)
# Sizes (S, M, L) and tags such as NOUN-S parse too, so a label set must also have one of these.
_TELLING = re.compile(r"[BI]([-_].*)?|[ELSU]-.+|.+[-_][BI]", re.DOTALL)
OUTSIDE = ("O", "")
# A backslash keeps the plus of a type such as HLA+B-27 from parting layers.
_NEXT_LAYER = r"\+(?=[BI]-|O\+)"
_ESCAPED = r"\+"
_BETWEEN_LAYERS = re.compile(rf"(?<!\\){_NEXT_LAYER}")
# The bits of a positive int64.
_MOST_LAYERS = 63


class StrayTagWarning(UserWarning):
    """A training set of span tags holds a few labels that are none."""


class Spans(NamedTuple):
    """Each span's first and last token, and the number of its type; all of shape (n_spans,).

    They are distinct, and in the order of their first tokens. A span comes before those in it.
    """

    first: Array
    last: Array
    kind: Array


class SpanReader:
    """Finds the spans in sentences of label numbers, as seqeval does by default in each layer.

    An ``I`` or ``E`` that continues no span starts one. A label that is no span tag lies outside
    every span. The number m stands for an unknown label: a run of those is a span of its own type.

    Parameters
    ----------
    labels : sequence of m labels

    Attributes
    ----------
    kinds : list of str
        The types, sorted. `Spans.kind` indexes them.
    outside : ndarray of bool, shape (m,)
        Which labels lie in no span.
    """

    def __init__(self, labels: Sequence[Hashable]) -> None:
        layers = parse_layers(labels)
        self.kinds = sorted({kind for tags in layers for role, kind in tags if role != "O"})
        numbers = {kind: i for i, kind in enumerate(self.kinds)}
        # Each of these tables has shape (n_layers, m + 1).
        roles = np.array([[*(role for role, _ in tags), "O"] for tags in layers])
        roles[0, -1] = "I"
        self._kind = np.array(
            [[*(numbers.get(kind, -1) for _, kind in tags), len(numbers)] for tags in layers]
        )
        self._inside = roles != "O"
        self._opens, self._continues = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        self.outside = ~self._inside.any(axis=0)[:-1]

    @cached_property
    def roles(self) -> Array:
        """The rules of `read` as bits, one for each layer; of shape (n_types, 3, m + 1).

        For each type and label: the layers in which the label lies in such a span, may be followed
        in it, and may follow in it. Here the number m is a sentence's edge, and has none.
        """
        if (n_layers := len(self._kind)) > _MOST_LAYERS:
            raise ValueError(f"spans {n_layers} deep have no probabilities: {_MOST_LAYERS} at most")
        inside = self._inside & (self._kind == np.arange(len(self.kinds))[:, None, None])
        flags = np.stack([inside, inside & self._opens, inside & self._continues], axis=1)
        return np.ascontiguousarray((1 << np.arange(n_layers)) @ flags)

    def read(self, Y: Array, offsets: Array) -> Spans:
        """Find the spans in stacked labels `Y`; sentence i is ``Y[offsets[i]:offsets[i + 1]]``."""
        layers = [self._read_layer(layer, Y, offsets) for layer in range(len(self._kind))]
        if len(layers) == 1:
            return layers[0]
        first, last, kind = np.concatenate(layers, axis=1)
        first, negated_last, kind = np.unique([first, -last, kind], axis=1)
        return Spans(first, -negated_last, kind)

    def _read_layer(self, layer: int, Y: Array, offsets: Array) -> Spans:
        kind, inside = self._kind[layer][Y], self._inside[layer][Y]
        opens, continues = self._opens[layer][Y], self._continues[layer][Y]
        goes_on = np.zeros(len(Y) + 1, dtype=bool)  # Whether token t is in token t - 1's span.
        goes_on[1:-1] = opens[:-1] & continues[1:] & (kind[:-1] == kind[1:])
        goes_on[offsets] = False
        first = np.flatnonzero(inside & ~goes_on[:-1])
        return Spans(first, np.flatnonzero(inside & ~goes_on[1:]), kind[first])


def tags_for(n_tokens: int, spans: Iterable[tuple[int, int, str]]) -> list[str]:
    """Return the BIO tags of (start, stop, type) spans of tokens, joined where they overlap.

    Each span takes the first layer that is free. So where two cross, a layer may be ``O``.
    """
    stacks: dict[int, list[str]] = {}
    stops: list[int] = []  # of the latest span in each layer
    for start, stop, kind in sorted(spans, key=outer_first):
        layer = next((i for i, taken in enumerate(stops) if taken <= start), len(stops))
        stops[layer : layer + 1] = [stop]
        for t in range(start, stop):
            stack = stacks.setdefault(t, [])
            stack += ["O"] * (layer + 1 - len(stack))
            stack[layer] = tag_of("B" if t == start else "I", kind)
    return ["+".join(stacks[t]) if t in stacks else "O" for t in range(n_tokens)]


def tag_of(role: str, kind: str) -> str:
    """Return the tag of one layer."""
    return f"{role}-{re.sub(_NEXT_LAYER, lambda _: _ESCAPED, kind) if '+' in kind else kind}"


def outer_first(span: tuple[int, int, str]) -> tuple[int, int, str]:
    """Return the key that sorts spans by their starts, and each before those inside it."""
    start, end, kind = span
    return start, -end, kind


def layers_of(label: Hashable) -> list[Hashable]:
    """Split a joined tag. Any other label is its own one layer."""
    is_joined = isinstance(label, str) and "+" in label and label[:2] in ("B-", "I-", "O+")
    return list(_BETWEEN_LAYERS.split(str(label))) if is_joined else [label]


def parse_layers(labels: Sequence[Hashable]) -> list[list[tuple[str, str]]]:
    """Return, for each layer, every label's role and type there. A stray is `OUTSIDE`."""
    layers = list(zip_longest(*map(layers_of, labels), fillvalue="O")) or [()]
    return [[tag or OUTSIDE for tag in parse_tags(layer)] for layer in layers]


def is_bio(labels: Iterable[Hashable]) -> bool:
    """Tell whether a label set consists of span tags, with a ``B``, an ``I`` or a type among them.

    Beside ``O`` and a tag such as ``B-PER``, fewer than half of the labels may be `strays`.

    Parameters
    ----------
    labels : iterable of hashable

    Returns
    -------
    bool
    """
    names = list(labels)
    tags = parse_tags(names)
    if None not in tags:
        return any(_TELLING.fullmatch(str(name)) for name in names)
    typed = any(tag and tag[0] in "BI" and tag[1] for tag in tags)
    return typed and OUTSIDE in tags and 2 * tags.count(None) < len(tags)


def strays(labels: Sequence[Hashable]) -> Array:
    """Mark the labels that are no span tags, such as a mistyped ``0``. They lie outside spans."""
    return np.array([tag is None for tag in parse_tags(labels)], dtype=bool)


def bio_constraints(labels: Iterable[Hashable]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Say where each span tag may stand in a valid BIO, BIOES or BILOU sequence.

    ``I-X`` and ``E-X`` must follow ``B-X`` or ``I-X``, if the label set has ``B-X``.
    ``B-X`` and ``I-X`` must precede ``I-X`` or ``E-X``, if the label set has ``E-X``.
    IOB1, where ``I-X`` starts a span although ``B-X`` exists, breaks the first rule.
    Joined tags such as ``I-FAC+B-PER`` keep to the rules in each layer.

    Parameters
    ----------
    labels : iterable of m span tags

    Returns
    -------
    allowed_first : ndarray of bool, shape (m,)
    allowed_transitions : ndarray of bool, shape (m, m)
        Entry ``[p, q]`` says whether label ``q`` may follow label ``p``.
    allowed_last : ndarray of bool, shape (m,)
    """
    names = list(labels)
    if (stray := strays(names)).any() and not is_bio(names):
        label = names[stray.argmax()]
        raise ValueError(f"label {label!r} is not a span tag such as 'B-PER', 'I-PER' or 'O'")
    first, pairs, last = zip(*map(_layer_constraints, parse_layers(names)), strict=True)
    return np.all(first, axis=0), np.all(pairs, axis=0), np.all(last, axis=0)


def _layer_constraints(tags: list[tuple[str, str]]) -> tuple[Array, Array, Array]:
    present = set(tags)
    kinds = np.array([kind for _, kind in tags], dtype=object)
    opens = np.array([role in "BI" for role, _ in tags], dtype=bool)
    continues = np.array([role in "IE" for role, _ in tags], dtype=bool)
    first = ~(continues & np.array([("B", kind) in present for kind in kinds], dtype=bool))
    last = ~(opens & np.array([("E", kind) in present for kind in kinds], dtype=bool))
    within_span = np.outer(opens, continues) & (kinds[:, None] == kinds)
    return first, within_span | np.outer(last, first), last


def are_valid(labels: Sequence[Hashable], Y: Array, offsets: Array) -> bool:
    """Tell whether stacked label numbers keep to `bio_constraints`. A -1 suits any neighbour."""
    first, pairs, last = bio_constraints(labels)
    stray = strays(labels)
    edges = np.unique(offsets)
    pairs = pairs | stray | stray[:, None]  # a stray may stand for any tag
    first, pairs, last = (np.pad(x, (0, 1), constant_values=True) for x in (first, pairs, last))
    follows = pairs[Y[:-1], Y[1:]]
    follows[edges[1:-1] - 1] = True
    return bool(follows.all() and first[Y[edges[:-1]]].all() and last[Y[edges[1:] - 1]].all())


def parse_tags(labels: Sequence[Hashable]) -> list[tuple[str, str] | None]:
    """Split each span tag into its role (B, I, E, S or O) and type; None for any other label.

    In a tag such as ``L-B``, the role is the last letter if more of the labels can be read that
    way. Of a joined tag, only the outermost layer is read.
    """
    by_first, by_last = ([_parse(form, x) for x in labels] for form in (_ROLE_FIRST, _ROLE_LAST))
    if by_last.count(None) < by_first.count(None):
        by_first, by_last = by_last, by_first
    return [usual or other for usual, other in zip(by_first, by_last, strict=True)]


def _parse(form: re.Pattern[str], label: Hashable) -> tuple[str, str] | None:
    if not isinstance(label, str):
        return None
    outermost = str(layers_of(label)[0])
    if outermost == "O":
        return OUTSIDE
    if not (found := form.fullmatch(outermost)):
        return None
    return _ROLES[found["role"]], (found["kind"] or "").replace(_ESCAPED, "+")
