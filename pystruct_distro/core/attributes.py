"""The attributes in compositional names, such as ``Case=Abs`` in ``NOUN|Case=Abs``."""

from collections import Counter
from collections.abc import Collection, Hashable

from .spans import is_bio

#: Tried in this order.
SEPARATORS = ("|", "-", ".")
#: Names are compositional if more than this share of them have an attribute in common with another.
SHARING = 0.5
#: The key of a name's first part, which in a tag is the part of speech.
HEAD = ""


def shared_separator(labels: Collection[Hashable]) -> str | None:
    """Return what separates the attributes of these distinct labels, if they are compositional."""
    names = [label for label in labels if isinstance(label, str)]
    if len(names) < len(labels):
        return None
    for sep in SEPARATORS:
        sets = [set(name.split(sep)) - {""} for name in names]
        counts = Counter(attribute for attributes in sets for attribute in attributes)
        sharing = sum(len(own) > 1 and max(map(counts.__getitem__, own)) > 1 for own in sets)
        if sharing > SHARING * len(names):
            return sep
    return None


def separator_for_reports(labels: Collection[Hashable], sep: str = "auto") -> str | None:
    """Return where a report splits these labels, if anywhere, given an estimator's ``sep``."""
    if sep != "auto":
        return sep
    # However few labels share its parts, a name such as NOUN|Case=Abs has attributes.
    if any(isinstance(label, str) and {"|", "="} <= set(label) for label in labels):
        return "|"
    return None if is_bio(labels) else shared_separator(labels)


def attributes_by_key(name: str, sep: str) -> dict[str, str]:
    """Split ``NOUN|Case=Abs|Poss`` into ``{HEAD: "NOUN", "Case": "Case=Abs", "Poss": "Poss"}``."""
    found: dict[str, str] = {}
    for position, part in enumerate(filter(None, name.split(sep))):
        key, equals, _ = part.partition("=")
        key = key if key and equals else part if position else HEAD
        found[key] = f"{found[key]}{sep}{part}" if key in found else part
    return found or {HEAD: name}
