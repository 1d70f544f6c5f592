"""What ``train`` says it has read, so that a wrong column shows at once."""

from collections.abc import Collection
from itertools import chain, islice
from typing import Any

from ..core.display import counted
from ..core.input import quote
from ..formats.base import MISSING, ColumnRoles
from ..formats.labels import label_text
from ..formats.reading import DataFile
from .console import note

_MOST_SHOWN = 12  # Of columns or labels in a list.


def summarise(file: DataFile, declared: Collection[Any] = ()) -> None:
    """Say what `file` holds. The `declared` labels may be more than it has examples of."""
    how = [file.format, *(_columns(file, file.roles) if file.roles else ())]
    labels = counted(len(file.labels | set(declared)), "label")
    if unseen := sorted(map(label_text, set(declared) - file.labels)):
        labels += f" ({len(unseen):,} with no example: {_listing(unseen[:4], len(unseen))})"
    if file.multilabel:
        labels += ", any number each"
    counts = [*_sizes(file), labels]
    note(f"Training on {file.name} ({', '.join(how)}): {', '.join(counts)}.")
    note(f"It begins: {_beginning(file)}")


def _columns(file: DataFile, roles: ColumnRoles) -> list[str]:
    titles = {
        "words" if file.sequences else "texts": list(map(roles.title, roles.inputs)),
        "labels": [file.label] if file.label else list(map(roles.title, roles.labels)),
        "sentences": list(map(roles.title, roles.sentences)),
        "extra inputs": list(map(roles.title, roles.extra)),
    }
    if file.format != "conllu":
        unused = (c for c in range(len(roles.names)) if c not in roles.used)
        titles["left out"] = list(map(roles.title, unused))
    return [f"{role}: {_listing(x[:_MOST_SHOWN], len(x))}" for role, x in titles.items() if x]


def _listing(shown: list[str], total: int) -> str:
    n_more = total - len(shown)
    *items, last = [*shown, f"{n_more:,} more"] if n_more > 0 else shown
    return f"{', '.join(items)} and {last}" if items else last


def _sizes(file: DataFile) -> list[str]:
    if file.task == "classifier":
        return [counted(len(file.y), file.kind.removesuffix("s"))]
    n_items = sum(map(len, file.y))
    if file.kind == "spans":
        return [counted(len(file.y), "text"), counted(n_items, "span")]
    words = counted(n_items, "word")
    if gaps := file.places_of(lambda label: not isinstance(label, str | tuple)):
        words += f" ({len(gaps):,} without a label, first on line {gaps[0][0]})"
    return [counted(len(file.y), "sentence"), words]


def _beginning(file: DataFile) -> str:
    if file.sequences:
        words = islice(chain(*file.words[:8]), 8)
        tags = (
            label_text(y) if isinstance(y, str | tuple) else MISSING for y in chain(*file.y[:8])
        )
        return " ".join(f"{word[:30]}/{tag}" for word, tag in zip(words, tags, strict=False))
    if file.kind == "spans":
        pairs = zip(file.X, file.y, strict=True)
        spans = ((text[a:b], label) for text, found in pairs for a, b, label in found)
        return "; ".join(f"{quote(text, 24)} -> {label}" for text, label in islice(spans, 3))
    labels = [",".join(map(label_text, y if file.multilabel else [y])) for y in file.y[:3]]
    if file.kind == "rows":
        return "; ".join(labels)
    texts = (x if isinstance(x, str) else str(next(iter(x.values())) or "") for x in file.X)
    return "; ".join(f"{quote(x, 24)} -> {y}" for x, y in zip(texts, labels, strict=False))
