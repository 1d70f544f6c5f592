"""Short names for labels, and for groups of them."""

from __future__ import annotations

import re
from collections import Counter

from ..core.spans import is_bio

_LONGEST = 36


def shorten(names: list[str]) -> list[str]:
    """If names are long, make ``Case=Abs`` just ``Abs``, then cut out the middle."""
    if max(map(len, names)) <= _LONGEST:
        return names
    bare = [_without_keys(name) for name in names]
    uses = Counter(bare)
    return [cut(b if uses[b] == 1 else name) for b, name in zip(bare, names, strict=True)]


def summarise(names: list[str], typical: str) -> str:
    """Name a cluster by the attributes that most of it has, or else by a typical member."""
    counts = Counter(part for name in names for part in dict.fromkeys(name.split("|")))
    heads = {name.partition("|")[0] for name in names}
    shared = [part for part, count in counts.items() if count >= 0.8 * len(names)]
    if not shared:
        return f"{typical} and {len(names) - 1} more"
    summary = "|".join(sorted(shared, key=lambda part: part not in heads))
    if len(summary) > _LONGEST:
        summary = cut(_without_keys(summary))
    return f"{summary} ({len(names)})"


def first_attributes(names: list[str]) -> list[str]:
    """Give the groups: ``NOUN`` of ``NOUN|Case=Abs``, ``comp`` of ``comp.os``, and span types."""
    if is_bio(names):
        return [name.partition("-")[2] or name for name in names]
    for separator in "|.":
        groups = [name.partition(separator)[0] or name for name in names]
        if len(set(groups)) < len(set(names)):
            return groups
    return [""] * len(names)


def _without_keys(name: str) -> str:
    return re.sub(r"(?<![^|])[^|=]+=", "", name)


def cut(name: str) -> str:
    """Cut the middle out of a long name."""
    keep = _LONGEST // 2
    return name if len(name) <= _LONGEST else f"{name[: keep - 1]}…{name[-keep:]}"
