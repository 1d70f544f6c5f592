"""Drawing any text literally, in fonts that have its characters."""

from __future__ import annotations

import re
from typing import Any

FONT_SIZE = 8  # In points.


def printable(texts: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Give the texts, and the properties that draw them literally and with every glyph.

    A character that is invisible, or that no installed font has, is spelt as its escape.
    """
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties, fontManager

    characters = set("".join(texts))
    families = list(rcParams["font.family"])
    missing = {c for c in characters if c.isprintable()}
    missing -= _glyphs(fontManager.findfont(FontProperties()), missing)
    upright = {f.name for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)}
    for family in sorted(upright):
        if not missing:
            break
        # Last Resort claims every character, and TeX's fonts put symbols in letters' places.
        if not re.match(r"\.?Last ?Resort|cm\w+10$", family):
            found = _glyphs(fontManager.findfont(FontProperties(family=[family])), missing)
            families += [family] * bool(found)
            missing -= found
    escapes = {ord(c): ascii(c)[1:-1] for c in characters if c in missing or not c.isprintable()}
    style = {"fontfamily": families, "fontsize": FONT_SIZE, "parse_math": False, "usetex": False}
    return [text.translate(escapes) for text in texts], style


def _glyphs(path: str, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):  # Listed in matplotlib's cache, but gone or unreadable.
        return set()
    return {c for c in characters if font.get_char_index(ord(c))}
