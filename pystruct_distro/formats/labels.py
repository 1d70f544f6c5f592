"""From a file's spellings of labels to what they mean: gaps, numbers and tuples."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, product
from typing import Any
from unicodedata import normalize

from ..core.input import quote, warn_about
from .base import MISSING, Format, LabelSite
from .conllu import guess_label
from .tables.cells import NO_NUMBER

NUMBER = re.compile(r"[-+]?[0-9]+(?:[.,][0-9]+)?")
# As spreadsheets and pandas write 1, in any locale.
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]0+)?")
_NO_LABEL = ("", "NaN", "<NA>", "#N/A", "-100")


def label_text(label: Any) -> str:
    """Spell a label as files do; ``load_svmlight_file`` makes 1.0 of the label 1."""
    if isinstance(label, tuple):
        return "|".join(map(label_text, label))
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return normalize("NFC", str(label))


def word_labels(
    reader: Format, y: list[list[Any]], lines: list[Any], found: set[Any]
) -> list[list[Any]]:
    """Return each word's label, with None for a gap. `found` has the distinct labels of `y`."""
    by_site = list(zip(*found, strict=True)) if reader.sites[1:] else [tuple(found)]
    meanings = []
    for i, (site, names) in enumerate(zip(reader.sites, map(set, by_site), strict=True)):
        meaning, fault = _meanings(reader, site, names)
        if fault:
            pairs = zip(chain(*y), chain(*lines), strict=True)
            at = [n for label, n in pairs if (label[i] if reader.sites[1:] else label) in fault]
            if len(at) == sum(map(len, y)):
                cause = f"{site.name} is {quote(str(min(fault, key=str)))} throughout"
                raise reader.source.error(at[0], f"{cause}, so there are no labels")
            shown = " or ".join(sorted(map(quote, fault)))
            counted = f"{len(at):,} of {sum(map(len, y)):,} words, first on this line"
            raise reader.source.error(at[0], f"no label: {site.name} is {shown} for {counted}")
        meanings.append(meaning)
    meaning = _joined(found, meanings) if reader.sites[1:] else meanings[0]
    if all(label == meant for label, meant in meaning.items()):
        return y
    return [list(map(meaning.__getitem__, labels)) for labels in y]


def _meanings(reader: Format, site: LabelSite, names: set[Any]) -> tuple[dict[Any, Any], set[Any]]:
    """Say what each name in one place means, and which are neither labels nor sure to be gaps."""
    from ..labels.spans import is_bio

    known = reader.request.expected.labels if len(reader.sites) == 1 else ()
    tags = names - {None, MISSING, "-", *_NO_LABEL}
    if site.holds_words and tags:
        return {name: name for name in names}, set()
    spans = is_bio(known or tags)
    gaps = {None, "-100", "-"} if spans else {None, "-100"}
    if site.underscore == "gap" or (site.underscore == "unclear" and guess_label(tags)):
        gaps.add(MISSING)
    meaning: dict[Any, Any] = spellings(names - gaps, known) | dict.fromkeys(gaps & names)
    if site.underscore == "label" and spans and MISSING in names:
        meaning[MISSING] = "O"
    if not tags and not (known and (site.underscore == "label" or "-" in known)):
        return meaning, names
    fault = unlabelled(names - gaps) - set(known)
    return meaning, fault - {MISSING} if site.underscore == "label" else fault


def _joined(found: set[Any], meanings: list[dict[Any, Any]]) -> dict[Any, Any]:
    """Map tuples. One with a gap in some places means any of those that agree in the others."""
    meant = {label: tuple(map(dict.get, meanings, label)) for label in found}
    agreeing: dict[Any, set[Any]] = {}
    for whole in (label for label in meant.values() if None not in label):
        for partial in product(*([part, None] for part in whole)):
            agreeing.setdefault(partial, set()).add(whole)
    agreeing.pop((None,) * len(meanings), None)
    return {label: agreeing.get(m) if None in m else m for label, m in meant.items()}


def spellings(names: set[str], known: Collection[str]) -> dict[str, str]:
    """Map 1, +1 and 1.0, or true and TRUE, to one of them: a model's, or else the shortest."""

    def value(name: str) -> str:
        if whole := _WHOLE.fullmatch(name):
            return whole[1]
        return name.lower() if name.lower() in ("true", "false") else name

    chosen: dict[str, str] = {}
    for name in [*sorted(map(str, known)), *sorted(names, key=lambda name: (len(name), name))]:
        chosen.setdefault(value(name), name)
    return {name: name if name in known else chosen[value(name)] for name in names}


def unlabelled(names: Iterable[str]) -> set[str]:
    """Pick out the names that stand for no label."""
    names = set(names)
    placeholders = set(filter(NO_NUMBER.fullmatch, names)) - set(_NO_LABEL)
    others = names - placeholders - {MISSING, *_NO_LABEL}
    numeric = bool(others) and all(map(NUMBER.fullmatch, others))
    return names - others - (set() if numeric else placeholders)


def check_spellings(name: str, labels: Collection[Any]) -> None:
    """Warn of labels that differ only in letter case or a full stop."""
    seen: dict[str, str] = {}
    for label in sorted(label for label in labels if isinstance(label, str)):
        plain = normalize("NFKC", label).casefold().rstrip(".")
        if len(plain) > 2 and (other := seen.setdefault(plain, label)) != label:
            warn_about(name, f"{quote(other)} and {quote(label)} are taken as two labels")
            return
