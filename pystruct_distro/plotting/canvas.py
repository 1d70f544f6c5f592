"""What the pictures share: a figure without pyplot, literal text, and the labels to be drawn."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..labels.spans import is_bio, parse_tags

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT_SIZE = 8  # In points.
# Families of wide coverage on Linux, macOS and Windows, for matplotlib to fall back on.
_FALLBACKS = re.compile(
    "Noto Sans|CJK|Unicode|WenQuanYi|Hiragino|PingFang|YaHei|Malgun|Nirmala|Segoe UI$|STIXGeneral"
)
_LONGEST = 36  # Characters in a name.
_MOST_LABELS = 5000  # The pictures of labels hold an m x m table.
# Key[layer]=Value, of which the layer may be absent.
_ATTRIBUTE = re.compile(r"(?<![^|])([^|=\[]+)(\[[^|=]*\])?=([^|]+)")


@contextmanager
def needing_the_extra() -> Iterator[None]:
    """Have a failed import say what to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            "plots need the extra 'plot': pip install matplotlib textalloc"
        ) from error


def new_figure(width: float, height: float) -> Figure:
    """Make a figure of this size in inches."""
    with needing_the_extra():
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure
    figure = Figure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def literal(texts: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Give texts, with escapes for what no font can show, and the properties to draw them with."""
    from matplotlib import font_manager as fonts
    from matplotlib import rcParams

    families = list(rcParams["font.family"])
    if not "".join(texts).isascii():
        families += sorted(filter(_FALLBACKS.search, fonts.get_font_names()))
    paths = (fonts.findfont(fonts.FontProperties(family=[family])) for family in families)
    glyphs = {code for path in paths for code in fonts.get_font(path).get_charmap()}
    shown = [
        "".join(c if c.isprintable() and ord(c) in glyphs else ascii(c)[1:-1] for c in text)
        for text in texts
    ]
    return shown, {"fontfamily": families, "parse_math": False, "usetex": False}


class Shown:
    """The labels to draw, checked against their vectors.

    Attributes
    ----------
    names : list of m str
    cosines : ndarray of shape (m, m)
    counts : ndarray of shape (m,)
        Ones, if none were given.
    commonest : ndarray of shape (m,)
        The labels' numbers, commonest first.
    """

    def __init__(
        self, A: ArrayLike, labels: Iterable[Hashable], counts: ArrayLike | None = None
    ) -> None:
        self.names = [str(label) for label in labels]
        self.cosines = self.cosines_of(A, "A")
        m = len(self.names)
        self.counts = np.ones(m) if counts is None else np.asarray(counts, dtype=float)
        if self.counts.shape != (m,) or not (np.isfinite(self.counts) & (self.counts >= 0)).all():
            raise ValueError(f"counts must hold a number from 0 up for each of the {m} labels")
        self.commonest = np.argsort(-self.counts, kind="stable")
        self._long = max(map(len, self.names)) > _LONGEST

    def cosines_of(self, A: ArrayLike, name: str) -> np.ndarray:
        """Give the cosines between some vectors of these labels, shape (m, m)."""
        vectors, m = drawable_vectors(A, name), len(self.names)
        if m != vectors.shape[1]:
            raise ValueError(f"{name} has {vectors.shape[1]} columns but there are {m} labels")
        if m > _MOST_LABELS:
            raise ValueError(f"cannot draw {m:,} labels: choose at most {_MOST_LABELS:,}")
        vectors = vectors / np.linalg.norm(vectors, axis=0)
        return np.clip(vectors.T @ vectors, -1, 1)

    @property
    def equidistant(self) -> bool:
        """Whether there is no structure to find, as with one-hot vectors."""
        m = len(self.names)
        return m < 2 or bool(np.ptp(self.cosines[~np.eye(m, dtype=bool)]) < 1e-6)

    def short(self, name: str) -> str:
        """If any label is long, write ``Case=Abs`` as ``Abs`` and ``Poss=Yes`` as ``Poss``."""
        if self._long:
            name = _ATTRIBUTE.sub(_without_key, name)
        keep = _LONGEST // 2
        return name if len(name) <= _LONGEST else f"{name[: keep - 1]}…{name[-keep:]}"

    def summary(self, members: Iterable[int]) -> str:
        """Name a cluster by the attributes that most of it has, or else by its commonest label."""
        names = [self.names[i] for i in sorted(members, key=lambda i: -self.counts[i])]
        if len(names) == 1:
            return self.short(names[0])
        tally = Counter(part for name in names for part in dict.fromkeys(name.split("|")))
        heads = {name.partition("|")[0] for name in names}
        shared = [part for part, count in tally.items() if count >= 0.8 * len(names)]
        if not shared:
            return f"{self.short(names[0])} and {len(names) - 1} more"
        shared.sort(key=lambda part: part not in heads)
        return f"{self.short('|'.join(shared))} ({len(names)})"

    def groups(self) -> list[str]:
        """Give ``NOUN`` for ``NOUN|Case=Abs``, ``comp`` for ``comp.os``, and a span's type."""
        if is_bio(self.names):
            tags = zip(self.names, parse_tags(self.names), strict=True)
            return [tag[1] if tag and tag[1] else name for name, tag in tags]
        for separator in "|.":
            groups = [name.partition(separator)[0] or name for name in self.names]
            if len(set(groups)) < len(set(self.names)):
                return groups
        return [""] * len(self.names)


def _without_key(attribute: re.Match[str]) -> str:
    key, layer, value = attribute.groups("")
    return (key if value == "Yes" else value) + layer


def drawable_vectors(A: ArrayLike, name: str = "A") -> np.ndarray:
    """Give `A` as floats, shape (d, m), and refuse a column that has no direction."""
    vectors = np.asarray(A, dtype=float)
    if vectors.ndim != 2 or not vectors.size:
        raise ValueError(f"{name} must be a d x m matrix, got shape {vectors.shape}")
    bad = np.flatnonzero(~np.isfinite(vectors).all(axis=0) | ~vectors.any(axis=0))
    if len(bad):
        raise ValueError(f"column {bad[0]} of {name} is zero, or holds NaN or infinity")
    return vectors
