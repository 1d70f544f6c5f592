"""Raw texts with spans, as Prodigy exports and imports them."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from .base import Sample
from .exports import PRODIGY, Export, scored
from .spans import Span
from .tables.jsonl import (
    Object,
)


class Prodigy(Export):
    """Objects with ``start``, ``end`` and ``label``, which must fit the record's own tokens."""

    name = PRODIGY
    key = "spans"

    def annotations(self, line: int, text: str, record: Object) -> list[Any]:
        if record.get("_view_id") in ("ner", "spans"):
            cause = "this is a binary answer on one span, which leaves the text's others unknown"
            raise self.source.error(line, f"{cause}; complete it with ner.silver-to-gold")
        return super().annotations(line, text, record)

    def spell(self, sample: Sample, spans: Sequence[Span], scores: list[float]) -> Object:
        objects = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        values: Object = {self.label_key: _on_tokens(sample.y, scored(objects, scores))}
        meta = sample.y.get("meta") or {}
        if sample.confidence is not None and isinstance(meta, dict):
            key = "prediction_confidence" if "score" in meta else "score"  # That may be the user's.
            values["meta"] = meta | {key: sample.confidence}
        return values


def _on_tokens(record: Object, spans: list[Object]) -> list[Object]:
    """Widen Prodigy's spans to the record's tokens, if it has any. Two that share one join."""
    try:
        starts, ends = ([int(t[key]) for t in record["tokens"]] for key in ("start", "end"))
    except (KeyError, TypeError, ValueError):
        return spans
    if not starts:
        return spans
    widened: list[Object] = []
    previous_end = 0
    for span in spans:
        first = min(bisect_left(ends, span["start"] + 1), len(ends) - 1)
        last = max(bisect_left(starts, span["end"]) - 1, first)
        nests = span["start"] < previous_end
        previous_end = max(previous_end, span["end"])
        if widened and not nests and first <= widened[-1]["token_end"]:
            span = widened.pop()
            first = span["token_start"]
        where = {"start": starts[first], "end": ends[last], "token_start": first, "token_end": last}
        widened.append(where | {key: x for key, x in span.items() if key not in where})
    return widened
