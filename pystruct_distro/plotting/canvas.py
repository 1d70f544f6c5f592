"""What every picture needs: a figure without pyplot, and text that is drawn literally."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FONT_SIZE = 8  # In points.
# Families of wide coverage on Linux, macOS and Windows, for matplotlib to fall back on.
_FALLBACKS = re.compile(
    "Noto Sans|CJK|Unicode|WenQuanYi|Hiragino|PingFang|YaHei|Malgun|Nirmala|Segoe UI$|STIXGeneral"
)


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
